"""Redfish requests to one BMC: GET only, over verified TLS, and never to any other origin."""

import asyncio
import hashlib
import json
import netrc
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from railwright.core.files import refuse_file
from railwright.evidence.collect.causes import Failure
from railwright.evidence.collect.commands import MOST_DEVICE_BYTES
from railwright.evidence.collect.hosts import Address
from railwright.evidence.collect.logins import Logins
from railwright.evidence.collect.settings import Settings

MOST_REQUESTS = 5000
"""The limit for one command."""
_MOST_REDIRECTS = 4
BMC_WIDE_CAUSES = ("certificate", "redfish-login", "unreachable", "no-answer", "timed-out")
"""After one of these the BMC gets no further request: wrong passwords lock an account."""

Document = dict[str, Any]


class Bmcs:
    def __init__(self, settings: Settings, logins: Logins) -> None:
        self._settings, self._logins, self._netrc = settings, logins, _netrc()
        try:
            self._trusting = ssl.create_default_context(cafile=settings.ca_file)
        except OSError:
            fix = "Name a file of certificates in PEM form."
            raise refuse_file(settings.ca_file or Path(), "No certificate can be read from this.", fix) from None

    def _credentials(self, host: str) -> tuple[str, str] | None:
        if user := os.environ.get("RAILWRIGHT_REDFISH_USER"):
            return user, os.environ.get("RAILWRIGHT_REDFISH_PASSWORD", "")
        entry = self._netrc and self._netrc.authenticators(host)
        return (entry[0], entry[2]) if entry else None

    @asynccontextmanager
    async def opened(self, address: Address, fingerprint: str | None) -> AsyncIterator["Bmc"]:
        settings, endpoint = self._settings, address
        async with AsyncExitStack() as stack:
            if settings.jump:
                jump = await self._logins.jump(settings.jump)
                listener = await jump.forward_local_port("127.0.0.1", 0, address.host, address.port or 443)
                stack.callback(listener.close)
                endpoint = Address("127.0.0.1", listener.get_port())
            client = httpx.AsyncClient(
                auth=self._credentials(address.host),
                verify=_pinned(fingerprint) if fingerprint else self._trusting,
                trust_env=False,
                timeout=httpx.Timeout(None, connect=settings.connect_timeout_s),
                headers={"Host": str(address), "Accept": "application/json", "Accept-Encoding": "identity"},
            )
            yield Bmc(await stack.enter_async_context(client), address, endpoint, settings.timeout_s)


