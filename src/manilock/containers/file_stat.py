"""Stat signatures: a file's size, mtime, ctime and inode, as cheap evidence of no change.

A write in the same tick of the file system's clock leaves the times as they were. So, as in git, a
file that was changed just before it was read gets a signature that is racy (not `settled`). A file
with a racy signature is always read again.
"""

import os
import struct
import time
from collections.abc import Iterable, Sequence

from manilock.containers.read_ahead import map_concurrently

_SIGNATURE = struct.Struct("<qqqQ?")
_SECOND = 1_000_000_000
# Kernels take file times from a clock that ticks at least every 10 ms; FAT's ticks every 2 s.
_FINE_TICK, _COARSE_TICK = 25_000_000, 2 * _SECOND + 25_000_000

# Others, such as FAT, SMB and FUSE mounts, copy mtime into ctime or let a program set it.
_RELIABLE_CTIME = frozenset(
    {"apfs", "bcachefs", "beegfs", "btrfs", "ceph", "ext2", "ext3", "ext4", "f2fs", "gpfs", "hfs"}
    | {"lustre", "nfs", "nfs4", "overlay", "panfs", "tmpfs", "ufs", "wekafs", "xfs", "zfs"}
)


def stat_signature(status: os.stat_result, now: int = 0) -> bytes:
    """Return the signature of a file that is about to be read. `now` is in nanoseconds."""
    ctime, mtime = status.st_ctime_ns, status.st_mtime_ns
    tick = _FINE_TICK if ctime % _SECOND else _COARSE_TICK
    settled = (ctime if ctime > mtime else mtime) + tick < (now or time.time_ns())
    return _SIGNATURE.pack(status.st_size, mtime, ctime, status.st_ino % 2**64, settled)


def is_settled(signature: bytes) -> bool:
    """Return whether the file's last change was at least a clock tick before its signature."""
    return signature.endswith(b"\1")


def all_settled(signatures: Sequence[bytes]) -> bool:
    """Return whether `is_settled` holds for every signature, without a call for each."""
    return b"".join(signatures)[_SIGNATURE.size - 1 :: _SIGNATURE.size] == b"\1" * len(signatures)


def is_unchanged(signature: bytes, file: str) -> bool:
    """Return whether `file` still has this signature, and the signature is not racy."""
    return is_settled(signature) and stat_signatures([file])[0] == [signature]


def has_same_size_and_times(signature: bytes, other: bytes) -> bool:
    """Return whether two signatures agree in size and times, which all machines see alike."""
    return signature[:24] == other[:24]


def has_new_inode(signature: bytes, other: bytes) -> bool:
    """Return whether two signatures have the same size and mtime, but different inodes."""
    return signature[:16] == other[:16] and signature[24:32] != other[24:32]


def stat_signatures(files: Sequence[str]) -> tuple[list[bytes], dict[int, str]]:
    """Return each file's signature (empty if stat fails), and one file on each device."""
    # Using the earliest time for all files is safe: it can only make more signatures racy.
    now, statuses = time.time_ns(), list(map_concurrently(_try_stat, files))
    numbers = [status.st_dev if status else None for status in statuses]
    devices = {
        number: files[numbers.index(number)] for number in set(numbers) if number is not None
    }
    return [stat_signature(status, now) if status else b"" for status in statuses], devices


def file_systems_without_ctime(files: Iterable[str]) -> set[str]:
    """Return the types of these files' file systems whose change times cannot be trusted."""
    return set(map(_file_system_type, files)) - _RELIABLE_CTIME


def _try_stat(file: str) -> os.stat_result | None:
    try:
        return os.stat(file)
    except OSError:
        return None


def _file_system_type(file: str) -> str:
    import psutil

    real = os.path.realpath(file)
    mounts = {os.path.join(m.mountpoint, ""): m.fstype for m in psutil.disk_partitions(all=True)}
    mount_point = max((point for point in mounts if real.startswith(point)), key=len, default="")
    return mounts.get(mount_point, "unknown")
