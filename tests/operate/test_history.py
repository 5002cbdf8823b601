import json
import random
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from evidences import written
from helpers import planned, railwright, rows_of, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright.api import link_trends
from railwright.operate import history

PORT, OTHER = "eth_r0_p0", "eth_r1_p0"
START = datetime(2024, 3, 1, tzinfo=UTC)


def mlxlink(lanes, dbm=1.0, serial="A1"):
    """As mlxlink prints a port whose counters were cleared an hour ago."""
    return f"""Operational Info
----------------
State                              : Active
Speed                              : 400G
Width                              : 4x
FEC                                : Standard_RS-FEC - (544,514)

Module Info
-----------
Vendor Part Number                 : MMA4Z00-NS-FLT
Vendor Serial Number               : {serial}
Rx Power Current [dBm]             : {dbm},1.0,1.0,1.0 [-8..5]
Tx Power Current [dBm]             : 1.0,1.0,1.0,1.0 [-6..5]

Physical Counters and BER Info
------------------------------
Time Since Last Clear [Min]        : 60.0
Effective Physical Errors          : 0
Raw Physical BER Per Lane          : {",".join(f"{ber:.1E}" for ber in lanes)}
Raw Physical BER                   : {sum(lanes) / 4:.1E}
Link Down Counter                  : 0
"""


@pytest.fixture
def spec(tmp_path):
    return write_spec(tmp_path, racks=1, criteria={"evidence": {"max_age": "36500 d"}})


def stored(spec, days, **ports):
    """Each port's texts, one for each of those days. A last line keeps one day's from being a copy of another's."""
    folders = [
        written(
            spec.parent / f"day{day}",
            {f"r001-tray01/{port}/mlxlink.txt": f"{texts[place]}Day {day}\n" for port, texts in ports.items()},
            (START + timedelta(days=day)).isoformat(),
        )
        for place, day in enumerate(days)
    ]
    for folder in folders:
        done = railwright("history", "add", spec, spec.parent / "history", folder)
        assert done.exit_code == 0, done.stderr
    return spec.parent / "history"


def trends(spec, folder, *more):
    return json.loads(railwright("history", "trends", spec, folder, "--json", *more).stdout)


def test_a_lane_that_grows_tenfold_in_two_days_is_found_before_it_fails(spec):
    rising = [mlxlink([1e-11, 1e-11 * 10 ** (day / 2), 1e-11, 1e-11]) for day in (0, 2, 4)]
    spiking = [mlxlink([ber] * 4) for ber in (1e-11, 1e-9, 1e-11)]
    fading = [mlxlink([1e-11] * 4, dbm) for dbm in (1.0, 0.3, -0.5)]
    folder = stored(spec, (0, 2, 4), eth_r0_p0=rising, eth_r1_p0=spiking, eth_r2_p0=fading)
    answer = trends(spec, folder)
    assert [f["subjects"] for f in answer["findings"] if f["rule"] == "getting-worse"] == [
        ["r001-tray01:eth_r0_p0"],
        ["r001-tray01:eth_r2_p0"],
    ]
    lane = next(lane for lane in answer["lanes"] if lane["rising"])
    # From 1e-9 to 1e-7 is two more decades.
    assert (lane["lane"], lane["ber_decades_per_day"], lane["days_to_limit"]) == pytest.approx((1, 0.5, 4))
    assert answer["coverage"][0]["passed"] == 3
    assert trends(spec, folder, "--days", 2)["coverage"][0]["passed"] == 0
    series = trends(spec, folder, "--link", f"r001-tray01:{PORT}", "--plot", spec.parent / "lanes.svg")["lanes"]
    assert [row["ber"] for row in series if row["lane"] == 1] == pytest.approx([1e-11, 1e-10, 1e-9])
    assert "lane 1" in (spec.parent / "lanes.svg").read_text()


def test_a_new_module_has_no_past(spec):
    texts = [
        mlxlink([ber] * 4, serial=serial) for ber, serial in ((1e-11, "A"), (1e-10, "A"), (1e-9, "A"), (1e-9, "B"))
    ]
    assert trends(spec, stored(spec, range(4), eth_r0_p0=texts))["lanes"] == []


