"""Describe claims and conflicts, for the views of claims and of a diff."""

from collections.abc import Iterator, Sequence

from manilock.model.metrics import metric_label
from manilock.results.records import Conflict, ConflictGroup, ListedClaim


def describe_conflicts(pairs: Sequence[Conflict]) -> Iterator[str]:
    """Yield the lines for the top of a diff, whose sides are each pair's `a` and `b`."""
    for pair in pairs[:3]:
        a, b = (
            f"{claim_figure(claim)} on {claim.pin} ({claim.evidence})" for claim in (pair.a, pair.b)
        )
        yield f"Conflict: {pair.a.system} has {metric_name(pair.a)} {a}, but {b}"
    if len(pairs) > 3:
        yield f"  and {len(pairs) - 3:,} more, which `manilock conflicts` lists"


def metric_name(claim: ListedClaim | ConflictGroup) -> str:
    """Return the name of a claim's metric as it is printed."""
    return metric_label(claim.metric)


def claim_figure(claim: ListedClaim) -> str:
    """Return a claim's value, with its standard deviation and number of runs if it has them."""
    spread = [f"SD {claim.sd}"] * bool(claim.sd) + [f"n {claim.n}"] * bool(claim.n)
    return claim.value + (f" ({', '.join(spread)})" if spread else "")
