"""What is blamed, in words: one fault for each cause, with what the evidence rules out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from railwright.checks.localizer import Shared, parts_along, shared_by, spared
from railwright.checks.pairs.blame import ENDS, Blame, Path, Row
from railwright.checks.results import MOST_LINES, Fault
from railwright.core.text import count, listed, number
from railwright.evidence.design_index import DesignIndex

_AGAIN = "Then run the pair tests again, into a new folder, and judge both."
_HOST = "its speed and errors (`verify links`), and the NIC's PCIe link and GPU affinity (`verify hosts`)"
_OF_PART = {
    "NIC": "Check its PCIe link, firmware and GPU affinity (`verify hosts`); then its module; then replace it.",
    "module": "Clean its connectors; then reseat it; then replace it.",
    "node": "Check its PCIe links, ACS, IOMMU and firmware (`verify hosts`), and that nothing else ran on it.",
    "switch": "Compare its configuration with the planned one, and read its port speeds, buffers and temperature.",
    "rack": "Compare the settings and firmware of its nodes with the others' (`verify hosts`).",
}
_OF_CABLE = "Clean both ends, and look for a tight bend; then replace it."
_OF_ALL = "So many links point to a setting: check the MTU, RoCE's marking, PCIe and perftest's options."
_OF_PATH = {
    "uplinks": "Look for uplinks that are down or carry little (`verify cabling`, and the counters of this gate).",
    "rails": "Check each host's routes to the other rails, and the switches' routes and filters. A ring hides this.",
    "spines": "Look for lost uplinks and BGP sessions, and check that adaptive routing is as planned.",
    "unknown": "Run these pairs again on an idle fabric. If they stay slow, read the counters along their paths.",
}


class Wording:
    def __init__(self, site: DesignIndex, ports: pl.DataFrame, found: Blame, measures: str, fine: pl.Series) -> None:
        self._site, self._found, self._bandwidth = site, found, measures == "bandwidth"
        self._rule = "slow" if self._bandwidth else "late"
        self._ill = "slow" if self._bandwidth else "late to answer"
        self._links, self._fine = ports["link"].to_list(), ports["link"].gather(fine)
        self._places = ports.select("device", "port").rows()
        self._leaves = ports["leaf"].to_list()

    def faults(self) -> Iterator[Fault]:
        found = self._found
        doubted = {port: tests for group in found.doubts for port, tests in group.items()}
        ill = {self._links[port]: (port, tests) for port, tests in (doubted | found.ports).items()}
        if ill:
            parts = parts_along(self._site, pl.concat([self._fine, pl.Series(list(ill))]))
            others = spared(parts, ill)
            for shared in shared_by(parts, list(ill)):
                # A part is not blamed for links that may only be the partners of slow ones, unless it holds them all.
                ports = dict(ill[link] for link in shared.links)
                if all(port in found.ports or _within(tests, ports) for port, tests in ports.items()):
                    yield self._part(shared, dict(ill.pop(link) for link in shared.links))
            yield from (
                self._link(port, tests, others[link]) for link, (port, tests) in ill.items() if port in found.ports
            )
        for group in found.doubts:
            if left := {port: tests for port, tests in group.items() if self._links[port] in ill}:
                yield self._doubt(left)
        yield from map(self._path, found.paths)

    def _figure(self, test: Row) -> str:
        if not test["measured"]:
            return "nothing came through"
        unit, usual = "Gb/s" if self._bandwidth else "µs", test["expected"] or test["peers"]
        limit = f"the limit is {number(test['limit'], 1)}"
        beside = f"{number(usual, 1)} is {'expected' if test['expected'] else 'usual'} and {limit}" if usual else limit
        return f"{number(test['measured'], 1)} {unit}, where {beside}"

    def _worst(self, tests: Iterable[Row]) -> str:
        return self._figure(min(tests, key=self._share))

    def _share(self, test: Row) -> float:
        measured, usual = test["measured"], test["expected"] or test["peers"] or test["limit"]
        return 0 if not measured else float(min(1, measured / usual if self._bandwidth else usual / measured))

    def _lines(self, tests: Iterable[Row]) -> tuple[str, ...]:
        own = list({test["id"]: test for test in tests}.values())
        lines = [
            f"{self._links[test['source']]} to {self._links[test['target']]}: {self._figure(test)} ({test['file']})"
            for test in own[:MOST_LINES]
        ]
        return (*lines, *[f"and {len(own) - MOST_LINES:,} more"] * (len(own) > MOST_LINES))

    def _fault(self, rule: str, message: str, fix: str, ports: dict[int, list[Row]], topic: str = "") -> Fault:
        left = {self._links[port]: min(map(self._share, tests)) for port, tests in ports.items()}
        return Fault(
            f"{self._rule}-{rule}",
            "error",
            message,
            f"{fix} {_AGAIN}",
            tuple(left),
            tuple(self._places[port] for port in list(ports)[:MOST_LINES]),
            self._lines(test for tests in ports.values() for test in tests),
            left if self._bandwidth else 1,
            topic=topic,
        )

    def _link(self, port: int, tests: list[Row], others: list[tuple[str, int]]) -> Fault:
        ways = {end for test in tests for end in ENDS if test[end] == port}
        way = f" when it {'sends' if 'source' in ways else 'receives'}" * (self._bandwidth and len(ways) == 1)
        partners = {test[end] for test in tests for end in ENDS} - {port}
        message = f"The link {self._links[port]} is {self._ill}{way}, "
        message += f"with {count(len(partners), 'partner')}: {self._worst(tests)}."
        if others:
            words = (f"{part} ({count(fine, 'other link')} fine)" for part, fine in others)
            message += f" That rules out, as a whole, {listed(words, most=5)}."
        return self._fault("link", message, f"Check {_HOST}; then clean or swap its cable.", {port: tests})

    def _part(self, shared: Shared, ports: dict[int, list[Row]]) -> Fault:
        worst = self._worst(test for tests in ports.values() for test in tests)
        message = f"{len(ports):,} of {count(shared.tested, 'link')} tested through {shared.parts[0]} "
        message += f"are {self._ill}: {worst}."
        if more := shared.parts[1:]:
            message += f" The same links share {listed(more, most=4)}, and no test tells these apart."
        if any(port in self._found.ports for port in ports):
            message += " Their partners elsewhere are fine with others, which rules those out."
        fix = _OF_ALL if shared.kind in ("rail", "plane", "fabric") else _OF_PART.get(shared.kind, _OF_CABLE)
        return self._fault("part", message, f"Start with {shared.parts[0]}. {fix}", ports, min(shared.parts))

    def _doubt(self, ports: dict[int, list[Row]]) -> Fault:
        names = listed((self._links[port] for port in ports), "or", 6)
        worst = self._worst(test for tests in ports.values() for test in tests)
        message = f"{names} is {self._ill}, or the path between them: {worst}. None has a good result to clear it."
        return self._fault(
            "pair", message, "Test each with a partner that is known to be good, and mend the slow one.", ports
        )

    def _path(self, path: Path) -> Fault:
        ports = path.ports
        if path.kind == "unknown":
            message = f"In {path.candidates[0]}, {count(path.tested, 'pair')} with no part in common "
            message += f"{'are' if path.tested > 1 else 'is'} {self._ill}"
        else:
            message = (
                f"{len(path.tests):,} of {count(path.tested, 'pair')} through {path.candidates[0]} are {self._ill}"
            )
        message += f": {self._worst(path.tests)}."
        message += " Their ports are fine with other partners, which rules out the NICs and node links."
        if more := path.candidates[1:]:
            message += f" The same pairs cross {listed(more, most=4)}, and no test tells these apart."
        fault = self._fault("path", message, _OF_PATH[path.kind], ports, min(path.candidates))
        leaves = list(dict.fromkeys(self._leaves[port] for port in ports))[:MOST_LINES]
        return fault if path.kind == "rails" else replace(fault, at=tuple((leaf, None) for leaf in leaves))


def _within(tests: list[Row], ports: dict[int, list[Row]]) -> bool:
    return all(test[end] in ports for test in tests for end in ENDS)
