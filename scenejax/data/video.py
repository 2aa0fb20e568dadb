"""Keyframes of videos: one at each shot change, and one whenever too long has passed."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from scenejax.data.images.decoding import read_image
from scenejax.data.images.frames import frame_pixels, read_frames
from scenejax.data.labels.folders import Entry, is_video
from scenejax.errors import InputError
from scenejax.runtime.cache import cache_root, cached_folder, file_stamp, fingerprint
from scenejax.runtime.progress import progress_bar

LONGEST_INTERVAL = 2.0
_KEYFRAME_VERSION = 2
# A cut changes the thumbnail by this much of full scale, and by this many times what recent frames did.
_LEAST_CHANGE, _SUDDENNESS, _RECENT_FRAMES = 0.05, 3, 9
_SHORTEST_SHOT = 0.2
_TRAINING_SIDE = 512


class Keyframe(NamedTuple):
    """An upright frame, which stands for the seconds from `start` to `end`."""

    image: Image.Image
    start: float
    end: float
    opens_shot: bool


def keyframes(video: str | os.PathLike, interval: float = LONGEST_INTERVAL) -> Iterator[Keyframe]:
    """Streams a video's keyframes, which are at most about `interval` seconds apart."""
    for pixels, start, end, opens_shot in stored_keyframes(video, interval):
        yield Keyframe(read_image(pixels), start, end, opens_shot)


def stored_keyframes(
    video: str | os.PathLike, interval: float, side: int | None = None
) -> Iterator[tuple[np.ndarray, float, float, bool]]:
    """`keyframes` as arrays that keep all their bits. `side` limits the length of deep colour frames."""
    if not interval > 0:
        raise InputError(f"The interval is {interval} seconds; it must be above 0.")
    recent: deque[float] = deque(maxlen=_RECENT_FRAMES)
    held, previous, since, opens_shot = None, None, -np.inf, False
    for frame, thumbnail, start, end in read_frames(Path(video)):  # noqa: B007
        change = 1.0 if previous is None else float(np.abs(thumbnail - previous).mean())
        is_cut = change > max(_LEAST_CHANGE, _SUDDENNESS * float(np.median(recent or [0])))
        recent.append(0 if previous is None else change)
        previous, waited = thumbnail, start - since
        is_flash = opens_shot and waited < _SHORTEST_SHOT
        if (is_cut and not is_flash) or waited >= interval - 1e-6:
            if held is not None:
                yield held, since, start, opens_shot
            held, since, opens_shot = frame_pixels(frame, side), start, is_cut
    assert held is not None
    yield held, since, end, opens_shot


def write_keyframes(video: Path, folder: Path, interval: float, side: int | None = None) -> list[Path]:
    """Saves each keyframe as a JPEG or a 16-bit PNG, named after its time. `side` limits its length."""
    files = []
    for pixels, start, *_ in stored_keyframes(video, interval, side):
        files.append(folder / f"{start:09.2f}s.{'jpg' if pixels.dtype == np.uint8 else 'png'}")
        if pixels.dtype == np.uint8:
            image = Image.fromarray(pixels)
            image.thumbnail((side, side) if side else image.size)
            image.save(files[-1], quality=95)
        else:
            import imagecodecs  # Slow to import.

            files[-1].write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
    return files


def with_keyframes(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """The entries with each video replaced by its cached keyframes, as one group; and unreadable videos."""
    expanded, faults = [], []
    with progress_bar("Finding keyframes", sum(is_video(entry.file) for entry in entries)) as bar:
        for entry in entries:
            if not is_video(entry.file):
                expanded.append(entry)
                continue
            try:
                expanded += _cached_keyframes(entry)
            except InputError as error:
                faults.append(str(error))
            bar.update()
    return expanded, faults


def is_keyframe(file: Path) -> bool:
    """Whether `with_keyframes` made this file."""
    return file.is_relative_to(cache_root() / "keyframes")


def _cached_keyframes(entry: Entry) -> list[Entry]:
    name = fingerprint([_KEYFRAME_VERSION, file_stamp(entry.file)])
    folder = cached_folder(
        "keyframes", name, lambda draft: write_keyframes(entry.file, draft, LONGEST_INTERVAL, _TRAINING_SIDE)
    )
    return [
        entry._replace(
            file=file, name=f"{entry.name}@{float(file.stem[:-1]):g}s", group=entry.group or entry.name
        )
        for file in sorted(folder.iterdir())
    ]
