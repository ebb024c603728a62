"""`conformance monitor`, on loopback."""

import re
import socket
import subprocess
from http.client import HTTPConnection

import pytest

from conformance.api import errored, failed, passed
from conformance.monitor.metrics import serving
from conformance.monitor.rounds import Monitor
from conformance.report.model import Report, Result, Run
from conformance.report.node_verdict import LABEL
from support.cli import COMMAND, environment
from support.files import write_profile
from support.in_process import conformance
from support.remote import eventually


def get(port, path="/metrics"):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionRefusedError:
        return None, ""
    finally:
        connection.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_only_a_fresh_result_is_served():
    with serving("127.0.0.1", 0) as server:
        port = server.server_address[1]
        assert get(port)[0] == 503
        server.offer("fresh\n", 600)
        assert get(port) == (200, "fresh\n") and get(port, "/etc/passwd")[0] == 404
        server.offer("stale\n", 0)
        assert get(port) == (503, "there is no fresh result\n")


@pytest.mark.parametrize(
    ("failing", "value"),
    [([], "pass"), (["gpu.access"], "unknown"), (["gpu.health"], "fail"), (["gpu.access", "gpu.health"], "fail")],
)
def test_a_doubted_failure_neither_condemns_nor_passes(failing, value, tmp_path):
    report = Report(
        [Run("local", "a100", [Result(check, failed("it is broken", fix="Mend it.")) for check in failing])]
    )
    with serving("127.0.0.1", 0) as server:
        Monitor(lambda: report, 300, "node7", ["gpu.access"], tmp_path / "features", LABEL).round(server)
    assert (tmp_path / "features").read_text().endswith(f"{LABEL}={value}\n")


def test_the_log_has_each_change_of_the_problems_also_to_an_error(capsys):
    well, denied = passed("it opens"), failed("no device", fix="Pass it in.")
    findings = iter([well, well, denied, denied, well, errored("it hung")])

    def check():
        return Report([Run("local", "a100", [Result("gpu.access", next(findings))])])

    with serving("127.0.0.1", 0) as server, pytest.raises(StopIteration):
        Monitor(check, 0, "node7", ["gpu.access"], None, LABEL).run(server)
    log = capsys.readouterr().out
    assert re.findall(r"^(\w+): node7", log, re.M) == ["PASS", "ERROR", "PASS", "ERROR"] and "Pass it in." in log


def test_it_follows_a_fault_that_comes_and_ends_when_told(tmp_path):
    profile = write_profile(tmp_path, f'extends = "native"\n[[file]]\npath = "{tmp_path}/fault"\nexists = false\n')
    port, features = free_port(), tmp_path / "features"
    argv = [
        *COMMAND,
        "monitor",
        "-p",
        profile,
        "--interval=1",
        f"--port={port}",
        "--name=n7",
        "--feature-file",
        features,
    ]

    def serves(verdict):
        return f'conformance_verdict{{target="n7",profile="{profile}",verdict="{verdict}"}} 1' in get(port)[1]

    with subprocess.Popen(argv, env=environment(), stdout=subprocess.PIPE, text=True) as monitor:
        try:
            assert eventually(lambda: serves("pass"), 120) and features.read_text().endswith("=pass\n")
            (tmp_path / "fault").touch()
            assert eventually(lambda: serves("fail"), 120) and features.read_text().endswith("=fail\n")
            assert any("site.file" in line and "FAIL" in line for line in monitor.stdout)
        finally:
            monitor.terminate()
    assert monitor.returncode == 130


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--label=a/b=pass\nc/d", "expected a Kubernetes label"),
        ("--doubt=gpu.acess", "gpu.access"),
        ("--set=kernl.version=5", "kernel"),
        ("--feature-file=missing/features", "cannot be written"),
    ],
)
def test_a_mistake_ends_it_with_the_cause(argument, complaint, tmp_path):
    profile = write_profile(tmp_path, "env.FAULT = false")
    outcome = conformance("monitor", "-p", profile, f"--port={free_port()}", argument, cwd=tmp_path)
    assert outcome.code == 2 and complaint in outcome.stderr


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other:
        outcome = conformance("monitor", "-p", "cpu", f"--port={other.getsockname()[1]}")
    assert outcome.code == 2 and "Address already in use" in outcome.stderr
