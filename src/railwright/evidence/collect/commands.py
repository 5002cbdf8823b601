"""How an ask is put to a device, and how its answer is told from a complaint."""

import re
import shlex
from collections.abc import Sequence

from railwright.evidence.collect.causes import Failure
from railwright.model.observations.command import Command
from railwright.nos import network_os

MOST_BYTES = 256_000_000
MOST_DEVICE_BYTES = 32_000_000
"""Of one file. Only output that covers the whole fabric may be as large as the first."""
PATH = 'PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"; LC_ALL=C; export PATH LC_ALL; '
"""A login without a terminal often lacks the administrator's tools, and parsers read English."""
_COMPLAINT = re.compile(rb"^(?:% ?[A-Za-z]|Syntax error).*", re.MULTILINE)
_TIMED_OUT, _NOT_FOUND = (124, 137), 127


def most_bytes(ask: Command) -> int:
    return MOST_BYTES if ask.once else MOST_DEVICE_BYTES


def has_shell(ask: Command) -> bool:
    """Whether the command runs in a POSIX shell, and not on a switch's own command line."""
    system = network_os(ask.on)
    return system is None or system.has_shell


def command_line(ask: Command) -> str:
    system = network_os(ask.on)
    return system.over_ssh(ask.command) if system else ask.command


def shell_program(ask: Command, ports: Sequence[str], mark: str, timeout_s: float) -> str:
    """For `sh`. Each output stands between two marks, and the second is followed by the status and any complaint.

    `timeout` on the device ends a command that hangs, which closing the channel would not.
    """
    command = '"$port"'.join(map(shlex.quote, (PATH + ask.command).split("{port}")))
    return (
        f"limit=; command -v timeout >/dev/null && limit='timeout -k 1 {timeout_s:g}'\n"
        + ("root='sudo -n'; [ \"$(id -u)\" = 0 ] && root=\n" if ask.root else "root=\n")
        + f"for port in {shlex.join(ports) or '-'}; do\n"
        f"  printf '%s' {mark}\n"
        f"  {{ said=$($root $limit sh -c {command} 2>&1 >&3 </dev/null); status=$?; }} 3>&1\n"
        f'  printf \'%s%s %.500s%s\' {mark} "$status" "$said" {mark}\n'
        "done\n"
    )


def answer(ask: Command, output: bytes, status: int | None, said: str) -> bytes | Failure:
    """A switch's command line may complain and still end with 0, and some give no status at all."""
    if not has_shell(ask) and (complaint := _COMPLAINT.search(output[:500])):
        return Failure("failed", complaint[0].decode(errors="replace"))
    if status in _TIMED_OUT:
        return Failure("timed-out")
    if status:
        if ask.root and re.search(r"\bsudo: ", said):
            return Failure("sudo", said)
        words = said.strip() or output[:500].decode(errors="replace")
        return Failure("not-there", words) if status == _NOT_FOUND else Failure("failed", f"status {status}: {words}")
    return output if output.strip() else Failure("empty", said)
