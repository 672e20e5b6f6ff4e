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
    """Yield the lines that `score` prints."""
    figure = f"mean EER {result.eer:.2f}%" if result.seeds else f"EER {result.eer:.2f}%"
    rest = f"on {result.name}, by the {result.rule} rule"
    yield heading(figure[0].upper() + figure[1:], rest, "yellow" if result.unscored else "green")
    yield from format_table(_summary_rows(result))
    if result.runs:
        yield ""
        yield from _align_columns(
            ("Run", "EER", "95% interval", "unscored", "Possible EER range"),
            [
                (
                    run.files[0].name,
                    format_percent(run.eer),
                    _format_interval(run.interval),
                    *_unscored_cells(run),
                )
                for run in result.runs
            ],
        )
    else:
        yield from _threshold_table(result)
    for field, groups in groupby(result.groups, lambda group: group.field):
        yield from _subgroup_table(field, list(groups))
    if result.notes or result.warnings:
        yield ""
    yield from format_notes(result.notes, result.warnings)


def _summary_rows(result: ScoreResult) -> Iterator[tuple[str, str]]:
    if seeds := result.seeds:
        yield "seeds", f"sample SD {seeds.sd:.2f}, n = {seeds.n} (a spread, not an interval)"
    if interval := result.interval:
        yield "95% interval", f"{_format_interval(interval)} ({describe_draws(interval)})"
    yield "trials", f"{result.trials:,}: {result.bonafide:,} bona fide, {result.spoof:,} spoof"
    if result.unscored:
        failed = f" ({result.failed:,} failed or NaN)" if result.failed and not result.runs else ""
        yield "unscored", f"{result.unscored:,}{failed}: {truncated_list(result.unscored_ids)}"
        yield "coverage", describe_missing_scores(result.coverage)
    if result.eer_range:
        low, high = result.eer_range
        yield (
            "possible EER",
            f"with the unscored clips, the EER lies between {low:.2f} and {high:.2f}",
        )
    settings = result.settings
    yield "split", truncated_list(result.splits, 6)
    yield "where", ", ".join(settings.where)
    yield "version", short_hash(result.version) if result.version else ""
    names = truncated_list([file.name for file in result.files])
    yield "scores", f"{names}; higher means {settings.higher.replace('bonafide', 'bona fide')}"
    for field, metric in METRICS.items():
        if (value := getattr(result, field)) is not None:
            yield metric.label, metric.template.format(value)


def _threshold_table(result: ScoreResult) -> Iterator[str]:
    def row(kind: str, decisions: Decisions) -> tuple[str, ...]:
        threshold = (
            "" if decisions.threshold is None else f" {decisions.threshold}".removesuffix(".0")
        )
        return (
            f"{kind}{threshold}, {decisions.basis}"
            + (" (3 classes)" if decisions.classes == 3 else ""),
            *map(
                format_percent,
                (
                    decisions.balanced_accuracy,
                    decisions.false_positive_rate,
                    decisions.false_negative_rate,
                ),
            ),
            format_percent(decisions.macro_f1),
            format_percent(decisions.worst_balanced_accuracy) if result.unscored else "",
        )

    kinds = {"default": result.default, "tuned": result.tuned, "predicted": result.predicted}
    yield ""
    yield from _align_columns(
        ("Threshold", "bal. acc.", "FPR", "FNR", "macro-F1", "bal. acc. at worst"),
        [row(kind, decisions) for kind, decisions in kinds.items() if decisions],
    )
    yield style("  FPR: bona fide called spoof. FNR: spoof called bona fide.", dim=True)


def _subgroup_table(field: str, groups: Sequence[Subgroup]) -> Iterator[str]:
    def errors(decisions: Decisions | None) -> str:
        return (
            f"{format_percent(decisions.false_positive_rate)} / "
            f"{format_percent(decisions.false_negative_rate):>5}"
            if decisions
            else ""
        )

    yield ""
    yield from _align_columns(
        (
            *(f"By {field}", "bona fide", "spoof", "mean EER" if groups[0].seeds else "EER"),
            *("sample SD", "95% interval", "default FPR / FNR", "tuned FPR / FNR"),
            *("unscored", "Possible EER range"),
        ),
        [
            (
                *(group.value or "(none)", f"{group.bonafide:,}", f"{group.spoof:,}"),
                *(format_percent(group.eer), format_percent(group.seeds.sd) if group.seeds else ""),
                *(_format_interval(group.interval), errors(group.default), errors(group.tuned)),
                *_unscored_cells(group),
            )
            for group in groups[:_MAX_GROUPS]
        ],
    )
    if len(groups) > _MAX_GROUPS:
        yield f"  And {len(groups) - _MAX_GROUPS:,} more, which --json lists."


def describe_missing_scores(coverage: Sequence[Coverage]) -> str:
    """Name the attacks that have unscored clips, with how many of their clips are scored."""
    incomplete = [f"{c.attack} {c.scored:,} of {c.clips:,}" for c in coverage if c.scored < c.clips]
    rest = "; all of the rest" if len(incomplete) < len(coverage) else ""
    return truncated_list(incomplete, 6) + rest if incomplete else ""


def _align_columns(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align figures to the right, and leave out the columns that are empty."""
    cells = zip(titles, *rows, strict=True)
    columns = [[escape_controls(cell) for cell in column] for column in cells if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for number, (name, *figures) in enumerate(zip(*columns, strict=True)):
        line = "  ".join(["", name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        yield line.rstrip() if number else style(line, dim=True)


def _unscored_cells(metrics: Metrics) -> tuple[str, str]:
    eer_range = "{:.2f} to {:.2f}".format(*metrics.eer_range) if metrics.eer_range else ""
    return f"{metrics.unscored:,}" if metrics.unscored else "", eer_range


def format_percent(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.2f}"


def _format_interval(interval: Interval | None) -> str:
    return f"{interval.low:.2f} to {interval.high:.2f}" if interval else ""


def describe_draws(interval: Interval) -> str:
    """Say how an interval was drawn, as in "1,000 draws by clip, seed 0"."""
    return f"{pluralize(interval.draws, 'draw')} by {interval.resample}, seed {interval.seed}"
