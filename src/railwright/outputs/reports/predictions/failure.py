"""The blast radius of one outage."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from railwright.core import units
from railwright.core.text import count, listed, number
from railwright.model.design.model import Design
from railwright.outputs.drawings.chart import Axis, bars
from railwright.outputs.reports.predictions import Prediction, foot
from railwright.outputs.reports.report_tables import ReportTable
from railwright.simulate.failures import Impact
from railwright.simulate.failures.impact import RETRY_WINDOW_S

WINDOW = f"NCCL's retry window of {RETRY_WINDOW_S:.0f} s"
_MOST_ROWS = 20
_SERVICES = {
    "dhcp": "DHCP and boot files",
    "dns": "DNS",
    "ntp": "time",
    "support": "support servers",
    "border": "the border",
}
_SHARE, _DOWN = pl.col("share"), pl.col("down")


def percent(share: float) -> str:
    """A loss never rounds to nothing, nor a remainder to everything."""
    places = next((places for places in (1, 2, 3, 4) if 0 < round(100 * share, places) < 100), 0)
    return f"{number(100 * share, places)}%"


def assumptions(design: Design) -> tuple[str, ...]:
    found = [
        "Every endpoint sends at once to a far one, in one direction, and switches balance over what is left. "
        "Traffic that stays on a leaf loses less; under ECMP, moved flows collide and lose more.",
        "Routing has settled, and passes between any two switches that are still joined.",
    ]
    if design.imported:
        found.append(
            "What the wire map leaves out cannot fail here. Without an operator's switch, the top tier stands in."
        )
    if design.links["speed_gbps"].null_count():
        found.append("A link without a speed is taken to be like most of its kind.")
    return tuple(found)


def prediction(design: Design, found: Impact) -> Prediction:
    return Prediction(
        _figures(found), facts(design, found), exhibits(found), assumed(design, found), lambda: _chart(design, found)
    )


def assumed(design: Design, found: Impact) -> tuple[str, ...]:
    job = "The job is synchronous and fills the cluster. NCCL does not relay around a dead NIC."
    return (*found.outage.notes, job, *assumptions(design))


def exhibits(found: Impact) -> tuple[ReportTable, ...]:
    tenants = found.tenants.head(_MOST_ROWS).rename(
        {"tenant": "Tenant", "gpus": "GPUs", "gpus_cut_off": "Down or cut off", "gpus_slowed": "Slowed"}
        | {
            "lost_gbps": "Lost, Gb/s",
            "nodes_affected": "Nodes hit in-band",
            "nodes_stranded": "Nodes stranded",
            "job": "Job",
        }
    )
    note = "Job: one that fills the tenant's GPUs. Within one NVLink domain it does not use the compute fabric."
    note += more(found.tenants.height, _MOST_ROWS)
    ways = [(name, " > ".join(hops) or "none") for name, hops in found.ways_in.items()]
    both = (
        ReportTable("Tenants", tenants, note),
        ReportTable("Ways back to the operator", pl.DataFrame(ways, ["From", "Through"], orient="row")),
    )
    return tuple(exhibit for exhibit in both if exhibit.table.height)


def more(rows: int, shown: int) -> str:
    return f" --json has {rows - shown:,} more." * (rows > shown)


def _states(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    running = table.filter(~_DOWN)
    slowed = running.filter(_SHARE > 0, _SHARE < 1).sort("share", maintain_order=True)
    return {"down": table.filter(_DOWN), "cut_off": running.filter(_SHARE == 0), "slowed": slowed}


def _without(found: Impact) -> dict[str, list[str]]:
    running = found.nodes.filter(~_DOWN).explode("without")
    return {name: running.filter(without=name)["device"].to_list() for name in found.service_share}


def _figures(found: Impact) -> dict[str, Any]:
    def names(table: pl.DataFrame, column: str, key: str) -> dict[str, Any]:
        states = _states(table)
        slowed = states.pop("slowed").select(pl.col(column).alias(key), left_share=_SHARE.round(6)).to_dicts()
        return {f"{key}s_{state}": rows[column].to_list() for state, rows in states.items()} | {
            f"{key}s_slowed": slowed
        }

    lost, without = float(found.gpus["lost_gbps"].sum()), _without(found)
    return {
        "outage": list(found.outage.names),
        "links_down": found.links_down,
        "links_slowed": found.links_slowed,
        "job": found.job,
        "retry_window_s": round(RETRY_WINDOW_S, 1),
        "whole_gbps": round(found.whole_gbps, 3),
        "lost_gbps": round(lost, 3),
        **names(found.gpus, "gpu", "gpu"),
        **names(found.nodes, "device", "node"),
        "services": [
            {"service": name, "left_share": round(share, 6), "nodes_without": without[name]}
            for name, share in found.service_share.items()
        ],
        "stranded": list(found.stranded),
        "console_only": list(found.console_only),
        "ways_in": {name: list(hops) for name, hops in found.ways_in.items()},
        "tenants": found.tenants.to_dicts(),
    }


def _some(names: Iterable[str]) -> str:
    return listed(names, most=3)


def _lines(table: pl.DataFrame, column: str, noun: str) -> list[str]:
    lines = []
    for state, rows in _states(table).items():
        if rows.height:
            least, most = (percent(rows["share"][end]) for end in (0, -1))
            how = f" to {least if least == most else f'between {least} and {most}'}" * (state == "slowed")
            lines.append(f"{count(rows.height, noun)} {state.replace('_', ' ')}{how}: {_some(rows[column])}")
    return lines


def facts(design: Design, found: Impact) -> dict[str, str]:
    compute, services = _lines(found.gpus, "gpu", "GPU"), []
    if lost := float(found.gpus["lost_gbps"].sum()):
        whole = units.bandwidth(found.whole_gbps)
        compute.insert(0, f"{units.bandwidth(lost)} lost of {whole} ({percent(lost / found.whole_gbps)})")
    for name, nodes in _without(found).items():
        if nodes:
            services.append(f"{count(len(nodes), 'node')} without {_SERVICES.get(name, name)}: {_some(nodes)}")
        elif (share := found.service_share[name]) < 1 and name in ("storage", "support", "border"):
            services.append(f"{percent(share)} of the bandwidth to {_SERVICES.get(name, name)} is left")
    recovery = [
        f"{len(names):,} {words}: {_some(names)}"
        for words, names in (("stranded", found.stranded), ("by console only", found.console_only))
        if names
    ]
    links = [
        f"{count(n, 'link')} {state}" for n, state in ((found.links_down, "down"), (found.links_slowed, "slow")) if n
    ]
    told = {
        "Outage": f"{listed(found.outage.names)} ({listed(links) or 'no link'})",
        "Compute": "\n".join(compute) or "No GPU loses bandwidth",
        "In-band": "\n".join(_lines(found.nodes, "device", "node")) or "No node loses bandwidth",
        "Services": "\n".join(services) or ("Nothing is lost" if found.service_share else "The design holds none"),
        "Recovery": "\n".join(recovery) or "No running device loses its way in",
        "A running job": _job(design, found),
    }
    return told | ({"Tenants": "None is touched"} if design.spec.tenants and found.tenants.is_empty() else {})


def _job(design: Design, found: Impact) -> str:
    spread, slowest = design.gpus["nvlink_domain"].n_unique() > 1, found.gpus["share"].to_numpy().min()
    pace = f"{percent(slowest)} of its fabric bandwidth"
    if found.job == "ends":
        return "Ends: GPUs are down." if found.gpus["down"].any() else f"Ends, unless the links return within {WINDOW}."
    if found.job == "at-risk":
        return (
            f"At risk. Connections on the lost ports fail after {WINDOW}, unless the NIC or NCCL's plug-in moves them. "
            f"If it survives, or once restarted, it has {pace}."
        )
    if found.job == "stalls":
        return "Stalls at its next read, checkpoint or message in-band, until the path is back or a timeout ends it."
    if spread and slowest < 1:
        return f"Survives with {pace}, since it waits for its slowest GPU."
    inside = " It is within one NVLink domain, and does not use the compute fabric." * bool(slowest < 1)
    return ("Survives. Reads and checkpoints may be slower." if found.job == "slowed" else "Is not affected.") + inside


def _chart(design: Design, found: Impact) -> str:
    def shares(table: pl.DataFrame) -> dict[str, float | None]:
        states = _states(table).items()
        return {state.replace("_", " ").capitalize(): 100 * rows.height / table.height for state, rows in states}

    rows = {"GPUs, on the compute fabric": shares(found.gpus), "Nodes, in-band": shares(found.nodes)}
    for name, nodes in _without(found).items():
        rows[f"Nodes, to {_SERVICES.get(name, name)}"] = {"Cut off": 100 * len(nodes) / found.nodes.height}
    return bars(listed(found.outage.names, most=2), foot(design), Axis("Affected, %"), rows)
