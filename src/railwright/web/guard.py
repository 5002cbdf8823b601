"""Who may read the explorer: the checks of the Host header and of the token."""

import hmac
import re
import secrets
import socket
from ipaddress import ip_address

from railwright.core.errors import refuse

TOKEN_VARIABLE = "RAILWRIGHT_TOKEN"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


class Guard:
    def __init__(self, loopback: bool, token: str | None) -> None:
        if token and not re.fullmatch(r"[A-Za-z0-9._~-]{16,200}", token):
            raise refuse(TOKEN_VARIABLE, "The token is not valid.", "Use 16 to 200 letters, digits, `-` or `_`.")
        self.loopback = loopback
        self.token = token or (None if loopback else secrets.token_urlsafe(24))
        hostname = socket.gethostname().lower()
        self._names = {"localhost"} | (set() if loopback else {hostname, hostname.partition(".")[0]})

    def allows_host(self, host: str) -> bool:
        """Refuses other sites' names, against DNS rebinding. Any port is allowed, since an SSH tunnel changes it."""
        if not (match := _HOST.fullmatch(host.lower())):
            return False
        try:
            return ip_address(match[1] or match[2]).is_loopback or not self.loopback
        except ValueError:
            return match[2] in self._names

    def allows_token(self, token: str) -> bool:
        return self.token is None or hmac.compare_digest(token.encode(errors="replace"), self.token.encode())
