"""RDMA's retransmissions, from a host's counters to a history."""

import json

import pytest
from evidences import DAY, tables_in, written
from helpers import links_with_figures, planned

from railwright import api
from railwright.api import history_intake
from railwright.core.progress import silent
from railwright.operate import history

NODE, PORT = "r001-node1", "eth_r0_p0"
SENT_AGAIN = ("packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "rnr_nak_retry_err", "roce_adp_retrans")


@pytest.fixture(scope="module")
def design():
    return planned(platform="hgx-b300", nodes=1)


def device(name, each, port=1):
    return {"ifname": name, "port": port, "out_of_sequence": 1000} | dict.fromkeys(SENT_AGAIN, each)


def output(each, name="mlx5_3", listed=True):
    paths = f"/sys/class/net/{PORT}/device/infiniband/{name}\n" * listed
    return f"{json.dumps([device(name, each), device('mlx5_9', 77)])}\n{paths}"


def readings(folder, *texts):
    """Half an hour apart."""
    return [
        written(folder / str(number), {f"{NODE}/rdma.txt": text}, f"{DAY}T00:{30 * number:02}:00Z")
        for number, text in enumerate(texts)
    ]


def test_only_the_senders_counters_are_summed_and_a_missing_one_is_unknown():
    without = [device(f"mlx5_{number}", 2) for number in (1, 2)]
    del without[0]["roce_adp_retrans"], without[1]["local_ack_timeout_err"]
    rows = tables_in(json.dumps([device("mlx5_0", 2), device("mlx5_0", 5, port=2), *without]))["rdma_retries"]
    assert [(row["port"], row["rdma_retries"]) for row in rows] == [("mlx5_0", 10), ("mlx5_1", 8), ("mlx5_2", None)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ((output(100), output(104)), (20, 40)),
        ((output(100, "roce_r0_p0", listed=False), output(104, "roce_r0_p0", listed=False)), (20, 40)),
        ((output(100), output(3)), (15, None)),  # The driver was loaded again, at a time that is not known.
        ((output(100),), (None, None)),
    ],
)
def test_they_are_counted_between_readings(design, tmp_path, texts, expected):
    found = links_with_figures(design, *readings(tmp_path, *texts))
    assert found.tables["ports"].select("port", "rdma_retries", "rdma_retries_per_h").row(-1) == (PORT, *expected)
    assert "unknown-port" not in [one.rule for one in found.findings]


@pytest.mark.parametrize(
    ("counted", "each", "warned"),
    [
        ({"tx_prio3_packets": 10**7}, 2001, True),  # Five counters: 10,005 retries.
        ({"tx_prio3_packets": 10**7}, 1999, False),
        ({"tx_prio3_bytes": 4096 * 10**7}, 2001, True),
        ({"tx_prio3_packets": 10}, 100, False),
        ({}, 4_500_000, True),  # In half an hour 400 Gb/s send 2.2e10 packets of 4,096 bytes.
        ({}, 4_300_000, False),
    ],
)
def test_many_for_the_packets_sent_are_a_warning(design, tmp_path, counted, each, warned):
    folders = readings(tmp_path, output(0), output(each))
    for number, folder in enumerate(folders):
        lines = "".join(f"  {name}: {n * number}\n" for name, n in ({"rx_bytes_phy": 0} | counted).items())
        written(folder, {f"{NODE}/{PORT}/ethtool.txt": f"NIC statistics:\n{lines}"})
    found = api.verify("links", design, *folders)
    warnings = [(one.rule, one.subjects) for one in found.findings if one.severity in ("warning", "error")]
    assert warnings == [("rdma-retries", (f"{NODE}:{PORT}",))] * warned


def test_a_file_that_fits_no_port_is_named(design, tmp_path):
    found = api.verify("links", design, *readings(tmp_path, output(1, listed=False)))
    assert "unknown-port" in [one.rule for one in found.findings]


def test_a_history_keeps_them(design, tmp_path):
    for folder in readings(tmp_path, output(100), output(104)):
        history_intake.add(design, tmp_path / "history", [folder], silent)
    stored = history.stored_readings(tmp_path / "history", design.name)
    assert [one.store.table("ports")["rdma_retries"].item() for one in stored] == [None, 20]
