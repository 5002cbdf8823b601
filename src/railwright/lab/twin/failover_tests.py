"""The twin's programme: all that must hold once it is up, then failures, each with its recovery."""

from collections.abc import Iterator

import polars as pl

from railwright.lab.twin.lab import Lab, linux_name
from railwright.lab.twin.part import Part, own_end
from railwright.lab.twin.routing import Routing
from railwright.lab.twin.steps import Step
from railwright.lab.twin.traffic import Traffic

CHECKS = {
    "sessions": "BGP session",
    "ecmp": "route",
    "host-routes": "route",
    "rails": "probe",
    "planes": "probe",
    "mtu": "probe",
    "tenants": "probe",
    "within-vrfs": "probe",
    "between-vrfs": "probe",
    "boot": "node",
    "bmcs": "probe",
    "failures": "probe",
    "recovery": "observation",
}
"""Each with what it counts."""


def programme(part: Part, lab: Lab, every_failure: bool) -> list[Step]:
    routing, traffic = Routing(part, lab), Traffic(part, lab)
    whole = routing.islands(())
    steps = [
        Step("Waiting for BGP", [*routing.sessions("sessions"), *routing.widths("ecmp")]),
        Step(
            "Sending traffic",
            [
                *traffic.own_ports(),
                *traffic.rails("rails", whole),
                *traffic.within_vrfs("within-vrfs"),
                *traffic.bmcs("bmcs"),
                *routing.full_frames(),
                *traffic.full_packets(),
                *traffic.planes(),
                *traffic.tenants(),
                *traffic.between_vrfs(),
            ],
        ),
        Step("Booting nodes", list(traffic.boots())),
    ]
    again = [*routing.sessions("recovery"), *routing.widths("recovery"), *traffic.rails("recovery", whole)]
    again += [*traffic.within_vrfs("recovery"), *traffic.bmcs("recovery")]
    for title, links, only_bmcs in _failures(part, every_failure):
        lost = set(links["link"])
        expected = list(traffic.bmcs("bmcs" if only_bmcs else "failures"))
        if not only_bmcs:
            expected += [
                *traffic.rails("failures", routing.islands(lost), lost),
                *traffic.within_vrfs("failures", lost),
            ]
        # A host's own port stays up, as it would with its leaf dead, and so keeps its routes.
        ends = links.select(box=own_end("device"), port=own_end("port"))
        down = [(box, linux_name(port)) for box, port in ends.rows()]
        if expected:
            steps += [Step(f"With {title} down", expected, down), Step(f"With {title} back", again)]
    if "oob" in part.fabrics and len(part.fabrics) == 1:
        steps[1].title = "Sending traffic, with no data fabric"
    return [step for step in steps if step.expected]


def _failures(part: Part, every: bool) -> Iterator[tuple[str, pl.DataFrame, bool]]:
    """Each one's links, and whether only the BMCs are to outlast it."""

    def at(switches: pl.Series) -> pl.DataFrame:
        return part.links.filter(pl.any_horizontal(pl.col("a_device", "b_device").is_in(switches.implode())))

    def some(rows: pl.DataFrame, *kinds: str) -> pl.DataFrame:
        return rows if every else rows.unique(kinds, keep="first", maintain_order=True)

    to_nodes = part.links.filter(pl.lit(every), kind="node")
    for link in (*some(part.between_switches, "fabric")["link"], *to_nodes["link"]):
        yield f"the link {link}", part.links.filter(link=link), False
    for name in some(part.switches.filter(pl.col("role") != "management"), "fabric", "role")["device"]:
        yield name, at(pl.Series([name])), False
    if (planes := part.switches["plane"].drop_nulls().unique().sort()).len() > 1:
        yield f"plane {planes[0]}", at(part.switches.filter(plane=planes[0])["device"]), False
    if "oob" in part.fabrics and len(part.fabrics) > 1:
        yield "the data fabrics", at(part.switches.filter(pl.col("fabric") != "oob")["device"]), True
