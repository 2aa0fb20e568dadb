"""Files decoded once, in parallel, into one uint8 array on disk."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import UInt8

from scenejax.data.images.bands import Bands
from scenejax.data.images.decoding import ImageLike, Preparation, read_header
from scenejax.data.images.deep_pixels import Scale
from scenejax.errors import InputError
from scenejax.runtime.batching import map_file
from scenejax.runtime.cache import cached_folder, file_stamp, fingerprint
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.threads import in_parallel

Result = TypeVar("Result")

_DECODER_VERSION = 3
_DEFAULT_SIZE = 256
_FILES_PER_JOB = 32
_HEADERS_READ = 2000
_FAULTS_SHOWN = 200


class Decoded(NamedTuple):
    """For each file its pixels and their digest, and by its number, why a file could not be read."""

    pixels: UInt8[np.ndarray, "n size size channels"]
    digests: np.ndarray
    faults: dict[int, str]


def decode_files(
    files: Sequence[Path],
    size: int | None = None,
    channels: int | None = None,
    bands: Bands | None = None,
    scale: Scale | None = None,
) -> Decoded:
    def build(folder: Path) -> None:
        _decode_into(folder, files, choose_preparation(files, size, channels, bands, scale))

    return cached_for(files, [size, channels, bands, scale and asdict(scale)], build, _open)


def cached_for(
    files: Sequence[Path], settings: Any, build: Callable[[Path], object], read: Callable[[Path], Result]
) -> Result:
    """A file that changes makes a new cache entry, and a damaged entry is made again."""
    name = fingerprint([_DECODER_VERSION, settings, [file_stamp(file) for file in files]])
    folder = cached_folder("images", name, build)
    try:
        return read(folder)
    except (OSError, ValueError, KeyError, TypeError):
        shutil.rmtree(folder, ignore_errors=True)
        return read(cached_folder("images", name, build))


def pixel_digest(image: np.ndarray) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()[:24]


def read_each(
    read: Callable[[int], Result], count: int, label: str = "Reading images"
) -> list[Result | InputError]:
    """Calls `read` for each image's number, on all cores. An unreadable one gives its error."""

    def read_some(start: int) -> list[Result | InputError]:
        results: list[Result | InputError] = []
        for index in range(start, min(start + job, count)):
            try:
                results.append(read(index))
            except InputError as error:
                results.append(InputError(str(error)))  # The first one would keep the decoder's memory.
            bar.update()
        return results

    job = min(_FILES_PER_JOB, -(-count // 16)) or 1
    with progress_bar(label, count) as bar:
        return [result for part in in_parallel(read_some, range(0, count, job)) for result in part]


def read_all(read: Callable[[int], Result], count: int) -> list[Result]:
    """`read_each`, with all unreadable images reported in one message."""
    results = read_each(read, count)
    refuse_faults([str(result) for result in results if isinstance(result, InputError)], count)
    return [result for result in results if not isinstance(result, InputError)]


def refuse_faults(faults: Sequence[str], count: int, advice: str = "Mend or remove them") -> None:
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] * (len(faults) > _FAULTS_SHOWN)
        lines = [f"{len(faults)} of {count} images cannot be read. {advice}:", *faults[:_FAULTS_SHOWN], *more]
        raise InputError("\n  ".join(lines))


def choose_preparation(
    images: Sequence[ImageLike],
    size: int | None,
    channels: int | None,
    bands: Bands | None,
    scale: Scale | None,
) -> Preparation:
    """By default, images keep their median longer side, up to 256, and are grey if all of them are."""
    sides: list[int] = []
    channels = channels or (len(bands) if bands else None)
    for image in images if size is None or channels is None else ():
        try:
            width, height, is_grey = read_header(image)
        except InputError:  # Decoding meets it again, and lists it with the other faults.
            continue
        sides.append(max(width, height))
        channels = channels if is_grey else channels or 3
        if channels and (size or (len(sides) >= _HEADERS_READ and min(sides) >= _DEFAULT_SIZE)):
            break
    usual = int(np.clip(np.median(sides or [_DEFAULT_SIZE]), 8, _DEFAULT_SIZE))
    return Preparation(usual if size is None else size, channels or 1, bands, scale)


def _checksum(file: Path) -> int:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(2**22):
            value = zlib.crc32(block, value)
    return value


def _open(folder: Path) -> Decoded:
    facts = json.loads((folder / "facts.json").read_bytes())
    if _checksum(folder / "pixels") != facts["checksum"]:
        raise ValueError(f"{folder} is damaged")
    pixels = np.memmap(folder / "pixels", np.uint8, "r", shape=tuple(facts["shape"]))
    return Decoded(pixels, np.array(facts["digests"]), dict(facts["faults"]))


def _decode_into(folder: Path, files: Sequence[Path], preparation: Preparation) -> None:
    shape = (len(files), *preparation.shape)
    with (folder / "pixels").open("w+b") as file:
        pixels = map_file(file, shape, np.dtype(np.uint8))

    def decode(index: int) -> str:
        pixels[index] = image = preparation(files[index])
        return pixel_digest(image)

    results = read_each(decode, len(files))
    pixels.flush()
    facts = {
        "shape": shape,
        "checksum": _checksum(folder / "pixels"),
        "digests": [result if isinstance(result, str) else "" for result in results],
        "faults": [(index, str(r)) for index, r in enumerate(results) if isinstance(r, InputError)],
    }
    (folder / "facts.json").write_text(json.dumps(facts), encoding="utf-8")
