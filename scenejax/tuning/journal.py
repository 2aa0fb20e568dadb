"""What a run has finished, kept on disk so that it can go on after a kill."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scenejax.errors import InputError
from scenejax.runtime.atomic import write_json
from scenejax.runtime.hosts import from_first, is_first_host
from scenejax.runtime.run_folder import JOURNAL, read_json

FORMAT_VERSION = 2


class Journal:
    """Named `entries` and a table of `trials`, written to `folder` at once. Without one, it is in memory."""

    def __init__(self, folder: Path | None) -> None:
        def read() -> dict[str, Any]:
            if folder is not None and (folder / JOURNAL).exists():
                return read_json(folder / JOURNAL)
            return {"format": FORMAT_VERSION, "seconds": 0, "entries": {}}

        self.folder, saved = folder if is_first_host() else None, from_first(read)
        if saved["format"] > FORMAT_VERSION:
            raise InputError(f"The journal in {folder} is from a newer scenejax. Upgrade scenejax.")
        self.entries: dict[str, Any] = saved["entries"]
        self.trials: list[dict[str, Any]] = saved.get("trials", [])
        self._origin = time.monotonic() - float(saved["seconds"])

    @property
    def seconds(self) -> float:
        """The time spent on this run, over all its starts, less work that a kill threw away."""
        return time.monotonic() - self._origin

    def once(self, name: str, compute: Callable[[], Any]) -> Any:
        """The entry `name`, as JSON gives it back, whether it was computed now or before."""
        if name not in self.entries:
            self.entries[name] = json.loads(json.dumps(compute()))
            self._write()
        return self.entries[name]

    def decide(self, name: str, compute: Callable[[], Any]) -> Any:
        """As `once`, for what depends on the clock or the machine: all hosts take the first one's answer."""
        return self.once(name, lambda: from_first(compute))

    def add_trials(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Stores all the rows or none, and returns them as JSON gives them back."""
        self.trials += (rows := json.loads(json.dumps(rows)))
        self._write()
        return rows

    def _write(self) -> None:
        if self.folder is not None:
            content = {"seconds": self.seconds, "entries": self.entries, "trials": self.trials}
            write_json(self.folder / JOURNAL, {"format": FORMAT_VERSION, **content})
