"""Sets whose standard split is a list of files for each part, as in MIT Indoor-67 and SUN397."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from scenejax.data.labels.cells import read_text
from scenejax.data.labels.folders import Entry, loose_files, media_files, subfolders
from scenejax.data.labels.spelling import letters

_SUN_LISTS = {"train": "Training_01.txt", "test": "Testing_01.txt"}


def read_partition(lists: Mapping[str, Path]) -> list[tuple[str, str]]:
    """Each listed path with its split."""
    return [
        (path, split)
        for split, file in lists.items()
        for path in sorted(line.strip().lstrip("/") for line in read_text(file).splitlines() if line.strip())
    ]


def is_filed_by_initial(folders: Sequence[Path]) -> bool:
    """Whether the layout is `a/abbey/`, `b/beach/`, and not classes that are letters, as in `a/a_01/`."""
    if len(folders) < 2 or any(len(folder.name) > 1 or any(loose_files(folder)) for folder in folders):
        return False
    names = [(folder.name.lower(), letters(sub.name)) for folder in folders for sub in subfolders(folder)]
    return all(name.startswith(initial) and len(name) > 2 for initial, name in names)


def list_by_initial(root: Path, top: Path) -> list[Entry]:
    """The class is the whole path below the letter, such as `church/indoor`. Partition 1 gives the split."""
    paths: Sequence[tuple[str, str | None]] = ()
    for place in (root, top, top.parent):
        for folder in (place, place / "Partitions"):
            lists = {split: folder / name for split, name in _SUN_LISTS.items()}
            if not paths and any(file.exists() for file in lists.values()):
                paths = read_partition(lists)
    paths = paths or [(file.relative_to(top).as_posix(), None) for file in media_files(top)]
    return [
        Entry(top / path, (top / path).relative_to(root).as_posix(), "/".join(path.split("/")[1:-1]), split)
        for path, split in paths
    ]
