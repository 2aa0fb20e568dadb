"""Fetching files, and unpacking one folder of an archive."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from scenejax.errors import InputError

MOST_UNPACKED_BYTES = 2**34


def content_digest(folder: Path) -> str:
    """The SHA-256 of a sorted `sha256sum` listing of the folder. Archive bytes can change; this cannot."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    listing = "".join(
        f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names
    )
    return hashlib.sha256(listing.encode()).hexdigest()


def download_file(url: str, file: Path) -> None:
    import pooch  # Slow to import.

    try:
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(url, str(file), None)
    except OSError as error:
        raise InputError(f"the download from {url} failed ({type(error).__name__})") from error


def download_folder(url: str, inner: str, target: Path, nested: str | None = None) -> None:
    """Unpacks into `target` the folder `inner`, which lies below the archive's single top folder.

    With `nested`, the archive to unpack is that file of the downloaded one.
    """
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        download_file(url, archive := Path(scratch, "archive"))
        try:
            if nested:
                unpack(archive, "", Path(scratch, "outer"))
                archive = Path(scratch, "outer", nested)
            unpack(archive, inner, target)
        except (FileNotFoundError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"the archive from {url} is damaged ({type(error).__name__})") from error


def unpack(archive: Path, inner: str, target: Path) -> None:
    """Writes only plain files, and only below `target`."""
    unpacked = 0
    for name, size, source in _members(archive):
        if (unpacked := unpacked + size) > MOST_UNPACKED_BYTES:
            raise InputError(f"the archive unpacks to more than {MOST_UNPACKED_BYTES >> 30} GiB")
        top, *parts = PurePosixPath(name).parts
        # A leading dot marks both hidden files and "..", which would climb out of the target.
        unwanted = top == "__MACOSX" or any(p.startswith(".") or "\\" in p or ":" in p for p in parts)
        if parts and not unwanted and PurePosixPath(*parts).parent.is_relative_to(inner):
            file = target / PurePosixPath(*parts).relative_to(inner)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as sink:
                shutil.copyfileobj(source, sink)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    with archive.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            yield from (
                (m.filename, m.file_size, zipped.open(m)) for m in zipped.infolist() if not m.is_dir()
            )
    else:
        with tarfile.open(archive) as tar:
            yield from ((m.name, m.size, file) for m in tar if m.isfile() and (file := tar.extractfile(m)))
