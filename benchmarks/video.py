"""A smoothed timeline beside single frames, on clips made from 15-Scene's test images.

Each shot pans across one image for ten seconds. For about three of them the picture fades into a spoiled one:
a strong degradation in one clip, and in the other something out of focus that covers the lens. The score is
the share of the clip's seconds that get the right label.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import jax
import numpy as np

import scenejax as sj
from benchmarks.measure import Row, timed

SHOTS, SECONDS, RATE, SIDE = 45, 10, 5, 192
SPOILERS = ("blur", "haze", "snow", "low_light", "jpeg")


def write_clip(path: Path, shots: sj.Data, spoiled: list[np.ndarray]) -> None:
    random = np.random.default_rng(0)
    times = np.arange(SECONDS * RATE) / RATE
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=RATE)
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = SIDE, SIDE, 1_000_000
        for shot, image in enumerate(shots.stored().astype(np.float32)):
            shares = np.clip(2.2 - np.abs(times - random.uniform(0, SECONDS)), 0, 1)
            for at, share in zip(np.linspace(0, 256 - SIDE, len(times)).astype(int), shares, strict=True):
                frame = (image + share * (spoiled[shot % len(spoiled)][shot] - image))[
                    32 : 32 + SIDE, at : at + SIDE, 0
                ]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.astype(np.uint8), "gray")))
        container.mux(stream.encode())


def run(demo: bool) -> Iterator[Row]:
    train, validation, test = sj.data.split(sj.data.load("demo" if demo else "15scene", 256))
    method: str | sj.Stage = sj.chain(sj.DCNN(steps=200, size=32), sj.ELM()) if demo else "auto"
    model = sj.train(jax.random.key(0), train.join(validation), method).model
    shots = test.sample(SHOTS).take(np.random.default_rng(0).permutation(SHOTS))
    moments = np.arange(0.05, SHOTS * SECONDS, 0.1)
    truth = np.array(shots.classes)[shots.labels[(moments // SECONDS).astype(int)]]

    def accuracy(clip: Path, smooth: bool) -> float:
        segments = sj.timeline(model, clip, smooth=smooth)
        which = np.searchsorted([segment.start for segment in segments], moments) - 1
        return float(np.mean(np.array([segment.label for segment in segments])[which] == truth))

    clips = {
        "degraded": [sj.data.simulate(shots, name, 1).stored() for name in SPOILERS],
        "covered": [sj.data.degrade(shots, 64).stored()[::-1]],
    }
    for name, spoiled in clips.items():
        with tempfile.TemporaryDirectory() as folder:
            write_clip(clip := Path(folder, "clip.mp4"), shots, spoiled)
            (theirs, single), (ours, smoothed) = (timed(partial(accuracy, clip, s)) for s in (False, True))
        yield Row(
            f"{SHOTS} shots, partly {name}", "single frames", ours, theirs, "accuracy", smoothed, single
        )