def test_rates_by_part_and_medium_go_back_into_the_simulator_and_the_order(spec):
    good, bad = [1e-11] * 4, [1e-11, 1e-5, 1e-11, 1e-11]
    swapped = [mlxlink(good), mlxlink(bad), mlxlink(good, serial="NEW"), mlxlink(good, serial="NEW")]
    cleaned = [mlxlink(lanes) for lanes in (good, bad, bad, good)]
    born_bad = [mlxlink(lanes) for lanes in (bad, good, good, good)]
    folder = stored(spec, (0, 363, 364, 365), eth_r0_p0=swapped, eth_r1_p0=cleaned, eth_r2_p0=born_bad)
    assert railwright("history", "rates", spec, folder, "--out", spec.parent / "rates.csv").exit_code == 0
    module, cable = sorted(
        (row for row in rows_of(spec.parent / "rates.csv") if row["failures"] != "0"),
        key=lambda row: row["kind"],
        reverse=True,
    )
    assert [(row["kind"], row["failures"], row["repair_h"]) for row in (module, cable)] == [
        ("module", "1", "24.0"),
        ("cable", "1", "48.0"),
    ]
    assert (module["part"], module["watched"], cable["medium"]) == ("MMA4Z00-NS-FLT", "3", "mmf")
    # One failure in three module-years, and the published 0.228% a year as one more in 438.6.
    assert float(module["observed_percent_per_year"]) == pytest.approx(100 / 3, rel=1e-3)
    assert float(module["percent_per_year"]) == pytest.approx(200 / 441.6, rel=1e-3)
    asked = ("simulate", "failure", spec, "--rates", spec.parent / "rates.csv", "--years", 10, "--json")
    rates = json.loads(railwright(*asked).stdout)["rates"]
    assert float(module["percent_per_year"]) in [rate["percent_per_year"] for rate in rates]

    later = spec.with_name("later.yaml")
    later.write_text(json.dumps(json.loads(spec.read_text()) | {"spares": {"rates": "rates.csv"}}))
    assert railwright("build", later, "--out", spec.parent / "built", "--only", "tables").exit_code == 0
    (spec.parent / "rates.csv").unlink()
    found = json.loads(railwright("simulate", "failure", spec.parent / "built", "--years", 10, "--json").stdout)
    assert found["rates"] == rates
    held = next(row for row in found["spares"] if row["part"] == module["part"])
    assert held["spares_ordered"] == held["spares_poisson"] > 0


def test_counters_are_judged_from_the_devices_own_reading_before(spec):
    texts = [
        mlxlink([1e-11] * 4).replace("Counter                  : 0", f"Counter : {n}").replace("60.0", f"{m}")
        for n, m in ((40, 60), (42, 1500))
    ]
    folder = stored(spec, [0], eth_r0_p0=texts[:1])
    between = written(spec.parent / "between", {f"r001-tray02/{PORT}/a": texts[0]}, "2024-03-01T12:00:00Z")
    assert railwright("history", "add", spec, folder, between).exit_code == 0
    stored(spec, [1], eth_r0_p0=texts[1:])
    last = history.stored_readings(folder, "test")[-1].store
    assert (last.table("ports")["link_downs"].to_list(), last.table("links")["failed"].to_list()) == ([2], [True])


def figures(folder, day, bers=None, failed=None, digest="0", dbm=None):
    """A stored reading, without the judge: one lane's BER and light, and whether it failed, by link."""
    taken, bers, failed = START + timedelta(days=day), bers or {}, failed or {}
    rows = [(link, *link.split(":"), 0, taken, ber, (dbm or {}).get(link), None) for link, ber in bers.items()]
    schema = dict.fromkeys(("link", "device", "port"), pl.String) | {"lane": pl.Int64, "taken": pl.Datetime("us", UTC)}
    lanes = pl.DataFrame(rows, schema | {"ber": pl.Float64, "rx_dbm": pl.Float64, "serial": pl.String}, orient="row")
    links = pl.DataFrame(list(failed.items()), {"link": pl.String, "failed": pl.Boolean}, orient="row")
    tables = {"lanes": lanes, "ports": lanes, "links": links}
    history.add(folder, taken, digest * 64, {"name": "test", "synthetic": False}, tables)


