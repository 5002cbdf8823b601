"""The `criteria.links` section of cluster.yaml: every limit by which a link is judged."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from railwright.core.units import parse_decibels
from railwright.model.spec import values as v
from railwright.model.spec.section import CountOrNone, Section, key

Rate = Annotated[float, Field(gt=0, lt=1)]
Bin = Annotated[int, Field(ge=1, le=15)]


class LinksCriteria(Section):
    ber_watch: Rate = key(1e-8, "A lane's pre-FEC BER is normal up to this.")
    ber_fail: Rate = key(1e-7, "A lane fails above this pre-FEC BER.")
    ber_growth: Annotated[float, Field(gt=1, le=1e12)] = key(
        100, "A lane's BER may not grow by this factor between readings."
    )
    bin_watch: Bin = key(7, "Counts in this FEC bin or above are a warning. It is scaled for codes with fewer bins.")
    bin_fail: Bin = key(15, "Counts in this FEC bin or above fail the link. It is scaled like `bin_watch`.")
    frame_loss: Rate = key(6.2e-11, "The maximum frame loss ratio that the FEC histogram may predict.")
    uncorrected: CountOrNone = key(0, "Uncorrected codewords or damaged frames allowed between two readings.")
    flaps: CountOrNone = key(0, "How often a link may go down between two readings.")
    light_drop: Annotated[v.Amount, v.quantity(parse_decibels, "dB", 0.1, 40)] = key(
        "2 dB", "A drop of this much in a lane's optical power is a warning."
    )
    paused: v.Percent = key("5%", "A port that is paused by PFC for more than this share of the time is a warning.")
    ecn_marked: v.Percent = key("10%", "A port that ECN-marks more than this share of its RoCE packets is a warning.")

    @model_validator(mode="after")
    def _rising(self) -> Self:
        for watch, fail in (("ber_watch", "ber_fail"), ("bin_watch", "bin_fail")):
            if watch in self.model_fields_set and getattr(self, watch) > getattr(self, fail):
                raise ValueError(f"`{watch}` is above `{fail}`. Lower it, or raise `{fail}`.")
        return self
