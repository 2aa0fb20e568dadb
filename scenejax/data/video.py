"""Keyframes of videos: one at each shot change, and one whenever too long has passed."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from scenejax.data.folders import Entry, is_video
from scenejax.errors import InputError
from scenejax.runtime.cache import cached_folder, file_stamp, fingerprint
from scenejax.runtime.progress import progress_bar

LONGEST_INTERVAL = 2.0
_KEYFRAME_VERSION = 1
_THUMBNAIL = 24
# A cut changes the thumbnail by this much of full scale, and by this many times what recent frames did.
_LEAST_CHANGE, _SUDDENNESS, _RECENT_FRAMES = 0.05, 3, 9
_SHORTEST_SHOT = 0.2
_TRAINING_SIDE = 512
# Playlists are not among these, so a file cannot make FFmpeg open other files or addresses.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,h264,hevc"


class Keyframe(NamedTuple):
    """An upright frame, which stands for the seconds from `start` to `end`."""

    image: Image.Image
    start: float
    end: float
    opens_shot: bool


def keyframes(video: str | os.PathLike, interval: float = LONGEST_INTERVAL) -> Iterator[Keyframe]:
    """Streams a video's keyframes, which are at most about `interval` seconds apart."""
    if not interval > 0:
        raise InputError(f"The interval is {interval} seconds; it must be above 0.")
    recent: deque[float] = deque(maxlen=_RECENT_FRAMES)
    held, previous = None, None
    for frame, thumbnail, start, end in _frames(Path(video)):
        change = 1.0 if previous is None else float(np.abs(thumbnail - previous).mean())
        is_cut = change > max(_LEAST_CHANGE, _SUDDENNESS * float(np.median(recent or [0])))
        recent.append(0 if previous is None else change)
        previous, waited = thumbnail, np.inf if held is None else start - held.start
        is_flash = held is not None and held.opens_shot and waited < _SHORTEST_SHOT
        if (is_cut and not is_flash) or waited >= interval - 1e-6:
            if held is not None:
                yield held._replace(end=start)
            held = Keyframe(_upright(frame), start, end, is_cut)
    assert held is not None
    yield held._replace(end=end)


def _upright(frame: Any) -> Image.Image:
    """PyAV gives the angle of the display matrix, which may also mirror."""
    image, side_data = frame.to_image(), frame.side_data.get("DISPLAYMATRIX")
    if side_data is not None and np.linalg.det(np.frombuffer(side_data, np.int32).reshape(3, 3)[:2, :2]) < 0:
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return image.rotate(frame.rotation, expand=True)


def _frames(video: Path) -> Iterator[tuple[Any, np.ndarray, float, float]]:
    """Each frame, with a thumbnail and the seconds at which it starts and ends."""
    import av  # Slow to import.

    try:
        with (
            video.open("rb") as file,
            av.open(file, "r", options={"format_whitelist": _FORMATS}) as container,
        ):
            if not container.streams.video:
                raise InputError(f"{video}: it holds no picture")
            stream, shrinker = container.streams.video[0], av.video.reformatter.VideoReformatter()
            stream.codec_context.thread_type = "AUTO"
            length, origin, end = 1 / float(stream.average_rate or 25), None, 0.0
            for frame in container.decode(stream):
                origin = (frame.time or 0.0) if origin is None else origin
                start = end if frame.time is None else frame.time - origin
                small = shrinker.reformat(frame, _THUMBNAIL, _THUMBNAIL, "rgb24", interpolation="AREA")
                end = start + length
                yield frame, small.to_ndarray() / np.float32(255), start, end
            stated = (
                float((stream.duration or 0) * (stream.time_base or 0)) or (container.duration or 0) / 1e6
            )
            if origin is None or end < 0.9 * stated - 1:
                raise InputError(f"{video}: the video is cut short, at {end:.1f} of {stated:.1f} seconds")
    except av.FFmpegError as error:
        raise InputError(f"{video}: not a video, or a damaged one ({error.strerror})") from error
    except OSError as error:
        raise InputError(f"{video}: {error.strerror}") from error


def write_keyframes(video: Path, folder: Path, interval: float, side: int | None = None) -> list[Path]:
    """Saves each keyframe as a JPEG that is named after its time, at most `side` pixels long if given."""
    files = []
    for keyframe in keyframes(video, interval):
        if side:
            keyframe.image.thumbnail((side, side))
        files.append(folder / f"{keyframe.start:09.2f}s.jpg")
        keyframe.image.save(files[-1], quality=95)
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
