"""The search's memory. A search is deterministic, so it resumes by running again and finding its answers."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scenejax.errors import InputError
from scenejax.runtime.atomic import write_json
from scenejax.runtime.hosts import from_first, is_first_host
from scenejax.runtime.run_folder import JOURNAL, read_json

FORMAT_VERSION = 1


class Journal:
    """Named results, each computed once and written to `folder` at once. With no folder, it is in memory."""

    def __init__(self, folder: Path | None) -> None:
        def read() -> dict[str, Any]:
            if folder is not None and (folder / JOURNAL).exists():
                return read_json(folder / JOURNAL)
            return {"format": FORMAT_VERSION, "seconds": 0, "entries": {}}

        self.folder, saved = folder if is_first_host() else None, from_first(read)
        if saved["format"] != FORMAT_VERSION:
            raise InputError(f"The journal in {folder} is from a newer scenejax. Upgrade scenejax.")
        self._entries: Any = saved["entries"]
        self._origin = time.monotonic() - float(saved["seconds"])

    @property
    def seconds(self) -> float:
        """The time spent on this search, over all its starts, less work that a kill threw away."""
        return time.monotonic() - self._origin

    def once(self, name: str, compute: Callable[[], Any]) -> Any:
        """The entry `name`, as JSON gives it back, whether it was computed now or before."""
        if name not in self._entries:
            self._entries[name] = json.loads(json.dumps(compute()))
            if self.folder is not None:
                content = {"format": FORMAT_VERSION, "seconds": self.seconds, "entries": self._entries}
                write_json(self.folder / JOURNAL, content)
        return self._entries[name]

    def decide(self, name: str, compute: Callable[[], Any]) -> Any:
        """As `once`, for what depends on the clock or the machine: all hosts take the first one's answer."""
        return self.once(name, lambda: from_first(compute))
