import os
import sqlite3
from contextlib import closing

import pytest

import scenejax as sj
from scenejax.runtime import cache
from scenejax.runtime.cache import cache_folder, cache_sizes, cached_folder, clear_cache
from scenejax.runtime.row_store import RowStore

NAME, OTHER = "0123456789abcdef01234567", "f" * 24
PROGRAM = f"compiled/jit_f-{'0' * 64}-cache"
USERS_FILES = [
    "images/forest/a.jpg",
    f"images/{OTHER}/a.jpg",
    f"images/{OTHER}.lock",
    "images/pixels",
    "features/table.sqlite",
    f"features/{OTHER}.sqlite",
    "sets/demo/forest/a.jpg",
    "sets/demo.lock",
    "keyframes/clip_mp4/000000.00s.jpg",
    "restorers/mine/model/model.json",
    "compiled/notes-cache",
]
UNMARKED_ENTRIES = [
    f"images/{NAME}/pixels",
    f"images/{NAME}/facts.json",
    f"images/.{NAME}.draft-0123abcd/pixels",
    f"keyframes/{NAME}/000002.00s.jpg",
    f"restorers/{NAME}/model/model.json",
    *(f"{kind}/{NAME}.lock" for kind in ("images", "keyframes", "restorers")),
    PROGRAM,
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path))
    return tmp_path


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("" if name.endswith(".lock") else "content")


def make_unmarked_cache(root):
    """As release 0.2.0 left it."""
    make(root, UNMARKED_ENTRIES)
    (root / "features").mkdir(exist_ok=True)
    with closing(sqlite3.connect(root / f"features/{NAME}.sqlite")) as database, database:
        database.execute("PRAGMA page_size = 16384")
        database.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, value BLOB)")
        database.execute("INSERT INTO rows VALUES (?, ?)", (b"key", b"value"))


def files(root):
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


def build(folder):
    (folder / "built").write_text("content")


def test_clearing_a_project_folder_deletes_only_our_entries(root):
    make(root, USERS_FILES)
    assert sum(cache_sizes().values()) == 0
    make_unmarked_cache(root)
    for kind, name in (("sets", "demo"), ("images", OTHER), ("restorers", "mine")):
        assert files(cached_folder(kind, name, build)) == {"built"}
    build(cache_folder("sets", "partial"))
    RowStore("table").put({b"key": b"value"})
    assert all(cache_sizes().values())
    clear_cache()
    assert files(root) == set(USERS_FILES)


def test_an_unmarked_cache_is_used_and_cleared(root):
    make_unmarked_cache(root)
    make(root, ["sets/demo/forest/a.jpg", "sets/demo.lock"])
    for kind, name in (("sets", "demo"), ("images", NAME), ("keyframes", NAME), ("restorers", NAME)):
        assert cached_folder(kind, name, build) == root / kind / name
    assert RowStore(NAME).get([b"key"]) == {b"key": b"value"}
    clear_cache()
    assert not files(root)


def test_a_lone_set_of_the_users_is_neither_used_nor_deleted(root):
    make(root, ["sets/demo/forest/a.jpg"])
    assert files(cached_folder("sets", "demo", build)) == {"built"}
    clear_cache()
    assert files(root) == {"sets/demo/forest/a.jpg"}


def test_a_cache_that_cannot_be_made_stops_nothing(tmp_path, stripes_folder, stripes, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "file/cache"))
    assert sj.data.split(sj.data.load(stripes_folder))[0].digest == stripes[0].digest
    RowStore("table").put({b"key": b"value"})
    assert RowStore("table").get([b"key"]) == {b"key": b"value"}
    assert sum(cache_sizes().values()) == 0


def test_a_read_only_cache_is_still_read(root, monkeypatch):
    kept, before, access = cached_folder("sets", "kept", build), files(root), os.access
    monkeypatch.setattr(cache.os, "access", lambda at, mode: root not in at.parents and access(at, mode))
    assert cached_folder("sets", "kept", build) == kept
    assert files(cached_folder("sets", "new", build)) == {"built"}
    assert files(root) == before


def test_a_damaged_compiled_program_is_replaced(tmp_path, python):
    program = """
import pathlib, sys, jax, scenejax as sj
sj.enable_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
def is_hit():
    events.clear(), jax.clear_caches()
    assert jax.jit(lambda x: x + 1)(1) == 2
    return any(name.endswith("cache_hits") for name in events)
is_hit()
for entry in pathlib.Path(sys.argv[1]).iterdir():
    entry.write_bytes(entry.read_bytes()[:50])
print(is_hit(), is_hit())
"""
    process = python("-c", program, tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path))
    assert process.stdout == "False True\n" and "Warning" not in process.stderr, process.stderr
