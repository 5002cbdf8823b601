"""A work sheet of cabling repairs for each rack."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from railwright.checks.results import Diagnosis, Verification
from railwright.core.csv_out import write_csv
from railwright.core.folder import new_folder
from railwright.evidence.folders import folder_name
from railwright.model.design.model import Design
from railwright.outputs.reports.pages import page

_UNRACKED = "no-rack"


def write_work_sheets(design: Design, found: Verification, out: Path) -> int:
    """Returns their number. A move stands on the sheet of the rack where its plug is now."""
    moves = found.tables["moves"]
    steps = defaultdict[str, dict[str, list[dict[str, Any]]]](lambda: defaultdict(list))
    for step in moves.unique("step", keep="first", maintain_order=True).iter_rows(named=True):
        steps[step["rack"] or _UNRACKED][step["finding"]].append(step)
    racks_of = defaultdict[str, list[str]](list)
    for rack, own in steps.items():
        for finding in own:
            racks_of[finding].append(rack)
    sheets = defaultdict[str, list[Diagnosis]](list)
    for one in (one for one in found.findings if one.places and one.severity in ("error", "warning")):
        for rack in racks_of.get(one.id) or dict.fromkeys(place.rack or _UNRACKED for place in one.places):
            sheets[rack].append(one)
    of_devices = set(moves.filter(what="device")["finding"])
    with new_folder(out):
        write_csv(moves, out / "moves.csv")
        for rack, findings in sheets.items():
            # Devices move first, as the plugs are named by the places that they will then have.
            ordered = sorted(findings, key=lambda one: one.id not in of_devices)
            sheet = page(
                "repairs.html", design=design, rack=rack, findings=ordered, steps=steps[rack], synthetic=found.synthetic
            )
            (out / f"{folder_name(rack)}.html").write_text(sheet, encoding="utf-8")
    return len(sheets)
