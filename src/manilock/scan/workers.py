"""Running batches in this process, on worker processes, or on the caller's own executor."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

from manilock.errors import ManilockError, UsageError
from manilock.model.runtime import Progress, no_progress

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future, ProcessPoolExecutor

Batch = TypeVar("Batch")
Output = TypeVar("Output")

# A forked process has its parent's garbage, but not its threads. Collecting one of FFmpeg's filter
# graphs would wait for those for ever, in a worker of ours or of a DataLoader.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gc.freeze)


class Workers:
    """A pool that starts when first needed, and leaves no process behind."""

    def __init__(
        self,
        jobs: int | None = None,
        executor: "Executor | None" = None,
        progress: Progress | None = None,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs is {jobs}. Give 1 or more.")
        self.jobs, self.progress = jobs or available_cpus(), progress or no_progress
        self._executor = executor
        self._pool: ProcessPoolExecutor | None = None
        self._unfinished: list[dict[Future[Any], int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if self._pool:
            if failure:
                _kill_workers(self._pool)
            self._pool.shutdown(cancel_futures=True)
        for futures in self._unfinished if self._executor else ():
            for future in futures:
                future.cancel()

    @property
    def is_remote(self) -> bool:
        """Whether batches may run on other machines."""
        local = type(self._executor).__module__.startswith("concurrent.futures")
        return self._executor is not None and not local

    def start(self) -> None:
        """Start the processes now, since a forked one keeps all that its parent held then."""
        if not (self._executor or self._pool):
            list(self.run(int, [0, 0]))

    def stop(self) -> None:
        """End the processes when their work is done, to free their memory. `run` starts others."""
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def run(
        self, work: Callable[[Batch], Output], batches: Sequence[Batch], small: bool = False
    ) -> Iterator[tuple[int, Output]]:
        """Start the batches, and return an iterator over each one's index and result as it ends.

        A `small` job is not worth starting a pool for, so it runs in this process.
        """
        if not self._executor and (small or self.jobs == 1 or len(batches) < 2):
            return enumerate(map(work, batches))
        if self.is_remote:
            from manilock.scan.cluster import require_same_versions

            work = require_same_versions(work)
        with _report_dead_workers(), warnings.catch_warnings():
            # The other threads are those of Arrow and BLAS, which prepare for a fork.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            executor = self._executor or self._own_pool()
            futures = {executor.submit(work, batch): index for index, batch in enumerate(batches)}
        self._unfinished.append(futures)
        return _as_completed(futures)

    def map(self, work: Callable[[Batch], Output], batches: Sequence[Batch]) -> list[Output]:
        """Run the batches, and return their results in order."""
        results = dict(self.run(work, batches))
        return [results[index] for index in range(len(batches))]

    def _own_pool(self) -> "ProcessPoolExecutor":
        if not self._pool:
            import multiprocessing
            from concurrent.futures import ProcessPoolExecutor

            # Forked workers start at once, but forking is safe only on Linux.
            chosen = multiprocessing.get_start_method(allow_none=True)
            method = chosen or ("fork" if sys.platform == "linux" else "spawn")
            context = multiprocessing.get_context(method)
            self._pool = ProcessPoolExecutor(self.jobs, context, _init_worker)
        return self._pool


def _kill_workers(pool: Any) -> None:
    """Kill a process pool's workers, so that one deep in a large file does not delay Ctrl-C.

    This needs private parts of the pool. If a release of Python has changed them, nothing is
    killed, and the pool's shutdown waits for the batches that have started.
    """
    # All are looked up first, since killing the workers without closing the pipe could hang.
    try:
        kills = [process.kill for process in list(pool._processes.values())]
        close_pipe = pool._result_queue._writer.close
    except (AttributeError, TypeError):
        return
    for kill in kills:
        kill()
    # A worker may have died halfway through sending a result. The pool would wait for the rest for
    # as long as this process also holds the pipe's writing end.
    close_pipe()


def _as_completed(futures: "dict[Future[Output], int]") -> Iterator[tuple[int, Output]]:
    from concurrent.futures import as_completed

    with _report_dead_workers():
        for future in as_completed(futures):
            yield futures.pop(future), future.result()


@contextmanager
def _report_dead_workers() -> Iterator[None]:
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor:
        raise ManilockError(
            "A worker process died, perhaps for lack of memory; nothing was changed. Try again "
            "with fewer --jobs. In a script, call manilock under `if __name__ == '__main__':`."
        ) from None


def available_cpus() -> int:
    """Return how many CPUs this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows can wait on no more.


def _init_worker() -> None:
    """Make a worker leave Ctrl-C to its parent, and end if the parent is killed."""
    import multiprocessing
    import threading

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            # `sys.exit` would end only this thread. On Windows, SIGTERM cannot be caught either.
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=die_with_parent, daemon=True).start()
