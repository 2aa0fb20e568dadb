"""The frames of a video, through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from scenejax.data.images.colour import HLG, PQ, tone_mapped
from scenejax.data.images.deep_pixels import Samples, to_8_bits
from scenejax.errors import InputError

_THUMBNAIL = 24
# Playlists are not among these, so a file cannot make FFmpeg open other files or addresses.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,h264,hevc"


def read_frames(video: Path) -> Iterator[tuple[Any, Float[np.ndarray, "h w c"], float, float]]:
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
            usual, origin, end = 1 / float(stream.average_rate or 25), None, 0.0
            for frame in _decoded(container, stream, video):
                origin = (frame.time or 0.0) if origin is None else origin
                start = end if frame.time is None else frame.time - origin
                end = start + (float(frame.duration * (frame.time_base or 0)) or usual)
                yield frame, _thumbnail(frame, shrinker), start, end
            if origin is None:
                raise InputError(f"{video}: the video is cut short, before its first frame")
    except av.FFmpegError as error:
        raise InputError(f"{video}: not a video, or a damaged one ({error.strerror})") from error
    except OSError as error:
        raise InputError(f"{video}: {error.strerror}") from error


def _decoded(container: Any, stream: Any, video: Path) -> Iterator[Any]:
    """The stream's frames. A file is cut short if none of its streams lasts as long as its header says."""
    begin, stated = (container.start_time or 0) / 1e6, (container.duration or 0) / 1e6
    reach, packets = 0.0, 0
    for packet in container.demux():
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            reach = max(reach, float((time + (packet.duration or 0)) * packet.time_base) - begin)
        if packet.stream.index == stream.index:
            packets += bool(packet.size)
            yield from packet.decode()
    # These count their length from zero, and the others from their first timestamp.
    if container.format.name.startswith(("matroska", "flv", "asf")) and stated > begin:
        stated -= begin
    if reach < 0.9 * stated - 1 and not 0 < stream.frames <= packets and not _has_stated_size(video):
        raise InputError(f"{video}: the video is cut short, at {reach:.1f} of {stated:.1f} seconds")


def _has_stated_size(video: Path) -> bool:
    """AVI and Matroska can hold a last frame with no packet to show for it, but they state their bytes."""
    with video.open("rb") as file:
        start = file.read(128)
    if start.startswith(b"RIFF"):
        return video.stat().st_size == 8 + int.from_bytes(start[4:8], "little")
    before, segment, after = start.partition(b"\x18\x53\x80\x67\x01")
    return bool(segment) and video.stat().st_size == len(before) + 12 + int.from_bytes(after[:7])


def _layout(frame: Any) -> str:
    """The pixel format that keeps all of a frame's bits."""
    if frame.format.components[0].bits <= 8:
        return "rgb24"
    return "gray16le" if len(frame.format.components) < 3 and not frame.format.is_rgb else "rgb48le"


def _is_hdr(frame: Any) -> bool:
    return frame.color_trc in (PQ, HLG)


def _thumbnail(frame: Any, shrinker: Any) -> Float[np.ndarray, "h w c"]:
    layout = "rgb24" if _is_hdr(frame) else _layout(frame)
    small = shrinker.reformat(frame, _THUMBNAIL, _THUMBNAIL, layout, interpolation="AREA").to_ndarray()
    return to_8_bits(Samples(np.atleast_3d(small))) / np.float32(255)


def frame_pixels(frame: Any, side: int | None = None) -> np.ndarray:
    """The upright frame, in 8 or 16 bits. HDR comes as an ordinary screen shows it."""
    layout = "rgb48le" if _is_hdr(frame) else _layout(frame)
    zoom = min(side / max(frame.width, frame.height), 1) if side and layout == "rgb48le" else 1
    width, height = (max(round(zoom * length), 1) for length in (frame.width, frame.height))
    pixels = frame.reformat(width, height, layout).to_ndarray()
    if _is_hdr(frame):
        pixels = tone_mapped(pixels, frame.color_trc, frame.color_primaries)
    # PyAV gives the angle of the display matrix, which may also mirror.
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is not None and np.linalg.det(np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]) < 0:
        pixels = pixels[::-1]
    return np.rot90(pixels, round(frame.rotation / 90))
