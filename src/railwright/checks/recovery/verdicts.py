"""Checks which management ports and consoles answer, and whether the right device does."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from railwright.checks.probes import PASSED, UNKNOWN, Outcome, Rule, Tally, oldest_first, without_addresses
from railwright.checks.recovery.probes import consoles, ports
from railwright.checks.results import Fault, Result
from railwright.core.text import quoted
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.format import Row, Table
from railwright.model.observations.probes import FETCHES, LOGINS, PINGS

TABLES: tuple[Table, ...] = (PINGS, FETCHES, LOGINS)
_NO_SERVICE = (7, 28, 35, 52, 56)
"""curl's exit statuses. Others, such as for a certificate that is not trusted, say nothing of Redfish."""
_RULES = {
    "management-silent": Rule(
        "error", "{items} does not answer the operator.", "Check its power, its cord, and that it has its address."
    ),
    "management-cut-off": Rule(
        "error",
        "Nothing on {topic} answers the operator: {count}.",
        "Check the power, uplinks and DHCP relay of {topic}.",
    ),
    "management-service": Rule("error", "{items} gives no SSH or Redfish.", "Restart it, or turn that service on."),
    "management-identity": Rule(
        "error",
        "What answers at the address of {items} has another name or host key.",
        "Check its management cord and its configuration. If it was replaced, check its new key on the console.",
    ),
    "management-unverified": Rule(
        "warning",
        "Nothing shows that the right device answers at {count}: {items}.",
        "Set BMC_CA to the authority of the BMCs' certificates, and let ssh check host keys.",
    ),
    "management-login": Rule(
        "unknown",
        "SSH answers, but nobody logged in at {count}: {items}.",
        "Add the host keys to known_hosts, and name a user and a key in PROBE_SSH_CONFIG.",
    ),
    "console-silent": Rule(
        "error", "The console of {items} gives no prompt.", "Check the cord, its pin-out, and the port's baud rate."
    ),
    "console-server": Rule(
        "error",
        "{topic} takes no SSH connection, or its host key has changed. It serves {count}.",
        "Check its power, its network cord and its key.",
    ),
    "console-crossed": Rule(
        "error",
        "The console port of {items} leads to a device of another name.",
        "Move each cord to the port on its label, or give the device its name.",
    ),
    "console-login": Rule(
        "unknown",
        "{topic} was not logged in to, or its host key is not known, which leaves {count} untried.",
        "Add its host key to known_hosts, and your key to CONSOLE_USER's account.",
    ),
}


def judge(index: DesignIndex, evidence: Evidence) -> Result:
    if not index.intent:
        return without_addresses("management ports", "Recovery access")
    managed, tally = ports(index.intent), Tally(_RULES)
    domain, device_at = f".{index.intent.servers.domain}", dict(managed.select("ip", "device").rows())
    addresses = {
        spelling: ip for name, ip in managed.select("name", "ip").rows() for spelling in (name, name[: -len(domain)])
    }
    internal_addresses = index.intent.addressing.bridged.filter(pl.col("network") != "recovery")["ip"]
    internal_pings = evidence.table(PINGS).filter(pl.col("source").is_in(internal_addresses.implode()))
    left_out = set(internal_pings.select("reading", "run", "device").rows())

    def latest_probes(table: Table, host: Callable[[Row], str], is_usable: Callable[[Row], object]) -> dict[Any, Row]:
        """Each address's latest probe from outside the cluster. A device's folder counts only for that device."""
        by_target = {}
        for row in filter(is_usable, oldest_first(index, evidence, table)):
            ip = addresses.get(host(row).lower(), host(row))
            if (row["reading"], row["run"], row["device"]) in left_out:
                continue
            if row["device"] in (None, device_at.get(ip)) or row.get("serial_port"):
                by_target[(ip, row["serial_port"]) if row.get("serial_port") else ip] = row
        return by_target

    pings = latest_probes(PINGS, lambda row: row["target"], lambda row: row["received"] or row["sent"])
    fetches = latest_probes(
        FETCHES, lambda row: row["address"] or row["host"], lambda row: row["path"].startswith("redfish")
    )
    logins = latest_probes(LOGINS, lambda row: row["host"], lambda row: True)

    rows = managed.select("device", "port", "ip", "switch", "service").rows()
    silent = {ip for ip, row in pings.items() if not row["received"]}
    service_outcomes = {
        ip: _redfish(fetches.get(ip)) if service == "redfish" else _ssh(index, device, logins.get(ip))
        for device, _, ip, _, service in rows
        if service
    }
    silent -= {ip for ip, outcome in service_outcomes.items() if outcome.status == "pass"}  # It only ignores ping.
    ports_per_switch = Counter(managed["switch"])
    silent_per_switch = Counter(switch for ip, switch in managed.select("ip", "switch").rows() if ip in silent)
    for device, port, ip, switch, service in rows:
        item, served = f"{device}:{port}", service_outcomes.get(ip, UNKNOWN)
        topic = "identity" if served.rule in ("management-unverified", "management-login") else item
        if ip in silent:
            switch_is_cut_off = ports_per_switch[switch] == silent_per_switch[switch] > 1
            rule, line = (
                "management-cut-off" if switch_is_cut_off else "management-silent",
                f"{pings[ip]['file']}: {ip}",
            )
            reached, topic = (
                Outcome("fail", "silent", rule, f"{line} gave no reply"),
                switch if switch_is_cut_off else item,
            )
            served = served._replace(rule=None)
        else:
            reached = PASSED if ip in pings or served.status == "pass" else UNKNOWN
        tally.note("management ports", "port", item, (device, port), reached, topic)
        if service:
            tally.note("SSH and Redfish", "port", item, (device, port), served, topic)
    for device, server, ip, number in consoles(index.intent, managed).select("device", "server", "ip", "number").rows():
        outcome, topic = _console(index, device, server, logins.get((ip, number)))
        tally.note("consoles", "console", device, (device, None), outcome, topic)
    return tally.judged(*_internal_probe_faults(internal_pings.filter(pl.col("target").is_in(managed["ip"].implode()))))


