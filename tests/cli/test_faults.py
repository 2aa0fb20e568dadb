"""Kills, full disks, damage, and two processes at once."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.apps.predict import Row, write_rows
from scenejax.data.labels import folders

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs signals and resource limits")

WRITER = """
import sys, numpy as np, scenejax as sj
from dataclasses import replace
from pathlib import Path
from scenejax.runtime.row_store import RowStore
from scenejax.tuning.journal import Journal
folder, images = Path(sys.argv[1]), sys.argv[2]
model, journal = sj.load(folder), Journal(folder)
print(flush=True)
for number in range(10**6):
    sj.save(replace(model, info={"number": number}), folder / "model", overwrite=True)
    journal.once(f"{id(model)} {number}", lambda: list(range(3000)))
    RowStore("kills").put({bytes([n]): bytes(20_000) for n in range(50)})
    sj.data.load(images, 100 + number % 3)
"""


@pytest.fixture(scope="module")
def model(stripes):
    return sj.fit(jax.random.key(0), sj.chain(sj.SIFT(8), sj.ELM(hidden=500)), stripes[0])


def assert_whole(folder, model, images):
    np.testing.assert_array_equal(sj.load(folder).state["1"]["beta"], model.state["1"]["beta"])
    assert (
        not (folder / "journal.json").exists() or json.loads((folder / "journal.json").read_text())["entries"]
    )
    for size in (100, 101, 102):
        data = sj.data.load(images, size)
        np.testing.assert_array_equal(data.stored()[-1], sj.data.Preparation(size, 1)(data.files[-1]))


def test_a_kill_at_any_moment_leaves_model_journal_and_caches_whole(
    model, stripes_folder, tmp_path, monkeypatch
):
    sj.save(model, tmp_path / "model")
    for number, wait in enumerate(np.random.default_rng(0).uniform(0, 0.6, 6)):
        monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / f"cache{number}"))
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, tmp_path, stripes_folder], stdout=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            time.sleep(wait)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert_whole(tmp_path, model, stripes_folder)
        assert not list(tmp_path.glob(".*"))


def test_a_kill_between_the_two_renames_loses_no_model(model, stripes_folder, tmp_path):
    sj.save(model, tmp_path / ".model.previous-1234")
    assert_whole(tmp_path, model, stripes_folder)


def test_a_full_disk_gives_a_message_and_keeps_what_was_there(
    model, stripes_folder, tmp_path, python, monkeypatch
):
    sj.save(model, tmp_path / "model")
    write_rows([Row("old.png", "down")], out := tmp_path / "labels.csv")
    before = out.read_text()
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "cache"))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    command = "from scenejax.cli.commands import app; app()"
    saving = """
import sys, scenejax as sj
from scenejax.cli.running import entry_point
from scenejax.runtime import array_store
array_store.reserve = lambda *_: None  # As if another program took the space during the save.
with entry_point():
    sj.save(sj.load(sys.argv[1]), sys.argv[1], overwrite=True)
"""
    for place, *arguments in (
        (out, command, "predict", tmp_path, stripes_folder, "--out", out),
        (tmp_path / "cache", command, "check", stripes_folder),
        (tmp_path / "model", saving, tmp_path / "model"),
    ):
        process = python("-c", limit + arguments[0], *arguments[1:])
        assert process.returncode == 1 and process.stderr.count("Error") == 1, process.stderr
        assert "Traceback" not in process.stderr and "Warning" not in process.stderr
        assert f"{place}, as the disk is full" in process.stderr
    assert out.read_text() == before
    assert_whole(tmp_path, model, stripes_folder)


def test_two_processes_share_a_cache(stripes_folder, tmp_path):
    program = f"import scenejax as sj; print(sj.data.load({str(stripes_folder)!r}, 400).digest)"
    options = {"env": os.environ | {"SCENEJAX_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", program], **options) for _ in range(2)]
    assert {process.communicate()[0].strip() for process in processes} == {
        sj.data.load(stripes_folder, 400).digest
    }


def test_one_flipped_byte_in_the_image_cache_is_mended(stripes_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path))
    before = np.array(sj.data.load(stripes_folder).stored())
    np.memmap(next(tmp_path.glob("images/*/pixels")), mode="r+")[5000] ^= 1
    np.testing.assert_array_equal(sj.data.load(stripes_folder).stored(), before)


def test_the_order_of_a_listing_changes_nothing(stripes_folder, tmp_path, monkeypatch):
    def scores(folder):
        train, _, test = sj.data.split(sj.data.load(folder), 3)
        return sj.fit(jax.random.key(3), sj.chain(sj.SIFT(8), sj.ELM(hidden=500)), train).scores(test)

    expected, listing = scores(stripes_folder), Path.iterdir
    monkeypatch.setattr(folders.Path, "iterdir", lambda self: sorted(listing(self), reverse=True))
    np.testing.assert_array_equal(scores(shutil.copytree(stripes_folder, tmp_path / "copy")), expected)


def test_a_state_that_is_not_finite_is_never_saved(model, tmp_path):
    broken = replace(model, state=jax.tree.map(lambda leaf: leaf * np.nan, model.state))
    with pytest.raises(sj.InputError, match="not finite"):
        sj.save(broken, tmp_path / "model")
    with pytest.raises(sj.InputError, match="not finite"):
        broken.predict(np.zeros((8, 8)))


@pytest.mark.parametrize("counts", [(300, 3), (30, 2), (30, 1)])
def test_very_uneven_classes_work(counts, tmp_path, write_classes):
    write_classes(tmp_path, ("many", "few"), count=counts[0])
    for file in sorted((tmp_path / "few").iterdir())[counts[1] :]:
        file.unlink()
    train, validation, test = sj.data.split(sj.data.load(tmp_path))
    pipeline = sj.chain(sj.SIFT(8), sj.ELM(kernel="rbf", balance=0.5))
    trained = sj.train(jax.random.key(0), train.join(validation), pipeline).model
    assert sj.evaluate(trained, test).balanced_accuracy == 1
    assert set(trained.predict(tmp_path / "few")) == {"few"}


def test_a_ctrl_c_that_lands_in_the_garbage_collector_still_stops_the_command(python):
    program = """
import gc, signal, time
from scenejax.cli.running import entry_point

def interrupted(*_):
    gc.callbacks.remove(interrupted)
    raise KeyboardInterrupt

signal.signal(signal.SIGINT, signal.default_int_handler)
with entry_point():
    gc.callbacks.append(interrupted)
    gc.collect()
    time.sleep(30)
"""
    process = python("-c", program)
    assert process.returncode == 130 and "Traceback" not in process.stderr
