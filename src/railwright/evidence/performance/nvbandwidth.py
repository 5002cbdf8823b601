"""nvbandwidth: a matrix for each test case, as text or JSON."""

import re

from railwright.evidence.performance.launchers import unlabeled
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Row, Rows, Source
from railwright.model.observations.performance import NVBANDWIDTH, NVBANDWIDTH_CASES
from railwright.model.observations.values import integer, number, string

_CASE = re.compile(r"Running ([a-z_]*(?:memcpy|latency|copy|multinode|multicast)\w*)\.$")
_UNITS = {"GB/s": "gbytes_per_s", "ns": "latency_ns"}
_STATUSES = {"Passed": "measured", "Waived": "waived", "Running": "unfinished"}
_ERROR = re.compile(r"\[CUDA_ERROR|\[NVML_ERROR|ERROR:|ASSERT in expression|.{0,80} in expression ")


def _unit(description: str | None) -> str | None:
    return next((unit for unit in _UNITS if f"({unit})" in (description or "")), None)


def _cell(case: Row, matrix: int, row: int | None, column: int | None, value: object) -> Rows:
    """A pair that was not measured, such as a GPU with itself, has no row."""
    if case.get("unit") and (measured := number(value)) is not None:
        position = {"case": case.get("case"), "matrix": matrix, "description": case["description"]}
        yield NVBANDWIDTH, position | {"row": row, "column": column, _UNITS[case["unit"]]: measured}


def fits(source: Source) -> bool:
    return not fits_json(source)


def parse(source: Source) -> Rows:
    cases, version, matrix = list[Row](), None, 0
    columns: list[int | None] | None = None
    for raw_line in source.lines:
        line = unlabeled(raw_line)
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
            # The last sum is the total of both directions.
            case["sum"], case["case"], columns = number(cells[2]), case.get("case") or cells[1], None
        elif line.lower().startswith(("waived", "waiving")) and case.get("status") == "unfinished":
            case["status"] = "waived"
        elif _ERROR.match(line):
            if not cases:
                cases.append(case)
            case |= {"status": "failed", "error": case.get("error") or line[:300]}
        elif columns == [] and cells and all(cell.isdecimal() for cell in cells):
            columns = list(map(integer, cells))
        elif columns and len(cells) == len(columns) + 1 and cells[0].isdecimal():
            case["status"] = "failed" if case.get("error") else "measured"
            for column, value in zip(columns, cells[1:], strict=True):
                yield from _cell(case, matrix, integer(cells[0]), column, value)
    yield from ((NVBANDWIDTH_CASES, case) for case in cases)


def fits_json(source: Source) -> bool:
    return '"nvbandwidth"' in source.text and any(section(document, "nvbandwidth") for document in source.documents)


def parse_json(source: Source) -> Rows:
    for report in (section(document, "nvbandwidth") for document in source.documents):
        version = string(report.get("version"))
        if error := string(report.get("error")):
            yield NVBANDWIDTH_CASES, {"status": "failed", "error": error[:300], "version": version}
        for test_case in map(section, items(report.get("testcases"))):
            description, error = string(test_case.get("bandwidth_description")), string(test_case.get("error"))
            case: Row = {"case": string(test_case.get("name")), "description": description, "unit": _unit(description)}
            status = "failed" if error else _STATUSES.get(string(test_case.get("status")) or "", "failed")
            outcome = {"status": status, "error": error, "version": version, "sum": number(test_case.get("sum"))}
            yield NVBANDWIDTH_CASES, case | outcome
            for row, values in enumerate(items(test_case.get("bandwidth_matrix"))):
                for column, value in enumerate(items(values)):
                    yield from _cell(case, 1, row, column, value)
