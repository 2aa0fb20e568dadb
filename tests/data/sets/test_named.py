import io
import os
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import scenejax as sj
from scenejax.data.sets.named import NAMED_SETS, from_archive
from scenejax.runtime.download import content_digest


@pytest.fixture
def archive(tmp_path, write_classes, monkeypatch):
    """The named set "served": a repository's archive on loopback, laid out as 15-Scene's is."""
    images = tmp_path / "repository/data"
    write_classes(images / "train", count=3)
    write_classes(images / "test", count=1, seed=1)
    digest = content_digest(images)
    (images / ".DS_Store").write_text("junk")
    (tmp_path / "repository/README.md").write_text("outside the data")
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "repository", "repository-abc")
        tar.addfile(tarfile.TarInfo("repository-abc/data/../../escaped"), io.BytesIO())

    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/set.tar.gz"
    monkeypatch.setitem(NAMED_SETS, "served", from_archive("the tests", url, "data", digest))
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SCENEJAX_DATA", str(tmp_path / "held"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield tmp_path / "set.tar.gz"
    server.shutdown()
    server.server_close()


def test_downloads_once_with_a_progress_bar_and_stays_in_its_folder(archive, capsys):
    assert len(sj.data.load("served")) == 12
    assert "100%" in capsys.readouterr().err
    assert not list(archive.parent.rglob("escaped"))
    archive.unlink()
    assert len(sj.data.load("Served")) == 12


@pytest.mark.parametrize("fault", ["missing", "cut", "other content"])
def test_a_failed_download_says_where_to_put_the_files_and_can_be_tried_again(archive, fault):
    whole = archive.read_bytes()
    archive.unlink()
    if fault == "cut":
        archive.write_bytes(whole[: len(whole) // 2])
    if fault == "other content":
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(archive.parent / "repository/data/train", "repository-abc/data/train")
    with pytest.raises(sj.InputError, match=r"Cannot get served.*Put .* into .*held.served"):
        sj.data.load("served")
    archive.write_bytes(whole)
    assert len(sj.data.load("served")) == 12


def test_files_in_the_data_folder_need_no_download(archive, write_classes):
    write_classes(archive.parent / "held/served", count=1)
    assert len(sj.data.load("served")) == 3


@pytest.mark.slow
def test_the_content_check_accepts_the_real_15_scene(scenes):
    assert content_digest(Path(os.environ["SCENEJAX_DATA"], "15scene")) == NAMED_SETS["15scene"].content
