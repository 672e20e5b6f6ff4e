"""Running batches on other machines, which must compute what this one would."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

from manilock.errors import ManilockError, SourceError
from manilock.model.runtime import library_versions

Batch = TypeVar("Batch")
Output = TypeVar("Output")

_CONNECT_SECONDS, _WAIT_SECONDS = 10, 600


def require_same_versions(work: Callable[[Batch], Output]) -> Callable[[Batch], Output]:
    """Wrap `work` so that a worker runs it only if it has this machine's library versions."""
    return partial(_check_versions_and_run, library_versions(), work)


def _check_versions_and_run(
    expected: dict[str, str], work: Callable[[Batch], Output], batch: Batch
) -> Output:
    actual = library_versions()
    different = [
        f"{name} {actual[name]} (here {version})"
        for name, version in expected.items()
        if actual.get(name) != version
    ]
    if different:
        raise ManilockError(
            f"A worker has other libraries than this machine: {', '.join(different)}. Start the "
            "workers in the same environment."
        )
    return work(batch)


@contextmanager
def dask_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Yield an executor on the Dask scheduler at `address`, and how many tasks it runs at once."""
    try:
        from distributed import Client
    except ImportError:
        raise SourceError(
            "--scheduler needs Dask. Install manilock's `dask` extra: pip install distributed"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SourceError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise SourceError(f"No worker joined {address}. Start some, and try again.") from None
        specs = client.run(find_spec, "manilock")
        if absent := [worker for worker, spec in specs.items() if not spec]:
            raise SourceError(f"The worker {absent[0]} cannot import manilock. Install it there.")
        # Dask caches a pure task by its arguments, and would then not read a file a second time.
        yield client.get_executor(pure=False), sum(client.nthreads().values())
