"""An accepted run as a baseline: what is kept of it, and where."""

from pathlib import Path

import polars as pl

from railwright.checks.acceptance import Acceptance
from railwright.checks.check import MEASUREMENTS
from railwright.core.files import is_taken, refuse_file
from railwright.core.stores import Store, StoreKind, write_store
from railwright.core.text import quoted
from railwright.evidence.design_index import latest
from railwright.model.spec.criteria.hosts import SWITCH_COMPONENTS

FORMAT = 1
_KIND = StoreKind(
    "baseline",
    FORMAT,
    dict.fromkeys(("name", "revision", "accepted_on", "evidence_sha256"), str)
    | {"racks": list | None, "batch": str | None, "synthetic": bool, "gates": dict},
)
LIKE = tuple(MEASUREMENTS.names()[:5])
PORT = ("link", "device", "port")
_TAKEN = ("This exists already.", "Name a new folder.")
_ASKED = {
    "switch OS": tuple(name for name in SWITCH_COMPONENTS if name not in ("nvos", "frr")),
    "NIC firmware": ("nic-firmware",),
    "driver": ("driver",),
    "CUDA": ("cuda",),
    "NCCL": ("nccl",),
    "NVOS": ("nvos",),
    "BMC firmware": ("bmc",),
}
COUNTS = {
    "uncorrected_codewords": "uncorrected codewords",
    "fcs_errors": "damaged frames",
    "link_recoveries": "link retrainings",
    "roce_rx_discards": "RoCE packets dropped on arrival",
    "roce_tx_discards": "RoCE packets dropped from the queue",
}
RETRIES = "rdma_retries_per_h"
c = pl.col


def kept(found: Acceptance) -> dict[str, pl.DataFrame]:
    ports = latest(found.parts["links"].tables["ports"].filter("current"), *PORT)
    marked = pl.when(c("roce_tx_packets") > 0).then(c("roce_ecn_marked_packets") / c("roce_tx_packets"))
    hourly = (pl.when(c("seconds") > 0).then(c(name) / c("seconds") * 3600) for name in COUNTS)
    ports = ports.select(*PORT, "up", "ber", "top_bin", "paused_share", *hourly, RETRIES, marked_share=marked)
    lanes = latest(found.parts["links"].tables["lanes"].drop_nulls("ber"), *PORT).select(*PORT, "lane", "ber")
    versions = found.parts["hosts"].tables["versions"]
    measurements = found.measurements.drop_nulls("measured").unique(LIKE, keep="last", maintain_order=True)
    if found.devices is not None:
        ours = c("device").is_in(found.devices.implode())
        ports, versions = ports.filter(ours.any().over("link")), versions.filter(ours | (c("role") != "node"))
        measurements = measurements.filter(ours | c("device").is_null())
    lanes = lanes.join(ports, on=PORT, how="semi", maintain_order="left")
    return {"measurements": measurements, "ports": ports, "lanes": lanes, "versions": versions}


def unrecorded(found: Acceptance, versions: pl.DataFrame) -> list[str]:
    """A gate can pass without these, but a later change of them could not be told."""
    read, nvlink = set(versions["component"]), "nvlink-switch" in found.design.devices["role"]
    return [words for words, names in _ASKED.items() if read.isdisjoint(names) and (nvlink or words != "NVOS")]


def without_retries(found: Acceptance, ports: pl.DataFrame) -> int:
    """The nodes' links to the compute fabric on which a later rise of RDMA retries could not be told."""
    links = found.design.links.filter(fabric="compute", kind="node")
    if found.devices is not None:
        links = links.filter(c("a_device").is_in(found.devices.implode()))
    return links.join(ports.drop_nulls(RETRIES), "link", "anti").height


def refuse_taken(folder: Path) -> None:
    """For asking before the evidence is judged, which takes a while."""
    if is_taken(folder):
        raise refuse_file(folder, *_TAKEN)


def save(found: Acceptance, folder: Path, batch: str | None = None) -> dict[str, pl.DataFrame]:
    """`batch` is the racks as they were asked for, which a comparison takes by default."""
    about = {
        "name": found.design.name,
        "revision": found.design.revision,
        "evidence_sha256": found.evidence_sha256,
        "accepted_on": found.judged_on.isoformat(),
        "racks": found.racks,
        "batch": batch,
        "synthetic": found.synthetic,
        "gates": {gate.name: gate.status for gate in found.gates},
    }
    if not write_store(folder, _KIND, about, tables := kept(found)):
        raise refuse_file(folder, *_TAKEN)
    return tables


def opened(folder: Path, cluster: str) -> Store:
    store = Store(folder, _KIND)
    if store.about["name"] != cluster:
        message = f"This is a baseline of {quoted(store.about['name'])}, not of {quoted(cluster)}."
        raise refuse_file(
            folder, message, "Give that cluster's design. If it was renamed, restore its `name` and build again."
        )
    return store
