"""The SRCNN beside PyTorch, and the filters beside OpenCV, once warm, on 8-bit colour images."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
from PIL import Image
from skimage import data as photos

import scenejax as sj
from benchmarks.measure import Row, installed, median_seconds
from scenejax.runtime.threads import in_parallel


def peer_srcnn(stage: sj.SRCNN, state: dict) -> Callable[[np.ndarray], list[np.ndarray]]:
    """PyTorch spreads one image over the cores."""
    import torch

    from benchmarks.peers import networks

    network = networks.srcnn(stage).requires_grad_(False)
    for layer, name in zip(network[::2], ("extract", "map", "output"), strict=True):
        layer.weight.copy_(torch.tensor(state["params"][name]["kernel"]).permute(3, 2, 0, 1))
        layer.bias.copy_(torch.tensor(state["params"][name]["bias"]))
    weights = torch.tensor([0.299, 0.587, 0.114], device=networks.DEVICE) / 255

    @torch.inference_mode()
    def restore(image: np.ndarray) -> np.ndarray:
        pixels = torch.tensor(image, device=networks.DEVICE).float()
        luma = torch.nn.functional.pad(
            (pixels @ weights - 0.5)[None, None], [stage.net.margin] * 4, "replicate"
        )
        return (
            pixels.add_(network(luma)[0, 0, ..., None], alpha=255)
            .clamp_(0, 255)
            .round_()
            .byte()
            .cpu()
            .numpy()
        )

    return lambda images: [restore(image) for image in images]


def run(demo: bool) -> Iterator[Row]:
    photo = photos.astronaut()
    batch = np.stack([photo[8 * n : 8 * n + 256, 4 * n : 4 * n + 256] for n in range(32)])
    sets = {"32 images of 256×256": batch}
    if not demo:
        sets["one photo of 12 megapixels"] = np.asarray(Image.fromarray(photo).resize((4000, 3000)))[None]
    srcnn = sj.SRCNN(steps=20)
    state = srcnn.fit(jax.random.key(0), sj.Data.unlabelled(batch))[0]
    peers: list[tuple[sj.Stage, str, Callable]] = []
    if installed("torch"):
        peers.append((srcnn, "PyTorch", peer_srcnn(srcnn, state)))
    if installed("cv2"):
        from benchmarks.peers import filters

        pairs = (
            (sj.Bilateral(), filters.bilateral),
            (sj.CLAHE(), filters.clahe),
            (sj.Dehaze(), filters.dehaze),
        )
        peers += [(stage, "OpenCV", partial(in_parallel, peer)) for stage, peer in pairs]
    for stage, library, peer in peers:
        for name, images in sets.items():
            sides: list[Callable] = [
                stage.transform(state, sj.Data.unlabelled(images)).stored,
                partial(peer, images),
            ]
            apart = np.abs(np.subtract(*(side() for side in sides), dtype=np.float32)).mean()
            ours, theirs = median_seconds(*sides)
            yield Row(
                f"{type(stage).__name__}, {name}", library, ours, theirs, "mean levels apart", float(apart), 0
            )
