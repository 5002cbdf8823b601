"""The help pages, and shell completion."""

import os
import subprocess
import sys

import pytest
from helpers import program, railwright
from typer.main import get_command

from railwright.cli import app
from railwright.cli.run import with_flags


def command_paths(command, path=()):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_paths(inner, (*path, name))


def test_no_switch_is_shown_with_a_value():
    pages = {path: railwright(*path, "--help").stdout for path in command_paths(get_command(app))}
    assert [path for path, page in pages.items() if "<bool>" in page or "--help" not in page] == []


def test_notes_name_flags_in_the_terminal():
    note = "`build` with `only=workbook,services`, or `compare_growth=True`."
    assert with_flags(note) == "`build` with `--only workbook,services`, or `--compare-growth`."


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("si", ["simulate"]),
        ("verify c", ["cabling", "cooling"]),
        ("accept build --al", ["--allow-synthetic", "--all"]),
        ("simulate collective build --op all-", ["all-reduce", "all-gather", "all-to-all"]),
        ("check clu", []),  # Bash then completes file names.
    ],
)
def test_bash_completes_commands_flags_and_choices(tmp_path, typed, offered):
    (tmp_path / "railwright").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m railwright "$@"\n')
    (tmp_path / "railwright").chmod(0o755)
    script = f"""
        eval "$(railwright --show-completion)"
        COMP_WORDS=(railwright {typed}) COMP_CWORD={len(typed.split())}
        _railwright_completion railwright
        echo "${{COMPREPLY[*]}}"
    """
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    output = subprocess.check_output([program("bash", "bash"), "--norc", "-c", script], env=environment, text=True)
    assert output.split() == offered
