"""The same cluster planned at another size, and what planning for growth adds to the bill of materials."""

import polars as pl

from railwright.core.errors import InputError
from railwright.model.design.model import Design
from railwright.model.design.tables import FABRICS, look_up
from railwright.model.spec.site import Overrides
from railwright.plan import plan


def replanned(design: Design, size: int, grow_to: int | None) -> Design | None:
    """Plan the same settings at another size, without those that depend on the size. None if that is impossible."""
    spec = design.spec
    changes: dict[str, object] = {design.platform.sold_by: size, "grow_to": grow_to, "tenants": ()}
    changes["overrides"] = Overrides(missing=spec.overrides.missing) if size == spec.size else Overrides()
    if (grow_to or size) != spec.final_size:
        changes |= {
            "compute": spec.compute.model_copy(update=dict.fromkeys(("leaves", "spines", "cores"))),
            "converged": spec.converged.model_copy(update=dict.fromkeys(("leaves", "spines"))),
            "floor": spec.floor.model_copy(update={"positions": (), "blocked": (), "mirrored": None}),
        }
    try:
        return plan(spec.model_copy(update=changes), design.catalog)
    except InputError:
        return None


def growth_premium(design: Design) -> pl.DataFrame | None:
    """Compare today's equipment with that of the same cluster without `grow_to`. None if that cannot be planned."""
    if not (without := replanned(design, design.spec.size, None)):
        return None
    both = [_equipment_counts(design, "today"), _equipment_counts(without, "without")]
    rows = pl.concat(counts.select("fabric", "item") for counts in both).unique(maintain_order=True)
    for counts in both:
        rows = look_up(rows, counts, ["fabric", "item"])
    return rows.fill_null(0).with_columns(added=pl.col("today") - pl.col("without"))


def _equipment_counts(design: Design, column: str) -> pl.DataFrame:
    switches = design.switches.sort(pl.col("fabric").cast(pl.Enum(FABRICS)), maintain_order=True)
    counted = switches.group_by("fabric", "role", maintain_order=True).len()
    rows = [
        *(
            (fabric, f"{role} switch" if role in ("management", "interconnect") else role, quantity)
            for fabric, role, quantity in counted.rows()
        ),
        ("", "module", design.modules.height),
        ("", "cable", design.cables.height),
        ("", "network rack", design.racks.filter(kind="network").height),
    ]
    return pl.DataFrame(rows, ["fabric", "item", column], orient="row")
