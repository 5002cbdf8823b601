"""Starting the twin on this machine: what it needs, and the namespaces that it lives and dies in."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from railwright.core.errors import InputError, Problem
from railwright.core.units import size
from railwright.lab.twin.lab import Lab, lab_of
from railwright.lab.twin.part import Part
from railwright.lab.twin.steps import Step

_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
_ALWAYS = {"unshare": "util-linux", "setpriv": "util-linux", "ip": "iproute2", "sysctl": "procps", "nft": "nftables"}
_FOR_BOOTING = {"kea-dhcp4": "kea-dhcp4-server", "named": "bind9", "busybox": "busybox"}
_FOR_A_GUEST = {"linux.uml": "user-mode-linux", "busybox": "busybox", "iptables-legacy-restore": "iptables"}
_NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
_KINDS = {
    "type vrf": "type vrf table 1",
    "type bond": "type bond",
    "type vxlan": "type vxlan id 1 dstport 4789",
    "vlan_filtering": "type bridge vlan_filtering 1",
}
_NEIGHBOURS_A_LINK = 3
"""One at each end, and room for multicast groups."""
_GUEST_BYTES = 500e6
"""User-Mode Linux's own, and room for the servers."""


def _absent(programs: dict[str, str]) -> list[str]:
    return sorted({package for name, package in programs.items() if not shutil.which(name, path=_PATH)})


def lacking_for_boot() -> list[str]:
    """Debian packages."""
    return _absent(_FOR_BOOTING)


def frr_root() -> str:
    return os.environ.get("RAILWRIGHT_FRR_ROOT", "").rstrip("/")


def _install(why: str, packages: list[str]) -> InputError:
    return InputError(Problem(why, f"On Debian or Ubuntu: apt-get install {' '.join(packages)}"))


def available_bytes() -> int:
    """The least of what the machine and the process's control group have left."""
    found = [int(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]) * 1024]
    limit, used = (Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory.current"))
    if limit.exists() and (most := limit.read_text().strip()).isdigit():
        cached = Path("/sys/fs/cgroup/memory.stat").read_text().partition("\ninactive_file ")[2].split()[0]
        found.append(int(most) - int(used.read_text()) + int(cached))
    return min(found)


def fitting_lab(part: Part) -> Lab:
    """Refuses first, since writing the lab of a part that is far too large would take minutes."""
    if sys.platform != "linux":
        raise InputError(Problem("The twin runs on Linux only.", "Use a Linux machine, or `twin export`."))
    _refuse_beyond_memory(part, part.memory_bytes)
    return lab_of(part)


def _refuse_beyond_memory(part: Part, needed: float) -> None:
    if needed > (there := available_bytes()):
        message = f"This part ({part}) needs about {size(needed)}, and {size(there)} are free."
        raise InputError(Problem(message, "Choose less, with --fabric, --plane or --racks."))


def neighbour_limits() -> dict[str, int]:
    """By sysctl key. All namespaces share them, and only the machine's own shows them."""
    keys = (f"net.{family}.neigh.default.gc_thresh3" for family in ("ipv4", "ipv6"))
    paths = {key: Path("/proc/sys", *key.split(".")) for key in keys}
    return {key: int(path.read_text()) for key, path in paths.items() if path.exists()}


def _refuse_too_many_neighbours(part: Part) -> None:
    """An overflow drops packets, which would pass for a fault of the design."""
    needed = _NEIGHBOURS_A_LINK * part.links.height
    if low := [key for key, most in neighbour_limits().items() if most < needed]:
        fix = f"As root: sysctl {' '.join(f'{key}={needed}' for key in low)}"
        raise InputError(Problem(f"This part needs room for {needed:,} neighbours in the kernel.", fix))


def _works(*command: str) -> bool:
    return not subprocess.run(command, capture_output=True, env=os.environ | {"PATH": _PATH}, check=False).returncode


def _way_in() -> list[str]:
    """The command that makes the namespaces: as any user where that is allowed, or else as root."""
    for unshare in (["unshare", "--map-root-user", *_NAMESPACES], ["unshare", *_NAMESPACES]):
        if _works(*unshare, "true"):
            return unshare
    fix = (
        "Run it as root, or allow them: sysctl kernel.apparmor_restrict_unprivileged_userns=0 or "
        "kernel.unprivileged_userns_clone=1"
    )
    raise InputError(Problem("The twin needs namespaces, and this user may not make any.", fix))


class Machine:
    def __init__(self, part: Part, lab: Lab) -> None:
        self.lab = lab
        scripts = "".join(files["network.sh"] for files in lab.files.values())
        absent = _absent(_ALWAYS | ({"dhcrelay": "isc-dhcp-relay"} if "dhcrelay" in scripts else {}))
        if not Path(f"{frr_root()}/usr/lib/frr/bgpd").exists():
            absent.append("frr")
        if absent:
            raise _install("The twin needs programs that are not installed.", absent)
        self._unshare = _way_in()
        lacking = [
            word
            for word, kind in _KINDS.items()
            if word in scripts and not _works(*self._unshare, "ip", "link", "add", "probe", *kind.split())
        ]
        self.guest_bytes = int(part.memory_bytes * 1.5 + _GUEST_BYTES) if lacking else 0
        if lacking and (absent := _absent(_FOR_A_GUEST)):
            features = ", ".join(word.removeprefix("type ") for word in lacking)
            raise _install(
                f"This kernel lacks {features}. Load those modules, or let the twin bring its own kernel.", absent
            )
        if lacking:  # A guest needs more than the part alone, which is all that `fitting_lab` could know of.
            _refuse_beyond_memory(part, self.guest_bytes)
        else:
            _refuse_too_many_neighbours(part)

    def events(self, steps: list[Step], shell: bool = False) -> Iterator[dict[str, Any]]:
        """What the program inside reports. It gets its orders through memory, so that even a kill leaves no file."""
        orders = {
            "files": self.lab.files,
            "wires": self.lab.wires,
            "steps": [
                {"down": step.down, "expected": [(one.kind, one.box, *one.details) for one in step.expected]}
                for step in steps
            ],
            "shell": shell,
            "frr_root": frr_root(),
            "guest_bytes": self.guest_bytes,
        }
        reading, writing = os.pipe()
        with open(os.memfd_create("orders"), "w+") as given, open(reading) as answers:  # noqa: PTH123
            json.dump(orders, given)
            given.seek(0)
            inside = [
                sys.executable,
                "-m",
                "railwright.lab.twin.inside",
                f"/dev/fd/{given.fileno()}",
                f"/dev/fd/{writing}",
            ]
            quiet = None if shell else subprocess.DEVNULL
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self._unshare, *inside],
                pass_fds=(given.fileno(), writing),
                env=os.environ | {"PATH": _PATH},
                stdin=quiet,
                stdout=quiet,
            )
            os.close(writing)
            try:
                yield from map(json.loads, answers)
            finally:
                process.kill()
                process.wait()
