"""The operations that write nothing."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from railwright.checks.design_rules import judge
from railwright.checks.design_rules.verdict import Verdict
from railwright.core.findings import Finding, worst_first
from railwright.core.progress import Progress, silent
from railwright.facts.design_facts import DesignFacts
from railwright.intent import refuse_the_impossible
from railwright.model.design.model import Design
from railwright.model.design.store import read_folder, revision_in
from railwright.model.design.trace import follow
from railwright.model.design.trace.model import Trace
from railwright.model.spec.read import read_spec
from railwright.operate.diff.renumbering import with_remedy_for
from railwright.plan import plan
from railwright.plan.importers.inventory import with_inventory
from railwright.plan.importers.wiremap import imported
from railwright.plan.tenant_numbers import SharedNumberError

Source = Design | str | PathLike[str]


@dataclass(frozen=True)
class Check:
    rules: tuple[Verdict, ...]
    """Each rule's result, and how much it covered."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The worst first."""
        return worst_first(finding for rule in self.rules for finding in rule.findings)

    @property
    def ok(self) -> bool:
        """No finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)


def load(design: Source) -> Design:
    """Plans a cluster.yaml, or reads a build folder. Raises InputError with every fault that it finds."""
    return opened(design, silent)


def opened(design: Source, progress: Progress, follows: Design | Path | None = None) -> Design:
    """`follows` is the design or build folder before this one. It only makes the remedy for shared numbers exact."""
    if isinstance(design, Design):
        return design
    path = Path(design)
    if path.is_dir():
        return read_folder(path)
    file = read_spec(path)
    with file.locating():
        if file.spec.wiremap:
            found = imported(file.spec, file.catalog, path.parent / file.spec.wiremap, progress)
        else:
            try:
                found = plan(file.spec, file.catalog, progress)
            except SharedNumberError as error:
                if isinstance(follows, Path):
                    follows = read_folder(follows) if revision_in(follows) else None
                raise (with_remedy_for(follows, error) if follows else error) from None
            refuse_the_impossible(found)
        return with_inventory(found, path.parent)


def check(design: Source) -> Check:
    """Applies the design rules."""
    return Check(judge(DesignFacts(load(design))))


def trace(design: Source, identifier: str, to: str | None = None) -> Trace:
    """Follows a GPU, device, port, cable label, address, serial or MAC; with `to`, finds the paths between the two."""
    return follow(load(design), identifier, to)
