"""Running a command as if manilock were not there: its streams are its own, and so are signals."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")
_FROM_KEYS = ("SIGINT", "SIGQUIT")


def launch(command: Sequence[str], environment: Mapping[str, str], stdout: int | None) -> int:
    """Wait for the command. Return its status, or minus the signal that ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if child is None:
            early.append(number)
        # A terminal sends Ctrl-C to the command as well, and a second one would cut its clean-up.
        elif signal.Signals(number).name not in _FROM_KEYS or not _in_foreground():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # What is ignored, as under nohup, stays so for the command.
    before = {
        number: signal.signal(number, pass_on)
        for number in (numbers if threading.current_thread() is threading.main_thread() else ())
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        # Descriptors that the shell opened for the command, as for <(...), must reach it.
        child = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
        for number in early:
            child.send_signal(number)
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    if os.name == "nt":
        return True  # Every process of a console gets its Ctrl-C.
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
