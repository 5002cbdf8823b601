"""Follows the tutorial and each guide in an empty folder, as its reader would.

A `console` block holds commands after `$ `, each with excerpts of its output. A fenced block after "Write `FILE`:" or
"Add to `FILE`:" is that file's content. Indented commands need devices or never end, so they are not run here; two of
the tutorial's have tests of their own.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from exploring import fetched, words_of
from helpers import ROOT, railwright
from labs import in_lab

TUTORIAL = ROOT / "docs/tutorial.md"
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
BLOCK = re.compile(r"(?:(Write|Add to) `([\w./]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.+)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?", re.MULTILINE)
INDENTED = {line.split()[0]: line for line in re.findall(r"^    railwright (.+)", TUTORIAL.read_text(), re.MULTILINE)}


def not_shown(quoted, output):
    """The first excerpt that does not follow those before it. Words must be whole; how lines are wrapped is free."""
    rest = f" {' '.join(output.split())} "
    for excerpt in filter(str.split, re.split(r"\n|\.\.\.", quoted)):
        _, match, after = rest.partition(f" {' '.join(excerpt.split())} ")
        if not match:
            return excerpt
        rest = f" {after}"
    return None


def run(command, folder):
    """The command's exit status and output. Railwright runs in this process, which saves a second of imports."""
    assert not re.search(r"\b(collect|serve|netbox|twin (up|test))\b", command), "It would reach out, or never end."
    if command.startswith("railwright "):
        with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
            patch.setenv("COLUMNS", "120")  # The pages show tables as they are printed to a pipe.
            result = railwright(*shlex.split(command)[1:])
        return result.exit_code, result.output
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "LC_ALL": "C"}
    done = subprocess.run(
        ["sh", "-c", command], cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False
    )
    return done.returncode, done.stdout + done.stderr


def follow(page, folder):
    """Runs the page's commands, and demands the output, exit statuses and files that the page promises."""
    page_text, commands, mismatches = page.read_text(encoding="utf-8"), 0, []
    for verb, name, language, text in BLOCK.findall(page_text):
        if name:
            with (folder / name).open("w" if verb == "Write" else "a", encoding="utf-8") as file:
                file.write(text)
        elif language == "console":
            for command, quoted, expected_status in COMMAND.findall(text):
                status, output = run(command, folder)
                assert status == int(expected_status or 0), f"$ {command}\n{output}"
                if excerpt := not_shown(quoted, output):
                    mismatches.append(f"$ {command}\n{output}\nThe page has: {excerpt}\n")
                commands += 2 if expected_status else 1
    assert not mismatches, "\n".join(mismatches)
    assert commands == page_text.count("\n$ ") > 0
    mentioned = re.findall(r"`((?:acceptance|build|live|plan|repairs|report)/[\w./-]*)`", page_text)
    assert [path for path in mentioned if not (folder / path).exists()] == []


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The tutorial's folder, once each command has printed what the page says."""
    folder = tmp_path_factory.mktemp("tutorial")
    follow(TUTORIAL, folder)
    return folder


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_can_be_followed(guide, tmp_path):
    follow(guide, tmp_path)


def test_a_page_with_wrong_output_is_caught(tmp_path):
    (tmp_path / "page.md").write_text("```console\n$ echo 8 racks\n9 racks\n```\n")
    with pytest.raises(AssertionError, match="The page has: 9 racks"):
        follow(tmp_path / "page.md", tmp_path)


def test_collect_asks_every_device_and_says_that_none_answered(followed):
    """In a namespace with no link out. The design's addresses are not ours."""
    assert INDENTED.keys() == {"collect", "serve"}
    (followed / "site").mkdir()
    (followed / "site/build").symlink_to(followed / "build")
    done = in_lab(f"HOME=$PWD {shlex.quote(sys.executable)} -m railwright {INDENTED['collect']}", followed / "site")
    assert done.returncode == 3, done.stdout + done.stderr
    assert "and read 0 files into monday" in done.stdout


def test_the_explorer_shows_the_rack_that_is_upside_down(followed):
    command = [sys.executable, "-m", "railwright", *shlex.split(INDENTED["serve"]), "--port", "0"]
    environment = os.environ | {"RAILWRIGHT_TOKEN": ""}
    with subprocess.Popen(command, cwd=followed, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            port = urlsplit(next(line for line in server.stdout if line.startswith("Open ")).split()[1]).port
            assert "numbered upside down" in words_of(fetched(port, "/show?id=r002")[1])
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("quoted", "wrong"),
    [("8 racks, ... GPUs\n...\nDone", None), ("576 GPUs\n8 racks,", "8 racks,"), ("76 GPUs", "76 GPUs")],
)
def test_excerpts_must_be_whole_and_in_order(quoted, wrong):
    assert not_shown(quoted, "8  racks, 576\n  GPUs\nDone\n") == wrong
