"""Which results share a column of the table, and which columns count towards its average."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manilock.commands.claim.conflicts import normalize_name
from manilock.commands.report.measurement import EER, Measurement
from manilock.model.splits import split_use

#: The CSV has columns of its own by these names.
_RESERVED = ("system", "average", "pooled")
_OFFICIAL_PHASE = "subset=eval"


class TestSet(NamedTuple):
    """A set of clips, and every result on it. It has a column for each metric that is shown."""

    name: str
    measurements: Sequence[Measurement]
    averaged: bool

    @property
    def reference(self) -> Measurement | None:
        """A result on the data that the column stands for: the pinned, or else the fullest."""
        computed = [m for m in self.measurements if m.data_hash and not m.error]
        uses = Counter(m.data_hash for m in computed)
        return max(
            computed,
            key=lambda m: (bool(m.pin), m.score.trials if m.score else 0, uses[m.data_hash]),
            default=None,
        )

    def metrics(self, wanted: Sequence[str]) -> list[str]:
        """Return the main metric, the EER, and those that are claimed or `wanted`."""
        main = [m.score.main_metric for m in self.measurements if m.score]
        claimed = sorted(m.metric for m in self.measurements)
        present = {metric for m in self.measurements for metric in m.figures()}
        return [name for name in dict.fromkeys([*main, EER, *claimed, *wanted]) if name in present]


class _Clips(NamedTuple):
    pin: str
    split: str
    where: str
    earlier_version: str


def group_test_sets(measurements: Sequence[Measurement], order: Sequence[str]) -> list[TestSet]:
    """Group results by their clips. The corpora in `order` come first, and the rest by name."""
    corpora: dict[str, list[Measurement]] = {normalize_name(name): [] for name in order}
    for measurement in sorted(measurements, key=lambda m: m.corpus.casefold()):
        corpora.setdefault(normalize_name(measurement.corpus), []).append(measurement)
    return [test_set for results in corpora.values() for test_set in _test_sets(results)]


def _test_sets(measurements: Sequence[Measurement]) -> Iterator[TestSet]:
    """Yield the sets of one corpus. Each pin is a rendition, which has columns of its own."""
    groups = _group_by_clips(measurements)
    pins = sorted({clips.pin for clips in groups}, key=lambda pin: (not pin, pin))
    for pin in pins:
        siblings = {clips: group for clips, group in sorted(groups.items()) if clips.pin == pin}
        rivals = {c: group for c, group in groups.items() if not pin or c.pin in (pin, "")}
        best = max(_precedence(clips, group) for clips, group in rivals.items())
        main = [clips for clips, group in siblings.items() if _precedence(clips, group) == best]
        for clips in sorted(siblings, key=lambda clips: clips not in main):
            group = siblings[clips]
            is_all_pinned = all(m.pin for m in group)
            name = pin if pin and (is_all_pinned or len(pins) > 1) else group[0].corpus
            is_whole = clips.where in ("", _OFFICIAL_PHASE) and not clips.earlier_version
            part = "" if main == [clips] and is_whole else _describe_part(clips)
            if details := list(filter(None, ["unpinned" * (not pin and name in pins), part])):
                name += f" ({', '.join(details)})"
            has_eer = any(EER in m.figures() and not m.error for m in group)
            yield TestSet(
                f"{name} (corpus)" if name in _RESERVED else name, group, clips in main and has_eer
            )


def _group_by_clips(measurements: Sequence[Measurement]) -> dict[_Clips, list[Measurement]]:
    """Group one corpus's results. One that leaves its pin or split open joins the only fit."""
    groups: dict[_Clips, list[Measurement]] = {}
    splits = {m.split.casefold() for m in measurements if m.split}
    for m in sorted(
        measurements, key=lambda m: (bool(m.error), m.is_cited, not m.pin, not m.split)
    ):
        own = _Clips(m.pin or "", m.split.casefold(), m.where, m.earlier_version)
        fits = [
            clips
            for clips in groups
            if own.pin in ("", clips.pin)
            and own.earlier_version == clips.earlier_version
            and (own.where or _OFFICIAL_PHASE) == (clips.where or _OFFICIAL_PHASE)
            and (own.split in ("", clips.split) or (not clips.split and len(splits) == 1))
        ]
        groups.setdefault(fits[0] if len(fits) == 1 and own not in groups else own, []).append(m)
    return groups


def _precedence(clips: _Clips, group: Sequence[Measurement]) -> tuple[bool, ...]:
    """Order the columns of a corpus, so that a part of it is not averaged beside the whole."""
    return (
        any(m.score for m in group),
        not clips.earlier_version,
        clips.where in ("", _OFFICIAL_PHASE),
        all(split_use(split) not in ("train", "dev") for split in clips.split.split("+")),
    )


def _describe_part(clips: _Clips) -> str:
    version = clips.earlier_version and f"earlier version {clips.earlier_version}"
    return ", ".join(filter(None, [clips.split, clips.where, version]))
