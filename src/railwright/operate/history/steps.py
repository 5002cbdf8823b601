"""Sudden changes in a lane's readings, and the noise that they must stand out from.

Readings arrive newest first, and each lane keeps a few columns, so any number of readings fits in memory.
"""

from dataclasses import dataclass

import polars as pl

c = pl.col
_WINDOW = ("oldest", "middle", "newest")
"""The three oldest readings so far, against which all newer ones are held."""
_STATE = (*_WINDOW, "best_since", "gap", "before", "since", "moved", "largest_move")
_MEAN_MOVE_PER_SIGMA = 1.128
_MEDIAN_MOVE_PER_SIGMA = 0.954
"""The mean and the median distance between two draws from one normal distribution."""
_FEWEST_LANES = 20
"""The cluster's noise is estimated only from at least this many lanes."""
SIGMAS = 5
"""Noise alone goes this far once in three million times."""


@dataclass(frozen=True)
class Measure:
    """A figure of a lane, on a scale on which larger is worse."""

    name: str
    lasting: float
    """The least change that counts along a line, or with three readings on each side of it."""
    sudden: float
    """The least change that counts with fewer than three readings on a side."""
    floor: float = float("-inf")
    """Readings are clipped to this, so those that lie on it show no noise."""

    def column(self, key: str) -> pl.Expr:
        return c(f"{self.name}/{key}")

    def named(self, **columns: pl.Expr) -> list[pl.Expr]:
        return [value.alias(f"{self.name}/{key}") for key, value in columns.items()]

    @property
    def readings(self) -> pl.Expr:
        return c(f"{self.name}:n")

    def blank_state(self) -> list[pl.Expr]:
        return self.named(**dict.fromkeys(_STATE, pl.lit(None, pl.Float64)))


def cluster_noise(lanes: pl.DataFrame, measure: Measure) -> float | None:
    """The cluster's noise as a standard deviation: how far lanes moved between two readings, less their common move."""
    value, previous = c(measure.name), measure.column("oldest")
    moves = lanes.filter(pl.max_horizontal(value, previous) > measure.floor).select(move=value - previous).drop_nulls()
    if moves.height < _FEWEST_LANES:
        return None
    return float(moves.select((c("move") - c("move").median()).abs().median()).item()) / _MEDIAN_MOVE_PER_SIGMA


def lane_noise(measure: Measure) -> pl.Expr:
    """A lane's noise as a standard deviation of its moves. The largest move may be a step, and is left out."""
    moves = measure.readings - 2
    return pl.when(moves > 0).then(
        (measure.column("moved") - measure.column("largest_move")) / moves / _MEAN_MOVE_PER_SIGMA
    )


def with_older_reading(lanes: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """Updates each lane's state with the next older reading: the column `measure.name`, null if it lacks the lane."""
    value = c(measure.name)
    move = (value - measure.column("oldest")).abs()
    lanes = lanes.with_columns(
        measure.named(
            moved=pl.sum_horizontal(measure.column("moved"), move),
            largest_move=pl.max_horizontal(measure.column("largest_move"), move),
        )
    )
    since = measure.readings - len(_WINDOW)
    least = pl.when(since >= len(_WINDOW)).then(measure.lasting).otherwise(measure.sudden)
    return _with_step(_slid(lanes, measure, value, value.is_not_null()), measure, since, least)


def with_earliest_steps(lanes: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """Adds the steps that have only one or two readings before them. Call it after the oldest reading."""
    for readings_before in (2, 1):
        lanes = _slid(lanes, measure, pl.lit(None, pl.Float64), pl.lit(True))
        lanes = _with_step(lanes, measure, measure.readings - readings_before, pl.lit(measure.sudden))
    return lanes


def _slid(lanes: pl.DataFrame, measure: Measure, value: pl.Expr, where: pl.Expr) -> pl.DataFrame:
    oldest, middle, newest = map(measure.column, _WINDOW)
    best_since = pl.min_horizontal(measure.column("best_since"), newest)
    return _updated(lanes, measure, where, oldest=value, middle=oldest, newest=middle, best_since=best_since)


def _with_step(lanes: pl.DataFrame, measure: Measure, since: pl.Expr, least: pl.Expr) -> pl.DataFrame:
    """The `gap` is between the worst reading of the window and the best of all since. The widest one is kept."""
    before = pl.max_horizontal(map(measure.column, _WINDOW))
    gap = measure.column("best_since") - before
    is_widest = (gap >= least - 1e-9) & (gap > measure.column("gap").fill_null(0))
    return _updated(lanes, measure, is_widest, gap=gap, before=before, since=since)


def _updated(lanes: pl.DataFrame, measure: Measure, where: pl.Expr, **columns: pl.Expr) -> pl.DataFrame:
    chosen = {key: pl.when(where).then(value).otherwise(measure.column(key)) for key, value in columns.items()}
    return lanes.with_columns(measure.named(**chosen))
