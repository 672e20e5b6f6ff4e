"""What a path says about a file: its media type, its stem, and whether it is ignored."""

import os.path
import re
from collections.abc import Collection, Sequence
from fnmatch import translate
from typing import Literal
from unicodedata import normalize

from manilock.model.path_patterns import DRIVE_ROOT

Media = Literal["audio", "image", "video"]

# These lists decide ids and digests, so they are part of the file format.
_EXTENSIONS: dict[Media, str] = {
    "audio": "aac aif aifc aiff amr au caf flac m4a mka mp2 mp3 oga ogg opus rf64 sph w64 wav wave "
    "weba wma wv",
    "image": "avif bmp gif heic jpeg jpg png tif tiff webp",
    "video": "3gp avi flv m4v mkv mov mp4 mpeg mpg ogv webm wmv",
}
_MEDIA = {name: media for media, names in _EXTENSIONS.items() for name in names.split()}

#: Folders in which tools store their own data. They are never entered.
METADATA_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".datalad", ".dvc", ".manilock", ".ipynb_checkpoints"}
    | {".Spotlight-V100", ".Trashes", ".fseventsd", "lost+found"}
)
HUB_METADATA = ".cache/huggingface"
_IGNORED_NAMES = METADATA_FOLDERS | {
    *("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"),
    *(".gitattributes", ".gitignore", ".gitmodules", ".gitkeep", ".noannex"),
}
_IGNORED = re.compile(
    "/(?:\\._|(?:{})(?:/|$))".format("|".join(map(re.escape, [*_IGNORED_NAMES, HUB_METADATA])))
)

#: What manilock writes in a project, which may itself lie inside a source.
OWN_FILES = re.compile(
    r"(?:^|/)(?:manilock\.lock|\.manilock-\w+\.tmp"
    r"|manifests/[0-9a-f]{64}\.(?:parquet(?:/part-\d{5}\.parquet)?|[0-9a-f]{16}\.delta)"
    r"|runs/(?:run|claim)-[\w-]+\.json)$"
)


def nfc(text: str) -> str:
    """Return `text` in Unicode's composed form, NFC."""
    return text if text.isascii() else normalize("NFC", text)


def media_type(path: str) -> Media | None:
    """Return the media type that the extension stands for, in any letter case."""
    _, dot, extension = path.rpartition(".")
    return _MEDIA.get(extension.lower()) if dot else None


def without_extension(path: str) -> str:
    """Drop the last extension, whatever it is."""
    stem, _, extension = path.rpartition(".")
    return stem if stem and stem[-1] != "/" and "/" not in extension else path


def without_media_extension(name: str) -> str:
    """Drop a known extension only, since the dot in `take.2` is part of the name."""
    return without_extension(name) if media_type(name) else name


def is_ignored(path: str) -> bool:
    """Tell whether a file is one that no pin includes, such as .DS_Store or anything in .git."""
    return _IGNORED.search("/" + path) is not None


def shared_folders(paths: Collection[str]) -> str:
    """Return the top folders that all paths share, with the last slash, or ""."""
    if not paths:
        return ""
    prefix = os.path.commonprefix([min(paths), max(paths)])
    return prefix[: prefix.rfind("/") + 1]


def is_contained(path: str) -> bool:
    """Tell whether joining `path` to a folder stays below that folder, on any system."""
    parts = path.replace("\\", "/").split("/")
    return bool(parts[0]) and ".." not in parts and not re.match(DRIVE_ROOT, path)


def glob_pattern(globs: Sequence[str]) -> re.Pattern[str]:
    """Compile globs that match the end of a path, or any folder in it. `*` matches `/` too."""
    forms = [form for glob in globs for form in (glob.strip("/"), glob.strip("/") + "/*")]
    return re.compile("(?s:.*/)?(?:{})".format("|".join(map(translate, forms)) or "(?!)"))
