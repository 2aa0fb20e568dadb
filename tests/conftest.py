import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import scenejax as sj
from scenejax.methods.pretrained.weights import find_weights

ROOT = Path(__file__).parent.parent

jax.config.update("jax_default_matmul_precision", "highest")


@pytest.fixture(scope="session")
def write_classes():
    """Writes noisy stripes, whose direction is the class."""

    def write(root, classes=("across", "down", "slant"), count=20, size=24, colour=False, seed=0):
        random = np.random.default_rng(seed)
        y, x = np.mgrid[:size, :size]
        for label, name in enumerate(classes):
            (root / name).mkdir(parents=True)
            along = (y, x, x + y, x - y)[label]
            for number in range(count):
                stripes = np.sin(along * random.uniform(0.6, 0.9) + random.uniform(0, 6))[..., None]
                pixels = 128 + 50 * stripes + random.normal(0, 15, (size, size, 3 if colour else 1))
                image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8).squeeze())
                image.save(root / name / f"{number:02}.png")
        return root

    return write


@pytest.fixture(scope="session")
def stripes_folder(tmp_path_factory, write_classes):
    return write_classes(tmp_path_factory.mktemp("stripes"), count=30)


@pytest.fixture(scope="session")
def stripes(stripes_folder, private_cache):
    """Training, validation and test images."""
    return sj.data.split(sj.data.load(stripes_folder))


@pytest.fixture(scope="session")
def demo(private_cache):
    return sj.data.split(sj.data.load("demo"))


@pytest.fixture(scope="session")
def scenes(private_cache):
    if not os.environ.get("SCENEJAX_DATA"):
        pytest.skip("SCENEJAX_DATA is unset; it names the folder that holds 15scene")
    if not Path(os.environ["SCENEJAX_DATA"], "15scene").is_dir():
        pytest.skip("SCENEJAX_DATA holds no 15scene")
    return sj.data.load("15scene")


@pytest.fixture(scope="session")
def python():
    """Runs Python in the checkout, as a user would."""

    def run(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def hub_weights():
    """The path of a backbone's real weights. The test skips if they cannot be had."""

    def find(name):
        try:
            return find_weights(name, None)
        except sj.InputError as error:
            pytest.skip(f"the Hugging Face hub cannot be reached: {error}")

    return find


@pytest.fixture(scope="session")
def write_video():
    """Writes frames at five a second. `rotation` is the flag by which a player turns them anticlockwise."""

    av = pytest.importorskip("av")

    def write(path, frames, rotation=0, mirror=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            stream = container.add_stream("mpeg4", rate=5)
            codec = stream.codec_context
            codec.height, codec.width, codec.bit_rate = *frames[0].shape[:2], 2_000_000
            if rotation or mirror:
                stream.set_display_rotation(rotation, hflip=mirror)
            for pixels in frames:
                container.mux(stream.encode(av.VideoFrame.from_image(Image.fromarray(pixels))))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def lowered():
    """The text of a function's program for CUDA and TPU."""

    def lower(function, *arguments):
        return jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()

    return lower
