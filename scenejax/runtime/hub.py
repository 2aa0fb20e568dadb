"""Finding a weight file: on the Hugging Face hub, or where the user keeps it."""

import logging
import os
from pathlib import Path

from scenejax.errors import InputError

_FILE = "model.safetensors"
_ADDRESS = "https://huggingface.co/{}/resolve/{}/{}"
_STATED_BYTES = 2**27


def weight_file(name: str, repository: str, revision: str, local: str | os.PathLike | None) -> Path:
    """`local` or `SCENEJAX_WEIGHTS` if either is set, and else a download that the hub's cache keeps.

    `local` is the file, or a folder with `NAME.safetensors`, `NAME/model.safetensors` or `model.safetensors`.
    """
    if not (place := _own_place(local)):
        return _download(f"the weights of {name}", repository, revision, _FILE, f"{name}.safetensors")
    for path in (place, place / f"{name}.safetensors", place / name / _FILE, place / _FILE):
        if path.is_file():
            return path
    target = place if place.suffix == ".safetensors" else place / f"{name}.safetensors"
    address = _ADDRESS.format(repository, revision, _FILE)
    raise InputError(f"There are no weights for {name} at {place}. Download {address} as {target}.")


def file_beside_weights(
    file: str, name: str, repository: str, revision: str, local: str | os.PathLike | None
) -> Path:
    """Another file of the same repository. Where the user keeps the weights, it lies in their folder."""
    if not _own_place(local):
        return _download(f"the {file} of {name}", repository, revision, file, file)
    if not (path := weight_file(name, repository, revision, local).with_name(file)).is_file():
        raise InputError(
            f"{name} needs {path}. Download {_ADDRESS.format(repository, revision, file)} there."
        )
    return path


def _own_place(local: str | os.PathLike | None) -> Path | None:
    place = local or os.environ.get("SCENEJAX_WEIGHTS")
    return Path(place).expanduser() if place else None


def _download(what: str, repository: str, revision: str, file: str, own_name: str) -> Path:
    import huggingface_hub as hub  # Slow to import, and a saved model does not need it.

    try:
        if not hub.try_to_load_from_cache(repository, file, revision=revision):
            size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, file, revision=revision)).size or 0
            if size > _STATED_BYTES:
                logging.getLogger(__name__).warning("Downloading %s, once: %d MiB.", what, size >> 20)
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The hub client passes on the errors of several HTTP libraries.
        raise InputError(
            f"Cannot download {what} ({type(error).__name__}). Check the network, or fetch "
            f"{_ADDRESS.format(repository, revision, file)} elsewhere, save it as FOLDER/{own_name} and set "
            "SCENEJAX_WEIGHTS=FOLDER."
        ) from error
