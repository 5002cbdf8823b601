"""The rule for two files of one reading that disagree: the newer counts if that is known, and otherwise neither."""

from dataclasses import dataclass

import polars as pl

from railwright.checks.admission.exclusion import AT_A_PORT, left_out, with_places, without_ports
from railwright.checks.results import MOST_LINES, Fault
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations import cabling, cooling, hosts, links, nvlink, probes
from railwright.model.observations.format import Table
from railwright.model.observations.performance import BGP_PEERS

c = pl.col


@dataclass(frozen=True)
class Facts:
    """What a table says about one thing, and so what two files must agree on."""

    table: Table
    key: tuple[str, ...]
    """The columns that name the thing, within its device."""
    exact: tuple[str | pl.Expr, ...] = ()
    measured: tuple[tuple[str | pl.Expr, float], ...] = ()
    """Figures that move between two commands of one reading, each with how far it may."""


_ERROR_COUNTS = ("uncorrected_codewords", "uncorrected_events", "symbol_errors", "fcs_errors", "link_downs")
_OF_A_TOOL = ("port", "tool")


def _decades(column: str, floor: float) -> tuple[pl.Expr, float]:
    """A rate or a growing count may differ by half a decade."""
    return c(column).cast(pl.Float64).clip(floor).log10(), 0.5


_FACTS = (
    Facts(cabling.NEIGHBOURS, ("port",), ("peer", "peer_port")),
    Facts(cabling.PORTS, ("port",), ("up", "speed_gbps", "mtu", c("fec").str.head(2))),
    Facts(cabling.INFINIBAND, ("guid", "port_number"), ("up", "speed_gbps", "peer_guid", "peer_port_number")),
    Facts(
        links.COUNTERS,
        _OF_A_TOOL,
        ("up", "carrier_changes", *_ERROR_COUNTS),
        (("since_clear_s", 300), _decades("raw_ber", 1e-12)),
    ),
    Facts(links.LANES, (*_OF_A_TOOL, "lane"), measured=(_decades("raw_errors", 1000), _decades("raw_ber", 1e-12))),
    Facts(links.BINS, (*_OF_A_TOOL, "low"), measured=(_decades("codewords", 0.1),)),
    Facts(links.LIGHT, (*_OF_A_TOOL, "lane"), measured=(("rx_dbm", 1), ("tx_dbm", 1))),
    Facts(links.PRIORITIES, (*_OF_A_TOOL, "priority"), ("rx_discards", "tx_discards")),
    Facts(links.IN_BAND[links.COUNTERS], ("guid", "port_number", "tool"), ("up", *_ERROR_COUNTS)),
    Facts(hosts.GPUS, (), (pl.when(c("pci").is_not_null()).then("of"),)),
    Facts(hosts.PCI, ("view", "pci"), ("lanes",)),
    Facts(hosts.PORT_PCI, ("port",), ("pci",)),
    Facts(hosts.MARKINGS, ("port", "rdma", "setting"), ("value",)),
    Facts(hosts.CLOCKS, (), ("synchronised",), (("offset_s", 0.001),)),
    Facts(hosts.VERSIONS, ("component", "port", "rdma"), ("version",)),
    Facts(nvlink.NVLINKS, ("gpu", "link"), ("up", "gbytes_per_s")),
    Facts(nvlink.NVLINK_ERRORS, ("gpu", "link"), ("errors", "recoveries")),
    Facts(nvlink.FABRIC, ("gpu",), ("state", "status", "cluster_uuid", "clique", c("trouble").is_null())),
    Facts(nvlink.IMEX, ("address",), ("state", "version", "connections")),
    Facts(nvlink.PARTITIONS, ("partition",), ("gpus", "health")),
    Facts(nvlink.MEMBERS, ("slot", "gpu"), ("partition",)),
    Facts(cooling.COOLANT, ("resource",), measured=(("supply_c", 1), ("flow_l_per_min", 10), ("supply_kpa", 20))),
    Facts(cooling.PARTS, ("resource",), ("health", "state", "level_status")),
    Facts(cooling.SENSORS, ("resource",), (pl.when(c("measure").str.starts_with("supply_")).then(c("value") > 0),)),
    Facts(cooling.SLOTS, ("resource",), ("tray_index",)),
    Facts(BGP_PEERS, ("vrf", "family", "peer"), ("established", "remote_asn")),
    Facts(probes.PINGS, ("source", "target"), (c("received") > 0,)),
    Facts(probes.DNS_ANSWERS, ("server", "name", "type"), ("status", c("answers").list.sort().list.join(" "))),
    Facts(probes.DNS_ANSWERS, ("server",), (c("status") == "silent",)),
    Facts(probes.TIME_SOURCES, ("server",), (c("state").replace("waiting", None),)),
    Facts(probes.LEASES, (), (c("address").fill_null(""),)),
    Facts(probes.FETCHES, ("host", "path"), (c("error").is_null(), "http_status")),
    Facts(probes.LOGINS, ("host", "serial_port"), ("state", "name")),
)
"""Leak detectors are not here: an alarm in any file stands. Nor are load tests, of which the worst counts."""


