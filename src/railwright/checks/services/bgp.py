"""Whether each BGP session is established, between the planned AS numbers, and free to carry its routes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from railwright.checks.probes import PASSED, UNKNOWN, At, Outcome, Rule, Tally, batch_devices
from railwright.checks.results import MOST_LINES, Fault
from railwright.checks.services.probes import addressed_sessions, router_ids, sessions
from railwright.core.text import count, listed, quoted
from railwright.evidence.design_index import DesignIndex, latest
from railwright.evidence.reading import Evidence
from railwright.intent import Intent
from railwright.model.design.tables import look_up
from railwright.model.observations.performance import BGP_PEERS
from railwright.nos.shared.bgp import NO_POLICY, NOT_NEGOTIATED

c = pl.col
RULES = {
    "bgp-down": Rule(
        "error", "BGP is not established on {items}.", "Check the link, and the AS numbers at both of its ends."
    ),
    "bgp-wrong-as": Rule(
        "error",
        "BGP runs with another AS number than the planned one on {items}.",
        "Check where the cable leads, and install the design's configuration at both ends.",
    ),
    "bgp-no-routes": Rule(
        "error",
        "BGP is established on {items}, but cannot carry its routes.",
        "Install the design's configuration at both ends: each needs the address family, and its policies.",
    ),
}
_BLOCKED_ROUTES = {NO_POLICY: "lacks the policy that FRR requires", NOT_NEGOTIATED: "has not negotiated {family}"}
_IPV4, _EVPN = "ipv4unicast", "l2vpnevpn"


@dataclass(slots=True)
class _Session:
    ends: tuple[At, ...]
    family: str | None = None
    """The planned address family, or None for a session that is not planned."""
    outward: bool = False
    outcome: Outcome = UNKNOWN


def judged(site: DesignIndex, intent: Intent, evidence: Evidence, tally: Tally) -> list[Fault]:
    """Judges the planned sessions, which either end may report, and all other sessions that were read."""
    rows = _read(site, intent, evidence)
    by_item = _sessions(intent, rows.filter(~c("foreign")))
    faults = [*_wrong_router_ids(intent, rows.filter("foreign"), by_item)]
    batch = None if site.batch is None else set(site.batch)
    for item, session in by_item.items():
        # A batch keeps a session by the end that it holds, and the ways out of the cluster serve every batch.
        home = next((device for device, _ in session.ends if batch is None or device in batch), None)
        at, *far = sorted(session.ends, key=lambda end: end[0] != home)
        tally.note("BGP", "session", item, at, session.outcome, item, far, shared=session.outward and not home)
    return faults if site.batch is None else [*faults, *_outside_batch(site, site.batch, by_item)]


def _read(site: DesignIndex, intent: Intent, evidence: Evidence) -> pl.DataFrame:
    rows = latest(site.with_design_names(evidence.table(BGP_PEERS)).drop_nulls(["device", "peer"]), "device")
    # An unnumbered peer is named by its interface, which may follow its link-local address and a `%`.
    rows = rows.with_columns(port=site.ports_named(rows["device"], rows["peer"].str.split("%").list.last()))
    ends = site.ends.select("device", "port", "link", far="peer", far_port="peer_port")
    rows = rows.join(ends, on=["device", "port"], how="left", maintain_order="left")
    # A VRF that the design lacks may have a router ID of its own.
    same = c("router_id") == c("planned_id")
    return look_up(rows, router_ids(intent).rename({"router_id": "planned_id"}), "device").with_columns(
        c("vrf").fill_null("default"),
        kind=c("family").str.to_lowercase().str.replace_all(" ", ""),
        foreign=(same.is_not_null().any() & ~same.any()).over("device", "file"),
    )


def _sessions(intent: Intent, rows: pl.DataFrame) -> dict[str, _Session]:
    planned = sessions(intent)
    by_item = dict[str, _Session]()
    for link, device, port in planned.select("link", "device", "port").iter_rows():
        by_item.setdefault(link, _Session((), _IPV4)).ends += ((device, port),)
    addressed = dict[str, tuple[str, int]]()
    for device, address, far, vrf, asn, evpn in addressed_sessions(intent).rows():
        name = _session_name(device, address, vrf)
        item = "EVPN between " + " and ".join(sorted((device, far))) if evpn else name
        addressed[name] = item, asn
        by_item.setdefault(item, _Session(((device, None), (far, None)), _EVPN if evpn else _IPV4, not evpn))
    rows = look_up(rows, planned.select("link", "device", "peer_asn"), ["link", "device"])
    for row in rows.drop("taken").iter_rows(named=True):
        item, asn = row["link"], row["peer_asn"]
        if asn is None:
            name = _session_name(row["device"], row["peer"], row["vrf"])
            item, asn = addressed.get(name, (name, None))
        if item not in by_item:
            far_end = [(row["far"], row["far_port"])] if row["far"] else []
            by_item[item] = _Session(((row["device"], row["port"]), *far_end))
        session = by_item[item]
        if session.outcome.status != "fail" and (outcome := _outcome(row, session.family, asn)) is not UNKNOWN:
            session.outcome = outcome
    return by_item


def _outcome(row: dict[str, Any], family: str | None, far_asn: int | None) -> Outcome:
    """One end's verdict. Prefix counts are ignored, since a healthy session may have no prefixes to receive."""

    def failed(rule: str, words: str) -> Outcome:
        return Outcome("fail", None, rule, f"{row['file']}: {quoted(row['peer'])} {words}")

    if not row["established"]:
        return UNKNOWN if row["established"] is None else failed("bgp-down", f"is {quoted(row['state'])}")
    if family is None:
        return PASSED
    for words, read, planned in (
        ("is in", row["remote_asn"], far_asn),
        ("is peered from", row["local_asn"], row["asn"]),
    ):
        if read and planned and read != planned:
            return failed("bgp-wrong-as", f"{words} AS {read}, not {planned}")
    if row["kind"] not in (None, family):
        return UNKNOWN
    if row["reason"] in _BLOCKED_ROUTES:
        return failed("bgp-no-routes", _BLOCKED_ROUTES[row["reason"]].format(family=row["family"]))
    return PASSED


