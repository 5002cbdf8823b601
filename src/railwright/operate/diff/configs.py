"""Which devices' configs differ between two designs, judged by the hashes of their files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from railwright.core.text import count, listed
from railwright.intent import Intent
from railwright.model.design.model import Design


@dataclass(frozen=True)
class ConfigChange:
    device: str
    """The device's name, the address of an external server, or `(the firewall)` for the access policy."""
    change: Literal["changed", "added", "removed"]
    files: tuple[str, ...]


def hashes(design: Design, groups: Iterable[str]) -> dict[str, str]:
    """Hash a design's configs as a build would, keyed by their paths within a build folder."""
    from railwright.outputs.configs import Configs  # Jinja would slow the start of every command.

    configs = Configs(Intent(design))
    return {name: sha256(text.encode()).hexdigest() for group in groups for name, text in configs.files(group)}


def config_changes(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[ConfigChange, ...]:
    before, after = _by_device(old), _by_device(new)
    changes = []
    for device in after | before:
        old_files, new_files = before.get(device, {}), after.get(device, {})
        if files := tuple(sorted(name for name in old_files | new_files if old_files.get(name) != new_files.get(name))):
            changes.append(
                ConfigChange(
                    device, "changed" if old_files and new_files else "added" if new_files else "removed", files
                )
            )
    return tuple(sorted(changes, key=lambda change: change.device))


def _by_device(files: Mapping[str, str]) -> dict[str, dict[str, str]]:
    by_device: dict[str, dict[str, str]] = defaultdict(dict)
    for path, digest in files.items():
        folder, *within = path.split("/", 2)
        if folder in ("configs", "services") and len(within) == 2:
            by_device[within[0]][within[1]] = digest
        elif path.endswith(".nft"):
            by_device["(the firewall)"][within[0]] = digest
    return by_device


def in_words(changes: tuple[ConfigChange, ...], most: int) -> str:
    """Summarize config changes. Changed devices are live, so they are named; added and removed ones are counted."""
    changed, added, removed = (
        [change.device for change in changes if change.change == kind] for kind in ("changed", "added", "removed")
    )
    # Devices come before external servers. If not all names fit, show only three.
    names = listed(sorted(changed, key=lambda name: not name[0].isalpha()), most=most if len(changed) <= most else 3)
    parts = [f"{count(len(changed), 'device')} changed ({names})"] if changed else ["none changed"]
    return "; ".join(
        parts + [f"{len(devices):,} {word}" for devices, word in ((added, "new"), (removed, "removed")) if devices]
    )
