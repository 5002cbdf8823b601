import pytest
import xlsxwriter
from helpers import reviewed, rules_fired, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright import api
from railwright.facts.design_facts import DesignFacts
from railwright.model.spec.attachments import price_list

PRICES = [
    {"part": "SN5600", "price": 50_000},
    {"part": "mma4z00-*", "price": 1000},
    {"part": "MMA4Z00-NS-FLT", "price": 900, "lead_weeks": 30},
]


def test_no_price_list_no_prices(built):
    assert reviewed(racks=8).costs is None
    assert 'id="cost"' not in (built / "report.html").read_text()


def test_capital_by_hand_and_what_has_no_price():
    costs = reviewed(racks=8, costs={"prices": PRICES}, spares={"switches": "5%"}).costs
    assert costs.capital == 59 * 50_000 + 1908 * 1000 + 576 * 900
    assert {"SN2201", "MFP7E10-N005"} <= set(costs.unpriced)
    assert costs.years["energy_cost"].null_count() == 5


def test_energy_and_cost_per_gpu_over_the_years():
    prices = [{"part": "*", "price": 0}, {"part": "gb300-nvl72", "price": 3_000_000}]
    review = reviewed(racks=8, costs={"prices": prices, "per_kwh": 0.1, "pue": 1.2, "years": 3})
    kwh = review.power["nominal_w"][-1] / 1000 * 8760 * 1.2 * 3
    last = review.costs.years.row(-1, named=True)
    assert (last["year"], last["energy_kwh"]) == (3, pytest.approx(kwh))
    assert last["per_gpu"] == pytest.approx((24e6 + kwh * 0.1) / 576)
    assert last["per_gpu_hour"] == pytest.approx(last["per_gpu"] / 3 / 8760, abs=1e-4)


def test_a_price_sheet_reaches_the_report_and_leaves_the_revision(built, tmp_path):
    (tmp_path / "prices.csv").write_text(
        "Offer 17\nSKU;Unit price;Lead time (weeks)\nSN5600;50.000,00 €;52\nSN2201;;\n", encoding="cp1252"
    )
    done = api.build(write_spec(tmp_path, racks=8, costs={"prices": "prices.csv", "currency": "EUR"}), tmp_path / "out")
    assert DesignFacts(api.load(tmp_path / "out")).costs.capital == 56 * 50_000
    assert done.design.revision == api.load(built).revision
    page = (tmp_path / "out/report.html").read_text()
    assert all(words in page for words in ("2,800,000", "Incomplete", "52 weeks, for SN5600"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,$1\nb,€2", "prices.csv:3: This price is in €"),
        ("a,1\nA,2", "also on row 2"),
        ("a,-1", "price cannot be"),
        ("a,POA\nb,$1", "'POA' is not a number"),
    ],
)
def test_faults_in_a_price_sheet(tmp_path, rows, message):
    (tmp_path / "prices.csv").write_text(f"Part,Price\n{rows}\n")
    with pytest.raises(api.InputError, match=message):
        api.load(write_spec(tmp_path, racks=1, costs={"prices": "prices.csv"}))


def test_spares_by_failure_rates():
    rates = [{"part": "MMA4Z00-*", "percent_per_year": 6.9444}, {"kind": "switch", "percent_per_year": 0.01}]
    policy = {"rates": rates, "switches": "5%", "parts": {"MMA4Z00-NS": 1}}
    prices = [{"part": "MMA4Z00-NS-FLT", "price": 1, "lead_weeks": 13}]
    spares = dict(reviewed(racks=8, spares=policy, costs={"prices": prices}).bom.select("part", "spares").rows())
    # Of 576, 10 fail in a quarter of a year. Poisson's table has 0.9857 up to 17, and 0.9928 up to 18.
    assert [spares[part] for part in ("MMA4Z00-NS-FLT", "MMA4Z00-NS", "SN5600", "MFP7E10-N005")] == [18, 1, 3, 0]


def test_spares_by_policy():
    policy = {"switches": "1%", "at_least": 2, "parts": {"MMA4Z00-*": "10%", "MMA4Z00-NS": 7, "SN2201-DC": "0%"}}
    spares = dict(reviewed(racks=8, spares=policy).bom.select("part", "spares").rows())
    assert [spares[part] for part in ("SN5600", "MMA4Z00-NS-FLT", "MMA4Z00-NS", "SN2201-DC", "MFP7E10-N005")] == [
        2,
        58,
        7,
        0,
        0,
    ]


def test_a_quotation_with_line_totals_and_a_currency_column(tmp_path):
    def prices(row, currency):
        (tmp_path / "prices.csv").write_text(
            f"Item;Part number;Qty;Price;Unit price;Currency;Lead time\n1;SN5600;16;{row}"
        )
        return api.load(
            write_spec(tmp_path, racks=1, costs={"prices": "prices.csv", "currency": currency})
        ).spec.costs.prices[0]

    found = prices("800000;50000;USD;12-16 weeks", "usd")
    assert (found.part, found.price, found.lead_weeks) == ("SN5600", 50_000, 16)
    assert prices("800000;$50000;;stock", "CAD").lead_weeks is None
    for row in ("800000;50000;USD;", "800000;$50000;;"):
        with pytest.raises(api.InputError, match=r"cluster.yaml says EUR"):
            prices(row, "EUR")


