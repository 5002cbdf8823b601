import re
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

from helpers import planned, printed, program, reviewed, rows_of, write_spec

from railwright import api
from railwright.api import build_files
from railwright.facts.readiness import checklist

NVIDIAS = (
    "# BUNDLE_ID SEQ SRC_RACKROLE SRC_RACK SRC_U SRC_NAME SRC_HCA_PORT SRC_TRANSCEIVER "
    "DST_RACKROLE DST_RACK DST_U DST_NAME DST_PORT DST_TRANSCEIVER"
)


def test_point_to_point_starts_with_nvidias_columns(built):
    rows = rows_of(built / "point-to-point.csv")
    assert list(rows[0])[:15] == NVIDIAS.split()
    assert list(rows[0].values())[3:15] == [
        *("gpu", "r001", "11", "r001-tray01", "eth_r0_p0", "MMA4Z00-NS-FLT"),
        *("network", "n001", "43", "p1-leaf-001-r1", "swp1s0", "MMA4Z00-NS"),
    ]
    assert len({(row["BUNDLE_ID"], row["SEQ"]) for row in rows}) == len(rows)


def test_every_connector_has_one_label(built):
    labels, ends = rows_of(built / "install/labels.csv"), defaultdict(Counter)
    for label in labels:
        ends[label["cable"]][label["end"]] += 1
    parts = {row["cable"]: row["part"] for row in rows_of(built / "cables.csv")}
    assert ends.keys() == parts.keys()
    shapes = {part[:7]: tuple(sorted(ends[cable].values())) for cable, part in parts.items()}
    assert (shapes["MFP7E10"], shapes["MCP4Y10"], shapes["MCA7J65"], shapes["MCA7J75"]) == (
        (1, 1),
        (1, 1),
        (1, 2),
        (1, 4),
    )
    pair = [(label["line2"], label["line3"]) for label in labels if label["cable"] == "r001-u11-osfp1a"]
    assert sorted(pair) == [("n001 U43 1a", "to r001 U11 osfp1a"), ("r001 U11 osfp1a", "to n001 U43 1a")]
    assert sum(path.read_text().count("<p><b>") for path in built.glob("install/labels/*.html")) == len(labels)


def test_a_shuffle_names_the_leg_at_each_end(tmp_path):
    api.build(planned(racks=1, compute={"planes": 4}), tmp_path, only="schedule")
    rows = [row for row in rows_of(tmp_path / "cable-schedule.csv") if row["cable"] == "r001-u11-osfp1a"]
    assert {(row["a_leg"], row["a_device"]) for row in rows} == {("1", "r001-tray01"), ("2", "r001-tray02")}
    assert {(row["b_leg"], row["b_device"]) for row in rows} == {("1", "p1-leaf-001-r1"), ("2", "p2-leaf-001-r1")}


def test_bundles_hold_every_cable_once(built):
    bundles = rows_of(built / "bundles.csv")
    assert sum(int(row["cables"]) for row in bundles) == len(rows_of(built / "cables.csv"))
    assert sum(int(row["cables"]) for row in bundles if row["bundle"] == "r001-n001-compute-p1-mmf") == 72


def test_a_work_sheet_has_its_racks_devices_modules_and_cables(built):
    sheet = (built / "install/racks/r001.html").read_text()
    here = [label for label in rows_of(built / "install/labels.csv") if label["rack"] == "r001"]
    assert all(f"<td>{label['line2']}</td>" in sheet for label in here)
    assert '<td>MMA4Z00-NS-FLT</td><td class="number">72</td>' in sheet
    assert "r001-door" in sheet


def test_drawings_show_units_power_weight_and_routes(built):
    def texts(name):
        return [
            text.text for text in ElementTree.parse(built / name).iter("{http://www.w3.org/2000/svg}text") if text.text
        ]

    assert {"r001-tray18", "r001-nvsw9", "48"} <= set(texts("install/elevations/r001.svg"))
    plan = texts("drawings/floor-hall-01.svg")
    # The rack's 155 kW at peak, with its optics and its two management switches.
    assert {"r008", "c001", "157 kW", "1580 kg", "Front clearance"} <= set(plan)
    design = planned(racks=8)
    rows = dict(design.devices.join(design.racks, on="rack").select("device", "row").rows())
    crossing = {
        cable
        for cable, a, b in design.links.select("cable", "a_device", "b_device").rows()
        if {rows.get(a), rows.get(b)} == {1, 2}
    }
    assert f"{len(crossing):,}" in plan


def test_readiness_has_this_designs_figures():
    items = {subject: figures for subject, figures, _ in checklist(reviewed(racks=8, cooling={"supply": "38 C"}))}
    assert "119 L/min a rack at 40 °C supply, 952 L/min in all" in items["Liquid cooling"]
    assert "1,580 kg, 2,194 kg/m²" in items["Floor load"]
    assert (
        "1,152 lit compute fibers. In panels: 6U at 24 MPO-12 (192 lit); "
        "3U at 48 MPO-12 (384 lit); 2U at 48 MMC-16 (768 lit)" in items["Fiber of one GPU rack"]
    )
    assert items["Air purge after a tray swap"] == "216 liquid-cooled trays"
    assert "12–18 months" in items["Lead times"]
    assert (
        "118 L/min a rack at 35 °C"
        in checklist(reviewed(racks=8, cooling={"supply": "35 C"}, oem={"power": "179 kW"}))[4][1]
    )
    unknown = {subject: figures for subject, figures, _ in checklist(reviewed(platform="gb200-nvl72", racks=1))}
    assert "no flow is published" in unknown["Liquid cooling"]


def test_large_designs_get_the_install_files_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(build_files, "MOST_LINKS_UNASKED", 10)
    done = api.build(write_spec(tmp_path, racks=1), tmp_path / "out")
    assert ("install/labels.csv" in done.files, "`only=install`" in done.notes[0]) == (False, True)
    assert {"install/labels.csv", "report.html"} <= set(api.build(done.design, tmp_path / "out", only="install").files)


def test_chromium_prints_one_a4_page_a_label_sheet(built, tmp_path):
    page = built / "install/labels/r001.html"
    pdf = printed(page, tmp_path)
    info = subprocess.check_output([program("pdfinfo", "poppler-utils"), pdf], text=True)
    assert int(re.search(r"Pages: +(\d+)", info)[1]) == page.read_text().count("<section>")
    assert "(A4)" in info
