import math

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from railwright.evidence.frames import numbered_frame
from railwright.model.observations.format import Columns, Table

TABLE = Table("lanes", {"port": pl.String, "lane": pl.Int64, "rx_dbm": pl.Float64})
VALUES = {
    "port": st.none() | st.text("ab\ud800", max_size=2),
    "lane": st.none() | st.integers(-(2**64), 2**64),
    "rx_dbm": st.none() | st.floats(),
}
ROWS = st.fixed_dictionaries({}, optional=VALUES)


@st.composite
def columns(draw):
    height, names = draw(st.integers(0, 3)), draw(st.sets(st.sampled_from(sorted(VALUES)), min_size=1))
    values = {name: draw(st.lists(VALUES[name], min_size=height, max_size=height)) for name in sorted(names)}
    return Columns(draw(ROWS), values)


def as_rows(piece):
    if not isinstance(piece, Columns):
        return [piece]
    return [
        piece.shared | dict(zip(piece.values, values, strict=True))
        for values in zip(*piece.values.values(), strict=True)
    ]


def test_rows_and_columns_keep_their_order_and_file():
    pieces = [{"port": "a", "lane": 7}, Columns({"port": "b"}, {"lane": [0, 1], "rx_dbm": [-1.5, None]}), {"lane": 9}]
    assert numbered_frame(TABLE, pieces, [3, 4, 5]).rows() == [
        ("a", 7, None, 3),
        ("b", 0, -1.5, 4),
        ("b", 1, None, 4),
        (None, 9, None, 5),
    ]


def test_a_value_that_does_not_fit_is_unknown_and_spoils_no_other():
    pieces = [
        {"port": "\ud800", "lane": 2**63, "rx_dbm": math.inf},
        Columns({"port": "b"}, {"rx_dbm": [math.nan, 1.0]}),
    ]
    assert numbered_frame(TABLE, pieces, [0, 0]).drop("number").rows() == [
        (None, None, None),
        ("b", None, None),
        ("b", None, 1.0),
    ]


@given(st.lists(ROWS | columns(), max_size=5))
def test_columns_give_the_same_frame_as_their_rows(pieces):
    numbered_rows = [(number, row) for number, piece in enumerate(pieces) for row in as_rows(piece)]
    expected = numbered_frame(TABLE, [row for _, row in numbered_rows], [number for number, _ in numbered_rows])
    assert numbered_frame(TABLE, pieces, range(len(pieces))).rows() == expected.rows()
