"""The `criteria.probes` section of cluster.yaml."""

from typing import Annotated

from railwright.core import units
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

_Seconds = Annotated[v.Amount, v.quantity(units.parse_seconds, "s", 0.5, 600)]
_Percent = Annotated[v.Amount, v.quantity(units.parse_percent, "%", 1, 100)]


class ProbesCriteria(Section):
    outage: _Seconds = key("10 s", "The longest break in traffic that has another way. BGP's hold time is 9 s.")
    bystander_outage: _Seconds = key("1 s", "The longest break in traffic that has nothing to do with the failed part.")
    recovery_time: _Seconds = key("60 s", "How soon traffic must flow again once the part is back.")
    bandwidth_left: _Percent = key("80%", "Of the share that the simulator predicts, what a job must keep in a drill.")
    bandwidth_after: _Percent = key("95%", "Of a job's bandwidth before a drill, what it must have afterwards.")
