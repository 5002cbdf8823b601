import gzip
import socket
from types import SimpleNamespace

import httpx
import pytest

from railwright.operate.monitor.server import Server

CHUNKS = [b"# TYPE a gauge\n", b"a 1\n"]
EXPORTER = SimpleNamespace(page=lambda packed: [gzip.compress(b"".join(CHUNKS))] if packed else CHUNKS)


def test_metrics_are_served_plain_or_gzipped_and_the_port_is_freed():
    with Server("127.0.0.1", 0) as server, server.serving(EXPORTER), httpx.Client(trust_env=False) as client:
        for encoding in ("identity", "gzip"):
            reply = client.get(server.url + "?x=1", headers={"Accept-Encoding": encoding})
            assert (reply.text, reply.headers.get("Content-Encoding", "identity")) == (
                "# TYPE a gauge\na 1\n",
                encoding,
            )
            assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        for path in ("/", "/metrics/"):
            reply = client.get(server.origin + path)
            assert (reply.status_code, reply.headers["X-Content-Type-Options"]) == (404, "nosniff")
            assert "/metrics" in reply.text
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", server.port))
