"""How a command is sent to a device, and how its output is told from an error message."""

import re
import shlex
from collections.abc import Sequence

from railwright.evidence.collect.causes import Failure
from railwright.model.observations.command import Command
from railwright.nos import network_os

MOST_BYTES = 256_000_000
MOST_DEVICE_BYTES = 32_000_000
"""The size limit of one device's file. Only output that covers the whole fabric may reach `MOST_BYTES`."""
PATH = 'PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"; LC_ALL=C; export PATH LC_ALL; '
"""A login without a terminal often lacks the administrator's tools, and parsers read English."""
_COMPLAINT = re.compile(rb"^(?:% ?[A-Za-z]|Syntax error).*", re.MULTILINE)
_TIMED_OUT, _NOT_FOUND = (124, 137), 127


def most_bytes(command: Command) -> int:
    return MOST_BYTES if command.once else MOST_DEVICE_BYTES


def has_shell(command: Command) -> bool:
    """Whether the command runs in a POSIX shell, and not on a switch's own command line."""
    system = network_os(command.on)
    return system is None or system.has_shell


def command_line(command: Command) -> str:
    system = network_os(command.on)
    return system.over_ssh(command.command) if system else command.command


def shell_program(command: Command, ports: Sequence[str], mark: str, timeout_s: float) -> str:
    """A program for `sh` that prints each port's output between two marks, and then its exit status and stderr.

    `timeout` on the device ends a command that hangs, which closing the channel would not.
    """
    quoted_command = '"$port"'.join(map(shlex.quote, (PATH + command.command).split("{port}")))
    return (
        f"limit=; command -v timeout >/dev/null && limit='timeout -k 1 {timeout_s:g}'\n"
        + ("root='sudo -n'; [ \"$(id -u)\" = 0 ] && root=\n" if command.root else "root=\n")
        + f"for port in {shlex.join(ports) or '-'}; do\n"
        f"  printf '%s' {mark}\n"
        f"  {{ said=$($root $limit sh -c {quoted_command} 2>&1 >&3 </dev/null); status=$?; }} 3>&1\n"
        f'  printf \'%s%s %.500s%s\' {mark} "$status" "$said" {mark}\n'
        "done\n"
    )


def answer(command: Command, output: bytes, status: int | None, stderr: str) -> bytes | Failure:
    """The output, or why it does not count. A switch's command line may print an error and still exit with 0."""
    if not has_shell(command) and (complaint := _COMPLAINT.search(output[:500])):
        return Failure("failed", complaint[0].decode(errors="replace"))
    if status in _TIMED_OUT:
        return Failure("timed-out")
    if status:
        if command.root and re.search(r"\bsudo: ", stderr):
            return Failure("sudo", stderr)
        detail = stderr.strip() or output[:500].decode(errors="replace")
        return Failure("not-there", detail) if status == _NOT_FOUND else Failure("failed", f"status {status}: {detail}")
    return output if output.strip() else Failure("empty", stderr)
