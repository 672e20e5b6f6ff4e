"""The versions of the libraries that compute steps, found without importing the slow ones."""

from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from manilock.model.steps import Step

ABSENT = "absent"
# A package's own version does not say which C library it was built with.
_NATIVE = {
    "libsoxr": ("soxr", "__libsoxr_version__"),
    "libsndfile": ("soundfile", "__libsndfile_version__"),
    "ffmpeg": ("av", "ffmpeg_version_info"),
}


def versions_for(steps: Iterable[Step]) -> dict[str, str]:
    """Return the installed version of each library that these steps use, or `ABSENT`."""
    names = {name for step in steps for name in step.libraries}
    return {name: _version(name) for name in sorted(names)}


def _version(name: str) -> str:
    module, attribute = _NATIVE.get(name, (name, "__version__"))
    spec = find_spec(module)
    if not spec or not spec.origin:
        return ABSENT
    # Only the metadata beside the copy that would be imported is sure to describe that copy.
    beside = [str(Path(spec.origin).parents[1])]
    if name not in _NATIVE and (package := next(iter(distributions(name=name, path=beside)), None)):
        return package.version
    return str(getattr(import_module(module), attribute, "unknown"))
