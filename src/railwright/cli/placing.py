"""`place`."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from railwright.api.reading import opened
from railwright.cli import summary
from railwright.cli.running import FAILED, Run
from railwright.core.errors import InputError, Problem, refuse
from railwright.core.text import count, listed, quoted, ranges
from railwright.model.design.model import Design
from railwright.model.spec.edit import add_tenants
from railwright.model.spec.read import NO_SINGLE_GPUS
from railwright.operate.diff.renumbering import ids_of_entries
from railwright.plan import tenant_placement
from railwright.plan.tenant_numbers import Ids

_MOST_RACKS_SHOWN = 12


def place(run: Run, source: Path, sizes: dict[str, int | None], add: str | None) -> None:
    asked = {unit: size for unit, size in sizes.items() if size is not None}
    if len(asked) > 1 or (add is not None and not asked):
        raise InputError(Problem("Give one size.", "Use one of --trays, --whole-racks and --gpus."))
    if add is not None and source.is_dir():
        raise refuse("--add", "A tenant is added to a cluster.yaml, not to a build folder.", "Name that file.")
    design = opened(source, run.progress)
    if design.imported:
        raise InputError(Problem("A wire map has no tenants.", "Name a planned design.", file=str(source)))
    held = design.holdings.filter(pl.col("tenant") == (add or ""))
    chosen, lack = _chosen(design, held, *next(iter(asked.items()))) if asked else ([], None)
    rows = design.holdings[chosen]
    entries, nodes_of_entries = _entries(design, rows)
    ids = ids_of_entries(design, add or "", nodes_of_entries) if entries else []
    lines = [_spelled("new" if add is None else add, *pair) for pair in zip(entries, ids, strict=True)]
    if add is not None and entries:
        add_tenants(source, lines, lambda draft: _accept(run, draft, source))
    # What is left is shown as it is with the proposal taken.
    left = replace(
        design,
        holdings=design.holdings.with_columns(
            tenant=pl.when(pl.col("node").is_in(chosen)).then(pl.lit("")).otherwise("tenant")
        ),
    )
    spread = {"nvlink_domains": "nvlink_domain", "leaf_groups": "leaves", "pods": "pod"}
    proposal: dict[str, Any] = {"entries": entries, "nodes": rows["device"].to_list()} | {
        key: pl.concat([rows, held])[column].n_unique() for key, column in spread.items()
    }
    if ids:
        local_ids: dict[str, set[int]] = defaultdict(set)
        for entry_ids in ids:
            for scope, numbers in entry_ids.local.items():
                local_ids[scope].update(numbers)
        proposal |= {"id": ids[0].id, "local_ids": {scope: sorted(numbers) for scope, numbers in local_ids.items()}}
    stock, run.status = _stock(left), FAILED if lack else 0
    if run.as_json:
        answer = {"ok": not lack, "proposal": proposal if entries else None, "added": add is not None and bool(entries)}
        run.show_json(answer | summary.about(design) | {"unsold": stock, "notes": [lack] if lack else []})
        return
    word, parts = design.platform.node, list[Any]()
    if entries:
        where = (
            f"{count(proposal['nvlink_domains'], 'NVLink domain')} and {count(proposal['leaf_groups'], 'group')} of "
            "leaves"
        )
        done = (
            f"Added to {source}; `diff` gives the steps."
            if add is not None
            else "`--add NAME` writes this into cluster.yaml."
        )
        parts += [
            f"{count(rows.height, word)}{f'; with the {held.height:,} held already' * bool(held.height)}, in {where}:",
            "",
            "tenants:",
            *(f"  - {line}" for line in lines),
            "",
            done,
            "",
        ]
    run.show(
        *([lack, ""] if lack else []),
        *parts,
        summary.labelled(_stock_rows(stock, word, "Then unsold" if entries else "Unsold")),
    )


def _chosen(design: Design, held: pl.DataFrame, unit: str, size: int) -> tuple[list[int], str | None]:
    """The nodes, or why there are none."""
    platform = design.platform
    if unit == "gpus":
        if size % platform.gpus_per_node:
            raise refuse("--gpus", NO_SINGLE_GPUS, f"Ask for a multiple of {platform.gpus_per_node}.")
        unit, size = "trays", size // platform.gpus_per_node
    free = tenant_placement.whole_racks(design) if unit == "racks" else tenant_placement.rooms(design)
    each, noun = (platform.nodes_per_rack, "whole rack") if unit == "racks" else (1, platform.node)
    if (there := sum(len(room.nodes) for room in free) // each) < size:
        return [], f"There is no room for {count(size, noun)}: {there:,} can still be sold."
    return sorted(tenant_placement.beside(held, design, free, size * each)), None


def _entries(design: Design, rows: pl.DataFrame) -> tuple[list[dict[str, str]], list[list[int]]]:
    """One for each set of trays, and the nodes of each."""
    by_rack = rows.group_by("rack_number", maintain_order=True).agg(pl.col("tray").sort(), pl.col("node").sort())
    entries, nodes = [], []
    for trays, racks, nodes_by_rack in by_rack.group_by("tray", maintain_order=True).agg("rack_number", "node").rows():
        nodes.append([node for in_rack in nodes_by_rack for node in in_rack])
        entries.append(
            {"racks": ranges(racks)} | ({"trays": ranges(trays)} if len(trays) < design.platform.nodes_per_rack else {})
        )
    return entries, nodes


def _spelled(name: str, entry: dict[str, str], ids: Ids) -> str:
    plain = name.isascii() and name.replace("-", "").isalnum() and name[0].isalpha() and name.lower() != "null"
    numbers = "".join(f", {key}: [{value}]" for key, value in entry.items())
    return f"{{name: {name if plain else json.dumps(name, ensure_ascii=False)}{numbers}, {ids.as_yaml()}}}"


def _accept(run: Run, draft: Path, source: Path) -> None:
    try:
        opened(draft, run.progress)
    except InputError as error:
        raise InputError(
            *(
                Problem(f"Nothing was added to {quoted(source.name)}. {one.message}", one.fix, "--add")
                for one in error.problems
            )
        ) from None


def _stock(design: Design) -> dict[str, Any]:
    free, whole = tenant_placement.unsold(design), tenant_placement.whole_racks(design)
    parts = free.filter(~pl.col("node").is_in([node for room in whole for node in room.nodes]))
    parts = parts.group_by("rack_number", "rack", maintain_order=True).agg("tray")
    return {
        "nodes": free.height,
        "gpus": free.height * design.platform.gpus_per_node,
        "whole_racks": design.holdings["rack_number"].gather([room.nodes[0] for room in whole]).to_list(),
        "part_racks": [{"rack": number, "name": name, "trays": sorted(trays)} for number, name, trays in parts.rows()],
        "most_in_one_domain": max((len(room.nodes) for room in tenant_placement.rooms(design)), default=0),
    }


def _stock_rows(stock: dict[str, Any], word: str, title: str) -> list[tuple[str, str]]:
    whole, parts = stock["whole_racks"], stock["part_racks"]
    in_part = (f"{part['name']} ({ranges(part['trays'])})" for part in parts)
    return [
        (title, f"{count(stock['nodes'], word)}, {count(stock['gpus'], 'GPU')}"),
        ("Whole racks", f"{len(whole):,}: {ranges(whole)}" if whole else "none"),
        ("Parts of racks", listed(in_part, most=_MOST_RACKS_SHOWN) or "none"),
        ("In one domain", f"up to {count(stock['most_in_one_domain'], word)}"),
    ]
