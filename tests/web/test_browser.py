"""In real Chromium, which can reach nothing but loopback."""

import re

import pytest
from exploring import HOSTILE, saved, served
from helpers import program
from playwright.sync_api import expect, sync_playwright

from railwright.web.watch import Watch

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]
    with sync_playwright() as driver:
        frugal = ["--disable-gpu", "--disable-software-rasterizer"]
        yield driver.chromium.launch(executable_path=program("chromium", "chromium"), args=[*offline, *frugal])


@pytest.fixture(scope="module")
def page(browser, watched):
    """One for all tests, since each new one starts processes."""
    with served(watched) as server, browser.new_context(base_url=server.origin) as context:
        page, complaints = context.new_page(), []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda one: one.url.startswith("http://127.0.0.1:") or complaints.append(one.url))
        yield page
        assert complaints == []


def test_search_from_the_keyboard(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("r2 tray3 gpu0")
    expect(page.get_by_role("option")).to_have_text([re.compile("r002-tray03/gpu0")])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("r002-tray03/gpu0")
    expect(page.locator(".chains svg")).to_contain_text(["p1-leaf-001-r2", "p2-leaf-001-r2"])


def test_from_the_floor_to_a_sick_lane_and_back(page):
    page.goto("/floor")
    for name in ("r002, failed", "r002-tray03, failed", re.compile("eth_r1_p0 to .*, failed")):
        page.locator("svg").get_by_role("link", name=name).click()
    expect(page.locator(".charts").first).to_contain_text("Pre-FEC BER")
    page.reload()
    expect(page.locator(".finding.error")).to_contain_text("Repair")
    page.go_back()
    expect(page.locator("h1")).to_contain_text("r002-tray03 node")


def test_arrows_move_within_a_drawing(page):
    page.goto("/show?id=r001")
    page.locator("svg").get_by_role("link", name="r001-tray02").focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("r001-tray03")


def test_failing_a_switch_shows_who_suffers(page):
    page.goto("/show?id=p1-leaf-001-r1")
    page.get_by_role("link", name="Fail this device").click()
    expect(page.locator(".outcome")).to_contain_text("36 GPUs slowed to 50%")
    expect(page.get_by_role("row", name="blue")).to_contain_text("2,400")  # Six GPUs lose 400 Gb/s each.
    page.get_by_label("Also fail").fill("p2-leaf-001-r1")
    page.get_by_role("button", name="Show the impact").click()
    expect(page.locator(".outcome")).to_contain_text("36 GPUs cut off")


@pytest.mark.slow
def test_it_works_without_javascript(browser, watched):
    with served(watched) as server, browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(server.url)
        page.get_by_role("searchbox").fill("r2 tray3 gpu0")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="r002-tray03/gpu0").click()
        page.get_by_role("link", name="Fail this GPU").click()
        assert "1 GPU down" in page.locator(".outcome").inner_text()


def test_a_hostile_lldp_name_stays_text(page):
    for url in ("/findings", "/show?id=p1-leaf-001-r1:swp1s0", "/acceptance", f"/search?q={HOSTILE}"):
        page.goto(url)
        expect(page.locator("main")).to_contain_text(HOSTILE[:40])
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("window.hit") is None


def test_no_page_is_wider_than_a_phone(page):
    usual = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    things = ("r001", "p1-leaf-001-r1", "r002-tray03:eth_r1_p0", "r001-tray01/gpu0", "red")
    for url in (
        "/",
        "/floor",
        "/fabric",
        "/findings",
        "/gates",
        "/acceptance",
        "/fail?fail=r001",
        *(f"/show?id={one}" for one in things),
    ):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
    page.set_viewport_size(usual)


def test_the_page_follows_an_edit_and_survives_a_bad_one(page, tmp_path):
    (spec := tmp_path / "cluster.yaml").write_text("name: a\nplatform: hgx-b300\nnodes: 4\n")
    watch = Watch(spec, [])
    with served(watch) as server:
        page.goto(server.url)
        saved(watch, "name: a\nplatform: hgx-b300\nnodes: 16\n")
        expect(page.get_by_role("status").last).to_contain_text("GPUs 32 → 128 (+96)")
        saved(watch, "name: a\nplatform: hgx-b300\nnodes: many\n")
        expect(page.get_by_role("alert")).to_contain_text("cluster.yaml:3 nodes")
        expect(page.locator(".headlines li").first).to_have_text("128GPUs")
