"""Compares observed neighbors with the design: which links are right, and which cables are not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from railwright.evidence.design_index import DesignIndex
from railwright.model.design.tables import BETWEEN_SWITCHES, look_up

PORT = ("device", "port")


class Port(NamedTuple):
    device: str
    port: str

    def __str__(self) -> str:
        return f"{self.device}:{self.port}"


@dataclass(frozen=True, slots=True)
class End:
    """One end of a planned link."""

    at: Port
    peer: Port
    link: str
    side: str
    cage: str
    hole: str
    kind: str
    plane: int | None
    rail: int | None


class Device(NamedTuple):
    role: str
    rack: str | None
    ru: int | None
    tray: int | None
    asn: int | None
    model: str | None


class ObservedTopology:
    def __init__(self, index: DesignIndex, neighbors: pl.DataFrame, ports: pl.DataFrame) -> None:
        self.site, self.ports = index, ports
        planned = index.ends.select(*PORT, "link", "kind", planned="peer", planned_port="peer_port")
        # An LLDP neighbor stays in the table for some minutes after its link has gone.
        neighbors = neighbors.join(ports.filter(~pl.col("up")), on=PORT, how="anti", maintain_order="left")
        rows = look_up(neighbors, planned, PORT)
        same_device = pl.col("peer").eq_missing(pl.col("planned")) & pl.col("peer").is_not_null()
        third_party = pl.col("planned").is_in(index.third_party_devices.implode()).fill_null(False)
        rows = rows.with_columns(
            agrees=same_device & (pl.col("peer_port").eq_missing(pl.col("planned_port")) | third_party),
            vague=same_device & pl.col("peer_port").is_null(),
            foreign=third_party & pl.col("peer").is_null(),
        )
        # The neighbor is also stale if only the far end reports the link down, unless that report is older.
        far_down = ports.filter(~pl.col("up")).select(planned="device", planned_port="port", down_in="reading")
        rows = look_up(rows, far_down.unique(["planned", "planned_port"]), ["planned", "planned_port"])
        rows = rows.remove(pl.any_horizontal("agrees", "vague"), pl.col("down_in") >= pl.col("reading"))
        self.neighbors = rows
        self._mismatched = rows.filter(~pl.any_horizontal("agrees", "vague", "foreign"), pl.col("peer").is_not_null())
        self.cables: dict[Port, Port] = {}
        """The cables that are not as planned, from each of their ends to the other."""
        self.wrong_peers: dict[Port, str] = {}
        """Ports whose neighbor is a wrong device, and an unknown port of it."""
        self.disputed: set[Port] = set()
        self._gather()

    def _gather(self) -> None:
        claims = defaultdict[Port, set[Port]](set)
        for device, port, peer, peer_port in self._mismatched.select(*PORT, "peer", "peer_port").rows():
            if peer_port is None:
                self.wrong_peers[Port(device, port)] = peer
            else:
                claims[Port(device, port)].add(Port(peer, peer_port))
                claims[Port(peer, peer_port)].add(Port(device, port))
        confirmed = self._confirmed.implode()
        touched = self.site.ends.join(_frame([*claims, *self.wrong_peers]), on=PORT, how="semi")
        for device, port, peer, peer_port in (
            touched.filter(pl.col("link").is_in(confirmed)).select(*PORT, "peer", "peer_port").rows()
        ):
            claims[Port(device, port)] |= {Port(peer, peer_port), Port("", "")}
        for port, others in claims.items():
            if len(others) > 1 or any(self.wrong_peers.get(port, other.device) != other.device for other in others):
                self.disputed |= {port, *others} - {Port("", "")}
        self.cables = {port: next(iter(others)) for port, others in claims.items() if port not in self.disputed}
        self.wrong_peers = {port: peer for port, peer in self.wrong_peers.items() if port not in claims}

    @cached_property
    def _confirmed(self) -> pl.Series:
        return self.neighbors.filter("agrees")["link"].unique()

    @cached_property
    def devices(self) -> dict[str, Device]:
        rows = self.site.design.devices.select("device", *Device._fields).rows()
        return {name: Device(*rest) for name, *rest in rows}

    @cached_property
    def plan(self) -> dict[Port, End]:
        """All links of the devices that have a wrong cable."""
        names = list(
            {port.device for port in (*self.cables, *self.wrong_peers, *self.disputed)} | {*self.wrong_peers.values()}
        )
        ends = self.site.ends.filter(pl.col("device").is_in(names) | pl.col("peer").is_in(names))
        cage = pl.coalesce("cage", "port")
        rows = ends.select(
            *PORT, "peer", "peer_port", "link", "side", cage, pl.coalesce("plug", "port"), "kind", "plane", "rail"
        )
        return {Port(*row[:2]): End(Port(*row[:2]), Port(*row[2:4]), *row[4:]) for row in rows.rows()}

    @cached_property
    def down(self) -> set[Port]:
        """The ports of `plan` that are down."""
        return {
            Port(*row)
            for row in self.ports.filter(~pl.col("up"))
            .join(_frame([*self.plan]), on=PORT, how="semi")
            .select(PORT)
            .rows()
        }

    def links_at(self, ports: Iterable[Port]) -> list[str]:
        return [end.link for port in ports if (end := self.plan.get(port))]

    @cached_property
    def links(self) -> pl.DataFrame:
        """Each link's `state`: `right`, `wrong`, `disputed`, `stranger`, `foreign`, `dark`, `up` or `unknown`."""
        links = self.site.design.links.select("link", "fabric", "kind", "a_device", "b_device", "a_port", "b_port")
        link = pl.col("link")

        def among(rows: pl.DataFrame) -> pl.Expr:
            return link.is_in(rows["link"].drop_nulls().unique().implode())

        states = self.site.ends.select(*PORT, "link").join(self.ports.select(*PORT, "up").drop_nulls(), on=PORT)
        # Where only the device is known, both ends must see each other, or it must have no other port to be in.
        vague = self.neighbors.filter("vague")
        single_homed = self.site.ends.select("device").join(vague.select(device="peer"), on="device", how="semi")[
            "device"
        ]
        single_homed = single_homed.filter(single_homed.is_unique()).implode()
        interchangeable = (pl.len().over("a_device", "b_device") == 1) | pl.col("kind").is_in(BETWEEN_SWITCHES)
        is_certain = (among(vague.filter(link.is_duplicated())) & interchangeable) | among(
            vague.filter(pl.col("peer").is_in(single_homed))
        )
        state = (
            pl.when(link.is_in(self.links_at(self.disputed)))
            .then(pl.lit("disputed"))
            .when(link.is_in(self.links_at(self.cables) + self.links_at(self.wrong_peers)))
            .then(pl.lit("wrong"))
            .when(link.is_in(self._confirmed.implode()) | (is_certain if vague.height else False))
            .then(pl.lit("right"))
            .when(among(self.neighbors.filter("foreign")))
            .then(pl.lit("foreign"))
            .when(among(self.neighbors.filter("stranger")))
            .then(pl.lit("stranger"))
            .when(among(states.filter(~pl.col("up"))))
            .then(pl.lit("dark"))
            .when(among(states) | among(self.neighbors))
            .then(pl.lit("up"))
            .otherwise(pl.lit("unknown"))
        )
        return links.with_columns(state=state)

    @cached_property
    def neighbor_lines(self) -> dict[Port, str]:
        """The neighbor of each port with a wrong or disputed cable, as a line of evidence."""
        rows = self.neighbors.join(_frame([*self.cables, *self.wrong_peers, *self.disputed]), on=PORT, how="semi")
        return {Port(*row[:2]): neighbor_line(*row) for row in rows.select(*PORT, "words", "file").rows()}


def neighbor_line(device: str, port: str, words: str, file: str) -> str:
    return f"{device}:{port} sees {words} ({file})"


def _frame(ports: list[Port]) -> pl.DataFrame:
    return pl.DataFrame([tuple(port) for port in ports], dict.fromkeys(PORT, pl.String), orient="row")
