"""The registry of network operating systems. Each is a folder whose package defines `SYSTEM`, a `NetworkOS`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from railwright.core.files import refuse_file
from railwright.model.catalog import nos_folders
from railwright.nos.system import NetworkOS

# A folder outside the source tree is then imported, and its templates are found, like a built-in one.
__path__ = list(dict.fromkeys([*__path__, *(str(folder.parent) for folder in nos_folders().values())]))


@cache
def network_os(name: str | None) -> NetworkOS | None:
    """The switch operating system of that name. A wire map may name one that Railwright does not know."""
    if name is None or not (folder := nos_folders().get(name)):
        return None
    system = getattr(import_module(f"{__name__}.{folder.name}"), "SYSTEM", None)
    if not isinstance(system, NetworkOS) or system.name != name:
        fix = f'Define `SYSTEM = NetworkOS(name="{name}", ...)` there.'
        raise refuse_file(folder / "__init__.py", f"The file does not register the network OS {name}.", fix)
    return system


def switch_systems() -> list[NetworkOS]:
    return [system for name in nos_folders() if (system := network_os(name))]


def all_systems() -> list[NetworkOS]:
    """The hosts' Linux, followed by every switch operating system."""
    from railwright.nos import linux

    return [linux.SYSTEM, *switch_systems()]


def systems_where(test: Callable[[NetworkOS], object]) -> list[str]:
    """The names of the switch operating systems that pass the test, for comparing with an `os` column."""
    return [system.name for system in switch_systems() if test(system)]


def polled_tools() -> list[str]:
    """The values of a `tool` column whose FEC counts are those of the last poll, and so may fall without a clear."""
    return [tool for system in switch_systems() if (tool := system.parsers().polled_tool)]


def transceiver_ber_tools() -> list[str]:
    """The values of a `tool` column whose BER the transceiver measured, and not the switch chip."""
    return [tool for system in switch_systems() if (tool := system.parsers().transceiver_ber_tool)]
