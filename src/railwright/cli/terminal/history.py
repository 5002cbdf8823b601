"""The layouts of `history`."""

import polars as pl

from railwright import api
from railwright.cli.run import with_flags
from railwright.cli.terminal.common import SYNTHETIC, Layout, heading, table
from railwright.cli.terminal.verdicts import diagnoses

_RATE_HEADINGS = {
    "kind": "Kind",
    "part": "Part",
    "medium": "Medium",
    "watched": "Watched",
    "part_years": "Part-years",
    "failures": "Failures",
    "observed_percent_per_year": "Seen, % a year",
    "percent_per_year": "Estimate",
    "repair_h": "Repair, h",
}


def added(result: "api.AddedReadings") -> Layout:
    yield from diagnoses(result.findings, None)
    for reading in result.readings:
        yield f"{reading.name}, taken {reading.taken:%F %T} UTC: {'stored' if reading.new else 'there already'}"


def link(result: "api.LinkHistory") -> Layout:
    yield heading(result.design)
    if result.synthetic:
        yield SYNTHETIC
    lanes = result.lanes
    if lanes.is_empty():
        yield "This link was never read."
        return
    columns = {
        "Lane": result.lane_names,
        "Taken": lanes["taken"].dt.strftime("%F %R"),
        "BER": pl.Series([None if ber is None else f"{ber:.1e}" for ber in lanes["ber"]], dtype=pl.String),
        "Received, dBm": lanes["rx_dbm"],
        "Transceiver": lanes["serial"],
    }
    yield table(pl.DataFrame(columns))


def rates(result: "api.FailureRates") -> Layout:
    if result.rates.is_empty():
        yield "No link has been read at two times yet."
        return
    yield heading(result.design)
    yield result.rates["source"][0]
    yield table(result.rates.select(*_RATE_HEADINGS).rename(_RATE_HEADINGS))
    yield from map(with_flags, result.notes)
