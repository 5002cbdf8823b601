"""The exporter's HTTP server. It serves one page from memory, and reads no file for a request."""

import threading
from contextlib import AbstractContextManager
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from railwright.core.listening import Listener
from railwright.operate.monitor.exporter import Exporter

_POLL_S, _MIN_POLL_S = 5, 0.2
_IDLE_FACTOR = 10
"""Scanning a large evidence folder may take only a tenth of the time."""
_HEADERS = {"X-Content-Type-Options": "nosniff"}


class Server(Listener):
    @property
    def url(self) -> str:
        return f"{self.origin}/metrics"

    def serving(self, exporter: Exporter) -> AbstractContextManager[None]:
        def metrics(request: Request) -> Response:
            gzipped = "gzip" in request.headers.get("Accept-Encoding", "")
            chunks = exporter.page(gzipped)
            headers = _HEADERS | {"Content-Length": str(sum(map(len, chunks)))}
            if gzipped:
                headers["Content-Encoding"] = "gzip"
            return StreamingResponse(chunks, headers=headers, media_type="text/plain; version=0.0.4")

        app = Starlette(routes=[Route("/metrics", metrics)], exception_handlers={HTTPStatus.NOT_FOUND: _not_found})
        app.router.redirect_slashes = False
        return self.running(app)


def _not_found(request: Request, error: Exception) -> Response:
    return PlainTextResponse("Railwright's metrics are at /metrics.\n", HTTPStatus.NOT_FOUND, _HEADERS)


def watch(exporter: Exporter, stop: threading.Event) -> None:
    """Polls the evidence folder for new readings until `stop` is set."""
    while not stop.is_set():
        exporter.look()
        stop.wait(max(min(_POLL_S, exporter.folder.settle_s / 2), _MIN_POLL_S, exporter.survey_s * _IDLE_FACTOR))
