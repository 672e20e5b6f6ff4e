"""The terminal views of `fetch`, `link` and `outdated`."""

from collections.abc import Iterator

from manilock.commands.pin.view import format_pin
from manilock.commands.shared.terminal import format_notes, format_size, heading
from manilock.commands.verify.view import format_verify, labels_used
from manilock.model.lock import short_hash
from manilock.results.pins import FetchResult, Outdated, VerifyResult
from manilock.text import escape_controls, truncated_list


def format_download_start(name: str, size: int) -> str:
    return f"Fetching {name}: up to {format_size(size)}"


def format_fetch(result: FetchResult) -> Iterator[str]:
    for pin in result.pins:
        if pin.status == "local":
            advice = f"{pin.name}: it was pinned from a local copy. Get one, and run: {pin.advice}"
            yield heading("Cannot fetch", advice, "red")
        elif pin.status == "incomplete":
            yield heading("Incomplete", f"{pin.name}: the data is in {pin.location}", "yellow")
            yield escape_controls(pin.advice or "")
        elif pin.status == "planned":
            yield heading("Would fetch", f"{pin.name}: up to {format_size(pin.bytes)}", "cyan")
        else:
            word = "Fetched and verified" if pin.status == "fetched" else "Present and verified"
            labels = labels_used(pin.unchecked_protocols)
            yield heading(word, f"{pin.name}: {pin.location}{labels}", "green")
        yield from format_notes((), pin.warnings)
        if pin.derived:
            yield from format_pin(pin.derived)


def format_link(result: VerifyResult) -> Iterator[str]:
    yield from format_verify(result)
    if result.ok:
        yield f"Linked: {result.pins[0].name} is read from this copy from now on."
    else:
        yield "Not linked. Give the copy that was pinned, or pin this one under another name."


def format_outdated(result: Outdated) -> Iterator[str]:
    for pin in result.pins:
        moved = "upstream does not confirm the pinned state"
        if pin.revision != pin.newest:
            old, new = short_hash(pin.revision), short_hash(pin.newest)
            moved = f"upstream has moved from {old} to {new}"
        word, colour, text = {
            "local": ("Local", "cyan", "it has no upstream to ask"),
            "current": ("Current", "green", "upstream is as it was pinned"),
            "moved": ("Moved", "green", f"{moved}, but no pinned file changed"),
            "changed": ("Changed", "red", f"{moved}, and pinned files changed"),
            "unknown": (
                "Unknown",
                "yellow",
                f"{moved}; listings cannot say if pinned files changed",
            ),
        }[pin.status]
        yield heading(word, f"{pin.name}: {text}", colour)
        for kind, paths in (("Pinned files", pin.changed), ("Other files", pin.others)):
            if paths:
                yield f"  {kind}: {escape_controls(truncated_list(paths, 5))}"
    if not result.ok:
        yield "Your pins are unaffected. To compare, pin the address as CORPUS@NAME, then run diff."
