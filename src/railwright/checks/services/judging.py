"""Whether each server gave what the design says that it should."""

from collections import defaultdict
from typing import Any

import polars as pl

from railwright.checks.probes import PASSED, UNKNOWN, Outcome, Rule, Tally, oldest_first, without_addresses
from railwright.checks.results import Result
from railwright.checks.services import bgp
from railwright.checks.services.probes import records
from railwright.core.text import listed, number, quoted
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.intent import Intent
from railwright.intent.servers import addresses
from railwright.model.observations.format import Table
from railwright.model.observations.performance import BGP_PEERS
from railwright.model.observations.probes import DNS_ANSWERS, FETCHES, LEASES, TIME_SOURCES

TABLES: tuple[Table, ...] = (DNS_ANSWERS, TIME_SOURCES, LEASES, FETCHES, BGP_PEERS)
Row = dict[str, Any]
_ORPHAN_STRATUM = 10
"""Of a server that has lost all that it follows."""
_NOT_SUPPORTED = 1
"""curl's exit status when it was built without TFTP."""
_RULES = {
    "dns-silent": Rule(
        "error", "The DNS server {topic} did not answer for {count}.", "Check named there, and the way to it."
    ),
    "dns-wrong": Rule(
        "error",
        "The DNS server {topic} gives no planned answer for {count}: {items}.",
        "Install the design's named.conf and zones there, and reload it.",
    ),
    "time-silent": Rule(
        "error", "The time server {topic} gives no time to {count}.", "Check chronyd there, and the way to it."
    ),
    "time-wrong": Rule(
        "error",
        "The time of {topic} is unsteady, or differs from that of {count}: {items}.",
        "Compare `chronyc sources` on the servers: they must follow the same time.",
    ),
    "time-orphan": Rule(
        "warning", "The time server {topic} follows none of `services.time_sources`.", "Check its way upstream."
    ),
    "dhcp-silent": Rule(
        "error",
        "DHCP offers nothing to {count}: {items}.",
        "Check Kea on {topic}, the leaves' relays, and the nodes' cables and MACs.",
    ),
    "dhcp-wrong": Rule(
        "error",
        "DHCP gives {items} another address than the planned one, or another server gives it.",
        "Check its in-band cables and its MACs in the inventory, and look for a second DHCP server.",
    ),
    "boot-file": Rule(
        "error",
        "{count} cannot fetch the boot file from {topic}: {items}.",
        "Check TFTP there, and that it has the file.",
    ),
}


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    if not site.intent:
        return without_addresses("DNS, time and boot", "DNS, time and boot")
    tally = Tally(_RULES | bgp.RULES)
    for check in (_names, _times, _boots):
        check(site, site.intent, evidence, tally)
    return tally.judged(*bgp.judged(site, site.intent, evidence, tally))


def _server(site: DesignIndex, intent: Intent, host: str | None) -> str | None:
    """A client may know it by name."""
    if not host or not host.strip("0123456789."):
        return host
    device = site.device_named(host)
    return next((one.address for one in intent.servers.all if device and one.device == device), host)


def _names(site: DesignIndex, intent: Intent, evidence: Evidence, tally: Tally) -> None:
    answers, silences = dict[tuple[str, str], Row](), dict[tuple[str | None, str | None], Row]()
    for row in oldest_first(site, evidence, DNS_ANSWERS):
        if row["status"] == "silent":
            silences[_server(site, intent, row["server"]), row["device"]] = row
        elif row["type"] in ("A", "PTR"):
            answers[row["server"], row["name"]] = row
    groups = {True: addresses(intent.servers.inband), False: addresses(intent.servers.oob)}
    for device, name, ip, pointer, inband in records(intent).select("device", "name", "ip", "pointer", "inband").rows():
        for server in groups[inband]:
            both = [(answers.get((server, name)), ip), (answers.get((server, pointer)), name)]
            silence = silences.get((server, device)) or silences.get((server, None))
            outcome = PASSED if all(row for row, _ in both) else UNKNOWN
            if silence and not all(row and row["reading"] >= silence["reading"] for row, _ in both):
                outcome = Outcome("fail", "silent", "dns-silent", f"{silence['file']}: {server} was not reached")
            elif wrong := next(((row, right) for row, right in both if row and row["answers"] != [right]), None):
                row, right = wrong
                found = listed(map(quoted, row["answers"]), most=3) or row["status"]
                outcome = Outcome("fail", "wrong", "dns-wrong", f"{row['file']}: {row['name']} is {found}, not {right}")
            tally.note("DNS", "name", f"{name} at {server}", (device, None), outcome, server)


