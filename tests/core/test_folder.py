import subprocess
import sys
from pathlib import Path

import pytest
from helpers import snapshot

from railwright.core.errors import InputError
from railwright.core.folder import RECORD, replacing, settle

OLD, NEW = {"a.csv": "old", "sub/stale.csv": "old"}, {"a.csv": "new", "sub2/b.csv": "new"}


def write(folder, files):
    with replacing(folder) as staging:
        for name, text in files.items():
            staging.path("tables", name).write_text(text)
    return staging


def content(folder):
    return {name: data.decode() for name, data in snapshot(folder).items() if name != RECORD and name[0] != "."}


@pytest.fixture(params=["only ours", "with a note", "working directory"])
def folder(request, tmp_path, monkeypatch):
    folder = tmp_path / "out"
    write(folder, OLD)
    if request.param == "with a note":
        (folder / ".note").write_text("mine")
    if request.param == "working directory":
        monkeypatch.chdir(folder)
    return folder


def test_stale_files_go_and_others_stay(folder):
    noted = (folder / ".note").exists()
    write(folder, NEW)
    assert content(folder) == NEW
    assert {path.name for path in folder.iterdir()} == {"a.csv", "sub2", "design", *[".note"] * noted}
    assert list(folder.parent.iterdir()) == [folder]
    assert Path.cwd().exists()


def test_a_failure_changes_nothing(folder):
    before = snapshot(folder.parent)
    with pytest.raises(OSError, match="No space"), replacing(folder) as staging:
        staging.path("tables", "a.csv").write_text("half")
        raise OSError(28, "No space left on device")
    assert snapshot(folder.parent) == before


@pytest.mark.parametrize(("name", "cause"), [("a.csv", "was edited"), ("sub2", "not written by Railwright")])
def test_what_is_not_ours_is_never_replaced(folder, name, cause):
    (folder / name).write_text("mine")
    before = snapshot(folder.parent)
    with pytest.raises(InputError, match=cause):
        write(folder, NEW)
    assert snapshot(folder.parent) == before


def test_an_edited_stale_file_stays(folder):
    (folder / "sub/stale.csv").write_text("mine")
    assert write(folder, NEW).left == ("sub/stale.csv",)
    assert content(folder) == NEW | {"sub/stale.csv": "mine"}


def test_nothing_is_written_through_a_link(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (folder / "sub2").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError):
        write(folder, NEW)
    assert not list((tmp_path / "elsewhere").iterdir())


def test_two_builds_at_once_are_refused(folder):
    with replacing(folder), pytest.raises(InputError, match="Another build"):
        write(folder, NEW)


KILLED = """
import os, sys
from pathlib import Path
from railwright.core.folder import replacing
left = int(sys.argv[2])
def die(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod") and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(die)
with replacing(Path(sys.argv[1])) as staging:
    for name in ("a.csv", "sub2/b.csv"):
        staging.path("tables", name).write_text("new")
"""


def test_killed_at_any_step_one_build_is_whole(folder):
    at_once = not (folder / ".note").exists() and not folder.samefile(Path.cwd())
    seen = []
    for step in range(100):
        write(folder, OLD)
        status = subprocess.run([sys.executable, "-c", KILLED, folder, str(step)], check=False).returncode
        if not at_once:
            settle(folder)
        seen.append(content(folder))
        assert seen[-1] in (OLD, NEW)
        if status == 0:
            break
    assert (seen[0], seen[-1], status) == (OLD, NEW, 0)
