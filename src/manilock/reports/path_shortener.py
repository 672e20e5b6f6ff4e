"""Remove local folders, secrets and control characters from text that will be shared."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath

from manilock.model.secrets import redact_secrets, strip_url_secrets
from manilock.project.local_paths import is_in_home, last_name, replace_paths
from manilock.sources.registry import is_remote
from manilock.text import escape_controls

_MOUNT = re.compile(
    r"(?i)/(?:mnt|media|data|datasets?|scratch|work|workspace|projects?|export|nfs|gpfs|lustre"
    r"|storage|net|volumes|content|kaggle|srv|opt|tmp|var|root|private)[\d_-]*/"
)


class PathShortener:
    """Shortens the paths in a text. `user_paths` are the paths and URLs that the user named."""

    def __init__(self, user_paths: Iterable[str]) -> None:
        names = set(user_paths)
        paths = {name for name in names if os.path.isabs(name) and PurePath(name).name}
        self._short_forms = {name: strip_url_secrets(name) for name in names if is_remote(name)}
        self._short_forms |= {path: _distinct_name(path, paths) for path in paths}
        longest_first = sorted(self._short_forms, key=len, reverse=True)
        self._pattern = re.compile(
            rf"(?<![^\s(])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-]|\.\w)"
        )

    def __call__(self, text: str) -> str:
        if "/" in text or "\\" in text:
            if self._short_forms:
                text = self._pattern.sub(lambda match: self._short_forms[match[0]], text)
            # A protocol or a list of hashes may name its files by absolute paths.
            text = replace_paths(text, lambda path: _without_folders(path, text))
            if "://" in text:
                text = redact_secrets(text)
        return escape_controls(text)


def _without_folders(path: str, text: str) -> str | None:
    """Shorten a machine's path, but not `/a/`, nor the end of an id such as `take 1 /b/c`."""
    names = [name for name in re.split(r"[/\\]", path) if name]
    if len(names) < 2 and not path.startswith("~"):
        return None
    is_local = (
        not path.startswith("/")
        or is_in_home(path)
        or _MOUNT.match(path)
        or os.path.isdir(f"/{names[0]}")
        # Another machine's mount, of a name that is not known here.
        or (len(names) > 2 and len(names[0]) > 2 and (text == path or PurePath(path).suffix))
    )
    scheme = "file://" if path.startswith("file://") else ""
    return f"{scheme}…/{last_name(path)}" if is_local else None


def _distinct_name(path: str, paths: set[str]) -> str:
    """Return the last name in `path`, with a folder if another of `paths` has the same name."""
    parts = PurePath(path).parts[:0:-1]
    for other in sorted(paths):
        other_parts = PurePath(other).parts[:0:-1]
        if other_parts[0] == parts[0]:
            for depth, (name, other_name) in enumerate(zip(parts, other_parts, strict=False)):
                if name != other_name:
                    return f"{name}/{'…/' * (depth > 1)}{parts[0]}"
    return last_name(path)
