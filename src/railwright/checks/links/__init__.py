"""The links check: bit errors, FEC codewords, flaps, optical power and congestion of every link."""

import polars as pl

from railwright.checks.check import Check
from railwright.checks.links import retries
from railwright.checks.links.ends import FAST as FAST
from railwright.checks.links.ends import link_ends
from railwright.checks.links.failover_flaps import links_taken_down
from railwright.checks.links.faults import congestion_faults, evidence_gaps, physical_faults, recoveries
from railwright.checks.links.figures import Figures
from railwright.checks.links.symptoms import CONGESTION, SymptomFinder
from railwright.checks.links.verdicts import (
    both_directions_verdicts,
    directions_read,
    ends_with_codewords,
    link_verdicts,
    standing_symptoms,
    with_excused_flaps,
)
from railwright.checks.links.windows import AT, Windows
from railwright.checks.results import Result
from railwright.evidence.design_index import DesignIndex, latest
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up
from railwright.model.observations import links as t
from railwright.model.observations.probes import DRILL_EVENTS

c = pl.col
TABLES = (t.COUNTERS, t.LANES, t.BINS, t.LIGHT, t.MODULES, t.PRIORITIES, t.RETRIES, *t.IN_BAND.values())


def judge(index: DesignIndex, evidence: Evidence) -> Result:
    qos, windows = index.design.spec.qos, Windows(index, evidence.outside_drills())
    figures, unplaced = Figures(windows, qos.priority), windows.unplaced
    del windows  # The figures hold their own copy of every lane and bin.
    finder = SymptomFinder(figures, index.criteria.links, index.infiniband, qos.mode != "lossy")
    ends = link_ends(index, figures)
    places = ends.select("end", "link", "device", "port")
    taken_down = links_taken_down(index, evidence, look_up(figures.ports.select(*AT, "taken"), places, "end"))
    symptoms = with_excused_flaps(look_up(finder.symptoms, places, "end"), taken_down)
    # A warning does not speak for the lanes or the counters that were not read.
    failed = symptoms.select(*AT, "check", enough=c("severity") == "error", short=False)
    checked = pl.concat([finder.checked, failed]).group_by(*AT, "check").agg(c("enough", "short").any())
    checked = latest(checked.join(figures.ports.filter("current"), AT, "semi"), "end", "check")
    # Old errors leave the codewords in doubt, however clean the histogram.
    checked = look_up(look_up(checked, finder.old_counts, ["end", "check"]), places, "end")
    standing = standing_symptoms(symptoms, checked)
    verdicts = link_verdicts(ends, checked, standing, index.infiniband)
    directions = directions_read(ends, checked, ends_with_codewords(ends, figures, finder), verdicts, index.infiniband)
    faults = [
        *physical_faults(index, ends, figures, checked, standing.filter(c("check") != CONGESTION)),
        *congestion_faults(standing.filter(check=CONGESTION)),
        *recoveries(symptoms, standing, verdicts, figures.ports, places),
        *evidence_gaps(index, directions, verdicts, unplaced),
        *retries.faults(figures.ports, places),
    ]
    return Result(faults, [verdicts, both_directions_verdicts(directions)], _tables(figures, places, symptoms))


def _tables(figures: Figures, places: pl.DataFrame, symptoms: pl.DataFrame) -> dict[str, pl.DataFrame]:
    def placed(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        rows = rows.select(*AT, "taken", *columns).sort(*AT, maintain_order=True)
        return look_up(rows.select("end"), places, "end").drop("end").hstack(rows.drop("end"))

    errors = ("ber", "best_earlier_ber", "raw_errors", "seconds", "snr_host_db", "snr_media_db")
    light = figures.light.select(*AT, "lane", "rx_dbm", "tx_dbm", "rx_low_alarm_dbm", "rx_high_alarm_dbm")
    lanes = figures.lanes.select(*AT, "lane", *errors).join(light, [*AT, "lane"], "full", coalesce=True)
    lanes = look_up(lanes.sort(*AT, "lane"), figures.ports.select(*AT, "taken"), AT)
    inner = {*AT, "taken", "life", "module_file", *t.LIMITS}
    window = ("tool", "recent", "seconds")
    return {
        "lanes": placed(lanes, "lane", *errors, *light.columns[3:]),
        "ports": placed(figures.ports, *(name for name in figures.ports.columns if name not in inner)),
        "bins": placed(figures.bins, *window, "low", "high", "codewords"),
        "priorities": placed(figures.priorities, *window, "priority", "roce", *t.PRIORITY_COUNTS),
        "symptoms": symptoms.select("link", "device", "port", pl.exclude("link", "device", "port", "end")),
    }


CHECK = Check("links", "physical", (*TABLES, DRILL_EVENTS), judge, order=2, reads_failover_tests=True)
