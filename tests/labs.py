"""Real programs, in namespaces of their own that have no link out and vanish with the script."""

import json
import subprocess
from collections import defaultdict
from functools import cache

from helpers import installed, missing, planned, program, railwright, write_spec
from surface import assert_pinned

from railwright.api.build_files import CONFIGS
from railwright.intent import Intent
from railwright.outputs.configs import Configs

_UNSHARE = ("--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child")


@cache
def _unshare(needs_root):
    command = [program("unshare", "util-linux"), *["--map-root-user"] * (not needs_root), *_UNSHARE]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        missing("Needs root." if needs_root else "Needs user namespaces.")
    return command


def in_lab(script, folder, needs_root=False, timeout_s=120, **programs):
    """`programs` names the Debian package of each one that the script runs."""
    for name, package in ({"ip": "iproute2"} | programs).items():
        program(name.replace("_", "-"), package)
    start = 'set -eu; PATH="$PATH:/usr/sbin:/sbin"; mount -t tmpfs none /run; ip link set lo up\n'
    return subprocess.run(
        [*_unshare(needs_root), "sh", "-c", start + script],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=timeout_s,
        check=False,
    )


def with_bind(files="."):
    """Lines of a lab's script that give BIND the configuration in `files`, in private copies of its folders."""
    private = " ".join(str(installed(folder, "bind9")) for folder in ("/etc/bind", "/var/cache/bind"))
    return (
        f"for folder in {private}; do mount -t tmpfs none $folder; done\n"
        f"cp -r {files}/named.conf {files}/zones /etc/bind\n"
    )


def folders_of(design):
    """By device, tenant or outside server; under `services` and `schedulers`, the files of the whole cluster."""
    configs, found = Configs(Intent(design)), defaultdict(dict)
    for group in CONFIGS:
        for path, text in configs.files(group):
            *_, folder, name = path.split("/", 1 if path.startswith("schedulers") else 2)
            found[folder][name] = text
    return dict(found)


def folders(**keys):
    return _cached(planned(**keys))


_cached = cache(folders_of)


def write(files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def address_of(design, device, interface):
    """With its prefix length."""
    return design.addresses.filter(device=device, interface=interface, shared=False)["address"].item()


def judged(folder, *arguments, **keys):
    """What a passing `twin test` counted for each check, and the failures that it staged."""
    done = railwright("twin", "test", write_spec(folder, **keys), *arguments, "--json")
    answer = json.loads(done.stdout)
    for error in answer.get("errors", ()):
        if "sysctl" in error["fix"] or "apt-get" in error["fix"]:
            missing(f"{error['message']} {error['fix']}")
    assert (done.exit_code, answer.get("findings")) == (0, []), answer
    assert_pinned("twin test", answer)
    return {one["check"]: one["passed"] for one in answer["coverage"]}, answer["failures"]