def _times(site: DesignIndex, intent: Intent, evidence: Evidence, tally: Tally) -> None:
    found = {
        (row["device"], _server(site, intent, row["server"])): row for row in oldest_first(site, evidence, TIME_SOURCES)
    }
    most_s = float(site.criteria.hosts.clock_offset) / 1000
    clients = [
        (node, tuple(one for one in intent.servers.inband if one.device != node))
        for node in site.design.nodes["device"]
    ]
    for client, servers in (*clients, (None, intent.servers.oob)):
        rows = {server: found.get((client, server)) for server in addresses(servers)}
        # The operator's own clock may be off, so there the servers are held against the first of them.
        offsets = [row["offset_s"] for row in rows.values() if row and row["offset_s"] is not None and not client]
        for server, row in rows.items():
            outcome = _time(row, offsets[0] if offsets else 0, most_s, bool(site.design.spec.services.time_sources))
            tally.note("time", "client", f"{client or 'the operator'} from {server}", (client, None), outcome, server)


def _time(row: Row | None, base_s: float, most_s: float, has_upstream: bool) -> Outcome:
    if row is None:
        return UNKNOWN
    said = f"{row['file']}: {row['server']} is {row['state']}"
    if row["state"] == "silent" or row["stratum"] == 0:
        return Outcome("fail", "silent", "time-silent", said)
    if row["state"] == "waiting":
        return Outcome("unknown", "too few samples")
    if row["state"] != "good" or abs(row["offset_s"] - base_s) > most_s:
        off = f"{row['file']}: {row['server']} differs by {number(abs(row['offset_s'] - base_s) * 1000)} ms"
        return Outcome("fail", "wrong", "time-wrong", off if row["state"] == "good" else said)
    if has_upstream and (row["stratum"] or 0) >= _ORPHAN_STRATUM:
        return Outcome("pass", "no upstream", "time-orphan", f"{row['file']}: stratum {row['stratum']}")
    return PASSED


def _boots(site: DesignIndex, intent: Intent, evidence: Evidence, tally: Tally) -> None:
    owner, asked = intent.servers.inband[0].address, site.design.spec.services
    files = {name.lstrip("/") for name in (asked.arm_boot_file, asked.x86_boot_file)}
    leases = {row["device"]: row for row in oldest_first(site, evidence, LEASES)}
    fetches = {
        row["device"]: row
        for row in oldest_first(site, evidence, FETCHES)
        if row["scheme"] == "tftp" and row["path"] in files and _server(site, intent, row["host"]) == owner
    }
    relays = defaultdict[str, set[str]](set)
    for subnet, ip in intent.addressing.bridged.filter(~pl.col("host")).select("subnet", "ip").rows():
        relays[subnet].add(ip)
    hosts = intent.addressing.bridged.filter("host", network="inband")
    for node, ip, subnet in hosts.select("device", "ip", "subnet").rows():
        lease = _lease(leases.get(node), ip, owner, relays[subnet])
        tally.note("DHCP", "node", node, (node, None), lease, node if lease.rule == "dhcp-wrong" else owner)
        tally.note("boot file", "node", node, (node, None), _boot_file(fetches.get(node)), owner)


def _lease(row: Row | None, ip: str, owner: str, relays: set[str]) -> Outcome:
    if row is None:
        return UNKNOWN
    if not row["address"]:
        return Outcome("fail", "silent", "dhcp-silent", f"{row['file']}: no lease")
    if row["address"] == ip and row["server"] in (None, owner, *relays):  # Some clients name the relay.
        return PASSED
    said = f"{row['file']}: {row['address']} from {row['server'] or 'a server'}, not {ip} from {owner}"
    return Outcome("fail", "wrong", "dhcp-wrong", said)


def _boot_file(row: Row | None) -> Outcome:
    if row is None or row["exit_status"] == _NOT_SUPPORTED or (row["size_bytes"] is None and not row["error"]):
        return UNKNOWN
    if row["error"] or not row["size_bytes"]:
        return Outcome("fail", None, "boot-file", f"{row['file']}: {row['path']}: {row['error'] or 'it is empty'}")
    return PASSED
