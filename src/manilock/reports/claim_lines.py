"""The words for a claim and a conflict, which the views of claims and of a diff share."""

from collections.abc import Iterator, Sequence

from manilock.results.records import Conflict, ConflictGroup, ListedClaim


def describe_conflicts(pairs: Sequence[Conflict]) -> Iterator[str]:
    """Yield the lines for the top of a diff, whose sides are each pair's `a` and `b`."""
    for pair in pairs[:3]:
        a, b = (f"{claim_figure(c)} on {c.pin} ({c.evidence})" for c in (pair.a, pair.b))
        yield f"Conflict: {pair.a.system} has {metric_name(pair.a)} {a}, but {b}"
    if len(pairs) > 3:
        yield f"  and {len(pairs) - 3:,} more, which `manilock conflicts` lists"


def metric_name(of: ListedClaim | ConflictGroup) -> str:
    return "EER" if of.metric == "eer" else of.metric


def claim_figure(claim: ListedClaim) -> str:
    spread = [f"SD {claim.sd}"] * bool(claim.sd) + [f"n {claim.n}"] * bool(claim.n)
    return claim.value + (f" ({', '.join(spread)})" if spread else "")
