"""A file's size, mtime, ctime and inode: cheap evidence that it has not been written to.

A write in the same tick of the file system's clock leaves the times as they were. So, as in git,
a file that was changed just before it was read gets a stamp that is not `settled`, and such a
stamp never lets a file go unread.
"""

import os
import struct
import time
from collections.abc import Iterable, Sequence

from manilock.containers.read_ahead import map_concurrently

_STAMP = struct.Struct("<qqqQ?")
_SECOND = 1_000_000_000
# Kernels take file times from a clock that ticks at least every 10 ms; FAT's ticks every 2 s.
_FINE_TICK, _COARSE_TICK = 25_000_000, 2 * _SECOND + 25_000_000

# Others, such as FAT, SMB and FUSE mounts, copy mtime into ctime or let a program set it.
_TRUE_CTIME = frozenset(
    {"apfs", "bcachefs", "beegfs", "btrfs", "ceph", "ext2", "ext3", "ext4", "f2fs", "gpfs", "hfs"}
    | {"lustre", "nfs", "nfs4", "overlay", "panfs", "tmpfs", "ufs", "wekafs", "xfs", "zfs"}
)


def stat_signature(status: os.stat_result, now: int = 0) -> bytes:
    """Stamp a file that is about to be read."""
    changed, written = status.st_ctime_ns, status.st_mtime_ns
    tick = _FINE_TICK if changed % _SECOND else _COARSE_TICK
    settled = (changed if changed > written else written) + tick < (now or time.time_ns())
    return _STAMP.pack(status.st_size, written, changed, status.st_ino % 2**64, settled)


def is_settled(stamp: bytes) -> bool:
    return stamp.endswith(b"\1")


def all_settled(stamps: Sequence[bytes]) -> bool:
    return b"".join(stamps)[_STAMP.size - 1 :: _STAMP.size] == b"\1" * len(stamps)


def is_unchanged(stamp: bytes, file: str) -> bool:
    """Tell whether `file` has the stamp that it had, and that stamp was settled."""
    return is_settled(stamp) and stat_signatures([file])[0] == [stamp]


def same_size_and_times(stamp: bytes, other: bytes) -> bool:
    """Tell whether two stamps agree in size and times, which every machine sees alike."""
    return stamp[:24] == other[:24]


def has_new_inode(stamp: bytes, other: bytes) -> bool:
    """Tell whether a file has its old size and mtime, but another inode."""
    return stamp[:16] == other[:16] and stamp[24:32] != other[24:32]


def stat_signatures(files: Sequence[str]) -> tuple[list[bytes], dict[int, str]]:
    """Return each file's stamp, empty where there is none, and a file on each of their devices."""
    # Every file is stamped as of the earliest moment, which can only make fewer of them settled.
    now, statuses = time.time_ns(), list(map_concurrently(_status, files))
    devices = {status.st_dev: file for file, status in zip(files, statuses, strict=True) if status}
    return [stat_signature(status, now) if status else b"" for status in statuses], devices


def file_systems_without_ctime(files: Iterable[str]) -> set[str]:
    """Return the kinds of file system under these files that keep no true change time."""
    return set(map(_file_system, files)) - _TRUE_CTIME


def _status(file: str) -> os.stat_result | None:
    try:
        return os.stat(file)
    except OSError:
        return None


def _file_system(file: str) -> str:
    import psutil

    real = os.path.realpath(file)
    mounts = {os.path.join(m.mountpoint, ""): m.fstype for m in psutil.disk_partitions(all=True)}
    holder = max((point for point in mounts if real.startswith(point)), key=len, default="")
    return mounts.get(holder, "unknown")
