"""Cisco NX-OS: one startup-config, in which everything is defined before it is used."""

from typing import NamedTuple

from railwright.intent.switch import Qos, Switch
from railwright.nos.rendering import render

_STRICT_QUEUE = 7
"""NX-OS gives strict priority from the highest queue down."""
_POLL_MS, _MOST_POLLS = 100, 10
_BEYOND_VLANS = 4096


class _Queues(NamedTuple):
    of: dict[int, int]
    """By priority, for those that have a queue to themselves."""
    other_dscps: dict[int, list[int]]
    """By those priorities: what leads to them besides the DSCPs of RoCE and its notifications."""
    rest: int
    """For all other traffic."""
    percent: dict[int, int]
    """By queue, of what the strict one leaves."""


def files(switch: Switch) -> dict[str, str]:
    watchdog_ms = switch.qos.pfc.watchdog_ms if switch.qos and switch.qos.pfc else None
    spelling = {
        "queues": _queues(switch.qos) if switch.qos else None,
        "watchdog": _watchdog(watchdog_ms) if watchdog_ms else None,
        "split": {port for cage in switch.cages for port in cage.ports},
        "adaptive": [port.name for port in switch.ports if port.adaptive_routing],
        "distinguishers": _distinguishers(switch),
        "relay_loopbacks": _relay_loopbacks(switch),
    }
    return {"startup-config": render("nxos/startup-config", s=switch, **spelling)}


def _queues(qos: Qos) -> _Queues:
    """A priority takes the queue of its own number, except that the notifications' and 7 change places."""
    marking = qos.marking
    places = {n: n for n in range(8)} | {_STRICT_QUEUE: marking.cnp_priority, marking.cnp_priority: _STRICT_QUEUE}
    apart = sorted({marking.priority, marking.cnp_priority, *(qos.pfc.priorities if qos.pfc else ())})
    rest = min((queue for priority, queue in places.items() if priority not in apart), default=0)
    sharing = sorted({rest, *(places[priority] for priority in apart)} - {places[marking.priority], _STRICT_QUEUE})
    each, over = divmod(100 - qos.share_percent, len(sharing))
    named = (marking.dscp, marking.cnp_dscp)
    return _Queues(
        {priority: places[priority] for priority in apart},
        {n: [dscp for dscp in range(8 * n, 8 * n + 8) if dscp not in named] for n in apart},
        rest,
        dict.fromkeys(sharing, each) | {rest: each + over, places[marking.priority]: qos.share_percent},
    )


def _watchdog(ms: int) -> tuple[int, int]:
    """The time between polls, and how many of them must find a queue stuck."""
    poll_ms = max(_POLL_MS, ms // _MOST_POLLS)
    return poll_ms, ms // poll_ms


def _distinguishers(switch: Switch) -> dict[str, str]:
    """By VRF. NX-OS leaks routes only by route target, so a VRF without one takes this, which no other switch has."""
    numbered = enumerate(switch.vrfs, _BEYOND_VLANS)
    return {vrf.name: f"{switch.loopback}:{vrf.vlan or number}" for number, vrf in numbered}


def _relay_loopbacks(switch: Switch) -> dict[str, int]:
    """By the servers' VRF. An anycast gateway has no address of the switch's own, for a DHCP server to answer to."""
    vrfs = (vrf for vrf, vlans in switch.relays().items() if any(vlan.gateway or vlan.relay_from for vlan in vlans))
    return {vrf: number for number, vrf in enumerate(vrfs, 1)}
