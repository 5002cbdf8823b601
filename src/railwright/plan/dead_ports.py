"""Moving the cable of a dead switch port, or of a whole cage, to a spare. The cable keeps its label."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from railwright.core.errors import InputError, refuse
from railwright.core.text import listed, quoted
from railwright.model.design.tables import cage_named
from railwright.plan.context import PlanContext

_END = ("cage", "port", "slot", "slots", "seat", "socket", "fan", "module", "kind", "block", "plug")
_NEW_SEATS = 2**40


def move_dead_ports(
    brief: PlanContext, devices: pl.DataFrame, links: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The links; and the dead ports, as ends for the port budget."""
    dead: list[tuple[str, int, int, int]] = []
    for number, (place, spare) in enumerate(brief.spec.overrides.ports.items()):
        name, _, port = place.partition(":")
        key = f"overrides.ports.{place}"
        switch = devices.filter(
            pl.col("device").str.to_lowercase() == name.lower(), pl.col("model").is_in(list(brief.catalog.switches))
        )
        if not switch.height:
            raise refuse(key, f"{quoted(name)} is no switch of this design.", "Write it like p1-leaf-001-r1:swp3s0.")
        device, model, os = switch.select("device", "model", brief.os).row(0)
        ends = pl.concat(
            links.filter(pl.col(f"{side}_device") == device, pl.col(f"{side}_block").is_not_null()).select(
                *(pl.col(f"{side}_{column}").alias(column) for column in _END), "link", "speed_gbps", side=pl.lit(side)
            )
            for side in "ab"
        )
        ports = _Switch(
            brief, key, device, model, os, ends.to_dicts(), {(cage, slot) for at, cage, slot, _ in dead if at == device}
        )
        for end, cage, slot in ports.moves(port, spare.removeprefix(f"{device}:")):
            dead.append((device, int(end["cage"]), end["slot"], end["speed_gbps"]))
            seat = next((other["seat"] for other in ports.ends if int(other["cage"]) == cage), _NEW_SEATS + number)
            new = {"cage": str(cage), "slot": slot, "seat": seat, "port": ports.name(cage, slot, end["slots"])}
            new["socket"] = end["socket"] and slot // end["fan"] + 1
            columns = {f"{end['side']}_{column}": value for column, value in new.items()}
            links = links.with_columns(
                pl.when(link=end["link"]).then(pl.lit(value, links.schema[column])).otherwise(column).alias(column)
                for column, value in columns.items()
            )
    schema = {"device": pl.String, "cage": pl.Int32, "slot": pl.Int32, "speed_gbps": pl.Int32}
    return links, pl.DataFrame(dead, schema, orient="row")


@dataclass(frozen=True)
class _Switch:
    brief: PlanContext
    key: str
    device: str
    model: str
    os: str
    ends: list[dict[str, Any]]
    """Every port that is planned, for today or for growth."""
    dead: set[tuple[int, int]]

    def name(self, cage: int, slot: int, slots: int) -> str:
        return self.brief.catalog.port_name(self.model, self.os, cage, slot, slots)

    def refused(self, message: str, fix: str) -> InputError:
        return refuse(self.key, message, fix)

    def moves(self, port: str, spare: str) -> list[tuple[dict[str, Any], int, int]]:
        """Each end that moves, with its new cage and slot."""
        moving = [end for end in self.ends if end["port"].lower() == port.lower()]
        whole_cage = not moving
        moving = moving or [end for end in self.ends if end["cage"] == cage_named(port)]
        if not moving:
            raise self.refused(
                f"Nothing is planned on {quoted(port)} of {self.device}.", "Name a port or cage that is in use."
            )
        first = moving[0]
        if not whole_cage and first["fan"] > 1:
            message = f"{first['port']} shares its connector with other ports, so it cannot move alone."
            raise self.refused(message, f"Move the whole cage: {self.device}:{first['cage']}.")
        free = self._spares(first, whole_cage or first["slots"] == 1)
        names = {
            str(cage) if whole_cage else self.name(cage, slot, first["slots"]): (cage, slot) for cage, slot in free
        }
        wanted = {name.lower(): place for name, place in names.items()}.get(
            cage_named(spare) if whole_cage else spare.lower()
        )
        if not wanted:
            fix = f"Use {listed(names, 'or', most=4)}." if names else "It has none: replace the switch."
            raise self.refused(f"{quoted(spare)} is not a spare of {self.device} that suits this cable.", fix)
        return [(end, wanted[0], end["slot"] if whole_cage else wanted[1]) for end in moving]

    def _spares(self, end: dict[str, Any], empty_cages_only: bool) -> list[tuple[int, int]]:
        catalog = self.brief.catalog

        def stride(of: dict[str, Any]) -> int:
            return catalog.cages[of["kind"]].modes[of["speed_gbps"]].stride

        taken = {int(other["cage"]) + step for other in self.ends for step in range(stride(other))}
        taken |= {cage for cage, _ in self.dead}
        first, run, _ = next(
            found for found in catalog.cage_runs(self.model) if found[0] <= int(end["cage"]) < found[0] + found[1].count
        )
        cages = [
            cage
            for cage in range(first, first + run.count, stride(end))
            if taken.isdisjoint(range(cage, cage + stride(end)))
        ]
        if not empty_cages_only:
            same = ("module", "slots", "fan", "speed_gbps")
            cages += sorted(
                {int(other["cage"]) for other in self.ends if all(other[name] == end[name] for name in same)}
            )
        used = {(int(other["cage"]), other["slot"]) for other in self.ends} | self.dead
        return [(cage, slot) for cage in cages for slot in range(end["slots"]) if (cage, slot) not in used]
