"""The acceptance report: a page that prints well, JSON, and JUnit."""

import json
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import polars as pl

from railwright.checks.acceptance import Acceptance
from railwright.checks.acceptance.gates import Gate
from railwright.checks.results import Diagnosis
from railwright.core.text import count, listed, printable
from railwright.core.version import VERSION
from railwright.model.spec.section import Section
from railwright.outputs.reports.pages import page
from railwright.outputs.reports.predictions.collective import binary
from railwright.outputs.reports.report_tables import ReportTable

_MOST_FINDINGS, _MOST_MEASUREMENTS = 40, 60
"""Of a gate, on the page. The JSON has all."""


def verdict(found: Acceptance) -> str:
    def named(status: str) -> str:
        return listed(gate.name for gate in found.gates if gate.status == status)

    if found.ok:
        scope = f" for {listed(found.racks, most=4)}" if found.racks else ""
        words = (
            f"Accepted{scope}, with waivers in {named('waived')}."
            if named("waived")
            else f"All eight gates pass{scope}."
        )
        if lacking := [gate for gate in found.gates if gate.status == "pass" and gate.unmeasured]:
            items, attested = sum(g.unmeasured for g in lacking), sum(sum(g.attested.values()) for g in lacking)
            words += (
                f" Not measured, as the criteria allow: {count(items, 'item')} in {listed(g.name for g in lacking)}"
            )
            words += f", {attested:,} of them attested" * bool(attested) + "."
        return words
    if all(gate.status in ("pass", "waived") for gate in found.gates):
        return "Not accepted: the evidence is synthetic. No gate fails on it, and none lacks evidence."
    parts = (
        f"{words} {named(status)}."
        for status, words in (("fail", "Failed:"), ("unknown", "Too little evidence:"))
        if named(status)
    )
    return " ".join(("Not accepted.", *parts))


def as_dict(found: Acceptance) -> dict[str, Any]:
    design = found.design
    return {
        "ok": found.ok,
        "name": design.name,
        "revision": design.revision,
        "status": found.status,
        "synthetic": found.synthetic,
        "evidence_sha256": found.evidence_sha256,
        "judged_on": found.judged_on.isoformat(),
        "racks": found.racks,
        "criteria": design.spec.criteria.model_dump(mode="json"),
        "gates": [gate.as_dict() for gate in found.gates],
        "coverage": [one | {"gate": gate.name} for gate in found.gates for one in gate.as_dict()["coverage"]],
        "findings": [finding.as_dict() for finding in found.findings],
        "measurements": json.loads(found.measurements.write_json()),
    }


def files(found: Acceptance) -> dict[str, str]:
    return {
        "acceptance.html": page_of(found),
        "acceptance.json": json.dumps(as_dict(found), indent=1) + "\n",
        "junit.xml": _junit(found),
    }


def page_of(found: Acceptance) -> str:
    gated = {finding.id for gate in found.gates for finding in gate.findings}
    gpus = found.design.gpus["device"]
    return page(
        "acceptance.html",
        design=found.design,
        found=found,
        version=VERSION,
        gpus=gpus.len() if found.devices is None else gpus.is_in(found.devices.implode()).sum(),
        verdict=verdict(found),
        measured={
            name: _measured(rows) for (name,), rows in found.measurements.partition_by("gate", as_dict=True).items()
        },
        others=[finding for finding in found.findings if finding.id not in gated],
        obstacles=[
            (gate, own[0], len(own) - 1)
            for gate in found.gates
            if gate.status in ("fail", "unknown") and (own := _open(gate))
        ],
        warnings=[finding for finding in found.findings if finding.severity == "warning"],
        by_id={finding.id: finding for finding in found.findings},
        criteria=list(_criteria(found.design.spec.criteria)),
        most=_MOST_FINDINGS,
    )


def _open(gate: Gate) -> list[Diagnosis]:
    waived = {waiver.finding for waiver in gate.waivers}
    return [one for one in gate.findings if one.severity in ("error", "unknown") and one.id not in waived]


