import polars as pl
import pytest
from helpers import planned

from railwright.model.catalog import built_in
from railwright.model.spec.site import Floor, Media
from railwright.plan.media import End, Need, choices
from railwright.plan.routes import route_m

SWITCH, ADAPTER = End("osfp-sn5600", "NVIDIA", 2), End("osfp-host-800", "NVIDIA", 2)


def first_to_reach(metres, a=SWITCH, b=SWITCH, gbps=400, prefer="copper", protocol="ethernet", one_to_one=True):
    need = Need("compute", a, b, gbps, protocol, one_to_one, fiber_only=False)
    found = (c for c in choices(built_in(), Media(prefer=prefer), need) if c.lengths_m[-1] >= metres)
    return next(found, None)


def medium(*arguments, **keys):
    return built_in().cables[first_to_reach(*arguments, **keys).family].medium


@pytest.mark.parametrize(
    ("metres", "expected"), [(2, "dac"), (2.1, "aec"), (7, "aec"), (7.1, "mmf"), (50, "mmf"), (50.1, "smf")]
)
def test_medium_by_routed_length(metres, expected):
    assert medium(metres) == expected


@pytest.mark.parametrize(("metres", "expected"), [(3, "dac"), (5, "acc"), (7, "aec"), (7.1, "mmf")])
def test_800g_to_two_400g(metres, expected):
    assert medium(metres, a=End("qsfp112", "NVIDIA", 1), one_to_one=False) == expected


def test_no_copper_where_a_twin_cage_feeds_two_switches():
    assert medium(1, a=ADAPTER, one_to_one=False) == "mmf"


@pytest.mark.parametrize(
    ("metres", "module"),
    [(100, "GEN-OSFP-800G-SR8"), (101, "GEN-OSFP-800G-DR8"), (500, "GEN-OSFP-800G-DR8"), (501, None)],
)
def test_whole_800g_ports(metres, module):
    whole = End("osfp-sn5600", "NVIDIA", 1)
    found = first_to_reach(metres, whole, whole, 800, "multimode")
    assert (found and found.a.module) == module


@pytest.mark.parametrize(("metres", "module"), [(100, "MMS4X00-NS"), (500, "MMS4X00-NM"), (2000, "MMS4X50-NM")])
def test_single_mode_reach(metres, module):
    assert first_to_reach(metres, prefer="single-mode").a.module == module
    assert first_to_reach(2001) is None


def test_lanes_and_form_must_match():
    xdr = End("osfp-xdr", "NVIDIA", 2)
    assert first_to_reach(1, xdr, xdr, 800, protocol="infiniband").a.module == "MMS4A00-XM"
    assert first_to_reach(1, xdr, End("osfp-ndr", "NVIDIA", 2), 400, protocol="infiniband") is None
    mixed = first_to_reach(1, ADAPTER, End("qsfp-dd-n9364e", "Cisco", 2), one_to_one=False)
    assert (mixed.a.module, mixed.b.module) == ("MMA4Z00-NS-FLT", "QDD-800G-VR8")


def test_a_half_used_module_and_splitter_are_ordered_whole():
    design = planned(platform="hgx-b300", nodes=1, media={"prefer": "copper"})
    links = design.links.filter(fabric="converged", kind="node")
    assert links["cable"].n_unique() == 2
    families = design.cables.filter(pl.col("cable").is_in(links["cable"].implode()))["family"]
    assert {design.catalog.cables[family].tails for family in families} == {2}


def routed(a, b):
    columns = ("rack", "ru", "hall", "row", "x_m", "y_m", "tray_x_m")
    row = {
        f"{side}_{name}": value for side, end in (("a", a), ("b", b)) for name, value in zip(columns, end, strict=True)
    }
    return pl.DataFrame([row]).with_columns(far_m=pl.lit(None, pl.Float64)).select(route_m(Floor())).item()


def test_routes_by_hand():
    here = ("r1", 10, 1, 1, 0.0, 0.0, 6.0)
    # 20 units of 44.45 mm, and 0.3 m to the side at each end.
    assert routed(here, ("r1", 30, 1, 1, 0.0, 0.0, 6.0)) == 1.5
    # Up 2.0555, along 1.2, down 0.722, slack 0.5, dressing 0.6.
    assert routed(here, ("n1", 40, 1, 1, 1.2, 0.0, 6.0)) == 5.1
    # The same, but 6 m to the cross tray, 3 m along it and 4.8 m back.
    assert routed(here, ("n2", 40, 1, 2, 1.2, 3.0, 6.0)) == 17.7
