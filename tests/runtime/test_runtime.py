import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

import scenejax as sj
from scenejax.runtime import batching, threads
from scenejax.runtime.array_store import read_arrays, write_arrays
from scenejax.runtime.atomic import replacing_folder
from scenejax.runtime.run_folder import JOURNAL, claim


def test_a_failed_write_keeps_the_old_folder(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/old").touch()
    with pytest.raises(OSError, match="full"), replacing_folder(tmp_path / "kept") as draft:
        (draft / "new").touch()
        raise OSError("full")
    assert [path.name for path in tmp_path.rglob("*")] == ["kept", "old"]


def test_one_failed_job_ends_the_others(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    running, ended = threading.Event(), []

    def job(fails):
        if fails:
            running.wait(30)
            raise KeyError
        running.set()
        try:
            for _ in range(3000):
                threads.stop_if_abandoned()
                threading.Event().wait(0.01)
        except CancelledError:
            ended.append(True)

    with pytest.raises(KeyError):
        threads.in_parallel(job, [False, True])
    assert ended


def test_large_outputs_go_to_a_file(monkeypatch):
    monkeypatch.setattr(batching, "_MOST_BYTES_IN_MEMORY", 10)
    source = np.arange(22).reshape(11, 2)
    out = batching.fill_in_batches(batching.allocate(source.shape, source.dtype), source.__getitem__, 4)
    assert isinstance(out, np.memmap)
    np.testing.assert_array_equal(out, source)


def test_a_run_folder_names_a_changed_setting_once_work_has_begun(tmp_path):
    with claim(tmp_path, "config.json", {"data": {"scale": 9}}):
        pass
    with claim(tmp_path, "config.json", {"data": {"scale": 3}}):
        (tmp_path / JOURNAL).touch()
    changed = claim(tmp_path, "config.json", {"data": {"scale": 2}})
    with pytest.raises(sj.InputError, match=r"data\.scale was 3 and is now 2"), changed:
        pass


def test_a_run_folder_takes_one_process_at_a_time(tmp_path, python):
    second = (
        f"from scenejax.runtime.run_folder import claim; claim({str(tmp_path)!r}, 'a.json', {{}}).__enter__()"
    )
    with claim(tmp_path, "a.json", {}):
        assert "Another run is using" in python("-c", second).stderr


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(sj.InputError, match="not a run folder"), claim(tmp_path, "config.json", {}):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_importing_changes_no_global_setting(python):
    code = (
        "import jax; before = dict(jax.config.values); from scenejax import *;"
        "print([name for name in before if before[name] != jax.config.values[name]])"
    )
    assert python("-c", code).stdout == "[]\n"


def test_threads_can_save_arrays_side_by_side(tmp_path):
    def round_trip(number):
        layout = write_arrays(tmp_path / str(number), {"x": np.full(3, number)})
        return read_arrays(tmp_path / str(number), layout)["x"][0]

    assert threads.in_parallel(round_trip, range(24)) == list(range(24))


def test_mapped_batches_are_dealt_out_to_every_device(python):
    program = """
import jax, numpy as np, scenejax as sj
from scenejax.data import rows
used, apply = set(), rows._apply
def watched(*arguments):
    used.update((out := apply(*arguments)).devices())
    return out
watched.eval_shape, rows._apply = apply.eval_shape, watched
x = np.arange(2500.0, dtype=np.float32)[:, None]
print((sj.Data.unlabelled(x).map(jax.numpy.add, np.float32(1)).array() == x + 1).all(), len(used))
"""
    process = python("-c", program, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="8")
    assert process.stdout == "True 8\n", process.stderr
