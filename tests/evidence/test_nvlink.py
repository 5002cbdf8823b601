from evidences import tables_in


def test_the_published_samples(shared):
    folder = shared / "samples"
    links = tables_in(folder / "nvidia-smi-nvlink/h200-1gpu.txt")["nvlinks"]
    assert [(row["link"], row["gbytes_per_s"]) for row in links] == [(n, 26.562) for n in range(18)]
    links = tables_in(folder / "nvidia-smi-nvlink/a100-8gpu.txt")["nvlinks"]
    assert [tuple(row.values()) for row in links] == [(gpu, n, True, 25) for gpu in range(8) for n in range(12)]
    [gpu] = tables_in(folder / "nvidia-smi-q/h100-driver590.txt")["gpu_fabric"]
    assert tuple(gpu.values()) == (0, "Completed", "Success", "00000000-0000-0000-0000-000000000000", 0, False, None)
    [gpu] = tables_in(folder / "nvidia-smi-q/l40s-no-fabric.txt")["gpu_fabric"]
    assert tuple(gpu.values()) == (0, *[None] * 6)
    nodes = tables_in(folder / "imex/gb200-18-nodes-up.txt")["imex"]
    assert [(row["state"], row["version"], row["domain_state"]) for row in nodes] == [("READY", "570.172", "UP")] * 18
    nodes = tables_in(folder / "imex/version-split-still-up.txt")["imex"]
    assert sum(row["connections"].count("!V!") for row in nodes) == 8
    assert [(row["local"], row["state"]) for row in nodes] == [(True, "READY")] + [(False, "READY")] * 3


def test_state_counts_only_within_the_fabric_block():
    text = (
        "    Other\n        State : Bad\n    Fabric\n        State : In Progress\n        CliqueId : 7\n"
        "        Health\n            Bandwidth : Degraded\n    More\n        Status : Success\n"
    )
    [gpu] = tables_in(text)["gpu_fabric"]
    assert (gpu["state"], gpu["status"], gpu["clique"], gpu["trouble"]) == (
        "In Progress",
        None,
        7,
        "Bandwidth: Degraded",
    )
    assert [row["clique"] for row in tables_in("CliqueId : 1\nCliqueId : 2\n")["gpu_fabric"]] == [1, 2]


def test_counters_of_both_generations():
    text = (
        "GPU 0: A (UUID: GPU-0)\n Link 0: Replay Errors: 2\n Link 0: Recovery Errors: 1\n Link 0: CRC Errors: 3\n"
        "GPU 1: B (UUID: GPU-1)\n Link 0: Tx packets: 99\n Link 0: Rx Errors: 4\n Link 0: Symbol Errors: 5\n"
        " Link 0: FEC Errors - 0: 77\n Link 0: Effective Errors: N/A\n"
        " Link 0: Link recovery failed events: 1\n Link 0: Total link recovery events: 3\n"
    )
    assert [tuple(row.values()) for row in tables_in(text)["nvlink_errors"]] == [
        (0, 0, None, 1, 5, None),
        (1, 0, 9, 3, None, 99),
    ]


def test_partitions_as_nvos_prints_them():
    found = tables_in(
        "ID     Name               Num of GPUs  Health   Resiliency mode\n-----  ----\n"
        "32766  Default Partition  48           healthy  adaptive_bandwidth\n7      rack 2           "
        "  24           unhealthy  user_action\n"
        "admin@nvos:~$ nv show sdn partition 7 location\nGPU Location  UUID\n1.18.1.4      123\n0.0.0.0       456\n"
    )
    assert [tuple(row.values()) for row in found["nvlink_partitions"]] == [
        (32766, "Default Partition", 48, "healthy"),
        (7, "rack 2", 24, "unhealthy"),
    ]
    assert found["nvlink_members"] == [{"partition": 7, "slot": 18, "gpu": 3}]
