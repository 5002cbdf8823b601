"""Which CDU cools which nodes."""

import polars as pl

from railwright.facts.dependents import halted_by
from railwright.model.design.model import Design


def nodes_by_cdu(design: Design) -> dict[str, tuple[str, ...]]:
    """Map each CDU to the nodes that it cools. For a wire map these are unknown, unless there is only one CDU."""
    cdus = design.devices.filter(role="cdu")["device"].to_list()
    if len(cdus) == 1:
        return {cdus[0]: tuple(design.devices.filter(role="node")["device"])}
    served = dict(halted_by(design).select("device", "nodes").rows()) if cdus else {}
    return {cdu: tuple(sorted(served.get(cdu, ()))) for cdu in cdus}


def cdus_of(design: Design, devices: pl.Series) -> pl.Series:
    """Name the CDUs that cool any of these devices, and those whose nodes are unknown."""
    names = set(devices)
    cdus = [cdu for cdu, nodes in nodes_by_cdu(design).items() if not nodes or not names.isdisjoint(nodes)]
    return pl.Series(cdus, dtype=pl.String)
