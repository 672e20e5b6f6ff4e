"""The terminal view of a score file's metrics."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style

from manilock.commands.shared.terminal import format_notes, format_table, heading
from manilock.model.lock import short_hash
from manilock.model.metrics import METRICS, MetricName
from manilock.model.scores import (
    Coverage,
    Decisions,
    Interval,
    Metrics,
    PairedComparison,
    ScoreResult,
    Subgroup,
)
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_GROUPS = 60
_SIGNIFICANCE = 0.05


def format_score(result: ScoreResult) -> Iterator[str]:
    """Yield the lines that `score` prints."""
    figures = ", ".join(f"{METRICS[n].label} {_with_unit(result, n)}" for n in _headline(result))
    rest = f"on {result.name}, by the {result.rule} rule"
    colour = "yellow" if result.unscored else "green"
    yield heading(f"Mean {figures}" if result.seeds else figures, rest, colour)
    yield from format_table(_summary_rows(result))
    yield from _run_table(result) if result.runs else _threshold_table(result)
    if result.against:
        yield from _comparison_table(result, result.against)
        for _, comparisons in groupby(result.against.groups, lambda group: group.field):
            yield from _compared_subgroups(result, list(comparisons))
    else:
        for _, groups in groupby(result.groups, lambda group: group.field):
            yield from _subgroup_table(result, list(groups))
    if result.notes or result.warnings:
        yield ""
    yield from format_notes(result.notes, result.warnings)


def _headline(result: ScoreResult) -> list[MetricName]:
    """Return the corpus's main metric, where it has a value, and the EER."""
    return list(dict.fromkeys([result.presented_metrics[0], "eer"]))


def _summary_rows(result: ScoreResult) -> Iterator[tuple[str, str]]:
    first, *second = headline = _headline(result)
    if seeds := result.spreads.get(first):
        also = "".join(f" (EER {result.spreads[name].sd:.2f})" for name in second)
        sd = METRICS[first].format(seeds.sd)
        yield "seeds", f"sample SD {sd}{also}, n = {seeds.n} (a spread, not an interval)"
    if interval := result.intervals.get(first):
        also = "".join(f", EER {_format_interval(result.intervals[name])}" for name in second)
        yield (
            "95% interval",
            f"{_format_interval(interval, first)}{also} ({describe_draws(interval)})",
        )
    for name in (name for name in result.presented_metrics if name not in headline):
        spread = result.spreads.get(name)
        detail = _format_interval(result.intervals.get(name), name)
        detail = f"sample SD {METRICS[name].format(spread.sd)}" if spread else detail
        yield METRICS[name].label, _with_unit(result, name) + (detail and f" ({detail})")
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
    names = truncated_list([file.label for file in result.files])
    yield "scores", f"{names}; higher means {settings.higher.replace('bonafide', 'bona fide')}"
    if (errors := result.asv_errors) and result.min_tdcf is not None:
        rates = "{:.2%} of targets rejected; {:.2%} of nontargets and {:.2%} of spoofs accepted"
        yield "verifier", f"from {result.asv_source}"
        yield "its errors", rates.format(*errors.rates)
    if result.calibration_error is not None:
        yield "calibration", f"error {result.calibration_error:.2f}%, taking them as probabilities"


def _run_table(result: ScoreResult) -> Iterator[str]:
    yield ""
    yield from _align_columns(
        ("Run", *_metric_titles(result), "unscored", "Possible EER range"),
        [
            (run.files[0].label, *_metric_cells(result, run), *_unscored_cells(run))
            for run in result.runs
        ],
    )


def _table_metrics(result: ScoreResult) -> list[MetricName]:
    """Return the metrics for columns. Of the t-DCF, the corpus's own form is enough."""
    other_form = {"min_tdcf": "min_tdcf_legacy", "min_tdcf_legacy": "min_tdcf"}
    return [name for name in result.presented_metrics if name != other_form.get(result.main_metric)]


def _metric_titles(result: ScoreResult, prefix: str = "") -> tuple[str, ...]:
    first, *others = (METRICS[name].label for name in _table_metrics(result))
    return prefix + first, "sample SD", "95% interval", *others


def _metric_cells(result: ScoreResult, row: Metrics) -> tuple[str, ...]:
    main = (names := _table_metrics(result))[0]
    first, *others = (_format(row.value_of(name), name) for name in names)
    sd = _format(row.spreads[main].sd, main) if main in row.spreads else ""
    return first, sd, _format_interval(row.intervals.get(main), main), *others


