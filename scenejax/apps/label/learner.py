"""The page's background work: one thread reads the images, and another refits the model."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from scenejax.apps.label.advice import Advice, advise
from scenejax.apps.label.features import Features
from scenejax.apps.label.listing import keyframe_entries
from scenejax.apps.label.session import Session, Snapshot
from scenejax.data.dataset import Data
from scenejax.data.images.bands import Bands
from scenejax.data.images.cache import choose_preparation
from scenejax.data.images.deep_pixels import Scale
from scenejax.data.images.set_scale import scale_of
from scenejax.errors import InputError
from scenejax.recipes.few_labels import few_label_pipeline
from scenejax.runtime.messages import in_words
from scenejax.runtime.seeding import host_random
from scenejax.stages.compose import Chain

_FIRST_IMAGES, _MOST_IMAGES_AT_ONCE = 32, 256
_SECONDS_BETWEEN_LOOKS = 0.1
# New images alone start a refit only when there are this many times as many, since it slows the reading.
_GROWTH = 1.5
_LABELS_COMPARED = 10


class Change(NamedTuple):
    """The share of unlabelled images whose guess changed over the last so many labels."""

    share: float
    labels: int


class Learner:
    """Its attributes are replaced whole, so any thread may read them.

    Attributes:
        activity: What the reading thread is doing, in words. It is empty when all is read.
        problems: Why the reading or the refitting has stopped.
        order: The images in a random order. They are read in it, and offered in it until there is advice.
        may_work: Clear it to leave the cores to other work.
    """

    def __init__(self, session: Session, bands: Bands | None = None) -> None:
        self.session, self.bands, self.key = session, bands, jax.random.key(0)
        self.activity, self.fits = "Starting", 0
        self.problems: dict[str, str] = {}
        self.unreadable_videos: list[str] = []
        self.scale: Scale | None = None
        self.features: Features | None = None
        self.change: Change | None = None
        self.advice, self.order = Advice.empty(0), self._shuffled()
        self.may_work, self._stopped = threading.Event(), threading.Event()
        self._earlier: list[tuple[int, np.ndarray]] = []
        self._fitted: tuple[object, int] = (None, 0)
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._read, self._refit)]

    def start(self) -> None:
        self.may_work.set()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.may_work.set()
        for thread in self._threads:
            thread.join()

    def _shuffled(self) -> np.ndarray:
        return host_random(jax.random.fold_in(self.key, 1)).permutation(len(self.session.files))

    def _goes_on(self) -> bool:
        return self.may_work.wait() and not self._stopped.is_set()

    def _attempt(self, name: str, work: Callable[[], None]) -> None:
        """Labelling goes on whatever becomes of the model, so a failure is only shown."""
        try:
            work()
            self.problems = {other: text for other, text in self.problems.items() if other != name}
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                logging.getLogger(__name__).exception("The %s failed.", name)
            self.problems = self.problems | {name: f"The {name} has stopped. {in_words(error)}"}

    def _read(self) -> None:
        self._attempt("reading of videos", self._read_videos)
        self._attempt("reading of images", self._read_images)
        self.activity = ""

    def _read_videos(self) -> None:
        for number, video in enumerate(videos := self.session.videos, 1):
            if not self._goes_on():
                return
            self.activity = f"Taking frames from video {number} of {len(videos)}"
            try:
                frames = keyframe_entries(video, self.session.table.path)
            except (InputError, FileNotFoundError) as error:
                self.unreadable_videos = [*self.unreadable_videos, in_words(error)]
            else:
                self.session.add(frames)
                self.order = self._shuffled()

    def _read_images(self) -> None:
        self.activity = "Loading the network. The first time, this downloads 1.4 GiB"
        now, size = self.session.snapshot(), _FIRST_IMAGES
        if not now.files:
            return
        # As `fit` will read the table, so that it finds these features in the cache.
        pairs = sorted((file, mark.label) for file, mark in zip(now.files, now.marks, strict=True))
        files, labels = zip(*pairs, strict=True)
        self.scale = scale_of(files, labels, self.bands)
        prepare = choose_preparation(files, None, None, self.bands, self.scale)
        front = Chain(few_label_pipeline().parts[:-1])
        self.features = features = Features(self.key, front, now.files, prepare)
        self.activity = "Reading images"
        while features.is_waiting.any() and self._goes_on():
            marks, waiting = self.session.snapshot().marks, self.order[features.is_waiting[self.order]]
            labelled = [image for image in waiting.tolist() if marks[image].label][: size // 2]
            features.read(np.array([*dict.fromkeys([*labelled, *waiting[:size].tolist()])][:size]))
            size = min(max(size, int(features.is_ready.sum()) // 128 * 32), _MOST_IMAGES_AT_ONCE)

    def _refit(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS) and self._goes_on():
            if self.is_behind:
                assert self.features is not None
                now, data = self.session.snapshot(), self.features.data()
                self._attempt("model", partial(self._advise, now, data))
                self._fitted, self.fits = (now.version, len(data)), self.fits + 1

    @property
    def is_behind(self) -> bool:
        """Whether there is something that the advice does not take in yet."""
        if self.features is None or not (ready := int(self.features.is_ready.sum())):
            return False
        version, fitted = self._fitted
        has_grown = ready >= _GROWTH * fitted if self.activity else ready > fitted
        return has_grown or version != self.session.snapshot().version

    def _advise(self, now: Snapshot, data: Data) -> None:
        labels = sum(bool(mark.label) for mark in now.marks)
        head = few_label_pipeline(about=self.session.about, descriptions=now.classes, labels=labels).head
        advice = advise(self.key, head, data, now)
        self.change, self.advice = self._change(advice, now), advice

    def _change(self, advice: Advice, now: Snapshot) -> Change | None:
        if advice.classes != self.advice.classes:
            self._earlier = []
        count = sum(bool(mark.label) and not mark.is_held_out for mark in now.marks)
        older = [pair for pair in self._earlier if pair[0] <= count - _LABELS_COMPARED]
        recent = [pair for pair in self._earlier if count - _LABELS_COMPARED < pair[0] < count]
        self._earlier = [*older[-1:], *recent, (count, best := advice.guesses[:, 0].copy())]
        then, guesses = self._earlier[0]
        compared = (guesses >= 0) & np.array([not mark.label for mark in now.marks])
        if then == count or not compared.any():
            return None
        return Change(float((guesses != best)[compared].mean()), count - then)
