"""Which devices' configurations differ between two designs, told from the hashes of their files."""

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
    """For a server outside the design, its address; `(the firewall)` for the rules between the cluster and the rest."""
    change: Literal["changed", "added", "removed"]
    files: tuple[str, ...]


def hashes(design: Design, groups: Iterable[str]) -> dict[str, str]:
    """By name within a build folder, as a build would record them."""
    from railwright.outputs.configs import Configs  # Jinja would slow the start of every command.

    configs = Configs(Intent(design))
    return {name: sha256(text.encode()).hexdigest() for group in groups for name, text in configs.files(group)}


def config_changes(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[ConfigChange, ...]:
    before, after = _by_device(old), _by_device(new)
    found = []
    for device in after | before:
        was, now = before.get(device, {}), after.get(device, {})
        if files := tuple(sorted(name for name in was | now if was.get(name) != now.get(name))):
            found.append(ConfigChange(device, "changed" if was and now else "added" if now else "removed", files))
    return tuple(sorted(found, key=lambda one: one.device))


def _by_device(files: Mapping[str, str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path, digest in files.items():
        folder, *within = path.split("/", 2)
        if folder in ("configs", "services") and len(within) == 2:
            found[within[0]][within[1]] = digest
        elif path.endswith(".nft"):
            found["(the firewall)"][within[0]] = digest
    return found


def in_words(changes: tuple[ConfigChange, ...], most: int) -> str:
    """Names the devices that are live, and counts the others."""
    changed, added, removed = (
        [one.device for one in changes if one.change == kind] for kind in ("changed", "added", "removed")
    )
    # Devices come before outside servers. A list that cannot be whole is kept short.
    names = listed(sorted(changed, key=lambda name: not name[0].isalpha()), most=most if len(changed) <= most else 3)
    parts = [f"{count(len(changed), 'device')} changed ({names})"] if changed else ["none changed"]
    return "; ".join(parts + [f"{len(own):,} {word}" for own, word in ((added, "new"), (removed, "removed")) if own])
