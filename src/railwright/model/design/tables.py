"""The tables of a design and their columns. The public contract's columns come first, in its order."""

import re
from collections.abc import Sequence

import polars as pl

from railwright.model.catalog.model import Platform

_TEXT, _WHOLE, _REAL = pl.String, pl.Int64, pl.Float64

SWITCH_ROLES = ("leaf", "spine", "core")
"""The tiers of a fabric, from the nodes upward."""
ALL_SWITCH_ROLES = (*SWITCH_ROLES, "management", "interconnect")
FABRIC_NAMES = {"compute": "Compute", "converged": "Converged", "oob": "Out-of-band"}
FABRICS = tuple(FABRIC_NAMES)
BETWEEN_SWITCHES = ("uplink", "peer")
"""Kinds of link among a fabric's tiers."""
ALL_BETWEEN_SWITCHES = (*BETWEEN_SWITCHES, "management-uplink", "interconnect")
ON_A_JACK = ("management", "facility", "recovery")
"""Kinds of link at 1G."""
FIBRE = ("mmf", "smf")
"""The media that take a module at each end."""
NUMBERED_WITHIN = {"tenant": None, "converged": "pair", "compute": "leaves", "nvlink": "nvlink_domain"}
"""Each scope in which a tenant has a number, with the column of the holdings that names its areas."""

SCHEMAS: dict[str, pl.Schema] = {
    "racks": pl.Schema(
        {
            "rack": _TEXT,
            "kind": _TEXT,
            "hall": _WHOLE,
            "row": _WHOLE,
            "position": _WHOLE,
            "x_m": _REAL,
            "y_m": _REAL,
            "default_name": _TEXT,
            "feed": _TEXT,
            "tray_x_m": _REAL,
        }
    ),
    "devices": pl.Schema(
        {
            "device": _TEXT,
            "role": _TEXT,
            "fabric": _TEXT,
            "plane": _WHOLE,
            "model": _TEXT,
            "rack": _TEXT,
            "ru": _WHOLE,
            "height_ru": _WHOLE,
            "pod": _WHOLE,
            "group": _WHOLE,
            "serves": _TEXT,
            "tray": _WHOLE,
            "nvlink_domain": _TEXT,
            "asn": _WHOLE,
            "tenant": _TEXT,
            "inferred": _TEXT,
            "os": _TEXT,
        }
    ),
    "gpus": pl.Schema(
        {"gpu": _TEXT, "device": _TEXT, "rail": _WHOLE, "nvlink_domain": _TEXT, "tenant": _TEXT, "nic": _WHOLE}
    ),
    "links": pl.Schema(
        {
            "link": _TEXT,
            "fabric": _TEXT,
            "plane": _WHOLE,
            "rail": _WHOLE,
            "speed_gbps": _WHOLE,
            "a_device": _TEXT,
            "a_cage": _TEXT,
            "a_port": _TEXT,
            "b_device": _TEXT,
            "b_cage": _TEXT,
            "b_port": _TEXT,
            "cable": _TEXT,
            "kind": _TEXT,
            "roles": _TEXT,
            "usable_gbps": _WHOLE,
            "lit_fibres": _WHOLE,
            "a_socket": _WHOLE,
            "b_socket": _WHOLE,
            "nic": _WHOLE,
            "loss_db": _REAL,
            "budget_db": _REAL,
            "inferred": _TEXT,
            "bond": _WHOLE,
        }
    ),
    "cables": pl.Schema(
        {
            "cable": _TEXT,
            "part": _TEXT,
            "medium": _TEXT,
            "routed_m": _REAL,
            "length_m": _REAL,
            "family": _TEXT,
            "fabric": _TEXT,
            "polarity": _TEXT,
            "fibres": _WHOLE,
            "a_end": _TEXT,
            "b_end": _TEXT,
        }
    ),
    "paths": pl.Schema(
        {
            "link": _TEXT,
            "position": _WHOLE,
            "cable": _TEXT,
            "leg": _WHOLE,
            "a_leg": _WHOLE,
            "b_leg": _WHOLE,
            "from_device": _TEXT,
            "from_port": _TEXT,
            "to_device": _TEXT,
            "to_port": _TEXT,
        }
    ),
    "cages": pl.Schema(
        {
            "device": _TEXT,
            "cage": _TEXT,
            "fabric": _TEXT,
            "kind": _TEXT,
            "ports": _WHOLE,
            "port_gbps": _WHOLE,
            "module": _TEXT,
            "power_w": _REAL,
        }
    ),
    "modules": pl.Schema({"device": _TEXT, "cage": _TEXT, "part": _TEXT, "fabric": _TEXT}),
    "consoles": pl.Schema({"device": _TEXT, "server": _TEXT, "port": _TEXT, "cable": _TEXT}),
    "addresses": pl.Schema(
        {"device": _TEXT, "interface": _TEXT, "address": _TEXT, "vrf": _TEXT, "shared": pl.Boolean, "network": _TEXT}
    ),
    "networks": pl.Schema(
        {"network": _TEXT, "pool": _TEXT, "prefix": _TEXT, "vrf": _TEXT, "vlan": _WHOLE, "purpose": _TEXT}
    ),
    "aggregates": pl.Schema({"device": _TEXT, "prefix": _TEXT}),
    "holdings": pl.Schema(
        {
            "device": _TEXT,
            "node": _WHOLE,
            "rack": _TEXT,
            "rack_number": _WHOLE,
            "tray": _WHOLE,
            "ru": _WHOLE,
            "nvlink_domain": _TEXT,
            "leaves": _WHOLE,
            "pod": _WHOLE,
            "pair": _WHOLE,
            "installed": pl.Boolean,
            "tenant": _TEXT,
            "turn": _WHOLE,
            "tenant_id": _WHOLE,
            "converged_id": _WHOLE,
            "compute_id": _WHOLE,
            "nvlink_id": _WHOLE,
        }
    ),
    "ports": pl.Schema(
        {
            "device": _TEXT,
            "ports": _WHOLE,
            "endpoints": _WHOLE,
            "inter_switch": _WHOLE,
            "services": _WHOLE,
            "growth": _WHOLE,
            "dead": _WHOLE,
            "spares": _WHOLE,
            "cages": _WHOLE,
            "cages_used": _WHOLE,
            "capacity_gbps": _WHOLE,
        }
    ),
    "inventory": pl.Schema({"device": _TEXT, "serial": _TEXT, "port": _TEXT, "mac": _TEXT, "source": _TEXT}),
}


