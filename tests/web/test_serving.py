import copy
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from exploring import fetched, page_at, saved, served, words_of
from helpers import railwright, write_spec

from railwright import api
from railwright.web.guard import Guard
from railwright.web.watch import Watch

TOKEN = "a-token-of-this-test"
SMALL = "name: a\nplatform: hgx-b300\nnodes: 4\n"


def test_only_this_machines_names_are_answered_and_nothing_is_written(watched):
    with served(watched) as server:
        port = server.port
        for host, status in (("localhost:9000", 200), ("[::1]", 200), ("example.org", 403), ("localhost.x", 403)):
            assert fetched(port, "/", Host=host)[0] == status
        assert fetched(port, "/", "POST")[0] == 405
        assert fetched(port, "/../../pyproject.toml")[0] == 404


def test_every_reply_has_the_security_headers(watched):
    with served(watched) as server:
        for status, path, method, headers in (
            (200, "/", "GET", {}),
            (200, "/explorer.css", "HEAD", {}),
            (303, "/search?q=r001", "GET", {}),
            (400, "/?" + "a=1&" * 201, "GET", {}),
            (403, "/", "GET", {"Host": "example.org"}),
            (404, "/floor/", "GET", {}),
            (405, "/", "POST", {}),
        ):
            code, text, reply = fetched(server.port, path, method, **headers)
            assert (code, reply["X-Content-Type-Options"], bool(text)) == (
                status,
                "nosniff",
                status > 303 or path == "/",
            )
            assert "default-src 'none'" in reply["Content-Security-Policy"]


def test_a_token_is_traded_for_a_cookie(watched):
    with served(watched, TOKEN) as server:
        port = server.port
        for path in ("/", "/state", "/suggest?q=r", "/explorer.js", "/?token=wrong", "/?token=%C3%A9"):
            assert fetched(port, path)[0] == 403
        status, _, headers = fetched(port, f"/show?id=r001&token={TOKEN}")
        assert (status, headers["Location"]) == (303, "/show?id=r001")
        assert fetched(port, "/show?id=r001", Cookie="other=1; " + headers["Set-Cookie"].partition(";")[0])[0] == 200


def test_any_other_address_demands_a_token():
    guard = Guard(loopback=False, token=None)
    assert [guard.allows_token(token) for token in ("", "guess", guard.token)] == [False, False, True]
    assert guard.token != Guard(loopback=False, token=None).token
    assert [guard.allows_host(host) for host in ("192.0.2.1:8731", "example.org")] == [True, False]
    assert not Guard(loopback=True, token=None).allows_host("192.0.2.1")


def test_edits_are_followed_and_a_bad_one_keeps_the_last_design(tmp_path):
    (tmp_path / "cluster.yaml").write_text(SMALL)
    watch = Watch(tmp_path / "cluster.yaml", [])
    assert "GPUs 32 → 48 (+16)" in saved(watch, SMALL.replace("4", "6"))
    assert "cluster.yaml:3 nodse" in saved(watch, SMALL.replace("nodes", "nodse"))
    assert "48 GPUs" in words_of(page_at(watch, "/"))
    # A file that it names is followed too, from before it exists.
    assert "No file matches" in saved(watch, SMALL + "inventory: {files: factory.csv}\n")
    (tmp_path / "factory.csv").write_text("Device,Serial\nr001-node01,SN1\n")
    told = []
    for _ in range(4):
        watch.poll(told.append)
    assert len(told) == 1
    assert "GPUs 48 → 32 (-16)" in told[0]


def test_an_atomic_save_is_followed(tmp_path):
    (spec := tmp_path / "cluster.yaml").write_text(SMALL)
    watch, told = Watch(spec, []), []
    # As rsync does it: another file, with the same size and date, takes the name.
    (new := tmp_path / "new").write_text(SMALL.replace("4", "6"))
    os.utime(new, ns=(spec.stat().st_atime_ns, spec.stat().st_mtime_ns))
    new.replace(spec)
    for _ in range(2):
        watch.poll(told.append)
    assert "GPUs 32 → 48 (+16)" in told[0]


def test_evidence_that_has_changed_is_not_passed_off_as_current(watched):
    watch, warning = copy.copy(watched), "The evidence has changed"
    watch.poll(print)
    assert warning not in page_at(watch, "/")
    (watch.evidence[0] / "3").mkdir()
    watch.poll(print)
    assert warning in page_at(watch, "/floor")
    assert watch.state.stamp != watched.state.stamp


def test_an_edit_that_breaks_a_rule_is_a_fault(tmp_path):
    (tmp_path / "cluster.yaml").write_text(SMALL)
    watch = Watch(tmp_path / "cluster.yaml", [])
    revision = watch.state.view_model.design.revision
    edit = SMALL.replace("4", "8") + "qos: {pfc: {priorities: [2, 3, 4]}}\n"
    assert "The last good design stays" in saved(watch, edit)
    assert not api.check(watch.source).ok
    assert watch.state.view_model.design.revision == revision


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_until_it_is_told_to_end(tmp_path, stop):
    spec = write_spec(tmp_path, platform="hgx-b300", nodes=4)
    command = [sys.executable, "-m", "railwright", "serve", spec, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A test run that was started in the background ignores SIGINT, and its children would inherit that.
    handle_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, **pipes, env=os.environ | {"RAILWRIGHT_TOKEN": ""}, preexec_fn=handle_sigint) as run:
        try:
            url = next(line for line in run.stdout if line.startswith("Open ")).split()[1]
            assert url.startswith("http://127.0.0.1:")
            port = int(url.rpartition(":")[2].strip("/"))
            assert "32 GPUs" in words_of(fetched(port, "/")[1])
            taken = railwright("serve", spec, "--port", port)
            assert (taken.exit_code, "--port: Cannot listen on 127.0.0.1" in taken.stderr) == (2, True)
        finally:
            run.send_signal(stop)
        assert run.wait(30) == 0
        assert "Traceback" not in run.stdout.read()


@pytest.mark.parametrize("more", [["nowhere"], ["--listen", "everywhere"]])
def test_bad_arguments_are_refused(tmp_path, more):
    done = railwright("serve", write_spec(tmp_path, platform="hgx-b300", nodes=4), "--port", 0, *more)
    assert (done.exit_code, more[-1] in done.stderr) == (2, True)
