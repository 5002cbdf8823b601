"""Links that are down: what has not been installed yet, and the part that dark links share."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from railwright.checks.cabling.observed_topology import PORT, ObservedTopology
from railwright.checks.results import MOST_LINES, Fault
from railwright.core.text import count, listed
from railwright.model.design.tables import ALL_SWITCH_ROLES, look_up


def absent(picture: ObservedTopology, links: pl.DataFrame, reporting: pl.Series) -> tuple[pl.DataFrame, list[Fault]]:
    """Devices of which there is no sign while their links are down. Returns `links` with those links' new state."""
    dark = pl.col("state") == "dark"
    if not links.select(dark.any()).item():
        return links, []
    design = picture.site.design
    ends = pl.concat(
        links.select("link", "state", device=f"{near}_device", peer=f"{far}_device", side=pl.lit(near))
        for near, far in ("ab", "ba")
    )
    signs = ends.group_by("device").agg(dark=dark.sum(), alive=(~pl.col("state").is_in(["dark", "unknown"])).any())
    signs = design.devices.select("device", "role", "rack").join(signs, on="device", maintain_order="left")
    signs = signs.with_columns(alive=pl.col("alive") | pl.col("device").is_in(reporting.implode()))
    empty_rack = (
        pl.col("rack").is_not_null() & ~pl.col("alive").any().over("rack") & (pl.col("dark").sum().over("rack") > 1)
    )
    gone = signs.with_columns(empty_rack=empty_rack).filter(
        pl.col("empty_rack") | (~pl.col("alive") & (pl.col("dark") > 1))
    )
    own = ends.join(gone, on="device", maintain_order="right_left")
    # A switch is missed only once there is something for it to serve.
    served = pl.col("peer").is_in(signs.filter("alive")["device"].implode()) & pl.col("side").eq("b")
    own = own.with_columns(dead=served.any().over("device") & pl.col("role").is_in(ALL_SWITCH_ROLES))
    own = own.with_columns(
        group=pl.when(pl.col("empty_rack") & ~pl.col("dead").any().over("rack"))
        .then("rack " + pl.col("rack"))
        .otherwise("device")
    )
    faults = []
    grouped = own.sort("dead", descending=True, maintain_order=True).unique("link", keep="first", maintain_order=True)
    for group, dead, names, devices, down in (
        grouped.group_by("group", "dead", maintain_order=True)
        .agg("link", pl.col("device").unique(maintain_order=True), dark.sum())
        .rows()
    ):
        seen = (f"{count(down, 'link')} to it down, and none up",)
        at = tuple((device, None) for device in devices)
        if dead:
            fix = "Check its power and its console, and that it has its configuration."
            faults.append(
                Fault(
                    "dead-switch",
                    "error",
                    f"{group} is dark on every link.",
                    fix,
                    tuple(names),
                    at,
                    seen,
                    0,
                    topic=group,
                )
            )
        else:
            message = f"There is no sign of {group}: it is not installed yet, or has no power."
            faults.append(
                Fault(
                    "not-installed",
                    "unknown",
                    message,
                    "Collect again once it is in.",
                    tuple(names),
                    at,
                    seen,
                    topic=group,
                )
            )
    state = grouped.select("link", now=pl.when("dead").then(pl.lit("dead")).otherwise(pl.lit("not installed")))
    return look_up(links, state, "link").with_columns(state=pl.coalesce("now", "state")).drop("now"), faults


def faults(picture: ObservedTopology, dark: pl.Series) -> Iterator[Fault]:
    """The largest sets of dark links that have a cage or a cable to themselves, and then the rest one by one."""
    if dark.is_empty():
        return
    site, is_dark = picture.site, pl.col("link").is_in(dark.implode())
    ends = look_up(site.ends.filter(is_dark), picture.ports.rename({"speed_gbps": "set_gbps"}), PORT)
    ends = look_up(ends, site.design.modules.select("device", "cage", "part"), ["device", "cage"])
    by_link = defaultdict(list)
    for row in ends.iter_rows(named=True):
        by_link[row["link"]].append(row)
    cages = (
        site.ends.drop_nulls("cage")
        .join(ends, on=["device", "cage"], how="semi")
        .group_by("device", "cage")
        .agg("link", is_dark.all().alias("all"))
    )
    paths = site.design.paths
    cables = (
        paths.join(paths.filter(is_dark), on="cable", how="semi")
        .group_by("cable")
        .agg("link", is_dark.all().alias("all"))
    )
    shared = defaultdict[tuple[str, ...], list[tuple[str | None, str]]](list)
    for *part, links, whole in [*cages.rows(), *((None, *row) for row in cables.rows())]:
        if whole and len(set(links)) > 1:
            shared[tuple(sorted(set(links)))].append((part[0], part[1]))
    left = set(dark)

    def rank(links: tuple[str, ...]) -> tuple[object, ...]:
        empty = any(
            row["module"] is False and (row["device"], row["cage"]) in shared[links]
            for link in links
            for row in by_link[link]
        )
        return not empty, -len(links), links

    for links in [*sorted(shared, key=rank), *((link,) for link in dark)]:
        if left.issuperset(links):
            left.difference_update(links)
            yield _fault(links, [row for link in links for row in by_link[link]], shared.get(links, []))