def _internal_probe_faults(pings: pl.DataFrame) -> Iterator[Fault]:
    for source, file in pings.unique("source", keep="first", maintain_order=True).select("source", "file").rows():
        message = f"The probes from {source} are left out: an address within the cluster proves no way in."
        fix = "Run them from the operator's machine, on the recovery network."
        yield Fault("probed-from-within", "warning", message, fix, evidence=(file,), subjects=(source,))


def _redfish(row: Row | None) -> Outcome:
    if row is None:
        return UNKNOWN
    line = f"{row['file']}: {row['host']}: " + (row["error"] or f"HTTP status {row['http_status']}")
    if row["http_status"] in (200, 401):
        if row["verified"]:
            return Outcome("pass", "identified")
        return Outcome("pass", "unverified", "management-unverified", line)
    if (row["http_status"] or 0) >= 400 or row["exit_status"] in _NO_SERVICE:
        return Outcome("fail", "no service", "management-service", line)
    return UNKNOWN


def _ssh(index: DesignIndex, device: str, row: Row | None) -> Outcome:
    if row is None:
        return UNKNOWN
    line = f"{row['file']}: {row['host']}: {quoted(row['name']) if row['name'] else row['state']}"
    if row["state"] == "unreachable":
        return Outcome("fail", "no service", "management-service", line)
    if row["state"] == "changed-key" or (row["name"] and index.device_named(row["name"]) != device):
        return Outcome("fail", "wrong device", "management-identity", line)
    if not row["name"]:
        return Outcome("unknown", "no login", "management-login", line)
    if row["verified"]:
        return Outcome("pass", "identified")
    return Outcome("pass", "unverified", "management-unverified", line)


def _console(index: DesignIndex, device: str, server: str, row: Row | None) -> tuple[Outcome, str]:
    """The outcome of a console probe, and its fault's topic. Two swapped cords have the same topic."""
    if row is None:
        return UNKNOWN, device
    line = f"{row['file']}: {server} port {row['serial_port']}: {quoted(row['name']) if row['name'] else row['state']}"
    if row["state"] in ("unreachable", "changed-key"):
        return Outcome("fail", "no server", "console-server", line), server
    if row["state"] == "mute":
        return Outcome("fail", "silent", "console-silent", line), device
    if row["name"] and (answering := index.device_named(row["name"])) != device:
        return Outcome("fail", "wrong device", "console-crossed", line), " ".join(sorted({device, answering or device}))
    if row["state"] != "answered" or not row["verified"]:
        return Outcome("unknown", "no login", "console-login", line), server
    return PASSED if row["name"] else Outcome("unknown", "no name"), device