def without_conflicts(site: DesignIndex, evidence: Evidence) -> tuple[Evidence, list[Fault]]:
    """A conflict about a port takes out all that the reading says of that port, and any other its two files."""
    steady = evidence.outside_drills()
    conflicts = [
        rows for facts in _FACTS if facts.table in steady.tables and (rows := _disagreeing(site, steady, facts)).height
    ]
    if not conflicts:
        return evidence, []
    rows = pl.concat(conflicts)
    older = c("taken") < c("newest")
    open_conflicts = rows.filter(~older.fill_null(False), c("among_newest") > 1)
    ports = open_conflicts.drop_nulls(["device", "port"])
    files = pl.concat([rows.filter(older), open_conflicts.filter(c("device").is_null() | c("port").is_null())])
    evidence = without_ports(site, evidence.without_files(files["number"]), ports.select(AT_A_PORT).unique())
    lines = open_conflicts["words"].unique(maintain_order=True).head(MOST_LINES).to_list()
    fix = "Remove the older file, or give each its own reading."
    return evidence, [
        *left_out("conflicting-evidence", open_conflicts["file"], "where they disagree with each other", fix, lines),
        *left_out("older-output", rows.filter(older)["file"], "as older than another file that disagrees", fix),
    ]


def _disagreeing(site: DesignIndex, evidence: Evidence, facts: Facts) -> pl.DataFrame:
    """A row for each file and thing about which another file of the same reading and device says otherwise."""
    table, rows = facts.table, evidence.raw(facts.table)
    coarse = [name for name in facts.key if name in _OF_A_TOOL]
    sources = with_places(site, evidence, rows.select("number", *coarse).unique())
    rivals = sources.filter(c("number").n_unique().over("reading", "device", *coarse) > 1)["number"]
    if rivals.is_empty():
        return pl.DataFrame()
    rows = with_places(site, evidence, rows.filter(c("number").is_in(rivals.implode())))
    if table is cabling.NEIGHBOURS:  # Each format spells a neighbor in its own way.
        peers = site.devices_named(rows["peer"])
        rows = rows.with_columns(peer=peers, peer_port=site.ports_named(peers, rows["peer_port"]))
    if table is nvlink.FABRIC:  # A container has fewer GPUs, and numbers them anew.
        rows = rows.filter(pl.len().over("number") == pl.len().over("number").max().over("reading", "device"))

    limits = [*((value, None) for value in facts.exact), *facts.measured]
    values = {f"value {n}": c(value) if isinstance(value, str) else value for n, (value, _) in enumerate(limits)}
    # Runs that have times of their own follow one another, and the checks take the later.
    rows = rows.with_columns(**values, run_time=pl.when(c("device").is_null()).then("taken"))
    thing = ["reading", "device", "run_time", *facts.key]
    said = rows.group_by(*thing, "number", maintain_order=True).agg(
        c("file", "taken").first(), c(*values).max(), at_port=c("port").first()
    )
    differs = [
        c(name).min() != c(name).max() if most is None else c(name).max() - c(name).min() > most
        for name, (_, most) in zip(values, limits, strict=True)
    ]
    said = said.filter(pl.len().over(thing) > 1).filter(pl.any_horizontal(differs).over(thing))
    newest = c("taken").max().over(thing)
    about = pl.concat_str(pl.lit(table.name.replace("_", " ")), *facts.key, separator=" ", ignore_nulls=True)
    return said.select(
        "number",
        "file",
        "reading",
        "device",
        "taken",
        port=c("at_port") if "port" in facts.key else pl.lit(None, pl.String),
        newest=newest,
        among_newest=c("taken").eq_missing(newest).sum().over(thing),
        words=pl.format("{} disagree on {}", c("file").head(3).str.join(" and ").over(thing), about),
    )
