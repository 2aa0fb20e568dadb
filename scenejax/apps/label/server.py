"""Serving the labelling page on this machine."""

import os
import secrets
import socket
import threading
from pathlib import Path
from typing import Self

import uvicorn

from scenejax.apps.label.learner import Learner
from scenejax.apps.label.routes import page_app
from scenejax.apps.label.session import Session
from scenejax.data.images.bands import BandsLike, parse_bands
from scenejax.data.labels.class_list import ClassesLike
from scenejax.errors import InputError

_LOOPBACK = "127.0.0.1"


class LabellingPage:
    """What `scenejax label` runs. It serves the page at `address`, in the background, until it is closed.

    Args:
        source: A folder of images or videos, or a table.
        out: The label table. One that exists is continued.
        classes, about: As for `sj.train`.
        port: 0 takes any that is free.
        bands: As for `sj.data.load`.
    """

    def __init__(
        self,
        source: str | os.PathLike,
        out: str | os.PathLike,
        *,
        classes: ClassesLike | None = None,
        about: str | None = None,
        port: int = 0,
        bands: BandsLike | None = None,
    ) -> None:
        chosen_bands, secret = parse_bands(bands), secrets.token_urlsafe(18)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise InputError(f"Cannot use port {port}: {reason}. Choose another, or leave it out.") from error
        try:
            self.session = Session(os.fspath(source), Path(out), classes, about)
        except BaseException:
            listener.close()
            raise
        # Small replies would otherwise wait 40 ms for the browser's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{secret}/"
        self.learner = Learner(self.session, chosen_bands)
        app = page_app(self.learner, secret)
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_config=None, log_level="error", timeout_graceful_shutdown=3
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self.learner.start()

    def __repr__(self) -> str:
        return f"Open {self.address}"

    def stop_serving(self) -> None:
        """Answers the requests that are under way, and takes no more."""
        self._server.should_exit = True
        self._thread.join()

    def close(self) -> None:
        """Stops the page and its background work. Every label is on disk already."""
        self.stop_serving()
        self.learner.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
