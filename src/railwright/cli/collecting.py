"""`collect`. It imports its work when it runs."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from railwright.cli.options import AsJson, DesignPath, Subjects, whole_seconds, words_in
from railwright.cli.running import INTERRUPTED, MISSING_EVIDENCE, Run, running
from railwright.core.errors import InputError, Problem, refuse
from railwright.core.files import read_bytes, refuse_file
from railwright.core.text import count, quoted

if TYPE_CHECKING:
    from railwright.evidence.collect.outcome import Outcome
    from railwright.evidence.collect.settings import Settings
    from railwright.model.design.model import Design


def collect(
    source: DesignPath,
    out: Annotated[Path | None, typer.Option(metavar="EVIDENCE", help="A new folder.")] = None,
    retry: Annotated[bool, typer.Option("--retry", metavar="", help="Read only what that folder still lacks.")] = False,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Log in nowhere, but write a shell script that collects.")
    ] = None,
    only: Subjects = None,
    racks: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="Only these GPU racks, their switches and CDUs, such as 1-2.")
    ] = None,
    devices: Annotated[
        list[str] | None, typer.Option("--device", metavar="PATTERN", help="Only these, such as 'r001-tray*'.")
    ] = None,
    hosts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sheet of device, address, user, bmc, fingerprint and os.")
    ] = None,
    by_name: Annotated[
        bool, typer.Option("--by-name", metavar="", help="Reach devices by name, not by planned address.")
    ] = False,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="For SSH. Default: as in ssh_config.")] = None,
    jump: Annotated[str | None, typer.Option(metavar="[USER@]HOST[:PORT]", help="For SSH and Redfish.")] = None,
    ssh_config: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of ~/.ssh/config.")] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The CA of the BMCs' certificates.")] = None,
    parallel: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Devices at a time.")] = 64,
    connect_timeout: Annotated[str, typer.Option(metavar="TIME", help="To log in.")] = "15 s",
    timeout: Annotated[str, typer.Option(metavar="TIME", help="For each command.")] = "120 s",
    as_json: AsJson = False,
) -> None:
    """Read devices over SSH and Redfish into a folder of evidence. It changes nothing on them."""
    with running(as_json) as run:
        from railwright import evidence
        from railwright.api.reading import opened
        from railwright.api.verifying import subject_named
        from railwright.evidence.choice import Choice
        from railwright.evidence.collect import store, targets
        from railwright.evidence.collect.settings import Settings
        from railwright.evidence.scope import chosen_devices

        if (out is None) == (script is None) or (retry and script):
            raise refuse("--out", "Give either --out or --script.", "--retry goes with --out.")
        login_s = whole_seconds("--connect-timeout", connect_timeout, 1, 3600)
        settings = Settings(
            jump, ssh_config, ca_file, parallel, login_s, whole_seconds("--timeout", timeout, 1, 86_400)
        )
        _check(settings, user, here=script is None)
        if out and not retry:
            store.refuse_existing(out)
        design = opened(source, run.progress)
        choice = Choice(design.name, words_in(only), racks, words_in(devices))
        if out and retry:
            was = store.earlier_choice(out, design)
            choice = Choice(
                was.name, choice.subjects or was.subjects, racks or was.racks, choice.devices or was.devices
            )
        named = {subject_named(word, "--only") for word in choice.subjects or evidence.SUBJECTS}
        asks = [ask for subject in evidence.SUBJECTS if subject in named for ask in evidence.asks(subject)]
        chosen = chosen_devices(design, choice.racks, choice.devices)
        if not (found := targets.targets_of(design, chosen, asks, hosts, by_name, user)):
            raise refuse("--only", "None of the chosen devices has anything to tell of this.", "Choose others.")
        if script:
            from railwright.evidence.collect.script import script as text_of

            _write_script(run, design, script, text_of(found, design, choice, settings), len(found))
        elif out:
            try:
                with warnings.catch_warnings(action="ignore"):  # Of ciphers that asyncssh still offers.
                    from railwright.evidence.collect.run import gather
            except ModuleNotFoundError as error:
                fix = "Run `pip install 'railwright[collect]'`, or write a plain script with --script."
                raise InputError(Problem(f"Logging in needs {error.name}, which is not installed.", fix)) from None
            try:
                _show(run, design, out, gather(found, out, design, choice, settings, run.progress))
            except KeyboardInterrupt:
                run.fail(INTERRUPTED, Problem("Interrupted.", f"What was read is in {out}; --retry reads the rest."))


def _check(settings: "Settings", user: str | None, here: bool) -> None:
    """A script's files are those of the machine that it will run on."""
    from railwright.evidence.collect.hosts import USER, address_in

    if user is not None and not USER.fullmatch(user):
        raise refuse("--user", f"{quoted(user)} is not a user's name.", "Use letters, digits, `.`, `-` and `_`.")
    if settings.jump is not None and not all(map(address_in, settings.jump.split(","))):
        raise refuse("--jump", "This is not an address.", "Write it like me@bastion:2222.")
    for path in (settings.ssh_config, settings.ca_file):
        if path and here:
            read_bytes(path, 100_000_000)


def _write_script(run: Run, design: "Design", path: Path, text: str, devices: int) -> None:
    from railwright.cli import summary

    if path.exists():
        raise refuse_file(path, "This exists already.", "Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")
    if run.as_json:
        run.show_json({"ok": True, **summary.about(design), "script": str(path), "devices": devices, "findings": []})
    else:
        run.show(f"Wrote {path}, for {count(devices, 'device')}. Run it as `sh {path} EVIDENCE`.")


def _show(run: Run, design: "Design", out: Path, outcome: "Outcome") -> None:
    from railwright.cli import summary
    from railwright.evidence.collect.store import LOG

    findings, missing = outcome.findings(), outcome.missing
    run.status = MISSING_EVIDENCE if missing else 0
    if run.as_json:
        run.show_json(
            {
                "ok": not missing,
                **summary.about(design),
                "out": str(out),
                "devices": outcome.devices,
                "incomplete_devices": outcome.incomplete,
                "file_counts": {"read": outcome.read, "kept": outcome.kept, "missing": missing},
                "findings": [finding.as_dict() for finding in findings],
            }
        )
        return
    kept = f", which had {outcome.kept:,} already" * bool(outcome.kept)
    rest = (
        f"Missing: {count(missing, 'file')} of {count(outcome.incomplete, 'device')}, listed in {out / LOG}. "
        "--retry reads only those."
    )
    run.show(
        summary.heading(design),
        "",
        *summary.findings(summary.as_printable(findings)),
        f"Asked {count(outcome.devices, 'device')}, and read {count(outcome.read, 'file')} into {out}{kept}.",
        rest if missing else "Nothing is missing.",
    )
