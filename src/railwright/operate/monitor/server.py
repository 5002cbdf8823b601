"""The exporter's HTTP server. It has one page, and reads no file for a request."""

import threading
from contextlib import AbstractContextManager
from http import HTTPStatus

from railwright.core.listening import Handler, Listener
from railwright.operate.monitor.exporter import Exporter

_LOOK_S = 5
_IDLE_TIMES = 10
"""Looking through a large folder may take only a tenth of the time."""


class Server(Listener):
    exporter: Exporter

    def __init__(self, address: str, port: int) -> None:
        super().__init__(address, port, _Handler)

    @property
    def url(self) -> str:
        return f"{self.origin}/metrics"

    def serving(self, exporter: Exporter) -> AbstractContextManager[None]:
        self.exporter = exporter
        return self.answering()


def watch(exporter: Exporter, stop: threading.Event) -> None:
    while not stop.is_set():
        exporter.look()
        stop.wait(max(min(_LOOK_S, exporter.folder.settle_s / 2), 0.2, exporter.survey_s * _IDLE_TIMES))


class _Handler(Handler):
    server: Server

    def do_GET(self) -> None:
        status, packed, parts = HTTPStatus.NOT_FOUND, False, [b"Railwright's metrics are at /metrics.\n"]
        if self.path.partition("?")[0] == "/metrics":
            status, packed = HTTPStatus.OK, "gzip" in self.headers.get("Accept-Encoding", "")
            parts = self.server.exporter.page(packed)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Length", str(sum(map(len, parts))))
        if packed:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.writelines(parts)
