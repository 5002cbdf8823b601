"""Every metric, and Prometheus' text for it. Polars spells a million series far sooner than a client library."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

import polars as pl

from railwright.model.design.model import Design

PREFIX = "railwright_"
MOST_LABEL_CHARACTERS = 1000
WHERE = ("fabric", "rack", "tray", "rail", "plane", "tenant")
PORT = ("device", "port", "place", "link", "cable", *WHERE)
LANE = (*PORT, "lane")
DEVICE = ("device", "place", "rack", "tray", "tenant")
GPU = (*DEVICE, "gpu", "rail")


@dataclass(frozen=True)
class Metric:
    """All are gauges: a count is that between two readings, with resets allowed for."""

    about: str
    labels: tuple[str, ...] = ()


METRICS = {
    "lane_bit_error_ratio": Metric("Before FEC. The lane `all` is a whole port.", LANE),
    "lane_receive_power_dbm": Metric("The light that arrives.", LANE),
    "lane_transmit_power_dbm": Metric("The light that is sent.", LANE),
    "port_up": Metric("1 if the port says that it is up, and 0 if down.", PORT),
    "port_fec_highest_bin": Metric("The highest FEC bin with counts. Of grouped bins, the low end.", PORT),
    "port_fec_correctable_symbols": Metric("The last bin that the port's FEC can correct.", PORT),
    "port_uncorrected_codewords": Metric("Or damaged frames, since the reading before.", PORT),
    "port_flaps": Metric("Times that the link went down, since the reading before.", PORT),
    "port_repair_flaps": Metric("Those of them that count as a repair's own.", PORT),
    "port_pause_frames": Metric("Sent and received on RoCE's priority, since the reading before.", PORT),
    "port_paused_ratio": Metric("The share of that time for which RoCE's priority was paused.", PORT),
    "cabling_links": Metric("Links by `state`, such as right, wrong, dark or unknown.", (*WHERE, "state")),
    "gpu_nvlinks_up": Metric("A GPU's NVLinks that are up.", GPU),
    "gpu_nvlink_errors": Metric("Errors and recoveries on them, since the reading before.", GPU),
    "clock_offset_seconds": Metric("How far a host's clock is from its source.", DEVICE),
    "checked_items": Metric("Coverage: items that pass, fail or are unknown.", ("subject", "check", "rack", "status")),
    "findings": Metric("The number of findings.", ("subject", "rule", "severity")),
    "finding_gpus_affected": Metric("One series for each finding.", ("subject", "rule", "severity", "finding", *PORT)),
    "finding_info": Metric(
        "Its words, which change with its figures.", ("subject", "finding", "message", "fix", *WHERE)
    ),
    "link_repair_info": Metric("The repair for each link that has symptoms.", ("link", "fix")),
    "device_missed_outputs": Metric("Outputs that an earlier reading has, and the latest lacks.", ("subject", *DEVICE)),
    "evidence_readings": Metric("How many of the readings that were judged tell of the subject.", ("subject",)),
    "evidence_synthetic": Metric("1 if any of them is made up.", ("subject",)),
    "evidence_age_seconds": Metric("Since the latest of them was taken.", ("subject",)),
    "judgement_failed": Metric(
        "1 while the last attempt has failed, and the result before it is served.", ("subject",)
    ),
    "judgement_duration_seconds": Metric("Of the last reading and judging.", ("subject",)),
    "folder_readable": Metric("0 while the folder of readings cannot be listed."),
    "folder_readings": Metric(
        "Readings that are `unfinished` or `unusable`, and not older than the latest whole one.", ("state",)
    ),
    "design_info": Metric("What is watched. `criteria` is a hash of the limits.", ("name", "revision", "criteria")),
}
Series = Mapping[str, pl.DataFrame]
"""By metric: rows with a `value` and any of its labels."""


def criteria_hash(design: Design) -> str:
    """Of the limits that stand in the rules too."""
    return sha256(repr(sorted(dict(design.spec.criteria.links).items())).encode()).hexdigest()[:12]


def heading(name: str) -> bytes:
    return f"# HELP {PREFIX}{name} {METRICS[name].about}\n# TYPE {PREFIX}{name} gauge\n".encode()


def lines(name: str, rows: pl.DataFrame) -> bytes:
    """What is unknown has no series, and an empty label is left out."""
    labels = [label for label in METRICS[name].labels if label in rows.columns]
    value = pl.col("value").cast(pl.Float64)
    pairs = pl.concat_str(map(_pair, labels), separator=",", ignore_nulls=True) if labels else pl.lit("")
    series = (
        rows.lazy()
        .filter(value.is_finite())
        .select(value, pairs=pairs)
        .unique("pairs", keep="first", maintain_order=True)
    )
    number = value.cast(pl.String).str.strip_suffix(".0")
    text = series.select(pl.concat_str(pl.lit(f"{PREFIX}{name}{{"), "pairs", pl.lit("} "), number))
    return text.collect().write_csv(include_header=False, quote_style="never").encode()


def _pair(label: str) -> pl.Expr:
    text = pl.col(label).cast(pl.String).str.slice(0, MOST_LABEL_CHARACTERS)
    # Alerts end up in terminals and in mail headers.
    text = text.str.replace_all(r"[\p{Cc}\u2028\u2029]", " ").str.replace_many(["\\", '"'], ["\\\\", '\\"'])
    return pl.when(pl.col(label).cast(pl.String) != "").then(pl.concat_str(pl.lit(f'{label}="'), text, pl.lit('"')))
