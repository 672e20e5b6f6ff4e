"""Which clips of a source a pin takes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec

from manilock.errors import UsageError
from manilock.model.base import Count, Sha256, StoredTable, Value
from manilock.model.labels import normalise_label
from manilock.model.paths import nfc
from manilock.model.rules import FIELDS
from manilock.text import truncated_list

ConditionText = Annotated[str, msgspec.Meta(pattern="^[^=]+=")]


class Condition(NamedTuple):
    """`FIELD=VALUE`, or `FIELD!=VALUE` if `equal` is false."""

    field: str
    equal: bool
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        before, sign, after = nfc(text).partition("=")
        equal, field = not before.endswith("!"), before.removesuffix("!").strip()
        if not sign or not field:
            raise UsageError(f"'{text}' is not a condition. Write FIELD=VALUE or FIELD!=VALUE.")
        value = (after.removeprefix("=") if equal else after).strip()
        field = field.lower() if field.lower() in FIELDS else field
        return cls(field, equal, normalise_label(value) if field == "label" else value)

    def __str__(self) -> str:
        # A space keeps a field's last ! or a value's first = from being read as part of the sign.
        field = self.field + " " * (self.equal and self.field.endswith("!"))
        value = " " * (self.equal and self.value.startswith("=")) + self.value
        return f"{field}{'=' if self.equal else '!='}{value}"


class IdList(Value, frozen=True, kw_only=True):
    """A list of ids that the user gave. `sha256` is the hash of the ids, not of the file."""

    count: Count
    sha256: Sha256
    file: StoredTable | None = None


class Sample(Value, frozen=True, kw_only=True):
    """The `count` clips that match `where` and rank first by the SHA-256 of `SEED:ID`."""

    count: Count
    seed: int
    where: tuple[ConditionText, ...] = ()

    @classmethod
    def parse(cls, text: str, seed: int) -> "Sample":
        number, _, conditions = text.partition(":")
        if not number.strip().isdecimal():
            raise UsageError(
                f"'{text}' is not a sample. Write a count, such as 600, or a count and "
                "conditions, such as 600:label=bonafide."
            )
        where = conditions.split(",") if conditions else []
        return cls(count=int(number), seed=seed, where=canonical_conditions(where))

    def __str__(self) -> str:
        among = f" of {', '.join(self.where)}" if self.where else ""
        return f"{self.count:,}{among} (seed {self.seed})"


class Selection(Value, frozen=True, kw_only=True):
    """Rules that apply in the order of these fields. The manifest holds the resulting ids."""

    where: tuple[ConditionText, ...] = ()
    ids: IdList | None = None
    exclude_ids: IdList | None = None
    exclude_samples: tuple[Sample, ...] = ()
    samples: tuple[Sample, ...] = ()

    def __bool__(self) -> bool:
        return self != Selection()

    def __str__(self) -> str:
        parts = [*self.where]
        if self.ids:
            parts.append(f"{self.ids.count:,} listed ids")
        if self.exclude_ids:
            parts.append(f"less {self.exclude_ids.count:,} listed ids")
        parts += [f"less a sample of {sample}" for sample in self.exclude_samples]
        parts += [f"a sample of {sample}" for sample in self.samples]
        return ", ".join(parts) or "all clips"

    def without_files(self) -> "Selection":
        """Drop the names of the stored id lists, which depend on Parquet's bytes."""
        ids, exclude_ids = (
            listed and IdList(count=listed.count, sha256=listed.sha256)
            for listed in (self.ids, self.exclude_ids)
        )
        return msgspec.structs.replace(self, ids=ids, exclude_ids=exclude_ids)


def parse_splits(texts: Sequence[str]) -> tuple[str, ...]:
    """Return the splits that `--split` names. Each value may give several, separated by commas."""
    return tuple(dict.fromkeys(nfc(name.strip()) for text in texts for name in text.split(",")))


def canonical_conditions(texts: list[str]) -> tuple[str, ...]:
    """Sort and respell conditions, so that their order and spacing do not change a version."""
    return tuple(sorted({str(Condition.parse(text)) for text in texts}))


def allowed_values(where: Sequence[str]) -> dict[str, Callable[[str | None], bool]]:
    """Return a test for each field. `=` on one field means any of these; `!=` means none."""
    values: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
    for field, equal, value in map(Condition.parse, where):
        values[field, equal].add(value)

    def test(field: str) -> Callable[[str | None], bool]:
        included, excluded = values[field, True], values[field, False]
        if included:
            allowed = included - excluded
            return lambda value: (value or "") in allowed
        return lambda value: (value or "") not in excluded

    return {field: test(field) for field, _ in list(values)}


def check_conditions(
    where: Sequence[str], fields: Collection[str], values_of: Callable[[str], Iterable[str | None]]
) -> None:
    """Refuse an unknown field or value: a typo must not quietly select everything, or nothing."""
    for condition in map(Condition.parse, where):
        if condition.field not in fields:
            raise UsageError(
                f"No clip has a field '{condition.field}'. There are: "
                f"{truncated_list(sorted(fields), 12)}. Fields come from a recipe, a shard or "
                "--protocol."
            )
        values = {value or "" for value in values_of(condition.field)}
        if condition.value not in values:
            raise UsageError(
                f"No clip has {condition.field} '{condition.value}'. "
                f"Use one of: {truncated_list(sorted(values - {''}), 12)}."
            )


def excludes(where: Sequence[str], known: Mapping[str, str | None]) -> bool:
    """Tell whether what is known of a file is enough to leave it out."""
    return any(
        known.get(field) and not test(known[field]) for field, test in allowed_values(where).items()
    )
