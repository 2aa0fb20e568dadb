"""Finding a weight file: on the Hugging Face hub, or where the user keeps it."""

import os
from pathlib import Path

from scenejax.errors import InputError

_FILE = "model.safetensors"


def weight_file(name: str, repository: str, revision: str, local: str | os.PathLike | None) -> Path:
    """`local` or `SCENEJAX_WEIGHTS` if either is set, and else a download that the hub's cache keeps.

    `local` is the file, or a folder with `NAME.safetensors`, `NAME/model.safetensors` or `model.safetensors`.
    """
    address = f"https://huggingface.co/{repository}/resolve/{revision}/{_FILE}"
    if local := local or os.environ.get("SCENEJAX_WEIGHTS"):
        place = Path(local).expanduser()
        for path in (place, place / f"{name}.safetensors", place / name / _FILE, place / _FILE):
            if path.is_file():
                return path
        target = place if place.suffix == ".safetensors" else place / f"{name}.safetensors"
        raise InputError(f"There are no weights for {name} at {place}. Download {address} as {target}.")

    from huggingface_hub import hf_hub_download  # Slow to import, and a saved model does not need it.

    try:
        return Path(hf_hub_download(repository, _FILE, revision=revision))
    except Exception as error:  # The hub client passes on the errors of several HTTP libraries.
        raise InputError(
            f"Cannot download the weights of {name} ({type(error).__name__}). Check the network, or fetch "
            f"{address} elsewhere, save it as FOLDER/{name}.safetensors and set SCENEJAX_WEIGHTS=FOLDER."
        ) from error
