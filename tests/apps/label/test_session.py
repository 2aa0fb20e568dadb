import errno
import os
import random

import pandas as pd
import pytest

import scenejax as sj
from scenejax.apps.label import table
from scenejax.apps.label.session import Session
from scenejax.apps.label.table import NO_CLASS, RANDOM_CHECK, SKIPPED, Mark
from scenejax.data.labels.tables import read_table


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(table, "_SECONDS_TO_SETTLE", 0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def session(pile, out):
    return Session(str(pile), out, "across,down: from top to bottom,slant")


def labels_in(out):
    return {entry.file.stem: entry.label for entry in read_table(out) if entry.label}


def test_each_action_is_on_disk_and_a_new_session_goes_on(session, pile, out):
    session.mark([0, 1], "Across ")
    session.mark([2], status=SKIPPED), session.mark([3], status=NO_CLASS)
    session.mark([20], "down", RANDOM_CHECK), session.add_class("empty")
    assert labels_in(out) == {"across_00": "across", "across_01": "across", "down_00": "down"}
    assert Session(str(pile), out).snapshot()[1:] == session.snapshot()[1:]
    assert session.snapshot().classes == {
        "across": "",
        "down": "from top to bottom",
        "slant": "",
        "empty": "",
    }
    data = sj.data.load(out)
    assert len(data) == 60 and data.names[data.splits == "test"].tolist() == ["pile/down_00.png"]


@pytest.mark.parametrize(
    ("separator", "ending", "encoding"),
    [(",", "\n", "utf-8"), (";", "\r\n", "cp1252"), ("\t", "\r\n", "utf-16")],
)
def test_a_users_table_keeps_its_title_columns_and_rows(pile, out, separator, ending, encoding):
    lines = [
        "My survey",
        "",
        "Site|File name|Class",
        '"café\nnorth"|pile/down_01.png|Down',
        "007|pile\\slant_02.png|",
    ]
    out.write_bytes(ending.join(lines).replace("|", separator).encode(encoding))
    Session(str(pile), out, "across,down").mark([1], "slant")
    read = pd.read_csv(out, sep=separator, skiprows=2, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    assert out.read_text("utf-8-sig").startswith("My survey\n\n") and len(read) == 60
    assert read.iloc[:2, :3].to_numpy().tolist() == [
        ["café\nnorth", "pile/down_01.png", "Down"],
        ["007", "pile\\slant_02.png", "slant"],
    ]


def test_a_table_without_a_header_is_continued(pile, out):
    out.write_text("pile/down_01.png,down\n")
    Session(str(pile), out).mark([1], "across")
    assert labels_in(out) == {"down_01": "down", "across_00": "across"}


def test_a_spreadsheets_edits_are_kept_even_from_an_older_copy(session, out):
    session.mark([0], "across")
    opened = out.read_text()
    session.mark([1, 2], "across")
    out.write_text(
        opened.replace("across_02.png,", "across_02.png,slant").replace("down_00.png,", "down_00.png,down")
    )
    session.mark([3], "across")
    mine = {"across_02": "slant", "down_00": "down"}
    assert labels_in(out) == {"across_00": "across", "across_01": "across", "across_03": "across", **mine}

    # In a fresh copy, a cleared label and a deleted row are meant.
    lines = out.read_text().replace("across_03.png,across", "across_03.png,").splitlines()
    out.write_text("\n".join(line for line in lines if "across_01" not in line))
    session.mark([4], "across")
    assert labels_in(out) == {"across_00": "across", "across_04": "across", **mine}
    assert "across_01" not in out.read_text() and session.table.restored == 1


def test_a_copy_from_before_the_page_started_loses_nothing(pile, out):
    out.write_text(opened := "path,label\npile/down_01.png,down\n")
    (session := Session(str(pile), out)).mark([5], "across")
    out.write_text(opened.replace(",down", ",slant"))
    session.refresh()
    assert labels_in(out) == {"down_01": "slant", "across_04": "across"} and len(read_table(out)) == 60


def test_a_full_disk_or_a_broken_table_changes_nothing_until_it_is_mended(session, out, monkeypatch):
    session.mark([0], "across")
    before = out.read_text()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        session.mark([1], "across")
    assert out.read_text() == before and session.snapshot().marks[1] == Mark()
    out.write_text(broken := before + "a,b,c,d,e\n")
    with pytest.raises(OSError, match="more cells"):
        session.mark([1], "across")
    assert out.read_text() == broken
    out.unlink()
    session.mark([1], "across")
    assert len(labels_in(out)) == 2


def test_two_sessions_share_a_table(session, pile, out):
    other = Session(str(pile), out)
    for image in range(6):
        (session, other)[image % 2].mark([image], "across")
    assert len(labels_in(out)) == 6


def test_classes_merge_and_an_old_name_still_arrives(session, out):
    session.mark([0], "across"), session.mark([20], "down")
    session.rename_class("down", "upright")
    merge = session.rename_class("across", "Upright")
    session.mark([21], "down")
    assert set(labels_in(out).values()) == {"upright"} and list(session.snapshot().classes) == [
        "upright",
        "slant",
    ]
    session.undo(merge)
    assert labels_in(out) == {"across_00": "across", "down_00": "upright", "down_01": "upright"}


@pytest.mark.parametrize("seed", range(3))
def test_undoing_any_actions_brings_back_each_earlier_state(session, pile, out, seed):
    draw, states = random.Random(seed), []
    for number in range(25):
        before, images = session.snapshot(), draw.sample(range(8), 3)
        name = draw.choice([*before.classes, f"new {number}"])
        if draw.random() < 0.3 and before.classes:
            action = session.rename_class(draw.choice(list(before.classes)), draw.choice([name, None]))
        else:
            action = session.mark(images, *draw.choice([(name,), (name, RANDOM_CHECK), ("", SKIPPED), ()]))
        states.append((action, before))
    assert Session(str(pile), out).snapshot().marks == session.snapshot().marks
    for action, before in reversed(states):
        session.undo(action)
        assert session.snapshot().marks == before.marks
        assert list(session.snapshot().classes.items()) == list(before.classes.items())


def test_names_stay_text_in_a_spreadsheet_and_come_back_whole(session, out):
    for image, name in enumerate(names := ["=1+1", "-1", 'say "a, b"', "森"]):
        session.mark([image], name)
    assert list(labels_in(out).values()) == names
    assert not pd.read_csv(out, dtype=str).label.dropna().str.startswith(("=", "-")).any()
    for name in ("a;b", "across,down", "['x']", "x" * 101):
        with pytest.raises(sj.InputError, match="class"):
            session.mark([9], name)
    assert len(labels_in(out)) == 4


def test_class_folders_are_labels_but_sorted_copies_are_not(tmp_path, pile):
    Session(str(tmp_path / "source"), tmp_path / "a.csv")
    (tmp_path / "source/.scenejax-output").touch()
    Session(str(tmp_path / "source"), tmp_path / "b.csv")
    assert [sum(bool(e.label) for e in read_table(tmp_path / name)) for name in ("a.csv", "b.csv")] == [60, 0]


def test_another_file_is_never_taken_for_the_table(pile, out):
    out.write_text("name,age\nAda,36\n")
    with pytest.raises(sj.InputError, match="no header"):
        Session(str(pile), out)
    assert out.read_text() == "name,age\nAda,36\n"
