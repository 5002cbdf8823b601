"""HTTP. Nothing that a request names is ever looked for on disk, and nothing is changed."""

import json
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import parse_qs, urlencode

from railwright.core.listening import Handler, Listener
from railwright.web import views
from railwright.web.guard import Guard
from railwright.web.request import Reply, Request
from railwright.web.watch import Watch

_ASSETS = {"/explorer.css": "text/css", "/explorer.js": "text/javascript", "/icon.svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
}
_MOST_FIELDS = 200


class Server(Listener):
    watch: Watch

    def __init__(self, address: str, port: int, token: str | None) -> None:
        super().__init__(address, port, _Handler)
        self.guard = Guard(self.host.is_loopback, token)

    @property
    def url(self) -> str:
        return f"{self.origin}/" + (f"?token={self.guard.token}" if self.guard.token else "")


@cache
def _asset(path: str) -> str:
    shared = (
        (files("railwright.outputs.reports") / "templates/report.css").read_text("utf-8")
        if path.endswith(".css")
        else ""
    )
    return shared + (files("railwright.web") / f"static{path}").read_text("utf-8")


class _Handler(Handler):
    server: Server

    def do_GET(self) -> None:
        self.wfile.write(self._headed())

    def do_HEAD(self) -> None:
        self._headed()

    def _headed(self) -> bytes:
        reply = self._reply()
        body = reply.text.encode(errors="replace")
        self.send_response(reply.status)
        about = {"Content-Type": f"{reply.kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def _reply(self) -> Reply:
        guard, (path, _, asked) = self.server.guard, self.path.partition("?")
        if not guard.knows(self.headers.get("Host", "")):
            return Reply("Use the address that `railwright serve` printed.\n", HTTPStatus.FORBIDDEN, "text/plain")
        try:
            query = parse_qs(asked, max_num_fields=_MOST_FIELDS)
        except ValueError:
            return Reply(f"An address may hold {_MOST_FIELDS} values.\n", HTTPStatus.BAD_REQUEST, "text/plain")
        # Cookies are shared by all ports of a host, and two explorers may run on one.
        cookie = f"railwright{self.server.server_address[1]}"
        token = query.pop("token", [""])[0]
        if guard.token and guard.admits(token):
            onward = f"{path if path in views.ROUTES else '/'}?{urlencode(query, doseq=True)}".rstrip("?")
            kept = f"{cookie}={guard.token}; Path=/; HttpOnly; SameSite=Lax"
            return Reply("", HTTPStatus.SEE_OTHER, headers={"Location": onward, "Set-Cookie": kept})
        held = dict(one.strip().partition("=")[::2] for one in self.headers.get("Cookie", "").split(";"))
        if not guard.admits(held.get(cookie, "")):
            words = "Open the address that `railwright serve` printed, with its token.\n"
            return Reply(words, HTTPStatus.FORBIDDEN, "text/plain")
        if path in _ASSETS:
            return Reply(_asset(path), kind=_ASSETS[path])
        state = self.server.watch.state
        if path == "/state":
            return Reply(json.dumps({"stamp": state.stamp, "busy": self.server.watch.busy}), kind="application/json")
        return views.answer(Request(state, path, query))
