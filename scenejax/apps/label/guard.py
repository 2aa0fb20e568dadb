"""Who may talk to the page's server: only a page at its own address, which begins with a secret.

The secret is in the path and not in a cookie, since a browser sends cookies to every port of a host.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOSTS = ("127.0.0.1", "localhost")
_MOST_BODY_BYTES = 2**23
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp, secret: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            reason = _refusal(scope, secret)
            await (PlainTextResponse(reason, 403) if reason else app)(scope, receive, send_with_headers)

    return guard


def _refusal(scope: Scope, secret: str) -> str | None:
    headers, given = Headers(scope=scope), scope["path"].lstrip("/").partition("/")[0]
    if (host := headers.get("host", "")).partition(":")[0] not in _OWN_HOSTS:
        return "This page answers only at 127.0.0.1."
    if not secrets.compare_digest(given.encode(errors="replace"), secret.encode()):
        return "Open the whole address that `scenejax label` printed. It is new each time."
    # A link in a notebook or a web terminal may open the page, but no other site may call it.
    is_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not (is_own or is_link) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other sites are refused."
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _MOST_BODY_BYTES:
        return "The request is too large."
    return None
