import json

import polars as pl
import pytest
from evidences import drilled, written
from helpers import planned
from hypothesis import given, settings
from hypothesis import strategies as st
from watching import exporter_of, samples

from railwright import api
from railwright.api.verification import run_check
from railwright.checks.cooling.coolant import dew_point_c
from railwright.lab.synthetic.cooling import FAULTS

TRAY, CDU, SHELF = "r001-tray01", "c001-cdu", "r001-pwr1"


def resource(kind, name="1", **keys):
    return json.dumps({"@odata.type": f"#{kind}.v1_0_0.{kind}", "Id": name, **keys}) + "\n"


def sensor(name, value, unit, **keys):
    return resource("Sensor", name, Reading=value, ReadingUnits=unit, **keys)


def coolant(celsius=30, flow=71, kpa=200):
    values = {"SupplyTemperatureCelsius": celsius, "FlowLitersPerMinute": flow, "SupplyPressurekPa": kpa}
    return resource("CoolantConnector", **{key: {"Reading": value} for key, value in values.items()})


def judged(tmp_path, *readings, racks=1, **keys):
    folders = [
        written(tmp_path / str(n), {f"{device}/a.json": text for device, text in one.items()})
        for n, one in enumerate(readings)
    ]
    return api.verify("cooling", planned(racks=racks, **keys), *folders)


def faults(result):
    return sorted((one.rule, *one.subjects) for one in result.findings if one.severity in ("error", "warning"))


def status(result, check, item):
    return result.verdicts.filter(check=check, item=item)["status"].item()


def test_dew_points_of_the_psychrometric_table():
    assert [round(dew_point_c(*air), 1) for air in ((25, 60), (20, 50), (30, 80))] == [16.7, 9.3, 26.2]


@settings(max_examples=50, derandomize=True)
@given(st.floats(0, 50), st.floats(1, 99))
def test_the_dew_point_rises_with_humidity_up_to_the_air(air, percent):
    assert dew_point_c(air, percent) < dew_point_c(air, percent + 1) <= air + 1e-9


@pytest.mark.parametrize(
    ("loop", "rule"),
    [
        (coolant(18.8), None),
        (coolant(18.6), "condensation"),
        (coolant(33), "coolant-warm"),
        (coolant(flow=60), "coolant-flow"),
        (coolant(kpa=600), "coolant-pressure"),
    ],
)
def test_the_coolant_of_one_rack(tmp_path, loop, rule):
    air = resource("EnvironmentMetrics", TemperatureCelsius={"Reading": 25}, HumidityPercent={"Reading": 60})
    result = judged(tmp_path, {CDU: loop + air})
    assert faults(result) == [(rule, CDU)] * bool(rule)
    assert result.status == ("fail" if rule else "unknown")
    assert result.findings[0].gpus_affected == 72 * bool(rule)


def test_a_failed_pump_and_the_flow_that_it_costs_are_one_fault(tmp_path):
    ill = {"Status": {"Health": "Critical"}}
    result = judged(tmp_path, {CDU: coolant(flow=30) + resource("Pump", "2", **ill) + resource("CoolingUnit", **ill)})
    assert faults(result) == [("cooling-equipment", CDU)]
    assert [status(result, check, CDU) for check in ("coolant flow", "dew point")] == ["fail", "unknown"]


def test_published_resources(shared, tmp_path):
    def read(*patterns):
        return "\n".join(p.read_text() for one in patterns for p in (shared / "samples/redfish").glob(f"{one}.json"))

    files = {
        TRAY: read("gb200-*"),
        "r001-tray02": read("gb200-leak-collection-empty", "gb200-leak-detection"),
        "r001-tray03": read("gb200-leak-collection", "gb200-leak-ok"),
        "r001-tray04": read("gb200-leak-voltage-sensor"),
        "r001-tray05": read("gb200-leak-voltage-sensor").replace("1.7321", "1.5"),
        "r001-tray06": read("gb200-leak-voltage-sensor").replace("1.7321", "3.3"),
        CDU: read("dmtf-*"),
        SHELF: read("*delta*"),
        "r001-pwr2": read("*liteon*"),
    }
    result = judged(tmp_path, files)
    assert faults(result) == [
        ("cooling-equipment", CDU),
        ("leak", "r001-tray05"),
        ("leak-detector-fault", TRAY),
        ("leak-detector-fault", "r001-tray06"),
    ]
    leaks = [status(result, "leaks", f"r001-tray0{n}") for n in range(1, 7)]
    assert leaks == ["fail", "unknown", "unknown", "pass", "fail", "fail"]
    assert [status(result, "power", f"r001-pwr{n}") for n in (1, 2, 3)] == ["pass", "pass", "unknown"]


def detector(name, reported, health, state):
    keys = {"@odata.id": f"/LeakDetectors/{name}", "Status": {"Health": health, "State": state}}
    return resource("LeakDetector", name, DetectorState=reported, **keys)


