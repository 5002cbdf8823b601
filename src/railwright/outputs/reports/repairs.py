"""A worksheet of cabling repairs for each rack."""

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


def write_worksheets(design: Design, verification: Verification, out: Path) -> int:
    """Returns the number of sheets. A move is listed on the sheet of the rack where its plug is now."""
    moves = verification.tables["moves"]
    steps = defaultdict[str, dict[str, list[dict[str, Any]]]](lambda: defaultdict(list))
    for step in moves.unique("step", keep="first", maintain_order=True).iter_rows(named=True):
        steps[step["rack"] or _UNRACKED][step["finding"]].append(step)
    racks_of = defaultdict[str, list[str]](list)
    for rack, by_finding in steps.items():
        for finding_id in by_finding:
            racks_of[finding_id].append(rack)
    sheets = defaultdict[str, list[Diagnosis]](list)
    for finding in verification.findings:
        if not finding.places or finding.severity not in ("error", "warning"):
            continue
        for rack in racks_of.get(finding.id) or dict.fromkeys(place.rack or _UNRACKED for place in finding.places):
            sheets[rack].append(finding)
    device_moves = set(moves.filter(what="device")["finding"])
    with new_folder(out):
        write_csv(moves, out / "moves.csv")
        for rack, findings in sheets.items():
            # Devices move first, as the plugs are named by the places that they will then have.
            ordered = sorted(findings, key=lambda finding: finding.id not in device_moves)
            sheet = page(
                "repairs.html",
                design=design,
                rack=rack,
                findings=ordered,
                steps=steps[rack],
                synthetic=verification.synthetic,
            )
            (out / f"{folder_name(rack)}.html").write_text(sheet, encoding="utf-8")
    return len(sheets)
