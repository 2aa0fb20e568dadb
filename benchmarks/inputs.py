"""What the benchmarks run on: 15-Scene and real weights, or with `--demo`, what needs no download."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import scenejax as sj
from scenejax.methods.pretrained.trunks.catalog import TRUNKS


def scenes(demo: bool, size: int) -> tuple[sj.Data, sj.Data, sj.Data]:
    """Training, validation and test images, in memory. 15-Scene is split 80/20, as in the MPSO paper."""
    train, validation, test = sj.data.split(
        sj.data.load("demo" if demo else "15scene", size), resplit=not demo
    )
    return train.cached(), validation.cached(), test.cached()


def timm_model(name: str, demo: bool) -> Any:
    """One of our backbones as timm has it. With `demo` its weights are random, and become ours too."""
    import timm
    from safetensors.torch import save_file

    trunk = TRUNKS[name]
    options = {"img_size": 224} if trunk.has_class_token else {}
    if not demo:
        return timm.create_model(
            f"hf_hub:{trunk.repository}@{trunk.revision}", pretrained=True, **options
        ).eval()
    model = timm.create_model(trunk.repository.removeprefix("timm/"), **options).eval()
    os.environ["SCENEJAX_WEIGHTS"] = folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    save_file(model.state_dict(), Path(folder, f"{name}.safetensors"))
    return model
