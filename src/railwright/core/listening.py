"""An HTTP server on an address that the user chose."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from railwright.core.errors import refuse_argument
from railwright.core.text import quoted

_SHUTDOWN_WAIT_S = 1.0
"""After Ctrl-C, a request that is still being answered gets this long to finish."""


class Listener:
    """A listening socket. It binds at once, so that a port in use is reported before a large design is planned."""

    def __init__(self, address: str, port: int) -> None:
        try:
            self.host = ip_address(address)
        except ValueError:
            fix = "Give an address of this machine, or 0.0.0.0 for all of them."
            raise refuse_argument("listen", f"{quoted(address)} is not an IP address.", fix) from None
        family = socket.AF_INET6 if self.host.version == 6 else socket.AF_INET
        # asyncio turns Nagle's algorithm off only for sockets that name their protocol.
        self._socket = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind((address, port))
            self._socket.listen()
        except OSError as error:
            self._socket.close()
            key = "port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "listen"
            message = f"Cannot listen on {address}, port {port}: {error.strerror}."
            raise refuse_argument(key, message, "Choose another.") from None
        self.port: int = self._socket.getsockname()[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if self.host.version == 6 else self.host
        return f"http://{socket.gethostname() if self.host.is_unspecified else host}:{self.port}"

    @contextmanager
    def running(self, app: ASGIApp) -> Iterator[None]:
        """Serves `app` from a background thread. The calling thread stays free, and keeps its signal handlers."""
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            log_config=None,
            log_level="error",
            access_log=False,  # A logged URL might hold a token.
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([self._socket.dup()],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(_SHUTDOWN_WAIT_S)
