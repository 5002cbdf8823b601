"""What happens to evidence on its way from a device to the judge, applied at random to synthetic evidence."""

import os
import re
import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

ERRORS = (
    "ssh: connect to host 192.0.2.7 port 22: Connection timed out\n",
    "sudo: a password is required\n",
    "sh: 1: command not found\n",
    '{"error": {"code": "Base.1.18.1.InternalError", "message": "The request failed."}}\n',
    "",
)
NAMES_ITS_DEVICE = re.compile(r"GPU-[0-9a-f]{8}|SYN[0-9A-F]{9}|SerialNumber|link/ether|# pair: |/railwright-")


class DoesNotApply(Exception):
    """This evidence gives the mishap nothing to work on."""


@dataclass
class Scene:
    """A copy of the evidence, and the file in its last reading that the mishap starts from."""

    root: Path
    file: str
    random: Random
    healthy: Path
    """The same cluster's evidence without the fault."""
    just_cleared: Path | None
    """One reading of it, taken 20 seconds after its counters were cleared."""

    def __post_init__(self):
        self.readings = sorted(path for path in self.root.iterdir())
        self.last, self.paths = self.readings[-1], [self.root]

    @property
    def folder(self):
        """Of the file's device or run."""
        return "/".join(self.file.split("/")[: 2 if self.file.startswith("_cluster/") else 1])

    def last_or_every(self, name):
        """A mishap that has a lasting cause strikes every reading."""
        readings = self.random.choice([self.readings[-1:], self.readings])
        return [reading / name for reading in readings if (reading / name).exists()]

    def earlier(self, name):
        if len(self.readings) < 2 or not (self.readings[0] / name).exists():
            raise DoesNotApply
        return self.readings[0] / name

    def peer(self):
        """Another device that has the same file, or another node's file of the same run."""
        path = self.last / self.file
        if self.file.startswith("_cluster/"):
            shape = re.sub(r"\d+", "", path.name)
            peers = [one for one in path.parent.iterdir() if re.sub(r"\d+", "", one.name) == shape]
        else:
            peers = list(self.last.glob(f"*/{self.file.partition('/')[2]}"))
        if not (peers := sorted(one for one in peers if one != path)):
            raise DoesNotApply
        return self.random.choice(peers)

    def peer_folder(self):
        if self.file.startswith("_cluster/"):
            raise DoesNotApply
        return self.last / self.peer().relative_to(self.last).parts[0]

    def refuse_a_perfect_forgery(self, name):
        """Output that names no device, such as a port's QoS settings, reads the same from a healthy neighbor."""
        own, sound = self.last / name, self.healthy / self.last.name / name
        files = [own] if own.is_file() else [path for path in own.rglob("*") if path.is_file()]
        twins = [sound if own.is_file() else sound / path.relative_to(own) for path in files]
        if all(
            twin.is_file() and twin.read_bytes() == path.read_bytes() for path, twin in zip(files, twins, strict=True)
        ):
            raise DoesNotApply


def copy_of(source, target):
    """By hard links, so `write` must never change a file in place."""
    shutil.rmtree(target, ignore_errors=True)
    return Path(shutil.copytree(source, target, copy_function=os.link))


