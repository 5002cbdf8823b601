"""A command that `collect` runs on a device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """One thing that `collect` reads. It changes nothing on the device."""

    on: str
    """Over SSH: `node`, `support`, `nvlink-switch`, or a switch's operating system. Over Redfish: `redfish`."""
    file: str
    command: str
    """In a POSIX shell, or the switch's own command line; for Redfish, a path in which `*` stands for all members."""
    ports: tuple[str, ...] = ()
    """Runs once for each cabled port of these fabrics, which `{port}` stands for, and lands in that port's folder."""
    root: bool = False
    roles: tuple[str, ...] = ()
    """For Redfish: the roles of the devices whose controllers are asked."""
    protocol: str | None = None
    """Only where the compute fabric is `ethernet`, or `infiniband`."""
    once: bool = False
    """It covers the whole fabric, so one device that answers is enough. It lands in `_cluster/`."""
    optional: bool = False
    """A sound device may have nothing to say: the command ends well and prints nothing, or the resource is absent."""
    about: str | None = None
    """Only where a switch of the design has this operating system."""