def rope(volts):
    """With the range and the limit of a GB200 tray's."""
    limits = {"ReadingRangeMin": 0.165, "ReadingRangeMax": 1.815, "Thresholds": {"LowerCritical": {"Reading": 1.617}}}
    return sensor("Chassis_0_LeakDetector_0_ColdPlate", volts, "V", **limits)


WET, BROKEN = detector("A", "Critical", "Critical", "Enabled"), detector("B", "Critical", "Critical", "Degraded")
ALARM = resource("LeakDetection", Status={"Health": "OK", "HealthRollup": "Critical"})
EXCERPT = {"Detectors": [{"DataSourceUri": "/LeakDetectors/B", "DetectorState": "Critical"}]}
ONE_UNREAD = resource("LeakDetectorCollection", Members=[{"@odata.id": f"/LeakDetectors/{name}"} for name in "AB"])
LEAK, FAULTY = "leak", "leak-detector-fault"


@pytest.mark.parametrize(
    ("text", "rules", "verdict"),
    [
        (WET, [LEAK], "fail"),
        (BROKEN, [FAULTY], "fail"),
        (WET + BROKEN, [LEAK, FAULTY], "fail"),
        (detector("A", "Unavailable", "Critical", "Enabled"), [FAULTY], "fail"),
        (detector("A", "Unavailable", "OK", "Disabled"), [], "unknown"),
        (detector("A", "Absent", None, "Absent"), [], "unknown"),
        (BROKEN + ALARM, [FAULTY], "fail"),
        (BROKEN + ALARM + ONE_UNREAD, [LEAK, FAULTY], "fail"),
        (BROKEN + resource("LeakDetection", LeakDetectorGroups=[EXCERPT]), [FAULTY], "fail"),
        (rope(1.73), [], "pass"),
        (rope(0.9), [LEAK], "fail"),
        (rope(0.05), [FAULTY], "fail"),
        (rope(1.9), [FAULTY], "fail"),
        (rope(0.05) + WET, [LEAK, FAULTY], "fail"),
    ],
)
def test_a_faulty_detector_is_told_from_a_wet_one(tmp_path, text, rules, verdict):
    result = judged(tmp_path, {TRAY: text})
    assert (faults(result), status(result, "leaks", TRAY)) == ([(rule, TRAY) for rule in rules], verdict)


def test_a_faulty_detector_stops_no_rack_and_was_never_wet(tmp_path):
    finding = judged(tmp_path / "now", {TRAY: BROKEN}).findings[0]
    assert (finding.severity, finding.gpus_affected) == ("error", 0)
    assert "leaks" not in finding.message and "Power" not in finding.fix
    assert faults(judged(tmp_path / "repaired", {TRAY: BROKEN}, {TRAY: detector("B", "OK", "OK", "Enabled")})) == []


def test_the_exporter_raises_a_faulty_detector_under_its_own_name(tmp_path):
    written(tmp_path / "1", {f"{TRAY}/a.json": BROKEN}, "2025-01-01T00:00:00Z")
    exporter = exporter_of(planned(racks=1), tmp_path, subjects=("cooling",))
    exporter.look()
    # The critical alert fires on the first series, and takes its words from the second.
    (alarm,) = samples(exporter, "finding_gpus_affected", severity="error")
    (words,) = samples(exporter, "finding_info", finding=alarm["finding"])
    assert (alarm["rule"], alarm["device"]) == (FAULTY, TRAY)
    assert words["message"].startswith(f"Leak detection on {TRAY} is faulty")


def test_a_leak_that_has_dried_is_remembered(tmp_path):
    readings = ({TRAY: resource("LeakDetector", DetectorState=state)} for state in ("Warning", "OK"))
    assert faults(judged(tmp_path, *readings)) == [("leak-earlier", TRAY)]


def test_shelves(tmp_path):
    def shelf(*watts, volts=240):
        return "".join(sensor(f"p{n}_pout", w, "W") + sensor(f"p{n}_vin", volts, "V") for n, w in enumerate(watts))

    shelves = [
        shelf(*[2000] * 5, 1200),
        shelf(*[5200] * 6),
        *[shelf(*[0] * 6, volts=0)] * 2,
        shelf(2000),
        shelf(*[0] * 6),
    ]
    result = judged(tmp_path, {f"r001-pwr{n}": text for n, text in enumerate(shelves, 1)})
    assert faults(result) == [
        ("power-feed", "r001-pwr3", "r001-pwr4"),
        *(("power-shelf", f"r001-pwr{n}") for n in (1, 2, 6)),
    ]
    assert [status(result, "power", f"r001-pwr{n}") for n in (1, 2, 3, 5)] == ["pass", "fail", "fail", "unknown"]


def hall(supply, watts, first, second, trays=18):
    """The GPUs' temperatures in two racks. Only so many trays of the first differ from the second."""
    return {CDU: coolant(supply, 142)} | {
        f"r00{rack}-tray{n:02}": sensor("HGX_GPU_0_TEMP_0", first if rack == 1 and n <= trays else second, "Cel")
        + sensor("HGX_GPU_0_Power_0", watts, "W")
        for rack in (1, 2)
        for n in range(1, 19)
    }


