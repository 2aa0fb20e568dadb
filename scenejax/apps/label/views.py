"""What the page shows, as JSON. The user's word is always `label`, and the model's is always `guesses`."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np

from scenejax.apps.files import as_seen_from
from scenejax.apps.label.advice import LEAST_CHECKED, best_matches, similar_groups
from scenejax.apps.label.learner import Learner
from scenejax.apps.label.table import NO_CLASS, SKIPPED, Mark
from scenejax.data.dataset import Data
from scenejax.errors import InputError, printable
from scenejax.runtime.messages import in_words

Json = dict[str, Any]

_QUEUED, _FAULTS_SHOWN, _LONGEST_DESCRIPTION = 60, 50, 500


class View:
    """The labels and the advice at one moment."""

    def __init__(self, learner: Learner) -> None:
        # These come first, or the page could be told that older advice is the latest.
        self._activity, self._is_learning = learner.activity, learner.is_behind
        self._learner, self._now, self._advice = learner, learner.session.snapshot(), learner.advice
        self._faults = learner.features.faults if learner.features else {}
        # A class may have been renamed or removed since the model was fitted.
        self._names = [name if name in self._now.classes else "" for name in self._advice.classes] + [""]

    def _guessed(self) -> list[str]:
        best = np.array(self._names, object)[self._advice.guesses[:, 0]].tolist()
        return best + [""] * (len(self._now.files) - len(best))

    def images(self, numbers: Iterable[int]) -> list[Json]:
        folder, shown = self._learner.session.table.path.parent, []
        for number in numbers:
            if not 0 <= number < len(self._now.files):
                raise InputError("There is no such image. Reload the page.")
            rows = (part[number : number + 1].ravel().tolist() for part in self._advice[1:3])
            guesses = [[self._names[at], round(chance, 3)] for at, chance in zip(*rows, strict=True)]
            name, mark = printable(as_seen_from(folder, self._now.files[number])), self._now.marks[number]
            shown.append(
                {"id": number, "name": name, "label": mark.label, "status": mark.status}
                | {"guesses": [guess for guess in guesses if guess[0]]}
            )
        return shown

    def overview(self) -> Json:
        learner, now = self._learner, self._now
        marks, guessed = Counter(now.marks), self._guessed()
        labels, statuses = Counter[str](), Counter[str]()
        for mark, count in marks.items():
            labels[mark.label] += count
            statuses[mark.status] += count
        guesses = Counter(name for name, mark in zip(guessed, now.marks, strict=True) if _is_open(mark))
        random = learner.order.tolist()
        faults = [*learner.unreadable_videos, *self._faults.values()]
        return {
            "version": [*now.version, learner.fits],
            "table": printable(str(learner.session.table.path)),
            "images": len(now.files),
            "labelled": len(now.files) - labels[""],
            "classes": [
                {"name": name, "description": text, "labelled": labels[name], "guessed": guesses[name]}
                for name, text in now.classes.items()
            ],
            "statuses": {status: statuses[status] for status in (SKIPPED, NO_CLASS)},
            "asked": self._unseen(chain(self._advice.asked, random)),
            # From the other end, since the images that were read first have been picked over.
            "random": self._unseen(reversed(random)),
            "checked": sum(count for mark, count in marks.items() if mark.label and mark.is_held_out),
            "leastChecked": LEAST_CHECKED,
            "accuracy": self._advice.accuracy,
            "change": learner.change and learner.change._asdict(),
            "activity": self._activity,
            "read": int((~learner.features.is_waiting).sum()) if learner.features else 0,
            "isLearning": self._is_learning,
            "problems": list(learner.problems.values()),
            "restored": learner.session.table.restored,
            "unreadable": {"count": len(faults), "shown": list(map(printable, faults[:_FAULTS_SHOWN]))},
        }

    def _unseen(self, numbers: Iterable[int]) -> list[Json]:
        marks, faults = self._now.marks, self._faults
        fresh = (n for n in numbers if n < len(marks) and not marks[n].is_seen and n not in faults)
        return self.images(dict.fromkeys(islice(fresh, _QUEUED)))

    def grid(self, name: str | None, status: str | None) -> list[int]:
        """The images of a class, those with a status, or all. The least sure guesses come first."""
        marks, chances = self._now.marks, np.ones(len(self._now.files))
        chances[: len(self._advice.chances)] = np.where(
            self._advice.guesses[:, 0] < 0, 1, self._advice.chances[:, 0]
        )
        guessed, order = self._guessed(), np.argsort(chances, kind="stable").tolist()
        if status is not None:
            return [number for number in order if marks[number].status == status]
        order = [number for number in order if number not in self._faults]
        open_ones = [n for n in order if _is_open(marks[n]) and name in (None, guessed[n])]
        return open_ones + [n for n in order if not _is_open(marks[n]) and name in (None, marks[n].label)]

    def groups(self) -> list[Json]:
        features = self._features()
        unseen = features.take(np.array([not self._now.marks[n].is_seen for n in features.names], bool))
        found = similar_groups(self._learner.key, unseen)
        return [{"share": share, "images": self.images(numbers)} for share, numbers in found]

    def search(self, description: str) -> list[int]:
        return best_matches(self._features(), description.strip()[:_LONGEST_DESCRIPTION])

    def _features(self) -> Data:
        if self._learner.features is None or not self._learner.features.is_ready.any():
            raise InputError("No image has been read yet. This will work in a moment.")
        return self._learner.features.data()


def _is_open(mark: Mark) -> bool:
    """Whether the model's guess is all that is known."""
    return not mark.label and mark.status != NO_CLASS


def overview(learner: Learner) -> Json:
    """Looks for a spreadsheet's edits first. While the table cannot be read, its last state is shown."""
    problems = []
    try:
        learner.session.refresh()
    except (InputError, OSError) as error:
        problems.append(f"Labels cannot be saved until this is mended: {in_words(error)}")
    shown = View(learner).overview()
    return shown | {"problems": problems + shown["problems"]}
