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
    *("leading_silence_ms", "decoder", "readers_disagree"),
)
#: The protocol columns that give a generator's lineage, without case and punctuation.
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
    """The clips of one split of one input."""

    input: AuditInput
    split: str | None
    #: The name that a report uses.
    name: str
    #: Its clips are consecutive rows of the pool.
    start: int
    size: int

    @property
    def use(self) -> SplitUse:
        return split_use(self.split)

    @property
    def order(self) -> int:
        """The sort key that puts parts in the order of their use, with training data first."""
        return get_args(SplitUse).index(self.use)

    @property
    def full_name(self) -> str:
        name = self.input.name
        return name if self.split in (None, name, split_word(name)) else f"{name} {self.split}"

    def is_apart_from(self, other: "AuditPart") -> bool:
        """Whether the two are meant to hold different recordings."""
        if self.input.corpus != other.input.corpus:
            return True
        if not self.split or not other.split:
            # Clips with no split may be a rendition of the test set, but are no training data.
            return bool({self.use, other.use} & {"train", "dev"})
        if self.input is other.input:
            return self.split != other.split
        if self.split.casefold() == other.split.casefold() or self.use == other.use == "train":
            return False
        # One rendition's "test" is another's "eval".
        are_standard_names = is_split_word(self.split) and is_split_word(other.split)
        return not (are_standard_names and self.use == other.use)