@pytest.mark.parametrize(
    ("later", "expected", "verdict"),
    [
        ([(25, 1000, 63, 60), (25, 1000, 66, 60)], [("trapped-air", "r001")], "fail"),
        ([(25, 1000, 60.1, 60), (25, 1000, 66, 60)], [("trapped-air", "r001")], "unknown"),
        ([(25, 1000, 63, 63), (25, 1000, 66, 66)], [("cooling-decline", CDU)], "fail"),
        ([(28, 1000, 63, 63), (31, 1000, 66, 66)], [], "pass"),
        ([(25, 1100, 63.5, 63.5), (25, 1200, 67, 67)], [], "pass"),
        ([(25, 1000, 63, 60, 2), (25, 1000, 70, 60, 2)], [], "pass"),
    ],
    ids=["air", "once", "all racks", "supply", "load", "two trays"],
)
def test_trapped_air_is_told_from_what_looks_like_it(tmp_path, later, expected, verdict):
    result = judged(tmp_path, hall(25, 1000, 60, 60), *(hall(*one) for one in later), racks=2)
    assert (faults(result), status(result, "cooling trend", "r001")) == (expected, verdict)


def test_trays_in_each_others_slots_are_one_fault(tmp_path):
    def rack(number, indexes):
        oem = ({"Nvidia": {"ComputeTrayIndex": index}} for index in indexes)
        return {f"r00{number}-tray{n:02}": resource("Chassis", "CBC_0", Oem=one) for n, one in enumerate(oem, 1)}

    result = judged(tmp_path, rack(1, [0, 2, 1]) | rack(2, range(17, -1, -1)), racks=2)
    reversed_rack, swap = (one for one in result.findings if one.rule == "tray-slot")
    assert "Rack r002 is numbered upside down" in reversed_rack.message
    assert swap.subjects == ("r001-tray02", "r001-tray03")
    assert "r001-tray02 is in U13 and not U12" in swap.message


@pytest.mark.parametrize(
    "keys", [{"racks": 1}, {"platform": "gb200-nvl72", "racks": 1}, {"platform": "hgx-b300", "nodes": 1}]
)
def test_clean_synthetic_evidence_passes(tmp_path, keys):
    assert drilled(planned(**keys), tmp_path / "e", "cooling")[1].ok


@pytest.mark.parametrize(
    "left_out",
    [
        ("condensation", "failed-pump", "low-coolant-level"),
        ("warm-coolant", "low-coolant-flow", "low-coolant-pressure"),
    ],
)
def test_each_planted_fault_is_one_finding(tmp_path, left_out):
    wanted = [f"{name}={CDU}" if "CDU" in words else name for name, words in FAULTS.items() if name not in left_out]
    planted, result = drilled(planned(racks=2), tmp_path / "e", "cooling", *wanted, readings=3)
    assert sorted(fault[1:] for fault in faults(result)) == sorted(one.subjects for one in planted)
    assert any("serial number" in one.message for one in result.findings)


def test_lost_coolant_and_the_pressure_that_it_costs_are_one_fault(tmp_path):
    result = judged(tmp_path, {CDU: coolant(kpa=20) + resource("Reservoir", FluidLevelStatus="Critical")})
    assert (faults(result), status(result, "coolant pressure", CDU)) == ([("coolant-condition", CDU)], "fail")


def test_a_leak_puts_its_rack_at_risk(tmp_path):
    assert judged(tmp_path, {TRAY: resource("LeakDetector", DetectorState="Critical")}).findings[0].gpus_affected == 72


def test_a_batch_of_racks_does_not_pass_without_its_cdu(tmp_path):
    folder = written(tmp_path, {f"{TRAY}/a.json": resource("LeakDetector", DetectorState="OK")})
    result = run_check("cooling", planned(racks=1), [folder], pl.Series([TRAY]))
    assert (result.status, status(result, "dew point", CDU)) == ("unknown", "unknown")


def test_air_cooled_servers_do_not_pass_while_their_rear_door_is_unread(tmp_path):
    keys = {"platform": "hgx-b300", "nodes": 1}
    with_door, without = (planned(**keys, cooling={"rear_doors": doors}) for doors in (True, False))
    result = run_check("cooling", with_door, [tmp_path])
    assert [(one.check, one.unknown, one.total) for one in result.coverage] == [("cooling equipment", 1, 1)]
    assert run_check("cooling", without, [tmp_path]).ok


def test_a_sensor_without_limit_or_health_passes_nothing(tmp_path):
    bare = {"@odata.type": "#Sensor.v1_0_0.Sensor", "Id": "Inlet", "Reading": 90, "ReadingUnits": "Cel"}
    limited = bare | {"Thresholds": {"UpperCritical": {"Reading": 95}}}
    result = judged(tmp_path, {TRAY: json.dumps(bare), "r001-tray02": json.dumps(limited)})
    assert result.verdicts.filter(check="sensors", status="pass")["item"].to_list() == ["r001-tray02"]
