"""What all work that writes a run folder has in common: its settings, its lock, and its two result files."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

import jax

from scenejax.errors import InputError
from scenejax.runtime.atomic import write_json, write_text
from scenejax.runtime.hosts import from_first, is_first_host
from scenejax.runtime.run_folder import claim, read_json
from scenejax.runtime.threads import cores

Results = dict[str, Any]
# The results, with their "seconds", and what makes the page from them.
Outcome = tuple[Results, Callable[[Results], str]]


def hardware() -> str:
    return f"{cores()} cores, {jax.device_count()} × {jax.devices()[0].device_kind}"


@dataclass(frozen=True)
class Experiment:
    """Everything that decides a result. `seed` chooses the split, and all that is random in training."""

    spans_hosts: ClassVar[bool] = False

    seed: int = 0

    def run(self, workdir: str | os.PathLike) -> Results:
        """Writes a run folder, or goes on with it, and returns the content of its `results.json`."""
        raise NotImplementedError

    def summary(self, results: Results) -> str:
        """The closing table."""
        raise NotImplementedError

    def _unset(self) -> list[str]:
        """The options, here and for the data, that are off unless they are given."""
        owners = {"": self} | {f"{name}.": value for name, value in vars(self).items() if name == "data"}
        return [path + f.name for path, owner in owners.items() for f in fields(owner) if f.default is None]

    def in_run_folder(
        self,
        workdir: str | os.PathLike,
        digests: dict[str, Any],
        work: Callable[[Path], Outcome],
        began: float,
        image_changes: Sequence[str] = (),
    ) -> Results:
        """Does `work` unless it is done. `digests` stand for the data, whose loading `began` then.

        `image_changes` says in words how the data differs from that of an earlier run in the folder.
        """
        if jax.process_count() > 1 and not self.spans_hosts:
            raise InputError(
                "Only the two-stage search is spread over hosts. Run this one as a single process."
            )
        settings = {"study": type(self).__name__, **asdict(self), "digests": digests}
        with claim(workdir, "config.json", settings, image_changes, self._unset()) as folder:
            if from_first((folder / "results.json").exists):
                logging.getLogger(__name__).info("This run had already finished.")
                return from_first(lambda: read_json(folder / "results.json"))
            loading = time.monotonic() - began
            results, page = work(folder)
            results["seconds"] += loading
            results["hardware"] = hardware()
            if is_first_host():
                write_text(folder / "report.html", page(results))
                write_json(folder / "results.json", results)
            return results
