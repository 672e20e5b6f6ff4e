"""Running a command as if manilock were not there, with its own streams and signals."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

_FORWARDED_SIGNALS = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")
_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT")


def launch(command: Sequence[str], environment: Mapping[str, str], stdout: int | None) -> int:
    """Run the command to its end. Return its status, or minus the signal that ended it."""
    child: subprocess.Popen[bytes] | None = None
    pending: list[int] = []

    def forward(number: int, frame: object) -> None:
        if child is None:
            pending.append(number)
        # A terminal sends Ctrl-C to the command as well, and a second would stop its clean-up.
        elif signal.Signals(number).name not in _KEYBOARD_SIGNALS or not _in_foreground():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED_SIGNALS if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays ignored for the command.
    old_handlers = {
        number: signal.signal(number, forward)
        for number in (numbers if threading.current_thread() is threading.main_thread() else ())
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        # Descriptors that the shell opened for the command, as for <(...), must reach it.
        child = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
        for number in pending:
            child.send_signal(number)
        return child.wait()
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    if os.name == "nt":
        return True  # Every process of a console gets its Ctrl-C.
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
