from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwright.core import units


@pytest.mark.parametrize(
    ("text", "gbps"),
    [("400G", 400), ("400 Gb/s", 400), ("400GbE", 400), ("1.6T", 1600), ("2 GB/s", 16), ("500 Mbps", 0.5), ("0", 0)],
)
def test_bits_and_bytes(text, gbps):
    assert units.parse_gbps(text) == gbps


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("400 GB", "a size in bytes"),
        ("400", "has no unit"),
        ("7 m", "a length"),
        ("12,5G", "Use a point"),
        ("400 kW", "not a unit"),
    ],
)
def test_wrong_bandwidths(text, cause):
    with pytest.raises(ValueError, match=cause):
        units.parse_gbps(text)


def test_other_quantities():
    assert (units.parse_metres("10 ft"), units.parse_watts("30 kW")) == (Fraction("3.048"), 30_000)
    assert (units.parse_ratio("5:3"), units.parse_gigabytes("8 TB")) == (Fraction(5, 3), 8000)


@pytest.mark.parametrize(
    ("parse", "text", "amount"),
    [
        (units.parse_kilopascals, "2.5 bar", 250),
        (units.parse_kilopascals, "100psi", 689.476),
        (units.parse_litres_per_minute, "10 GPM", 37.854),
        (units.parse_litres_per_minute, "6 m3/h", 100),
        (units.parse_microseconds, "20 \N{GREEK SMALL LETTER MU}s", 20),
        (units.parse_milliseconds, "500 us", 0.5),
        (units.parse_microseconds, "20 \N{MICRO SIGN}s", 20),
        (units.parse_microseconds, "20 usec", 20),
        (units.parse_seconds, "2m", 120),
        (units.parse_seconds, "2 Minutes", 120),
        (units.parse_metres, "2m", 2),
        (units.parse_metres, "7 meters", 7),
        (units.parse_kilopascals, "2 Bar", 200),
        (units.parse_kilopascals, "30 psig", 206.843),
        (units.parse_litres_per_minute, "6 m³/h", 100),
        (units.parse_celsius, "30 \N{DEGREE CELSIUS}", 30),
    ],
)
def test_the_units_of_a_plant_and_of_short_times(parse, text, amount):
    assert float(parse(text)) == pytest.approx(amount, abs=1e-3)


@pytest.mark.parametrize("text", ["2 M", "2 metres", "2 Ms"])
def test_what_is_not_surely_a_time_is_refused(text):
    with pytest.raises(ValueError, match="not a unit of time"):
        units.parse_seconds(text)


@given(st.decimals(0, 100_000, places=4))
def test_what_is_written_reads_back(amount):
    assert units.parse_metres(f"{units.decimal(Fraction(amount))} m") == Fraction(amount)
