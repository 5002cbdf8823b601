"""How long a small message takes from one host to another, through an idle fabric."""

from typing import TypeVar

import polars as pl

from railwright.intent.roce import METERS_PER_NS

_HOSTS_AND_SWITCH_US = {False: (2.6, 1.0), True: (2.35, 0.45)}
"""The latency of both hosts and of one switch, on RoCE (False) and on InfiniBand (True).
 DeepSeek measured 3.6 and 2.8 µs through one switch, and 5.6 and 3.7 µs through three
(arXiv 2505.09343, table 5)."""
_Figure = TypeVar("_Figure", float, pl.Expr)


def one_way_us(switches: _Figure, length_m: _Figure, infiniband: bool = False) -> _Figure:
    hosts_us, switch_us = _HOSTS_AND_SWITCH_US[infiniband]
    return hosts_us + switches * switch_us + length_m / METERS_PER_NS / 1000
