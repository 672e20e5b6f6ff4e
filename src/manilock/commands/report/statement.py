"""The paragraph that tells a paper's readers which data was used."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from manilock.model.lock import LOCAL, Pin
from manilock.model.manifest import SIDECAR, Manifest, value_counts
from manilock.model.recipe import Recipe
from manilock.results.gates import Statement
from manilock.text import pluralize, truncated_list

_CLASSES = {"bonafide": "bona fide", "spoof": "spoofed", "partial": "partly spoofed"}
_MAX_LISTED = 8


def write_statement(name: str, pin: Pin, manifest: Manifest, recipe: Recipe | None) -> Statement:
    """Describe a pin's data for a paper: its origin, selection, size, transform and digest."""
    return Statement(
        name=name,
        digest=pin.digest,
        version=pin.version,
        protocols=_protocol_hashes(pin, manifest),
        statement=" ".join(_sentences(name, pin, manifest, recipe)),
    )


def _sentences(name: str, pin: Pin, manifest: Manifest, recipe: Recipe | None) -> Iterator[str]:
    corpus, _, rendition = name.partition("@")
    cited = f" ({recipe.citation})" if recipe and recipe.citation else ""
    title = recipe.title if recipe and recipe.title else corpus
    origin = "a local copy" if pin.source == LOCAL else pin.source
    if rendition := pin.rendition or rendition:
        origin += f' (the rendition "{rendition}")'
    revision = f" at revision {pin.revision}" if pin.revision else ""
    yield f"We used {title}{cited}, from {origin}{revision}, as pinned on {pin.date[:10]}."
    if not pin.counts.clips:
        yield (
            f"It holds {pluralize(len(manifest), 'file')}, with the manilock version {pin.version}."
        )
        return
    if pin.selection:
        yield f"The selection was: {pin.selection}."
    yield from _count_sentences(pin, manifest)
    if pin.departures:
        departures = "; ".join(text.removesuffix(".") for text in pin.departures)
        yield f"This copy departs from the published corpus: {departures}."
    if pin.transform:
        yield f"The pinned transform is {pin.transform}."
    else:
        yield "No transform was pinned."
    yield f"The manilock digest of the clips and labels is {pin.digest}."


def _count_sentences(pin: Pin, manifest: Manifest) -> Iterator[str]:
    clips, counts = manifest.clips, pin.counts
    kinds = [(len(value_counts(clips[field])), field) for field in ("speaker", "attack")]
    sources = " and ".join(pluralize(number, noun) for number, noun in kinds if number)
    labels = {
        _CLASSES.get(k, f'labelled "{k}"'): n for k, n in value_counts(clips["label"]).items()
    }
    if labels and (unlabelled := clips["label"].null_count):
        labels["with no label"] = unlabelled
    yield (
        f"{'That leaves' if pin.selection else 'It holds'} {pluralize(counts.clips, 'clip')}"
        + (f" ({_format_counts(labels)})" if labels else "")
        + (f" from {sources}." if sources else ".")
    )
    for field, noun in (("split", "split"), ("media", "medium"), ("condition", "condition")):
        if len(field_counts := value_counts(clips[field])) > 1:
            yield f"By {noun}, there are {_format_counts(field_counts)}."
    if counts.absent:
        yield f"The copy is missing {pluralize(counts.absent, 'clip')} that its protocol lists."
    if counts.undecodable:
        yield f"{pluralize(counts.undecodable, 'clip')} did not decode completely."


def _format_counts(counts: Mapping[str, int]) -> str:
    return truncated_list([f"{number:,} {name}" for name, number in counts.items()], _MAX_LISTED)


def _protocol_hashes(pin: Pin, manifest: Manifest) -> dict[str, str]:
    files = manifest.table.select(["path", "sha256", "outside"]).filter(manifest.has_role(SIDECAR))
    given = [rule for rule in pin.options.protocols if not rule.outside]
    globs = ["*" + rule.path.removeprefix("**/") for rule in pin.rules.protocols]
    return {
        path: sha256
        for path, sha256, outside in (row.values() for row in files.to_pylist())
        if outside
        or any(rule.is_given_for(path) for rule in given)
        or any(fnmatchcase(path, glob) for glob in globs)
    }
