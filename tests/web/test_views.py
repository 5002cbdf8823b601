import json
import re
from urllib.parse import quote, urlsplit

import pytest
from exploring import links_of, page_at, painted, reply_to, words_of
from helpers import railwright, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright.web import views
from railwright.web.watch import Watch

FIELDS = ["id", "q", "to", "fail", "slow", "page", "hall", "colour", "rail"]
CHAIN = ["r001-tray02", "eth_r0_p0", "r001-u12-osfp1a", "p1-leaf-001-r1"]


@pytest.mark.parametrize(
    "text",
    [
        "r001-tray02/gpu1",
        " R001-TRAY02:eth_r0_p0 ",
        "p1-leaf-001-r1 swp1s1",
        "r001-u12-osfp1a",
        "0200.0001.0202",
        "02-00-00-01-02-02",
        "address",
    ],
)
def test_each_kind_of_name_leads_to_its_chain_in_order(watched, text):
    addresses = watched.state.view_model.design.addresses
    if text == "address":
        text = addresses.filter(device="r001-tray02", interface="eth_r0_p0")["address"].item().partition("/")[0]
    drawing = re.search(r"<svg.*?</svg>", page_at(watched, f"/search?q={quote(text)}"), re.DOTALL)[0]
    assert re.search(".*".join(CHAIN), words_of(drawing))


@pytest.mark.parametrize(
    ("text", "shown"),
    [("sn0102", "r001-tray02"), ("r001-tray02.test.internal", "r001-tray02/gpu3"), ("blue", "r002-tray06")],
)
def test_serials_full_names_and_tenants_are_found(watched, text, shown):
    assert f"/show?id={shown}" in links_of(page_at(watched, f"/search?q={text}"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("r2 tray1 gpu3", ["r002-tray01/gpu3"]),
        ("r1-tray18:", ["r001-tray18", *(f"r001-tray18/gpu{n}" for n in range(4))]),
        ("r001-tray18:eth_r3", ["r001-tray18:eth_r3_p0", "r001-tray18:eth_r3_p1"]),
        ("01:02:02", ["02:00:00:01:02:02"]),
        ("(.*", []),
    ],
)
def test_parts_of_names_are_suggested(watched, text, names):
    assert [hit["name"] for hit in json.loads(page_at(watched, f"/suggest?q={quote(text)}"))] == names


def test_health_names_only_what_failed_and_passes_nothing_unseen(watched):
    trays = [words for words in painted(page_at(watched, "/show?id=r002")) if "tray" in words]
    assert [words for words in trays if words.endswith("failed")] == ["r002-tray03, failed"]
    assert len(trays) == 18
    assert not [words for words in trays if words.endswith("passed")]  # Only the links were read.
    assert "r002-pwr1, no evidence" in painted(page_at(watched, "/show?id=r002"))


def test_the_overview_counts_and_names_what_failed_in_any_plane(watched):
    words = words_of(page_at(watched, "/"))
    # The bad lane and the stranger: two links, each with two ends.
    assert "Links ✗ 2 failed" in words
    assert "Devices ✗ 4 failed" in words
    assert "the worst first ✗ r001-tray01 ✗ r002-tray03 ✗ p1-leaf-001-r1 ✗ p1-leaf-001-r2 Findings" in words
    assert "Compute ✗ Converged Out-of-band Plane 1 ✗ 2 Rail" in words_of(page_at(watched, "/fabric?plane=2"))


def test_good_links_do_not_vouch_for_a_device_that_was_never_read(watched):
    page = page_at(watched, "/fabric?name=converged")
    assert "edge-001, partly checked" in painted(page)


def test_a_path_and_a_tenant_show_the_fault_that_they_suffer_from(watched):
    words = words_of(page_at(watched, "/show?id=r002-tray03/gpu0&to=r002-tray04/gpu2"))
    assert "1. r002-tray03:eth_r1_p0 ✗ failed" in words
    assert "Inspect and clean" in words
    assert "Inspect and clean" in words_of(page_at(watched, "/show?id=blue"))
    assert "Inspect and clean" not in words_of(page_at(watched, "/show?id=r002-tray03/gpu2"))


def test_what_a_drawing_leaves_out_is_painted_by_its_worst(watched):
    page = page_at(watched, "/fabric?name=converged&fail=support-003")
    assert re.search(r"support-002 to support-\d+, not drawn; the worst: something in it is down", page)
    assert re.search(r"storage-002 to storage-\d+, not drawn; the worst: not affected", page)


def test_one_dead_part_does_not_call_the_whole_down(watched):
    assert "r001-tray01, has a GPU down" in painted(page_at(watched, "/show?id=r001&fail=r001-tray01/gpu0"))
    assert "r001-tray01, down" in painted(page_at(watched, "/show?id=r001&fail=r001-tray01"))
    assert "r001, something in it is down" in painted(page_at(watched, "/floor?fail=r001-tray01"))


def test_keys_in_a_message_are_set_as_code(watched):
    assert "<code>addresses.csv</code>" in reply_to(watched, "/show?id=192.0.2.1").body.decode()


