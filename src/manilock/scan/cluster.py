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
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS, _WAIT_SECONDS = 10, 600


def require_same_versions(work: Callable[[Batch], Outcome]) -> Callable[[Batch], Outcome]:
    """Return `work` as a worker is to run it: only if it has this machine's libraries."""
    return partial(_run_if_alike, library_versions(), work)


def _run_if_alike(
    expected: dict[str, str], work: Callable[[Batch], Outcome], batch: Batch
) -> Outcome:
    found = library_versions()
    if other := [f"{n} {found[n]} (here {v})" for n, v in expected.items() if found.get(n) != v]:
        raise ManilockError(
            f"A worker has other libraries than this machine: {', '.join(other)}. Start the "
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
        if absent := [w for w, found in client.run(find_spec, "manilock").items() if not found]:
            raise SourceError(f"The worker {absent[0]} lacks manilock. Install it there too.")
        # Pure tasks would be remembered by their arguments, and a file hashed again not be read.
        yield client.get_executor(pure=False), sum(client.nthreads().values())
