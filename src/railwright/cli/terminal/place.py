"""The layout of `place`."""

from pathlib import Path

from railwright import api
from railwright.cli.terminal.common import (
    Layout,
    labeled,
)
from railwright.core.text import count, listed, ranges

_MOST_RACKS_SHOWN = 12


def placement(result: "api.Placement", spec: Path) -> Layout:
    node, proposal, unsold = result.design.platform.node, result.proposal, result.unsold
    for note in result.notes:
        yield from (note, "")
    if proposal:
        size = count(len(proposal["nodes"]), node)
        if result.nodes_held:
            size += f"; with the {result.nodes_held:,} held already"
        domains, groups = count(proposal["nvlink_domains"], "NVLink domain"), count(proposal["leaf_groups"], "group")
        yield from (f"{size}, in {domains} and {groups} of leaves:", "", "tenants:")
        yield from (f"  - {entry}" for entry in result.yaml_entries)
        if result.added:
            yield from ("", f"Added to {spec}; `diff` gives the steps.", "")
        else:
            yield from ("", "`--add NAME` writes this into cluster.yaml.", "")
    whole_racks = unsold["whole_racks"]
    part_racks = (f"{rack['name']} ({ranges(rack['trays'])})" for rack in unsold["part_racks"])
    rows = {
        "Then unsold" if proposal else "Unsold": f"{count(unsold['nodes'], node)}, {count(unsold['gpus'], 'GPU')}",
        "Whole racks": f"{len(whole_racks):,}: {ranges(whole_racks)}" if whole_racks else "none",
        "Parts of racks": listed(part_racks, most=_MOST_RACKS_SHOWN) or "none",
        "In one domain": f"up to {count(unsold['most_in_one_domain'], node)}",
    }
    yield labeled(rows.items())
