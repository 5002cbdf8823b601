"""Who may read the explorer."""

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
            raise refuse(TOKEN_VARIABLE, "This is no good as a token.", "Use 16 to 200 letters, digits, `-` or `_`.")
        self.loopback = loopback
        self.token = token or (None if loopback else secrets.token_urlsafe(24))
        own = socket.gethostname().lower()
        self._names = {"localhost"} | (set() if loopback else {own, own.partition(".")[0]})

    def knows(self, host: str) -> bool:
        """A stranger's name that resolves to this machine would let its pages read ours. A tunnel changes the port."""
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        try:
            return ip_address(found[1] or found[2]).is_loopback or not self.loopback
        except ValueError:
            return found[2] in self._names

    def admits(self, token: str) -> bool:
        return self.token is None or hmac.compare_digest(token.encode(errors="replace"), self.token.encode())