def test_racks_and_ports_are_coloured_by_rail_tenant_power_and_load(watched):
    def said(name, colour):
        return painted(page_at(watched, f"/show?id={name}&colour={colour}"))

    assert "eth_r2_p1 to p2-leaf-001-r3:swp1s0, rail 3" in said("r001-tray01", "rail")
    assert {"r002-tray06, blue", "r002-tray07, unsold"} <= set(said("r002", "tenant"))
    assert sum(words.endswith(", red") for words in said("p1-leaf-001-r1", "tenant")) == 18
    # A GB300 rack peaks at 155 kW, and 1.5 kW more with its optics and management switches.
    assert "r001, 125.2 kW to 156.5 kW" in painted(page_at(watched, "/floor?colour=power"))
    assert {words.rpartition(", ")[2] for words in said("r001-tray01", "load") if "bmc" in words} == {"not measured"}
    assert all("%" in words for words in said("r001-tray01", "load") if words.startswith("eth_"))


def test_a_sick_link_shows_its_repair_its_lanes_and_its_histogram(watched):
    words = words_of(page_at(watched, "/show?id=r002-tray03:eth_r1_p0"))
    for wanted in ("Repair: Inspect and clean", "✗ fail bit errors", "Pre-FEC BER", "FEC histogram", "1.0e-06"):
        assert wanted in words
    assert "1.0e-06" not in words_of(page_at(watched, "/show?id=r002-tray03:eth_r1_p1"))


def test_the_gates_are_those_of_accept(watched):
    words = words_of(page_at(watched, "/gates"))
    assert "Physical ✗ fail" in words
    assert "Storage ? unknown" in words
    assert "Acceptance report" in page_at(watched, "/acceptance")


def test_an_outage_goes_along_to_other_pages(watched):
    page = page_at(watched, "/fail?fail=p1-leaf-001-r1")
    assert "36 GPUs slowed to 50%" in words_of(page)  # One rail of 36 trays loses one plane of two.
    rack = page_at(watched, next(url for url in links_of(page) if url.endswith("id=r001")))
    assert "r001-tray05, slowed" in painted(rack)
    assert "36 GPUs cut off" in words_of(page_at(watched, "/fail?fail=p1-leaf-001-r1&fail=p2-leaf-001-r1"))
    assert "Did you mean p1-leaf-001-r1?" in words_of(page_at(watched, "/fail?fail=p1-leaf-1-r1"))


def crawled(watch):
    """Follows links from the start, one of each shape. Returns the pages' paths."""
    seen, waiting = {}, ["/"]
    while waiting:
        url = waiting.pop()
        parts = urlsplit(url)
        kept = [re.sub(r"\d+", "", one) for one in parts.query.split("&") if not one.startswith(("colour", "fail"))]
        shape = parts.path, *kept, parts.path == "/fail" and bool(parts.query)
        if shape not in seen:
            seen[shape] = parts.path
            waiting += links_of(page_at(watch, url))
    for colour in watch.state.view_model.colorings:
        page_at(watch, f"/floor?colour={colour}")
        page_at(watch, f"/show?id={quote(watch.state.view_model.design.switches['device'][0])}&colour={colour}")
    return set(seen.values())


def test_every_link_leads_somewhere(watched):
    assert crawled(watched) == set(views.ROUTES) - {"/search", "/suggest"}


@pytest.mark.parametrize(
    "keys",
    [
        {"platform": "dgx-b300", "nodes": 4, "architecture": "superpod-infiniband"},
        pytest.param(
            {"platform": "gb200-nvl72", "racks": 9, "architecture": "superpod-infiniband"}, marks=pytest.mark.slow
        ),
        pytest.param({"racks": 2, "media": {"structured": True}}, marks=pytest.mark.slow),
        pytest.param({"racks": 65}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_other_designs_can_be_explored(tmp_path, keys):
    assert "/fail" in crawled(Watch(write_spec(tmp_path, **keys), []))


def test_a_wire_map_can_be_explored_and_its_names_stay_text(tmp_path):
    rows = [f"node<b>{n},eth{port},leaf&{port},swp{n}" for n in (1, 2) for port in (1, 2)]
    (tmp_path / "map.csv").write_text("\n".join(["From device,From port,To device,To port", *rows]))
    assert railwright("import", tmp_path / "map.csv", "--out", tmp_path / "live").exit_code in (0, 3)
    watch = Watch(tmp_path / "live", [])
    page = page_at(watch, f"/show?id={quote('node<b>1:eth2')}")
    assert re.search("node<b>1 .* leaf&2", words_of(page))
    assert "node<b>" not in page
    assert "Fail this" not in page  # Without GPUs there is nobody to suffer.
    assert "/show" in crawled(watch)


@settings(max_examples=40)
@given(st.sampled_from(list(views.ROUTES)), st.sampled_from(FIELDS), st.text())
def test_no_address_is_a_fault(watched, path, name, text):
    assert reply_to(watched, f"{path}?{name}={quote(text)}&id=r001-tray01").status_code in (200, 303, 404)
