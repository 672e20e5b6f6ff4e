"""What to take a snapshot of, and how: the input of every stage of pinning."""

from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec
import pyarrow as pa

from manilock.model.manifest import Manifest
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, Options, Rules
from manilock.model.selection import Selection


class NameList(msgspec.Struct, frozen=True):
    """A user's list of ids, or of paths that end in them."""

    #: The file's name, for messages.
    origin: str
    names: list[str]


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """A source on this machine, and the rules and selection to read it by."""

    root: str
    rules: Rules = Rules()
    options: Options = Options(reading=NEWEST_READING)
    #: The protocols that lie outside the source: name, and path on this machine.
    outside: Mapping[str, str] = {}
    selection: Selection = Selection()
    ids: Sequence[NameList] = ()
    exclude_ids: Sequence[NameList] = ()
    #: Whether to go on without listed clips that are absent.
    partial: bool = False
    #: An earlier manifest of this data. A clip whose bytes are in it is not decoded again.
    known: Manifest | None = None
    #: What an interrupted pin has decoded, and a function that is given each newly decoded batch.
    decoded: Sequence[pa.Table] = ()
    on_decoded: Callable[[pa.Table], None] | None = None
    #: Whether to describe whatever is there, as `diff` does, where `pin` would stop with an error.
    lenient: bool = False
    #: The folders to cut from ids. Set where ids must stay as in a pin, whatever files there are.
    top_folders: str | None = None
    #: The paths that a pin's selection left out, and which are not to be read.
    left_out: Collection[str] = ()
    #: Whether to do without a recipe's protocol that would have to be downloaded.
    offline: bool = False
    #: The recipe and rendition whose published counts the copy is compared with.
    recipe: Recipe | None = None
    rendition: str = ""
    #: The top folders in the pin's paths, and what stands for them in this copy.
    prefix_map: tuple[str, str] = ("", "")

    @property
    def takes_every_file(self) -> bool:
        """Whether it is certain, before any protocol is read, that no file will be left out."""
        return not (self.selection or self.ids or self.exclude_ids or self.left_out)
