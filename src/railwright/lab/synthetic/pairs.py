"""The output of the rounds of perftest, with noise. The rates are the simulator's, with the faults in it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from railwright.checks.pairs.expected import predictor, with_one_way_us
from railwright.checks.pairs.ports import gpu_ports, needs_data_direct, with_ends, with_paths
from railwright.checks.pairs.rounds import rounds
from railwright.checks.pairs.script import LATENCY_BYTES, QUEUE_PAIRS, SECONDS, SIZE_BYTES
from railwright.evidence.folders import folder_name
from railwright.lab.synthetic.scene import Output, Scene, of_cluster

c = pl.col
FAULTS = {
    "slow-node-link": "A node's link passes 50 to 80% of its bandwidth.",
    "slow-nic": "All ports of a NIC pass half. WHERE is one of its links.",
    "slow-leaf": "All node links of a leaf pass 70%.",
    "thin-uplinks": "Pairs that cross a leaf's uplinks get a third of what they should.",
    "late-link": "A node's link adds 10 microseconds.",
    "rails-apart": "No packet passes between the rails of a plane. WHERE is its number.",
    "host-memory-pairs": "A node's pair tests ran on the host's memory.",
}
_NOISE, _UNKNOWN_GBPS = 0.004, 390.0
_RULE = "-" * 87 + "\n"
_CUDA = "initializing CUDA\nallocated GPU buffer address at 00007f5a40000000 pointer=0x7f5a40000000\n"
_DATA_DIRECT = "Calling mlx5dv_reg_dmabuf_mr(offset=0, size=8388608, addr=0x7f5a40000000, fd=64) for QP #0\n"
_BANDWIDTH = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
_LATENCY = (
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]"
    "   99% percentile[usec]   99.9% percentile[usec]\n"
)


def files(scene: Scene) -> Iterator[Output]:
    site, last = scene.site, len(scene.times) - 1
    ports = gpu_ports(site)
    speed_shares, places = _planted(scene, ports)
    model = predictor(site, ports) if ports.height else None
    random = np.random.default_rng(scene.random("pairs").getrandbits(64))
    gid = c("address").str.split(".").list.eval(pl.element().str.zfill(2)).list.join(":")
    ports = ports.with_columns(gid=gid, left=c("at").replace_strict(speed_shares, default=1.0, return_dtype=pl.Float64))
    for test_round in rounds(site, ports):
        rows = with_ends(
            with_paths(test_round.pairs, ports), ports, "device", "adapter", "gid", "link", "alone_gbps", "left"
        )
        noise = pl.Series(random.normal(0, _NOISE, rows.height))
        if test_round.measures == "latency":
            late = c("source_link").is_in(places["late-link"]) | c("target_link").is_in(places["late-link"])
            rows = with_one_way_us(rows, ports, site)
            figure = (2 * c("one_way_us") + 10 * late) * (0.95 + 5 * noise)
        else:
            port_rates = (
                c(f"{end}_alone_gbps").fill_null(_UNKNOWN_GBPS) * c(f"{end}_left") for end in ("source", "target")
            )
            source, target = (rows[end].to_numpy().astype(np.int64) for end in ("source", "target"))
            rate = (
                pl.lit(model.drawn(source, target, QUEUE_PAIRS, random, speed_shares))
                if model
                else pl.min_horizontal(port_rates)
            )
            thin = pl.any_horizontal(c("source_leaf", "target_leaf").is_in(places["thin-uplinks"])) & (c("tiers") > 0)
            figure = rate * (0.995 - noise.abs()) / (1 + 2 * thin)
        apart = c("crosses_rails") & c("source_plane").cast(pl.String).is_in(places["rails-apart"])
        rows = rows.with_columns(
            figure=pl.when(~apart).then(figure),
            on_gpu=~c("source_device").is_in(places["host-memory-pairs"]),
            data_direct=needs_data_direct(site),
            sequence=pl.Series(random.integers(1 << 23, size=rows.height)),
        )
        by_host = rows.rows_by_key("source_device", named=True, include_key=True)
        yield of_cluster(last, f"pairs-{test_round.name}", "hosts.txt", "".join(f"{host}\n" for host in by_host))
        for host, tests in by_host.items():
            text = "".join(output(test, test_round.measures, site.infiniband) for test in tests)
            yield of_cluster(last, f"pairs-{test_round.name}", f"node-{folder_name(host)}.txt", text)


def output(test: dict[str, Any], measures: str, infiniband: bool) -> str:
    """The output of a perftest client, without the lines that no parser reads."""
    bandwidth, figure = measures == "bandwidth", test["figure"]
    queue_pairs = QUEUE_PAIRS if bandwidth else 1
    names = (
        f"{test[f'{end}_device']}\0{test[f'{end}_adapter']}".replace(" ", "_").replace("\0", " ")
        for end in ("source", "target")
    )
    memory = ""
    if test["on_gpu"]:
        memory = _CUDA + _DATA_DIRECT if test["data_direct"] else _CUDA
    text = (
        f"# pair: {' -> '.join(names)}\n{memory}{_RULE}"
        f"                    RDMA_{'Write BW' if bandwidth else 'Read Latency'} Test\n"
        f" Dual-port       : OFF\t\tDevice         : {test['source_adapter']}\n"
        f" Number of qps   : {queue_pairs}\t\tTransport type : IB\n"
        f" Link type       : {'IB' if infiniband else 'Ethernet'}\n{_RULE}"
    )
    for side, end, sequence in (("local", "source", test["sequence"]), ("remote", "target", test["sequence"] + 77)):
        lid = f"{test[end] + 1:#04x}" if infiniband else "0000"
        text += f" {side} address: LID {lid} QPN 0x0093 PSN {sequence:#08x}\n"
        if not infiniband and test[f"{end}_gid"]:
            text += f" GID: {'00:' * 10}255:255:{test[f'{end}_gid']}\n"
    text += _RULE + (_BANDWIDTH if bandwidth else _LATENCY)
    if figure is None:
        return text + " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\n"
    if bandwidth:
        messages = figure * 1e9 / 8 / SIZE_BYTES
        cells = f"{messages * SECONDS / 2:.0f}    0.00    {figure:.2f}    {messages / 1e6:.6f}"
        return f"{text} {SIZE_BYTES}    {cells}\n{_RULE}"
    cells = "    ".join(f"{figure * share:.2f}" for share in (0.96, 2.1, 1, 1.01, 0.02, 1.1, 1.9))
    return f"{text} {LATENCY_BYTES}    5000    {cells}\n{_RULE}"


def _planted(scene: Scene, ports: pl.DataFrame) -> tuple[dict[int, float], dict[str, list[str]]]:
    """The share of its speed that each slowed port keeps, and the places of the other faults."""
    speed_shares, places = dict[int, float](), {fault: list[str]() for fault in FAULTS}
    columns = {"slow-leaf": "leaf", "thin-uplinks": "leaf", "rails-apart": "plane", "host-memory-pairs": "device"}
    for fault, where in scene.wanted(*FAULTS):
        names = ports[columns.get(fault, "link")].cast(pl.String)
        places[fault].append(place := scene.choose(fault, where, names.unique(maintain_order=True).to_list()))
        affected = ports.filter(names == place)
        if fault == "slow-nic":
            affected = ports.join(affected, ["device", "nic"], "semi", nulls_equal=True, maintain_order="left")
        if fault.startswith("slow"):
            share = {"slow-nic": 0.5, "slow-leaf": 0.7}.get(fault) or scene.random(place).uniform(0.5, 0.8)
            speed_shares |= dict.fromkeys(affected["at"], share)
        scene.plant(fault, affected["link"].to_list() if fault.startswith("slow") else [place], f"at {place}")
    return speed_shares, places
