"""Restoring filters in OpenCV, on 8-bit colour images."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np


def on_luma(restore: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    planes[..., 0] = restore(planes[..., 0])
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


def bilateral(image: np.ndarray) -> np.ndarray:
    return cv2.bilateralFilter(image, 7, 0.2 * 255, 1.5)


def clahe(image: np.ndarray) -> np.ndarray:
    return on_luma(cv2.createCLAHE(3, (8, 8)).apply, image)


def dehaze(image: np.ndarray) -> np.ndarray:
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
