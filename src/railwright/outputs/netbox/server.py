"""One NetBox server. Every request goes to the address that the user gave, and to no other."""

import re
import ssl
from collections.abc import Iterator, Mapping
from ipaddress import ip_address
from typing import Any

import httpx

from railwright.core.errors import InputError, Problem, refuse
from railwright.core.findings import Finding
from railwright.core.text import printable

TOKEN_VARIABLE = "NETBOX_TOKEN"
OLDEST = (4, 7)
"""The first release with channels of an interface."""
_PAGE = 1000
_TIMEOUT = httpx.Timeout(300, connect=15)
_IS_IT_NETBOX = "Give the address at which a browser shows NetBox's home page."


class ServerFault(Exception):
    """It cannot be reached, or it broke off."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.problem = Problem(message, fix)


class BatchRefused(Exception):
    """NetBox wrote none of the batch. `reasons` are by place in it; under None, if NetBox names no object."""

    def __init__(self, reasons: dict[int | None, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


def _home(url: str) -> httpx.URL:
    """No message repeats the address, which may hold a password."""
    fix = "Write it like https://netbox.example.com."
    try:
        home = httpx.URL(url)
        home.host.encode("idna")
    except (httpx.InvalidURL, ValueError):
        raise refuse("--url", "This is not an address.", fix) from None
    if (
        home.scheme not in ("http", "https")
        or not re.fullmatch(r"[-\w.:]+", home.host)
        or not 0 < (home.port or 1) < 65_536
    ):
        raise refuse("--url", "This is not an address.", fix)
    if home.userinfo or home.query or home.fragment:
        raise refuse("--url", "The address has a user, a query or a fragment.", f"The token goes in {TOKEN_VARIABLE}.")
    return home.copy_with(path=home.path.rstrip("/").removesuffix("/api") + "/")


def _loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _words(reason: Any) -> str:
    if isinstance(reason, dict):
        unnamed = ("__all__", "non_field_errors", "detail")
        return " ".join(("" if name in unnamed else f"{name}: ") + _words(why) for name, why in reason.items())
    return " ".join(map(_words, reason)) if isinstance(reason, list) else str(reason)


class Server:
    def __init__(self, url: str, token: str) -> None:
        self._home, self._token = _home(url), token.strip()
        self.url = str(self._home)
        if not re.fullmatch(r"[!-~]+", self._token):
            message = "This is not a token: it has spaces or unusual characters." if self._token else "This is not set."
            raise refuse(TOKEN_VARIABLE, message, "Set it to an API token of NetBox's, without the word Bearer.")
        self._client = httpx.Client(
            base_url=self._home.join("api/"),
            headers={
                "Authorization": f"{'Bearer' if self._token.startswith('nbt_') else 'Token'} {self._token}",
                "Accept": "application/json",
            },
            verify=ssl.create_default_context(),
            follow_redirects=False,
            trust_env=False,
            timeout=_TIMEOUT,
        )

    def close(self) -> None:
        self._client.close()

    def cautions(self) -> list[Finding]:
        if self._home.scheme == "https" or _loopback(self._home.host):
            return []
        message = "The token crosses the network unencrypted."
        return [Finding("netbox-http", "warning", (), message, "Use an https:// address.", "http")]

    def check_version(self) -> None:
        status = self._json(self._send("GET", "status/"))
        found = re.match(r"(\d{1,4})\.(\d{1,4})", str(status.get("netbox-version")) if isinstance(status, dict) else "")
        if not found:
            raise refuse("--url", f"{self.url} does not answer as NetBox does.", _IS_IT_NETBOX)
        if (int(found[1]), int(found[2])) < OLDEST:
            message = f"This is NetBox {found[0]}, which cannot show the ports of a breakout cable."
            raise refuse("--url", message, "Upgrade it to {}.{} or later.".format(*OLDEST))

    def read(self, path: str, fields: tuple[str, ...], filters: Mapping[str, Any]) -> Iterator[list[dict[str, Any]]]:
        """Page by page, by id: a reply's link to the next may name another host, and offsets shift as others write."""
        start, names = 0, ("id", "display", *fields)
        while True:
            asked = {**filters, "fields": ",".join(names), "limit": _PAGE, "start": start}
            page = self._json(self._send("GET", f"{path}/", params=asked))
            rows = self._objects(path, page.get("results") if isinstance(page, dict) else None, names)
            if any(row["id"] < start for row in rows):
                raise self._garbled(path)
            yield rows
            if not rows or not page.get("next"):
                return
            start = rows[-1]["id"] + 1

    def write(self, method: str, path: str, batch: list[dict[str, Any]]) -> list[int]:
        """The ids. It is never tried again: a request that timed out may still have been carried out."""
        reply = self._send(method, f"{path}/", json=batch)
        if reply.status_code in (400, 409):
            body = self._body(reply)
            errors = body.get("errors") if isinstance(body, dict) else None
            places = {one["id"]: place for place, one in enumerate(batch) if "id" in one}
            reasons: dict[int | None, str] = {
                one.get("index", places.get(one.get("id"))): self._said(one.get("errors"))
                for one in (errors if isinstance(errors, list) else ())
                if isinstance(one, dict)
            }
            raise BatchRefused(reasons or {None: self._said(body or reply.reason_phrase)})
        rows = self._objects(path, self._json(reply), ("id",))
        if len(rows) != len(batch):
            raise self._garbled(path)
        return [row["id"] for row in rows]

    def _send(self, method: str, path: str, **more: Any) -> httpx.Response:
        try:
            reply = self._client.request(method, path, **more)
        except httpx.TimeoutException:
            raise ServerFault(f"{self.url} did not answer in time.", "Check the server, and the route to it.") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "Check the name in --url. For a CA of the site's own, name its PEM file in SSL_CERT_FILE."
                raise ServerFault(f"The certificate of {self.url} is not trusted.", fix) from None
            message = f"The connection to {self.url} failed: {self._said(str(error)).rstrip('.')}."
            raise ServerFault(message, "Check --url, and that NetBox is running.") from None
        if 300 <= reply.status_code < 400:
            message = f"{self.url} redirects to {self._said(reply.headers.get('location', 'another address'))}."
            raise refuse("--url", message, "The token does not follow. If you trust that address, give it.")
        if reply.status_code in (401, 403):
            doing, fix = ("read", "is valid and may view") if method == "GET" else ("write", "may add and change")
            message = f"NetBox refused the token, to {doing} {path.rstrip('/')}. {self._said(self._body(reply) or '')}"
            raise InputError(Problem(f"{message.rstrip('. ')}.", f"Use one that {fix} these objects.", TOKEN_VARIABLE))
        if reply.status_code == 404 and path == "status/":
            raise refuse("--url", f"{self.url} has no NetBox API.", _IS_IT_NETBOX)
        return reply

    def _json(self, reply: httpx.Response) -> Any:
        if not reply.is_success:
            said = self._said(self._body(reply) or reply.reason_phrase).rstrip(".")
            message = f"NetBox answered {reply.status_code} to {reply.request.method} {reply.url.path}: {said}."
            raise ServerFault(message, "Look in its log, and in that of any proxy before it.")
        return self._body(reply)

    @staticmethod
    def _body(reply: httpx.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            return None

    def _objects(self, path: str, rows: Any, names: tuple[str, ...]) -> list[dict[str, Any]]:
        if isinstance(rows, list) and all(
            isinstance(row, dict) and row.keys() >= set(names) and isinstance(row["id"], int) for row in rows
        ):
            return rows
        raise self._garbled(path)

    def _garbled(self, path: str) -> ServerFault:
        fix = "Check for a proxy or a plugin that changes replies."
        return ServerFault(f"The reply about {path} is not what NetBox {OLDEST[0]}.{OLDEST[1]} gives.", fix)

    def _said(self, reason: Any) -> str:
        """The server's words, which may repeat the request."""
        text = _words(reason)
        for secret in (self._token, self._token.rpartition(".")[2]):
            text = text.replace(secret, "[token]") if secret else text
        return printable(" ".join(text.split())[:400])
