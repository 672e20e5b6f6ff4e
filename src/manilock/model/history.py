"""Finding one of a pin's versions by a name such as `dfadd~1`."""

from manilock.errors import UsageError
from manilock.model.lock import Pin, PinVersion, short_hash
from manilock.text import pluralize, truncated_list


def earlier_version(text: str, pin: Pin, suffix: str) -> PinVersion:
    """Return the version that is `suffix` steps old, or whose hash starts with `suffix`."""
    if len(suffix) < 6 and (suffix or "1").isdecimal() and int(suffix or "1") < len(pin.versions):
        return pin.versions[-1 - int(suffix or "1")]
    for version in reversed(pin.versions):
        if len(suffix) >= 6 and version.version.rpartition(":")[2].startswith(suffix):
            return version
    hashes = truncated_list([short_hash(version.version) for version in reversed(pin.versions)], 5)
    raise UsageError(
        f"There is no {text}: the pin has {pluralize(len(pin.versions), 'version')} ({hashes}). "
        "See `manilock log`."
    )
