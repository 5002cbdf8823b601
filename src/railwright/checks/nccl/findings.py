"""From judged runs to faults, and to a verdict for each node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.runs import Run
from railwright.checks.nccl.suspects import Suspect, suspects
from railwright.checks.results import VERDICTS, Fault
from railwright.core.text import count, listed, number, printable

_MOST_SHOWN = 5
_MOST_LEAVES = 4


class Findings:
    """`copying` are nodes without GPUDirect RDMA, which explains their slow runs."""

    def __init__(self, layout: Layout, runs: Sequence[Run], scope: str, copying: frozenset[str] = frozenset()) -> None:
        self.layout, self.scope, self.faults = layout, scope, list[Fault]()
        self._blamed: dict[Run, frozenset[str]] = {}
        self._bystanders: dict[str, None] = {}
        by_rule = defaultdict[str, list[Run]](list)
        for run in (run for run in runs if run.status == "fail"):
            if not run.said["failed"] and (own := copying.intersection(run.nodes)):
                self._blamed[run] = own
            elif run.nodes:
                by_rule[_rule(run)].append(run)
            else:
                message = f"A run of nccl-tests failed, on hosts that the design does not know. {self._cause(run)}"
                fix = "Put its hosts.txt beside it, so that a later run can replace it."
                about = run.said["run"] or run.said["file"]
                self.faults.append(Fault(_rule(run), "error", message, fix, evidence=(_line(run),), topic=about))
        good = [run for run in runs if run.status == "pass"]
        for rule, bad in by_rule.items():
            self.faults += [self._fault(rule, one) for one in suspects(layout, bad, good)]
        self.faults += self._unjudged(runs)

    def verdicts(
        self, check: str, covering: Iterable[tuple[Run, Iterable[str]]], needed: Mapping[str, int] | None = None
    ) -> pl.DataFrame:
        """`covering` gives runs, each with the nodes that it speaks for. A node beside a fault is not yet proven.

        `needed` tells with how many different partners each node must pass. Default: all nodes, with one.
        """
        needed = dict.fromkeys(self.layout.nodes, 1) if needed is None else needed
        passed, failed, beside = defaultdict[str, set[str]](set), set[str](), set[str]()
        for run, nodes in covering:
            for node in nodes:
                if run.status == "pass":
                    passed[node].add(run.placement)
                elif run.status == "fail":
                    (failed if node in self._blamed[run] else beside).add(node)
        rows = []
        for node, least in needed.items():
            status = "fail" if node in failed else "pass" if len(passed[node]) >= least else "unknown"
            if spoiled := status == "unknown" and node in beside:
                self._bystanders[node] = None
            rows.append((check, "node", node, node, status, "beside a fault" if spoiled else None))
        return pl.DataFrame(rows, VERDICTS, orient="row")

    def all_faults(self) -> Iterator[Fault]:
        """After the verdicts."""
        yield from self.faults
        if nodes := tuple(sorted(self._bystanders)):
            message = f"Some tests of {count(len(nodes), 'node')} ran only beside a fault: {listed(nodes, most=3)}."
            fix = "Mend the fault, or leave its rack out with --racks, and run them again."
            at = tuple((node, None) for node in nodes[:_MOST_SHOWN])
            yield Fault("nccl-beside-fault", "unknown", message, fix, at=at, subjects=nodes, topic=self.scope)

    def _fault(self, rule: str, suspect: Suspect) -> Fault:
        layout, runs = self.layout, suspect.runs
        peers = set(map(self._owner, {run.said["peer"] for run in runs}))
        if len(runs) > 1 and len(peers) == 1 and (peer := peers.pop()) and all(peer in run.nodes for run in runs):
            suspect = replace(suspect, places=(peer,), either=False, nodes=(peer,))
        nodes = sorted(suspect.nodes or {node for run in runs for node in run.nodes})
        self._blamed |= dict.fromkeys(runs, frozenset(nodes))
        places = suspect.places or sorted({layout.place_of(node) for node in nodes})
        parts = [f"{word} {n}" for word, n in (("rail", suspect.rail), ("plane", suspect.plane)) if n]
        where = " of ".join((*parts, listed(places, "or" if suspect.either else "and", 4)))
        leaves = self._leaves(suspect, nodes)
        where += f" (on {listed(leaves)})" * bool(leaves)
        shared = f"on {where}" if len(runs) == 1 else f"that share {where}"
        if len(runs) > 1 and len(places) > 1 and not parts and not suspect.places:
            shared = f"all over {where}"
        verb = "is" if len(runs) == 1 else "are"
        opening = f"{count(len(runs), 'run')} of nccl-tests {shared}"
        cleared = f" {count(suspect.cleared, 'like run')} elsewhere passed." * bool(suspect.cleared)
        kept_to = (suspect.rail,) if suspect.rail else (), (suspect.plane,) if suspect.plane else ()
        runs = tuple(
            sorted(runs, key=lambda run: (run.said["peer"] is None, (run.rails, run.planes) != kept_to, _share(run)))
        )
        if rule == "nccl-slow":
            message = f"{opening} {verb} slow{', such as' if len(runs) > 1 else ':'} {_figures(runs[0])}."
            fix = (
                "Look for slow links and idle planes there in the scale-out gate, and check nccl.conf."
                if runs[0].crosses
                else "Check its NVLinks, partition and IMEX with `verify nvlink`, and its GPUs' clocks."
            )
        else:
            message = f"{opening} failed. {self._cause(runs[0])}"
            fix = "Read the run's output, mend the cause, and run it again."
            if rule == "nccl-wrong-values":
                fix = "Keep these nodes from jobs. Run it on halves of them to find the GPU, and check its memory."
        firsts = {layout.place_of(node): node for node in reversed(nodes)}
        named = [self._owner(runs[0].said["peer"]), layout.site.device_named(runs[0].said["error_host"])]
        at = dict.fromkeys((*leaves, *(node for node in named if node and node in nodes), *sorted(firsts.values())))
        return Fault(
            rule,
            "error",
            message + cleared,
            fix,
            at=tuple((node, None) for node in at),
            evidence=tuple(map(_line, runs[:_MOST_SHOWN])),
            nodes=tuple(nodes) if rule != "nccl-slow" else (),
            subjects=tuple(nodes),
            topic=" ".join((self.scope, *parts, *places)),
        )

    def _leaves(self, suspect: Suspect, nodes: list[str]) -> list[str]:
        """Those behind a rail or plane of several domains, if they are few enough to go and look at."""
        if not (suspect.rail or suspect.plane) or suspect.either or len(set(map(self.layout.place_of, nodes))) < 2:
            return []
        leaves = {
            leaf
            for node in nodes
            for leaf, rail, plane in self.layout.leaves_of.get(node, ())
            if suspect.rail in (None, rail) and suspect.plane in (None, plane)
        }
        return sorted(leaves) if len(leaves) <= _MOST_LEAVES else []

    def _owner(self, peer: str | None) -> str | None:
        if not peer:
            return None
        addresses = self.layout.site.design.addresses
        owners = addresses.filter(pl.col("address").str.starts_with(f"{peer.removeprefix('::ffff:')}/"))["device"]
        return owners[0] if owners.len() == 1 else self.layout.site.device_named(peer)

    def _cause(self, run: Run) -> str:
        said, owner = run.said, self._owner(run.said["peer"])
        peer = said["peer"] and f"the peer was {said['peer']}" + f" ({owner})" * bool(owner)
        details = (said["error_host"] and f"seen by {said['error_host']}", said["adapter"] and f"on {said['adapter']}")
        more = ", ".join(filter(None, (" ".join(filter(None, details)), peer)))
        return printable((said["error"] or "It names no cause").rstrip(".") + f"; {more}" * bool(more) + ".")

    def _unjudged(self, runs: Sequence[Run]) -> Iterator[Fault]:
        files: dict[str, list[str]] = defaultdict(list)
        for run in (run for run in runs if run.status == "unknown"):
            files[run.why].append(run.said["file"])
        for why, names in files.items():
            more = f" So it is with {len(names) - 1:,} more." * (len(names) > 1)
            message = f"The run in {printable(names[0])} proves nothing. {why}{more}"
            fix = "Run it as the test plan does, and keep its whole output."
            yield Fault("nccl-not-judged", "warning", message, fix, subjects=tuple(names), topic=f"{self.scope} {why}")


def whole_nodes(layout: Layout, gpus: Iterable[int]) -> list[str]:
    """Those that took part with all their GPUs."""
    taking = Counter(layout.node_of[gpu] for gpu in gpus)
    return [node for node, number in taking.items() if number == layout.per_node]


def _rule(run: Run) -> str:
    if not run.said["failed"]:
        return "nccl-slow"
    return "nccl-wrong-values" if "wrong values" in (run.said["error"] or "") else "nccl-failed"


def _share(run: Run) -> float:
    return (run.measured or 0) / (max(run.expected or 0, run.peers or 0) or 1e-9)


def _figures(run: Run) -> str:
    others = (("predicted", run.expected), ("among its peers", run.peers))
    beside = listed(f"{number(figure, 0)} {words}" for words, figure in others if figure)
    what = ", ".join(filter(None, (run.placement, run.conditions and f"with {run.conditions}")))
    return f"the {run.op or 'run'} on {what}, at {number(run.measured or 0, 0)} GB/s against {beside}"


def _line(run: Run) -> str:
    return printable(f"{run.said['file']}: {run.said['error'] if run.said['failed'] else _figures(run)}")
