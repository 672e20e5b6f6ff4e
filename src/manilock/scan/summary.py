"""What the stages of pinning learn about a source as a whole, beside the table of its files."""

from typing import NamedTuple

import msgspec

from manilock.containers.base import FileRef
from manilock.model.selection import Selection


class ProtocolFile(NamedTuple):
    """The file of a protocol that was used."""

    ref: FileRef
    outside: bool
    #: The hash of the bytes that were parsed.
    sha256: str


class Summary(msgspec.Struct, kw_only=True):
    """It starts empty. Each field is under the stage that fills it in."""

    notes: list[str] = []
    warnings: list[str] = []

    # list_files
    #: The fingerprint of the folder's listing.
    listing: str = ""
    #: How many folders of metadata were skipped. `assign_roles` adds the ignored files.
    ignored: int = 0

    # load_protocols
    protocols: list[ProtocolFile] = []
    #: False if a protocol was not found, so that fields are missing.
    complete: bool = True
    #: Whether a protocol or the recipe says which files are the clips.
    has_list: bool = False
    #: Whether the user gave a protocol that is not a copy of one of the recipe's.
    has_own_list: bool = False

    # name_clips, and then assign_roles
    #: The folders that were cut from the start of each id.
    top_folders: str = ""

    # select_files
    selection: Selection = Selection()
    #: The ids that `selection.ids` and `selection.exclude_ids` stand for.
    id_lists: tuple[set[str] | None, set[str] | None] = (None, None)
    #: The paths of the files, archives and shards that are there and were not selected.
    left_out: list[str] = []
    #: How many selected clips are absent. `check_published_counts` may raise it.
    absent: int = 0

    # check_published_counts
    #: How the copy differs from what was published.
    departures: list[str] = []