def conform(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Columns that the table lacks are empty."""
    if not table.height:
        return pl.DataFrame(schema=SCHEMAS[name])
    own = (pl.col(column) if column in table.columns else pl.lit(None).alias(column) for column in SCHEMAS[name])
    return table.select(own).cast(SCHEMAS[name])


def look_up(table: pl.DataFrame, other: pl.DataFrame, on: str | Sequence[str]) -> pl.DataFrame:
    """Adds the columns of `other`, keeping every row and its place: the same input must give the same bytes."""
    return table.join(other, on=on, how="left", maintain_order="left")


def known_sum(column: str) -> pl.Expr:
    """Unknown if any of its terms is, where Polars' own sum would take those as zero."""
    return pl.when(pl.col(column).null_count() == 0).then(pl.col(column).sum())


def natural(column: str) -> pl.Expr:
    """A key under which the numbers in a name sort as numbers: cage 2 before cage 10."""
    return pl.col(column).str.replace_all(r"\d+", "00000$0").str.replace_all(r"0*(\d{6})", "$1")


def dotted_quad(number: pl.Expr) -> pl.Expr:
    return pl.format("{}.{}.{}.{}", *(number // 256**power % 256 for power in (3, 2, 1, 0)))


def cage_named(word: str) -> str:
    """People say `swp3` for cage 3, which holds swp3s0 and swp3s1."""
    return re.sub(r"^(?i:swp|sw|ethernet)(\d+)$", r"\1", word)


def socket_letter(socket: pl.Expr) -> pl.Expr:
    """As a label spells the sockets of a twin-port module, which count from 1; empty where there is only one."""
    return socket.replace_strict(dict(enumerate("abcd", 1)), default="", return_dtype=pl.String)


def nvlink_domain(platform: Platform) -> pl.Expr:
    """From a device's `rack`, or its own name."""
    return pl.format("nvl-{}", "rack" if platform.nvlink_domain == "rack" else "device")


def tenant_number(scope: str = "tenant") -> pl.Expr:
    """From the holdings: the tenant's stated number, or else that of its first node as written. Empty if unsold."""
    area = NUMBERED_WITHIN[scope]
    first_node = pl.col("node").min_by("turn").over(["tenant", area] if area else "tenant")
    return pl.when(pl.col("tenant").is_not_null()).then(pl.coalesce(f"{scope}_id", first_node + 1))


def tenant_vrf() -> pl.Expr:
    """From the holdings."""
    return pl.format("t{}", tenant_number())


def gpus_of(platform: Platform, nodes: pl.DataFrame) -> pl.DataFrame:
    """Numbered from 0 as `nvidia-smi` does, and dealt to the cards and their rails in the platform's `gpu_order`."""
    gpus, place = platform.gpus_per_node, pl.col("place_in_order")
    of_node = pl.DataFrame({"index": platform.gpu_order, "place_in_order": range(gpus)}).sort("index")
    rows = nodes.join(of_node, how="cross", maintain_order="left_right")
    return rows.with_columns(
        gpu=pl.format("{}/gpu{}", "device", "index"),
        rail=place * platform.rails // gpus + 1,
        nic=place // platform.adapter.gpus + 1,
    )


def at_end(side: str, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """`columns` named for one end of a link: `device` becomes `a_device`."""
    return table.select(pl.col(*columns).name.prefix(f"{side}_"))
