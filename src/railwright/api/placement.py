"""Placing a tenant on unsold nodes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from railwright.api.arguments import check_range
from railwright.api.designs import Source, load
from railwright.api.results import Json, as_json, name_and_revision
from railwright.core.errors import ArgumentProblem, InputError, Problem, refuse_argument
from railwright.core.progress import Progress, silent
from railwright.core.text import count, quoted, ranges
from railwright.model.design.model import Design
from railwright.model.spec.edit import add_tenants
from railwright.model.spec.read import NO_SINGLE_GPUS
from railwright.operate.diff.renumbering import ids_of_entries
from railwright.plan import tenant_placement
from railwright.plan.tenant_numbers import Ids


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a tenant fits. Public: `ok`, `proposal`, `added`, `unsold` and `notes`, each as in the JSON."""

    design: Design
    unsold: Json
    """What can still be sold, once the proposal is taken."""
    proposal: Json | None = None
    added: bool = False
    notes: tuple[str, ...] = ()
    """Why there is no room, if there is none."""
    yaml_entries: tuple[str, ...] = ()
    """The proposal as entries of `tenants`."""
    nodes_held: int = 0
    """How many nodes the tenant held already."""

    @property
    def ok(self) -> bool:
        return not self.notes

    def as_dict(self) -> Json:
        answer = {"ok": self.ok, "proposal": self.proposal, "added": self.added, **name_and_revision(self.design)}
        return as_json(answer | {"unsold": self.unsold, "notes": self.notes})


