import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import scenejax as sj
from experiments.common.flags import parse_flags
from experiments.common.schema import to_study
from experiments.mpso import study as mpso_study
from experiments.mpso.study import MPSOStudy
from scenejax.recipes.fisher import with_fisher_vote

ROOT = Path(__file__).parents[2]
CLASSES = ("<script>alert(1)", "$x_$", "森林")
SHRUNK = [
    f"--config.method.{setting}"
    for setting in [
        *(
            f"{level}.{s}"
            for level in ("restoration", "classification")
            for s in ("particles=2", "generations=2")
        ),
        *(f"{part}.steps=20" for part in ("restoration", "classification", "restore", "features")),
        *(f"ranges.{name}=(8,16)" for name in ("count1", "count2", "width")),
        "ranges.depth=(2,3)",
    ]
]


def study(*arguments):
    return to_study(parse_flags([*arguments], "")[0], [MPSOStudy])


@pytest.fixture(autouse=True)
def in_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture(scope="module")
def command(tmp_path_factory, write_classes):
    source = write_classes(tmp_path_factory.mktemp("named"), CLASSES, count=15, colour=True)
    return [
        "-m",
        "experiments.mpso",
        "--config=configs/15scene.py:paper",
        f"--config.data.source={source}",
        *SHRUNK,
    ]


@pytest.fixture(scope="module")
def finished(command, python, tmp_path_factory):
    """The paper's config, shrunk by overrides, on a user's folder."""
    folder = tmp_path_factory.mktemp("run")
    process = python(*command, f"--workdir={folder}")
    assert process.returncode == 0, process.stderr
    return folder, process


def test_the_run_folder_is_whole_and_its_model_repeats_the_figure(finished):
    folder, process = finished
    results, split, config = (
        json.loads((folder / f"{n}.json").read_bytes()) for n in ("results", "split", "config")
    )
    assert [len(split[part]) for part in ("train", "validation", "test")] == [29, 7, 9]
    labels = sj.load(folder / "model").predict(
        [Path(config["data"]["source"], name) for name in split["test"]]
    )
    accuracy = np.mean([name.startswith(label) for name, label in zip(split["test"], labels, strict=True)])
    assert (results["test"]["accuracy"], results["test"]["images"]) == (pytest.approx(accuracy), 9)
    methods = results["methods"]
    assert results["gain"]["difference"] == methods["mpso"]["accuracy"] - methods["start_network"]["accuracy"]
    assert f"{accuracy:.1%}" in process.stdout
    assert re.search(r"left, best \d", process.stderr)
    assert re.search(r"should take about [\d.]+ minutes", process.stderr)


def test_the_vote_is_the_saved_model_also_after_a_kill(command, finished, tmp_path, monkeypatch):
    shutil.copytree(finished[0], folder := tmp_path / "run")
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"fisher_gaussians": 4}))
    monkeypatch.setattr(mpso_study, "with_fisher_vote", lambda *given: with_fisher_vote(*given[:-1], 0))
    voting, alone = study(*command[2:], "--config.fisher_gaussians=4"), sj.load(finished[0] / "model")
    for _ in range(2):
        (folder / "results.json").unlink()
        results = voting.run(folder)
        assert isinstance(sj.load(folder / "model").head, sj.Vote)
        assert sj.load(folder / "network").pipeline == alone.pipeline
    gain = results["test"]["accuracy"] - results["methods"]["mpso"]["accuracy"]
    assert results["fisher_gain"]["difference"] == pytest.approx(gain)
    assert "Fisher vectors vote" in voting.summary(results)
    assert study("--config=configs/15scene.py", "--config.method.minutes=18").fisher_gaussians is None


