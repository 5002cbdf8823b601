"""Cable route lengths. The expressions read `PLACE` and `ru` for each end, from columns prefixed `a_` and `b_`.

Within a rack, a cable runs down the side. Between racks, it rises to the cable tray over its row, changes rows only on
the cross tray in the middle of the hall, and drops again.
"""

import polars as pl

from railwright.model.spec.site import Floor

PLACE = ("rack", "hall", "row", "x_m", "y_m", "tray_x_m")
PLINTH_M = 0.1
UNIT_M = 0.04445
DRESSING_M = 0.3
"""The cable length from a port to the side of its rack, at each end."""
NOMINAL_UNIT = 40
"""The height, in rack units, that is assumed for a CDU or a rear door."""


def _height_m(side: str) -> pl.Expr:
    return PLINTH_M + pl.col(f"{side}_ru").fill_null(NOMINAL_UNIT) * UNIT_M


def rise_m(floor: Floor, side: str) -> pl.Expr:
    """The vertical run from a device up to the cable tray."""
    return pl.when(pl.col(f"{side}_rack").is_not_null()).then(float(floor.tray_height) - _height_m(side)).otherwise(0)


def level_m(a: str = "a", b: str = "b") -> pl.Expr:
    """The horizontal run along the cable trays."""

    def apart(column: str) -> pl.Expr:
        return (pl.col(f"{a}_{column}") - pl.col(f"{b}_{column}")).abs()

    to_cross_tray = pl.sum_horizontal((pl.col(f"{side}_x_m") - pl.col(f"{side}_tray_x_m")).abs() for side in (a, b))
    same_row = (apart("hall") == 0) & (apart("row") == 0)
    return pl.when(same_row).then(apart("x_m")).otherwise(to_cross_tray + apart("tray_x_m") + apart("y_m"))


def dressed(run_m: pl.Expr) -> pl.Expr:
    # Round up to the next 0.1 m, ignoring floating-point error.
    return (((run_m + 2 * DRESSING_M) * 10).round(4).ceil() / 10).round(1)


def route_m(floor: Floor) -> pl.Expr:
    """The length of a link's whole route. `far_m` is the distance to equipment that others place."""
    outside = rise_m(floor, "a") + rise_m(floor, "b") + pl.coalesce("far_m", level_m()) + float(floor.slack)
    within = (_height_m("a") - _height_m("b")).abs()
    return dressed(pl.when(pl.col("a_rack") == pl.col("b_rack")).then(within).otherwise(outside))
