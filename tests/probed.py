"""For the tests of probes and drills: one gate by itself, and the plan's scripts."""

from datetime import date

from railwright import api
from railwright.checks import testplan
from railwright.checks.acceptance import gates
from railwright.checks.acceptance.waivers import Statements
from railwright.checks.check import all_checks
from railwright.checks.engine import concluded
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import read_evidence
from railwright.lab import synthetic

SMALL = {"platform": "hgx-b300", "nodes": 4}
TINY = SMALL | {"compute": {"planes": 1, "bandwidth_per_gpu": "400G", "oversubscription": 16}}
"""With few links, whose readings are most of all evidence."""


def checks_of(gate):
    return [name for name, check in all_checks().items() if check.gate == gate]


def gate_of(name, design: api.Design, *folders, batch=None):
    site, (part,) = DesignIndex(design, batch), checks_of(name)
    evidence = read_evidence(folders, all_checks()[part].tables, lambda name: bool(site.device_named(name)))
    found = concluded(part, site, False, all_checks()[part].judge(site, evidence), batch)
    return gates.gate(name, [found], site.criteria.gates, Statements(), date(2026, 1, 1))


def made_up(name, design, folder, *faults):
    """The reading, and what was planted in it."""
    scene, _ = synthetic.synthesize(design, folder, checks_of(name), faults, readings=1)
    return folder / "1", scene.planted


def rules(gate):
    return sorted({finding.rule for finding in gate.findings})


def write_plan(name, design, folder):
    """Only this gate's scripts, numbered from 01."""
    site, nodes = DesignIndex(design), design.nodes["device"]
    for path, text in testplan.plan_files(site, nodes, all_checks()[checks_of(name)[0]].stages(site, nodes)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def stand_ins(folder, **scripts):
    (folder / "bin").mkdir(exist_ok=True)
    for name, text in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (folder / "bin" / name).chmod(0o755)
