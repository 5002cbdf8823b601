import pytest
from helpers import reviewed


def test_the_order_has_no_nvlink_switch_and_no_one_elses_modules():
    review = reviewed(racks=8)
    switches = dict(review.bom.filter(category="switch").select("part", "quantity").rows())
    assert switches == {"SN5600": 32 + 12 + 8 + 4, "SN2201-DC": 16, "SN2201": 3, "SN4600C": 2}
    theirs = {row["device"] for row in review.design.devices.to_dicts() if row["rack"] is None}
    assert "storage-001" in theirs
    assert not theirs & set(review.design.modules["device"])


def test_spares_round_up():
    bom = {row["part"]: row for row in reviewed(racks=8, spares={"modules": "2%", "switches": "5%"}).bom.to_dicts()}
    figures = {
        part: (bom[part]["quantity"], bom[part]["spares"], bom[part]["order"]) for part in ("MMA4Z00-NS-FLT", "SN5600")
    }
    assert figures == {"MMA4Z00-NS-FLT": (576, 12, 588), "SN5600": (56, 3, 59)}
    assert bom["MFP7E10-N005"]["spares"] == 0


def test_growth_premium():
    spines = reviewed(racks=1, grow_to=64).growth.filter(fabric="compute", item="spine")
    assert spines.select("today", "without", "added").row(0) == (72, 4, 68)
    assert reviewed(racks=8).growth is None


@pytest.mark.parametrize(("racks", "nominal_w", "peak_w"), [(8, 1.08e6, 1.24e6), (64, 8.64e6, 9.92e6)])
def test_rack_power(racks, nominal_w, peak_w):
    power = reviewed(racks=racks).power.to_dicts()
    assert (power[0]["nominal_w"], power[0]["peak_w"]) == (nominal_w, peak_w)
    total = power[-1]
    assert total["liquid_w"] == pytest.approx(0.9 * nominal_w)
    assert total["air_w"] == pytest.approx(total["nominal_w"] - total["liquid_w"])
    assert total["air_w"] > 0.1 * nominal_w


def test_optics_are_counted_once():
    review = reviewed(racks=8, compute={"switch": "SN5610"})
    lines = {row["item"]: row for row in review.power.to_dicts()}
    # 44 switches of 900 W, rated 2,080 W with their 1,728 modules of 17 W.
    assert (lines["Compute switches"]["nominal_w"], lines["Compute switches"]["peak_w"]) == (
        44 * 900,
        44 * 2080 - 1728 * 17,
    )
    assert sum(row["nominal_w"] for item, row in lines.items() if "Optics" in item) > 2304 * 17
    assert review.racks["nominal_w"].sum() == pytest.approx(lines["Total"]["nominal_w"])


def test_the_suppliers_figures_replace_the_catalogs():
    review = reviewed(racks=2, oem={"power": "142 kW", "gpu_memory": "279 GB"})
    assert review.power.select("nominal_w", "peak_w").row(0) == (284_000, 310_000)
    assert "288 GB nominal, 279 GB usable a GPU; 20.1 TB usable a rack" in review.facts["GPU memory"]


@pytest.mark.parametrize(
    ("keys", "subject", "words"),
    [
        ({}, "Platform", "8 racks, 144 trays, 576 GPUs, 288 CPUs"),
        ({}, "NVLink", "129.6 TB/s two-way a domain, which is 518.4 Tb/s one-way"),
        ({}, "Scale-out", "144 links of 400 Gb/s, 57.6 Tb/s one-way, on 1,152 lit fibers"),
        ({}, "Converged", "36 links of 400 Gb/s, 7.2 Tb/s one-way"),
        ({}, "GPU memory", "20 TB usable a rack"),
        ({}, "Units", "1 scalable unit (SU) = 1 rack, 18 trays, 72 GPUs; this is 8 SU, in 1 pod of 8 racks"),
        ({"platform": "gb200-nvl72"}, "GPU memory", "192 GB nominal, 186 GB usable a GPU; 13.4 TB"),
        ({"platform": "gb200-nvl72"}, "Scale-out", "28.8 Tb/s one-way"),
        ({"platform": "gb200-nvl72"}, "Architecture", "not published by NVIDIA"),
        ({"architecture": "superpod-infiniband"}, "Units", "(SU) = 8 racks, 144 trays, 576 GPUs; this is 1 SU"),
    ],
)
def test_facts(keys, subject, words):
    assert words in reviewed(racks=8, **keys).facts[subject]


def test_port_budget_by_hand():
    budget = {row["device"]: row for row in reviewed(racks=3, grow_to=8).ports.to_dicts()}

    def uses(device):
        return [budget[device][use] for use in ("endpoints", "inter_switch", "services", "growth", "spares")]

    assert uses("p1-leaf-001-r1") == [36, 36, 0, 0, 56]
    assert uses("p1-leaf-002-r1") == [18, 36, 0, 18, 56]
    assert uses("p1-spine-01") == [0, 48, 0, 48, 32]
    # 216 GPUs × 25 Gb/s take 7 link pairs; twelve support servers bring two links each.
    assert uses("border-leaf-001a")[2] == 7 + 24
    assert [budget["p1-spine-01"][name] for name in ("cages", "ports", "capacity_gbps")] == [64, 128, 51_200]


def test_five_counts_stay_apart():
    compute = reviewed(racks=8).counts.filter(fabric="compute").row(0, named=True)
    assert [compute[name] for name in ("capacity_gbps", "cages", "interfaces", "lit_fibres", "cables")] == [
        44 * 51_200,
        44 * 64,
        3 * 1152,
        2304 * 8,
        2304,
    ]


def test_a_gb300_rack_has_20_7_tb_of_nominal_memory():
    assert "20.7 TB" in reviewed(racks=1, oem={"gpu_memory": "288 GB"}).facts["GPU memory"]
    assert "288 GB nominal" in reviewed(racks=8).facts["GPU memory"]
