"""The backbones by name, and running a range of one's blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from scenejax.methods.pretrained.trunks.convolutional import densenet, resnet, vgg16
from scenejax.methods.pretrained.trunks.siglip import Reader, image_tower, tower_reader
from scenejax.methods.pretrained.trunks.transformers import swin, vit
from scenejax.ops.resample import resize

SIGLIP = "siglip2_base"
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CENTRED = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)


@dataclass(frozen=True, eq=False)
class Trunk:
    """A network without its classifier.

    Attributes:
        blocks: Each takes the one before's output. Weights are a list with one entry for each.
        repository, revision: Where its weights are on the Hugging Face hub.
        gigaflops: Its arithmetic for one image of 224 × 224.
        multiple: Its input's side must be a multiple of this.
        normalisation: The mean and the deviation of red, green and blue.
        has_class_token: Its outputs are tokens, the first of which stands for the image. Otherwise, maps.
            SigLIP's last block alone gives such tokens.
        renamed: Makes a reader of its file take timm's names for the tensors.
    """

    blocks: tuple[nn.Module, ...]
    repository: str
    revision: str
    gigaflops: float
    multiple: int = 32
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] = _IMAGENET
    has_class_token: bool = False
    renamed: Callable[[Reader], Reader] = lambda read: read

    @property
    def widths(self) -> list[int]:
        """The channels that each block gives."""
        return [block.width for block in self.blocks]

    def prepare(self, images: Float[Array, "n h w c"], size: int) -> Float[Array, "n size size 3"]:
        """Resizes and normalises grey or RGB images."""
        mean, deviation = np.array(self.normalisation, np.float32)[:, None, None, None]
        return (jnp.clip(resize(images, size, size), 0, 1) - mean) / deviation

    def run(self, weights: Sequence[PyTree], x: Array, start: int = 0) -> list[Array]:
        """`x`, then the output of each block from `start` on that `weights` has an entry for."""
        outputs = [x]
        for block, params in zip(self.blocks[start:], weights, strict=False):
            outputs.append(block.apply({"params": params}, outputs[-1]))
        return outputs

    def positions(self, output: Array) -> Float[Array, "n positions c"]:
        """A block's output for each place in the image."""
        return output[:, 1:] if output.ndim == 3 else output.reshape(len(output), -1, output.shape[-1])


TRUNKS = {
    "densenet201": Trunk(
        densenet((6, 12, 48, 32)),
        "timm/densenet201.tv_in1k",
        "8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
        gigaflops=8.6,
    ),
    "vgg16": Trunk(vgg16(), "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", gigaflops=31),
    "resnet18": Trunk(
        resnet((2, 2, 2, 2), bottleneck=False),
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        gigaflops=3.6,
    ),
    "resnet50": Trunk(
        resnet((3, 4, 6, 3), bottleneck=True),
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        gigaflops=8.2,
    ),
    "vit_b16": Trunk(
        vit(768, 16, scaled=False),
        "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
        "063c6c38a5d8510b2e57df480445e94b231dad2c",
        gigaflops=35,
        multiple=16,
        normalisation=_CENTRED,
        has_class_token=True,
    ),
    "swin_t": Trunk(
        swin((2, 2, 6, 2)),
        "timm/swin_tiny_patch4_window7_224.ms_in1k",
        "4cc3a7275b50b53a7bec45f32c236ebe64227cff",
        gigaflops=9,
        multiple=224,
    ),
    "dinov2_small": Trunk(
        vit(384, 14, scaled=True),
        "timm/vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        gigaflops=12,
        multiple=14,
        has_class_token=True,
    ),
    "dinov2_base": Trunk(
        vit(768, 14, scaled=True),
        "timm/vit_base_patch14_dinov2.lvd142m",
        "4685c99dabffe5affac90bd99dbffd25801ae58d",
        gigaflops=46,
        multiple=14,
        has_class_token=True,
    ),
    SIGLIP: Trunk(
        image_tower(),
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        gigaflops=35,
        multiple=16,
        normalisation=_CENTRED,
        has_class_token=True,
        renamed=partial(tower_reader, "vision_model"),
    ),
}
