"""The notes and warnings that `pin` prints after its summary."""

from collections.abc import Iterator

from manilock.commands.pin.options import PinTarget
from manilock.commands.shared.reader_warnings import reader_warnings
from manilock.commands.shared.transform import transform_warnings
from manilock.model.lock import LOCAL, Pin
from manilock.model.manifest import SIDECAR, Manifest
from manilock.scan.snapshot import Snapshot
from manilock.text import pluralize, truncated_list

_PROTOCOL_ENDINGS = (".csv", ".tsv", ".txt", ".jsonl", ".jsonl.gz", ".xlsx", "wav.scp")


def pin_notes(target: PinTarget, new: Pin, snapshot: Snapshot) -> Iterator[str]:
    if target.recipe and (rendition := target.recipe.renditions.get(new.rendition)):
        yield f"This is {new.recipe}'s {new.rendition} rendition: {rendition.description}."
        for name, other in target.recipe.renditions.items():
            if name != new.rendition:
                yield f"Another rendition is {new.recipe}@{name}: {other.description}."
    if not new.counts.clips:
        yield (
            "No clips were found, so the files are pinned by their bytes alone, as a checkpoint "
            "is. If this is a corpus, check the path, or list its clips with --protocol."
        )
    if new.counts.clips and "label" not in snapshot.manifest.stated_fields:
        sidecars = snapshot.manifest.table["path"].filter(snapshot.manifest.has_role(SIDECAR))
        lists = [path for path in sidecars.to_pylist() if path.endswith(_PROTOCOL_ENDINGS)]
        hint = f" (perhaps {truncated_list(lists)})" if lists and new.source == LOCAL else ""
        if new.options.protocols:
            yield (
                "The clips have no labels. Add them to the protocol, name the attack that means "
                "bona fide with --bonafide, or give all clips one class with --label."
            )
        else:
            yield f"The clips have no labels. Give them with --protocol FILE{hint}."
    if new.counts.labels and new.counts.labels.keys() <= {"0", "1"}:
        yield "The labels are bare numbers. Say which is bona fide with --bonafide 0 or 1."


def pin_warnings(pin: Pin, manifest: Manifest) -> Iterator[str]:
    yield from transform_warnings(pin.transform, manifest)
    yield from reader_warnings(manifest)
    if errors := manifest.decode_errors():
        examples = truncated_list([f"{path} ({error})" for path, error in errors.items()], 2)
        files = pluralize(len(errors), "file")
        yield f"{files} did not decode, and went in by bytes alone: {examples}."
