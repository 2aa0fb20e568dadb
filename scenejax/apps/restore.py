"""Writing restored copies of image files, at their own size or larger."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from scenejax.apps.files import named_files
from scenejax.data.images.cache import read_each
from scenejax.data.images.decoding import Preparation, read_header, read_image
from scenejax.data.images.memory_budget import reserved
from scenejax.data.images.opening import MOST_PIXELS
from scenejax.data.labels.folders import is_video
from scenejax.errors import InputError
from scenejax.methods.restore.super_resolution import PHOTO_TILE, SuperResolver, no_images
from scenejax.model.fitted import Model, fit
from scenejax.model.storage import load, save
from scenejax.ops.pixels import from_uint8, to_uint8
from scenejax.recipes.restorers import SearchedSRCNN, restorer, restorers
from scenejax.runtime.atomic import replacing_file
from scenejax.runtime.cache import cached_folder, fingerprint
from scenejax.stages.compose import Chain, chain
from scenejax.stages.registry import to_json

_USUAL_SCALE = 2
_BYTES_A_PIXEL = 48


def restore_files(
    paths: Sequence[str], out: Path, method: str, scale: int | None, overwrite: bool = False
) -> tuple[int, list[str]]:
    """Enlarges each image by bicubic and restores it. Returns the number written, and the faults."""
    files = [named for named in named_files(paths) if not is_video(named.file) or named.given in paths]
    targets = _targets([named.inner for named in files], out)
    inputs = {named.file.resolve() for named in files}
    for target in targets:
        if target.resolve() in inputs:
            raise InputError(f"{target} is an input, and would be overwritten. Choose another folder.")
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists. Choose another folder, or add --overwrite.")
    model, factor = _restorer(method, scale)
    restore = jax.jit(lambda state, pixels: to_uint8(model.pipeline.apply(state, from_uint8(pixels))))
    state = jax.device_put(model.state)

    def write(index: int) -> None:
        width, height, _ = read_header(files[index].file)
        if (enlarged := width * height * factor**2) > MOST_PIXELS:
            raise InputError(
                f"{files[index].file}: enlarged, it would have more than {MOST_PIXELS // 10**6} megapixels"
            )
        with reserved(_BYTES_A_PIXEL * enlarged):
            write_restored(index)

    def write_restored(index: int) -> None:
        image = read_image(files[index].file, None, model.preparation.bands, model.preparation.scale)
        image = image.resize((factor * image.width, factor * image.height), Image.Resampling.BICUBIC)
        pixels = np.asarray(restore(state, np.atleast_3d(np.asarray(image))[None]))[0]
        with replacing_file(targets[index], binary=True) as file:
            Image.fromarray(pixels[..., 0] if image.mode == "L" else pixels).save(
                file, "png", compress_level=3
            )

    faults = [str(result) for result in read_each(write, len(files), "Restoring") if result]
    return len(files) - len(faults), faults


def _targets(names: list[Path], out: Path) -> list[Path]:
    """Files that would get one name are numbered."""
    seen: Counter[str] = Counter()
    targets = []
    for name in names:
        stem = str(name.parent / name.stem)
        while (count := seen[stem.casefold()]) > 0:
            seen[stem.casefold()] += 1
            stem = f"{stem}-{count + 1}"
        seen[stem.casefold()] += 1
        targets.append(out / f"{stem}.png")
    return targets


def _restorer(method: str, scale: int | None) -> tuple[Model, int]:
    """The fitted restorer, and how much to enlarge."""
    if method.lower() not in restorers() and Path(method).is_dir():
        whole = load(method)
        name, stage = whole.pipeline.parts[0]
        if not stage.makes_images:
            raise InputError(f"The model in {method} does not begin with a restorer.")
        model = Model(Chain(((name, stage),)), {name: whole.state[name]}, (), whole.preparation)
        return model, scale or int(getattr(stage, "scale", 1))
    stage = restorer(method.lower(), max(scale or _USUAL_SCALE, 2), "sample_photos")
    if not isinstance(stage, SuperResolver | SearchedSRCNN):
        usual = _USUAL_SCALE if method.lower() == "bicubic" else 1
        return Model(chain(stage), {"0": {}}, (), Preparation(PHOTO_TILE, 1)), scale or usual

    def build(folder: Path) -> None:
        logging.getLogger(__name__).info(
            "Training %s on sample photos. This happens once for each scale.", method
        )
        save(fit(jax.random.key(0), stage, no_images()), folder / "model")

    return load(cached_folder("restorers", fingerprint(to_json(stage)), build)), scale or _USUAL_SCALE
