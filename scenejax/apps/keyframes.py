"""Turning videos into images to label."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from scenejax.apps.files import named_files, path_cell, text_cell
from scenejax.data.labels.folders import is_video
from scenejax.data.video import write_keyframes
from scenejax.errors import InputError
from scenejax.runtime.atomic import replacing_file, replacing_folder
from scenejax.runtime.progress import counted

_HEADER = "path,label,group"


def extract_keyframes(paths: Sequence[str], out: Path, interval: float) -> tuple[int, list[str]]:
    """Writes a folder a video, and lists its images in `out/labels.csv`. Returns their number, and faults."""
    videos = [named for named in named_files(paths) if is_video(named.file) or named.given in paths]
    names = [named.inner.parent / named.inner.name.replace(".", "_") for named in videos]
    table = out / "labels.csv"
    if table.exists() and not table.read_bytes().removeprefix(b"\xef\xbb\xbf").startswith(_HEADER.encode()):
        raise InputError(f"{table} exists, with other columns. Choose another folder.")
    for position, name in enumerate(names):
        if (out / name).exists() or name in names[:position]:
            raise InputError(f"{out / name} is taken by another video's keyframes. Choose another folder.")
    written, faults = 0, []
    for named, name in counted("Videos", zip(videos, names, strict=True)):
        try:
            with replacing_folder(out / name) as draft:
                files = write_keyframes(named.file, draft, interval)
        except InputError as error:
            faults.append(str(error))
            continue
        before, added = table.read_bytes() if table.exists() else f"{_HEADER}\n".encode(), io.StringIO()
        rows = (
            [path_cell((name / frame.name).as_posix()), "", text_cell(name.as_posix())] for frame in files
        )
        csv.writer(added, lineterminator="\n").writerows(rows)
        with replacing_file(table, binary=True) as file:
            file.write(before + b"\n" * (not before.endswith(b"\n")) + added.getvalue().encode())
        written += len(files)
    return written, faults
