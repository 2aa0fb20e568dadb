"""The SRCNN beside PyTorch, and the filters beside OpenCV, once warm, on 8-bit colour images."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import jax
import numpy as np
import torch
from skimage import data as photos

import scenejax as sj
from benchmarks.measure import Row, median_seconds
from scenejax.runtime.threads import in_parallel


def on_luma(restore: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    planes[..., 0] = restore(planes[..., 0])
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


def peer_srcnn(state: dict) -> Callable[[np.ndarray], np.ndarray]:
    layers = [
        (
            torch.tensor(layer["kernel"]).permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last),
            torch.tensor(layer["bias"]),
        )
        for layer in map(state["params"].get, ("extract", "map", "output"))
    ]

    @torch.inference_mode()
    def restore(luma: np.ndarray) -> np.ndarray:
        x = torch.tensor(luma)[None, None] / 255
        y = torch.nn.functional.pad(x - 0.5, (6, 6, 6, 6), "replicate")
        for layer in layers[:2]:
            y = torch.conv2d(y, *layer).relu_()
        return (x + torch.conv2d(y, *layers[2])).clamp(0, 1).mul(255).round().byte()[0, 0].numpy()

    return partial(on_luma, restore)


def peer_dehaze(image: np.ndarray) -> np.ndarray:
    def dark(x: np.ndarray) -> np.ndarray:
        red, green, blue = cv2.split(x)
        return cv2.erode(cv2.min(cv2.min(red, green), blue), np.ones((15, 15), np.uint8))

    x, stride, mean = image / np.float32(255), -(-max(image.shape) // 128), partial(cv2.blur, ksize=(21, 21))
    haziness = dark(image)[::stride, ::stride].ravel()
    air = x[::stride, ::stride].reshape(-1, 3)[np.argsort(haziness)[-max(len(haziness) // 1000, 1) :]].mean(0)
    guide = cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)
    small, rough = guide[::4, ::4], 1 - 0.95 * dark(x / air)[::4, ::4]
    slope = (mean(small * rough) - mean(small) * mean(rough)) / (mean(small**2) - mean(small) ** 2 + 1e-3)
    a, b = (cv2.resize(mean(each), guide.shape[::-1]) for each in (slope, mean(rough) - slope * mean(small)))
    return cv2.convertScaleAbs(
        np.maximum((x - air) / np.clip(a * guide + b, 0.1, 1)[..., None] + air, 0), alpha=255
    )


def one_by_one(peer: Callable, images: np.ndarray) -> list[np.ndarray]:
    return [peer(image) for image in images]


def run() -> Iterator[Row]:
    photo = photos.astronaut()
    batch = np.stack([photo[8 * n : 8 * n + 256, 4 * n : 4 * n + 256] for n in range(32)])
    sets = {
        "32 images of 256×256": batch,
        "one photo of 12 megapixels": cv2.resize(photo, (4000, 3000))[None],
    }
    srcnn = sj.SRCNN(steps=20)
    state = srcnn.fit(jax.random.key(0), sj.Data.unlabelled(batch))[0]
    peers: list[tuple[sj.Stage, str, Callable]] = [
        (srcnn, "PyTorch", peer_srcnn(state)),
        (sj.Bilateral(), "OpenCV", lambda image: cv2.bilateralFilter(image, 7, 0.2 * 255, 1.5)),
        (sj.CLAHE(), "OpenCV", partial(on_luma, lambda luma: cv2.createCLAHE(3, (8, 8)).apply(luma))),
        (sj.Dehaze(), "OpenCV", peer_dehaze),
    ]
    for stage, library, peer in peers:
        for name, images in sets.items():
            sides: list[Callable] = [
                stage.transform(state, sj.Data.unlabelled(images)).stored,
                # PyTorch spreads one image over the cores; OpenCV does better with a thread for each.
                partial(in_parallel if library == "OpenCV" else one_by_one, peer, images),
            ]
            apart = np.abs(np.subtract(*(side() for side in sides), dtype=np.float32)).mean()
            ours, theirs = median_seconds(*sides)
            yield Row(
                f"{type(stage).__name__}, {name}", library, ours, theirs, "mean levels apart", float(apart), 0
            )
