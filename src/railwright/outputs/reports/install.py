"""What installers work from: labels, a worksheet and an elevation for each rack, and the readiness checklist."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from railwright.facts.design_facts import DesignFacts
from railwright.model.design.tables import natural, socket_letter
from railwright.outputs.drawings.elevation import elevation, rack_figures
from railwright.outputs.drawings.svg import caption
from railwright.outputs.reports import site_tables
from railwright.outputs.reports.pages import page

LABELS_ON_A_SHEET = 65
_SHEET_COLUMNS = [
    pl.col("cable"),
    pl.col("leg").cast(pl.String).fill_null(""),
    pl.col("here"),
    pl.concat_str("device", "port", separator=":"),
    pl.col("module", "there", "part").fill_null(""),
    pl.col("length_m").cast(pl.String).str.strip_suffix(".0"),
]


def cable_ends(schedule: pl.DataFrame) -> pl.DataFrame:
    """One row for each connector, and so for each label, rack by rack from the top."""

    def place(side: str) -> pl.Expr:
        socket = socket_letter(pl.col(f"{side}_socket"))
        unit = pl.format("{} U{}", f"{side}_rack", f"{side}_ru")
        return pl.format("{} {}{}", pl.coalesce(unit, f"{side}_device"), f"{side}_cage", socket)

    ends = pl.concat(
        schedule.select(
            *("cable", "bundle", "part", "length_m"),
            *(
                pl.col(f"{near}_{name}").alias(name)
                for name in ("leg", "rack", "ru", "device", "cage", "port", "module")
            ),
            end=pl.lit(near.upper()),
            here=place(near),
            there=place(far),
            far_device=f"{far}_device",
            # An end in third-party equipment is labeled with the rest of its cable.
            sheet=pl.coalesce(f"{near}_rack", f"{far}_rack"),
        )
        for near, far in ("ab", "ba")
    )
    others = pl.col("there").n_unique() - 1
    return (
        ends.group_by("cable", "end", "here", maintain_order=True)
        .agg(
            pl.exclude("there").first(),
            there=pl.col("there").first() + pl.when(others > 0).then(pl.format(" +{}", others)).otherwise(pl.lit("")),
        )
        .sort(
            natural("sheet"),
            "ru",
            natural("here"),
            descending=[False, True, False],
            nulls_last=True,
            maintain_order=True,
        )
    )


def labels(ends: pl.DataFrame) -> pl.DataFrame:
    """For a label printer: `line1` to `line3` are ready to print, and the rest is for custom layouts."""
    return ends.select(
        *("cable", "end", "leg", "rack", "ru", "device", "port"),
        line1=pl.concat_str("cable", pl.format("leg {}", "leg"), separator=" ", ignore_nulls=True),
        line2="here",
        line3=pl.format("to {}", "there"),
    )


def install_files(facts: DesignFacts, ends: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """The file name and text of each page and drawing."""
    design, footer = facts.design, caption(facts.design)
    yield "install/readiness.html", page("readiness.html", design=design, report_table=site_tables.readiness(facts))
    devices = design.devices.sort("ru", descending=True, nulls_last=True, maintain_order=True).partition_by(
        "rack", as_dict=True
    )
    by_rack = ends.partition_by("sheet", as_dict=True)
    for rack in facts.racks.iter_rows(named=True):
        name, rack_ends = rack["rack"], by_rack.get((rack["rack"],), ends.clear())
        mounted = devices[name,].to_dicts()
        drawing = None if rack["kind"] == "cdu" else elevation(rack, mounted, footer)
        if drawing:
            yield f"install/elevations/{name}.svg", drawing
        plugged = rack_ends.filter(rack=name)
        sheet = {"figures": rack_figures(rack), "drawing": Markup(drawing or ""), "devices": mounted}
        bundles, modules = _by_bundle(plugged), _modules(plugged)
        yield (
            f"install/racks/{name}.html",
            page("worksheet.html", design=design, rack=name, bundles=bundles, modules=modules.rows(), **sheet),
        )
        lines = labels(rack_ends).select("line1", "line2", "line3").rows()
        yield (
            f"install/labels/{name}.html",
            page("labels.html", design=design, rack=name, labels=lines, per_sheet=LABELS_ON_A_SHEET),
        )


def _by_bundle(ends: pl.DataFrame) -> dict[str, list[list[str]]]:
    bundles = defaultdict(list)
    for bundle, *cells in ends.sort(natural("bundle"), maintain_order=True).select("bundle", *_SHEET_COLUMNS).rows():
        bundles[bundle].append(cells)
    return bundles


def _modules(ends: pl.DataFrame) -> pl.DataFrame:
    return ends.drop_nulls("module").unique(["device", "cage"]).group_by("module").len().sort("module")