def test_a_quiet_past_hides_no_rise_and_a_silent_link_is_not_steady(spec, tmp_path):
    late, spike, silent, twice = (f"r001-tray0{tray}:{PORT}" for tray in range(1, 5))
    for day in range(30):
        bers = {late: 1e-11 * 10 ** (max(day - 25, 0) / 2), spike: 5e-10 if day == 29 else 1e-11}
        figures(tmp_path / "h", day, bers | ({silent: 1e-11} if day < 5 else {twice: 1e-11} if day > 27 else {}))
    figures(tmp_path / "h", 29, {twice: 1e-11}, digest="1")
    answer = trends(spec, tmp_path / "h")
    assert [(lane["link"], lane["days_to_limit"]) for lane in answer["lanes"]] == [(late, pytest.approx(4))]
    states = answer["coverage"][0]["states"]
    assert [states[state] for state in ("getting worse", "steady", "not read lately")] == [1, 1, 1]


LINK = f"r001-tray01:{PORT}"
GOOD = 3e-11


def judged_lane(folder, bers, dbms=None, failed=None):
    """The link's state and status, and its findings, from a reading a day."""
    for day, ber in enumerate(bers):
        figures(folder, day, {LINK: ber}, failed and {LINK: failed[day]}, dbm=dbms and {LINK: dbms[day]})
    result = link_trends.worsening(planned(racks=1), history.stored_readings(folder, "test"), START)
    state, status = result.verdicts.filter(item=LINK).select("state", "status").row(0)
    return state, status, [finding for finding in result.findings if finding.rule != "no-evidence"]


@pytest.mark.parametrize(
    ("bers", "state", "status", "seen"),
    [
        ([GOOD] * 5 + [1e-6], "getting worse", "fail", "from 3.0e-11 to 1.0e-06, and has been high for 1 reading"),
        ([GOOD] * 20 + [3e-9], "getting worse", "pass", "from 3.0e-11 to 3.0e-09, and has been high for 1 reading"),
        ([GOOD] + [1e-8] * 20, "getting worse", "pass", "high for 20 readings"),
        ([GOOD] * 3 + [3e-10] * 20, "getting worse", "pass", "high for 20 readings"),
        ([GOOD] * 4 + [1e-8] * 4, "getting worse", "pass", "high for 4 readings"),
        ([1e-6] * 8 + [GOOD] * 12 + [1e-8], "getting worse", "pass", "from 3.0e-11 to 1.0e-08"),
        ([GOOD, 1e-6], "getting worse", "fail", "jumped"),
        ([1e-6] * 4, "failing", "fail", "its BER is 1.0e-06"),
        ([1e-6], "failing", "fail", "its BER is 1.0e-06"),
        ([GOOD] * 2, "too few readings", "unknown", None),
        ([None] * 4, "too few readings", "unknown", None),
        ([GOOD, GOOD, 1e-6, GOOD, GOOD], "recovered", "pass", None),
        ([GOOD] * 9 + [6e-10], "steady", "pass", None),
        ([1e-8] * 4 + [GOOD] * 4, "steady", "pass", None),
        ([1e-11, 1e-9] * 8, "steady", "pass", None),
        ([1e-8] * 5 + [1e-11] + [1e-8] * 5, "steady", "pass", None),
        ([1e-254] * 4 + [2e-12] * 4, "steady", "pass", None),
    ],
)
def test_steps_in_a_lanes_ber(tmp_path, bers, state, status, seen):
    *verdict, findings = judged_lane(tmp_path, bers, dbms=[1.0] * len(bers))
    assert verdict == [state, status]
    assert [finding.severity for finding in findings] == (["error" if status == "fail" else "warning"] if seen else [])
    for finding in findings:
        assert seen in finding.evidence[0] and "At this pace" not in finding.message