def _decisions(result: ScoreResult, row: Metrics) -> dict[str, Decisions | None]:
    """Return the decisions to show. Other scores than probabilities have no natural threshold."""
    has_default = result.probabilities or result.settings.threshold is not None
    has_tuned = has_default or result.settings.tuned_threshold is not None
    return {
        "default": row.default if has_default else None,
        "tuned": row.tuned if has_tuned else None,
    }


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

    kinds = _decisions(result, result) | {"predicted": result.predicted}
    if not any(kinds.values()):
        return
    yield ""
    yield from _align_columns(
        ("Threshold", "bal. acc.", "FPR", "FNR", "macro-F1", "bal. acc. at worst"),
        [row(kind, decisions) for kind, decisions in kinds.items() if decisions],
    )
    yield style("  FPR: bona fide called spoof. FNR: spoof called bona fide.", dim=True)


def _subgroup_table(result: ScoreResult, groups: Sequence[Subgroup]) -> Iterator[str]:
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
            *(f"By {groups[0].field}", "bona fide", "spoof"),
            *_metric_titles(result, "mean " if result.runs else ""),
            *("default FPR / FNR", "tuned FPR / FNR", "unscored", "Possible EER range"),
        ),
        [
            (
                *(group.value or "(none)", f"{group.bonafide:,}", f"{group.spoof:,}"),
                *_metric_cells(result, group),
                *map(errors, _decisions(result, group).values()),
                *_unscored_cells(group),
            )
            for group in groups[:_MAX_GROUPS]
        ],
    )
    yield from _more_groups(len(groups))


def _more_groups(groups: int) -> Iterator[str]:
    if groups > _MAX_GROUPS:
        yield f"  And {groups - _MAX_GROUPS:,} more, which --json lists."


def _comparison_table(result: ScoreResult, against: PairedComparison) -> Iterator[str]:
    assert against.other
    a, b = _system_names(result)
    names = [name for name in result.presented_metrics if name in against.other.presented_metrics]
    yield ""
    yield from _align_columns(
        (f"On {pluralize(against.trials, 'shared trial')}", a, b, "gap", "paired 95% interval"),
        [(METRICS[n].label, *_gap_cells(against, n)) for n in names if n in against.metrics],
    )
    unit = result.settings.resample
    if against.z is None or against.p is None:
        yield "  The gap cannot be tested by speaker, since one class has a single speaker."
        return
    lower = a if against.gap > 0 else b
    is_significant = against.p < _SIGNIFICANCE and against.gap != 0
    verdict = f"{lower} has the lower EER" if is_significant else "No gap in EER is established"
    test = f"{'z' if unit == 'clip' else 't'} = {against.z:.2f}, p = {against.p:.2g}"
    yield "  " + style(escape_controls(verdict), bold=True) + f" (paired test by {unit}: {test})."


def _compared_subgroups(result: ScoreResult, groups: Sequence[PairedComparison]) -> Iterator[str]:
    yield ""
    yield from _align_columns(
        (
            *(f"EER by {groups[0].field}", *_system_names(result)),
            *("gap", "paired 95% interval", "p, by Holm"),
        ),
        [
            (
                g.value or "(none)",
                *_gap_cells(g, "eer"),
                "-" if g.holm_p is None else f"{g.holm_p:.2g}",
            )
            for g in groups[:_MAX_GROUPS]
        ],
    )
    yield from _more_groups(len(groups))


def _system_names(result: ScoreResult) -> tuple[str, str]:
    assert result.against and result.against.other
    a, b = result.files[0].label, result.against.other.files[0].label
    return (a, b) if a != b else (f"the first {a}", f"the second {b}")


def _gap_cells(comparison: PairedComparison, name: MetricName) -> tuple[str, ...]:
    row = comparison.metrics[name]
    gap = f"{row.gap:+.{METRICS[name].decimals}f}"
    return _format(row.a, name), _format(row.b, name), gap, _format_interval(row.interval, name)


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
    return _format(percent, "eer")


def _format(value: float | None, name: MetricName) -> str:
    return "-" if value is None else METRICS[name].format(value)


def _with_unit(result: ScoreResult, name: MetricName) -> str:
    return _format(result.value_of(name), name) + METRICS[name].unit


def _format_interval(interval: Interval | None, name: MetricName = "eer") -> str:
    return f"{_format(interval.low, name)} to {_format(interval.high, name)}" if interval else ""


def describe_draws(interval: Interval) -> str:
    """Say how an interval was drawn, as in "1,000 draws by clip, seed 0"."""
    return f"{pluralize(interval.draws, 'draw')} by {interval.resample}, seed {interval.seed}"