class Bmc:
    def __init__(self, client: httpx.AsyncClient, address: Address, endpoint: Address, timeout_s: float) -> None:
        self._client, self._address, self._endpoint, self._timeout_s = client, address, endpoint, timeout_s
        self._requests = self._bytes = 0
        self._collections: dict[str, list[str]] = {}

    async def read(self, pattern: str) -> bytes:
        """The documents that match a path. A member may lack a resource, but any other gap fails the whole read."""
        self._requests = self._bytes = 0
        first, *rest = pattern.split("/*")
        paths = [first]
        for tail in rest:
            members = [member for path in paths for member in await self._members(path)]
            paths = list(dict.fromkeys(member.rstrip("/") + tail for member in members))
        documents = [raw.strip() + b"\n" for path in paths for raw, _ in await self._pages(path)]
        if not documents:
            raise Failure("not-there", pattern)
        return b"".join(documents)

    async def _members(self, path: str) -> list[str]:
        if path not in self._collections:
            lists = [page.get("Members") for _, page in await self._pages(path)]
            links = (
                member
                for members in lists
                if isinstance(members, list)
                for member in members
                if isinstance(member, dict)
            )
            self._collections[path] = [
                self._local_path(path, link["@odata.id"]) for link in links if "@odata.id" in link
            ]
        return self._collections[path]

    async def _pages(self, path: str) -> list[tuple[bytes, Document]]:
        pages: dict[str, tuple[bytes, Document]] = {}
        while page := await self._get(path):
            pages[path] = page
            if not (following := page[1].get("Members@odata.nextLink") or page[1].get("@odata.nextLink")):
                return list(pages.values())
            if (path := self._local_path(path, following)) in pages:
                raise Failure("failed", f"the pages of {path} go round in a circle")
        if pages:
            raise Failure("failed", f"the page {path} is not there")
        return []

    def _local_path(self, path: str, link: object) -> str:
        """The path of a link. A link that leaves this BMC is a failure."""
        try:
            url = urlsplit(urljoin(f"https://{self._address}{path}", str(link)))
            origin = (url.scheme, url.hostname, url.port or 443)
        except ValueError:
            raise Failure("failed", f"{path} holds a broken link") from None
        if origin != ("https", self._address.host.lower(), self._address.port or 443):
            raise Failure("other-origin", f"{path} points to {url.scheme}://{url.netloc.rpartition('@')[2]}")
        return f"/{url.path.lstrip('/')}" + (f"?{url.query}" if url.query else "")

    async def _get(self, path: str) -> tuple[bytes, Document] | None:
        for _ in range(_MOST_REDIRECTS):
            response, raw = await self._request(path)
            if not response.has_redirect_location:
                break
            path = self._local_path(path, response.headers["location"])
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        if response.status_code != httpx.codes.OK:
            cause = "redfish-login" if response.status_code == httpx.codes.UNAUTHORIZED else "failed"
            raise Failure(cause, f"{self._address} answers {path} with {response.status_code}")
        try:
            document = json.loads(raw)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or set(document) == {"error"}:
            raise Failure("failed", f"{path} is no Redfish resource")
        return raw, document

    async def _request(self, path: str) -> tuple[httpx.Response, bytes]:
        self._requests += 1
        if self._requests > MOST_REQUESTS:
            raise Failure("too-large", f"more than {MOST_REQUESTS:,} resources")
        url, name, pieces = f"https://{self._endpoint}{path}", {"sni_hostname": self._address.host}, []
        try:
            async with asyncio.timeout(self._timeout_s), self._client.stream("GET", url, extensions=name) as response:
                async for piece in response.aiter_raw():  # Raw, so that nothing unpacks beyond the limit.
                    self._bytes += len(piece)
                    if self._bytes > MOST_DEVICE_BYTES:
                        raise Failure("too-large", f"more than {MOST_DEVICE_BYTES:,} bytes")
                    pieces.append(piece)
        except httpx.ConnectTimeout:
            raise Failure("no-answer", str(self._address)) from None
        except TimeoutError:
            raise Failure("timed-out", path) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise self._failure(error) from None
        return response, b"".join(pieces)

    def _failure(self, error: Exception) -> Failure:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if cause:
            return Failure("certificate", f"{self._address}: {getattr(cause, 'verify_message', cause.args[-1])}")
        return Failure(
            "unreachable" if isinstance(error, httpx.ConnectError) else "dropped", f"{self._address} {error}"
        )


def _pinned(fingerprint: str) -> ssl.SSLContext:
    """A TLS context that checks the fingerprint within the handshake, and so before any credential is sent."""

    class Pinned(ssl.SSLObject):
        def do_handshake(self) -> None:
            super().do_handshake()
            if (seen := hashlib.sha256(self.getpeercert(True) or b"").hexdigest()) != fingerprint:
                raise ssl.SSLCertVerificationError(1, f"its fingerprint is {seen}, not the pinned one")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.sslobject_class = False, ssl.CERT_NONE, Pinned
    return context


def _netrc() -> netrc.netrc | None:
    try:
        return netrc.netrc(os.environ.get("NETRC"))
    except FileNotFoundError:
        return None
    except (netrc.NetrcParseError, UnicodeError):  # Its own message may quote a password.
        fix = "Write lines like `machine HOST login USER password SECRET`, and let only yourself read it."
        raise refuse_file(Path(os.environ.get("NETRC", "~/.netrc")), "The file cannot be used.", fix) from None
