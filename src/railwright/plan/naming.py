"""The site's own names. Planning works with the default ones; they are replaced, and checked, at the final size."""

from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase

import polars as pl

from railwright.core.errors import Problem, refuse
from railwright.core.sheets import refuse_all
from railwright.core.templates import FIELD
from railwright.core.text import quoted
from railwright.core.units import ceil_div
from railwright.model.design.segments import with_panel_ends
from railwright.model.design.tables import at_end, look_up, nvlink_domain, socket_letter
from railwright.plan.context import PlanContext
from railwright.plan.parts import Parts, ordinal

HOST_NAME = r"^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$"
_RACK_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$"
_HOST_RULE = "A host name has up to 63 letters, digits and inner hyphens, and is not all digits."
_PLACE = ("hall", "row", "row_letter", "position", "su", "rack_in_su")


def _filled(template: str, rows: pl.DataFrame, key: str, blank: bool = False) -> pl.Series:
    """`rows` has a column for each field. One that is empty is refused, unless it may be `blank`."""
    text, pieces = FIELD.split(template), []
    for before, name, padding in zip(text[0::3], text[1::3], text[2::3], strict=False):
        if not blank and (lacking := rows.filter(pl.col(name).is_null())["name"]).len():
            raise refuse(
                key, f"{lacking[0]} has no {name}.", f"Leave {{{name}}} out, or give such ones a template of their own."
            )
        pieces += [pl.lit(before), pl.col(name).cast(pl.String).str.pad_start(int(padding or 0), "0").fill_null("")]
    return rows.with_columns(filled=pl.concat_str(*pieces, pl.lit(text[-1])))["filled"]


def _collisions(rows: pl.DataFrame, column: str, what: str) -> Iterator[Problem]:
    """One for each `key` at fault. Letter case makes no difference to DNS, nor to some file systems."""
    alike = rows.with_columns(folded=pl.col(column).str.to_lowercase()).filter(pl.col("folded").is_duplicated())
    pairs = alike.group_by("folded", maintain_order=True).agg(
        pl.col(column).first(), pl.col("name").head(2), pl.col("key").max()
    )
    for _, given, (one, other), key in pairs.unique("key", keep="first", maintain_order=True).rows():
        yield Problem(
            f"The {what} {one} and {other} would both be {quoted(given)}.",
            "Add a field that tells them apart.",
            key or "naming",
        )


def _misspelt(rows: pl.DataFrame, column: str, valid: pl.Expr, rule: str) -> Iterator[Problem]:
    for name, given, key in (
        rows.filter(~valid).unique("key", keep="first", maintain_order=True).select("name", column, "key").rows()
    ):
        yield Problem(f"{name} would be called {quoted(given)}.", rule, key or "naming")


def _racks(brief: PlanContext, floor: pl.DataFrame) -> pl.DataFrame:
    """The floor with its new `rack`, the old as `name`, and the fields that templates may use."""
    per_unit = ceil_div(brief.pairing.unit_nodes, brief.platform.nodes_per_rack)
    letters = [a + b for a in ("", *ascii_uppercase) for b in ascii_uppercase]
    rows = floor.with_columns(
        name="rack",
        cluster=pl.lit(brief.spec.name),
        row_letter=pl.col("row").replace_strict(dict(enumerate(letters, 1)), default=None),
        su=pl.col("near") // per_unit + 1,
        rack_in_su=pl.when(kind="gpu").then(pl.col("near") % per_unit + 1),
        # Default names sort as they were opened, once they are padded alike.
        number=pl.struct(pl.col("near").is_null(), pl.col("rack").str.len_chars(), pl.col("rack").alias("text"))
        .rank("ordinal")
        .over("kind"),
        key=pl.lit(None, pl.String),
    )
    for kind, template in brief.spec.naming.racks.items():
        rows = _renamed(
            rows, (rows["kind"] == kind) & rows["given_name"].is_null(), "rack", template, f"naming.racks.{kind}"
        )
    from_sheet = pl.col("given_name").is_not_null()
    rows = rows.with_columns(
        rack=pl.coalesce("given_name", "rack"), key=pl.when(from_sheet).then(pl.lit("floor.positions")).otherwise("key")
    )
    rule = "A rack's name has up to 40 letters, digits, points, hyphens and underscores."
    refuse_all(
        [*_misspelt(rows, "rack", pl.col("rack").str.contains(_RACK_NAME), rule), *_collisions(rows, "rack", "racks")]
    )
    return rows