def sheet_prices(tmp_path, text, currency=""):
    (tmp_path / "prices.csv").write_text(text)
    rows, named = price_list(tmp_path / "prices.csv", currency)
    return {row["part"]: row["price"] for row in rows}, named


IN_DOLLARS = [
    "Part,Price (USD)\nSN5600,1000",
    "Part,unit_price_usd\nSN5600,1000",
    "Part,Net price (USD)\nSN5600,1000",
    "Part,Price\nSN5600,US$ 1000",
    "Part,Price\nSN5600,$1000 USD",
    "Part,Price ($),Currency\nSN5600,1000,usd",
    "Offer 17. All prices in USD\nPart,Price\nSN5600,1000",
]


@pytest.mark.parametrize("text", IN_DOLLARS)
def test_a_sheets_currency_is_taken_and_never_printed_as_another(tmp_path, text):
    assert sheet_prices(tmp_path, text) == ({"SN5600": 1000}, "USD")
    assert api.load(write_spec(tmp_path, racks=1, costs={"prices": "prices.csv"})).spec.costs.currency == "USD"
    with pytest.raises(api.InputError, match=r"prices.csv:\d: .* is in .*(USD|\$).*cluster.yaml says EUR"):
        sheet_prices(tmp_path, text, "EUR")


@pytest.mark.parametrize(
    ("heading", "currency"),
    [
        ("Price (EUR)", "Euro"),
        ("Price (SEK)", "kr"),
        ("Price (€)", "eur"),
        ("Price ($)", "NZD"),
        ("Price (USD)", "$"),
        ("Price", "credits"),
    ],
)
def test_two_spellings_of_one_currency_agree(tmp_path, heading, currency):
    assert sheet_prices(tmp_path, f"Part,{heading}\nSN5600,7", currency)[0] == {"SN5600": 7}


def test_of_two_currencies_side_by_side_the_clusters_is_read(tmp_path):
    text = "Part,Price (USD),Price (EUR)\nSN5600,1100,1000"
    assert [sheet_prices(tmp_path, text, code)[0]["SN5600"] for code in ("USD", "EUR")] == [1100, 1000]


@pytest.mark.parametrize(
    "text", ["Part,Price (USD)\na,1\nb,€2", "Part,Price,Currency\na,$1,USD\nb,$2,CAD", "Part,Price\na,£1\nb,2 EUR"]
)
def test_mixed_currencies_are_refused(tmp_path, text):
    with pytest.raises(api.InputError, match=r"prices.csv:3: This price is in"):
        sheet_prices(tmp_path, text)


def test_tabs_in_different_currencies_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "prices.xlsx") as book:
        for name, code in (("Switches", "USD"), ("Optics", "EUR")):
            tab = book.add_worksheet(name)
            tab.write_row(0, 0, ["Part", f"Price ({code})"])
            tab.write_row(1, 0, [name, 1])
    with pytest.raises(api.InputError, match=r"Optics.*is in EUR, and row 1 of Switches is in USD"):
        price_list(tmp_path / "prices.xlsx", "")


@pytest.mark.parametrize(
    "total", ["Subtotal,,{}", "Sub-total:,,{}", "Total (net),,{}", "Optics Total,,{}", ",Grand total,{}", "Sum,,see {}"]
)
def test_totals_are_not_parts(tmp_path, total):
    rows = ["Part,Description,Price", "SN5600,Total solution,1000", total.format(1000), "TOTAL-9,,10", total.format(10)]
    assert sheet_prices(tmp_path, "\n".join(rows))[0] == {"SN5600": 1000, "TOTAL-9": 10}


def test_a_total_shows_what_a_comma_means_and_a_price_without_a_part_is_refused(tmp_path):
    assert sheet_prices(tmp_path, "Part;Price\nSN5600;52,000\nTotal;2,912,000")[0] == {"SN5600": 52_000}
    with pytest.raises(api.InputError, match="The part is empty"):
        sheet_prices(tmp_path, "Part,Description,Price\nSN5600,,1\n,A switch,2")


CELLS = st.lists(st.sampled_from(["Total", "$", "€", "USD", "eur", "1", ",000", ".5", " ", "-", "a", "e"]), max_size=3)


@settings(max_examples=60)
@given(st.lists(st.lists(CELLS.map("".join), max_size=4), max_size=4), st.sampled_from(["", "USD", "€"]))
def test_any_price_sheet_is_read_or_refused(tmp_path_factory, rows, currency):
    text = "\n".join(["Currency;Price;Part", *map(";".join, rows)])
    try:
        prices, _ = sheet_prices(tmp_path_factory.mktemp("sheet"), text, currency)
    except api.InputError:
        return
    assert "Total" not in prices and min(prices.values()) >= 0


def test_a_mistyped_part_is_named_even_where_a_pattern_prices_the_real_one():
    def finding(*parts):
        prices = [{"part": part, "price": 1} for part in ("*", *parts)]
        return rules_fired(racks=1, costs={"prices": prices}).get("unused-price")

    mistyped = finding("MMA4Z00-NS", "MMA4Z00-NS-FTL", "gb300-nvl27", "MFP8*")
    assert mistyped.subjects == ("MMA4Z00-NS-FTL", "gb300-nvl27", "MFP8*")
    assert "MMA4Z00-NS-FLT for MMA4Z00-NS-FTL" in mistyped.fix and "gb300-nvl72 for gb300-nvl27" in mistyped.fix
    assert finding("sn5610", "MFP7E10-N050", "MCP7Y00-*", "hgx-b300") is None
