"""The currency of a price sheet, from its heading, its notes, its cells and its currency column."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from railwright.core.errors import Problem
from railwright.core.sheets import Sheet, refuse_all
from railwright.core.text import quoted

_DOLLARS = ("USD", "CAD", "AUD", "SGD", "NZD", "HKD", "TWD", "MXN")
_SIGNS = {"$": _DOLLARS, "€": ("EUR",), "£": ("GBP",), "¥": ("JPY", "CNY"), "₹": ("INR",), "₩": ("KRW",)}
_SIGNS |= {"US$": ("USD",), "CA$": ("CAD",), "C$": ("CAD",), "AU$": ("AUD",), "A$": ("AUD",), "S$": ("SGD",)}
_SIGNS |= {"NZ$": ("NZD",), "HK$": ("HKD",), "NT$": ("TWD",)}
_NAMES: dict[str, tuple[str, ...]] = {
    "EURO": ("EUR",),
    "EUROS": ("EUR",),
    "DOLLAR": _DOLLARS,
    "DOLLARS": _DOLLARS,
    "RMB": ("CNY",),
}
_NAMES |= dict.fromkeys(("POUND", "POUNDS", "STERLING"), ("GBP",)) | {"YEN": ("JPY",), "YUAN": ("CNY",)}
_NAMES |= dict.fromkeys(("FR", "SFR", "FRANCS", "FRANKEN"), ("CHF",)) | dict.fromkeys(("RS", "RUPEES"), ("INR",))
_NAMES |= dict.fromkeys(("KR", "KRONOR", "KRONER"), ("SEK", "NOK", "DKK"))
CODES = (
    *("USD", "CAD", "AUD", "SGD", "EUR", "GBP", "JPY", "CNY", "CHF", "SEK", "INR"),
    *("NZD", "HKD", "TWD", "MXN", "KRW", "NOK", "DKK", "PLN", "CZK", "AED", "SAR", "ILS", "BRL", "MYR", "ZAR"),
)
_MEANINGS: dict[str, tuple[str, ...]] = {**_SIGNS, **_NAMES, **{code: (code,) for code in CODES}}
MARKS = (*_MEANINGS, *(sign + code for sign, codes in _SIGNS.items() for code in codes))
"""The currency marks that may stand beside an amount, such as `$`, `USD` or both."""
_ANY_MARK = "|".join(re.escape(mark) for mark in sorted(_MEANINGS, key=len, reverse=True))
_MARK = re.compile(rf"(?:(?<![A-Z])|(?<=PRICE)|(?<=COST))(?:{_ANY_MARK})(?![A-Z])")
_NOTE = re.compile(rf"\b(?:(?:PRICES?|AMOUNTS?|COSTS?)(?: ARE)? IN|CURRENCY)[\s:]+({_ANY_MARK})(?![A-Z])")


def common_currency(sheets: Sequence[Sheet], given: str) -> str | None:
    """Return the currency of the sheets' prices, if they state one. `given` is that of cluster.yaml, or empty.

    Nothing is converted, so all signs and codes must be consistent with a single currency.
    """
    possible, named = _codes(given) or ({given.upper()} if given else set()), given or None
    source, problems = f"cluster.yaml says {given}", list[Problem]()
    for sheet in sheets:
        for line, subject, mark in _marks(sheet):
            if not (codes := _codes(mark)):
                continue
            if possible and not codes & possible:
                fix = "Use one currency, and set `costs.currency` to it: nothing is converted."
                problems.append(sheet.problem(line, f"{subject} is in {mark}, and {source}.", fix))
            elif not possible or not possible <= codes:
                possible = codes & possible or codes
                named = min(possible) if len(possible) == 1 else mark
                source = f"row {line} of {sheet.tab or 'the sheet'} is in {mark}"
    refuse_all(problems)
    return named


def _codes(text: str) -> set[str]:
    """Return the currencies that a text can mean. Any three letters count as a currency code."""
    meanings = [set(_MEANINGS[mark]) for mark in _MARK.findall(text.upper())]
    if meanings:
        return set.intersection(*meanings) or set.union(*meanings)
    return {text.upper()} if re.fullmatch("[A-Za-z]{3}", text) else set()


def _marks(sheet: Sheet) -> Iterator[tuple[int, str, str]]:
    """Yield each currency sign or code once: its first row, a description of where it appears, and the mark."""
    heading, priced = sheet.headings["price"], sheet.rows.drop_nulls("price")
    if in_heading := _MARK.findall(heading.upper()):
        yield sheet.heading_line, f"The column {quoted(heading)}", " ".join(in_heading)
    else:
        for line, note in priced.unique("section", keep="first", maintain_order=True).select("line", "section").rows():
            if noted := _NOTE.search((note or "").upper()):
                yield line, "By the note above it, this price", noted[1]
    amount = pl.when(pl.col("price").str.contains(r"\d")).then("price")
    sign = amount.str.replace_all(r"(?i)e[+-]?\d+|[\d\s.,'’-]", "")
    cells = pl.concat(priced.select("line", mark=mark.str.to_uppercase()) for mark in (sign, pl.col("currency")))
    for line, mark in cells.drop_nulls().sort("line").unique("mark", keep="first", maintain_order=True).rows():
        yield line, "This price", mark
