"""From a wire map to a Design. What the map does not say stays empty, or is marked in `inferred`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from railwright.core.errors import Problem, refuse
from railwright.core.findings import Finding
from railwright.core.progress import Progress, silent
from railwright.core.sheets import printable, refuse_all
from railwright.core.text import count, listed, pattern_regex, quoted
from railwright.model.catalog.model import Catalog
from railwright.model.design.model import Basis, Design, assembled
from railwright.model.design.tables import ALL_SWITCH_ROLES, FABRICS, gpus_of, look_up, nvlink_domain
from railwright.model.spec.model import Spec
from railwright.model.spec.site import OTHER_ROLES, ROLES
from railwright.plan.importers.fabrics import oriented, with_fabrics
from railwright.plan.importers.formats import WireMap, read_wire_map
from railwright.plan.importers.roles import with_roles

_CAGE_IN_PORT = r"(?i)^(?:swp(\d+)(?:s\d+)?|sw(\d+)p\d|1/(\d+)/\d)$"
_MEDIA = {
    "aec": "aec",
    "aoc": "aoc",
    "acc": "acc|active copper",
    "dac": "dac|twinax",
    "mmf": "mmf|om[345]|multi.?mode",
    "smf": "smf|os[12]|single.?mode",
    "cat": "cat ?[5-8]|^cat$|rj.?45",
}
_OF_DEVICE = ("rack", "ru", "role", "model")


def imported(spec: Spec, catalog: Catalog, path: Path, progress: Progress = silent) -> Design:
    progress("Reading the wire map")
    wires = read_wire_map(path, spec.corrections.columns)
    links, mirrored = _each_once(wires)
    devices, disputed = _devices(wires, links)
    links = links.drop(f"{side}_{name}" for side in "ab" for name in _OF_DEVICE)
    devices = _corrected(devices, spec.corrections.devices, [pl.col("device")], "devices")
    ends = [pl.concat_str(f"{side}_device", f"{side}_port", separator=":") for side in "ab"]
    links = _corrected(links, spec.corrections.links, ends, "links")
    is_cord = pl.any_horizontal(pl.col("a_port", "b_port").str.to_lowercase() == "console")
    cords, links = links.filter(is_cord), links.filter(~is_cord)

    progress("Inferring roles, planes and rails")
    devices, links = with_roles(
        _noting_gaps(devices, "role", "fabric", "plane"), _noting_gaps(links, "fabric", "plane", "rail")
    )
    devices, links = with_fabrics(devices, oriented(links, devices))
    devices, links = _marked(devices, "role", "fabric", "plane"), _marked(links, "fabric", "plane", "rail")
    tables = _tables(Basis(spec, catalog), devices, links, cords, _of_others(devices, disputed))
    return assembled(
        spec, catalog, tables, (), tuple(_remarks(wires, mirrored, disputed, _disputed_cages(tables["links"])))
    )


def _each_once(wires: WireMap) -> tuple[pl.DataFrame, int]:
    """The links, and how many were listed again from their other end. Any other port used twice is refused."""
    spellings = pl.concat([wires.links["a_device"], wires.links["b_device"]]).unique(maintain_order=True)
    usual = (
        spellings.to_frame("name").select(pl.col("name").first().over(pl.col("name").str.to_lowercase())).to_series()
    )
    links = wires.links.with_columns(pl.col("a_device", "b_device").replace_strict(spellings, usual)).with_row_index(
        "turn"
    )
    links = links.with_columns(
        pl.concat_str(
            f"{side}_device",
            pl.col(f"{side}_port").str.to_lowercase().str.replace(r"^swp0+(\d)", "swp$1"),
            separator="\n",
        ).alias(f"{side}_key")
        for side in "ab"
    )
    earlier = links.select(a_key="b_key", b_key="a_key", earlier="turn").unique(["a_key", "b_key"], keep="first")
    links = look_up(links, earlier, ["a_key", "b_key"]).filter(~(pl.col("earlier") < pl.col("turn")).fill_null(False))
    ends = pl.concat(
        links.select("tab", "line", "turn", key=f"{s}_key", device=f"{s}_device", port=f"{s}_port") for s in "ab"
    )
    # A cage is either whole or split, so swp1 clashes with swp1s0.
    whole = pl.col("key").str.replace(r"(\nswp\d+)s\d+$", "$1")
    ends = ends.with_columns(key=pl.when(whole.is_in(ends["key"].implode())).then(whole).otherwise("key"))
    twice = ends.filter(pl.col("key").is_duplicated()).sort("turn", maintain_order=True)

    def problems() -> Iterator[Problem]:
        for _, uses in twice.group_by("key", maintain_order=True):
            first, *others = uses.to_dicts()
            message = f"{first['device']}:{first['port']} is used on {listed(map(wires.cite, [first, *others]))}."
            yield wires.problem(others[0], message, "A port takes one link: correct one of them.")

    refuse_all(problems())
    fabric = pl.col("fabric").str.to_lowercase().replace("out-of-band", "oob")
    known = links.with_columns(fabric=pl.when(fabric.is_in(FABRICS)).then(fabric))
    return known.drop("a_key", "b_key", "earlier", "turn"), wires.links.height - links.height


def _devices(wires: WireMap, links: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """With what the file states about each; and the names of those for which it states two racks or units."""
    ends = pl.concat(
        links.select(pl.col(f"{side}_{name}").alias(name) for name in ("device", *_OF_DEVICE)) for side in "ab"
    )
    role = pl.col("role").str.to_lowercase()
    ends = ends.unique(maintain_order=True).with_columns(role=pl.when(role.is_in([*ROLES, *OTHER_ROLES])).then(role))
    stated = ends.group_by("device", maintain_order=True).agg(
        *(
            pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(pl.col(name).drop_nulls().first()).alias(name)
            for name in _OF_DEVICE
        ),
        disputed=pl.any_horizontal(pl.col("rack", "ru").drop_nulls().n_unique() > 1),
    )
    schema = dict.fromkeys(("device", "os", "function"), pl.String)
    declared = pl.DataFrame(
        [(name, about.get("os"), about.get("function")) for name, about in wires.devices.items()], schema, orient="row"
    )
    declared = declared.with_columns(printable(pl.col("device"))).unique("device", maintain_order=True)
    devices = stated.join(declared, on="device", how="full", coalesce=True, maintain_order="left_right")
    return devices.with_columns(fabric=pl.lit(None, pl.String), plane=pl.lit(None, pl.Int64)), stated.filter(
        "disputed"
    )["device"]


def _corrected(
    rows: pl.DataFrame, corrections: Mapping[str, BaseModel], names: list[pl.Expr], section: str
) -> pl.DataFrame:
    for pattern, correction in corrections.items():
        chosen = rows.select(pl.any_horizontal(name.str.contains(pattern_regex(pattern)) for name in names)).to_series()
        if not chosen.any():
            example = rows.select(names[0]).item(0, 0)
            raise refuse(
                f"corrections.{section}.{pattern}",
                "This matches nothing in the wire map.",
                f"Write it like {quoted(example)}.",
            )
        for key, value in correction:
            if value is not None:
                column, value = ("speed_gbps", round(value)) if key == "speed" else (key, value)
                rows = rows.with_columns(
                    pl.when(chosen).then(pl.lit(value, rows.schema[column])).otherwise(column).alias(column)
                )
    return rows


def _noting_gaps(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return rows.with_columns(pl.col(*columns).is_null().name.prefix("no_"))


def _marked(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    filled = (pl.when(pl.col(f"no_{name}"), pl.col(name).is_not_null()).then(pl.lit(name)) for name in columns)
    return rows.with_columns(inferred=pl.concat_str(filled, separator=" ", ignore_nulls=True).replace("", None))


def _of_others(devices: pl.DataFrame, disputed: pl.Series) -> pl.Series:
    """Equipment that others supply has no rack. That tells nothing of a switch or a node, or where none has one."""
    ours = pl.col("role").is_in([*ALL_SWITCH_ROLES, "node"]) | pl.col("device").is_in(disputed.implode())
    rack = pl.col("rack")
    return devices.filter(rack.is_null() & rack.is_not_null().any() & ~ours.fill_null(False))["device"]


def _tables(
    basis: Basis, devices: pl.DataFrame, links: pl.DataFrame, cords: pl.DataFrame, of_others: pl.Series
) -> dict[str, pl.DataFrame]:
    heights = {model: switch.height_ru for model, switch in basis.catalog.switches.items()}
    # An InfiniBand switch runs one system only, which says what port a subnet manager's number stands for.
    systems = {model: one.os for model, one in basis.catalog.switches.items() if one.protocol == "infiniband"}
    devices = devices.with_columns(
        height_ru=pl.col("model").replace_strict(heights, default=None),
        os=pl.coalesce("os", pl.col("model").replace_strict(systems, default=None)),
    )
    gpus = pl.DataFrame()
    if basis.spec.platform:
        devices = devices.with_columns(nvlink_domain=pl.when(role="node").then(nvlink_domain(basis.platform)))
        gpus = gpus_of(basis.platform, devices.filter(role="node"))
    link, described = (
        pl.concat_str("a_device", "a_port", separator=":"),
        pl.any_horizontal(pl.col("length_m", "medium", "part").is_not_null()),
    )
    medium = pl.coalesce(
        pl.when(pl.col("medium").str.contains(f"(?i){words}")).then(pl.lit(name)) for name, words in _MEDIA.items()
    )
    # A cable that is described but has no label goes by its link.
    labelled = {"link": link, "cable": pl.coalesce("cable", pl.when(described).then(link)), "medium": medium}
    links = links.with_columns(
        *(pl.coalesce(f"{s}_cage", _cage_in(f"{s}_port")).alias(f"{s}_cage") for s in "ab"),
        usable_gbps="speed_gbps",
        **labelled,
    )
    served = pl.col("a_port").str.to_lowercase() == "console"
    cords = cords.with_columns(
        **labelled,
        **{
            name: pl.when(served).then(f"{one}_{own}").otherwise(f"{other}_{own}")
            for name, own, (one, other) in (
                ("device", "device", "ab"),
                ("server", "device", "ba"),
                ("port", "port", "ba"),
            )
        },
    )
    # Where the cage is unknown, the port's name stands in for it, so that the module is not lost.
    cages = pl.concat(
        links.drop_nulls(f"{s}_module").select(
            "fabric", device=f"{s}_device", cage=pl.coalesce(f"{s}_cage", f"{s}_port"), module=f"{s}_module"
        )
        for s in "ab"
    ).unique(["device", "cage"], keep="first", maintain_order=True)
    about = ("cable", "part", "medium", "length_m", "fabric")
    return {
        "racks": devices.select("rack").drop_nulls().unique(maintain_order=True),
        "devices": devices,
        "gpus": gpus,
        "links": links,
        "cables": pl.concat([links.select(about), cords.select(about)])
        .drop_nulls("cable")
        .unique("cable", keep="first", maintain_order=True),
        "paths": links.drop_nulls("cable").with_columns(position=1),
        "cages": cages,
        "modules": cages.filter(~pl.col("device").is_in(of_others.implode())).with_columns(part="module"),
        "consoles": cords,
    }


def _cage_in(port: str) -> pl.Expr:
    return pl.when(pl.col(port).str.contains(_CAGE_IN_PORT)).then(pl.col(port).str.replace(_CAGE_IN_PORT, "$1$2$3"))


def _disputed_cages(links: pl.DataFrame) -> pl.Series:
    """The links in cages that are given two different modules."""
    ends = pl.concat(
        links.select("link", **{c: f"{s}_{c}" for c in ("device", "cage", "module")}) for s in "ab"
    ).drop_nulls()
    several = ends.drop("link").unique().group_by("device", "cage").len().filter(pl.col("len") > 1)
    return ends.join(several, on=["device", "cage"], how="semi", maintain_order="left")["link"]


def _remarks(wires: WireMap, mirrored: int, disputed: pl.Series, two_modules: pl.Series) -> Iterator[Finding]:
    if wires.skipped_tabs:
        message = (
            f"These tabs are hidden or lack the headings, and were not read: {listed(map(quoted, wires.skipped_tabs))}."
        )
        yield Finding("wiremap-skipped", "info", (), message, "Nothing to do, unless they hold links.", "tabs")
    if two_modules.len():
        message = f"One cage is given different modules by {listed(two_modules, most=4)}; the first is kept."
        yield Finding("wiremap-conflict", "warning", tuple(two_modules), message, "Correct the wire map.", "modules")
    if wires.not_cables:
        message = f"{listed(wires.not_cables, most=4)}: the far end is a word such as `outbound`, so there is no cable."
        yield Finding("wiremap-skipped", "info", (), message, "Nothing to do, unless it is a link.", "words")
    if mirrored:
        message = f"{count(mirrored, 'link')} listed from both ends count once."
        yield Finding("wiremap-skipped", "info", (), message, "Nothing.", "mirrored")
    if disputed.len():
        message = (
            f"The wire map puts {listed(disputed, most=4)} in more than one rack or unit, so that is left unknown."
        )
        yield Finding(
            "wiremap-conflict",
            "warning",
            tuple(disputed),
            message,
            "Correct it, or set `corrections.devices`.",
            "places",
        )
