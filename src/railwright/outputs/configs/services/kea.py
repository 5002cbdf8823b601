"""Kea's DHCPv4 server. There are no pools: only what the design knows gets an address."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from railwright.intent.dhcp import Reservation, Scope
from railwright.model.spec.services import Services

_BOOT_LEASE_S = 600
"""Short, because a port's address stays with the MAC that had it last, and firmware tries one NIC after another."""
_LEASE_S = 365 * 86_400
"""Long, because a renewal bypasses the relay, so Kea refuses it to a client that it knows only by its switch port."""
_DPU_CORES = ("NVIDIA/BF/OOB", "NVIDIA/BF/PXE", "NVIDIA/BF/DP")
"""Their vendor classes. They share their ports with the DPU's BMC and with the host, and would take those addresses."""
_ARCHITECTURES = {"arm64-uefi": ("0x000b",), "x86-64-uefi": ("0x0007", "0x0009")}
_CUMULUS_OPTION = 239
_SUBNETS = "(the subnets)"


def dhcp4(scopes: Sequence[Scope], asked: Services) -> str:
    owner, files = scopes[0].owner, (asked.arm_boot_file, asked.x86_boot_file)
    classes = [
        {
            "name": name,
            "test": " or ".join(f"option[93].hex == {code}" for code in codes),
            "next-server": owner.address,
            "boot-file-name": file,
        }
        for (name, codes), file in zip(_ARCHITECTURES.items(), files, strict=True)
    ]
    ignored = {"name": "DROP", "test": " or ".join(f"option[60].text == '{name}'" for name in _DPU_CORES)}
    settings = {
        "interfaces-config": {"interfaces": ["bond0" if owner.device else "*"]},
        # Every address is reserved, so nothing is lost with the leases, and a restart frees a port for a new MAC.
        "lease-database": {"type": "memfile", "persist": False},
        "valid-lifetime": _LEASE_S,
        "authoritative": True,
        # Firmware and the operating system give different client IDs for one MAC.
        "match-client-id": False,
        "host-reservation-identifiers": ["hw-address", "circuit-id"],
        # Each port of a bond is reserved the bond's address.
        "ip-reservations-unique": False,
        "option-def": [{"name": "cumulus-provision-url", "code": _CUMULUS_OPTION, "type": "string"}],
        "client-classes": [ignored, *classes * any(scope.boots_hosts for scope in scopes)],
        "subnet4": _SUBNETS,
    }
    subnets = ",\n".join(map(_subnet, scopes))
    return json.dumps({"Dhcp4": settings}, indent=2).replace(f'"{_SUBNETS}"', f"[\n{subnets}\n    ]") + "\n"


def _subnet(scope: Scope) -> str:
    """A reservation a line, so that a change shows as one."""
    servers = ", ".join(scope.servers)
    options = {"routers": scope.gateway, "domain-name": scope.domain, "domain-name-servers": servers}
    options |= {"ntp-servers": servers} | ({"interface-mtu": str(scope.mtu)} if scope.mtu else {})
    data = json.dumps([{"name": name, "data": value} for name, value in options.items()])
    lease = f' "valid-lifetime": {_BOOT_LEASE_S},' if scope.boots_hosts else ""
    rows = ",".join(f"\n          {json.dumps(row)}" for one in scope.reservations for row in _reservations(one))
    return (
        f'      {{\n        "id": {scope.number}, "subnet": "{scope.subnet}",{lease}\n'
        f'        "option-data": {data},\n        "reservations": [{rows}\n        ]\n      }}'
    )


def _reservations(one: Reservation) -> Iterator[dict[str, Any]]:
    given: dict[str, Any] = {"ip-address": one.address, "hostname": one.device}
    if one.ztp:
        given["option-data"] = [{"code": one.ztp[0], "data": one.ztp[1], "always-send": True}]
    yield from ({"hw-address": mac} | given for mac in one.macs)
    yield from ({"circuit-id": f"'{circuit}'"} | given for circuit in one.circuits)
