"""The `qos` section of cluster.yaml, which configures both switches and hosts."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

Dscp = Annotated[int, Field(ge=1, le=63)]
Priority = Annotated[int, Field(ge=1, le=7)]
Mtu = Annotated[int, Field(ge=1280, le=9216)]
Priorities = Annotated[
    tuple[Annotated[int, Field(ge=0, le=7)], ...],
    v.LIST,
    AfterValidator(lambda given: tuple(sorted(set(given)))),
    v.or_one({"type": "integer"}),
]
PAUSE_FACTORS = ("1/16", "1/8", "1/4", "1/2", "1", "2", "4", "8")


class Ecn(Section):
    min: v.QueueDepth | None = key(None, "The queue depth at which marking starts, such as `150 kB`.")
    max: v.QueueDepth | None = key(None, "The depth from which every packet is marked.")
    probability: v.WholePercent | None = key(None, "The marking probability at a queue depth just below `max`.")

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if (self.min is None) != (self.max is None):
            raise ValueError("Only one of `min` and `max` is given. Give both, or neither.")
        if self.min and self.max and self.min > self.max:
            raise ValueError("`min` is above `max`. Swap them.")
        return self


class Pfc(Section):
    priorities: Priorities = key([], "The lossless priorities. Default: only the RoCE priority.")
    watchdog: v.Watchdog | None = key(
        None, "How long a queue may stay paused before it is drained, or `false`. Default: `300 ms`."
    )
    pause_factor: Annotated[str, v.one_of(*PAUSE_FACTORS), v.TEXT_OR_NUMBER] | None = key(
        None,
        "A port pauses when it holds this many times the free buffer, `1/16` to `8`. Default: the switch's own.",
    )
    pause_threshold: v.QueueDepth | None = key(
        None, "A fixed queue depth at which a port pauses, in place of `pause_factor`."
    )
    cable_length: Annotated[v.Amount, v.meters(1, 10_000)] | None = key(
        None, "The cable length that every port's headroom is sized for. Default: the length of each port's own cable."
    )

    @model_validator(mode="after")
    def _one_way_to_pause(self) -> Self:
        if self.pause_factor and self.pause_threshold:
            raise ValueError("Both `pause_factor` and `pause_threshold` are given. Keep one.")
        return self


class Qos(Section):
    mode: Annotated[Literal["lossless", "lossy"], v.one_of("lossless", "lossy")] | None = key(
        None, "`lossless` is ECN with PFC, and the default. `lossy` is ECN alone."
    )
    dscp: Dscp = key(26, "The DSCP of RoCE packets.")
    priority: Priority = key(3, "The priority of RoCE packets.")
    share: v.Share = key("50%", "The share of a congested link that is reserved for RoCE.")
    cnp_dscp: Dscp = key(48, "The DSCP of congestion notification packets (CNPs).")
    cnp_priority: Priority = key(
        6, "The priority of congestion notification packets, which are sent before all other traffic."
    )
    mtu: Mtu = key(9000, "The MTU of hosts and storage, and of the switch ports that face them.")
    switch_mtu: Mtu | None = key(None, "The MTU between switches. Default: the largest that all of them support.")
    ecn: Ecn = key({}, "ECN marking. Default: each vendor's recommended settings.")
    pfc: Pfc = key({}, "Priority flow control.")

    @property
    def lossless_priorities(self) -> tuple[int, ...]:
        return () if self.mode == "lossy" else self.pfc.priorities or (self.priority,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.dscp == self.cnp_dscp or self.priority >= self.cnp_priority:
            raise ValueError(
                "Congestion notifications would queue behind the RoCE traffic that they are to slow. "
                "Give them a DSCP of their own, and a higher priority."
            )
        if self.mode == "lossy" and self.pfc != Pfc():
            raise ValueError("A lossy fabric has no PFC. Remove `pfc`, or the mode.")
        if self.mode != "lossy" and self.priority not in self.lossless_priorities:
            raise ValueError(
                f"`pfc.priorities` leaves out the RoCE priority, {self.priority}. Add it, or set `mode: lossy`."
            )
        return self
