import pytest
import xlsxwriter
from helpers import planned, write_spec

from railwright import api

UNITS = [*range(11, 19), *range(28, 38)]


def mac(rack, tray, port):
    return f"02:00:00:{rack:02x}:{tray:02x}:{port:02x}"


def rows(rack=1):
    return [
        [f"r{rack:03}", f"U{ru}", tray, f"SN{rack}{tray:02}", mac(rack, tray, 1), mac(rack, tray, 2)]
        for tray, ru in enumerate(UNITS, 1)
    ]


def load(tmp_path, lines, heading="Rack;RU;Tray No.;Serial Number;BMC MAC Address;eth_r0_p0 MAC", **keys):
    (tmp_path / "factory.csv").write_text(
        "\n".join(["L11 test report", heading, *(";".join(map(str, line)) for line in lines)])
    )
    inventory = {"files": "factory.csv"} | keys.pop("inventory", {})
    return api.load(write_spec(tmp_path, **{"racks": 1} | keys, inventory=inventory))


def faults(design, rule=None):
    return [f for f in api.check(design).findings if f.rule.startswith(rule or "inventory")]


def test_a_clean_file_and_trace_by_serial_and_mac(tmp_path):
    design = load(tmp_path, rows())
    assert (faults(design), design.revision) == ([], planned(racks=1).revision)
    api.build(design, tmp_path / "out", only="tables")
    assert api.trace(tmp_path / "out", "sn109").facts["device"] == "r001-tray09"
    for spelling in ("02:00:00:01:09:02", "0200.0001.0902", "020000010902", "02-00-00-01-09-02"):
        assert api.trace(design, spelling).links[0].gpus == ("r001-tray09/gpu1",)
    assert api.trace(design, "r001-tray09/gpu1").facts["mac"] == mac(1, 9, 2)
    assert api.trace(design, "r001-tray09:bmc").links[0].a.mac == mac(1, 9, 1)


def test_one_workbook_a_rack_with_a_row_a_port(tmp_path):
    for rack, name in ((1, "L11_RK-7781.xlsx"), (2, "r002.xlsx")):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            tab = book.add_worksheet()
            tab.write_row(1, 0, ("U position", "Component", "Interface", "HW addr"))
            for row, (tray, ru) in enumerate(enumerate(UNITS, 1), 2):
                tab.write_row(row, 0, (ru, "Compute Tray", "DPU1 BMC", mac(rack, tray, 3).replace(":", "").upper()))
    (tmp_path / "~$r002.xlsx").write_text("lock")
    design = api.load(write_spec(tmp_path, racks=2, inventory={"files": "*.xlsx", "racks": {"RK-7781": "r001"}}))
    assert faults(design) == []
    assert api.trace(design, mac(2, 18, 3)).links[0].link == "r002-tray18:dpu1-bmc"


def test_a_column_map(tmp_path):
    mapping = {
        "columns": {"rack": "Schrank", "ru": "HE", "serial": "Seriennr."},
        "macs": {"Verwaltung": "bmc", "CX8 1": "eth_r0_p0"},
    }
    mapped = load(tmp_path, rows(), "Schrank;HE;Nr;Seriennr.;Verwaltung;CX8 1", inventory=mapping)
    assert mapped.inventory.equals(load(tmp_path, rows()).inventory)
    with pytest.raises(api.InputError, match=r"factory.csv:2: No column is headed.*inventory.columns"):
        load(tmp_path, rows(), "Schrank;HE;Nr;Seriennr.;Verwaltung;CX8 1")


def test_duplicates_name_both_rows(tmp_path):
    lines = rows()
    lines[4][3], lines[7][4] = lines[0][3], lines[1][5].upper().replace(":", "-")
    serial, address = faults(load(tmp_path, lines), "inventory-duplicate")
    assert serial.message == "The serial SN101 is given to r001-tray01 (factory.csv:3) and r001-tray05 (factory.csv:7)."
    assert address.subjects == ("r001-tray02", "r001-tray08")


