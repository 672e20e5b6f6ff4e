"""What a report says, in any format."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from manilock.commands.gates.view import describe_passing
from manilock.commands.report.blocks import Block, Heading, ItemList, ListItem, Paragraph, Table
from manilock.commands.report.measurement import EER
from manilock.commands.report.paper_table import paper_table
from manilock.commands.shared.terminal import format_elapsed
from manilock.model.lock import short_hash
from manilock.model.policy import MIN_CLIPS
from manilock.model.records import RunRecord
from manilock.model.scores import Decisions, Interval, ScoreResult, Subgroup
from manilock.results.gates import Leaderboard, LeaderboardRow, Report
from manilock.text import pluralize, truncated_list

_NONE = "n/a"
_RESULT_HEADER = ("EER (%)", "95% interval", "Trials", "Unscored")


def outline(report: Report) -> Iterator[Block]:
    """Yield the blocks of a report, in order."""
    gates, table = report.gates, paper_table(report)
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
        yield Paragraph(f"{table.draft} See Gates below.", "failed")
    for gate in gates.gates if gates.pins else ():
        yield from (Paragraph(f"Not checked: {t}") for t in gate.unchecked if not gate.missing)
    if table.lines:
        yield table
    yield from (Paragraph(note, "note") for note in (*report.table.notes, *gates.notes))
    yield from _result_blocks(report)
    yield from _threshold_blocks(report.boards)
    for board in report.boards:
        yield from _subgroup_blocks(board)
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


def _result_blocks(report: Report) -> Iterator[Block]:
    """Yield what the table has no room for: intervals, trials, seeds, methods and warnings."""
    results = [
        (column.name, row.system, figure)
        for index, column in enumerate(report.table.columns)
        for row in report.table.rows
        if column.metric == EER and (figure := row.figures[index]) and figure.trials
    ]
    shown = [(corpus, system, f) for corpus, system, f in results if f.interval or f.unscored]
    scored = [(row, row.score) for board in report.boards for row in board.rows if row.score]
    warnings = [f"{system} on {name}: {w}" for name, system, f in results for w in f.warnings]
    if shown or scored or warnings:
        yield Heading("Each result")
    if shown or scored:
        header = ["Corpus", "System", "Rank", *_RESULT_HEADER, "Worst EER (%)"]
        rows = [
            [
                corpus,
                system,
                str(f.rank or ""),
                *_result_cells(f.value, f.interval, f.sd, f.n, f.trials or 0, f.unscored or 0),
                _format_percent(f.worst),
            ]
            for corpus, system, f in results
        ]
        hidden = [2] * (not report.ok) + [7] * (not any(f.unscored for *_, f in results))
        header, *rows = (
            [cell for index, cell in enumerate(row) if index not in hidden]
            for row in (header, *rows)
        )
        yield Table(header, rows, "ll" + "r" * (len(header) - 2))
    if scored:
        yield Paragraph(" ".join(_method_notes(report.boards, report.ok)), "note")
    yield from (Paragraph(text, "note") for text in warnings)
    if any(score.runs for _, score in scored):
        yield Heading("Each run", 3)
        seeds = [[*names, *_score_cells(single)] for *names, single in _single_runs(report.boards)]
        yield Table(["Corpus", "System", *_RESULT_HEADER], seeds, "llrrrr")


def _single_runs(boards: Sequence[Leaderboard]) -> Iterator[tuple[str, str, ScoreResult]]:
    """Yield the corpus, the name and the result of each score file."""
    for board in boards:
        for row in board.rows:
            for single in (row.score.runs or [row.score]) if row.score else ():
                file = "" if single is row.score else f", {single.files[0].name}"
                yield _board_name(board), row.system + file, single


def _board_name(board: Leaderboard) -> str:
    return f"{board.pin} ({board.part})" if board.part else board.pin


def _threshold_blocks(boards: Sequence[Leaderboard]) -> Iterator[Block]:
    rows = [
        [corpus, system, *_threshold_cells(kind, decisions)]
        for corpus, system, single in _single_runs(boards)
        for kind, decisions in (("Default", single.default), ("Tuned", single.tuned))
        if decisions
    ]
    if rows:
        yield Heading("Thresholds", 3)
        header = ["Corpus", "System", "Threshold", "Basis", "Bal. acc. (%)", "FPR (%)", "FNR (%)"]
        yield Table(header, rows, "lprprrr")
        yield Paragraph(
            "Balanced accuracy counts each unscored clip as an error. FPR is the share of scored "
            "bona fide clips called spoof, and FNR that of scored spoofs called bona fide.",
            "note",
        )


def _score_cells(result: ScoreResult | Subgroup) -> list[str]:
    sd, n = (result.seeds.sd, result.seeds.n) if result.seeds else (None, 1)
    return _result_cells(result.eer, result.interval, sd, n, result.trials, result.unscored)


def _result_cells(
    eer: float | None,
    interval: Interval | None,
    sd: float | None,
    n: int,
    trials: int,
    unscored: int,
) -> list[str]:
    spread = _NONE if sd is None else f"SD {sd:.2f}, {n} runs"
    if interval:
        spread = f"{interval.low:.2f} to {interval.high:.2f}"
    return [_format_percent(eer), spread, f"{trials:,}", f"{unscored:,}"]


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


def _scored(board: Leaderboard) -> list[tuple[LeaderboardRow, ScoreResult]]:
    return [(row, row.score) for row in board.rows if row.score]


def _method_notes(boards: Sequence[Leaderboard], ranked: bool) -> Iterator[str]:
    scored = [pair for board in boards for pair in _scored(board)]
    methods: dict[str, list[str]] = {}
    for row, score in scored:
        settings = score.settings
        method = (
            f"EER by the {settings.rule} rule; intervals from {settings.bootstrap:,} bootstrap "
            f"draws by {settings.resample}, with seed {settings.seed}"
        )
        methods.setdefault(method, []).append(row.system)
    for method, systems in methods.items():
        yield (
            f"{method}."
            if len(methods) == 1
            else f"{truncated_list(list(dict.fromkeys(systems)), 8)}: {method}."
        )
    if any(score.seeds for _, score in scored):
        yield "The EER of several runs is their mean, and their SD is not an interval."
    if any(score.unscored for _, score in scored):
        order = ", and decides the rank" if ranked else ""
        yield "The EER is that of the scored clips."
        yield f"The worst EER counts the others as errors{order}."
    close = [
        f"{a.system} and {b.system} on {_board_name(board)}"
        for board in boards
        for (a, x), (b, y) in pairwise(_scored(board) if ranked else [])
        if x.interval and y.interval
        if max(x.interval.low, y.interval.low) <= min(x.interval.high, y.interval.high)
    ]
    if close:
        yield f"These neighbours have overlapping intervals: {'; '.join(close)}."


def _subgroup_blocks(board: Leaderboard) -> Iterator[Block]:
    fields: dict[str, list[tuple[str, Subgroup]]] = {}
    for row, score in _scored(board):
        for group in score.groups:
            fields.setdefault(group.field, []).append((row.system, group))
    for field, groups in fields.items():
        groups.sort(key=lambda pair: pair[1].value or "")
        yield Heading(f"By {field}, on {_board_name(board)}", 3)
        yield Table(
            [field.capitalize(), "System", *_RESULT_HEADER],
            [[group.value or "none", system, *_score_cells(group)] for system, group in groups],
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
