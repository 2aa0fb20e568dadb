"""Finding out that a disk is full, before a write that would fail badly."""

import errno
import os
import shutil
from pathlib import Path
from typing import IO

FULL_DISK_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in FULL_DISK_CODES


def disk_full(path: Path, detail: str = os.strerror(errno.ENOSPC)) -> OSError:
    return OSError(errno.ENOSPC, detail, str(path))


def reserve(file: IO[bytes], size: int, folder: Path) -> None:
    """Takes `size` bytes for an empty file in `folder`, or raises `OSError`."""
    if size > (free := shutil.disk_usage(folder).free):
        raise disk_full(folder, f"{size / 2**20:,.1f} MiB are needed, and {free / 2**20:,.1f} MiB are free")
    try:
        if hasattr(os, "posix_fallocate"):  # This also meets a quota.
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        if is_disk_full(error):  # Any other fault means that this file system reserves nothing.
            raise disk_full(folder, str(error.strerror)) from error
