"""A progress bar on standard error, where that is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from manilock.model.runtime import Progress

if TYPE_CHECKING:
    import rich.progress

_PATIENCE, _INTERVAL = 0.25, 0.1


class _Bar:
    """Appears only once a job has proved slow, and draws without a thread, as workers fork."""

    def __init__(self) -> None:
        self._next_drawing = time.monotonic() + _PATIENCE
        self._stage = ""
        self._bar: rich.progress.Progress | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        from manilock.commands.shared.terminal import format_size

        downloading = stage.startswith("Downloading")
        new_stage = stage != self._stage and (self._bar or downloading)
        if time.monotonic() < self._next_drawing and not new_stage:
            return
        self._next_drawing = time.monotonic() + _INTERVAL
        bar = self._bar = self._bar or _start()
        if stage != self._stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            self._stage, self._task = stage, bar.add_task(stage, total=total or None, amount="")
        amount = (
            f"{format_size(done)} of {format_size(total)}"
            if downloading
            else f"{done:,} of {total:,}"
        )
        bar.update(self._task, completed=done, amount=amount if total else "", refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _start() -> "rich.progress.Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.start()
    return bar


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.close()
