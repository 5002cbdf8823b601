"""The hosts file: where devices are reached, if not where the design says."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from railwright.core.errors import Problem
from railwright.core.files import refuse_file
from railwright.core.sheets import Layout, read_sheets, refuse_all
from railwright.core.text import pattern_regex, quoted, suggest
from railwright.model.catalog import nos_folders

USER = re.compile(r"\w[\w.@-]{0,99}", re.ASCII)
_ADDRESS = re.compile(
    r"(?:(\w[\w-]{0,62}(?:\.[\w-]{1,63}){0,20}\.?)|\[([0-9A-Fa-f:.]{2,45})\])(?::(\d{1,5}))?", re.ASCII
)
_HEADINGS = {
    "device": ("device", "name", "device name"),
    "address": ("address", "host", "ip", "ip address", "management ip", "mgmt ip"),
    "user": ("user", "user name"),
    "bmc": ("bmc", "redfish", "bmc address", "bmc ip"),
    "fingerprint": ("fingerprint",),
    "os": ("os",),
}
_LAYOUT = Layout(
    _HEADINGS,
    [("device", other) for other in _HEADINGS if other != "device"],
    "Head the columns device, and some of address, user, bmc, fingerprint and os.",
)


class Address(NamedTuple):
    host: str
    port: int | None = None
    user: str | None = None

    def __str__(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")


def address_in(text: str, user: str | None = None) -> Address | None:
    """Parses `[user@]host[:port]` and nothing else, so that no name can act as an ssh option or a part of a URL."""
    given_user, _, rest = text.rpartition("@")
    match = _ADDRESS.fullmatch(f"[{rest}]" if rest.count(":") > 1 and "[" not in rest else rest)
    if not match or (given_user and not USER.fullmatch(given_user)) or not 0 < int(match[3] or 1) < 65536:
        return None
    return Address(match[1] or match[2], int(match[3]) if match[3] else None, given_user or user)


def read_hosts(path: Path, devices: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each device's cells. The device's own row takes precedence, and then the rows with `*`, from the top."""
    rows = [(sheet, row) for sheet in read_sheets(path, _LAYOUT) for row in sheet.rows.iter_rows(named=True)]
    if not rows:  # Every device would be sought at its planned address.
        raise refuse_file(path, "No row gives more than a device's name.", "Fill in the columns.")
    names = {name.lower(): name for name in devices} | {name: name for name in devices}
    cells_by_device: dict[str, dict[str, str]] = {}

    def faults() -> Iterator[Problem]:
        for sheet, row in sorted(rows, key=lambda pair: "*" in (pair[1]["device"] or "")):
            pattern, cells = row["device"] or "", {key: row[key] for key in _HEADINGS if row[key] and key != "device"}
            yield from (sheet.problem(row["line"], *fault) for fault in _faults(cells))
            if "*" in pattern:
                matching = list(filter(re.compile(pattern_regex(pattern)).match, devices))
                if not matching:  # Its devices would be sought at their planned addresses.
                    yield sheet.problem(
                        row["line"], f"No device is named like {quoted(pattern)}.", suggest(pattern, devices)
                    )
            elif name := names.get(pattern) or names.get(pattern.lower()):
                if name in cells_by_device:
                    yield sheet.problem(row["line"], f"{quoted(name)} has a row already.", "Keep one.")
                matching = [name]
            else:
                yield sheet.problem(row["line"], f"There is no device {quoted(pattern)}.", suggest(pattern, devices))
                continue
            for name in matching:
                cells_by_device[name] = cells | cells_by_device.get(name, {})

    refuse_all(faults())
    return cells_by_device


def fingerprint_in(text: str) -> str:
    return text.rpartition("=")[2].replace(":", "").replace(" ", "").lower()


def _faults(cells: dict[str, str]) -> Iterator[tuple[str, str]]:
    for key in ("address", "bmc"):
        if key in cells and not address_in(cells[key].replace("{device}", "x")):
            # Not quoted: it may be a URL with a password.
            yield f"The cell under {key} is not an address.", "Write it like 192.0.2.7, host:2222 or {device}.example."
    if "user" in cells and not USER.fullmatch(cells["user"]):
        yield f"{quoted(cells['user'])} is not a user's name.", "Use letters, digits, `.`, `-` and `_`."
    if "fingerprint" in cells and not re.fullmatch("[0-9a-f]{64}", fingerprint_in(cells["fingerprint"])):
        yield "This is not a SHA-256 fingerprint.", "Give what `openssl x509 -noout -fingerprint -sha256` prints."
    if "os" in cells and cells["os"].lower() not in nos_folders():
        yield f"{quoted(cells['os'])} is not a switch's operating system.", suggest(cells["os"], list(nos_folders()))
