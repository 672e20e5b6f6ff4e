"""Where a pin's data lies on this machine. None of this is ever committed."""

import msgspec


class Location(msgspec.Struct, frozen=True, kw_only=True):
    #: An absolute path to a folder or a single file.
    root: str
    #: Top folders in the manifest and what stands for them here, as after unpacking an archive.
    #: None until they have been worked out.
    prefix_map: tuple[str, str] | None = None
    #: Outside protocols: name in the lock, and absolute path.
    protocols: dict[str, str] = {}
    #: The user chose the manifest's labels in place of the outside protocols that are not here.
    no_protocol: bool = False


class StatCache(msgspec.Struct, frozen=True, kw_only=True):
    """What the last check of a copy worked out, so that the next need not open the manifest."""

    #: Names the folder's listing, if every file in it was accounted for and none was missing.
    listing: str
    prefix_map: tuple[str, str]
    #: The outside protocols whose place is not known, and which were not checked.
    unlinked: list[str]
    #: Each file to be read, by absolute path, with its pinned SHA-256 (empty for an archive) and
    #: its stamp when it was last found good (empty if it was not).
    files: list[str]
    hashes: list[str]
    stamps: list[bytes]
    #: How many pinned files those are or hold.
    count: int
