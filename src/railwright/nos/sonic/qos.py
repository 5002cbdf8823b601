"""The tables of RoCE. A priority is its traffic class; one that is lossless is also its queue and its buffer group."""

from math import log2

from railwright.intent.switch import Qos, Switch
from railwright.nos.sonic.apply import PROFILE, Rows, Tables

_POLL_MS = 100


def buffers(switch: Switch) -> Rows:
    """What apply.py sets in the platform's own pools and profiles."""
    if not (switch.qos and (pfc := switch.qos.pfc)):
        return {}
    factor = {"dynamic_th": round(log2(pfc.pause_factor))} if pfc.pause_factor else {}
    return {"lossless": {"percentage": pfc.buffer_percent} | factor}


def tables(switch: Switch) -> Tables:
    if not (qos := switch.qos):
        return {}
    paused = qos.pfc.priorities if qos.pfc else ()
    # Priorities that need no queue or group of their own share the first that is free.
    rest = min(set(range(8)) - {*paused, qos.marking.priority, qos.marking.cnp_priority}, default=0)
    lossy = min(set(range(8)) - set(paused), default=0)
    schedulers = _schedulers(qos, {rest, *paused})
    classes = f"ROCE_{qos.marking.dscp}_CNP_{qos.marking.cnp_dscp}"
    queues = {number: {"scheduler": f"queue{number}"} for number in schedulers}
    queues[qos.marking.priority]["wred_profile"] = PROFILE
    trusting = {"dscp_to_tc_map": classes, "tc_to_queue_map": PROFILE, "tc_to_pg_map": PROFILE}
    pausing = trusting | {"pfc_to_queue_map": PROFILE, "pfc_enable": ",".join(map(str, paused))}
    ports = [port for port in switch.ports if port.roce]
    lossless = [port for port in ports if port.lossless]
    config_db: Tables = {
        "DSCP_TO_TC_MAP": {classes: {str(dscp): str(qos.marking.priority_of(dscp)) for dscp in range(64)}},
        "TC_TO_QUEUE_MAP": {PROFILE: {str(tc): str(tc if tc in queues else rest) for tc in range(8)}},
        "TC_TO_PRIORITY_GROUP_MAP": {PROFILE: {str(tc): str(tc if tc in paused else lossy) for tc in range(8)}},
        "SCHEDULER": {f"queue{number}": row for number, row in schedulers.items()},
        "WRED_PROFILE": {PROFILE: _marking(qos)},
        "PORT_QOS_MAP": {port.name: pausing if port.lossless else trusting for port in ports},
        "QUEUE": {f"{port.name}|{number}": row for port in ports for number, row in queues.items()},
    }
    if lossless:
        config_db["MAP_PFC_PRIORITY_TO_QUEUE"] = {PROFILE: {str(priority): str(priority) for priority in range(8)}}
        config_db["CABLE_LENGTH"] = {PROFILE: {port.name: f"{port.cable_m}m" for port in lossless}}
    if qos.pfc and (watchdog_ms := qos.pfc.watchdog_ms):
        pausing["pfcwd_sw_enable"] = pausing["pfc_enable"]
        watch = {"action": "drop", "detection_time": str(watchdog_ms), "restoration_time": str(watchdog_ms)}
        config_db["PFC_WD"] = {"GLOBAL": {"POLL_INTERVAL": str(_POLL_MS)}} | {port.name: watch for port in lossless}
    return config_db


def _schedulers(qos: Qos, queues: set[int]) -> dict[int, dict[str, str]]:
    """The SCHEDULER row of each queue."""
    roce, cnp = qos.marking.priority, qos.marking.cnp_priority
    others = sorted(queues - {roce, cnp})
    weights = dict.fromkeys(others, max(1, (100 - qos.share_percent) // len(others))) | {roce: qos.share_percent}
    shared = {number: {"type": "DWRR", "weight": str(weight)} for number, weight in weights.items()}
    return shared | {cnp: {"type": "STRICT"}}


def _marking(qos: Qos) -> dict[str, str]:
    row = {"ecn": "ecn_all"}
    for color in ("green", "yellow", "red"):
        row |= {
            f"wred_{color}_enable": "true",
            f"{color}_min_threshold": str(qos.ecn.min_bytes),
            f"{color}_max_threshold": str(qos.ecn.max_bytes),
            f"{color}_drop_probability": str(qos.ecn.percent),
        }
    return row
