"""Saving the page's result: the model and report that `fit` makes of the table, and sorted copies."""

import logging
import threading
from itertools import count
from pathlib import Path
from typing import Any

from scenejax.apps.fit import FitStudy
from scenejax.apps.label.learner import Learner
from scenejax.apps.label.session import Session
from scenejax.apps.label.table import NO_CLASS
from scenejax.apps.output_folder import SortedCopies
from scenejax.apps.runs.protocol import Protocol
from scenejax.data.images.bands import Bands
from scenejax.data.sources import load as load_data
from scenejax.errors import InputError
from scenejax.model.storage import load
from scenejax.runtime.messages import in_words

_SHOWN = ("accuracy", "images", "estimated_by")
_log = logging.getLogger(__name__)


class Finishing:
    """Runs `save_model` and `sort_copies` in a thread. `state` is JSON, and is replaced whole."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._lock = learner, threading.Lock()
        self.state: dict[str, Any] = {}

    def start(self, sort: bool) -> None:
        if len(self._learner.session.snapshot().classes) < 2:
            raise InputError("A model needs at least two classes. Add them first.")
        with self._lock:
            if "activity" not in self.state:
                self.state = {"activity": "Training and testing the model"}
                threading.Thread(target=self._finish, args=(sort,), daemon=True).start()

    def _finish(self, sort: bool) -> None:
        session = self._learner.session
        done: dict[str, Any] = {}
        self._learner.may_work.clear()
        try:
            run, copies = _free_names(session.table.path)
            results = save_model(session, run, self._learner.bands)
            test = {name: results["test"].get(name) for name in _SHOWN} if "test" in results else None
            done = {"run": str(run), "test": test}
            _log.info("Model:  %s\nReport: %s", run / "model", run / "report.html")
            if sort:
                self.state = {"activity": "Copying the images into class folders"}
                done |= {"sorted": str(copies), **sort_copies(session, run, copies)}
                _log.info("Sorted copies: %s", copies)
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                _log.exception("Finishing failed.")
            done["error"] = in_words(error)
        self.state = done
        self._learner.may_work.set()


def _free_names(table: Path) -> tuple[Path, Path]:
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    pairs = ([table.with_name(f"{table.stem}-{kind}{end}") for kind in ("run", "sorted")] for end in endings)
    return next((run, copies) for run, copies in pairs if not run.exists() and not copies.exists())


def save_model(session: Session, folder: Path, bands: Bands | None) -> dict[str, Any]:
    """As `scenejax fit TABLE --skip-unreadable`, with the page's classes."""
    session.refresh()
    protocol = Protocol(str(session.table.path), validation=0, skip_unreadable=True, bands=bands)
    return FitStudy(0, protocol, classes=session.snapshot().classes, about=session.about).run(folder)


def sort_copies(session: Session, run: Path, folder: Path) -> dict[str, int]:
    """An image goes by the user's word if it has one, and otherwise by the model's guess."""
    model, now = load(run), session.snapshot()
    marks = dict(zip(map(str, now.files), now.marks, strict=True))
    data = load_data(session.table.path, preparation=model.preparation, skip_unreadable=True)
    assert data.files is not None
    answers, copies = model.assess(data), SortedCopies(folder, sorted({*model.classes, *now.classes}))
    counts = {"copied": 0, "unsure": 0}
    for file, guess, is_unsure in zip(data.files, answers.labels, answers.unsure.tolist(), strict=True):
        if (mark := marks.get(file)) is not None:
            is_unsure = not mark.label and (is_unsure or mark.status == NO_CLASS)
            copies.add(Path(file), None if mark.status == NO_CLASS else mark.label or guess, is_unsure)
            counts = {"copied": counts["copied"] + 1, "unsure": counts["unsure"] + is_unsure}
    return counts
