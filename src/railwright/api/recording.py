"""Adding readings to a history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from railwright.checks import links
from railwright.checks.consequences import diagnoses
from railwright.checks.engine import Runner, read_for
from railwright.checks.links.symptoms import CONGESTION
from railwright.checks.results import Diagnosis, Result
from railwright.core.files import refuse_file
from railwright.core.progress import Progress
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.folders import UNFINISHED, Reading
from railwright.evidence.links import FORMATS
from railwright.evidence.reading import Evidence
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.operate import history

_RAW = "raw-"
_STORED = ("files", *(table.name for table in links.TABLES))
_MOST_LOOKED_BACK = 100
c = pl.col


@dataclass(frozen=True)
class Added:
    reading: Reading
    new: bool
    """False if this very reading was stored already."""
    findings: tuple[Diagnosis, ...] = ()
    """What admission left out of it."""


def add(design: Design, folder: Path, paths: Sequence[Path], progress: Progress) -> list[Added]:
    """Stores what is admitted of each reading. Counters are judged from each device's stored reading before it."""
    site, before = DesignIndex(design), history.stored(folder, design.name, must_exist=False)
    evidence = read_for([links.CHECK], site, paths, progress, cores=True)
    singles = [evidence.only(place) for place in range(len(evidence.readings))]
    for one in singles:
        _refuse_unfit(one, site, synthetic=(before or singles)[0].synthetic)
    done = []
    for one in singles:
        reading = one.readings[0]
        assert reading.taken
        if history.place_of(folder, reading.taken, one.digest).is_dir():
            done.append(Added(reading, new=False))
            continue
        progress(f"Judging {reading.name}")
        earlier = [old for old in history.stored(folder, design.name, must_exist=False) if old.taken < reading.taken]
        last = _before(site, one, earlier)
        # A reading may be added long after it was taken, so its age is counted from then.
        runner = Runner([links.CHECK], site, Evidence.joined([*last, one]), reading.taken)
        findings, counted = diagnoses(site, runner.admitted.faults), runner.admitted.evidence.only(len(last))
        if not _has_links(site, counted):
            why = " ".join(finding.message for finding in findings[:2])
            raise refuse_file(Path(reading.name), f"None of its readings of links counts. {why}", "Collect again.")
        tables = _figures(design, runner.result(links.CHECK), len(last))
        raw = {_RAW + name: table for name, table in counted.unpacked().items() if name in _STORED}
        about = {"name": design.name, "revision": design.revision, "synthetic": one.synthetic}
        done.append(Added(reading, history.add(folder, reading.taken, one.digest, about, tables | raw), findings))
    return done


def _has_links(site: DesignIndex, evidence: Evidence) -> bool:
    return any(site.own(evidence.table(table)).height for table in links.TABLES)


def _refuse_unfit(one: Evidence, site: DesignIndex, synthetic: bool) -> None:
    reading = one.readings[0]
    if (reading.folder / UNFINISHED).exists():
        fix = "Wait for it, or finish it with `railwright collect --retry`."
        raise refuse_file(Path(reading.name), "`collect` has not finished this reading.", fix)
    if not reading.taken:
        raise refuse_file(Path(reading.name), "It does not say when it was taken.", "Add a reading.yaml with `taken:`.")
    if not _has_links(site, one):
        raise refuse_file(Path(reading.name), "It holds no reading of a link of this design.", "Collect `links`.")
    if reading.taken > datetime.now(UTC) + timedelta(days=1):
        # As the latest for ever, it would push every real reading out of the trends.
        message = f"It says that it was taken on {reading.taken:%F}, which is in the future."
        raise refuse_file(Path(reading.name), message, "Correct its reading.yaml.")
    if synthetic != one.synthetic:
        raise refuse_file(Path(reading.name), "Synthetic and real readings cannot share a history.", "Use another.")


def _before(site: DesignIndex, one: Evidence, earlier: list[history.Stored]) -> list[Evidence]:
    """The last that each of its devices said. Racks may be read in turn, and a device may miss a reading."""

    def told(files: pl.DataFrame) -> pl.DataFrame:
        of_links = c("formats").list.eval(pl.element().is_in([known.name for known in FORMATS])).list.any()
        return site.own(files.filter(of_links).select("number", "device")).with_columns(c("device").fill_null(""))

    wanted, found = set(told(one.files)["device"]), list[Evidence]()
    for old in reversed(earlier[-_MOST_LOOKED_BACK:]):
        if not wanted:
            break
        if (files := told(old.store.table(f"{_RAW}files")).filter(c("device").is_in(list(wanted)))).height:
            found.insert(0, _as_evidence(old).of_files(files["number"]))
            wanted -= set(files["device"])
    return found


def _as_evidence(old: history.Stored) -> Evidence:
    tables = {name.removeprefix(_RAW): old.store.table(name) for name in old.store.names if name.startswith(_RAW)}
    return Evidence.packed(Reading(old.store.folder.name, old.store.folder, old.taken, old.synthetic), tables)


def _figures(design: Design, judged: Result, reading: int) -> dict[str, pl.DataFrame]:
    tables = {name: judged.tables[name].filter(reading=reading).drop("reading") for name in ("lanes", "ports", "bins")}
    verdicts = pl.concat(judged.verdicts, how="diagonal_relaxed").filter(
        c("check") != CONGESTION, c("item").is_in(tables["ports"]["link"].implode())
    )
    known = pl.when((c("status") != "unknown").any()).then((c("status") == "fail").any())
    by_link = verdicts.group_by(link="item", maintain_order=True).agg(failed=known)
    return tables | {"links": look_up(by_link, design.links.select("link", "b_device", "b_port"), "link")}
