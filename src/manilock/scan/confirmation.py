"""Confirming that no file changed while a source was being read."""

from collections.abc import Callable, Sequence

import pyarrow.compute as pc

from manilock.errors import SourceError
from manilock.scan.file_table import FileTable, mask_of, matches
from manilock.scan.read import hash_files
from manilock.scan.stat_cache import changed_signatures, start_stat
from manilock.scan.summary import ProtocolFile
from manilock.scan.workers import Workers
from manilock.text import truncated_list


def start_confirming(
    files: FileTable, protocols: Sequence[ProtocolFile], workers: Workers
) -> Callable[[], None]:
    """Start to stat the hashed files. Return a function that raises if any of them has changed.

    A file whose stat signature does not settle that is hashed again. So is each protocol, since
    it was parsed and hashed at different times.
    """
    files = files.only("sha256", "signature")
    is_loose = files.container_names().is_null()
    loose, packed = files.filter(is_loose), files.filter(pc.invert(is_loose))
    parts = [
        (index, file, signature)
        for index in packed["container"].unique().to_pylist()
        for file, signature in files.containers[index].signatures().items()
    ]
    on_disk = [ref.container.file + ref.key for ref in loose.refs()] + [
        file for _, file, _ in parts
    ]
    finish_stat = start_stat(on_disk, workers)

    def confirm() -> None:
        before = loose.values("signature") + [signature for _, _, signature in parts]
        changed = changed_signatures(before, finish_stat()[0])
        containers = {parts[i - len(loose)][0] for i in changed if i >= len(loose)}
        suspects = FileTable.concat(
            [
                loose.filter(mask_of((i for i in changed if i < len(loose)), len(loose))),
                packed.filter(matches(packed["container"], containers.__contains__)),
            ]
        )
        refs = suspects.refs() + [protocol.ref for protocol in protocols]
        hashes = suspects.values("sha256") + [protocol.sha256 for protocol in protocols]
        results = zip(refs, hashes, hash_files(refs, workers, "Confirming"), strict=True)
        if names := dict.fromkeys(str(ref) for ref, old, new in results if new.sha256 != old):
            raise SourceError(
                f"{truncated_list(list(names))} changed while being read, so nothing was pinned. "
                "Wait until nothing writes to the source, and pin again."
            )

    return confirm
