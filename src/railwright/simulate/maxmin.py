"""Max-min fair sharing of resources among flows, and when each flow then ends."""

from dataclasses import dataclass

import numpy as np

from railwright.core.arrays import Ints, Mask, Reals, sums

_TOLERANCE = 1 + 1e-9


@dataclass(frozen=True)
class Uses:
    """At a rate of 1, `flow` takes `share` of `resource`: one that is split over two links has 0.5 of each."""

    flow: Ints
    resource: Ints
    share: Reals

    def among(self, flows: Mask) -> "Uses":
        kept = flows[self.flow]
        return Uses(self.flow[kept], self.resource[kept], self.share[kept])


def fair_rates(uses: Uses, capacity: Reals, flows: int) -> tuple[Reals, Ints]:
    """Each flow's rate, and its bottleneck resource. A flow that uses no resource gets infinity and -1.

    All rates rise together. A resource fills once no flow on it is held lower elsewhere, and every such resource is
    settled in the same pass, so parts of the network that share nothing cost no extra passes.
    """
    rate, bottleneck, left = np.full(flows, np.inf), np.full(flows, -1), capacity.copy()
    while uses.flow.size:
        level = left[uses.resource] / sums(uses.resource, uses.share)[uses.resource]
        of_flow, of_resource = np.full(flows, np.inf), np.full(left.size, np.inf)
        np.minimum.at(of_flow, uses.flow, level)
        np.minimum.at(of_resource, uses.resource, of_flow[uses.flow])
        full = np.flatnonzero(level <= of_resource[uses.resource] * _TOLERANCE)[::-1]  # Of equals, the first is named.
        rate[uses.flow[full]], bottleneck[uses.flow[full]] = of_flow[uses.flow[full]], uses.resource[full]
        settled = uses.among((bottleneck >= 0) & np.isfinite(rate))
        left = np.maximum(left - sums(settled.resource, settled.share * rate[settled.flow], left.size), 0)
        uses = uses.among(bottleneck < 0)
    return rate, bottleneck


def finish_times(uses: Uses, capacity: Reals, size: Reals) -> tuple[Reals, Ints]:
    """For flows that start together: each one's end time (infinite without a path), and its first bottleneck."""
    rate, bottleneck = fair_rates(uses, capacity, size.size)
    ends, left, now = np.where(np.isinf(rate) | (size == 0), 0, np.inf), size.copy(), 0.0
    running = (rate > 0) & (ends > 0)
    if (size == 0).any():
        rate, _ = fair_rates(uses.among(running), capacity, size.size)
    while running.any():
        needs = left[running] / rate[running]
        now += (step := float(needs.min()))
        left[running] -= rate[running] * step
        done = np.flatnonzero(running)[needs <= step * _TOLERANCE]
        ends[done], running[done] = now, False
        uses = uses.among(running)
        rate, _ = fair_rates(uses, capacity, size.size)
    return ends, bottleneck
