"""Confirming that no file changed while a source was being read."""

from collections.abc import Sequence

from manilock.containers.file_stat import is_unchanged
from manilock.errors import SourceError
from manilock.model.columns import mask_of
from manilock.scan.file_table import FileTable, distinct, matches
from manilock.scan.read import hash_files
from manilock.scan.stat_cache import changed_signatures, start_stat
from manilock.scan.summary import ProtocolFile
from manilock.scan.workers import Workers
from manilock.text import truncated_list


def confirm_unchanged(
    files: FileTable, protocols: Sequence[ProtocolFile], workers: Workers
) -> None:
    """Raise if any of the hashed files has changed.

    A file whose stat signature does not settle that is hashed again. So is each protocol, since
    it was parsed and hashed at different times.
    """
    files = files.only("sha256", "signature")
    suspects = FileTable.concat(
        [*(_loose_suspects(part, workers) for part in files.slices()), _packed_suspects(files)]
    )
    refs = suspects.refs() + [protocol.ref for protocol in protocols]
    hashes = suspects.values("sha256") + [protocol.sha256 for protocol in protocols]
    results = zip(refs, hashes, hash_files(refs, workers, "Confirming"), strict=True)
    if names := dict.fromkeys(str(ref) for ref, old, new in results if new.sha256 != old):
        raise SourceError(
            f"{truncated_list(list(names))} changed while being read, so nothing was pinned. "
            "Wait until nothing writes to the source, and pin again."
        )


def _loose_suspects(files: FileTable, workers: Workers) -> FileTable:
    loose = files.filter(files.container_names().is_null())
    finish_stat = start_stat([ref.container.file + ref.key for ref in loose.refs()], workers)
    changed = changed_signatures(loose.values("signature"), finish_stat()[0])
    return loose.filter(mask_of(changed, len(loose)))


def _packed_suspects(files: FileTable) -> FileTable:
    """Return the members of each archive or shard that may have changed."""
    changed = {
        index
        for index in distinct(files["container"])
        if files.containers[index].name
        for file, signature in files.containers[index].signatures().items()
        if not is_unchanged(signature, file)
    }
    return files.filter(matches(files["container"], changed.__contains__))
