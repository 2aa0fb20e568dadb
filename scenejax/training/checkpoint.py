"""The last finished epoch of one training, so that it can go on after a kill."""

import json
from pathlib import Path
from typing import Any

from jaxtyping import PyTree

from scenejax.runtime.array_store import read_arrays, write_arrays
from scenejax.runtime.atomic import recover, replacing_folder, write_json


def write_checkpoint(folder: Path, arrays: PyTree, facts: Any) -> None:
    with replacing_folder(folder) as draft:
        write_json(
            draft / "checkpoint.json", {"layout": write_arrays(draft / "arrays", arrays), "facts": facts}
        )


def read_checkpoint(folder: Path) -> tuple[PyTree, Any] | None:
    """What was written last, or `None` if it is missing or damaged: training then starts again."""
    recover(folder)
    try:
        saved = json.loads((folder / "checkpoint.json").read_bytes())
        return read_arrays(folder / "arrays", saved["layout"]), saved["facts"]
    except (FileNotFoundError, ValueError, KeyError):
        return None
