"""How the files of a source become clips: a recipe's rules, and the user's options."""

import re
from string import Template
from typing import Literal

from manilock.model.base import Md5, Sha256, Value
from manilock.model.paths import glob_pattern

#: The fields with a fixed name that a protocol, shard or pattern may give a clip.
FIELDS = ("label", "split", "speaker", "attack", "media", "condition", "licence", "consent")
_MAX_REGEX_LENGTH, _MAX_GROUP_USES = 10_000, 20

#: The version of the rules by which a pin's ids, labels and splits were read. They enter the
#: digest, so a change to how they are read needs a new reading.
ReadingVersion = Literal[1, 2, 3]
NEWEST_READING: ReadingVersion = 3


def _compile(key: str, regex: str) -> re.Pattern[str]:
    try:
        return re.compile(regex)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"`{key}` is not a regular expression ({error})") from None


class Pattern(Value, frozen=True, kw_only=True):
    """A regular expression to search for in each media file's path, without its extension.

    Named groups give `id` and fields. `set` gives more, with `$group` standing for a group.
    """

    regex: str
    set: dict[str, str] = {}

    def __post_init__(self) -> None:
        # Each field of `set` can use the one before, so their length could grow exponentially.
        uses = sum(text.count("$") for text in self.set.values())
        if len(self.regex) > _MAX_REGEX_LENGTH or uses > _MAX_GROUP_USES:
            raise ValueError(
                f"a pattern is past the limit of {_MAX_REGEX_LENGTH:,} characters in `regex` or "
                f"{_MAX_GROUP_USES} uses of groups in `set`"
            )
        groups = _compile("regex", self.regex).groupindex
        for field, text in self.set.items():
            template = Template(text)
            if not template.is_valid() or not set(template.get_identifiers()) <= set(groups):
                raise ValueError(f"`set.{field}` uses a group that `regex` does not have")


class ProtocolRule(Value, frozen=True, kw_only=True):
    """A list of clips, and how to read it."""

    #: A glob in the source. As the user's option it may also be a path, or an outside file's name.
    path: str
    #: Set if the file is not part of the source.
    outside: bool = False
    #: Names for the columns of a file with no header: `name` names the clip, `-` skips.
    columns: tuple[str, ...] = ()
    #: Fields that every row has, such as its split.
    set: dict[str, str] = {}
    #: A pattern's group that the rows name, where one row stands for several clips.
    key: str = ""
    #: An optional list adds fields, but a clip need not be in it and it need not exist.
    optional: bool = False
    #: The file's published hash, and where to download it if the source does not have it.
    sha256: Sha256 | None = None
    url: str = ""
    #: The archives that hold the file. The first is what `url` gives, and has the hash `md5`.
    archives: tuple[str, ...] = ()
    md5: Md5 | None = None
    #: A regular expression that its first rows match, where other files have the same name.
    row: str = ""
    #: The folder that the clips are in, where the rows give names that other folders have too.
    folder: str = ""

    def __post_init__(self) -> None:
        _compile("row", self.row)
        if self.md5 and not self.archives:
            raise ValueError("`md5` is the hash of an archive, so it needs `archives`")

    @property
    def file_name(self) -> str:
        """The last part of `path`."""
        return self.path.rpartition("/")[2]

    @property
    def outside_name(self) -> str:
        """What a manifest calls the file if the recipe got it from outside the source."""
        return self.file_name if self.archives else self.path

    def is_given_for(self, path: str) -> bool:
        """Tell whether, as the user's option, it names this file by its path's end or as a glob."""
        is_glob = "*" in self.path and not self.outside
        return f"/{path}".endswith(f"/{self.path}") or (
            is_glob and bool(glob_pattern([self.path]).fullmatch(path))
        )

    @property
    def can_be_downloaded(self) -> bool:
        """Whether it has an address, and a hash for what lies there."""
        return bool(self.url and (self.md5 if self.archives else self.sha256))


class Rules(Value, frozen=True, kw_only=True):
    """How a recipe turns a source's files into clips."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    #: For Parquet shards: `name` or a field, and the columns to try for it. `a.b` reads JSON.
    columns: dict[str, tuple[str, ...]] = {}
    #: Labels as the corpus writes them, and the classes that they stand for.
    labels: dict[str, str] = {}
    patterns: tuple[Pattern, ...] = ()
    protocols: tuple[ProtocolRule, ...] = ()

    def __post_init__(self) -> None:
        names = [rule.file_name for rule in self.protocols if rule.archives]
        if len(set(names)) < len(names):
            raise ValueError("two protocols with `archives` have the same file name")


class Options(Value, frozen=True, kw_only=True):
    """What the user added to the rules."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    #: The column of Parquet shards that names each clip.
    name_column: str = ""
    #: The column of Parquet shards that holds the clips, where several hold audio.
    audio_column: str = ""
    #: The label, such as 0 or 1, that means bona fide.
    bonafide: str = ""
    #: Fields for the clips that no protocol or recipe gives one, such as `licence`.
    set: dict[str, str] = {}
    #: Set if the files were only hashed, and their audio was not decoded.
    bytes_only: bool = False
    #: A pin keeps its reading until it is updated, so that its digest stays the same.
    reading: ReadingVersion = 1
    protocols: tuple[ProtocolRule, ...] = ()
