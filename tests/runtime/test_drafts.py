import subprocess
import sys

import pytest

from scenejax.runtime import atomic
from scenejax.runtime.atomic import replacing_file, replacing_folder, write_text

WRITER = """
import sys
from pathlib import Path
from scenejax.runtime.atomic import replacing_file, replacing_folder
with replacing_file(Path(sys.argv[1], "file")), replacing_folder(Path(sys.argv[1], "folder")) as draft:
    (draft / "half").touch()
    print(flush=True)
    input()
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("killed", [True, False])
def test_the_next_writer_removes_drafts_only_if_their_writer_is_dead(tmp_path, killed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], **pipes) as writer:
        writer.stdout.readline()
        assert len(list(tmp_path.glob(".*.draft-*"))) == 2
        if killed:
            writer.kill()
            writer.wait()
        write_text(tmp_path / "file", "second")
        if not killed:
            writer.communicate(b"\n")
    assert names(tmp_path) == (["file"] if killed else ["file", "folder"])
    assert killed or (writer.returncode == 0 and names(tmp_path / "folder") == ["half"])


def test_two_writers_in_one_process_keep_their_drafts(tmp_path):
    with replacing_file(tmp_path / "file") as first:
        first.write("first")
        write_text(tmp_path / "file", "second")
    assert names(tmp_path) == ["file"] and (tmp_path / "file").read_text() == "first"


def test_a_draft_without_a_lock_goes_only_if_it_is_of_the_same_target(tmp_path):
    for name in (".model.draft-0123abcd", ".model.previous-0123abcd", "model"):
        (tmp_path / name).mkdir()
    (tmp_path / ".thesis.draft-20240101").write_text("mine")
    with replacing_folder(tmp_path / "model"):
        pass
    assert names(tmp_path) == [".thesis.draft-20240101", "model"]


def test_filling_a_large_folder_does_not_list_it_for_each_file(tmp_path, monkeypatch):
    listed, listdir = [], atomic.os.listdir
    monkeypatch.setattr(atomic, "_MOST_ENTRIES", 3)
    monkeypatch.setattr(atomic.os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    for number in range(20):
        write_text(tmp_path / str(number), "")
    assert len(listed) == 5
