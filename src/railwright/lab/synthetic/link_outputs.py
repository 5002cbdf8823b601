"""A port's counters and light, as each system prints them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from railwright.lab.synthetic.bgp_outputs import nxos_table

Files = Iterator[tuple[str | None, str, str]]
"""The port's folder if there is one, the file's name, and its text."""
_LOW_DBM, _HIGH_DBM = -8.0, 5.0
_PART = "SYNTHETIC-OPTIC"


@dataclass(frozen=True)
class Port:
    name: str
    speed_gbps: int
    serial: str | None
    """Copper has none."""
    roce_priority: int | None
    healthy_ber: Sequence[float]
    rx_dbm: Sequence[float]
    tx_dbm: Sequence[float] = (1.5,) * 4
    seconds: float = 0
    """Since the counters of errors were cleared."""
    uptime_s: float = 0
    errors: Sequence[int] = (0,) * 4
    bins: Sequence[int] = (0,) * 16
    uncorrected: int = 0
    downs: int = 0
    changes: int = 1
    discards: int = 0
    retries: int = 0
    load: float = 0.4
    last_bers: Sequence[float] = (0,) * 4
    """In the last window alone."""

    @property
    def last_ber(self) -> float:
        return sum(self.last_bers) / 4

    @property
    def bits(self) -> int:
        return round(self.speed_gbps * 1.0625e9 * self.seconds)

    @property
    def bytes(self) -> int:
        return round(self.speed_gbps * 1e9 / 8 * self.uptime_s * self.load)

    def ber(self, errors: int, lanes: int = 1) -> str:
        return f"{errors * lanes / self.bits:.0E}".replace("E-0", "E-") if errors else "15E-255"


def mlxlink(port: Port) -> str:
    def power(lanes: Sequence[float]) -> str:
        return f"{','.join(map(str, lanes))} [{_LOW_DBM:g}..{_HIGH_DBM:g}]" if port.serial else "N/A"

    output = {
        "Operational Info": {
            "State": "Active",
            "Speed": f"{port.speed_gbps}G",
            "Width": "4x",
            "FEC": "Standard_RS-FEC - (544,514)",
        },
        "Module Info": {
            "Cable Type": "Optical Module (separated)" if port.serial else "Passive copper cable",
            "Vendor Part Number": _PART if port.serial else "SYNTHETIC-COPPER",
            "Vendor Serial Number": port.serial or "N/A",
            "Temperature [C]": "52 [-10..80]" if port.serial else "N/A",
            "Rx Power Current [dBm]": power(port.rx_dbm),
            "Tx Power Current [dBm]": power(port.tx_dbm),
        },
        "Physical Counters and BER Info": {
            "Time Since Last Clear [Min]": f"{port.seconds / 60:.1f}",
            "Effective Physical Errors": str(port.uncorrected),
            "Effective Physical BER": port.ber(port.uncorrected),
            "Link Down Counter": str(port.downs),
            "Raw Physical BER": port.ber(sum(port.errors)),
            "Raw Physical BER Per Lane": {"values": [port.ber(errors, 4) for errors in port.errors]},
            "Raw Physical Errors Per Lane": {"values": [*map(str, port.errors)]},
        },
        "Histogram of FEC Errors": {f"Bin {k}": {"values": [f"[{k}]", str(n)]} for k, n in enumerate(port.bins)},
    }
    return json.dumps({"result": {"output": output}, "status": {"code": 0, "message": "success"}}) + "\n"


def _lines(values: dict[Any, Any], layout: str) -> str:
    return "".join(layout.format(name, value) + "\n" for name, value in values.items())


def _kernel(ports: Sequence[Port], whole: bool = True) -> Files:
    values: dict[str, Any] = {}
    for port in ports:
        values[f"{port.name}/carrier_changes"] = port.changes
        if whole:
            values[f"{port.name}/operstate"] = "up"
            values |= {f"{port.name}/statistics/{way}_bytes": port.bytes for way in ("rx", "tx")}
    yield None, "kernel-counters.txt", _lines(values, "/sys/class/net/{}:{}")


def _host(ports: Sequence[Port]) -> Files:
    for port in ports:
        yield port.name, "mlxlink.json", mlxlink(port)
        if (priority := port.roce_priority) is not None:
            values = {f"rx_prio{priority}_buf_discard": port.discards, "link_down_events_phy": port.downs}
            for way in ("rx", "tx"):
                values |= {f"{way}_bytes_phy": port.bytes, f"{way}_prio{priority}_bytes": port.bytes}
                values |= {f"{way}_prio{priority}_pause": 0, f"{way}_prio{priority}_pause_duration": 0}
            yield port.name, "ethtool.txt", "NIC statistics:\n" + _lines(values, "     {}: {}")
    yield from _kernel(ports)


def _node(ports: Sequence[Port]) -> Files:
    yield from _host(ports)
    quiet = dict.fromkeys(("implied_nak_seq_err", "local_ack_timeout_err", "rnr_nak_retry_err"), 0)
    devices = {f"mlx5_{number}": port for number, port in enumerate(ports)}
    counts = [{"ifname": name, "port": 1, "packet_seq_err": port.retries} | quiet for name, port in devices.items()]
    paths = _lines({port.name: name for name, port in devices.items()}, "/sys/class/net/{}/device/infiniband/{}")
    yield None, "rdma-statistics.txt", f"{json.dumps(counts)}\n{paths}"


def _nvue_phy(port: Port) -> dict[str, Any]:
    return (
        {"time-since-last-clear-min": round(port.seconds / 60), "phy-received-bits": port.bits}
        | {"symbol-errors": port.uncorrected, "effective-errors": port.uncorrected}
        | {f"phy-raw-errors-lane{lane}": errors for lane, errors in enumerate(port.errors)}
        | {"raw-ber": port.ber(sum(port.errors))}
        | {f"rs-num-corr-err-bin{k}": codewords for k, codewords in enumerate(port.bins)}
    )


def _nvue_module(port: Port) -> dict[str, Any]:
    def power(dbm: float) -> dict[str, str]:
        limits = {"high-alarm-threshold": f"{_HIGH_DBM:.2f} dBm", "low-alarm-threshold": f"{_LOW_DBM:.2f} dBm"}
        return {"power": f"{10 ** (dbm / 10):.4f} mW / {dbm:.2f} dBm"} | limits

    if not port.serial:
        return {"cable-type": "Passive copper cable", "vendor-pn": "SYNTHETIC-COPPER"}
    lanes = enumerate(zip(port.rx_dbm, port.tx_dbm, strict=True), 1)
    channels = {f"channel-{n}": {"rx-power": power(rx), "tx-power": power(tx)} for n, (rx, tx) in lanes}
    return {"cable-type": "Optical module", "vendor-pn": _PART, "vendor-sn": port.serial, "channel": channels}


def _cumulus(ports: Sequence[Port]) -> Files:
    for port in ports:
        text = f"{'':27}operational\n{'-' * 25}  {'-' * 13}\n" + _lines(_nvue_phy(port), "{:27}{}")
        text += json.dumps(_nvue_module(port)) + "\n"
        if port.roce_priority is not None:
            for way, name, lost in (("rx", "no-buffer-discard", 0), ("tx", "unicast-no-buffer-discard", port.discards)):
                values = {"roce-bytes": f"{port.bytes / 2**30:.2f} GB", name: lost}
                text += f"{way}-stats\n  {way}-roce-stats\n" + _lines(values, "    {:27}{}")
        yield port.name, "phy.txt", text
    yield from _kernel(ports)


def _nvos(ports: Sequence[Port]) -> Files:
    for port in ports:
        yield port.name, "phy.json", json.dumps(_nvue_phy(port) | {"link-down-events": port.downs})
        yield port.name, "counters.json", json.dumps({"in-bytes": port.bytes, "in-errors": 0, "out-bytes": port.bytes})
    yield None, "transceivers.json", json.dumps({port.name: _nvue_module(port) for port in ports})


def _histogram(port: Port, word: str) -> str:
    return "Symbol Errors Per Codeword  Codewords\n" + _lines(dict(enumerate(port.bins)), word + "{:<25}{}")


def _sonic(ports: Sequence[Port]) -> Files:
    table, modules = "IFACE  STATE  FEC_CORR  FEC_UNCORR  FEC_SYMBOL_ERR  FEC_PRE_BER\n", ""
    for port in ports:
        table += f"{port.name}  U  {sum(port.bins[1:]):,}  {port.uncorrected}  {sum(port.errors):,}"
        table += f"  {port.last_ber:.2e}\n"
        values = {"Vendor PN": _PART, "Vendor SN": port.serial} if port.serial else {"Vendor PN": "SYNTHETIC-COPPER"}
        for way, lanes in (("Rx", port.rx_dbm), ("Tx", port.tx_dbm)) if port.serial else ():
            values |= {f"{way.upper()}{n}Power": f"{dbm}dBm" for n, dbm in enumerate(lanes, 1)}
            values |= {f"{way}PowerLowAlarm": f"{_LOW_DBM}dBm", f"{way}PowerHighAlarm": f"{_HIGH_DBM}dBm"}
        modules += f"{port.name}: SFP EEPROM detected\n" + _lines(values, "        {}: {}")
        octets = {f"SAI_PORT_STAT_IF_{way}_OCTETS": str(port.bytes) for way in ("IN", "OUT")}
        octets["SAI_PORT_STAT_IF_OUT_DISCARDS"] = str(port.discards)
        yield port.name, "phy.txt", f"{_histogram(port, 'BIN')}{octets}\n"
    yield None, "fec.txt", table
    priorities, quiet = "  ".join(f"PFC{n}" for n in range(8)), "".join(f"{one.name}{'  0' * 8}\n" for one in ports)
    yield None, "pfc.txt", "".join(f"Port {way}  {priorities}\n{quiet}\n" for way in ("Rx", "Tx"))
    yield None, "transceivers.txt", modules
    yield from _kernel(ports, whole=False)


def _eos(ports: Sequence[Port]) -> Files:
    phy, optics, counters = "", dict[str, Any](), dict[str, Any]()
    for port in ports:
        values = {
            "Interface state": "up",
            "Reed-Solomon codeword size": 544,
            "FEC uncorrected codewords": f"{port.uncorrected}  {min(port.uncorrected, 1)}",
            "Pre-FEC bit error rate": f"{port.last_ber:.2E}",
        }
        phy += f"{port.name}\n" + _lines(values, "  {:30}{}")
        threshold = {"lowAlarm": _LOW_DBM, "highAlarm": _HIGH_DBM}
        powers = {"rxPower": port.rx_dbm, "txPower": port.tx_dbm}
        parameters = {
            name: {"channels": dict(enumerate(dbm, 1)), "threshold": threshold} for name, dbm in powers.items()
        }
        optics[port.name] = {"vendorSn": port.serial, "parameters": parameters} if port.serial else {}
        counts = {"inOctets": port.bytes, "outOctets": port.bytes, "linkStatusChanges": port.changes}
        counts |= {"inDiscards": 0, "outDiscards": port.discards}
        counters[port.name] = {"lineProtocolStatus": "up", "interfaceCounters": counts}
    yield None, "phy.txt", phy
    yield None, "histogram.txt", "".join(f"{port.name}\n{_histogram(port, 'Bin')}" for port in ports)
    yield None, "counters.json", json.dumps({"interfaces": counters})
    yield None, "pfc.txt", "Port  RxPfc  TxPfc\n" + "".join(f"{port.name}  0  0\n" for port in ports)
    if any(optics.values()):
        yield None, "transceivers.json", json.dumps({"interfaces": optics})


def _nxos_module(port: Port) -> dict[str, Any]:
    """These modules measure their BER, which real ones may not."""
    if not port.serial:
        return {"sfp": "present", "type": "SYNTHETIC-CU2M", "partnum": "SYNTHETIC-COPPER"}
    limits = {
        f"{way}_pwr_alrm_{side}": dbm for way in ("rx", "tx") for side, dbm in (("lo", _LOW_DBM), ("hi", _HIGH_DBM))
    }
    lanes = [
        {"lane_number": number, "rx_pwr": rx, "tx_pwr": tx, "pre_fec_ber": f"{ber:.2e}"} | limits
        for number, (rx, tx, ber) in enumerate(zip(port.rx_dbm, port.tx_dbm, port.last_bers, strict=True), 1)
    ]
    return {"sfp": "present", "partnum": _PART, "serialnum": port.serial} | nxos_table("lane", lanes)


def _nxos(ports: Sequence[Port]) -> Files:
    # The ports' `state` is left to the evidence of cabling, which may have a fault planted in it.
    counters = [
        {"interface": port.name, "eth_inbytes": port.bytes, "eth_outbytes": port.bytes}
        | {
            "eth_crc": port.uncorrected,
            "eth_reset_cntr": port.downs,
            "eth_indiscard": 0,
            "eth_outdiscard": port.discards,
        }
        for port in ports
    ]
    modules = [{"interface": port.name} | _nxos_module(port) for port in ports]
    pauses = [{"if_name_str": port.name, "rx-stats": 0, "tx-stats": 0} for port in ports]
    yield None, "counters.json", json.dumps(nxos_table("interface", counters))
    yield None, "transceivers.json", json.dumps(nxos_table("interface", modules))
    yield None, "pfc.json", json.dumps(nxos_table("module", [nxos_table("pfc_interface", pauses)]))


def ibdiagnet(switch: str, ports: dict[int, Port]) -> str:
    """The three dumps, cut down to one switch."""
    guid, description = f"0x{sha256(switch.encode()).hexdigest()[:16]}", f'"MF0;{switch}:MQM9700/U1"'
    counts, signals, cables = "", "", ""
    for number, port in ports.items():
        counts += f"{guid},{number},{port.downs},{port.bytes // 4},{port.bytes // 4}\n"
        signals += f"SW : {number} : {guid} : ACT : {port.ber(sum(port.errors))} : {port.uncorrected} : {description}\n"
        values: dict[str, Any] = {"PN": _PART if port.serial else "SYNTHETIC-COPPER", "SN": port.serial or "N/A"}
        for way, lanes in (("RX", port.rx_dbm), ("TX", port.tx_dbm)) if port.serial else ():
            values |= {f"{way}{n} Power": f"{10 ** (dbm / 10):.3f} mW, {dbm} dBm" for n, dbm in enumerate(lanes, 1)}
            limits = {"Low": _LOW_DBM, "High": _HIGH_DBM}
            values |= {f"{way}Power{side}Thresh": round(1000 * 10 ** (dbm / 10)) for side, dbm in limits.items()}
        cables += f"Port={number} Lid=0x0001 GUID={guid} Port Name={switch}/U1/P{number}\n" + _lines(values, "{}: {}")
    return (
        f"START_NODES\nNodeDesc,NodeType,NodeGUID\n{description},2,{guid}\nEND_NODES\n"
        "START_PM_INFO\nNodeGUID,PortNumber,LinkDownedCounterExt,PortXmitDataExtended,PortRcvDataExtended\n"
        f"{counts}END_PM_INFO\nTy : #IB : GUID : Sta : Raw BER : Symbol Err : Node Desc\n{signals}{cables}"
    )


WRITERS: dict[str, Callable[[Sequence[Port]], Files]] = {
    "node": _node,
    "support": _host,
    "cumulus": _cumulus,
    "nvos": _nvos,
    "sonic": _sonic,
    "eos": _eos,
    "nxos": _nxos,
}
