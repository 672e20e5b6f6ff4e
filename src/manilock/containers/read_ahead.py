"""Overlapping calls to a slow file system, such as a network mount or a cold disk.

If files come from the page cache, threads only compete for the interpreter. So threads start only
after several calls in a row have spent their time waiting.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from time import perf_counter, thread_time
from typing import TypeVar

_SLOW_SECONDS, _WAITS_IN_A_ROW, _THREADS = 100e-6, 3, 32
# After a quick call, since timing one costs a third as much as a stat.
_UNTIMED_CALLS = 7
_CHUNKS_AHEAD = 8

Key = TypeVar("Key")
Output = TypeVar("Output")


def map_concurrently(work: Callable[[Key], Output], keys: Iterable[Key]) -> Iterator[Output]:
    """Like `map`, but with many calls running at once if the first ones are slow."""
    keys, waits, cpu_before = iter(keys), 0, 0.0
    for key in keys:
        if waits:
            cpu_before = thread_time()
        start = perf_counter()
        result = work(key)
        elapsed = perf_counter() - start
        waited = elapsed > _SLOW_SECONDS and (not waits or thread_time() - cpu_before < elapsed / 2)
        waits = waits + 1 if waited else 0
        yield result
        if not waits:
            yield from map(work, islice(keys, _UNTIMED_CALLS))
        elif waits == _WAITS_IN_A_ROW:
            yield from _map_on_threads(work, keys)


def _map_on_threads(work: Callable[[Key], Output], keys: Iterator[Key]) -> Iterator[Output]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        running = deque(pool.submit(work, key) for key in islice(keys, _THREADS))
        while running:
            result = running.popleft().result()
            running.extend(pool.submit(work, key) for key in islice(keys, 1))
            yield result


def prefetched(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """Yield chunks that a thread makes meanwhile, which helps if making them releases the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        running = deque(thread.submit(next, chunks, b"") for _ in range(_CHUNKS_AHEAD))
        while chunk := running.popleft().result():
            running.append(thread.submit(next, chunks, b""))
            yield chunk
