"""ssh, to ask a device its name, or to see the prompt on a console server's serial port."""

import re

from railwright.evidence.probes.transcript import commands, exit_status
from railwright.model.observations.format import Rows, Source
from railwright.model.observations.probes import LOGINS

_WITH_A_VALUE = "BbcDEeFIiJLlmOopQRSWw"
_FIRST_SERIAL_PORT = 3000
"""Console servers also offer serial port N as TCP port 3000 + N."""
_COMPLAINTS = (
    ("changed-key", "REMOTE HOST IDENTIFICATION HAS CHANGED"),
    ("unknown-key", "Host key verification failed"),
    ("denied", "Permission denied ("),
    ("denied", "Too many authentication failures"),
    ("unreachable", "ssh: connect to host"),
    ("unreachable", "kex_exchange_identification"),
    ("unreachable", "timed out during banner exchange"),
)
_NAME = r"([A-Za-z0-9][\w.-]{0,252})"
_PROMPT = re.compile(
    rf"(?!Last ){_NAME} login:|\[?[\w.-]{{1,40}}@{_NAME}[: ]\S{{0,100}}[$#]$"
    rf"|{_NAME} ?(?:\([\w/-]{{1,60}}\)|\[[\w: -]{{1,40}}\])? ?[>#]$|(?:login|Username|Password):"
)
_HOSTNAME = re.compile(rf"(?:Hostname: +)?{_NAME}$")


def parse(source: Source) -> Rows:
    logins = list(commands(source, "ssh"))
    for place, (words, lines) in enumerate(logins, 1):
        options, rest = _options(words)
        if not rest:
            continue
        user, _, host = rest[0].rpartition("@")
        said, row = "\n".join(lines), dict[str, object](host=host)
        if port := re.search(r"[+:]port(\d{1,3})$", options.get("l", user)):
            row["serial_port"] = int(port[1])
        elif re.fullmatch(r"30\d\d", options.get("p", "")):
            row["serial_port"] = int(options["p"]) - _FIRST_SERIAL_PORT
        elif not any(word.startswith("host") for word in rest[1:]):
            continue
        trusting = re.search(r"(?i)StrictHostKeyChecking[= ](no|off|accept-new)", " ".join(words))
        if state := next((state for state, sign in _COMPLAINTS if sign in said), None):
            row["state"] = state
        elif "serial_port" in row:
            # The last one: what comes earlier may be the console server's own banner.
            prompt = next(filter(None, map(_PROMPT.match, reversed(lines))), None)
            row |= {"state": "answered", "name": prompt[1] or prompt[2] or prompt[3]} if prompt else {"state": "mute"}
            if not prompt and exit_status(lines) in (125, 126, 127, 255):  # ssh itself failed, in other words.
                continue
            if not prompt and exit_status(lines) is None and place == len(logins):  # The file may be cut off here.
                continue
        elif not exit_status(lines) and (name := _name(lines)):
            row |= {"state": "answered", "name": name}
        else:
            continue
        known = row["state"] in ("answered", "mute", "denied") and not trusting and "Permanently added" not in said
        yield LOGINS, row | {"verified": known}


def _name(lines: list[str]) -> str | None:
    """A banner may come before it, and a table of other hosts after one that is labelled."""
    labelled = [line for line in lines if line.startswith("Hostname:")]
    return next((match[1] for line in reversed(labelled or lines) if (match := _HOSTNAME.match(line))), None)


def _options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Those with a value, and then the destination and the command."""
    options, rest = dict[str, str](), iter(words)
    for word in rest:
        if not word.startswith("-"):
            return options, [word, *rest]
        if place := next((n for n, letter in enumerate(word) if letter in _WITH_A_VALUE), None):
            options[word[place]] = word[place + 1 :] or next(rest, "")
    return options, []