def _renamed(rows: pl.DataFrame, chosen: pl.Series, column: str, template: str, key: str) -> pl.DataFrame:
    places = chosen.arg_true()
    return rows.with_columns(
        rows[column].clone().scatter(places, _filled(template, rows.filter(chosen), key)),
        rows["key"].clone().scatter(places, key),
    )


def with_site_names(brief: PlanContext, parts: Parts, floor: pl.DataFrame) -> tuple[Parts, pl.DataFrame]:
    racks = _racks(brief, floor)
    rows = look_up(parts.devices, racks.select(*_PLACE, "key", new_rack="rack", rack="name"), "rack")
    # A default name that starts with its rack's follows that rack.
    follows = pl.col("device").str.starts_with(pl.col("rack") + "-")
    rows = rows.with_columns(
        was="device",
        name="device",
        cluster=pl.lit(brief.spec.name),
        device=pl.when(follows)
        .then(pl.col("new_rack") + pl.col("device").str.strip_prefix(pl.col("rack")))
        .otherwise("device"),
        key=pl.when(follows).then("key").when(role="site").then(pl.lit("interconnect.sites")),
        number=pl.coalesce("tray", ordinal("rack", "role", "fabric") + 1),
        index=ordinal("role", "fabric", "plane") + 1,
        rack="new_rack",
    )
    templates = brief.spec.naming.devices
    tier = pl.concat_str("fabric", "role", separator="-")
    own = rows.select(pl.when(tier.is_in(list(templates))).then(tier).otherwise("role")).to_series()
    for word, template in templates.items():
        rows = _renamed(rows, own == word, "device", template, f"naming.devices.{word}")
    valid = pl.col("device").str.contains(HOST_NAME) & ~pl.col("device").str.contains(r"^\d+$")
    refuse_all([*_misspelt(rows, "device", valid, _HOST_RULE), *_collisions(rows, "device", "devices")])
    rows = rows.with_columns(
        nvlink_domain=pl.when(pl.col("nvlink_domain").is_not_null()).then(nvlink_domain(brief.platform))
    )
    links = parts.links
    if not rows["device"].equals(rows["was"]):
        links = links.with_columns(pl.col("a_device", "b_device").replace_strict(rows["was"], rows["device"]))
    return replace(parts, devices=rows.select(parts.devices.columns), links=links), racks.select(floor.columns)


def site_labels(brief: PlanContext, devices: pl.DataFrame, links: pl.DataFrame, paths: pl.DataFrame) -> pl.DataFrame:
    """Each cable's default label as `name`, and its new one as `cable`. Fields describe its first link, from end A."""
    own = ("device", "cage", "socket")
    about = links.select("link", "fabric", "plane", "rail", *(f"{side}_{column}" for side in "ab" for column in own))
    rows = with_panel_ends(look_up(paths.unique("cable", keep="first", maintain_order=True), about, "link"))
    for side in "ab":
        rows = look_up(rows, at_end(side, devices, "device", "rack", "ru"), f"{side}_device")
    rows = rows.select(
        "fabric",
        "plane",
        "rail",
        *(pl.col(f"a_{column}").alias(column) for column in ("device", "cage", "rack", "ru")),
        *(pl.col(f"b_{column}").alias(f"far_{column}") for column in ("device", "cage", "rack", "ru")),
        socket=socket_letter(pl.col("a_socket")),
        name="cable",
        cluster=pl.lit(brief.spec.name),
        number=ordinal() + 1,
        key=pl.lit("naming.cables"),
    )
    rows = rows.with_columns(
        cable=_filled(brief.spec.naming.cables or "{name}", rows, "naming.cables", blank=True).str.strip_chars()
    )
    valid = pl.col("cable").str.len_chars().is_between(1, 80)
    refuse_all(
        [*_misspelt(rows, "cable", valid, "A label has 1 to 80 characters."), *_collisions(rows, "cable", "cables")]
    )
    return rows.select("name", "cable")
