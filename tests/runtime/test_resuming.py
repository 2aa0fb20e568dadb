import hashlib
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import scenejax as sj
from scenejax.runtime.cache import cache_sizes, clear_cache
from scenejax.runtime.download import download_file

PIECE = 2**16
CONTENT = random.Random(0).randbytes(3 * PIECE)


class Flaky(BaseHTTPRequestHandler):
    """Sends as many bytes as the next of `server.allowed` says, and is out of order when none is left."""

    def do_GET(self):
        content, tag = self.server.content, f'"{hashlib.sha1(self.server.content).hexdigest()}"'
        if not self.server.allowed:
            return self.send_error(503)
        resumes = self.server.ranges and "Range" in self.headers and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].strip("bytes=-")) if resumes else 0
        self.server.starts.append(start)
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start:][: self.server.allowed.pop(0)])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Flaky)
    server.content, server.ranges, server.starts = CONTENT, True, []
    server.url = f"http://127.0.0.1:{server.server_port}/set.tar"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def break_off(server, file):
    server.allowed = [PIECE]
    with pytest.raises(sj.InputError, match="try again to continue"):
        download_file(server.url, file)
    assert not file.exists()


def test_a_transfer_that_keeps_breaking_is_continued(server, tmp_path):
    server.allowed = [PIECE] * 3
    download_file(server.url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT
    assert server.starts == [0, PIECE, 2 * PIECE]


@pytest.mark.parametrize(
    ("ranges", "content", "start"),
    [(True, CONTENT, PIECE), (False, CONTENT, 0), (True, CONTENT[::-1], 0)],
    ids=["same file", "server without ranges", "changed file"],
)
def test_a_later_try_fetches_only_the_rest_if_it_can(ranges, content, start, server, tmp_path):
    break_off(server, tmp_path / "file")
    server.ranges, server.content, server.allowed = ranges, content, [None]
    download_file(server.url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content
    assert server.starts == [0, start]
    assert cache_sizes()["sets"] < PIECE


def test_clearing_the_cache_deletes_a_partial_download(server, tmp_path):
    break_off(server, tmp_path / "file")
    assert cache_sizes()["sets"] >= PIECE
    clear_cache()
    assert not list(tmp_path.rglob("*.partial"))
