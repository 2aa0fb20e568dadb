"""Real processes under `jax.distributed`, on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import scenejax as sj
from experiments.common.flags import parse_flags
from scenejax.runtime import hosts

ROOT = Path(__file__).parents[2]
PROGRAM = """
import json, sys, jax
from dataclasses import replace
from pathlib import Path

number, hosts, address, source, out = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
if hosts > 1:
    jax.distributed.initialize(
        address, hosts, number, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
import scenejax as sj
from scenejax.recipes.mpso import MPSORecipe, Ranges
from scenejax.apps.fit import FitStudy
from experiments.mpso.study import MPSOStudy
from scenejax.apps.runs.protocol import Protocol

sj.enable_compilation_cache()
started, init = [], sj.DCNN.init
sj.DCNN.init = lambda stage, *rest: started.append(stage.learning_rate) or init(stage, *rest)
recipe = MPSORecipe(
    restore=sj.SRCNN(steps=20, size1=3, size3=3, count1=8, count2=8, scale=2),
    features=sj.DCNN(steps=40, depth=2, width=8, kernel=3, views=1, optimizer="adam"),
    ranges=Ranges((3, 3), (1, 1), (3, 3), (8, 8), (8, 8), (2, 2), (2, 2), (3, 3), (8, 8), (1e-4, 1e-1)),
    restoration=sj.Effort(1, 1, 20),
    classification=sj.Effort(5, 2, 40),
    baseline=False,
    minutes=600,
)
# A folder for each process shows which of them write.
study, folder = MPSOStudy(data=Protocol(source), method=recipe), Path(out, str(number))
results = study.run(folder)
trained = len(started)
if number == 0:
    (folder / "results.json").unlink()
again = study.run(folder)
assert (len(started), again["search"]["trials"]) == (trained, results["search"]["trials"])


def refusal(work):
    try:
        work()
    except sj.InputError as error:
        return str(error)


train, validation, _ = sj.data.split(sj.data.load(source), seed=number)
refusals = [
    refusal(lambda: replace(study, seed=1).run(folder)),
    hosts > 1 and refusal(lambda: recipe.search(jax.random.key(0), train, validation)),
    hosts > 1 and refusal(lambda: FitStudy(data=Protocol(source)).run(folder / "other")),
]
trials = [(trial["settings"], trial["score"], trial["info"]) for trial in results["search"]["trials"]]
print(json.dumps({"trials": trials, "test": results["test"], "trained": trained, "refusals": refusals}))
"""


def run(count, source, out):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = {"cwd": ROOT, "env": os.environ | {"JAX_PLATFORMS": "cpu"}, "stdout": subprocess.PIPE}
    processes = [
        subprocess.Popen([sys.executable, "-c", PROGRAM, str(n), str(count), address, source, out], **options)
        for n in range(count)
    ]
    try:
        return [json.loads(process.communicate(timeout=400)[0].splitlines()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_hosts_share_the_trials_find_what_one_does_and_only_the_first_writes(stripes_folder, tmp_path):
    [alone] = run(1, stripes_folder, tmp_path / "one")
    pair = run(2, stripes_folder, tmp_path / "two")

    assert len({json.dumps(info) for _, _, info in alone["trials"]}) > 5
    for host in pair:
        assert (host["trials"], host["test"]) == (alone["trials"], alone["test"])
        assert 0 < host["trained"] < alone["trained"]
        for refusal, cause in zip(
            host["refusals"], ("seed was 0", "hosts differ", "single process"), strict=True
        ):
            assert cause in refusal
    assert sum(host["trained"] for host in pair) == alone["trained"]
    assert [path.name for path in (tmp_path / "two").iterdir()] == ["0"]
    one, two = (sj.load(tmp_path / name / "0").state for name in ("one", "two"))
    assert jax.tree.all(jax.tree.map(lambda a, b: (a == b).all(), one, two))


def test_results_and_faults_travel_as_json_and_arrays(monkeypatch):
    sent = []
    monkeypatch.setattr(hosts, "place_in_team", lambda: (1, 2))
    monkeypatch.setattr(hosts, "_exchange", lambda message: sent.append(message) or [sent[0], message])
    arrays = [np.arange(6, dtype=np.uint32).reshape(2, 3), jnp.full(2, 1.5, jnp.bfloat16), np.float32(np.inf)]
    other, _ = hosts.from_each(lambda: {"arrays": arrays, "score": (sj.Effort().ladder()[0], None)})
    assert list(json.loads(sent[0])["result"]) == ["arrays", "score"]
    assert (other["score"], other["score"][0].images) == (((1 / 3, 1000), None), 1000)
    for theirs, ours in zip(other["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(theirs, ours, strict=True)

    sent.clear()
    for job in (object, lambda: 1):  # The second time, only the other host has failed.
        with pytest.raises(sj.InputError, match="only arrays and JSON"):
            hosts.from_each(job)


def test_the_flag_joins_a_job_or_says_that_there_is_none(monkeypatch):
    def no_cluster():
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", no_cluster)
    with pytest.raises(sj.InputError, match="no TPU pod"):
        parse_flags([f"--config={ROOT}/configs/demo.py", "--distributed"], "")
