import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwright.model.observations import values
from railwright.model.observations.values import Fec

NUMBER_PARSERS = (values.number, values.leading_number, values.integer, values.whole_number)
COUNTS = st.integers(0, 2**63 - 1)
ANY_OUTPUT = st.one_of(
    st.text(),
    st.text("0123456789,.-+eE GMTmWdBinf/_²٣\ud800"),
    st.text("0123456789", min_size=15, max_size=5000),
    st.integers(),
    st.floats(),
    st.booleans(),
    st.none(),
    st.lists(st.integers(), max_size=2),
    st.dictionaries(st.text(max_size=2), st.integers(), max_size=2),
)


@pytest.mark.parametrize(
    ("printed", "number", "leading_number", "integer", "whole_number"),
    [
        ("1,234", 1234, 1234, 1234, 1234),
        (" 007 ", 7, 7, 7, 7),
        (5.0, 5, 5, 5, 5),
        ("1e+06", 1e6, 1e6, 10**6, 10**6),
        ("1,234.5", 1234.5, 1234.5, None, None),
        ("1.234", 1.234, 1.234, None, None),
        ("-1", -1, -1, -1, None),
        ("1500 bytes", None, 1500, None, 1500),
        ("4x", None, 4, None, None),
        ("1,2,3", None, 1, None, None),
        ("1,2345", None, 1, None, None),
        ("18446744073709551615", 2.0**64, 2.0**64, None, None),
        *((junk, None, None, None, None) for junk in ("N/A", "", "nan", "inf", "1e999", "٣", "²", None, True, [1])),
    ],
)
def test_numbers(printed, number, leading_number, integer, whole_number):
    assert [parse(printed) for parse in NUMBER_PARSERS] == [number, leading_number, integer, whole_number]


@given(COUNTS)
def test_every_parser_reads_a_count_alike_with_and_without_separators(count):
    for printed in (count, str(count), f"{count:,}", f" {count:,} "):
        assert [parse(printed) for parse in NUMBER_PARSERS] == [float(count), float(count), count, count]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_float_is_read_back(real):
    assert values.number(real) == values.leading_number(f"{real} dB") == real


@pytest.mark.parametrize(
    ("printed", "gbps"),
    [
        *(("400G", 400), ("400G_4X", 400), ("100GbE", 100), ("100 Gb/s", 100), ("800Gbps", 800), ("1.6T", 1600)),
        *(("a-1G", 1), ("2.5g", 2.5), ("25000Mb/s", 25), ("100,000 Mbps", 100), (400000, 400), ("100", 0.1)),
        *((unknown, None) for unknown in ("auto", "Unknown!", "0G", 0, -1, 65535, "4294967295Mb/s", "4x100G", None)),
    ],
)
def test_speeds(printed, gbps):
    assert values.speed_gbps(printed) == gbps


@given(st.integers(1, 3200))
def test_a_speed_is_the_same_in_every_unit(gbps):
    spellings = (f"{gbps}G", f"{gbps * 1000}Mb/s", f"{gbps * 1000:,} Mbps", gbps * 1000)
    assert {values.speed_gbps(printed) for printed in spellings} == {gbps}


@pytest.mark.parametrize(
    ("printed", "mode"),
    [
        # RS(n, k) corrects (n - k) / 2 symbols.
        ("Standard_RS-FEC - (544,514)", Fec("rs544", 15)),
        ("Standard RS-FEC - RS(528,514)", Fec("rs528", 7)),
        ("Standard LL RS-FEC - RS(271,257)", Fec("rs", 7)),
        *((name, Fec("rs")) for name in ("RS", "Reed-Solomon", "rs-fec")),
        *((name, Fec("baser")) for name in ("BaseR", "Firecode FEC", "fc", "cl74-fc-fec")),
        *((name, Fec("off")) for name in ("Off", "No FEC", "none", "Disabled")),
        *((unknown, Fec()) for unknown in ("auto", "N/A", "", None)),
    ],
)
def test_fec_modes(printed, mode):
    assert values.fec_mode(printed) == mode


@given(ANY_OUTPUT)
def test_no_output_raises_or_gives_a_value_out_of_range(printed):
    number, leading_number, integer, whole_number = (parse(printed) for parse in NUMBER_PARSERS)
    assert leading_number is None or math.isfinite(leading_number)
    assert number in (None, leading_number)
    assert integer is None or (abs(integer) < 2**63 and float(integer) == number)
    assert whole_number is None or (0 <= whole_number < 2**63 and float(whole_number) == leading_number)
    assert 0 <= (values.bit_error_rate(printed) or 0) <= 1
    assert 0 < (values.speed_gbps(printed) or 1) < math.inf
    assert values.fec_mode(printed).fec in (None, "off", "baser", "rs", "rs528", "rs544")
    assert not math.isnan(values.power_dbm(printed) or 0)
    assert (values.known_string(printed) or "unknown").encode().strip()
