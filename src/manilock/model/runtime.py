"""The progress callback that long jobs take, and the versions of the decoding libraries."""

from collections.abc import Callable
from functools import cache

_DECODING_LIBRARIES = ("manilock", "av", "miniaudio", "numpy", "scipy", "soundfile", "soxr")

#: Called with what is being done, the amount done and the total (0 where it is not known).
#: A stage that starts with "Downloading" counts bytes; the others count files.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """Report nothing."""


@cache
def library_versions() -> dict[str, str]:
    """Return the version of each library that decoded audio depends on, or "absent"."""
    return {name: _version(name) for name in _DECODING_LIBRARIES}


def _version(name: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(name)
    except PackageNotFoundError:
        return "absent"