def test_gaps_and_strays_are_named(tmp_path):
    lines = [*rows()[1:], ["r001", 47, "", "SN9", "", ""]]
    lines[0][4], lines[1][3], lines[2][5] = "", "", "1.23457E+11"
    design = load(tmp_path, lines)
    assert [f.subjects for f in faults(design, "inventory-gap")] == [
        ("r001-tray01",),
        ("r001-tray03",),
        ("r001-tray04",),
        ("r001-tray02",),
    ]
    stray, unreadable = faults(design, "inventory-unmatched")
    assert ("factory.csv:20" in stray.message, "'1.23457E+11' (factory.csv:5)" in unreadable.message) == (True, True)


def test_a_factory_that_counts_from_the_top(tmp_path):
    lines = [[*line[:2], 19 - line[2], *line[3:]] for line in rows()]
    (finding,) = faults(load(tmp_path, lines), "inventory-position")
    assert "Set `floor.trays_from: top`" in finding.fix
    assert faults(load(tmp_path, lines, floor={"trays_from": "top"})) == []


@pytest.mark.parametrize(
    ("heading", "place"),
    [
        ("Tray", lambda tray, _: tray - 1),
        ("Slot", lambda _, ru: ru),
        ("Position", lambda tray, _: tray),
        ("Slot", lambda tray, _: f"C{tray - 1:02}"),
    ],
)
def test_other_ways_to_say_which_tray(tmp_path, heading, place):
    lines = [["r001", place(tray, ru), f"S{tray}"] for tray, ru in enumerate(UNITS, 1)]
    design = load(tmp_path, lines, f"Rack;{heading};Serial")
    assert design.inventory.select("device", "serial").rows() == [(f"r001-tray{n:02}", f"S{n}") for n in range(1, 19)]


def test_a_slot_that_could_be_either_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="rack unit or a tray number"):
        load(tmp_path, [["r001", 12, "S1"]], "Rack;Slot;Serial")


def test_sections_merged_cells_and_parts_within_a_tray(tmp_path):
    lines = [
        ["r001", 11, "Compute tray", "A", "bmc", mac(1, 1, 1)],
        ["", "", "", "", "eth_r0_p0", mac(1, 1, 2)],
        ["", "", "Tray PSU", "B", "", ""],
        ["", "Rear", "Manifold", "C", "", ""],
        ["Rack r002"],
        ["", 11, "Compute tray", "1.65432E+12", "bmc", mac(2, 1, 1)],
        ["", 12, "Compute tray", "n.a.", "bmc", mac(2, 2, 1)],
    ]
    design = load(tmp_path, lines, "Rack;RU;Type;Serial;Port;MAC", racks=2)
    assert design.inventory.drop_nulls("serial").select("serial", "port").rows() == [("A", "bmc"), ("B", "Tray PSU")]
    assert design.inventory.drop_nulls("mac")["device"].to_list() == [
        "r001-tray01",
        "r001-tray01",
        "r002-tray01",
        "r002-tray02",
    ]
    assert len(faults(design, "inventory-unmatched")) == 2


def test_a_part_is_found_by_its_trays_number(tmp_path):
    design = load(tmp_path, [["r001", 2, "Compute tray", "T"], ["r001", 2, "GPU 0", "G"]], "Rack;Tray;Component;Serial")
    assert design.inventory.select("device", "serial", "port").rows() == [
        ("r001-tray02", "T", None),
        ("r001-tray02", "G", "GPU 0"),
    ]


def test_a_host_name_in_another_rack_and_a_heading_that_is_not_there(tmp_path):
    design = load(tmp_path, [["r001-tray01", "r002", "S1"]], "Hostname;Rack;Serial", racks=2)
    assert faults(design, "inventory-position")[0].subjects == ("r001-tray01",)
    with pytest.raises(api.InputError, match="No file has a column with this heading"):
        load(tmp_path, rows(), inventory={"macs": {"CX9": "bmc"}})


def test_a_unit_in_other_digits_does_not_end_the_reading(tmp_path):
    lines = rows()
    lines[0][1:3] = "\uff11\uff11", ""
    assert "factory.csv:3" in faults(load(tmp_path, lines), "inventory-unmatched")[0].message