def write(path, content):
    path.unlink(missing_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def taken(reading):
    return datetime.fromisoformat(re.search(r"taken: (\S+)", (reading / "reading.yaml").read_text())[1])


def date_as(folder, time):
    about = folder / "reading.yaml"
    text = about.read_text() if about.exists() else "taken: -\n"
    write(about, re.sub(r"taken: \S+", f"taken: {time:%FT%TZ}", text))


def delete_file(scene):
    for path in scene.last_or_every(scene.file):
        path.unlink()


def delete_folder(scene):
    for path in scene.last_or_every(scene.random.choice([scene.folder, scene.file.rpartition("/")[0]])):
        shutil.rmtree(path)


def truncate_anywhere(scene):
    share = scene.random.random()
    for path in scene.last_or_every(scene.file):
        write(path, path.read_bytes()[: int(path.stat().st_size * share)])


def truncate_after_a_line(scene):
    share = scene.random.random()
    for path in scene.last_or_every(scene.file):
        lines = path.read_bytes().splitlines(keepends=True)
        write(path, b"".join(lines[: int(len(lines) * share)]))


def error_in_place_of_file(scene):
    for path in scene.last_or_every(scene.file):
        write(path, scene.random.choice(ERRORS))


def errors_in_place_of_folder(scene):
    error = scene.random.choice(ERRORS)
    for folder in scene.last_or_every(scene.folder):
        for path in [path for path in folder.rglob("*") if path.is_file()]:
            write(path, error)


def duplicate_file(scene):
    path = scene.last / scene.file
    write(path.with_name(scene.random.choice([f"{path.name}.bak", f"copy of {path.name}"])), path.read_bytes())


def duplicate_folder(scene):
    copy_of(scene.last / scene.folder, scene.last / f"{scene.folder}.example.com")


def older_file_beside(scene):
    """From before the fault, under a name that sorts first or last."""
    path, older = scene.last / scene.file, scene.healthy / scene.readings[0].name / scene.file
    if not older.exists():
        older = scene.healthy / scene.last.name / scene.file
    if not older.exists():
        raise DoesNotApply
    write(path.with_name(scene.random.choice([f"0-{path.name}", f"{path.name}.old"])), older.read_bytes())


def backdate_file(scene):
    write(scene.last / scene.file, scene.earlier(scene.file).read_bytes())


def backdate_folder(scene):
    """The folder of the reading before, with or without its own time."""
    folder = copy_of(scene.earlier(scene.folder), scene.last / scene.folder)
    if scene.random.random() < 0.5:
        date_as(folder, taken(scene.readings[0]))


def date_folder_long_ago(scene):
    """The output from before the fault, with the time that it really has."""
    if not (older := scene.healthy / scene.last.name / scene.folder).exists():
        raise DoesNotApply
    date_as(copy_of(older, scene.last / scene.folder), taken(scene.last) - timedelta(days=400))


def misfile_beside(scene):
    path = scene.last / scene.file
    write(path.with_name(f"{path.name}.1"), scene.peer().read_bytes())


def misfile_over(scene):
    peer = scene.peer()
    write(scene.last / scene.file, peer.read_bytes())
    scene.refuse_a_perfect_forgery(scene.file)
    # Moved and not copied, output is known only by what it says of its device.
    if NAMES_ITS_DEVICE.search(peer.read_text()) and scene.random.random() < 0.5:
        peer.unlink()


def misfile_away(scene):
    (scene.last / scene.file).replace(scene.peer())


def misfile_folder(scene):
    peer = scene.peer_folder()
    copy_of(peer, scene.last / scene.folder)
    scene.refuse_a_perfect_forgery(scene.folder)
    if scene.random.random() < 0.5:
        shutil.rmtree(peer)


def exchange_folders(scene):
    peer, own = scene.peer_folder(), scene.last / scene.folder
    own.rename(scene.last / "aside")
    peer.rename(own)
    (scene.last / "aside").rename(peer)
    scene.refuse_a_perfect_forgery(scene.folder)


def reset_counters(scene):
    """Of one device or of all, just before the last reading."""
    if scene.just_cleared is None or not (scene.just_cleared / scene.folder).exists():
        raise DoesNotApply
    for folder in scene.random.choice(
        [[scene.folder], [one.name for one in scene.just_cleared.iterdir() if one.is_dir()]]
    ):
        copy_of(scene.just_cleared / folder, scene.last / folder)


def add_reading(scene):
    """20 seconds after the last, in which the large counters have run on and nothing else has happened."""
    added = copy_of(scene.last, scene.root / "9")
    date_as(added, taken(scene.last) + timedelta(seconds=20))
    for path in [path for path in added.glob("[!_]*/**/*") if path.is_file() and "fio" not in path.name]:
        text = re.sub(r"(?<![\w.-])\d{12,}", lambda count: str(int(count[0]) + 10**6), path.read_text())
        write(path, text.replace('[Min]": "120.0"', '[Min]": "120.3"'))


def name_reading_twice(scene):
    scene.paths.append(scene.random.choice([scene.root, scene.last, scene.readings[0]]))


def repeat_reading(scene):
    """A copy of the first or of the last, dated as the last or an hour later."""
    repeated = copy_of(scene.random.choice([scene.readings[0], scene.last]), scene.root / "9")
    date_as(repeated, taken(scene.last) + timedelta(hours=scene.random.choice([0, 1])))


REMOVING = (
    delete_file,
    delete_folder,
    truncate_anywhere,
    truncate_after_a_line,
    error_in_place_of_file,
    errors_in_place_of_folder,
)
REPEATING = (
    duplicate_file,
    duplicate_folder,
    backdate_file,
    backdate_folder,
    date_folder_long_ago,
    reset_counters,
    add_reading,
    name_reading_twice,
    repeat_reading,
)
"""Like those that remove, these add nothing untrue about a device, and so must blame none."""
MISLEADING = (older_file_beside, misfile_beside, misfile_over, misfile_away, misfile_folder, exchange_folders)
ALL = (*REMOVING, *REPEATING, *MISLEADING)
