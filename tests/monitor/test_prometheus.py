"""The command, its files and a real Prometheus, all on loopback."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from helpers import program, railwright, write_spec

from railwright import api
from railwright.evidence import SUBJECTS
from railwright.lab import synthetic

FAULTS = (
    *("fec-tail", "uncorrected-codewords", "flapping-link", "weak-laser", "worse-lane", "roce-discards"),
    *("repaired-link", "swapped-cables", "nvlink-down", "clock-offset"),
)
NAME = 'pod "a" {{ .x }}'
LOOSE = {"ber_watch": 1e-6, "ber_fail": 2.5e-5, "bin_fail": 9, "flaps": 2, "uncorrected": 10, "paused": "20%"}
_OPENER = build_opener(ProxyHandler({}))


def fetched(url):
    with _OPENER.open(url, timeout=20) as answer:
        return answer.read()


def until(question):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if answer := question():
                return answer
        except OSError:
            pass  # It is still starting.
        time.sleep(0.2)
    pytest.fail("No answer came.")


@contextmanager
def started(*command, **more):
    with subprocess.Popen([str(word) for word in command], **more) as process:
        try:
            yield process
        finally:
            process.terminate()


def promtool(*arguments, **more):
    command = [program("promtool", "prometheus"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=False, **more)
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.mark.parametrize(
    ("links", "minutes"),
    [
        ({}, 60),
        pytest.param(LOOSE, 1500, marks=pytest.mark.slow),
        pytest.param({"ber_fail": 1e-9, "bin_fail": 1}, 5, marks=pytest.mark.slow),
    ],
)
def test_promtool_checks_and_tests_the_rules(tmp_path, links, minutes):
    spec = write_spec(tmp_path, name=NAME, platform="hgx-b300", nodes=1, criteria={"links": links})
    answer = railwright("monitor", "files", spec, "--out", tmp_path / "out", "--stale-after", f"{minutes}min", "--json")
    assert sorted(json.loads(answer.stdout)["files"]) == sorted(path.name for path in (tmp_path / "out").iterdir())
    for arguments in (("check", "config", "prometheus.yaml"), ("test", "rules", "rules-test.yaml")):
        status, said = promtool(*arguments, cwd=tmp_path / "out")
        assert status == 0, said
    rules = tmp_path / "out/rules.yaml"
    if not links:
        tested = re.findall(r"alertname: (\w+)", (tmp_path / "out/rules-test.yaml").read_text())
        assert sorted(tested) == sorted(re.findall(r"alert: (\w+)", rules.read_text()))
        rules.write_text(rules.read_text().replace("> 1e-07", ">= 1e-07"))
        assert promtool("test", "rules", "rules-test.yaml", cwd=tmp_path / "out")[0] == 1


def test_bad_input_is_refused(tmp_path):
    spec = write_spec(tmp_path, platform="hgx-b300", nodes=1)
    (tmp_path / "one").mkdir()
    (tmp_path / "one/reading.yaml").write_text("taken: 2025-01-01\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in (
            (("serve", spec, tmp_path / "none"), "no such folder"),
            (("serve", spec, tmp_path / "one"), "This is one reading"),
            (("serve", spec, tmp_path, "--only", "link"), "Did you mean links?"),
            (("serve", spec, tmp_path, "--listen", "here"), "not an IP address"),
            (("serve", spec, tmp_path, "--port", taken.getsockname()[1]), "Cannot listen"),
            (("serve", spec, tmp_path, "--port", 0, "--racks", 9), "no rack 9"),
            (("files", spec, "--out", tmp_path), "exists already"),
            (("files", spec, "--out", tmp_path / "new", "--target", "http://x"), "not a host and a port"),
        ):
            answer = railwright("monitor", *arguments)
            assert (answer.exit_code, words in answer.stderr) == (2, True), answer.stderr


# These come last, since Prometheus works until the module ends.
@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    prometheus, folder = program("prometheus", "prometheus"), tmp_path_factory.mktemp("fleet")
    spec = write_spec(folder, name=NAME, platform="hgx-b300", nodes=2, tenants=[{"name": "red", "racks": [1]}])
    design = api.load(spec)
    sick = design.links.filter(a_device="r001-node2", fabric="compute", rail=2, plane=1).row(0, named=True)
    (folder / "evidence").mkdir()
    with ExitStack() as stack:
        command = ("monitor", "serve", spec, folder / "evidence", "--port", 0, "--settle", 1)
        exporter = stack.enter_context(started(sys.executable, "-m", "railwright", *command, stdout=subprocess.PIPE))
        synthetic.synthesize(design, folder / "made", SUBJECTS, (f"bad-lane={sick['link']}", *FAULTS))
        target = next(m[1] for line in exporter.stdout if (m := re.search(r"http://(\S+)/metrics", line.decode())))
        assert railwright("monitor", "files", spec, "--out", folder / "files", "--target", target).exit_code == 0
        config = folder / "files/prometheus.yaml"
        quick = config.read_text().replace(": 1m", ": 2s").replace(": 50s", ": 2s")
        config.write_text(f"global: {{evaluation_interval: 1s}}\n{quick}")
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = (f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}")
        stack.enter_context(started(prometheus, *flags, "--log.level=warn"))

        def ask(path, **query):
            return json.loads(fetched(f"http://{address}/api/v1/{path}?{urlencode(query)}"))["data"]

        def firing():
            return [one for one in ask("alerts")["alerts"] if one["state"] == "firing"]

        found = [one for subject in SUBJECTS for one in api.verify(subject, design, folder / "made").findings]
        unread_at = until(lambda: ask("query", query="railwright_design_info")["result"])[0]["value"][0]
        # All at once, so that they are judged once.
        (folder / "made").replace(folder / "evidence")
        # An evaluation may have begun before the scrape that brought the readings.
        until(lambda: ask("query", query='count_over_time(ALERTS{alertname="RailwrightLaneSick"}[1m]) > 1')["result"])
        yield SimpleNamespace(
            folder=folder, target=target, unread_at=unread_at, sick=sick, ask=ask, alerts=firing(), findings=found
        )
    assert exporter.returncode == 0


def test_prometheus_fires_for_a_sick_lane_with_its_place_and_its_repair(fleet):
    (alert,) = (one for one in fleet.alerts if one["labels"]["alertname"] == "RailwrightLaneSick")
    (finding,) = (one for one in fleet.findings if one.subjects == (fleet.sick["link"],))
    where = {"rack": "r001", "rail": "2", "plane": "1", "tenant": "red", "lane": "2"}
    assert where.items() <= alert["labels"].items()
    place = finding.places[0]
    assert alert["annotations"] == {
        "summary": "Lane 2 has a pre-FEC BER of 1.0e-06, above 1e-07.",
        "place": f"{place.device}:{place.port}, {place.rack} U{place.ru} cage {place.cage}, cable {place.label}",
        "repair": finding.fix,
    }


def test_each_error_of_verify_is_told_once_and_no_other(fleet):
    critical = [one["labels"] for one in fleet.alerts if one["labels"]["severity"] == "critical"]
    # The synthetic readings are old.
    assert sum(one["alertname"] == "RailwrightEvidenceStale" for one in critical) == len(SUBJECTS)
    on_figures = {one["link"] for one in critical if "link" in one and "finding" not in one}
    on_findings = {one["finding"] for one in critical if "finding" in one}
    errors = [one for one in fleet.findings if one.severity == "error"]
    of_links = [one for one in errors if one.rule == "link-unhealthy"]
    assert len(on_figures) == 4
    assert on_figures <= {one.subjects[0] for one in of_links}
    assert on_findings == {one.id for one in errors if one not in of_links or one.subjects[0] not in on_figures}
    words = {one["labels"].get("finding"): one["annotations"]["summary"] for one in fleet.alerts}
    assert all(words[one.id] == one.message for one in errors if one.id in on_findings)


def test_promtool_finds_nothing_wrong_with_the_metrics(fleet):
    assert promtool("check", "metrics", input=fetched(f"http://{fleet.target}/metrics")) == (0, "")
    assert fleet.target.startswith("127.0.0.1:")
    with pytest.raises(HTTPError, match="404"):
        fetched(f"http://{fleet.target}/")


def test_every_query_of_the_dashboard_gives_data(fleet):
    dashboard = json.loads((fleet.folder / "files/dashboard.json").read_text())
    assert dashboard["title"] == f"Railwright: {NAME}"
    offered = {}
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered[variable["name"]] = fleet.ask(f"label/{label}/values", **{"match[]": selector})
    assert "r001" in offered.pop("rack")
    assert offered == {"plane": ["1", "2"], "rail": list("12345678"), "tenant": ["red"]}

    def shown(panel, time="", **chosen):
        query = re.sub(r"\$(\w+)", lambda match: chosen.get(match[1], ".*"), panel["targets"][0]["expr"])
        return [float(one["value"][1]) for one in fleet.ask("query", query=query, time=time)["result"]]

    panels = {panel["title"]: panel for panel in dashboard["panels"]}
    assert [title for title, panel in panels.items() if not shown(panel)] == []
    assert shown(panels["Miscabled or dark links"]) == [2]
    assert shown(panels["Failing lanes"], rack="r001", rail="2", plane="1", tenant="red") == [1]
    # The readings are old, so that none sick is unknown, unless they may be of any age.
    assert shown(panels["Failing lanes"], plane="2") == []
    patient = json.loads(json.dumps(panels["Failing lanes"]).replace("> 3600", "> 1e12"))
    assert shown(patient, plane="2") == [0]
    # Before the first reading, nothing may look well.
    for title in ("Failed checks", "Failing lanes", "Miscabled or dark links"):
        assert shown(panels[title], time=fleet.unread_at) == []
    assert shown(panels["Subjects without evidence"], time=fleet.unread_at) == [len(SUBJECTS)]
    cells = [
        (place["x"] + x, place["y"] + y)
        for place in (panel["gridPos"] for panel in panels.values())
        for x in range(place["w"])
        for y in range(place["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(cells)[0] == 23
