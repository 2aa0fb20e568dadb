"""Files decoded once, in parallel, into one uint8 array on disk."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import UInt8

from scenejax.data.decoding import Preparation, read_header
from scenejax.errors import InputError
from scenejax.runtime.cache import cached_folder, fingerprint
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.threads import in_parallel

Result = TypeVar("Result")

_DECODER_VERSION = 1
_DEFAULT_SIZE = 256
_FILES_PER_JOB = 32
_FAULTS_SHOWN = 50


def decode_files(
    files: Sequence[Path], size: int | None = None, channels: int | None = None
) -> tuple[UInt8[np.ndarray, "n size size channels"], np.ndarray]:
    """The files' pixels, mapped from the cache, and a digest of each image.

    Without a `size`, images keep their median longer side, up to 256. Without `channels`, they are grey if
    all files are. A file that changes makes a new cache entry.
    """

    def build(folder: Path) -> None:
        _decode_into(folder, files, _choose_preparation(files, size, channels))

    def open_entry(folder: Path) -> tuple[np.ndarray, np.ndarray]:
        return np.load(folder / "pixels.npy", mmap_mode="r"), np.load(folder / "digests.npy")

    name = fingerprint([_DECODER_VERSION, size, channels, [_stamp(file) for file in files]])
    folder = cached_folder("images", name, build)
    try:
        return open_entry(folder)
    except (OSError, ValueError, EOFError):
        shutil.rmtree(folder)
        return open_entry(cached_folder("images", name, build))


def read_all(read: Callable[[int], Result], count: int) -> list[Result]:
    """Calls `read` for each file's number, on all cores, and reports all unreadable files in one message."""
    faults: list[str] = []

    def read_some(start: int) -> list[Result]:
        results = []
        for index in range(start, min(start + _FILES_PER_JOB, count)):
            try:
                results.append(read(index))
            except InputError as error:
                faults.append(str(error))
            bar.update()
        return results

    with progress_bar("Reading images", count) as bar:
        parts = in_parallel(read_some, range(0, count, _FILES_PER_JOB))
    if faults:
        shown = sorted(faults)[:_FAULTS_SHOWN]
        more = [f"and {len(faults) - len(shown)} more"] if len(faults) > len(shown) else []
        lines = [f"{len(faults)} of {count} images cannot be read. Mend or remove them:", *shown, *more]
        raise InputError("\n  ".join(lines))
    return [result for part in parts for result in part]


def _stamp(file: Path) -> tuple[str, int, int, int] | None:
    if not file.exists():
        return None
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _choose_preparation(files: Sequence[Path], size: int | None, channels: int | None) -> Preparation:
    if size is not None and channels is not None:
        return Preparation(size, channels)

    def header(file: Path) -> tuple[int, bool]:
        try:
            return read_header(file)
        except InputError:  # Decoding meets it again, and lists it with the other faults.
            return _DEFAULT_SIZE, True

    sides, greys = zip(*map(header, files), strict=True)
    usual = int(np.clip(np.median(sides), 8, _DEFAULT_SIZE))
    return Preparation(usual if size is None else size, channels or (1 if all(greys) else 3))


def _decode_into(folder: Path, files: Sequence[Path], preparation: Preparation) -> None:
    shape = (len(files), *preparation.shape)
    # A mapped file on a full disk kills the process, so look first.
    if (needed := int(np.prod(shape))) > shutil.disk_usage(folder).free:
        raise InputError(
            f"The decoded images need {needed / 2**30:.1f} GiB in {folder.parent}, which has less free. "
            "Set SCENEJAX_CACHE to another folder, or choose a smaller size."
        )
    pixels = np.lib.format.open_memmap(folder / "pixels.npy", "w+", np.uint8, shape)

    def decode(index: int) -> str:
        pixels[index] = image = preparation(files[index])
        return hashlib.sha256(image.tobytes()).hexdigest()[:24]

    np.save(folder / "digests.npy", np.array(read_all(decode, len(files))))
    pixels.flush()
