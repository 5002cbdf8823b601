"""What every planning step starts from."""

from dataclasses import dataclass
from functools import cached_property

from railwright.core.errors import refuse
from railwright.core.text import count, listed
from railwright.core.units import ceil_div
from railwright.model.catalog.model import Mode, Protocol
from railwright.model.design.model import Basis
from railwright.plan.layout import Layout


@dataclass(frozen=True)
class Cages:
    """The cages of one switch model that run at one speed."""

    model: str
    gbps: int
    count: int
    mode: Mode
    kind: str

    @property
    def ports(self) -> int:
        return self.ports_in(self.count)

    def ports_in(self, cages: int) -> int:
        return cages // self.mode.stride * self.mode.ports

    def needed_for(self, links: int) -> int:
        return ceil_div(links, self.mode.ports) * self.mode.stride


class PlanContext(Basis):
    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.spec.floor, self.racks)

    @property
    def nodes_today(self) -> int:
        return self.spec.size * self.platform.nodes_per_unit

    @property
    def nodes(self) -> int:
        """At the final size, like every count in planning."""
        return self.spec.final_size * self.platform.nodes_per_unit

    @property
    def racks(self) -> int:
        return ceil_div(self.nodes, self.platform.nodes_per_rack)

    @property
    def gpus(self) -> int:
        return self.nodes * self.platform.gpus_per_node

    @property
    def size_key(self) -> str:
        return "grow_to" if self.spec.grow_to else self.platform.sold_by

    def sized(self, nodes: int) -> str:
        """A number of nodes in the unit of cluster.yaml."""
        return count(nodes // self.platform.nodes_per_unit, self.platform.sold_by.removesuffix("s"))

    def cages(self, model: str, gbps: int, key: str, protocol: Protocol = "ethernet") -> Cages:
        """Refuses, naming `key`, a switch that cannot carry such links."""
        catalog = self.catalog
        if catalog.switches[model].protocol != protocol:
            able = [name for name, switch in catalog.switches.items() if switch.protocol == protocol]
            network = "InfiniBand" if protocol == "infiniband" else "Ethernet"
            raise refuse(key, f"The {model} is not an {network} switch.", f"Choose {listed(able, 'or')}.")
        if not (found := catalog.run_for(model, gbps)):
            speeds = listed((f"{speed}G" for speed in catalog.speeds(model)), "and")
            raise refuse(key, f"The {model} has no {gbps}G ports, only {speeds}.", "Choose another speed or switch.")
        _, run, cage = found
        return Cages(model, gbps, run.count, cage.modes[gbps], run.kind)
