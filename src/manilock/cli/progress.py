"""A progress bar on standard error, where that is a terminal."""

import os
import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from tqdm import tqdm

_DELAY_SECONDS = 0.25


class ProgressBar:
    """A verb's `progress` callback. It draws only for a download, or once a job has proved slow."""

    def __init__(self) -> None:
        self._enabled = sys.stderr.isatty()
        self._hidden_until = time.monotonic() + _DELAY_SECONDS
        self._stage = "", 0
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not self._enabled:
            return
        counts_bytes, done = stage.startswith("Downloading"), min(done, total)
        if self._bar is not None and self._stage == (stage, total) and done >= self._bar.n:
            self._bar.update(done - self._bar.n)
        elif counts_bytes or time.monotonic() >= self._hidden_until:
            self.erase()
            self._stage, self._hidden_until = (stage, total), 0
            self._bar = _start_bar(stage, done, total, counts_bytes)

    def erase(self) -> None:
        """Clear the line for other output. The next call draws the bar again."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def close(self) -> None:
        """Erase the bar, and ignore any later calls."""
        self.erase()
        self._enabled = False


def _start_bar(stage: str, done: int, total: int, counts_bytes: bool) -> "tqdm":
    from threading import RLock

    from tqdm import tqdm

    # Workers are forked, so there must be no monitor thread. And tqdm's default lock is one of
    # multiprocessing's, which would fix the start method before the workers choose it.
    tqdm.monitor_interval = 0
    tqdm.set_lock(RLock())
    amount = "{n_fmt}B of {total_fmt}B" if counts_bytes else "{n:,} of {total:,}"
    return tqdm(
        desc=stage,
        initial=done,
        total=total or None,
        bar_format="{desc} |{bar}| " + amount + ", {remaining} left" if total else "{desc}...",
        unit_scale=counts_bytes,
        miniters=0,
        # Some terminals report no size, and tqdm would then draw nothing.
        dynamic_ncols=_terminal_has_size(),
        ncols=79,
        nrows=24,
        leave=False,
        file=sys.stderr,
    )


def _terminal_has_size() -> bool:
    try:
        return all(os.get_terminal_size(sys.stderr.fileno()))
    except OSError:
        return False
