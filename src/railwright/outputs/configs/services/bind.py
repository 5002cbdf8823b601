"""BIND's configuration and zones. Every server is a primary with the same files, so there is no transfer and no key."""

import polars as pl

from railwright.intent.dns import View
from railwright.model.spec.services import Services
from railwright.outputs.configs.services import TEMPLATES


def files(views: tuple[View, ...], domain: str, services: Services) -> dict[str, str]:
    zone_files: dict[str, str] = {}
    zones = {}
    for view in views:
        head = TEMPLATES.render("zone", view=view, domain=domain, serial=services.zone_serial)
        forward = view.records.select(zone=pl.lit(domain), line=pl.format("{} A {}\n", "name", "ip"))
        reverse = view.records.select("zone", line=pl.format(f"{{}} PTR {{}}.{domain}.\n", "pointer", "name"))
        bodies = pl.concat([forward, reverse]).group_by("zone", maintain_order=True).agg(pl.col("line").str.join(""))
        zone_files |= {f"zones/{view.name}/{zone}": f"$ORIGIN {zone}.\n{head}{body}" for zone, body in bodies.rows()}
        zones[view.name] = bodies["zone"].to_list()
    return {"named.conf": TEMPLATES.render("named.conf", views=views, zones=zones, services=services)} | zone_files
