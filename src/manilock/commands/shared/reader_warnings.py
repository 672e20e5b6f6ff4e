"""The warning about clips whose samples depend on the program that reads them."""

from collections.abc import Iterator

from manilock.model.manifest import Manifest
from manilock.text import pluralize, truncated_list


def reader_warnings(manifest: Manifest) -> Iterator[str]:
    clips = manifest.clips
    if ids := clips["id"].filter(clips["readers_disagree"]).to_pylist():
        yield (
            f"Readers disagree on {pluralize(len(ids), 'FLAC clip')} with a sample out of range "
            f"({truncated_list(ids, 2)}). soundfile refuses such a file, and manilock decodes it "
            "as FFmpeg does."
        )
