"""The command line: a thin layer over the Python API."""

import gc
import os
import sys


class _NoPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than most commands do."""

    def find_spec(self, name: str, *details: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("manilock's command does not use pandas", name=name)


def tune_process() -> None:
    # The work is spread over processes. A thread for each core in each would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what is freed, which doubles the peak on a large corpus.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    sys.meta_path.insert(0, _NoPandas())
    # Columns are long lists that hold no cycles, and each collection would walk them all.
    gc.set_threshold(200_000)


def main() -> None:
    tune_process()
    try:
        from manilock.cli.group import manilock
    except KeyboardInterrupt:
        raise SystemExit(130) from None

    manilock(prog_name="manilock")
