"""The tables of packet filters. SONiC's models bind one to ports and bonds only, so a VLAN's goes on its members."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Interface, IPv4Network, collapse_addresses

from railwright.intent.switch import Filter, FilterRule, Switch, Vlan
from railwright.nos.sonic.apply import Tables

_FIRST_PRIORITY = 9999
"""The highest wins."""
_IPV4 = "2048"
_EVERYTHING = (FilterRule(True),)


def tables(switch: Switch) -> Tables:
    if not switch.filters:
        return {}
    found: Tables = {"ACL_TABLE": {}, "ACL_RULE": {}}
    for name, ports, rules in _bindings(switch):
        found["ACL_TABLE"][name] = {"type": "L3", "stage": "ingress", "ports": ports}
        for place, rule in enumerate(rules):
            found["ACL_RULE"][f"{name}|RULE_{place + 1}"] = {"PRIORITY": str(_FIRST_PRIORITY - place)} | rule
    return found


def _bindings(switch: Switch) -> Iterator[tuple[str, list[str], list[dict[str, str]]]]:
    filters = {one.name: one for one in switch.filters}
    of_vlan = {vlan.number: _on_members(switch, vlan, filters[vlan.filter]) for vlan in switch.vlans if vlan.filter}
    routed: dict[str, list[str]] = defaultdict(list)
    bridged: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for port in switch.ports:
        if port.filter:
            routed[port.filter].append(port.name)
        elif port.vlan:
            bridged[port.vlan,].append(port.name)
    for bond in switch.bonds:
        bridged[bond.vlan, *bond.tagged].append(bond.name)
    for name, ports in routed.items():
        yield name, ports, _spelled(filters[name].rules)
    # A chip has room for few tables, so all tenants share one, which is named for the first.
    alike: dict[tuple[FilterRule, ...], list[tuple[int, ...]]] = defaultdict(list)
    for numbers in bridged:
        if of_vlan.keys() & set(numbers):
            alike[of_vlan.get(numbers[0], _EVERYTHING)].append(numbers)
    for untagged, kinds in alike.items():
        tags = dict.fromkeys(tag for numbers in kinds for tag in numbers[1:])
        # Tags come first, so that the rest need not rely on a chip giving untagged frames their VLAN's number.
        first = [rule for tag in tags for rule in _spelled(of_vlan.get(tag, _EVERYTHING), VLAN_ID=str(tag))]
        name = "_".join(f"Vlan{number}" for number in kinds[0])
        yield name, [port for numbers in kinds for port in bridged[numbers]], first + _spelled(untagged)


def _on_members(switch: Switch, vlan: Vlan, own: Filter) -> tuple[FilterRule, ...]:
    """On a port, a filter also sees what is only bridged: the subnet, but for its hosts that are in other VRFs."""
    subnet = IPv4Interface(vlan.address).network
    hosts = (IPv4Network(route.prefix) for route in switch.vrf(vlan.vrf).routes if route.vlan)
    barred = collapse_addresses(host for host in hosts if host.subnet_of(subnet) and not own.passes(host[0]))
    return (
        *(FilterRule(False, destination=str(prefix)) for prefix in barred),
        FilterRule(True, destination=str(subnet)),
        *own.rules,
    )


def _spelled(rules: Iterable[FilterRule], **match: str) -> list[dict[str, str]]:
    return [
        {
            "PACKET_ACTION": "FORWARD" if rule.permit else "DROP",
            "ETHER_TYPE": _IPV4,
            "SRC_IP": rule.source,
            "DST_IP": rule.destination,
            **match,
        }
        for rule in rules
    ]
