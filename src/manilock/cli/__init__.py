"""The command line: a thin layer over the Python API."""

import gc
import os
import sys
from typing import NoReturn


class _NoPandas:
    """Hides pandas, which Arrow would import. That takes longer than most commands do."""

    def find_spec(self, name: str, *details: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("manilock's command does not use pandas", name=name)


def tune_process() -> None:
    """Set this process up for a fast start and low memory use."""
    # The work is spread over processes, so BLAS threads in each would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what is freed, which doubles the peak on a large corpus.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Once it has freed a block this large, glibc reuses buffers instead of mapping each anew.
    bytes(16 << 20)
    sys.meta_path.insert(0, _NoPandas())
    # Columns are long lists that hold no cycles, and each collection would walk them all.
    gc.set_threshold(200_000)


def main() -> NoReturn:
    """Run the `manilock` command, and end the process with its exit status."""

    def exit_now(status: int) -> NoReturn:
        # A normal exit would free each object, and wait for a download that is stuck.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    def exit_interrupted() -> NoReturn:
        print("Interrupted.", file=sys.stderr)
        exit_now(130)

    def handle_unraisable(error: "sys.UnraisableHookArgs") -> None:
        # Python drops a Ctrl-C that lands in a decoder's callback, and the file then looks short.
        if error.exc_type is KeyboardInterrupt:
            exit_interrupted()
        sys.__unraisablehook__(error)

    tune_process()
    sys.unraisablehook = handle_unraisable
    try:
        from manilock.cli.group import run_command_line

        exit_now(run_command_line(sys.argv[1:]))
    except KeyboardInterrupt:
        exit_interrupted()
