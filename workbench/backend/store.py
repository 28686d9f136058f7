"""The kernel cache on disk: one file for each kernel.

What is read from here gets run, so a file counts only if it is the user's own and its checksum is
right. Anything else is a miss, and so is a full or read-only disk: the kernel is then compiled.
"""

import contextlib
import hashlib
import itertools
import os
import tempfile
import time
from pathlib import Path

MAX_CACHE_BYTES = 2**28
_WRITES_BETWEEN_TRIMS = 100
_ABANDONED_AFTER = 3600  # Seconds. A draft so old was left by a process that died.
_KERNEL, _DRAFT = ".kernel", ".draft"

_writes = itertools.count()


def cache_directory() -> Path:
    import platformdirs

    root = os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("workbench")
    return Path(os.path.expanduser(root)) / "kernels"


def read(key: str) -> bytes | None:
    path = cache_directory() / f"{key}{_KERNEL}"
    try:
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, data = file.read(hashlib.sha256().digest_size), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Trimming keeps what was used last.
    return data if checksum == _checksum(key, data) else None


def write(key: str, data: bytes) -> None:
    """Raises OSError if it cannot. Renaming is atomic, so no process ever sees half a file."""
    directory = _private_directory()
    if next(_writes) % _WRITES_BETWEEN_TRIMS == 0:
        trim()
    descriptor, draft = tempfile.mkstemp(_DRAFT, dir=directory)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_checksum(key, data) + data)
        os.replace(draft, directory / f"{key}{_KERNEL}")
    finally:
        Path(draft).unlink(missing_ok=True)


def discard(key: str) -> None:
    (cache_directory() / f"{key}{_KERNEL}").unlink(missing_ok=True)


def trim() -> int:
    """Delete the kernels that were used longest ago, until the rest fit. Gives their bytes."""
    kernels = []
    for path in cache_directory().iterdir():
        with contextlib.suppress(OSError):  # Another process may be trimming too.
            status = path.stat()
            if path.suffix == _KERNEL:
                kernels.append((status.st_mtime, status.st_size, path))
            elif path.suffix == _DRAFT and status.st_mtime < time.time() - _ABANDONED_AFTER:
                path.unlink()
    total = sum(size for _, size, _ in kernels)
    for _, size, path in sorted(kernels):
        if total <= MAX_CACHE_BYTES:
            break
        path.unlink(missing_ok=True)
        total -= size
    return total


def _private_directory() -> Path:
    directory = cache_directory()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = directory.stat()
    if not _is_own(status):
        raise PermissionError(0, "it belongs to another user")
    if not _is_private(status):
        directory.chmod(0o700)
    return directory


# Windows has no such owners and modes. There the folder inherits those of the user's profile.


def _is_own(status: os.stat_result) -> bool:
    return os.name != "posix" or status.st_uid == os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    return _is_own(status) and (os.name != "posix" or not status.st_mode & 0o077)


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
