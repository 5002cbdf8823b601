"""Facts about a workbook that calamine does not give, read from the XML of its parts."""

import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

_FORMAT = re.compile(rb'numFmtId="(\d+)"')
_DIMENSION = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,7})"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]{0,200}><[fvi]')


def has_percent_cells(path: Path) -> bool:
    """Whether a workbook formats any cell as a percentage. Such a cell shows 1.5%, but calamine gives 0.015."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as book:
        if "xl/styles.xml" not in book.namelist():
            return False
        with book.open("xl/styles.xml") as file:
            styles = file.read(10_000_000)
    in_use = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs>")[0]
    custom_formats = re.findall(rb"<numFmt [^<>]{0,500}>", styles)
    percent = {
        b"9",
        b"10",
        *(number for custom in custom_formats if b"%" in custom for number in _FORMAT.findall(custom)),
    }
    return not percent.isdisjoint(_FORMAT.findall(in_use))


def corner_beyond(book: ZipFile, most_cells: int) -> str | None:
    """The far corner of a tab that spans more than `most_cells`. Calamine would hold every cell up to it in memory."""
    for name in book.namelist():
        if not name.startswith("xl/worksheets/") or not name.endswith(".xml"):
            continue
        with book.open(name) as file:
            chunk = file.read(4096)
            # The dimension also counts cells that are only formatted, so it can clear a tab but not condemn it.
            if (dimension := _DIMENSION.search(chunk)) and _column(dimension[1]) * int(dimension[2]) <= most_cells:
                continue
            last_column, rows = b"A", 0
            while True:
                if cells := _FILLED.findall(chunk):
                    last_column, rows = (
                        max({last_column, *(column for column, _ in cells)}, key=_column),
                        int(cells[-1][1]),
                    )
                if _column(last_column) * rows > most_cells:
                    return f"{last_column.decode()}{rows}"
                if not (more := file.read(1 << 20)):
                    break
                chunk = chunk[-300:] + more
    return None


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**position for position, letter in enumerate(reversed(letters)))