class Pool:
    """All audited clips. Rows are numbered so that each part's are consecutive."""

    def __init__(self, inputs: Sequence[AuditInput]) -> None:
        self.inputs, self.parts = inputs, list[AuditPart]()
        tables, orders, start = [], [], 0
        for audit_input in inputs:
            table = _input_table(audit_input)
            splits = table["split"].unique().sort()
            if len(self.parts) + len(splits) > MAX_PARTS:
                raise InputError(
                    f"With the {len(splits):,} splits of {audit_input.name} there are more than "
                    f"{MAX_PARTS}. Audit fewer pins, or check its `split` column."
                )
            codes = pc.index_in(table["split"], splits).to_numpy()
            tables.append(table)
            orders.append(start + codes.argsort(kind="stable"))
            for split, size in zip(splits.to_pylist(), np.bincount(codes).tolist(), strict=True):
                part = AuditPart(audit_input, split, "", start, size)
                self.parts.append(part._replace(name=part.full_name))
                start += size
        # Within one corpus, a split's own name is enough where no other part has it.
        distinct = {part.split for part in self.parts if part.split}
        if len(distinct) == len(self.parts) and len({s.corpus for s in inputs}) == 1:
            self.parts = [part._replace(name=part.split or "") for part in self.parts]
        #: The clips in their manifests' order, since sorting would copy them, and the row of that
        #: table for each row of the pool.
        self.table, self.table_rows = pa.concat_tables(tables), np.concatenate(orders)
        #: For each row, the index of its part and of its input.
        self.part_index: Ints = np.repeat(np.arange(len(self.parts)), [p.size for p in self.parts])
        names = [audit_input.name for audit_input in inputs]
        self.input_index: Ints = np.array([names.index(p.input.name) for p in self.parts])[
            self.part_index
        ]
        #: For each two parts, whether they are meant to hold different recordings.
        self.apart: Mask = np.array([[a.is_apart_from(b) for b in self.parts] for a in self.parts])
        for whole, inside in self._whole_corpus_pairs():
            self.apart[whole, inside] = self.apart[inside, whole] = False

        self.empty: Mask = (self.numbers("size") == 0) | (
            (self.numbers("frames") == 0) & ~self.has("decode_error")
        )
        self.silent: Mask = (self.numbers("peak") <= _SILENT_PEAK) & ~self.empty

    def __len__(self) -> int:
        return len(self.table)

    def _whole_corpus_pairs(self) -> Iterator[tuple[int, int]]:
        """Yield the indices of each whole corpus with no splits, and of a split taken from it."""
        for index, whole in enumerate(self.parts):
            if whole.split or whole.size < len(whole.input.manifest.clips):
                continue
            inside = {
                part_index: part
                for part_index, part in enumerate(self.parts)
                if part.split
                and part.input.corpus == whole.input.corpus
                and part.size < whole.size
                and self._contains(whole, part)
            }
            # A test set may hold every clip of a small training set, which is a leak.
            divided = len({part.use for part in inside.values()}) > 1
            yield from (
                (index, part_index)
                for part_index, part in inside.items()
                if divided or part.input.selected
            )

    def _contains(self, whole: AuditPart, part: AuditPart) -> bool:
        # Only a recipe's ids identify one clip in every rendition.
        keys = ["sha256", "samples_hash", *(["id"] if whole.input.recipe else [])]
        outer, inner = self.part_table(whole, *keys), self.part_table(part, *keys)
        return any(
            pc.all(pc.is_in(inner[key], outer[key], skip_nulls=True)).as_py() for key in keys
        )

    def groups_apart(self, groups: Ints, a: Ints, b: Ints) -> Mask:
        """Return, for each pair of groups, whether they have rows in parts that are apart."""
        distinct, positions = np.unique(np.concatenate([a, b]), return_inverse=True)
        rows = np.flatnonzero(np.isin(groups, distinct))
        has_rows = np.zeros((len(distinct), len(self.parts)), np.bool_)
        has_rows[np.searchsorted(distinct, groups[rows]), self.part_index[rows]] = True
        return np.asarray(
            ((has_rows[positions[: len(a)]] @ self.apart) & has_rows[positions[len(a) :]]).any(1)
        )

    def take(self, rows: Ints, *columns: str) -> pa.Table:
        """Return these columns for these rows of the pool."""
        # Arrow's `take` first joins a column's chunks, which a filter does not.
        table_rows, order = np.unique(self.table_rows[rows], return_inverse=True)
        if not len(table_rows):
            return self.table.select(columns).slice(0, 0)
        mask = np.zeros(table_rows[-1] + 1 - table_rows[0], np.bool_)
        mask[table_rows - table_rows[0]] = True
        return self.table.select(columns).slice(table_rows[0], len(mask)).filter(mask).take(order)

    def part_table(self, part: AuditPart, *columns: str) -> pa.Table:
        """Return these columns for the clips of one part."""
        mask = np.zeros(len(self), np.bool_)
        mask[self.table_rows[part.start : part.start + part.size]] = True
        return self.table.select(list(dict.fromkeys(columns))).filter(mask)

    def has(self, column: str) -> Mask:
        """Return whether each row has a value in a column."""
        return np.asarray(pc.is_valid(self.table[column]).to_numpy()[self.table_rows])

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as floats, with NaN for null."""
        return np.asarray(
            self.table[column].cast("float64", safe=False).to_numpy()[self.table_rows]
        )

    def codes(self, column: str) -> Ints:
        """Return a number for each distinct value, and -1 for null."""
        chunks = self.table[column].dictionary_encode().chunks
        codes = pa.chunked_array([chunk.indices for chunk in chunks]).fill_null(-1)
        return np.asarray(codes.to_numpy()[self.table_rows], np.int64)

    def ids(self, rows: Ints) -> tuple[str, ...]:
        """Return the distinct ids of these rows."""
        return tuple(self.take(rows, "id")["id"].unique().to_pylist())


def pin_names(parts: Iterable[AuditPart]) -> tuple[str, ...]:
    """Return the distinct names of the inputs that these parts belong to."""
    return tuple(dict.fromkeys(part.input.name for part in parts))


def _input_table(audit_input: AuditInput) -> pa.Table:
    clips = audit_input.manifest.clips_by_content
    columns = {name: clips[name] for name in _COLUMNS}
    if audit_input.splits is not None:
        columns["split"] = audit_input.splits
    rights = audit_input.rights
    columns["rights"] = (
        pa.repeat(True, len(clips)) if rights is None else pc.true_unless_null(rights)
    )

    generators = audit_input.recipe.generators if audit_input.recipe else {}
    known = pc.index_in(clips["attack"], pa.array(list(generators), pa.string()))

    def from_recipe(trait: str) -> pa.ChunkedArray:
        values = [getattr(generator, trait) or None for generator in generators.values()]
        return pa.array(values, pa.string()).take(known)

    others = {alphanumeric(name): name for name in audit_input.manifest.other_columns}
    for trait, spellings in _LINEAGE.items():
        stated = [clips[others[spelling]] for spelling in spellings if spelling in others]
        columns[trait] = pc.coalesce(*stated, from_recipe(trait))
    columns["algorithm"] = pc.coalesce(from_recipe("reuses"), clips["attack"])
    return pa.table(columns)
