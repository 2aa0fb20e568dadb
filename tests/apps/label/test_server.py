import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image

import scenejax as sj
from scenejax.apps.label import learner
from scenejax.data.labels.tables import read_table
from tests.cli.test_commands import scenejax


def call(address, name, /, **fields):
    response = requests.post(f"{address}api/{name}", json=fields)
    assert response.ok, response.text
    return response.json()


def settled(address, is_ready=lambda shown: not shown["activity"] and not shown["isLearning"]):
    for _ in range(3000):
        if is_ready(shown := call(address, "overview")):
            assert shown["problems"] == []
            return shown
        time.sleep(0.1)
    pytest.fail(f"The page never got there: {shown}")


def truth(image):
    return Path(image["name"]).name.partition("_")[0]


def answer(address, images, status="", label=truth):
    for image in images:
        call(address, "mark", images=[image["id"]], label=label(image), status=status)


def test_only_its_own_page_is_served_and_only_listed_images(serve, pile):
    (pile.parent / "secret.txt").write_text("private")
    address = serve().address
    root = address.rsplit("/", 2)[0]
    assert root.startswith("http://127.0.0.1:") and requests.get(f"{address}image/59/small").ok
    assert "default-src 'none'" in requests.get(address).headers["content-security-policy"]
    for path in ("/", "/image/0/small", "/wrong/", f"{address.removeprefix(root)[:-2]}/", "/é/"):
        assert requests.get(root + path).status_code == 403
    foreign = [{"Origin": "http://example.test"}, {"Origin": "null"}, {"Host": "example.test"}]
    for headers in (*foreign, {"Sec-Fetch-Site": "same-site"}):
        response = requests.post(f"{address}api/mark", json={"images": [0], "label": "a"}, headers=headers)
        assert response.status_code == 403
    for path in (
        "image/60/small",
        "image/-1/small",
        "image/0/huge",
        "%2e%2e/server.py",
        "report",
        "api/overview",
    ):
        assert requests.get(address + path).status_code in (404, 405)
    for body in (
        "{",
        "[]",
        '{"images": [60]}',
        '{"images": [-1]}',
        '{"images": ["0"]}',
        '{"images": [0], "label": 1}',
    ):
        assert requests.post(f"{address}api/mark", data=body).status_code == 400
    assert call(address, "overview")["labelled"] == 0


def test_it_learns_checks_fairly_and_finishes_as_fit_does(serve, pile, tmp_path):
    (pile / "broken.png").write_bytes(b"no picture")
    address = serve().address
    for _ in range(3):
        answer(address, settled(address)["asked"][:3])
    answer(address, settled(address)["random"][:20], "random check")
    shown = settled(address)
    assert shown["accuracy"]["share"] > 0.8 and shown["accuracy"]["images"] == 20
    assert shown["unreadable"]["count"] == 1 and sum(own["guessed"] for own in shown["classes"]) == 31
    grid = call(address, "images", images=call(address, "grid", name="down"))
    chances = [image["guesses"][0][1] for image in grid if not image["label"]]
    assert chances == sorted(chances) and not grid[0]["label"] and grid[-1]["label"] == "down"

    call(address, "finish", sort=True)
    done = settled(address, lambda shown: "activity" not in shown["finishing"])["finishing"]
    assert done["test"]["images"] == 20 and "What to do next" in requests.get(f"{address}report").text
    scenejax("fit", tmp_path / "labels.csv", "--skip-unreadable", "--out", tmp_path / "fit")
    ours, theirs = (sj.load(run).scores(tmp_path / "source") for run in (done["run"], tmp_path / "fit"))
    np.testing.assert_array_equal(ours, theirs)
    copies = list(Path(done["sorted"]).rglob("*.png"))
    assert len(copies) == 60 and np.mean([f.name.startswith(f.parent.name) for f in copies]) > 0.85


def test_random_labels_score_chance(serve):
    address, draw = serve().address, np.random.default_rng(0)

    def anything(_):
        return str(draw.choice(["across", "down", "slant"]))

    answer(address, settled(address)["asked"][:12], label=anything)
    answer(address, settled(address)["random"][:48], "random check", anything)
    assert settled(address)["accuracy"]["share"] < 0.55


def test_videos_become_keyframes_that_a_random_check_does_not_take_from_training(
    serve, pile, tmp_path, write_video
):
    frames = [np.asarray(Image.open(file).convert("RGB").resize((48, 48))) for file in sorted(pile.iterdir())]
    write_video(tmp_path / "footage/walk.mp4", [frame for frame in frames[::10] for _ in range(5)])
    (tmp_path / "footage/empty.mp4").touch()
    shown = settled(address := serve(tmp_path / "footage").address)
    answer(address, shown["random"][:1], "random check", lambda _: "down")
    entries = read_table(tmp_path / "labels.csv")
    assert shown["images"] == len(entries) >= 3 and shown["unreadable"]["count"] == 1
    assert {(e.group, e.split, e.file.is_file()) for e in entries} == {("footage/walk.mp4", None, True)}


def test_the_command_finds_by_description_and_a_kill_loses_no_label(tmp_path, hub_weights):
    from skimage import data as photos

    hub_weights("siglip2_base")
    (pile := tmp_path / "pile").mkdir()
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        Image.fromarray(getattr(photos, name)()).save(pile / f"{name}_0.jpg")
    command = [sys.executable, "-m", "scenejax", "label", pile, "--out", (out := pile / "labels.csv")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) as process:
        try:
            address = next(line.strip() for line in process.stdout if "http://" in line)
            settled(address)
            assert sum(len(group["images"]) for group in call(address, "groups")) == 4
            [found] = call(address, "images", images=call(address, "search", description="a cat")[:1])
            answer(address, [found])
            port = address.split("/")[2].partition(":")[2]
            assert f"Cannot use port {port}" in scenejax("label", pile, "--out", out, "--port", port).stderr
        finally:
            process.send_signal(signal.SIGKILL)
    assert [(entry.name, entry.label) for entry in read_table(out) if entry.label] == [
        ("chelsea_0.jpg", "chelsea")
    ]


def test_the_images_that_are_offered_first_are_read_first(serve, monkeypatch):
    monkeypatch.setattr(learner.Learner, "_refit", lambda _: None)
    monkeypatch.setattr(
        learner.Features, "read", lambda own, rows: read.append(rows) or own.is_waiting.fill(False)
    )
    read = []
    shown = settled(serve().address)
    assert [image["id"] for image in shown["asked"][:8]] == read[0][:8].tolist()
