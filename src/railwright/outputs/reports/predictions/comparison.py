"""Designs side by side."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from railwright.core import units
from railwright.core.findings import Finding
from railwright.core.text import count
from railwright.outputs.comparison import Weighed
from railwright.outputs.drawings import chart
from railwright.outputs.reports.predictions import Prediction
from railwright.outputs.reports.predictions.failure import percent
from railwright.outputs.reports.report_tables import ReportTable

_MOST_COLUMNS = 4
_SHOWN: dict[str, tuple[str, Callable[[Any], str]]] = {
    "gpus": ("GPUs", "{:,}".format),
    "switches": ("Switches", "{:,}".format),
    "modules": ("Modules", "{:,}".format),
    "cables": ("Cables", "{:,}".format),
    "capital": ("Capital", "{:,.0f}".format),
    "network_power_w": ("Network power", units.power),
    "power_w": ("All power", units.power),
    "bisection_one_way_gbps": ("Bisection, one-way", units.bandwidth),
    "routing": ("Routing", str),
    "all_to_all_busbw_gbytes_per_s": ("All-to-all, bus bandwidth", "{:,.1f} GB/s".format),
    "layout": ("Layout", str),
    "step_s": ("Step time", lambda seconds: f"{seconds:,.3f} s"),
    "exposed_s": ("Exposed communication", units.duration),
    "tokens_per_s": ("Tokens a second", "{:,.0f}".format),
    "worst_failure": ("Worst single failure", str),
    "worst_failure_gpus_cut_off": ("GPUs that it cuts off", "{:,}".format),
    "worst_failure_lost_share": ("GPU bandwidth that it takes", percent),
    "largest_loss": ("Largest loss of bandwidth", str),
    "largest_loss_share": ("GPU bandwidth that this takes", percent),
}


def predicted(designs: list[Weighed], model: str) -> Prediction:
    cells = [[_cell(one, name) for name in _SHOWN] for one in designs]
    keys = [f"#{place}" for place in range(1, len(designs) + 1)]
    titles = [title for title, _ in _SHOWN.values()]
    exhibits = tuple(
        ReportTable(
            "Side by side" + f", from {keys[first]}" * bool(first),
            pl.DataFrame(
                {" ": titles} | dict(list(zip(keys, cells, strict=True))[first : first + _MOST_COLUMNS]),
                dict.fromkeys([" ", *keys[first : first + _MOST_COLUMNS]], pl.String),
            ),
        )
        for first in range(0, len(designs), _MOST_COLUMNS)
    )
    return Prediction(
        {"model": model, "designs": [asdict(one) for one in designs]},
        {key: one.label for key, one in zip(keys, designs, strict=True)},
        exhibits,
        tuple(_assumed(designs, model)),
        lambda: _chart(designs, model),
        tuple(
            Finding("not-comparable", "warning", (one.label,), f"{key}: {' '.join(one.problems)}", "Try it alone.")
            for key, one in zip(keys, designs, strict=True)
            if one.problems
        ),
    )


def _cell(one: Weighed, name: str) -> str | None:
    if (value := getattr(one, name)) is None:
        return None
    words = _SHOWN[name][1](value)
    if name == "capital":
        short = f", {count(one.unpriced_parts, 'part')} unpriced" * bool(one.unpriced_parts)
        return f"{words} {one.currency or ''}".strip() + ", with GPUs" * one.capital_with_gpus + short
    return words


def _assumed(designs: list[Weighed], model: str) -> Iterator[str]:
    yield f"Each trains {model} as `simulate job` would, with its own routing. The all-to-all is of 16 GiB."
    if len({one.layout for one in designs if one.layout}) > 1:
        yield "The layouts differ, so compare tokens a second and not step times."
    yield "Power is nominal. Failures are those of a switch, panel or NIC; racks and cooling are not counted."
    yield "The worst failure is the one that cuts off most GPUs, since that ends a job."
    if all(one.capital is None for one in designs):
        yield "No price is guessed: give `costs` in cluster.yaml to see capital."


def _chart(designs: list[Weighed], model: str) -> str:
    rows = {
        f"#{place} {one.label}": {
            "The rest of the step": one.step_s - one.exposed_s,
            "Exposed communication": one.exposed_s,
        }
        for place, one in enumerate(designs, 1)
        if one.step_s is not None and one.exposed_s is not None
    }
    return chart.bars(f"A step of {model}", "Predicted, not measured", chart.Axis("Step time, s"), rows)
