"""Where a pin's data is on this machine. None of this is ever committed."""

import msgspec


class Location(msgspec.Struct, frozen=True, kw_only=True):
    """One copy of a pin's data."""

    #: An absolute path to a folder or a single file.
    root: str
    #: A prefix of the manifest's paths, and the prefix that replaces it in this copy, as after
    #: unpacking an archive. None until it has been worked out.
    prefix_map: tuple[str, str] | None = None
    #: The absolute path of each outside protocol, by its name in the lock.
    protocols: dict[str, str] = {}
    #: Set if the user chose to trust the manifest's labels, and do without the outside protocols.
    no_protocol: bool = False


class StatCache(msgspec.Struct, frozen=True, kw_only=True):
    """What the last check of a copy learned, so that the next need not open the manifest."""

    #: A hash of the folder's listing, if no file was new and none was missing.
    listing: str
    prefix_map: tuple[str, str]
    #: The outside protocols whose location is not known, and which were not checked.
    unlinked: list[str]
    #: Each file to be read, by absolute path, with its pinned SHA-256 and its stat signature
    #: from when it last passed (empty if it did not). A compressed tar has the SHA-256 with which
    #: it held the pinned members, and other archives have none.
    files: list[str]
    hashes: list[str]
    signatures: list[bytes]
    #: How many pinned files that is, counting the members of archives.
    count: int
    #: How many of them each archive holds. Its other parts count none.
    members: dict[str, int] = {}
