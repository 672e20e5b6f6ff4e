"""Terminal views of claims, and of the conflicts between them."""

from collections.abc import Iterator, Sequence

from click import style

from manilock.commands.run.view import MAX_LISTED, TRANSFORM_USES, describe_file
from manilock.commands.shared.terminal import format_notes, format_table, heading, more_line
from manilock.model.lock import short_hash
from manilock.model.metrics import METRICS, known_metric
from manilock.reports.claim_lines import claim_figure, describe_conflicts, metric_name
from manilock.results.records import (
    ClaimResult,
    Conflict,
    ConflictGroup,
    Conflicts,
    ListedClaim,
    Resolution,
)
from manilock.text import escape_controls, pluralize, truncated_list


def format_claim_result(result: ClaimResult) -> Iterator[str]:
    """Yield the lines that `claim` prints."""
    if not (claim := result.claim):
        yield heading("Withdrawn", "the explanation, so its conflict is open again", "green")
        yield from format_table([("record", result.file)])
        return
    word = "Withdrawn" if claim.status == "withdrawn" else "Claimed"
    yield heading(word, f"{_describe_subject(claim)} {claim_figure(claim)}", "green")
    yield from format_table([*_detail_rows(claim), ("record", result.file)])
    others = [pair.b if pair.a.id == claim.id else pair.a for pair in result.conflicts]
    values = truncated_list([f"{other.value} ({other.evidence})" for other in others], 5)
    warning = f"It disagrees with {values}. See `manilock conflicts {claim.corpus}`."
    yield from format_notes(result.notes, [warning] if others else [])


def format_claim(claim: ListedClaim) -> Iterator[str]:
    """Yield the lines that `show` prints for one claim."""
    yield heading(claim.id, f"{_describe_subject(claim)} {claim_figure(claim)}", "cyan")
    yield from format_table(
        [*_detail_rows(claim), ("made", f"{claim.date:%Y-%m-%d}" if claim.date else "")]
    )


def format_claim_list(claims: Sequence[ListedClaim]) -> Iterator[str]:
    if claims:
        yield heading("Claims", "(newest first; compare them with `manilock conflicts`)", "cyan")
        yield from format_table(
            (
                c.id,
                f"{_describe_subject(c)} {claim_figure(c)}",
                c.evidence if c.status == "standing" else c.status,
            )
            for c in claims[:MAX_LISTED]
        )
        yield from more_line(len(claims), MAX_LISTED)


def format_conflicts(result: Conflicts) -> Iterator[str]:
    for group in result.conflicts:
        yield from _format_group(group)
        yield ""
    for word, pairs in (("Explained:", result.explained), ("Ablation:", result.ablations)):
        yield from _format_resolved(word, pairs)
    yield from _format_other_phases(result.other_phases)
    among = f"among {pluralize(result.claims, 'standing claim')}"
    if result.ok:
        is_resolved = result.explained or result.ablations or result.other_phases
        yield heading("No open conflicts" if is_resolved else "No conflicts", among, "green")
    else:
        count = pluralize(len(result.conflicts), "conflict")
        yield f"{count} {among}. These records establish no cause."
        yield "In a command, a word in capitals stands for something that has to be obtained."
    if result.folded:
        count = pluralize(len(result.folded), "difference")
        yield f"Left out: {count} that an EER rule alone can cause. Add --json to see which."


def _format_resolved(word: str, pairs: Sequence[Conflict]) -> Iterator[str]:
    groups: dict[tuple[str, Resolution], list[Conflict]] = {}
    for pair in pairs:
        assert pair.resolution
        groups.setdefault((_describe_subject(pair.a), pair.resolution), []).append(pair)
    for (subject, resolution), group in groups.items():
        lower, higher = [pair.a.value for pair in group], [pair.b.value for pair in group]
        figures = f"{_join_values(lower)} against {_join_values(higher)}"
        yield heading(word, f"{subject} {figures}", "green")
        yield f"  {escape_controls(resolution.text)}"
        if resolution.record:
            basis = "Computed by `explain`" if resolution.basis == "computed" else "As stated"
            yield f"  {basis}, in {resolution.record}."
        yield ""


def _format_other_phases(pairs: Sequence[Conflict]) -> Iterator[str]:
    for pair in pairs:
        assert pair.resolution
        a, b = pair.a, pair.b
        figures = f"{metric_name(a)} {a.value} against {b.value}"
        yield heading("Not comparable:", f"{a.system} on {a.corpus}, {figures}", "cyan")
        yield from _format_claims((a, b))
        yield f"  {escape_controls(pair.resolution.text)}"
        yield from _format_leads((a, b))
        yield ""