def place(
    design: Source,
    *,
    trays: int | None = None,
    whole_racks: int | None = None,
    gpus: int | None = None,
    add: str | None = None,
    progress: Progress = silent,
) -> Placement:
    """Proposes where a tenant fits best, and shows what can still be sold.

    Give its size as one of `trays` (or servers), `whole_racks` and `gpus`; without one, only the unsold nodes are
    shown. `add` is a tenant's name, under which the proposal is written into the cluster.yaml that `design` names.
    """
    sizes = {"trays": trays, "whole_racks": whole_racks, "gpus": gpus}
    for name, size in sizes.items():
        check_range(name, size, 1)
    given = [size for size in sizes.values() if size is not None]
    if len(given) > 1 or (add is not None and not given):
        raise refuse_argument("", "Give one size.", "Use one of `trays`, `whole_racks` and `gpus`.")
    path = None if isinstance(design, Design) else Path(design)
    if add is not None and (path is None or path.is_dir()):
        raise refuse_argument(
            "add", "A tenant is added to a cluster.yaml, not to a build folder or a loaded design.", "Name that file."
        )
    design = load(design, progress=progress)
    if design.imported:
        raise InputError(Problem("A wire map has no tenants.", "Name a planned design.", file=str(path or "")))
    if not given:
        return Placement(design, _unsold(design))

    platform, wanted = design.platform, given[0]
    if gpus is not None:
        if gpus % platform.gpus_per_node:
            raise refuse_argument("gpus", NO_SINGLE_GPUS, f"Ask for a multiple of {platform.gpus_per_node}.")
        wanted = gpus // platform.gpus_per_node
    if whole_racks is None:
        blocks, nodes_each, noun = tenant_placement.free_blocks(design), 1, str(platform.node)
    else:
        blocks, nodes_each, noun = tenant_placement.whole_racks(design), platform.nodes_per_rack, "whole rack"
    if (available := sum(len(block.nodes) for block in blocks) // nodes_each) < wanted:
        shortage = f"There is no room for {count(wanted, noun)}: {available:,} can still be sold."
        return Placement(design, _unsold(design), notes=(shortage,))

    held = design.holdings.filter(pl.col("tenant") == (add or ""))
    nodes = sorted(tenant_placement.beside(held, design, blocks, wanted * nodes_each))
    placement = _placement(design, nodes, held, add)
    if add is not None and path is not None:
        add_tenants(path, list(placement.yaml_entries), lambda draft: _refuse_unplannable(draft, path, progress))
    return placement


def _placement(design: Design, nodes: list[int], held: pl.DataFrame, tenant: str | None) -> Placement:
    chosen = design.holdings[nodes]
    entries, nodes_of_entries = _entries(design, chosen)
    ids = ids_of_entries(design, tenant or "", nodes_of_entries)
    all_nodes = pl.concat([chosen, held])
    proposal = {
        "entries": entries,
        "nodes": chosen["device"].to_list(),
        "nvlink_domains": all_nodes["nvlink_domain"].n_unique(),
        "leaf_groups": all_nodes["leaves"].n_unique(),
        "pods": all_nodes["pod"].n_unique(),
        "id": ids[0].id,
        "local_ids": _local_ids(ids),
    }
    taken = pl.when(pl.col("node").is_in(nodes)).then(pl.lit("")).otherwise("tenant")
    name = "new" if tenant is None else tenant
    return Placement(
        design,
        _unsold(replace(design, holdings=design.holdings.with_columns(tenant=taken))),
        proposal,
        added=tenant is not None,
        yaml_entries=tuple(_as_yaml(name, entry, entry_ids) for entry, entry_ids in zip(entries, ids, strict=True)),
        nodes_held=held.height,
    )


def _entries(design: Design, chosen: pl.DataFrame) -> tuple[list[dict[str, str]], list[list[int]]]:
    """An entry of `tenants` for the racks that have the same trays chosen, and the nodes of each entry."""
    by_rack = chosen.group_by("rack_number", maintain_order=True).agg(pl.col("tray").sort(), pl.col("node").sort())
    entries, nodes = [], []
    for trays, racks, nodes_by_rack in by_rack.group_by("tray", maintain_order=True).agg("rack_number", "node").rows():
        entry = {"racks": ranges(racks)}
        if len(trays) < design.platform.nodes_per_rack:
            entry["trays"] = ranges(trays)
        entries.append(entry)
        nodes.append([node for rack_nodes in nodes_by_rack for node in rack_nodes])
    return entries, nodes


def _local_ids(ids: Sequence[Ids]) -> dict[str, list[int]]:
    by_scope: dict[str, set[int]] = defaultdict(set)
    for entry_ids in ids:
        for scope, numbers in entry_ids.local.items():
            by_scope[scope].update(numbers)
    return {scope: sorted(numbers) for scope, numbers in by_scope.items()}


def _as_yaml(name: str, entry: dict[str, str], ids: Ids) -> str:
    is_plain = name.isascii() and name.replace("-", "").isalnum() and name[0].isalpha() and name.lower() != "null"
    numbers = "".join(f", {key}: [{value}]" for key, value in entry.items())
    return f"{{name: {name if is_plain else json.dumps(name, ensure_ascii=False)}{numbers}, {ids.as_yaml()}}}"


def _refuse_unplannable(draft: Path, spec: Path, progress: Progress) -> None:
    try:
        load(draft, progress=progress)
    except InputError as error:
        unchanged = f"Nothing was added to {quoted(spec.name)}."
        problems = (ArgumentProblem(f"{unchanged} {problem.message}", problem.fix, "add") for problem in error.problems)
        raise InputError(*problems) from None


def _unsold(design: Design) -> Json:
    nodes, whole_racks = tenant_placement.unsold(design), tenant_placement.whole_racks(design)
    part_racks = nodes.filter(~pl.col("node").is_in([node for rack in whole_racks for node in rack.nodes]))
    part_racks = part_racks.group_by("rack_number", "rack", maintain_order=True).agg(pl.col("tray").sort())
    return {
        "nodes": nodes.height,
        "gpus": nodes.height * design.platform.gpus_per_node,
        "whole_racks": design.holdings["rack_number"].gather([rack.nodes[0] for rack in whole_racks]).to_list(),
        "part_racks": [{"rack": number, "name": name, "trays": trays} for number, name, trays in part_racks.rows()],
        "most_in_one_domain": max((len(block.nodes) for block in tenant_placement.free_blocks(design)), default=0),
    }
