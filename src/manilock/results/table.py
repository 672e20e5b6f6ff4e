"""The table of a report: systems by corpora, with the evidence for each figure."""

from manilock.model.display import html_table
from manilock.model.records import Evidence
from manilock.model.scores import Interval
from manilock.results.base import Result


class Figure(Result, frozen=True, kw_only=True):
    """One number in the table. For several seeds it is their mean."""

    #: Null where the scores cannot be used. `notes` then says why.
    value: float | None
    #: The value and any SD as the table prints them. A cited figure keeps its own digits.
    text: str = ""
    sd_text: str = ""
    #: The sample standard deviation of `n` seeds.
    sd: float | None = None
    n: int = 1
    #: For an average or a pooled EER, the weakest evidence among its parts.
    evidence: Evidence | None = None
    #: The data that it was measured on, in words.
    data: str = ""
    #: Where it was published.
    source: str = ""
    #: What a reader must know of it, such as the figure that it corrects.
    notes: tuple[str, ...] = ()
    #: What `score` warns of in its score files.
    warnings: tuple[str, ...] = ()
    interval: Interval | None = None
    trials: int | None = None
    unscored: int | None = None
    #: The EER with every unscored clip counted as an error.
    worst: float | None = None
    #: Its rank in its column. Only EERs that have passed the gates have one.
    rank: int | None = None
    #: The id of the claim that states it.
    claim: str | None = None


class TableColumn(Result, frozen=True, kw_only=True):
    """One metric on one set of clips."""

    #: The pin or corpus, with the part of it where that is needed to tell columns apart.
    name: str
    metric: str
    #: The data of its computed figures. One that is on other data has a note.
    data: str
    #: Whether it counts towards the average and the pooled EER.
    averaged: bool


class TableRow(Result, frozen=True, kw_only=True):
    """One system's figures."""

    system: str
    #: By the average of `worst`. Null unless every figure of that average has passed the gates.
    rank: int | None = None
    #: One for each column, or null where the system has none.
    figures: tuple[Figure | None, ...]
    #: Null unless the system has an EER in every averaged column.
    average: Figure | None = None
    #: Null unless the scores of all those EERs are at hand.
    pooled: Figure | None = None
    #: Why the average or the pooled EER is missing.
    notes: tuple[str, ...] = ()
    #: Its withdrawn and superseded figures, apart from those that a figure's note gives.
    corrections: tuple[str, ...] = ()


class ResultsTable(Result, frozen=True, kw_only=True):
    """Systems by corpora. The rows are in the order of their ranks, or else of their names."""

    #: True while a gate fails.
    draft: bool
    columns: tuple[TableColumn, ...]
    rows: tuple[TableRow, ...]
    #: The withdrawn and superseded figures of systems that have no row.
    corrections: tuple[str, ...] = ()
    #: What was left out, such as files that are not score files.
    notes: tuple[str, ...] = ()

    def _as_html(self, depth: int) -> str:
        names = [f"{column.name} ({column.metric})" for column in self.columns]
        header = ["system (draft)" if self.draft else "system", *names, "average", "pooled"]
        rows = (
            [row.system, *map(_with_evidence, (*row.figures, row.average, row.pooled))]
            for row in self.rows
        )
        return html_table(header, rows, len(self.rows))


def _with_evidence(figure: Figure | None) -> str:
    if not figure:
        return ""
    spread = f" ± {figure.sd_text}" if figure.sd_text else ""
    remarks = "; ".join(filter(None, [figure.evidence, *figure.notes, *figure.warnings]))
    return f"{figure.text}{spread} ({remarks})" if remarks else figure.text + spread
