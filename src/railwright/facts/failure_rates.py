"""Failure rates and repair times: published figures, and the user's own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from railwright.core.text import pattern_regex
from railwright.model.spec.failure_rates import rate_list
from railwright.model.spec.records import REPAIR_H, FailureRate


@dataclass(frozen=True)
class Rate:
    """A failure rate for the components that match all of `kind`, `part` and `medium` that are set."""

    kind: str | None
    percent_per_year: float
    """Failures per year for every hundred components."""
    source: str
    repair_h: float = REPAIR_H
    part: str | None = None
    medium: str | None = None

    @property
    def matches(self) -> pl.Expr:
        kind, conditions = pl.col("kind"), [pl.lit(True)]
        # A medium alone means its cables. Links and transceivers have a medium too, so one failure would count three
        # times.
        if self.kind or not self.part:
            conditions.append(kind == (self.kind or "cable"))
        if self.part:
            conditions.append(pl.col("part").str.contains(pattern_regex(self.part)))
        if self.medium:
            conditions.append(pl.col("medium") == self.medium)
        return pl.all_horizontal(conditions).fill_null(False)

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.medium, self.kind or ("" if self.part else "cable"), self.part)))


_LINK_PERCENT = 0.057 * 12
_SPLIT = (
    "Alibaba HPN (SIGCOMM 2024): 0.057% of NIC-to-leaf links a month. Assumed: a third for each module and the cable"
)
_NIC_PERCENT = 100 * 7 / 16_384 * 365.25 / 54
DEFAULTS = (
    Rate("module", _LINK_PERCENT / 3, _SPLIT),
    Rate("cable", _LINK_PERCENT / 3, _SPLIT),
    Rate("switch", 0.051 * 12, "Alibaba HPN: 0.051% of leaves a month. Assumed for other switches", 8),
    Rate("nic", _NIC_PERCENT, "Llama 3 (arXiv 2407.21783): 7 in 54 days on 16,384 GPUs. Assumed: a NIC for each", 8),
    Rate("dpu", _NIC_PERCENT, "Assumed to be that of a NIC", 8),
)


def user_rates(given: Iterable[FailureRate]) -> tuple[Rate, ...]:
    return tuple(Rate(source=rate.source or "spares.rates", **rate.model_dump(exclude={"source"})) for rate in given)


def read_rates(path: Path) -> tuple[Rate, ...]:
    return tuple(Rate(**row) for row in rate_list(path))


def with_rates(table: pl.DataFrame, user_rates: Sequence[Rate]) -> tuple[pl.DataFrame, tuple[Rate, ...]]:
    """Keep the components that have a failure rate, and add `rate`: an index into the rates that are returned.

    The user's rates override the defaults. Among those, a part beats a medium and a medium beats a kind. Ties go to the
    last row.
    """
    rates = (*DEFAULTS, *sorted(user_rates, key=lambda rate: (bool(rate.part), bool(rate.medium), bool(rate.kind))))
    keys = ["kind", "part", "medium"]
    chosen = pl.coalesce(pl.when(rate.matches).then(number) for number, rate in reversed(list(enumerate(rates))))
    component_types = table.select(keys).unique().with_columns(rate=chosen.cast(pl.Int64))
    return table.join(component_types, on=keys, nulls_equal=True, maintain_order="left").drop_nulls("rate"), rates
