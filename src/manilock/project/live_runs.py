"""The runs in progress: the outputs that they have reserved, and the clips that they load.

Each has a folder in `.manilock/live/`, which the system's file lock shows to be in use. Its
processes find that folder through an environment variable.
"""

import json
import os
import platform
import shutil
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from manilock.errors import ProjectError, UsageError
from manilock.project.atomic import write_errors
from manilock.project.local_state import LocalState, read_regular_file

#: Lists the folder of each run that this process is part of, since runs can be nested.
RUN_VARIABLE = "MANILOCK_RUN"

#: A clip was loaded `raw` or `transformed` as its pin says, or `run.data` gave the pin's
#: `location`. Any other kind is the chain that `load` applied in place of the pin's transform.
ReadKind = str
#: The ids that a run's processes loaded, by the pin's version and the kind.
Reads = dict[tuple[str, ReadKind], set[str]]


class OutputInUseError(UsageError):
    """Another run in progress is writing this output."""


class LiveRun:
    """A run in progress. Its outputs are reserved until it is closed."""

    def __init__(self, local: LocalState, outputs: Sequence[str]) -> None:
        """Reserve the absolute paths in `outputs`, unless another live run has one of them."""
        from filelock import FileLock  # Slow to import, and `load` does not need it.

        self._local = local
        self.folder = local.safe_path(local.ensure_folder() / "live" / os.urandom(8).hex())
        self._lock = FileLock(self.folder / "lock", thread_local=False)
        real = list(map(os.path.realpath, outputs))
        with local.file_lock("live"), write_errors(self.folder):
            for other in self.folder.parent.glob("*"):
                _refuse_shared_outputs(other, real)
            (self.folder / "reads").mkdir(parents=True)
            self._lock.acquire()
            (self.folder / "outputs").write_text(json.dumps([os.getpid(), real]))

    def variable_value(self, environment: Mapping[str, str]) -> str:
        """Return the value of `RUN_VARIABLE` for a process that is part of this run."""
        return os.pathsep.join([*_folders(environment), str(self.folder)])

    def include_this_process(self) -> None:
        """Count the clips that this process and its workers load, even workers already started."""
        self._set_folders(self.variable_value(os.environ))

    def _set_folders(self, folders: str) -> None:
        file = _runs_file(self._local, os.getpid())
        with suppress(OSError, ProjectError):
            self._local.safe_path(file).unlink(missing_ok=True)
        if folders:
            os.environ[RUN_VARIABLE] = folders
            self._local.write_cache(file, os.fsencode(folders))
        else:
            os.environ.pop(RUN_VARIABLE, None)

    def reads(self) -> Reads:
        """Return the clips that the run's processes have loaded so far."""
        reads: Reads = defaultdict(set)
        for file in (self.folder / "reads").glob("*"):
            # The last line is empty, or was cut short when its process was killed.
            for line in read_regular_file(file).split(b"\n")[:-1]:
                version, kind, id = json.loads(line)
                reads[version, kind].add(id)
        return reads

    def close(self) -> None:
        if str(self.folder) in (folders := _folders(os.environ)):
            self._set_folders(os.pathsep.join(f for f in folders if f != str(self.folder)))
        self._lock.release()
        shutil.rmtree(self.folder, ignore_errors=True)


class _ReadLog:
    """One process's list of the clips that it has loaded, in the folder of each of its runs."""

    def __init__(self) -> None:
        self._owner: tuple[int, str] | None = None
        self._descriptors: list[int] = []
        self._seen: set[tuple[str, str, str]] = set()

    def add(self, local: LocalState, version: str, kind: ReadKind, id: str = "") -> None:
        folders = os.environ.get(RUN_VARIABLE, "")
        # A loader's persistent worker has the environment of the time when it was started.
        if (module := sys.modules.get("multiprocessing")) and (parent := module.parent_process()):
            with suppress(OSError):
                parent_folders = read_regular_file(_runs_file(local, parent.pid))
                folders = os.pathsep.join(filter(None, [folders, os.fsdecode(parent_folders)]))
        if not folders:
            return
        if self._owner != (owner := (os.getpid(), folders)):
            self._reopen(folders)
            self._owner = owner
        if (entry := (version, kind, id)) not in self._seen:
            self._seen.add(entry)
            for descriptor in self._descriptors:
                with suppress(OSError):  # The run is then without this evidence, and says so.
                    os.write(descriptor, json.dumps(entry).encode() + b"\n")

    def _reopen(self, folders: str) -> None:
        closing, self._descriptors, self._seen = self._descriptors, [], set()
        for descriptor in closing:
            with suppress(OSError):
                os.close(descriptor)
        # A file for each process, since appending from several machines is not atomic on NFS.
        for folder in set(folders.split(os.pathsep)):
            file = os.path.join(folder, "reads", os.urandom(8).hex())
            with suppress(OSError):
                self._descriptors.append(
                    os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                )


#: Tell the runs that this process is part of what it has read. Outside a run it does nothing.
log_read = _ReadLog().add


def _runs_file(local: LocalState, process: int) -> Path:
    """Return the file in which a process lists its runs, for its workers to read."""
    return local.cache_path("runs", platform.node(), process)


def _folders(environment: Mapping[str, str]) -> list[str]:
    return list(filter(None, environment.get(RUN_VARIABLE, "").split(os.pathsep)))


def _refuse_shared_outputs(other: Path, outputs: Sequence[str]) -> None:
    """Raise an error if the live run in the folder `other` has reserved one of `outputs`."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(other / "lock", timeout=0):
            shutil.rmtree(other, ignore_errors=True)  # A killed run left it.
        return
    except Timeout:
        pass
    except OSError:
        return  # It has just ended.
    try:
        process, taken = json.loads(read_regular_file(other / "outputs"))
    except (OSError, ValueError):
        return
    if process != os.getpid() and str(other) in _folders(os.environ):
        return  # It started this run, and records the same work.
    for ours in map(Path, outputs):
        if any(
            ours.is_relative_to(theirs) or Path(theirs).is_relative_to(ours) for theirs in taken
        ):
            raise OutputInUseError(
                f"Another run is writing {ours} at this moment, so its scores could be taken for "
                "this one's. Give each run its own --output, or wait until the other has ended."
            )
