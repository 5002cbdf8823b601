import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from railwright.core.cells import numbers
from railwright.core.errors import InputError
from railwright.core.macs import normal_mac
from railwright.core.sheets import Layout, read_sheets

LAYOUT = Layout({"part": ("Part number",), "price": ("Unit price",)}, [("part", "price")], "Rename them.")
CLEAN = "Part number,Unit price\nKäbel,12.5\nb,3\n"


def read(tmp_path, content):
    (tmp_path / "sheet.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    (sheet,) = read_sheets(tmp_path / "sheet.csv", LAYOUT)
    return list(zip(sheet.rows["part"], numbers(sheet, "price", {"$": 1}), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("12.5", "12,5"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("12.5", "1.25E+01").replace("Käbel", "\x1b[32mKäbel\x1b[0m"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Prices, as of May\n\n,\n" + CLEAN.replace("\nb", "\n\n , \nb") + "That is all\n",
        " PART_NUMBER , unit  Price \n Käbel\u00a0, $12.50 \nb,3,\n",
        "Part number,Unit price\nKäbel,12.5\nPart number,Unit price\nb,3\n",
        'Unit price,Note,Part number\n12.5,"two\nlines",Käbel\n3,,b',
    ],
)
def test_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == [("Käbel", 12.5), ("b", 3)]


def test_a_workbook_with_a_cover_and_an_offset_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write("A1", "Offer")
        book.add_worksheet("Empty")
        tab = book.add_worksheet("Prices")
        for row, cells in enumerate((("Part number", "Unit price"), (1234, 1.234), ("b", 3)), 3):
            tab.write_row(row, 1, cells)
    (sheet,) = read_sheets(tmp_path / "book.xlsx", LAYOUT)
    assert (sheet.tab, sheet.rows["line"].to_list(), sheet.rows["part"].to_list()) == ("Prices", [5, 6], ["1234", "b"])
    assert numbers(sheet, "price").to_list() == [1.234, 3]


def test_thousands_are_read_as_the_column_shows(tmp_path):
    assert read(tmp_path, "Part;Price\na;1.234\nb;2,50") == [("a", 1234), ("b", 2.5)]
    assert read(tmp_path, "Part;Price\na;1.234\nb;2.50") == [("a", 1.234), ("b", 2.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Part;Price\na;1.234\nb;2", r"sheet.csv:2: The price '1.234' could be 1.234 or 1234"),
        ("Part,Price\na,12,50", "sheet.csv:2: This row has more than the 2 headed columns"),
        ("Part,Price\na,ask", "not a number"),
        ("Part,Cost\na,1", "No column is headed for price .*this row has 'Part' and 'Cost'"),
        ("Part,Price,PRICE\na,1,2", "Two columns are headed"),
        ('Part,Price\n"a,1\nb,2\nc,3', "sheet.csv:2: A quotation mark opens here"),
        ("", "empty"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@given(
    st.integers(1, 2**48 - 2),
    st.sampled_from([(":", 2), ("-", 2), (".", 4), ("-", 6), ("", 12), (" ", 2)]),
    st.booleans(),
)
def test_any_spelling_of_a_mac(value, style, upper):
    digits, (separator, size) = f"{value:012x}", style
    text = separator.join(digits[n : n + size] for n in range(0, 12, size))
    assert normal_mac(text.upper() if upper else text) == value.to_bytes(6).hex(":")


def test_macs_without_leading_zeros_and_things_that_are_none():
    assert normal_mac("0:1b:2:a:bb:c") == "00:1b:02:0a:bb:0c"
    assert [normal_mac(text) for text in ("00:00:00:00:00:00", "1.23457E+11", "aa:bb:cc:dd:ee", "123456789")] == [
        None
    ] * 4


@pytest.mark.parametrize("stray", ["x", ""])
def test_a_cell_far_from_the_table_is_refused_unless_it_is_only_formatted(tmp_path, stray):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"constant_memory": True}) as book:
        tab = book.add_worksheet()
        tab.write_row(0, 0, ["Part number", "Unit price"])
        tab.write_row(1, 0, ["a", 3])
        tab.write("XFD1221", stray, book.add_format({"bold": True}))
    if stray:
        with pytest.raises(InputError, match="reaches to XFD1221, which is more than the limit of 20,000,000 cells"):
            read_sheets(path, LAYOUT)
    else:
        assert read_sheets(path, LAYOUT)[0].rows["part"].to_list() == ["a"]


def test_a_cell_that_is_too_long(tmp_path):
    with pytest.raises(InputError, match="csv:4: A cell has more than the limit of 131,072 characters"):
        read(tmp_path, CLEAN + "x" * 131_073 + ",1\n")


def test_headings_too_far_down_name_the_limit(tmp_path):
    assert read(tmp_path, "A note\n" * 49 + CLEAN) == read(tmp_path, CLEAN)
    with pytest.raises(InputError, match="within the first 50 rows"):
        read(tmp_path, "A note\n" * 50 + CLEAN)
