"""A recipe: where a corpus is published, how it is laid out, and what it should contain."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec

from manilock.errors import InputError
from manilock.model.asv import AsvErrors
from manilock.model.base import Count, Md5, Sha256, Value, validate
from manilock.model.lock import PinName
from manilock.model.metrics import MetricName
from manilock.model.rules import Rules
from manilock.model.selection import excludes

FORMAT = 1
#: A licence with one of these words gives a clip no rights.
UNCERTAIN_LICENCE = r"\b(disputed|unconfirmed)\b"


class Checksum(Value, frozen=True, kw_only=True):
    """The published size and hashes of one file, such as an archive."""

    file: str
    size: Count | None = None
    md5: Md5 | None = None
    sha256: Sha256 | None = None
    confirmed: bool = True

    def __str__(self) -> str:
        facts = {"{:,} bytes": self.size, "MD5 {}": self.md5, "SHA-256 {}": self.sha256}
        known = (form.format(value) for form, value in facts.items() if value)
        return f"{self.file}: {', '.join(known)}"


class Rendition(Value, frozen=True, kw_only=True):
    """One published copy of a corpus."""

    description: str
    source: str
    #: The files of the source that make up this rendition, where not all do.
    include: tuple[str, ...] = ()
    #: More such files by split. They are left out if a selection takes nothing of their split.
    include_by_split: dict[str, tuple[str, ...]] = {}
    #: The splits that it must contain.
    splits: tuple[str, ...] = ()
    checksums: tuple[Checksum, ...] = ()

    def files_for(self, where: Sequence[str]) -> tuple[str, ...]:
        """Return the globs of the files that are needed for a selection with these conditions."""
        by_split = self.include_by_split
        # Where no split is left, reading them all lets the error name those that there are.
        wanted = [split for split in by_split if not excludes(where, {"split": split})] or by_split
        return (*self.include, *(glob for split in wanted for glob in by_split[split]))


class Published(Value, frozen=True, kw_only=True):
    """The published numbers of clips. A copy that has all of `splits` is checked against them."""

    splits: tuple[str, ...] = ()
    clips: Count | None = None
    labels: dict[str, Count] = {}
    attacks: dict[str, Count] = {}
    confirmed: bool = True

    def __str__(self) -> str:
        counts = {"clips": self.clips, **self.labels, "attacks": len(self.attacks)}
        numbers = ", ".join(f"{number:,} {noun}" for noun, number in counts.items() if number)
        return f"{' + '.join(self.splits) or 'all'}: {numbers}"


class PublishedClaim(Value, frozen=True, kw_only=True):
    """A result as its authors report it."""

    system: str
    metric: str = "eer"
    #: As printed, so that its precision is known.
    value: str
    #: The number of decimals that it was rounded to, where its source drops trailing zeros.
    decimals: Annotated[int, msgspec.Meta(ge=0, le=20)] = 0
    split: str = ""
    #: The value is the mean of `n` runs, with this standard deviation.
    n: int | None = None
    sd: str = ""
    source: str
    #: What is known of the data that it was measured on. None of these was pinned.
    rendition: str = ""
    #: `recomputed` where the figure comes from a released score file, which `source` names.
    evidence: Literal["reported", "recomputed"] = "reported"
    #: A possible reason why it disagrees with others, not confirmed.
    lead: str = ""


class Generator(Value, frozen=True, kw_only=True):
    """How an attack was made. What is not known is left empty, and matches no other attack."""

    #: The kind of model, such as "diffusion".
    family: str = ""
    #: The component that makes the waveform, such as "WORLD".
    vocoder: str = ""
    #: Another attack of this corpus that has the same algorithm.
    reuses: str = ""


class Recipe(Value, frozen=True, kw_only=True):
    """The contents of a recipe's TOML file."""

    format: Annotated[int, msgspec.Meta(ge=FORMAT, le=FORMAT)] = FORMAT
    name: PinName
    title: str = ""
    #: Other names for the corpus. Letter case and punctuation never matter.
    aliases: tuple[str, ...] = ()
    #: Names that would fit another corpus as well, each with what that corpus is. They are refused.
    ambiguous_names: dict[str, str] = {}
    homepage: str = ""
    #: With the word "disputed" or "unconfirmed" in it, it gives the clips no rights.
    licence: str = ""
    citation: str = ""
    #: The corpora that this one's audio was made from.
    source_corpora: tuple[str, ...] = ()
    #: How each attack was made, by the value of the `attack` field.
    generators: dict[str, Generator] = {}
    #: What has happened to the corpus, and what is said of it without being confirmed.
    history: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    #: Every clip's rate and channels, where that is confirmed for all renditions.
    rate: Count | None = None
    channels: Count | None = None
    #: The rendition that `pin` takes when it is given no source.
    default: str = ""
    renditions: dict[str, Rendition] = {}
    #: The splits that are phases of one evaluation, the official one first. Claims must say which.
    phases: tuple[str, ...] = ()
    published: tuple[Published, ...] = ()
    #: The metric by which the organisers rank systems.
    main_metric: MetricName = "eer"
    #: For the t-DCF: the errors of the organisers' speaker verifier, by split.
    asv: dict[str, AsvErrors] = {}
    rules: Rules = Rules()
    claims: tuple[PublishedClaim, ...] = ()

    def __post_init__(self) -> None:
        if self.default and self.default not in self.renditions:
            raise ValueError(f"`default` is '{self.default}', which is not in `renditions`")
        for attack, generator in self.generators.items():
            if self.generators.get(generator.reuses, Generator()).reuses:
                raise ValueError(
                    f"`generators.{attack}.reuses` must name the algorithm's first attack"
                )

    @property
    def settled_licence(self) -> str:
        """The licence, or "" where it is disputed or unconfirmed."""
        uncertain = re.search(UNCERTAIN_LICENCE, self.licence, re.IGNORECASE)
        return "" if uncertain else self.licence.strip()

    def counts_as_text(self, confirmed: bool) -> list[str]:
        """Describe the published counts and checksums that are confirmed, or those that are not."""
        texts = [str(counts) for counts in self.published if counts.confirmed == confirmed]
        for rendition in self.renditions.values():
            texts += [str(sums) for sums in rendition.checksums if sums.confirmed == confirmed]
        return texts

    def has_name(self, name: str) -> bool:
        """Tell whether this is the recipe's name or an alias, whatever its case and punctuation."""
        return alphanumeric(name) in map(alphanumeric, (self.name, *self.aliases))


def validate_recipe(document: dict[str, Any], origin: str) -> Recipe:
    message = f"{origin} is not a valid recipe: {{}}. Correct that field; see docs/recipes.md."
    return validate(document, Recipe, InputError, message)


def alphanumeric(name: str) -> str:
    """Return a name's letters and digits, in lower case."""
    return "".join(filter(str.isalnum, name.lower()))
