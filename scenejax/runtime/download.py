"""Fetching files in a way that resumes, and unpacking one folder of an archive."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import IO

from filelock import FileLock
from tqdm.auto import tqdm

from scenejax.errors import InputError
from scenejax.runtime.cache import cache_folder, fingerprint

MOST_UNPACKED_BYTES = 2**34


def content_digest(folder: Path) -> str:
    """The SHA-256 of a sorted `sha256sum` listing of the folder. Archive bytes can change; this cannot."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    listing = "".join(
        f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names
    )
    return hashlib.sha256(listing.encode()).hexdigest()


def download_file(url: str, file: Path) -> None:
    with _downloaded(url) as whole:
        whole.replace(file)


@contextmanager
def partial_download(source: str) -> Iterator[Path]:
    """A folder in the cache that outlives a broken download, and is deleted once the block has succeeded."""
    folder = cache_folder("sets", "downloads") / f"{fingerprint(source)}.partial"
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        yield folder
        shutil.rmtree(folder)


@contextmanager
def _downloaded(url: str) -> Iterator[Path]:
    """The whole file. A transfer that breaks is continued for as long as each try gets further."""
    import requests  # Slow to import.

    with partial_download(url) as folder:
        (file := folder / "content").touch()
        while True:
            before = file.stat().st_size
            try:
                _continue_download(url, file, folder / "version")
                break
            except requests.RequestException as error:
                if (size := file.stat().st_size) <= before:
                    kept = ". What has arrived is kept, so try again to continue" if size else ""
                    raise InputError(
                        f"the download from {url} failed ({type(error).__name__}){kept}"
                    ) from error
        try:
            yield file
        except InputError:
            file.unlink()  # Its bytes are wrong, so there is nothing to continue.
            raise


def _continue_download(url: str, file: Path, version: Path) -> None:
    """Asks for the rest. A server sends everything if it cannot do that, or if the file has changed."""
    import requests

    headers = {"Accept-Encoding": "identity"}
    if held := file.stat().st_size:
        headers["Range"] = f"bytes={held}-"
        if version.exists() and (known := version.read_text("utf-8")):
            headers["If-Range"] = known
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            if response.headers.get("Content-Range") != f"bytes */{held}":
                file.write_bytes(b"")
                _continue_download(url, file, version)
            return
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            file.write_bytes(b"")
            version.write_text(
                response.headers.get("ETag", response.headers.get("Last-Modified", "")), "utf-8"
            )
            held = 0
        total = held + int(length) if (length := response.headers.get("Content-Length")) else None
        with file.open("ab") as sink, tqdm(total=total, initial=held, unit="B", unit_scale=True) as bar:
            for chunk in response.iter_content(2**14):
                bar.update(sink.write(chunk))


def download_folder(url: str, inner: str, target: Path, nested: str | None = None) -> None:
    """Unpacks into `target` the folder `inner`, which lies below the archive's single top folder.

    With `nested`, the archive to unpack is that file of the downloaded one.
    """
    with _downloaded(url) as archive:
        try:
            if nested:
                unpack(archive, "", archive.with_name("outer"))
                archive = archive.with_name("outer") / nested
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
