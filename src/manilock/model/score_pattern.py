"""How two sets of scores for the same clips differ, as far as the scores alone show."""

from typing import Literal

import msgspec

#: The two sets agree within numerical noise (`same`), or wherever both have a score (`coverage`);
#: are a monotone function of each other (`rescaled`); hold the same scores under other ids
#: (`misaligned`); differ for some clips (`subset`) or nearly all (`everywhere`); or share too few
#: clips to tell (`undecided`).
Verdict = Literal["same", "coverage", "rescaled", "misaligned", "subset", "everywhere", "undecided"]


class Where(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A condition on one field: it has one of `values`, or lies strictly below or above a bound."""

    field: str
    #: Null among them stands for the clips that have no value.
    values: tuple[str | int | None, ...] = ()
    below: int | float | None = None
    above: int | float | None = None


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """The clips that the conditions pick out, among those that both sides scored."""

    clips: int
    #: How many of them moved, or for `coverage` how many only one side scored.
    affected: int
    #: Other conditions, each of which picks out exactly the same clips.
    alternatives: tuple[Where, ...] = ()
    #: What such a group usually points to. It is a lead, and not a finding.
    lead: str = ""


class ScorePattern(msgspec.Struct, frozen=True, kw_only=True):
    """What two sets of scores show about each other."""

    verdict: Verdict
    #: How many clips both sides scored, and how many only A or only B did.
    shared: int
    only_a: int
    only_b: int
    #: The largest difference that was put down to numerical noise.
    tolerance: float | None = None
    #: How many scores differ by more than that.
    moved_clips: int = 0
    #: For `subset`: the conditions that all the moved clips meet. Empty if no simple ones fit.
    where: tuple[Where, ...] = ()
    group: Group | None = None
    #: How B follows from A, in words: for `rescaled` and `misaligned`, and for a `subset` that
    #: shows only once a rescaling is undone.
    relation: str = ""
    #: The conditions that the clips which only one side scored meet, if any simple ones fit.
    missing_where: tuple[Where, ...] = ()
    #: The correlation of the ranks, for `everywhere`.
    correlation: float | None = None