def _measured(rows: pl.DataFrame) -> ReportTable:
    """Tests that are alike but for their placement share a row."""
    measured, sign = pl.col("measured"), pl.when("higher_is_better").then(1).otherwise(-1)
    # Each path has a latency of its own, by its cables.
    apart = pl.when(pl.col("metric") != "latency").then(pl.col("expected").round_sig_figs(3)).alias("apart")
    alike = ("test", "conditions", "size_bytes", "metric", "unit", apart)
    table = rows.group_by(*alike, maintain_order=True).agg(
        runs=pl.len(),
        expected=pl.col("expected").median().round_sig_figs(3),
        failed=(pl.col("status") == "fail").sum(),
        unknown=(pl.col("status") == "unknown").sum(),
        median=measured.median(),
        worst=measured.sort_by(measured * sign, nulls_last=True).first(),
        at=pl.col("placement").sort_by(measured * sign, nulls_last=True).first(),
    )
    sizes = {
        size: binary(size).replace(" ", "\N{NO-BREAK SPACE}") for size in table["size_bytes"].drop_nulls().unique()
    }
    shown = (
        table.sort(pl.col("failed") == 0, maintain_order=True)
        .head(_MOST_MEASUREMENTS)
        .select(
            Test=pl.concat_str("test", pl.col("conditions").replace("", None), separator=", ", ignore_nulls=True),
            Size=pl.col("size_bytes").replace_strict(sizes, default=None, return_dtype=pl.String),
            Figure=pl.concat_str("metric", pl.col("unit").replace("us", "µs"), separator=", ", ignore_nulls=True),
            Runs="runs",
            Expected="expected",
            Median=pl.col("median").round_sig_figs(4),
            Worst=pl.col("worst").round_sig_figs(4),
            **{"Worst at": pl.col("at").str.slice(0, 80)},
            Failed=pl.col("failed").replace(0, None),
            Unknown=pl.col("unknown").replace(0, None),
        )
    )
    if shown["Runs"].max() == 1:
        shown = shown.drop("Runs", "Median").rename({"Worst": "Measured", "Worst at": "At"})
    shown = shown.select(column for column in shown if column.count())
    more = f" {table.height - shown.height:,} more rows are left out." * (table.height > shown.height)
    return ReportTable("Expected beside measured", shown, f"acceptance.json has every run.{more}")


def _criteria(section: Section, path: str = "") -> Iterator[tuple[str, str, str, bool]]:
    """Each key, its value and meaning, and whether it differs from the default."""
    values, usual = section.model_dump(mode="json"), type(section)()
    for name, field in type(section).model_fields.items():
        if isinstance(inner := getattr(section, name), Section):
            yield from _criteria(inner, f"{path}{name}.")
        else:
            value = values[name]
            value = [f"{key} {own}" for key, own in value.items()] if isinstance(value, dict) else value
            words = ", ".join(map(str, value)) if isinstance(value, list) else value
            text = f"{words:g}" if isinstance(words, float) else "not set" if words in (None, "") else str(words)
            yield path + name, text, field.description or "", inner != getattr(usual, name)


def _junit(found: Acceptance) -> str:
    """A case for each gate. Missing evidence is an error and not a skip, which a pipeline would take for a pass."""
    statuses: list[str] = [gate.status for gate in found.gates]
    if found.refused_as_synthetic:
        statuses.append("unknown")
    counts = {"failures": "fail", "errors": "unknown", "skipped": "waived"}
    totals = {"tests": str(len(statuses))} | {name: str(statuses.count(status)) for name, status in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(
        root, "testsuite", totals, name=printable(found.design.name) + " (synthetic evidence)" * found.synthetic
    )
    about = {
        "revision": found.design.revision,
        "evidence_sha256": found.evidence_sha256,
        "racks": " ".join(found.racks or ["all"]),
        "synthetic": str(found.synthetic).lower(),
    } | {f"criteria.{key}": value for key, value, _, changed in _criteria(found.design.spec.criteria) if changed}
    properties = SubElement(suite, "properties")
    for name, value in about.items():
        SubElement(properties, "property", name=name, value=printable(value))
    for gate in found.gates:
        case = SubElement(suite, "testcase", classname="acceptance", name=gate.name)
        if tag := {"fail": "failure", "unknown": "error", "waived": "skipped"}.get(gate.status):
            lines = [printable(line) for line in _reasons(gate)] or ["This design gives nothing to check."]
            SubElement(case, tag, message=lines[0]).text = "\n".join(lines)
        SubElement(case, "system-out").text = "\n".join(
            f"{one.check}: {one.passed} passed, {one.failed} failed, {one.unknown} unknown, "
            f"of which {gate.attested.get(one.check, 0)} attested"
            for one in gate.coverage
        )
    if found.refused_as_synthetic:
        case = SubElement(suite, "testcase", classname="acceptance", name="real evidence")
        SubElement(case, "error", message="The evidence is synthetic, and --allow-synthetic was not given.")
    indent(root)
    return tostring(root, "unicode", xml_declaration=True) + "\n"


def _reasons(gate: Gate) -> Iterator[str]:
    if gate.status == "waived":
        yield from (f"Waived until {one.expires}: {one.reason}" for one in gate.waivers)
    for finding in _open(gate)[:1000]:
        yield f"{finding.message} {finding.fix} [{finding.id}]"
