"""Fetching one folder out of a remote archive, checked by its content."""

import hashlib
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

import pooch

from scenejax.errors import InputError

MOST_UNPACKED_BYTES = 2**34


def content_digest(folder: Path) -> str:
    """The SHA-256 of a sorted `sha256sum` listing of the folder. Archive bytes can change; this cannot."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    listing = "".join(
        f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names
    )
    return hashlib.sha256(listing.encode()).hexdigest()


def download_folder(url: str, inner: str, digest: str, target: Path) -> None:
    """Unpacks into `target` the folder `inner`, which lies below the tar archive's single top folder."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        archive = Path(scratch, "archive")
        try:
            pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(url, str(archive), None)
            _unpack(archive, inner, target)
        except (OSError, EOFError, tarfile.TarError) as error:
            raise InputError(f"the download from {url} failed ({type(error).__name__})") from error
    if content_digest(target) != digest:
        raise InputError(f"the files from {url} are not the expected ones")


def _unpack(archive: Path, inner: str, target: Path) -> None:
    unpacked = 0
    with tarfile.open(archive) as tar:
        for member in tar:
            path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
            # A leading dot marks both hidden files and "..", which would climb out of the target.
            unwanted = any(part.startswith(".") or "\\" in part or ":" in part for part in path.parts)
            if unwanted or not member.isfile() or not path.parent.is_relative_to(inner):
                continue
            unpacked += member.size
            if unpacked > MOST_UNPACKED_BYTES:
                raise InputError(f"the archive unpacks to more than {MOST_UNPACKED_BYTES >> 30} GiB")
            file = target / path.relative_to(inner)
            file.parent.mkdir(parents=True, exist_ok=True)
            source = tar.extractfile(member)
            assert source is not None
            with file.open("wb") as sink:
                shutil.copyfileobj(source, sink)
