"""What a report says, in any format."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from manilock.commands.gates.view import describe_failing, describe_passing
from manilock.commands.report.blocks import Block, Heading, ItemList, ListItem, Paragraph, Table
from manilock.commands.report.leaderboard import worst_eer
from manilock.commands.shared.terminal import format_elapsed
from manilock.model.lock import short_hash
from manilock.model.policy import MIN_CLIPS
from manilock.model.records import RunRecord
from manilock.model.scores import Decisions, ScoreResult, Subgroup
from manilock.results.gates import Leaderboard, LeaderboardRow, Report
from manilock.text import pluralize, truncated_list

_NONE = "n/a"


def outline(report: Report) -> Iterator[Block]:
    """Yield the blocks of a report, in order."""
    gates = report.gates
    yield Heading(gates.policy.title, 1)
    if report.ok:
        lowered = gates.policy.min_clips < MIN_CLIPS
        lowering = f" The policy lowers the minimum size of a group from {MIN_CLIPS} clips to "
        note = f"{lowering}{gates.policy.min_clips}." if lowered else ""
        checked = all(gate.ok for gate in gates.gates)
        yield Paragraph(
            f"{describe_passing(gates).capitalize()}.{note}", "passed" if checked else "open"
        )
    else:
        verdict = (
            f"No ranking: {describe_failing(gates)}. Systems are listed by name; see Gates below."
        )
        yield Paragraph(verdict, "failed")
    for text in (text for gate in gates.gates if not gate.missing for text in gate.unchecked):
        yield Paragraph(f"Not checked: {text}")
    for board in report.boards:
        yield from _leaderboard_blocks(board, report.ok)
    yield from (Paragraph(note, "note") for note in gates.notes)
    yield Heading("Gates")
    yield ItemList(
        [
            ListItem(
                gate.status.capitalize(),
                f"{gate.title}.",
                [(text, "") for text in (*gate.unchecked, *gate.evidence) if not gate.missing]
                + [(failure.what, failure.command) for failure in gate.missing],
            )
            for gate in gates.gates
        ]
    )
    yield from _run_blocks(report)
    yield from _version_blocks(report)
    yield Heading("Corrections")
    if changes := [[f"{c.date:%Y-%m-%d}", c.what, c.reason] for c in report.corrections]:
        yield Table(["Date", "Change", "Reason"], changes, "lpp")
    else:
        yield Paragraph("None is recorded.")


def _leaderboard_blocks(board: Leaderboard, ranked: bool) -> Iterator[Block]:
    yield Heading(f"Results on {board.pin}" + (f" ({board.part})" if board.part else ""))
    scored = [(row, row.score) for row in board.rows if row.score]
    header = ["Rank", "System", "EER (%)", "95% interval", "Trials", "Unscored", "Worst EER (%)"]
    rows = [[str(row.rank), row.system, *_result_cells(row.score)] for row in board.rows]
    # The first column needs a ranking, and the last an unscored clip.
    columns = slice(0 if ranked else 1, None if any(score.unscored for _, score in scored) else -1)
    yield Table(header[columns], [row[columns] for row in rows], "rlrrrrr"[columns])
    for row in board.rows:
        yield from (Paragraph(f"{row.system}: {text}", "note") for text in row.notes)
    if not scored:
        return
    yield Paragraph(" ".join(_method_notes(scored, ranked)), "note")
    for row, score in scored:
        yield from (Paragraph(f"{row.system}: {text}", "note") for text in score.warnings)
    singles = [
        (f"{row.system}, {single.files[0].name}" if score.runs else row.system, single)
        for row, score in scored
        for single in score.runs or [score]
    ]
    if len(singles) > len(scored):
        yield Heading("Each run", 3)
        seeds = [[name, *_result_cells(single)[:-1]] for name, single in singles]
        yield Table(header[1:-1], seeds, "lrrrr")
    yield Heading("Thresholds", 3)
    yield Table(
        ["System", "Threshold", "Basis", "Bal. acc. (%)", "FPR (%)", "FNR (%)"],
        [
            [name, *_threshold_cells(kind, decisions)]
            for name, single in singles
            for kind, decisions in (("Default", single.default), ("Tuned", single.tuned))
            if decisions
        ],
        "lrlrrr",
    )
    yield Paragraph(
        "Balanced accuracy counts each unscored clip as an error. FPR is the share of scored bona "
        "fide clips called spoof, and FNR that of scored spoofs called bona fide.",
        "note",
    )
    yield from _subgroup_blocks(scored)


def _result_cells(result: ScoreResult | Subgroup | None) -> list[str]:
    if result is None:
        return [_NONE] * 5
    spread = _NONE
    if interval := result.interval:
        spread = f"{interval.low:.2f} to {interval.high:.2f}"
    elif seeds := result.seeds:
        spread = f"SD {seeds.sd:.2f}, {seeds.n} runs"
    worst = worst_eer(result) if isinstance(result, ScoreResult) else None
    return [
        _format_percent(result.eer),
        spread,
        f"{result.trials:,}",
        f"{result.unscored:,}",
        _format_percent(worst),
    ]


def _format_percent(percent: float | None) -> str:
    return _NONE if percent is None else f"{percent:.2f}"


def _threshold_cells(kind: str, decisions: Decisions) -> list[str]:
    rates = (
        decisions.worst_balanced_accuracy,
        decisions.false_positive_rate,
        decisions.false_negative_rate,
    )
    return [
        f"{decisions.threshold:.6g}",
        f"{kind}, {decisions.basis}",
        *map(_format_percent, rates),
    ]


def _method_notes(
    scored: Sequence[tuple[LeaderboardRow, ScoreResult]], ranked: bool
) -> Iterator[str]:
    methods: dict[str, list[str]] = {}
    for row, score in scored:
        settings = score.settings
        method = (
            f"EER by the {settings.rule} rule; intervals from {settings.bootstrap:,} bootstrap "
            f"draws by {settings.resample}, with seed {settings.seed}"
        )
        methods.setdefault(method, []).append(row.system)
    for method, systems in methods.items():
        yield f"{method}." if len(methods) == 1 else f"{truncated_list(systems, 8)}: {method}."
    if any(score.seeds for _, score in scored):
        yield "The EER of several runs is their mean, and their SD is not an interval."
    if any(score.unscored for _, score in scored):
        order = ", and decides the rank" if ranked else ""
        yield "The EER is that of the scored clips."
        yield f"The worst EER counts the others as errors{order}."
    close = [
        f"{a.system} and {b.system}"
        for (a, x), (b, y) in pairwise(scored if ranked else [])
        if x.interval and y.interval
        if max(x.interval.low, y.interval.low) <= min(x.interval.high, y.interval.high)
    ]
    if close:
        yield f"These neighbours have overlapping intervals: {'; '.join(close)}."


def _subgroup_blocks(scored: Sequence[tuple[LeaderboardRow, ScoreResult]]) -> Iterator[Block]:
    fields: dict[str, list[tuple[str, Subgroup]]] = {}
    for row, score in scored:
        for group in score.groups:
            fields.setdefault(group.field, []).append((row.system, group))
    for field, groups in fields.items():
        groups.sort(key=lambda pair: pair[1].value or "")
        yield Heading(f"By {field}", 3)
        yield Table(
            [field.capitalize(), "System", "EER (%)", "95% interval", "Trials", "Unscored"],
            [
                [group.value or "none", system, *_result_cells(group)[:-1]]
                for system, group in groups
            ],
            "llrrrr",
        )
        if any(group.shares_bonafide for _, group in groups):
            yield Paragraph(f"Each {field} is scored against all bona fide clips.", "note")


def _run_blocks(report: Report) -> Iterator[Block]:
    runs = {
        run.id: (row.system, run, board.pin)
        for board in report.boards
        for row in board.rows
        for run in row.runs
    }
    if runs:
        yield Heading("Runs")
        yield Table(
            ["System", "Run", "Started (UTC)", "Data", "Code", "Time", "Cost"],
            [[system, *_run_cells(run, pin)] for system, run, pin in runs.values()],
            "plpllpp",
        )
        yield Paragraph(
            "Data is the pin's version at the run. Cost is as the run states it.", "note"
        )


def _run_cells(run: RunRecord, pin: str) -> list[str]:
    code = f"{run.git.commit[:7]}{' edited' * run.git.dirty}" if run.git else "not in git"
    seconds = ((run.ended or run.date) - run.date).total_seconds()
    return [
        run.id.rpartition("-")[2],
        f"{run.date:%Y-%m-%d %H:%M}",
        short_hash(run.pins[pin].version),
        code,
        f"{format_elapsed(seconds)} (CPU {format_elapsed(run.cpu_seconds or 0)})",
        run.cost or "not stated",
    ]


def _version_blocks(report: Report) -> Iterator[Block]:
    policy, sha256 = report.gates.policy, report.gates.policy_sha256
    yield Heading("Data and versions")
    yield from (Paragraph(pin.statement) for pin in report.data)
    items = [ListItem("Evaluation protocol", policy.version)] if policy.version else []
    items.append(ListItem("Policy", f"SHA-256 {short_hash(sha256)}" if sha256 else "the defaults"))
    for pin in report.data:
        files = [(f"{path}: SHA-256 {short_hash(sha)}", "") for path, sha in pin.protocols.items()]
        protocols = f", with {pluralize(len(files), 'protocol file')}" if files else ""
        items.append(ListItem(pin.name, f"version {short_hash(pin.version)}{protocols}", files))
    yield ItemList([*items, ListItem("manilock", report.manilock)])
