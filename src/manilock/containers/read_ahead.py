"""Overlapping calls to a file system that makes them wait, as a network mount or a cold disk does.

Where files come from memory, threads only queue for the interpreter, so they start on evidence.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from time import perf_counter, thread_time
from typing import TypeVar

_SLOW_SECONDS, _WAITS_IN_A_ROW, _AT_ONCE = 100e-6, 3, 32

Key = TypeVar("Key")
Outcome = TypeVar("Outcome")


def map_concurrently(work: Callable[[Key], Outcome], keys: Iterable[Key]) -> Iterator[Outcome]:
    """Like `map`, with many calls under way at once if the first ones spend their time waiting."""
    keys, waits, cpu_before = iter(keys), 0, 0.0
    for key in keys:
        if waits:
            cpu_before = thread_time()
        start = perf_counter()
        outcome = work(key)
        elapsed = perf_counter() - start
        waited = elapsed > _SLOW_SECONDS and (not waits or thread_time() - cpu_before < elapsed / 2)
        waits = waits + 1 if waited else 0
        yield outcome
        if waits == _WAITS_IN_A_ROW:
            yield from _on_threads(work, keys)


def _on_threads(work: Callable[[Key], Outcome], keys: Iterator[Key]) -> Iterator[Outcome]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        running = deque(pool.submit(work, key) for key in islice(keys, _AT_ONCE))
        while running:
            outcome = running.popleft().result()
            running.extend(pool.submit(work, key) for key in islice(keys, 1))
            yield outcome
