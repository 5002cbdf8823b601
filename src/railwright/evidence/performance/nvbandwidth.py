"""nvbandwidth: a matrix for each test case, as text or JSON."""

import re
from collections.abc import Iterator

from railwright.evidence.performance.values import real, text, unlabelled, whole
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Row, Source, Table
from railwright.model.observations.performance import NVBANDWIDTH, NVBANDWIDTH_CASES

_CASE = re.compile(r"Running ([a-z_]*(?:memcpy|latency|copy|multinode|multicast)\w*)\.$")
_UNITS = {"GB/s": "gbytes_per_s", "ns": "latency_ns"}


def _unit(description: str | None) -> str | None:
    return next((unit for unit in _UNITS if f"({unit})" in (description or "")), None)


def _cell(case: Row, matrix: int, row: int | None, column: int | None, value: object) -> Iterator[tuple[Table, Row]]:
    """A pair that was not measured, such as a GPU with itself, has no row."""
    if case.get("unit") and (figure := real(value)) is not None:
        place = {"case": case.get("case"), "matrix": matrix, "description": case["description"]}
        yield NVBANDWIDTH, place | {"row": row, "column": column, _UNITS[case["unit"]]: figure}


def fits(source: Source) -> bool:
    return not fits_json(source)


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    cases, version, matrix = list[Row](), None, 0
    columns: list[int | None] | None = None
    for raw in source.lines:
        line = unlabelled(raw)
        cells, case = line.split(), cases[-1] if cases else {}
        if line.startswith("nvbandwidth Version:"):
            version = cells[-1]
        elif match := _CASE.match(line[:200]):
            cases.append({"case": match[1], "version": version, "status": "unfinished"})
            columns, matrix = None, 0
        elif line.startswith(("memcpy ", "memory latency", "Device to Device", "local ")) and (unit := _unit(line)):
            if not cases:
                cases.append(case)
            case |= {"description": line, "unit": unit}
            columns, matrix = [], matrix + 1
        elif line.startswith("SUM ") and len(cells) == 3 and cases:
            # The last sum is the total of both ways.
            case["sum"], case["case"], columns = real(cells[2]), case.get("case") or cells[1], None
        elif line.lower().startswith(("waived", "waiving")) and case.get("status") == "unfinished":
            case["status"] = "waived"
        elif re.match(r"\[CUDA_ERROR|\[NVML_ERROR|ERROR:|ASSERT in expression|.{0,80} in expression ", line):
            if not cases:
                cases.append(case)
            case |= {"status": "failed", "error": case.get("error") or line[:300]}
        elif columns == [] and cells and all(cell.isdecimal() for cell in cells):
            columns = list(map(whole, cells))
        elif columns and len(cells) == len(columns) + 1 and cells[0].isdecimal():
            case["status"] = "failed" if case.get("error") else "measured"
            for column, value in zip(columns, cells[1:], strict=True):
                yield from _cell(case, matrix, whole(cells[0]), column, value)
    yield from ((NVBANDWIDTH_CASES, case) for case in cases)


def fits_json(source: Source) -> bool:
    return '"nvbandwidth"' in source.text and any(section(one, "nvbandwidth") for one in source.documents)


def parse_json(source: Source) -> Iterator[tuple[Table, Row]]:
    for report in (section(one, "nvbandwidth") for one in source.documents):
        version = text(report.get("version"))
        if error := text(report.get("error")):
            yield NVBANDWIDTH_CASES, {"status": "failed", "error": error[:300], "version": version}
        for one in map(section, items(report.get("testcases"))):
            description, error = text(one.get("bandwidth_description")), text(one.get("error"))
            said = {"Passed": "measured", "Waived": "waived", "Running": "unfinished"}.get(
                text(one.get("status")) or ""
            )
            case: Row = {"case": text(one.get("name")), "description": description, "unit": _unit(description)}
            status = "failed" if error or not said else said
            yield (
                NVBANDWIDTH_CASES,
                case | {"status": status, "error": error, "version": version, "sum": real(one.get("sum"))},
            )
            for row, values in enumerate(items(one.get("bandwidth_matrix"))):
                for column, value in enumerate(items(values)):
                    yield from _cell(case, 1, row, column, value)
