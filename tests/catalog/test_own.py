import invariants
import pytest
from helpers import ROOT, planned, refusal, write_spec

from railwright import api
from railwright.facts.bandwidth import tiers
from railwright.facts.design_facts import DesignFacts
from railwright.model.catalog.model import Catalog


def test_four_gpus_on_one_nic():
    design = api.load(ROOT / "examples/shared-nic.yaml")
    invariants.hold(design)
    assert design.gpus.filter(device="r001-node1").select("rail", "nic").rows() == [(1, 1)] * 4
    assert DesignFacts(design).normal("compute").attached_gbps == 32 * 800
    assert len(api.trace(design, "r001-node1/gpu3").links[0].gpus) == 4


def test_eight_ports_on_four_cards_differ_from_eight_cards():
    def review(**adapter):
        return DesignFacts(
            planned(platform="own", nodes=32, catalog={"platforms": {"own": {"like": "hgx-b300", "adapter": adapter}}})
        )

    eight, four = review(), review(gpus=2, cages=2, limit_gbps=800)
    assert [r.design.links.filter(a_device="r001-node1", fabric="compute").height for r in (eight, four)] == [16, 16]
    assert [r.design.gpus["nic"].max() for r in (eight, four)] == [8, 4]
    assert [r.normal("compute").attached_gbps / 32 for r in (eight, four)] == [6400, 3200]
    assert [r.design.links.filter(fabric="compute", kind="uplink").height for r in (eight, four)] == [512, 256]


def test_400g_leaves_under_800g_spines(tmp_path):
    api.build(ROOT / "examples/phased-400g.yaml", tmp_path, only="tables")
    design = api.load(tmp_path)
    invariants.hold(design)
    link = api.trace(design, "p1-leaf-001-r1:swp19").links[0]
    assert (link.a.module, link.b.port, link.b.module) == ("MMS1V00-WM", "swp1s0", "MMS4X00-NS")
    assert design.catalog.switches["leaf-400"].evidence == "your own"


def test_a_mixed_speed_ratio():
    review = DesignFacts(planned(racks=8, compute={"uplink_speed": "800G", "oversubscription": 3}))
    assert tiers(review.loads).filter(fabric="compute").select("down_gbps", "up_gbps", "ratio").row(0) == (
        36 * 400,
        6 * 800,
        3,
    )


def test_a_catalog_file_names_its_own_lines(tmp_path):
    (tmp_path / "parts.yaml").write_text("switches:\n  SN5600:\n    typical_w: 1000\n")
    assert api.load(write_spec(tmp_path, racks=1, catalog="parts.yaml")).catalog.switches["SN5600"].typical_w == 1000
    (tmp_path / "parts.yaml").write_text("switches:\n  SN5600:\n    typicl_w: 1000\n")
    with pytest.raises(api.InputError, match=r"parts.yaml:3 switches.SN5600.typicl_w: .* Did you mean typical_w"):
        api.load(tmp_path / "cluster.yaml")


@pytest.mark.parametrize(
    ("catalog", "message"),
    [
        ({"switches": {"x": {"like": "SN-5600"}}}, "Did you mean SN5600?"),
        ({"switches": {"x": {"vendor": "y"}}}, "catalog.switches.x.protocol: This key is missing"),
        ({"switches": {"SN5600": {"os": "junos"}}}, "not among the catalog's port_names"),
        ({"platforms": {"gb300-nvl72": {"adapter": {"gpus": 3}}}}, "4 GPUs do not go 3 to a card"),
        ({"port_names": {"cumulus": {"whole": "{cage.x}"}}}, "is not a field here"),
        ({"modules": {"MMA4Z00-NS": {"reach_m": 10**19}}}, "reach_m: '10000000000000000000' is too large"),
        ({"platforms": {"gb300-nvl72": {"nvlink_two_way_gbytes_per_s": 0}}}, "too small"),
        ({"switches": {"SN2201": {"height_ru": 44}}}, "takes 44 units, more than a network rack has free"),
        ({"switch": {}}, "Did you mean switches?"),
    ],
)
def test_faults_in_own_entries(catalog, message):
    assert message in refusal(racks=1, catalog=catalog)


def test_every_number_in_the_catalog_has_bounds():
    def unbounded(node):
        if isinstance(node, dict) and node.get("type") in ("integer", "number"):
            yield from [node] * (not node.keys() & {"maximum", "enum"})
        for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from unbounded(inner)

    assert list(unbounded(Catalog.model_json_schema())) == []