def test_the_report_stands_alone_and_names_stay_text(finished):
    page = (finished[0] / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert re.search("The SRCNN (beat|did not beat) no restoration", page)


@pytest.mark.slow
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators do not repeat bit for bit")
def test_the_same_command_goes_on_after_a_kill_and_after_ctrl_c(command, finished, python, tmp_path):
    journal, command = tmp_path / "journal.json", [*command, f"--workdir={tmp_path}"]
    for stop, level in ((signal.SIGKILL, "restoration"), (signal.SIGINT, "classification")):
        entry = f'"round": "{level}'
        # A shell that started the tests in the background would hand down an ignored Ctrl-C.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True)
        signal.signal(signal.SIGINT, previous)
        while process.poll() is None and not (journal.exists() and entry in journal.read_text()):
            time.sleep(0.02)
        process.send_signal(stop)
        errors = process.communicate()[1]
        assert not (tmp_path / "results.json").exists()
    assert "same command again" in errors and "Traceback" not in errors, errors

    assert python(*command).returncode == 0
    resumed, unbroken = (json.loads((f / "results.json").read_bytes()) for f in (tmp_path, finished[0]))
    assert (resumed["search"]["trials"], resumed["test"]) == (unbroken["search"]["trials"], unbroken["test"])
    jax.tree.map(np.testing.assert_array_equal, sj.load(tmp_path).state, sj.load(finished[0]).state)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.data.source={}/missing", "no file or folder"),
        ("--config.data.source={}/one", "only one class"),
        ("--config.data.source={}/broken", "bad.jpg"),
        ("--config.data.sorce=x", "Did you mean --config.data.source?"),
        ("--config.method.restore.photos={}/missing", "no file or folder"),
    ],
)
def test_bad_input_gives_one_message_before_any_training(flag, message, python, tmp_path, write_classes):
    write_classes(tmp_path / "one", classes=("only",))
    (write_classes(tmp_path / "broken") / "down/bad.jpg").write_text("not a picture")
    process = python(
        "-m",
        "experiments.mpso",
        "--config=configs/demo.py",
        f"--workdir={tmp_path}/run",
        flag.format(tmp_path),
    )
    assert process.returncode == 2
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config.method.nested", "false"], "--config.a.b=VALUE"),
        (["config.seed=1"], "--config.a.b=VALUE"),
        (["--config.seed=one"], "does not suit seed"),
        (["--config.method.features.kernel=4"], "odd"),
        (["--config.method.ranges.depth=(1,2,3)"], "two numbers"),
        (["--config=configs/demo.py:papr"], "variant"),
        (["--config=configs/none.py"], "no config file"),
    ],
)
def test_mistyped_flags_are_refused(arguments, message):
    with pytest.raises(sj.InputError, match=message):
        study("--config=configs/demo.py", *arguments)


def test_only_the_configs_own_source_is_degraded_and_resplit_unless_asked():
    own, other = study("--config=configs/15scene.py").data, "--config.data.source=photos"
    assert (own.size, own.scale, own.resplit) == (256, 3, True)
    theirs = study("--config=configs/15scene.py", other).data
    assert (theirs.size, theirs.scale, theirs.resplit) == (None, 1, False)
    assert study("--config=configs/15scene.py", "--config.data.scale=3", other).data.scale == 3


def test_no_config_has_a_time_budget_of_its_own():
    assert [study(f"--config=configs/{name}.py").method.minutes for name in ("15scene", "demo")] == [None] * 2
    assert parse_flags(["--config=configs/set5.py"], "")[0].searched.minutes is None


def test_the_paper_variant_is_the_papers_budget():
    paper = study("--config=configs/15scene.py:paper")
    method = paper.method
    assert {(e.particles, e.generations) for e in (method.restoration, method.classification)} == {(40, 7)}
    assert (method.features.batch_size, method.features.size, paper.data.scale, method.minutes) == (
        25,
        256,
        3,
        None,
    )
    assert (method.restore.net.sizes, method.restore.net.counts, method.features.depth) == (
        (9, 1, 5),
        (64, 32),
        3,
    )
