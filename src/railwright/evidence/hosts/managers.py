"""The firmware of a device's management controllers, from Redfish's Managers."""

from collections import defaultdict

from railwright.evidence.performance.values import text
from railwright.model.observations.documents import inside, objects
from railwright.model.observations.format import Format, Rows, Source
from railwright.model.observations.hosts import VERSIONS


def _managers(source: Source) -> Rows:
    """NVIDIA's GPU boards have a controller of their own, the HMC, whose Id starts with `HGX_`."""
    found = defaultdict[str, dict[str, str]](dict)
    for document in source.documents:
        for one in objects(inside(document, "Members") or document):
            name, version = text(one.get("Id")) or "", text(one.get("FirmwareVersion"))
            if version and one.get("ManagerType") in ("BMC", "ManagementController"):
                found["hmc" if name.startswith("HGX_") else "bmc"][name] = version
    for component, versions in found.items():
        # As one version, since two controllers of one device need not be alike.
        yield VERSIONS, {"component": component, "version": ", ".join(versions[name] for name in sorted(versions))}


FORMATS = (
    Format(
        "redfish-manager",
        "GET /redfish/v1/Managers/...",
        (VERSIONS,),
        ('"ManagerType"',),
        _managers,
    ),
)
