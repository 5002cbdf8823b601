"""The same collection as a plain script, for sites where Railwright may not log in."""

import shlex
from collections.abc import Iterator, Sequence
from importlib.resources import files

from railwright.core.text import printable
from railwright.evidence.choice import Choice
from railwright.evidence.collect import commands
from railwright.evidence.collect.settings import Settings
from railwright.evidence.collect.targets import REDFISH, UNKNOWN_OS, Target, WantedFile, is_plain
from railwright.evidence.folders import design_lines, folder_name
from railwright.model.design.model import Design
from railwright.model.design.record import record_of
from railwright.model.observations.command import Command


def script(targets: Sequence[Target], design: Design, choice: Choice, settings: Settings) -> str:
    """The text of the script. Devices with the same commands and ports share one branch of its `case`."""
    cases_by_commands: dict[object, tuple[str, Target]] = {}
    devices = []
    for target in targets:
        ssh = target.ssh
        kind, _ = cases_by_commands.setdefault(
            (target.commands, target.ports), (f"kind{len(cases_by_commands) + 1}", target)
        )
        login = (ssh.host, ssh.port, ssh.user) if ssh else (None, None, None)
        words = (printable(target.device), folder_name(target.device), kind, *login, target.bmc, target.fingerprint)
        devices.append(f"  device {_quoted(*words)}")
    values = {
        "jump": settings.jump,
        "ssh_config": settings.ssh_config,
        "ca_file": settings.ca_file,
        "parallel": settings.parallel,
        "connect_timeout_s": max(1, round(settings.connect_timeout_s)),
        "timeout_s": max(1, round(settings.timeout_s)),
        "most_bytes": commands.MOST_DEVICE_BYTES,
        "most_fabric_bytes": commands.MOST_BYTES,
        "preamble": commands.PATH,
        "design_lines": design_lines(design),
        "choice": choice.as_json(),
    }
    cases = (
        line for kind, target in cases_by_commands.values() for line in (f"  {kind})", *_script_lines(target), "    ;;")
    )
    plan = ["asks() {", '  case "$1" in', *cases, "  esac", "}", "", "devices() {", *(devices or ["  :"]), "}"]
    plan += ["", "design_record() {", f"  printf %s {_quoted(record_of(design))}", "}"]
    head, middle, tail = files(__package__).joinpath("script.sh").read_text(encoding="utf-8").split("# @\n")
    lines = "".join(f"{name}={_quoted(value)}\n" for name, value in values.items())
    return head + lines + middle + "\n".join(plan) + "\n" + tail


def _quoted(*words: object) -> str:
    return shlex.join("" if word is None else str(word) for word in words)


def _how(command: Command) -> str:
    """The script's word for the way in which a command is run."""
    if command.on == REDFISH:
        return "redfish"
    if not commands.has_shell(command):
        return "typed"
    return "root" if command.root else "shell"


def _script_lines(target: Target) -> Iterator[str]:
    for command in target.commands:
        how = _how(command)
        line, ports = commands.command_line(command), [file.port for file in target.files(command) if file.port]
        if command is UNKNOWN_OS:
            yield "    lack - 'the operating system is not known'"
        elif command.once:
            yield f"    once {_quoted(how, WantedFile(command).path(target.device), line)}"
        elif not command.ports:
            yield f"    {'maybe' if command.optional else 'ask'} {_quoted(how, command.file, line)}"
        else:
            if plain := list(filter(is_plain, ports)):
                yield f"    each {_quoted(how, command.file, line, *plain)}"
            if len(plain) < len(ports):
                yield f"    lack {_quoted(command.file, 'the name of a port cannot go in a command')}"
