"""The `criteria.probes` section of cluster.yaml."""

from typing import Annotated

from railwright.core import units
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

_Seconds = Annotated[v.Amount, v.quantity(units.parse_seconds, "s", 0.5, 600)]
_Percent = Annotated[v.Amount, v.quantity(units.parse_percent, "%", 1, 100)]


class ProbesCriteria(Section):
    outage: _Seconds = key(
        "10 s", "The longest outage allowed for traffic that has a redundant path. BGP's hold time is 9 s."
    )
    bystander_outage: _Seconds = key("1 s", "The longest outage allowed for traffic that does not use the failed part.")
    recovery_time: _Seconds = key("60 s", "How soon traffic must flow again once the part is back.")
    bandwidth_left: _Percent = key(
        "80%", "The share of the predicted bandwidth that a job must keep during a failover test."
    )
    bandwidth_after: _Percent = key(
        "95%", "The share of its earlier bandwidth that a job must have after a failover test."
    )