def _session_name(device: str, peer: str, vrf: str) -> str:
    return f"{device}:{peer}" if vrf == "default" else f"{device}:{peer} in {vrf}"


def _wrong_router_ids(intent: Intent, rows: pl.DataFrame, by_item: dict[str, _Session]) -> Iterator[Fault]:
    if rows.is_empty():
        return
    rows = rows.drop_nulls("router_id").unique("device", keep="first", maintain_order=True)
    owners, devices = dict(router_ids(intent).select("router_id", "device").rows()), set(rows["device"])
    lines = []
    for file, router_id, planned_id in rows.select("file", "router_id", "planned_id").head(MOST_LINES).rows():
        owner = f", that of {owners[router_id]}" if router_id in owners else ""
        lines.append(f"{file}: router ID {quoted(router_id)}{owner}, not {planned_id}")
    unknown_items = tuple(
        item
        for item, session in by_item.items()
        if session.outcome is UNKNOWN and any(end[0] in devices for end in session.ends)
    )
    yield Fault(
        "bgp-other-switch",
        "unknown" if unknown_items else "warning",
        f"The BGP summary of {listed(rows['device'], most=3)} has another router ID than the planned one. It may be "
        "another switch's, so it is left out.",
        "Read each switch again. If it gives the same, install the design's configuration there.",
        at=tuple((device, None) for device in rows["device"]),
        evidence=tuple(lines),
        subjects=unknown_items,
        topic="router IDs",
    )


def _outside_batch(site: DesignIndex, batch: pl.Series, by_item: dict[str, _Session]) -> Iterator[Fault]:
    """Warns of failed sessions outside the batch. They may serve only later racks, so they do not fail it."""
    shared = set(batch_devices(site, batch)) - set(batch)
    failed = {
        item: session.outcome.said
        for item, session in by_item.items()
        if session.outcome.status == "fail"
        and not session.outward
        and all(device in shared for device, _ in session.ends)
    }
    if failed:
        yield Fault(
            "bgp-beyond-batch",
            "warning",
            f"Outside the GPU racks, BGP is at fault on {count(len(failed), 'session')}: {listed(failed, most=3)}.",
            "This batch may rely on them, and the whole cluster will fail by them. Accept all racks to see more.",
            evidence=tuple(failed.values())[:MOST_LINES],
            subjects=tuple(failed),
            topic="sessions",
        )
