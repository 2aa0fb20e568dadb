"""The page's addresses. Images are asked for by number, so no request can name a file."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from scenejax.apps.label.finishing import Finishing
from scenejax.apps.label.guard import guarded
from scenejax.apps.label.learner import Learner
from scenejax.apps.label.views import View, overview
from scenejax.data.images.decoding import read_image
from scenejax.errors import InputError, printable
from scenejax.runtime.messages import in_words

_SIDES = {"small": 320, "medium": 1024, "large": 2560}
_MOST_DESCRIBED = 1000
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


class _Fields:
    """A request's JSON object."""

    def __init__(self, content: object) -> None:
        self._content = content if isinstance(content, dict) else {}

    def get(self, name: str, kind: type, optional: bool = False) -> Any:
        if type(value := self._content.get(name)) is not kind and not (optional and value is None):
            raise InputError(f"The request needs {name!r}, as {kind.__name__}.")
        return value

    def text(self, name: str) -> str:
        return self.get(name, str, optional=True) or ""

    @property
    def images(self) -> list[int]:
        if not all(type(number) is int for number in self.get("images", list)):
            raise InputError("The request's images must be numbers.")
        return self.get("images", list)


def _calls(learner: Learner, finishing: Finishing) -> dict[str, Callable[[_Fields], Any]]:
    session = learner.session
    return {
        "overview": lambda _: overview(learner) | {"finishing": finishing.state},
        "images": lambda given: View(learner).images(given.images[:_MOST_DESCRIBED]),
        "grid": lambda given: View(learner).grid(given.text("name") or None, given.text("status") or None),
        "groups": lambda _: View(learner).groups(),
        "search": lambda given: View(learner).search(given.get("description", str)),
        "mark": lambda given: session.mark(given.images, given.text("label"), given.text("status")),
        "add-class": lambda given: session.add_class(given.get("name", str)),
        "rename-class": lambda given: session.rename_class(given.get("name", str), given.get("to", str)),
        "remove-class": lambda given: session.rename_class(given.get("name", str), None),
        "undo": lambda given: session.undo(given.get("action", int)),
        "finish": lambda given: finishing.start(given.get("sort", bool)),
    }


def _picture(learner: Learner, number: int, size: str) -> Response:
    if number >= len(files := learner.session.files) or size not in _SIDES:
        return Response(status_code=404)
    image = read_image(files[number], _SIDES[size], learner.bands, learner.scale)
    image.thumbnail((_SIDES[size], _SIDES[size]))
    image.save(content := io.BytesIO(), "jpeg", quality=90)
    return Response(content.getvalue(), 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")


def _explain(_: Request, error: Exception) -> Response:
    """The page tries again after a 503, and gives up after a 400."""
    return JSONResponse({"error": printable(in_words(error))}, 400 if isinstance(error, InputError) else 503)


def page_app(learner: Learner, secret: str) -> ASGIApp:
    finishing = Finishing(learner)
    calls = _calls(learner, finishing)

    async def call(request: Request) -> Response:
        if (name := request.path_params["name"]) not in calls:
            return Response(status_code=404)
        try:
            given = _Fields(await request.json())
        except (ValueError, RecursionError) as error:
            raise InputError("The request is not JSON.") from error
        return JSONResponse(await run_in_threadpool(calls[name], given))

    def report(_: Request) -> Response:
        if (run := finishing.state.get("run")) is None:
            return Response(status_code=404)
        return FileResponse(Path(run, "report.html"), headers={"Content-Security-Policy": _REPORT_POLICY})

    routes = [
        Route("/api/{name}", call, methods=["POST"]),
        Route("/image/{number:int}/{size}", lambda request: _picture(learner, **request.path_params)),
        Route("/report", report),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    handlers = {InputError: _explain, OSError: _explain}
    return guarded(
        Starlette(routes=[Mount(f"/{secret}", routes=routes)], exception_handlers=handlers), secret
    )
