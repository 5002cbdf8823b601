"""The explorer's Starlette application. No request changes anything, or names a file to read."""

from contextlib import AbstractContextManager
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from railwright.core.listening import Listener
from railwright.web import views
from railwright.web.guard import Guard
from railwright.web.request import Request
from railwright.web.watch import Watch

_ASSET_TYPES = {"/explorer.css": "text/css", "/explorer.js": "text/javascript", "/icon.svg": "image/svg+xml"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
}
_MAX_QUERY_FIELDS = 200


class Server(Listener):
    watch: Watch

    def __init__(self, address: str, port: int, token: str | None) -> None:
        super().__init__(address, port)
        self.guard = Guard(self.host.is_loopback, token)

    @property
    def url(self) -> str:
        return f"{self.origin}/" + (f"?token={self.guard.token}" if self.guard.token else "")

    def answering(self) -> AbstractContextManager[None]:
        routes = [
            *(Route(path, _asset) for path in _ASSET_TYPES),
            Route("/state", self._state),
            Route("/{page:path}", self._page),
        ]
        return self.running(Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, self._protect)]))

    async def _protect(self, request: HttpRequest, call_next: RequestResponseEndpoint) -> Response:
        response = self._check_access(request) or await call_next(request)
        response.headers.update(_SECURITY_HEADERS)
        return response

    def _check_access(self, request: HttpRequest) -> Response | None:
        """A refusal, or the redirect that trades a token for a cookie. None lets the request through."""
        if not self.guard.allows_host(request.headers.get("Host", "")):
            return PlainTextResponse("Use the address that `railwright serve` printed.\n", HTTPStatus.FORBIDDEN)
        if len(request.query_params.multi_items()) > _MAX_QUERY_FIELDS:
            return PlainTextResponse(f"A URL may hold {_MAX_QUERY_FIELDS} values.\n", HTTPStatus.BAD_REQUEST)
        # All ports of a host share their cookies, and two explorers may run on one host.
        cookie = f"railwright{self.port}"
        if self.guard.token and self.guard.allows_token(request.query_params.get("token", "")):
            path = request.scope["path"] if request.scope["path"] in views.ROUTES else "/"
            target = f"{path}?{urlencode(_query(request), doseq=True)}".rstrip("?")
            redirect = RedirectResponse(target, HTTPStatus.SEE_OTHER)
            redirect.set_cookie(cookie, self.guard.token, httponly=True, samesite="lax")
            return redirect
        if not self.guard.allows_token(request.cookies.get(cookie, "")):
            message = "Open the address that `railwright serve` printed, with its token.\n"
            return PlainTextResponse(message, HTTPStatus.FORBIDDEN)
        return None

    def _state(self, request: HttpRequest) -> Response:
        return JSONResponse({"stamp": self.watch.state.stamp, "busy": self.watch.busy})

    def _page(self, request: HttpRequest) -> Response:
        return views.answer(Request(self.watch.state, "/" + request.path_params["page"], _query(request)))


def _query(request: HttpRequest) -> dict[str, list[str]]:
    """The query's values by name, without the token, which must not get into a page's links."""
    return {name: request.query_params.getlist(name) for name in request.query_params if name != "token"}


def _asset(request: HttpRequest) -> Response:
    path = request.scope["path"]
    return Response(_asset_text(path), media_type=_ASSET_TYPES[path])


@cache
def _asset_text(path: str) -> str:
    text = (files("railwright.web") / f"static{path}").read_text("utf-8")
    if path.endswith(".css"):
        return (files("railwright.outputs.reports") / "templates/report.css").read_text("utf-8") + text
    return text