def _state(end: dict[str, Any]) -> str:
    empty = ", with no module" * (end["module"] is False)
    return f"{end['device']}:{end['port']} is {'up' if end['up'] else 'down'}{empty} ({end['file']})"


def _fault(links: tuple[str, ...], ends: list[dict[str, Any]], shared: list[tuple[str | None, str]]) -> Fault:
    def cage(end: dict[str, Any]) -> str:
        return f"{end['device']} cage {end['cage']}" if end["cage"] else f"{end['device']}:{end['port']}"

    def of(rule: str, message: str, fix: str, at: list[dict[str, Any]]) -> Fault:
        seen = tuple(_state(end) for end in ends if end["up"] is not None)
        return Fault(
            rule, "error", message, fix, links, tuple((end["device"], end["port"]) for end in at), seen[:MOST_LINES], 0
        )

    which = f"The link {links[0]} is" if len(links) == 1 else f"{count(len(links), 'link')} are"
    if empty := [end for end in ends if end["module"] is False]:
        parts = listed(dict.fromkeys(end["part"] or end["label"] or "it" for end in empty))
        return of(
            "dead-module",
            f"{which} dark: {listed(dict.fromkeys(map(cage, empty)), most=2)} sees no module.",
            f"Seat or replace {parts}.",
            empty,
        )
    if off := [end for end in ends if end["enabled"] is False]:
        return of(
            "dark-link",
            f"{which} dark: the port is shut down.",
            f"Enable it at {listed(dict.fromkeys(map(cage, off)), most=2)}.",
            off,
        )
    if slow := [end for end in ends if end["set_gbps"] and end["speed_gbps"] and end["set_gbps"] != end["speed_gbps"]]:
        message = f"{which} dark: {cage(slow[0])} is set to {slow[0]['set_gbps']:g}G, not {slow[0]['speed_gbps']}G."
        return of("dark-link", message, "Apply the cage's whole configuration again.", slow)
    if len(codes := {end["fec"] for end in ends if end["fec"] not in (None, "rs")}) > 1:
        message = f"{which} dark: the ends differ in FEC, with {listed(sorted(codes))}."
        return of("dark-link", message, "Set the same FEC at both ends.", ends)
    suspects = [end for end in ends if (end["device"], end["cage"]) in shared]
    if modules := list(dict.fromkeys(f"{end['part']} in {cage(end)}" for end in suspects if end["part"])):
        others = [cage(end) for end in suspects if end["role"] == "node"][:1]
        fix = f"Reseat, and then replace, the {modules[0]}" + "".join(
            f"; if that does not help, the {other}" for other in modules[1:2]
        )
        cages = listed(dict.fromkeys(map(cage, suspects)), "or")
        message = f"{which} dark, and they are all that {cages} carries: its module is likely dead."
        return of("dead-module", message, fix + "." + " After that, suspect the NIC." * bool(others), suspects)
    if cables := sorted(name for device, name in shared if device is None):
        return of(
            "dead-cable",
            f"{which} dark, and they are all that {listed(cables, 'or', 3)} carries.",
            "Plug it in at each end, or replace it.",
            suspects or ends,
        )
    label = next((end["label"] for end in ends if end["label"]), "its cable")
    fix = f"Check that {label} is in at both ends" + (
        ", clean it, and then swap it." if any(e["part"] for e in ends) else ", and then swap it."
    )
    return of("dark-link", f"{which} dark.", fix, ends)
