"""Terminal views of claims, and of the conflicts between them."""

from collections.abc import Iterator, Sequence

from click import style

from manilock.errors import count, some
from manilock.model.lock import short
from manilock.model.record_results import (
    ClaimResult,
    Conflict,
    ConflictGroup,
    Conflicts,
    ListedClaim,
)
from manilock.reports.records import MOST_LISTED, TRANSFORM_USES, about_file
from manilock.reports.text import heading, remarks, rest_of, safe, table


def claimed(result: ClaimResult) -> Iterator[str]:
    claim = result.claim
    word = "Withdrawn" if claim.status == "withdrawn" else "Claimed"
    yield heading(word, f"{_subject(claim)} {_figure(claim)}", "green")
    yield from table([*_details(claim), ("record", result.file)])
    others = [pair.b if pair.a.id == claim.id else pair.a for pair in result.conflicts]
    values = some([f"{other.value} ({other.evidence})" for other in others], 5)
    warning = f"It disagrees with {values}. See `manilock conflicts {claim.corpus}`."
    yield from remarks(result.notes, [warning] if others else [])


def claim_shown(claim: ListedClaim) -> Iterator[str]:
    yield heading(claim.id, f"{_subject(claim)} {_figure(claim)}", "cyan")
    yield from table([*_details(claim), ("made", f"{claim.date:%Y-%m-%d}" if claim.date else "")])


def claims_listed(claims: Sequence[ListedClaim]) -> Iterator[str]:
    if claims:
        yield heading("Claims", "(newest first; compare them with `manilock conflicts`)", "cyan")
        yield from table(
            (
                c.id,
                f"{_subject(c)} {_figure(c)}",
                c.evidence if c.status == "standing" else c.status,
            )
            for c in claims[:MOST_LISTED]
        )
        yield from rest_of(len(claims), MOST_LISTED)


def conflicts_listed(result: Conflicts) -> Iterator[str]:
    for group in result.conflicts:
        yield from _group(group)
        yield ""
    among = f"among {count(result.claims, 'standing claim')}"
    if result.ok:
        yield heading("No conflicts", among, "green")
        return
    yield f"{count(len(result.conflicts), 'conflict')} {among}. These records establish no cause."
    yield "In a command, a word in capitals stands for something that has to be obtained."


def conflicts_noted(pairs: Sequence[Conflict]) -> Iterator[str]:
    """The lines for the top of a diff, whose sides are each pair's `a` and `b`."""
    for pair in pairs[:3]:
        a, b = (f"{_figure(claim)} on {claim.pin} ({claim.evidence})" for claim in (pair.a, pair.b))
        yield heading("Conflict:", f"{pair.a.system} has {_metric(pair.a)} {a}, but {b}", "yellow")
    if len(pairs) > 3:
        yield f"  and {len(pairs) - 3:,} more, which `manilock conflicts` lists"


def _group(group: ConflictGroup) -> Iterator[str]:
    where = f"{group.corpus} {group.split}".strip()
    values = some(list(dict.fromkeys(claim.value for claim in group.claims)), MOST_LISTED)
    yield heading("Conflict:", f"{group.system} on {where}, {_metric(group)} {values}", "yellow")
    rows: list[tuple[str, ...]] = []
    for claim in group.claims[:MOST_LISTED]:
        rows += [(_figure(claim), claim.evidence, claim.source or claim.id)]
        rows += [("", "", _data(claim)), ("", "", claim.id if claim.source else "")]
    yield from table(rows)
    yield from rest_of(len(group.claims), MOST_LISTED)
    # Pairs of which the same is to be said share their lines.
    alike: dict[tuple[str, str], dict[str, list[str]]] = {}
    for pair in group.pairs:
        against = alike.setdefault((pair.finding, pair.settle), {})
        against.setdefault(pair.a.value, []).append(pair.b.value)
    for (finding, settle), against in list(alike.items())[:MOST_LISTED]:
        pairs = [f"{a} against {_joined(others)}" for a, others in against.items()]
        yield "  " + style("; ".join(pairs[:4]) + ("; ..." if pairs[4:] else ""), bold=True)
        yield f"    {finding}"
        yield f"    To settle it: {safe(settle)}"
    if len(alike) > MOST_LISTED:
        yield "  and more pairs, which --json lists"
    for lead, value in {claim.lead: claim.value for claim in group.claims if claim.lead}.items():
        yield f"  Unconfirmed lead on {value}: {safe(lead)}"


def _joined(values: list[str]) -> str:
    *others, last = dict.fromkeys(values)
    return f"{some(others, 5)} and {last}" if others else last


def _details(claim: ListedClaim) -> Iterator[tuple[str, str]]:
    yield "evidence", claim.evidence
    yield "source", claim.source
    yield "data", _data(claim)
    yield "transform", TRANSFORM_USES[claim.transform_use] if claim.transform_use else ""
    yield from (("scores", about_file(file)) for file in claim.scores)
    yield "protocol", about_file(claim.protocol) if claim.protocol else ""
    if how := claim.scoring:
        yield "scoring", f"rule {how.rule}; a higher score means {how.higher}"
    if span := claim.interval:
        yield "interval", f"{span.low:.2f} to {span.high:.2f} ({span.level}%, by {span.resample})"
    if claim.trials is not None:
        yield "trials", f"{claim.trials:,}, of which {claim.unscored or 0:,} unscored"
    yield from (("run", run) for run in claim.runs)
    yield "lead", claim.lead and f"unconfirmed: {claim.lead}"
    yield "supersedes", claim.supersedes
    yield claim.status, claim.ended_by and f"by {claim.ended_by}: {claim.reason}"


def _subject(claim: ListedClaim) -> str:
    return f"{claim.system} on {f'{claim.corpus} {claim.split}'.strip()}: {_metric(claim)}"


def _metric(of: ListedClaim | ConflictGroup) -> str:
    return "EER" if of.metric == "eer" else of.metric


def _figure(claim: ListedClaim) -> str:
    spread = [f"SD {claim.sd}"] * bool(claim.sd) + [f"n {claim.n}"] * bool(claim.n)
    return claim.value + (f" ({', '.join(spread)})" if spread else "")


def _data(claim: ListedClaim) -> str:
    if claim.pin:
        return f"{claim.pin} at version {short(claim.version)}"
    return claim.version + (f": {claim.rendition}" if claim.rendition else "")
