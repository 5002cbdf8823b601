"""What BMCs, CDUs and power shelves answer over Redfish."""

from railwright.evidence.cooling import redfish
from railwright.model.observations.command import Command
from railwright.model.observations.cooling import AIR, COLLECTIONS, COOLANT, LEAKS, PARTS, SENSORS, SLOTS
from railwright.model.observations.format import Format

TABLES = (PARTS, COOLANT, AIR, LEAKS, SENSORS, COLLECTIONS, SLOTS)
FORMATS: tuple[Format, ...] = (
    Format("redfish", "GET /redfish/v1/...", TABLES, redfish.MARKS, redfish.parse, fits=redfish.fits),
)

CHASSIS, CDUS, DOORS = (
    f"/redfish/v1/{path}" for path in ("Chassis", "ThermalEquipment/CDUs", "ThermalEquipment/HeatExchangers")
)
DETECTORS = "ThermalSubsystem/LeakDetection/LeakDetectors"
_SUPPLIES = "PowerSubsystem/PowerSupplies"


def _ask(name: str, path: str, *roles: str, optional: bool = False) -> Command:
    return Command("redfish", f"redfish-{name}.json", path, roles=roles, optional=optional)


def _maybe(name: str, path: str, *roles: str) -> Command:
    """Makers differ in what they offer. What a judgement then lacks, `verify` calls unknown."""
    return _ask(name, path, *roles, optional=True)


# The lists show which members did not answer.
COMMANDS: tuple[Command, ...] = (
    _ask("chassis", f"{CHASSIS}/*", "node", "nvlink-switch", "power-shelf"),
    _maybe("leak-lists", f"{CHASSIS}/*/{DETECTORS}", "node", "nvlink-switch"),
    _maybe("leak-detectors", f"{CHASSIS}/*/{DETECTORS}/*", "node", "nvlink-switch"),
    _maybe("sensor-lists", f"{CHASSIS}/*/Sensors", "node", "nvlink-switch", "power-shelf"),
    _maybe("sensors", f"{CHASSIS}/*/Sensors/*", "node", "nvlink-switch", "power-shelf"),
    _maybe("power-supply-list", f"{CHASSIS}/*/{_SUPPLIES}", "power-shelf"),
    _maybe("power-supplies", f"{CHASSIS}/*/{_SUPPLIES}/*", "power-shelf"),
    _maybe("power-metrics", f"{CHASSIS}/*/{_SUPPLIES}/*/Metrics", "power-shelf"),
    _ask("cdu", f"{CDUS}/*", "cdu"),
    _maybe("cdu-primary", f"{CDUS}/*/PrimaryCoolantConnectors/*", "cdu"),
    _maybe("cdu-secondary-list", f"{CDUS}/*/SecondaryCoolantConnectors", "cdu"),
    _ask("cdu-secondary", f"{CDUS}/*/SecondaryCoolantConnectors/*", "cdu"),
    _maybe("cdu-air", f"{CDUS}/*/EnvironmentMetrics", "cdu"),
    _maybe("cdu-chassis-air", f"{CHASSIS}/*/EnvironmentMetrics", "cdu"),
    _maybe("cdu-leaks", f"{CDUS}/*/LeakDetection", "cdu"),
    _maybe("cdu-leak-list", f"{CDUS}/*/LeakDetection/LeakDetectors", "cdu"),
    _maybe("cdu-leak-detectors", f"{CDUS}/*/LeakDetection/LeakDetectors/*", "cdu"),
    _maybe("cdu-pump-list", f"{CDUS}/*/Pumps", "cdu"),
    _maybe("cdu-pumps", f"{CDUS}/*/Pumps/*", "cdu"),
    _maybe("cdu-filters", f"{CDUS}/*/Filters/*", "cdu"),
    _maybe("cdu-reservoirs", f"{CDUS}/*/Reservoirs/*", "cdu"),
    _maybe("cdu-loops", "/redfish/v1/ThermalEquipment/CoolingLoops/*", "cdu"),
    _maybe("door", f"{DOORS}/*", "rear-door"),
    _maybe("door-coolant", f"{DOORS}/*/PrimaryCoolantConnectors/*", "rear-door"),
    _maybe("door-air", f"{DOORS}/*/EnvironmentMetrics", "rear-door"),
    _maybe("door-leaks", f"{DOORS}/*/LeakDetection", "rear-door"),
)