@pytest.mark.parametrize(
    ("dbms", "seen"),
    [
        ([1.0] * 9 + [-2.0], "dropped from 1.0 to -2.0 dBm, and has been low for 1 reading"),
        ([1.0] * 3 + [-0.2] * 17, "dropped from 1.0 to -0.2 dBm, and has been low for 17 readings"),
        ([1.0] * 5 + [float("-inf")], "dropped from 1.0"),
        ([1.0, 0.5, 0.0, -0.5], "has lost 1.5 dB over 3 days and 4 readings"),
        ([1.0] * 9 + [-0.2], None),
        ([-2.0] * 5 + [1.0] * 5, None),
    ],
)
def test_steps_in_a_lanes_light(tmp_path, dbms, seen):
    state, _, findings = judged_lane(tmp_path, [GOOD] * len(dbms), dbms)
    assert state == ("getting worse" if seen else "steady")
    assert [seen in finding.evidence[0] for finding in findings] == ([True] if seen else [])


def test_a_link_that_fails_by_more_than_its_ber_is_not_steady(tmp_path):
    state, status, (finding,) = judged_lane(tmp_path / "a", [GOOD] * 4, failed=[False, False, True, None])
    assert (state, status, finding.rule) == ("failing", "fail", "failing")
    assert finding.evidence == ("the reading of 2024-03-03 00:00 UTC fails it",)
    assert judged_lane(tmp_path / "b", [GOOD] * 3, failed=[False, True, False]) == ("recovered", "pass", [])


@pytest.mark.parametrize("days", [3, 6, 24])
def test_noise_raises_no_alarm_and_hides_no_jump(tmp_path, days):
    design, noise = planned(racks=1), random.Random(days)
    links = design.links.filter(fabric="compute")["link"].to_list()
    for day in range(days):
        # The BER scatters by a factor of two, and the light by 0.3 dB.
        bers = {link: 1e-10 * 2 ** noise.gauss(0, 1) for link in links}
        if day == days - 1:
            bers[LINK] = 9e-8
        figures(tmp_path, day, bers, dbm={link: noise.gauss(1, 0.3) for link in links})
    result = link_trends.worsening(design, history.stored_readings(tmp_path, "test"), START)
    assert [finding.subjects for finding in result.findings if finding.rule != "no-evidence"] == [(LINK,)]


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(1, 12), st.floats(-12, -9), st.floats(2, 6))
def test_a_hundredfold_jump_is_found_wherever_it_lies(tmp_path_factory, before, since, level, decades):
    bers = [10**level] * before + [10 ** (level + decades)] * since
    assert judged_lane(tmp_path_factory.mktemp("history"), bers)[0] == "getting worse"


@pytest.mark.parametrize(
    ("days", "links", "rated"), [(38 / 1440, 144, False), (29, 144, False), (30, 12, False), (30, 13, True)]
)
def test_too_little_history_gives_no_rate(spec, tmp_path, days, links, rated):
    """For 30 days, 12 cables are 0.986 part-years, and 13 are 1.068."""
    watched = planned(racks=1).links.filter(fabric="compute", kind="node")["link"].head(links)
    for day in (0, days):
        figures(tmp_path / "h", day, failed=dict.fromkeys(watched, False) | {LINK: day > 0})
    done = railwright("history", "rates", spec, tmp_path / "h", "--out", tmp_path / "rates.csv", "--json")
    (cable,) = (row for row in json.loads(done.stdout)["rates"] if row["failures"])
    assert (done.exit_code, (tmp_path / "rates.csv").exists()) == (0 if rated else 3, rated)
    if rated:
        assert cable["observed_percent_per_year"] == pytest.approx(100 / 1.068, rel=1e-3)
        # The 13 links share 7 modules at the trays, which is too little for a row of their own.
        assert [row["kind"] for row in rows_of(tmp_path / "rates.csv")] == ["cable"]
    else:
        assert (cable["percent_per_year"], cable["observed_percent_per_year"]) == (None, None)


