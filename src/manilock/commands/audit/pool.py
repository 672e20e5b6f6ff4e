"""All audited clips as one table, divided into parts: one for each split of each pin."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.score.eer import Ints, Mask
from manilock.errors import InputError
from manilock.model.manifest import Manifest
from manilock.model.recipe import Recipe, alphanumeric
from manilock.model.splits import SplitUse, is_split_word, split_use, split_word

MAX_PARTS = 200
_COLUMNS = (
    *("id", "size", "sha256", "label", "split", "speaker", "attack", "media", "rate", "channels"),
    *("frames", "encoding", "samples_hash", "decode_error", "sketch", "peak", "clipped"),
    *("leading_silence_ms", "decoder"),
)
#: The protocol columns that give a generator's lineage, less case and punctuation.
_LINEAGE = {
    "family": ("generatorfamily", "attackfamily", "modelfamily", "family"),
    "vocoder": ("vocoder",),
}
_SILENT_PEAK = 10 ** (-70 / 20)


class AuditInput(NamedTuple):
    """A pin or a protocol file."""

    name: str
    #: Equal for the renditions of one corpus.
    corpus: str
    manifest: Manifest
    recipe: Recipe | None
    #: Null for each clip with no rights. None where rights are not asked for.
    rights: pa.ChunkedArray | None = None
    #: The split that each clip counts as. None to go by the manifest's column.
    splits: pa.ChunkedArray | None = None
    #: Whether it takes only some clips of its source.
    selected: bool = False


class AuditPart(NamedTuple):
    subject: AuditInput
    split: str | None
    #: As a report calls it.
    name: str
    #: Its clips are consecutive rows of the pool.
    start: int
    size: int

    @property
    def use(self) -> SplitUse:
        return split_use(self.split)

    @property
    def order(self) -> int:
        """Parts sort in the order in which a detector meets them."""
        return get_args(SplitUse).index(self.use)

    @property
    def full_name(self) -> str:
        name = self.subject.name
        return name if self.split in (None, name, split_word(name)) else f"{name} {self.split}"

    def is_apart_from(self, other: "AuditPart") -> bool:
        """Whether the two are meant to hold different recordings."""
        if self.subject.corpus != other.subject.corpus:
            return True
        if not self.split or not other.split:
            # Clips with no split may be a rendition of the test set, but are no training data.
            return bool({self.use, other.use} & {"train", "dev"})
        if self.subject is other.subject:
            return self.split != other.split
        if self.split.casefold() == other.split.casefold() or self.use == other.use == "train":
            return False
        # One rendition's "test" is another's "eval".
        plain = is_split_word(self.split) and is_split_word(other.split)
        return not (plain and self.use == other.use)


class Pool:
    def __init__(self, subjects: Sequence[AuditInput]) -> None:
        self.subjects, self.parts = subjects, list[AuditPart]()
        tables, orders, start = [], [], 0
        for subject in subjects:
            table = _table_of(subject)
            splits = table["split"].unique().sort()
            if len(self.parts) + len(splits) > MAX_PARTS:
                raise InputError(
                    f"With the {len(splits):,} splits of {subject.name} there are more than "
                    f"{MAX_PARTS}. Audit fewer pins, or check its `split` column."
                )
            codes = pc.index_in(table["split"], splits).to_numpy()
            tables.append(table)
            orders.append(start + codes.argsort(kind="stable"))
            for split, size in zip(splits.to_pylist(), np.bincount(codes).tolist(), strict=True):
                part = AuditPart(subject, split, "", start, size)
                self.parts.append(part._replace(name=part.full_name))
                start += size
        # Within one corpus, a split's own name is enough where no other part has it.
        distinct = {part.split for part in self.parts if part.split}
        if len(distinct) == len(self.parts) and len({s.corpus for s in subjects}) == 1:
            self.parts = [part._replace(name=part.split or "") for part in self.parts]
        #: The clips as their manifests have them, and each row's place there. Sorting would copy.
        self.stored, self.places = pa.concat_tables(tables), np.concatenate(orders)
        #: Each row's part, and its subject.
        self.part: Ints = np.repeat(np.arange(len(self.parts)), [p.size for p in self.parts])
        names = [subject.name for subject in subjects]
        self.subject: Ints = np.array([names.index(p.subject.name) for p in self.parts])[self.part]
        self.apart: Mask = np.array([[a.is_apart_from(b) for b in self.parts] for a in self.parts])
        for whole, inside in self._wholes():
            self.apart[whole, inside] = self.apart[inside, whole] = False

        self.empty: Mask = (self.numbers("size") == 0) | (
            (self.numbers("frames") == 0) & ~self.has("decode_error")
        )
        self.silent: Mask = (self.numbers("peak") <= _SILENT_PEAK) & ~self.empty

    def __len__(self) -> int:
        return len(self.stored)

    def _wholes(self) -> Iterator[tuple[int, int]]:
        """Yield each pin with no splits that is a whole corpus, with each split taken from it."""
        for index, whole in enumerate(self.parts):
            if whole.split or whole.size < len(whole.subject.manifest.clips):
                continue
            inside = {
                place: part
                for place, part in enumerate(self.parts)
                if part.split
                and part.subject.corpus == whole.subject.corpus
                and part.size < whole.size
                and self._contains(whole, part)
            }
            # A test set may hold every clip of a small training set, which is a leak.
            divided = len({part.use for part in inside.values()}) > 1
            yield from (
                (index, n) for n, part in inside.items() if divided or part.subject.selected
            )

    def _contains(self, whole: AuditPart, part: AuditPart) -> bool:
        # Only a recipe's ids name one clip in every rendition.
        keys = ["sha256", "samples_hash", *(["id"] if whole.subject.recipe else [])]
        outer, inner = self.of(whole, *keys), self.of(part, *keys)
        return any(pc.all(pc.is_in(inner[k], outer[k], skip_nulls=True)).as_py() for k in keys)

    def groups_apart(self, groups: Ints, a: Ints, b: Ints) -> Mask:
        """For each pair of groups, tell whether they have rows in parts that are apart."""
        wanted, places = np.unique(np.concatenate([a, b]), return_inverse=True)
        rows = np.flatnonzero(np.isin(groups, wanted))
        held = np.zeros((len(wanted), len(self.parts)), np.bool_)
        held[np.searchsorted(wanted, groups[rows]), self.part[rows]] = True
        return np.asarray(((held[places[: len(a)]] @ self.apart) & held[places[len(a) :]]).any(1))

    def take(self, rows: Ints, *columns: str) -> pa.Table:
        # Arrow's `take` first joins a column's chunks, which a filter does not.
        places, order = np.unique(self.places[rows], return_inverse=True)
        if not len(places):
            return self.stored.select(columns).slice(0, 0)
        wanted = np.zeros(places[-1] + 1 - places[0], np.bool_)
        wanted[places - places[0]] = True
        return self.stored.select(columns).slice(places[0], len(wanted)).filter(wanted).take(order)

    def of(self, part: AuditPart, *columns: str) -> pa.Table:
        wanted = np.zeros(len(self), np.bool_)
        wanted[self.places[part.start : part.start + part.size]] = True
        return self.stored.select(list(dict.fromkeys(columns))).filter(wanted)

    def has(self, column: str) -> Mask:
        return np.asarray(pc.is_valid(self.stored[column]).to_numpy()[self.places])

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as floats, with NaN for null."""
        return np.asarray(self.stored[column].cast("float64", safe=False).to_numpy()[self.places])

    def codes(self, column: str) -> Ints:
        """Return a number for each distinct value, and -1 for null."""
        chunks = self.stored[column].dictionary_encode().chunks
        codes = pa.chunked_array([chunk.indices for chunk in chunks]).fill_null(-1)
        return np.asarray(codes.to_numpy()[self.places], np.int64)

    def ids(self, rows: Ints) -> tuple[str, ...]:
        return tuple(self.take(rows, "id")["id"].unique().to_pylist())


def pin_names(parts: Iterable[AuditPart]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.subject.name for part in parts))


def _table_of(subject: AuditInput) -> pa.Table:
    clips = subject.manifest.clips
    columns = {name: clips[name] for name in _COLUMNS}
    if subject.splits is not None:
        columns["split"] = subject.splits
    rights = subject.rights
    columns["rights"] = (
        pa.repeat(True, len(clips)) if rights is None else pc.true_unless_null(rights)
    )

    generators = subject.recipe.generators if subject.recipe else {}
    known = pc.index_in(clips["attack"], pa.array(list(generators), pa.string()))

    def from_recipe(trait: str) -> pa.ChunkedArray:
        values = [getattr(generator, trait) or None for generator in generators.values()]
        return pa.array(values, pa.string()).take(known)

    others = {alphanumeric(name): name for name in subject.manifest.other_columns}
    for trait, spellings in _LINEAGE.items():
        stated = [clips[others[spelling]] for spelling in spellings if spelling in others]
        columns[trait] = pc.coalesce(*stated, from_recipe(trait))
    columns["algorithm"] = pc.coalesce(from_recipe("reuses"), clips["attack"])
    return pa.table(columns)
