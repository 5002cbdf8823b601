"""An HTTP server on an address that the user chose."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from typing import Any

from railwright.core.errors import refuse
from railwright.core.text import quoted


class Handler(BaseHTTPRequestHandler):
    server_version, sys_version, timeout = "railwright", "", 60

    def handle(self) -> None:
        with suppress(OSError):  # A client hangs up when its time is over.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each request would bury those that matter, and might hold a token."""


class Listener(ThreadingTCPServer):
    """It binds at once, so that a port in use is told before a large design is planned."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: str, port: int, handler: type[Handler]) -> None:
        try:
            self.host = ip_address(address)
        except ValueError:
            fix = "Give one of this machine, or 0.0.0.0 for all of them."
            raise refuse("--listen", f"{quoted(address)} is not an IP address.", fix) from None
        self.address_family = socket.AF_INET6 if self.host.version == 6 else socket.AF_INET
        try:
            super().__init__((address, port), handler)
        except OSError as error:
            key = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--listen"
            message = f"Cannot listen on {address}, port {port}: {error.strerror}."
            raise refuse(key, message, "Choose another.") from None

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if self.host.version == 6 else self.host
        return f"http://{socket.gethostname() if self.host.is_unspecified else host}:{self.server_address[1]}"

    @contextmanager
    def answering(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