def _format_claims(claims: Sequence[ListedClaim]) -> Iterator[str]:
    rows: list[tuple[str, ...]] = []
    for claim in claims:
        rows += [(claim_figure(claim), claim.evidence, claim.source or claim.id)]
        rows += [("", "", _describe_data(claim)), ("", "", claim.id if claim.source else "")]
    yield from format_table(rows)


def _format_leads(claims: Sequence[ListedClaim]) -> Iterator[str]:
    for lead, value in {claim.lead: claim.value for claim in claims if claim.lead}.items():
        yield f"  Unconfirmed lead on {value}: {escape_controls(lead)}"


def format_conflict_notes(pairs: Sequence[Conflict]) -> Iterator[str]:
    """Yield the lines on conflicting claims that follow a diff."""
    for line in describe_conflicts(pairs):
        word, _, rest = line.partition(" ")
        yield heading(word, rest, "yellow") if word else line


def _format_group(group: ConflictGroup) -> Iterator[str]:
    where = f"{group.corpus} {group.split}".strip()
    values = truncated_list(list(dict.fromkeys(claim.value for claim in group.claims)), MAX_LISTED)
    yield heading(
        "Conflict:", f"{group.system} on {where}, {metric_name(group)} {values}", "yellow"
    )
    yield from _format_claims(group.claims[:MAX_LISTED])
    yield from more_line(len(group.claims), MAX_LISTED)
    # Pairs with the same finding and the same command are printed together.
    by_finding: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for pair in group.pairs:
        without_audio = pair.without_audio if pair.renditions == "unknown" else ""
        against = by_finding.setdefault((pair.finding, pair.settle, without_audio), {})
        against.setdefault(pair.a.value, []).append(pair.b.value)
    for (finding, settle, without_audio), against in list(by_finding.items())[:MAX_LISTED]:
        pairs = [f"{a} against {_join_values(others)}" for a, others in against.items()]
        yield "  " + style("; ".join(pairs[:4]) + ("; ..." if pairs[4:] else ""), bold=True)
        yield f"    {finding}"
        yield f"    To settle it: {escape_controls(settle)}"
        if without_audio:
            yield f"    Without the audio: {escape_controls(without_audio)}"
    if len(by_finding) > MAX_LISTED:
        yield "  and more pairs, which --json lists"
    yield from _format_leads(group.claims)


def _join_values(values: list[str]) -> str:
    *others, last = dict.fromkeys(values)
    return f"{truncated_list(others, 5)} and {last}" if others else last


def _detail_rows(claim: ListedClaim) -> Iterator[tuple[str, str]]:
    yield "evidence", claim.evidence
    yield "source", claim.source
    yield "ablation", claim.ablation
    yield "data", _describe_data(claim)
    yield "transform", TRANSFORM_USES[claim.transform_use] if claim.transform_use else ""
    yield from (("scores", describe_file(file)) for file in claim.scores)
    yield "protocol", describe_file(claim.protocol) if claim.protocol else ""
    if scoring := claim.scoring:
        yield "scoring", f"rule {scoring.rule}; a higher score means {scoring.higher}"
    if interval := claim.interval:
        metric = METRICS[known_metric(claim.metric) or "eer"]
        ends = f"{metric.format(interval.low)} to {metric.format(interval.high)}"
        yield "interval", f"{ends} ({interval.level}%, by {interval.resample})"
    if claim.trials is not None:
        yield "trials", f"{claim.trials:,}, of which {claim.unscored or 0:,} unscored"
    yield from (("run", run) for run in claim.runs)
    yield "lead", claim.lead and f"unconfirmed: {claim.lead}"
    yield "supersedes", claim.supersedes
    yield claim.status, claim.ended_by and f"by {claim.ended_by}: {claim.reason}"


def _describe_subject(claim: ListedClaim) -> str:
    return f"{claim.system} on {f'{claim.corpus} {claim.split}'.strip()}: {metric_name(claim)}"


def _describe_data(claim: ListedClaim) -> str:
    if claim.pin:
        return f"{claim.pin} at version {short_hash(claim.version)}"
    return claim.version + (f": {claim.rendition}" if claim.rendition else "")
