import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest

import scenejax as sj
from scenejax.data.sets import catalogue, named
from scenejax.runtime import download


class Files(SimpleHTTPRequestHandler):
    """Serves a folder, also as the hub's data set "some/set". `server.cut` breaks transfers off halfway."""

    def send_head(self):
        path, root = unquote(urlsplit(self.path).path), self.server.root
        files = [file for file in sorted((root / "hub").rglob("*")) if file.is_file()]
        names = [file.relative_to(root / "hub").as_posix() for file in files]
        if "/tree/" in path:
            rows = zip(names, files, strict=True)
            content = json.dumps(
                [
                    {
                        "type": "file",
                        "path": n,
                        "size": f.stat().st_size,
                        "oid": hashlib.sha1(f.read_bytes()).hexdigest(),
                    }
                    for n, f in rows
                ]
            ).encode()
        elif path.startswith("/api/"):
            content = json.dumps(
                {"id": "some/set", "sha": "a" * 40, "siblings": [{"rfilename": n} for n in names]}
            ).encode()
        else:
            content = (root / path.replace(f"/datasets/some/set/resolve/{'a' * 40}", "/hub")[1:]).read_bytes()
        self.send_response(200)
        for header in {
            "Content-Length": len(content),
            "X-Repo-Commit": "a" * 40,
            "ETag": hashlib.sha1(content).hexdigest(),
        }.items():
            self.send_header(header[0], str(header[1]))
        self.end_headers()
        return io.BytesIO(content[: len(content) // 2] if self.server.cut else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path))
    server.root, server.cut, server.url = tmp_path, False, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name, value in {
        "SCENEJAX_CACHE": tmp_path / "cache",
        "SCENEJAX_DATA": tmp_path / "held",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))
    yield server
    server.shutdown()
    server.server_close()


def tar(path, folder, top, mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        archive.add(folder, top)
    return path


def indoor(server, images):
    (server.root / "TrainImages.txt").write_text("across/00.png\r\ndown/00.png\r\ndown/01.png\r\n")
    (server.root / "TestImages.txt").write_text("across/01.png\ndown/02.png")
    archive = tar(server.root / "indoorCVPR_09.tar", images, "Images", "w")
    return named.indoor67(f"{server.url}/{archive.name}", server.url, 9), archive, 5


def caltech(server, images):
    (images / "down/tmp").write_text("a stray script")
    inner = tar(server.root / "101_ObjectCategories.tar.gz", images, "101_ObjectCategories")
    with zipfile.ZipFile(archive := server.root / "caltech-101.zip", "w") as zipped:
        zipped.write(inner, f"caltech-101/{inner.name}")
        zipped.writestr(f"__MACOSX/caltech-101/._{inner.name}", "junk")
        zipped.writestr("caltech-101/../../escaped", "junk")
    return named.from_archive("", f"{server.url}/{archive.name}", "", 9, inner.name), archive, 9


def github(server, images):
    archive = tar(server.root / "commit.tar.gz", images, "SRCNN-Tensorflow-commit/Test/Set5")
    return named.from_archive("", f"{server.url}/{archive.name}", "Test/Set5", 9), archive, 9


def rsscn7(server, images):
    (images / "README.md").write_text("about")
    archive = tar(server.root / "commit.tar.gz", images, "RSSCN7-commit")
    return named.from_archive("", f"{server.url}/{archive.name}", "", 9), archive, 9


@pytest.mark.parametrize("layout", [indoor, caltech, github, rsscn7])
def test_each_archive_layout_loads_after_broken_and_damaged_transfers(
    layout, server, write_classes, monkeypatch
):
    served, archive, count = layout(server, write_classes(server.root / "images", count=3))
    monkeypatch.setitem(named.NAMED_SETS, "served", served)
    whole = archive.read_bytes()
    for server.cut, content in [
        (True, whole),
        (False, whole[: len(whole) // 3]),
        (False, b"<html>Moved</html>"),
    ]:
        archive.write_bytes(content)
        with pytest.raises(sj.InputError, match=r"Cannot get served.*Put .* into .*held.served"):
            sj.data.load("served")
    archive.write_bytes(whole)
    data = sj.data.load("served")
    assert len(data) == count and not list(server.root.rglob("escaped"))
    assert layout is not indoor or data.splits.tolist() == ["train"] * 3 + ["test"] * 2


def test_an_archive_past_the_limit_is_refused(tmp_path, write_classes, monkeypatch):
    monkeypatch.setattr(download, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(sj.InputError, match="unpacks to more than"):
        download.unpack(tar(tmp_path / "a.tgz", write_classes(tmp_path / "a"), "top"), "", tmp_path / "out")


def test_a_set_comes_from_the_hub(server, write_classes, python):
    write_classes(server.root / "hub/data", count=2)
    (server.root / "hub/README.md").write_text("about")
    program = """
import scenejax as sj
sj.data.NAMED_SETS["served"] = sj.data.sets.named.from_hub("", "some/set", "a" * 40, 6)
print(sj.data.load("served").classes)
"""
    process = python(
        "-c", program, HF_ENDPOINT=server.url, HF_HOME=str(server.root / "home"), HF_HUB_OFFLINE="0"
    )
    assert process.stdout == "('across', 'down', 'slant')\n", process.stderr


def test_a_set_that_tfds_built_loads_with_its_splits_and_without_tensorflow(tmp_path, write_classes, python):
    pytest.importorskip("array_record")
    write_classes(tmp_path / "train", count=3)
    write_classes(tmp_path / "test", count=1, seed=1)
    build = f"""
from pathlib import Path
import tensorflow_datasets as tfds
tfds.core.utils.gcs_utils._is_gcs_disabled = True
class Stripes(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    def _info(self):
        label = tfds.features.ClassLabel(names=["/a/across", "/d/down", "/s/slant"])
        image = tfds.features.Image(shape=(None, None, 1))
        features = tfds.features.FeaturesDict({{"image": image, "label": label}})
        keys = ("image", "label", "label")
        return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=keys)
    def _split_generators(self, manager):
        return {{s: self._generate_examples(Path({str(tmp_path)!r}, s)) for s in ("train", "test")}}
    def _generate_examples(self, folder):
        for file in sorted(folder.glob("*/*.png")):
            yield str(file), {{"image": file, "label": f"/{{file.parent.name[0]}}/{{file.parent.name}}"}}
Stripes(file_format="array_record").download_and_prepare()
"""
    read = """
import sys, scenejax as sj
data = sj.data.load("tfds:stripes")
rows = sorted(zip(data.digests.tolist(), data.labels.tolist(), data.splits.tolist()))
print(data.classes, rows, "tensorflow" in sys.modules)
"""
    environment = {"TFDS_DATA_DIR": str(tmp_path / ".tfds"), "NO_GCE_CHECK": "true"}
    (tmp_path / ".build.py").write_text(build)
    built = python(tmp_path / ".build.py", **environment)
    assert built.returncode == 0, built.stderr
    data = sj.data.load(tmp_path)
    expected = sorted(zip(data.digests.tolist(), data.labels.tolist(), data.splits.tolist(), strict=True))
    shutil.rmtree(tmp_path / "train")
    process = python("-c", read, **environment)
    assert process.stdout == f"('/a/across', '/d/down', '/s/slant') {expected} False\n", process.stderr


def test_the_small_aid_is_made_from_the_whole(server, write_classes):
    write_classes(server.root / "held/aid", ("Beach", "Port"), count=101)
    data = sj.data.load("aid150")
    assert (len(data), data.shape, data.classes) == (200, (150, 150, 3), ("Beach", "Port"))


def prepare(monkeypatch, labels):
    """Stands in for a set that TensorFlow Datasets has prepared, with the given labels in each split."""
    features = {"image": None, "label": SimpleNamespace(names=["abbey", "beach"]), "filename": None}
    builder = SimpleNamespace(
        info=SimpleNamespace(features=features, supervised_keys=tuple(features), splits=labels),
        as_data_source=lambda split, decoders: [{"image": b"", "label": label} for label in labels[split]],
    )
    monkeypatch.setattr(catalogue, "_prepared", lambda name, fetch: (builder, None))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"train": [0, 1], "test": [-1], "validation": [1]}, ["train", "train", "test"]),
        ({"train": [0, 1], "test": [0], "validation": [1]}, ["test", "train", "train", "val"]),
        ({"train": [0, 1], "test": [-1]}, [None, None]),
        ({"train": [0, 1]}, [None, None]),
    ],
)
def test_validation_images_are_for_testing_where_test_labels_are_secret(
    labels, expected, server, monkeypatch
):
    prepare(monkeypatch, labels)
    assert [entry.split for entry in named.list_source("places365")] == expected


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("tfds:resisc45", "Get it from the authors: address"),
        ("resisc45", r"NWPU-RESISC45\.rar.*1drv\.ms.* into .*held.resisc45"),
        ("sun397", r"no longer at the address.*Training_01\.txt.* into .*held.sun397"),
    ],
)
def test_a_set_that_cannot_be_fetched_says_how_to_get_it(source, advice, server, monkeypatch):
    def refuse(file_format):
        raise AssertionError("The manual directory is empty:\nsee below")

    tfds = pytest.importorskip("tensorflow_datasets")
    builder = SimpleNamespace(
        is_prepared=lambda: False,
        download_and_prepare=refuse,
        MANUAL_DOWNLOAD_INSTRUCTIONS="Get it from the authors:\n  address\n",
    )
    monkeypatch.setattr(tfds, "builder", lambda name: builder)
    with pytest.raises(sj.InputError, match=advice):
        named.list_source(source)


@pytest.mark.parametrize(("images", "lists"), [("", ""), ("SUN397", "Partitions"), ("SUN397", "SUN397")])
def test_sun397_by_hand_has_its_scenes_as_classes_and_its_first_partition(
    images, lists, server, write_classes
):
    root = server.root / "held/sun397"
    write_classes(root / images, ("a/abbey", "c/church/indoor", "c/church/outdoor"), count=3)
    assert {(e.label, e.split) for e in named.list_source("sun397")} == {
        (label, None) for label in ("abbey", "church/indoor", "church/outdoor")
    }
    (root / lists).mkdir(exist_ok=True)
    (root / lists / "Training_01.txt").write_text("/a/abbey/00.png\r\n/c/church/indoor/01.png\r\n")
    (root / lists / "Testing_01.txt").write_text("/c/church/outdoor/02.png\n")
    assert [(e.file, e.label, e.split) for e in named.list_source("sun397")] == [
        (root / images / "a/abbey/00.png", "abbey", "train"),
        (root / images / "c/church/indoor/01.png", "church/indoor", "train"),
        (root / images / "c/church/outdoor/02.png", "church/outdoor", "test"),
    ]
