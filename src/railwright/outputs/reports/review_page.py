"""report.html: one file that needs nothing else, to read on a screen or print."""

import polars as pl
from markupsafe import Markup

from railwright.checks.design_rules.verdict import Verdict
from railwright.core import units
from railwright.core.findings import Finding
from railwright.core.text import count, listed
from railwright.core.version import VERSION
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.tables import FABRIC_NAMES
from railwright.outputs.drawings.elevation import elevation
from railwright.outputs.drawings.fabrics import fabric_drawings
from railwright.outputs.drawings.floor import halls
from railwright.outputs.drawings.svg import caption
from railwright.outputs.reports import report_tables, site_tables
from railwright.outputs.reports.pages import page
from railwright.outputs.reports.predictions import overview

MOST_HALLS, MOST_ELEVATIONS = 3, 9


def report_files(review: DesignFacts, findings: tuple[Finding, ...], verdicts: tuple[Verdict, ...]) -> dict[str, str]:
    """By file name."""
    design = review.design
    fabrics = fabric_drawings(design)
    floors = {number: hall.drawn(caption(design)) for number, hall in halls(design, review.racks).items()}
    kinds = _kinds_of_rack(review)
    shown = (
        f"Shown: {min(len(floors), MOST_HALLS)} of {count(len(floors), 'hall')}, "
        f"and {min(len(kinds), MOST_ELEVATIONS)} of "
    )
    sections = {
        "Order": [report_tables.order(review), report_tables.growth(review), report_tables.fabric_counts(review)],
        "Cost": site_tables.costs(review)[:2],
        "Bandwidth": [report_tables.tiers(review), report_tables.failures(review), site_tables.other_sites(review)],
        "Predictions": overview.exhibits(design),
        "Ports": [report_tables.port_budget(review)],
        "Power": [report_tables.power(review)],
        "Addresses": [report_tables.networks(review)],
        "Site": [site_tables.readiness(review)],
        "Evidence": [
            report_tables.unconfirmed(review),
            report_tables.evidence(review),
            report_tables.coverage(verdicts),
        ],
    }
    report = page(
        "report.html",
        design=design,
        version=VERSION,
        headlines=headlines(review),
        facts=review.facts,
        findings=findings,
        fabrics=[
            (key, name, Markup(fabrics[key]), report_tables.arithmetic(review, key))
            for key, name in FABRIC_NAMES.items()
        ],
        floors=[Markup(drawing) for drawing in floors.values()][:MOST_HALLS],
        elevations=[_elevation(review, racks) for racks in kinds[:MOST_ELEVATIONS]],
        floor_note=f"{shown}{count(len(kinds), 'rack layout')}. drawings/ has every hall, and install/ every rack.",
        sections={title: found for title, found in sections.items() if found},
    )
    drawings = fabrics | {f"floor-hall-{hall:02}": drawing for hall, drawing in floors.items()}
    return {"report.html": report} | {f"drawings/{name}.svg": drawing for name, drawing in drawings.items()}


def _kinds_of_rack(review: DesignFacts) -> list[list[str]]:
    """Racks that are laid out alike, the commonest first."""
    mounted = review.design.devices.drop_nulls("ru").sort("ru", maintain_order=True)
    layouts = mounted.group_by("rack").agg(
        layout=pl.concat_str("ru", "role", "fabric", "model", ignore_nulls=True).str.join(" ")
    )
    racks = review.racks.join(layouts, on="rack", maintain_order="left")
    return sorted(racks.group_by("layout", maintain_order=True).agg("rack")["rack"].to_list(), key=len, reverse=True)


def _elevation(review: DesignFacts, racks: list[str]) -> tuple[Markup, str]:
    design = review.design
    drawing = elevation(
        review.racks.filter(rack=racks[0]).row(0, named=True),
        design.devices.filter(rack=racks[0]).to_dicts(),
        caption(design),
    )
    return Markup(drawing), f"Laid out alike: {listed(racks[1:], most=6)}" * (len(racks) > 1)


def headlines(review: DesignFacts) -> list[tuple[str, str]]:
    design, total = review.design, review.power.row(-1, named=True)
    whole = review.normal("compute")
    return [
        (f"{design.gpus.height:,}", "GPUs"),
        (f"{design.switches.height:,}", "switches"),
        (f"{design.modules.height:,}", "modules"),
        (f"{design.cables.height:,}", "cables"),
        (units.bandwidth(whole.bisection_gbps), "compute bisection, one-way" + ", at least" * (not whole.exact)),
        (
            units.power(total["nominal_w"]),
            f"nominal; {'peak unknown' if review.peak_caveat else units.power(total['peak_w']) + ' peak'}",
        ),
    ]