def test_a_fault_that_comes_and_goes_counts_once_and_a_restart_not_at_all(spec, tmp_path):
    links = planned(racks=1).links.filter(fabric="compute")
    restarted, sick = links.filter(a_device="r001-tray02")["link"], f"r001-tray01:{PORT}"
    for day, fails in ((0, 0), (1, 1), (2, 0), (3, 1), (4, 0), (40, 1), (41, 0)):
        figures(tmp_path / "h", day, failed={sick: bool(fails), **dict.fromkeys(restarted, day == 1)})
    rates = json.loads(railwright("history", "rates", spec, tmp_path / "h", "--json").stdout)["rates"]
    # From day 1 to 4, and from 40 to 41: the median of 72 and 24 hours.
    assert [(row["kind"], row["failures"], row["repair_h"]) for row in rates if row["failures"]] == [("cable", 2, 48)]


def test_what_is_refused(spec, tmp_path):
    folder = stored(spec, [0], eth_r0_p0=[mlxlink([1e-11] * 4)])
    assert "there already" in railwright("history", "add", spec, folder, tmp_path / "day0").stdout
    files = {f"r001-tray01/{PORT}/a": mlxlink([1e-11] * 4)}
    (other := tmp_path / "other").mkdir()
    for arguments, says in (
        ((spec, folder, written(tmp_path / "undated", files)), "does not say when"),
        ((spec, folder, written(tmp_path / "empty", {}, "2024-04-01")), "no reading of a link"),
        (
            (
                spec,
                folder,
                written(tmp_path / "made", {f"r001-tray01/{PORT}/synthetic": mlxlink([1e-11] * 4)}, "2024-04-01"),
            ),
            "Synthetic",
        ),
        ((spec, folder, written(tmp_path / "early", files, "2999-01-01")), "in the future"),
        ((spec, folder, written(tmp_path / "busy", files | {".collecting": ""}, "2024-04-01")), "not finished"),
        ((spec, tmp_path / "undated", tmp_path / "day0"), "is not a history"),
        ((write_spec(other, racks=1, name="other"), folder, tmp_path / "day0"), "the history of 'test'"),
        ((other / "cluster.yaml", folder, tmp_path / "day0"), "restore its `name`"),
    ):
        done = railwright("history", "add", *arguments)
        assert (done.exit_code, says in done.stderr) == (2, True), done.stderr
    next(folder.rglob("lanes.parquet")).write_bytes(b"damaged")
    assert "not the one that the manifest names" in railwright("history", "trends", spec, folder).stderr
    text = (manifest := next(folder.rglob("manifest.json"))).read_text()
    for old, new, says in (('"format": 1', '"format": 2', "newer than this"), ("2024-03-01T", "soon", "is damaged")):
        manifest.write_text(text.replace(old, new))
        done = railwright("history", "rates", spec, folder)
        assert (done.exit_code, says in done.stderr) == (2, True), done.stderr


WRITER = """
import os, signal, sys
from datetime import UTC, datetime
from pathlib import Path
import polars as pl
from railwright.operate import history

folder, first, killed_at = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
flush, flushes = os.fsync, iter(range(1, 10**6))
os.fsync = lambda handle: os.kill(os.getpid(), signal.SIGKILL) if next(flushes) == killed_at else flush(handle)
for day in range(first, first + 12):
    tables = dict.fromkeys("ab", pl.DataFrame({"day": [day] * 1000}))
    history.add(folder, datetime(2026, 3, day, tzinfo=UTC), "0" * 64, {"name": "test", "synthetic": False}, tables)
"""


def test_a_write_that_is_killed_or_two_at_once_loses_no_stored_reading(tmp_path):
    def writer(first, killed_at=0):
        return subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "history", str(first), str(killed_at)])

    def days():
        readings = history.stored_readings(tmp_path / "history", "test")
        assert all(
            one.store.table(name)["day"].to_list() == [one.taken.day] * 1000 for one in readings for name in "ab"
        )
        return [one.taken.day for one in readings]

    # A reading takes five flushes, so this one dies halfway through its third.
    assert writer(1, killed_at=12).wait() == -signal.SIGKILL
    assert days() == [1, 2]
    assert [one.wait() for one in [writer(2), writer(8)]] == [0, 0]
    assert days() == list(range(1, 20))
