"""Links to other sites (DCI), on separate switches because few cages can power a coherent transceiver."""

import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import count
from railwright.model.catalog.model import Catalog
from railwright.model.design.model import Step
from railwright.model.spec.site import RemoteSite
from railwright.plan.context import PlanContext
from railwright.plan.parts import (
    NEVER,
    Block,
    Parts,
    combine,
    devices,
    fixed_port,
    grid,
    links,
    ordinal,
    pick,
    switch_port,
)

SITE_GBPS = 400


def reach_m(catalog: Catalog, part: str, site: RemoteSite) -> int:
    module = catalog.modules[part]
    return (module.amplified_reach_m or 0) if site.over == "dwdm" else module.reach_m


def _module_for(catalog: Catalog, site: RemoteSite) -> str:
    """Choose the coherent transceiver for a site. If none reaches, choose the closest; the design rules report it."""
    coherent = [
        part for part, module in catalog.modules.items() if module.amplified_reach_m and module.socket_gbps == SITE_GBPS
    ]
    return site.module or max(coherent, key=lambda part: min(reach_m(catalog, part, site), site.distance))


def interconnect(context: PlanContext, below: pl.DataFrame) -> Parts:
    sites, catalog, key = context.spec.interconnect.sites, context.catalog, "interconnect.switch"
    if not sites:
        return combine([])
    model = context.spec.interconnect.switch or context.architecture.interconnect_switch
    cages = context.cages(model, SITE_GBPS, key)
    if cages.mode.ports > 1:
        raise refuse(
            key,
            f"The {model} splits a cage for {SITE_GBPS}G, and a coherent transceiver needs a whole cage.",
            "Choose a 400G switch.",
        )
    # Coherent transceivers take the high-power cages. The link from each one to a leaf takes the next cage.
    step = max(2, catalog.cages[cages.kind].strong_every)
    rows = pl.concat(
        grid(link=max(site.links, site.grow_to, 2)).with_columns(
            stage=pl.when(pl.col("link") < site.links).then(1).otherwise(NEVER),
            site=pl.lit(site.name),
            module=pl.lit(_module_for(catalog, site)),
        )
        for site in sites
    ).with_columns(side=ordinal() % 2, turn=ordinal() // 2)
    if rows.height > (max_links := 2 * (cages.count // step)):
        raise refuse(
            "interconnect.sites",
            f"A pair of {model} holds {max_links} such links, not {rows.height}.",
            "Ask for fewer.",
        )
    leaves = below.filter(fabric="converged", role="leaf").sort(
        pl.col("serves").is_in(["nodes", "storage"]), "group", "side"
    )
    side, turn, port = pl.col("side"), pl.col("turn"), pl.format("port{}", pl.col("link") + 1)
    switch = pl.format("dci-001{}", pick("ab", side))
    common = {"fabric": "converged", "speed_gbps": SITE_GBPS, "stage": pl.col("stage")}
    leaf = switch_port(pick(leaves["device"], (turn + side) % 2), Block.INTERCONNECT, turn)
    inward = links(rows, leaf, switch_port(switch, Block.DOWN, turn * step + 1), kind="interconnect", **common)
    remote_port = fixed_port(pl.col("site"), port, port, cages.kind)
    handover = {"far_m": float(context.spec.border.distance), "module": pl.col("module")}
    outward = links(rows, switch_port(switch, Block.DOWN, turn * step), remote_port, kind="site", **handover, **common)
    height_ru = catalog.switches[model].height_ru
    place = {"site": "central", "side": side, "stage": 1, "as_group": switch}
    pair = devices(
        grid(side=2), device=switch, role="interconnect", fabric="converged", model=model, height_ru=height_ru, **place
    )
    remote_sites = devices(
        pl.DataFrame({"name": [site.name for site in sites]}), device=pl.col("name"), role="site", stage=1
    )
    working = f"{count(rows.height, 'link')} to {count(len(sites), 'site')}, and as many inward, on two {model}"
    return Parts(
        pl.concat([pair, remote_sites]),
        pl.concat([inward, outward]),
        (Step("converged", "Interconnect switches", working, "2"),),
    )
