"""The terminal view of a score file's metrics."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style

from manilock.commands.score.metrics import METRICS
from manilock.commands.shared.terminal import format_notes, format_table, heading
from manilock.model.lock import short_hash
from manilock.model.scores import Coverage, Decisions, Interval, Metrics, ScoreResult, Subgroup
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_GROUPS = 60


def format_score(result: ScoreResult) -> Iterator[str]:
    figure = f"mean EER {result.eer:.2f}%" if result.seeds else f"EER {result.eer:.2f}%"
    rest = f"on {result.name}, by the {result.rule} rule"
    yield heading(figure[0].upper() + figure[1:], rest, "yellow" if result.unscored else "green")
    yield from format_table(_facts(result))
    if result.runs:
        yield ""
        yield from _columns(
            ("Run", "EER", "95% interval", "unscored", "EER they allow"),
            [
                (run.files[0].name, format_percent(run.eer), _ends(run.interval), *_unscored(run))
                for run in result.runs
            ],
        )
    else:
        yield from _thresholds(result)
    for field, groups in groupby(result.groups, lambda group: group.field):
        yield from _subgroups(field, list(groups))
    if result.notes or result.warnings:
        yield ""
    yield from format_notes(result.notes, result.warnings)


def _facts(result: ScoreResult) -> Iterator[tuple[str, str]]:
    if seeds := result.seeds:
        yield "seeds", f"sample SD {seeds.sd:.2f}, n = {seeds.n} (a spread, not an interval)"
    if interval := result.interval:
        yield "95% interval", f"{_ends(interval)} ({describe_draws(interval)})"
    yield "trials", f"{result.trials:,}: {result.bonafide:,} bona fide, {result.spoof:,} spoof"
    if result.unscored:
        failed = f" ({result.failed:,} failed or NaN)" if result.failed and not result.runs else ""
        yield "unscored", f"{result.unscored:,}{failed}: {truncated_list(result.unscored_ids)}"
        yield "coverage", describe_missing_scores(result.coverage)
    if result.eer_range:
        low, high = result.eer_range
        yield "with those", f"the EER of all trials lies between {low:.2f} and {high:.2f}"
    settings = result.settings
    yield "split", truncated_list(result.splits, 6)
    yield "where", ", ".join(settings.where)
    yield "version", short_hash(result.version) if result.version else ""
    names = truncated_list([file.name for file in result.files])
    yield "scores", f"{names}; higher means {settings.higher.replace('bonafide', 'bona fide')}"
    for field, metric in METRICS.items():
        if (value := getattr(result, field)) is not None:
            yield metric.label, metric.template.format(value)


def _thresholds(result: ScoreResult) -> Iterator[str]:
    def row(kind: str, at: Decisions) -> tuple[str, ...]:
        threshold = "" if at.threshold is None else f" {at.threshold}".removesuffix(".0")
        return (
            f"{kind}{threshold}, {at.basis}" + (" (3 classes)" if at.classes == 3 else ""),
            *map(
                format_percent,
                (at.balanced_accuracy, at.false_positive_rate, at.false_negative_rate),
            ),
            format_percent(at.macro_f1),
            format_percent(at.worst_balanced_accuracy) if result.unscored else "",
        )

    kinds = {"default": result.default, "tuned": result.tuned, "predicted": result.predicted}
    yield ""
    yield from _columns(
        ("Threshold", "bal. acc.", "FPR", "FNR", "macro-F1", "bal. acc. at worst"),
        [row(kind, at) for kind, at in kinds.items() if at],
    )
    yield style("  FPR: bona fide called spoof. FNR: spoof called bona fide.", dim=True)


def _subgroups(field: str, groups: Sequence[Subgroup]) -> Iterator[str]:
    def errors(at: Decisions | None) -> str:
        return (
            f"{format_percent(at.false_positive_rate)} / "
            f"{format_percent(at.false_negative_rate):>5}"
            if at
            else ""
        )

    yield ""
    yield from _columns(
        (
            *(f"By {field}", "bona fide", "spoof", "mean EER" if groups[0].seeds else "EER"),
            *("sample SD", "95% interval", "default FPR / FNR", "tuned FPR / FNR"),
            *("unscored", "EER they allow"),
        ),
        [
            (
                *(group.value or "(none)", f"{group.bonafide:,}", f"{group.spoof:,}"),
                *(format_percent(group.eer), format_percent(group.seeds.sd) if group.seeds else ""),
                *(_ends(group.interval), errors(group.default), errors(group.tuned)),
                *_unscored(group),
            )
            for group in groups[:_MAX_GROUPS]
        ],
    )
    if len(groups) > _MAX_GROUPS:
        yield f"  And {len(groups) - _MAX_GROUPS:,} more, which --json lists."


def describe_missing_scores(coverage: Sequence[Coverage]) -> str:
    """Name the attacks that lack scores, and count the rest."""
    lacking = [f"{c.attack} {c.scored:,} of {c.clips:,}" for c in coverage if c.scored < c.clips]
    rest = "; all of the rest" if len(lacking) < len(coverage) else ""
    return truncated_list(lacking, 6) + rest if lacking else ""


def _columns(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align figures to the right, and leave out the columns that are empty."""
    cells = zip(titles, *rows, strict=True)
    columns = [[escape_controls(cell) for cell in column] for column in cells if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for number, (name, *figures) in enumerate(zip(*columns, strict=True)):
        line = "  ".join(["", name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        yield line.rstrip() if number else style(line, dim=True)


def _unscored(metrics: Metrics) -> tuple[str, str]:
    allowed = "{:.2f} to {:.2f}".format(*metrics.eer_range) if metrics.eer_range else ""
    return f"{metrics.unscored:,}" if metrics.unscored else "", allowed


def format_percent(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.2f}"


def _ends(interval: Interval | None) -> str:
    return f"{interval.low:.2f} to {interval.high:.2f}" if interval else ""


def describe_draws(interval: Interval) -> str:
    return f"{pluralize(interval.draws, 'draw')} by {interval.resample}, seed {interval.seed}"
