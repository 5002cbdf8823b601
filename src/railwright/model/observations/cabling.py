"""What devices say of their ports and their neighbours."""

import polars as pl

from railwright.model.observations.format import Table

NEIGHBOURS = Table(
    "neighbours",
    dict.fromkeys(
        ("port", "peer", "peer_port", "peer_port_description", "peer_port_mac", "peer_chassis_mac"), pl.String
    ),
)
PORTS = Table(
    "ports",
    {
        "port": pl.String,
        "up": pl.Boolean,
        "enabled": pl.Boolean,
        "speed_gbps": pl.Float64,
        "fec": pl.String,
        "mtu": pl.Int64,
        "module": pl.Boolean,
        "mac": pl.String,
        "guid": pl.String,
    },
)
"""`fec` is `off`, `baser`, `rs528`, `rs544`, or `rs` where the kind is not told. `module` is whether one is seated."""
MACS = Table("macs", {"port": pl.String, "mac": pl.String, "vlan": pl.Int64})
"""What a switch has learned. Its own addresses are left out."""
INFINIBAND = Table(
    "infiniband",
    {
        "switch": pl.Boolean,
        "guid": pl.String,
        "lid": pl.Int64,
        "description": pl.String,
        "port_number": pl.Int64,
        "up": pl.Boolean,
        "speed_gbps": pl.Float64,
        "peer_guid": pl.String,
        "peer_lid": pl.Int64,
        "peer_description": pl.String,
        "peer_port_number": pl.Int64,
        "internal": pl.Boolean,
    },
)
"""A row for each port, so a cable is there twice. An adapter's `guid` is its port's. An `internal` link is no cable."""
