"""The search for the user's Python has a deadline of its own, and leaves nothing running."""

import sys
import time

import pytest

from conformance.probe.live import LiveHost
from conformance.probe.python_search import PythonSearch
from conformance.probe.supervisor import Supervisor
from support.in_process import check
from support.remote import is_running


def searched(host, timeout=30):
    with Supervisor() as supervisor:
        PythonSearch(host, timeout, supervisor).finish()
    return host.python_fact


def test_the_fork_finds_what_a_direct_search_does():
    found, direct = searched(LiveHost({}, sys.executable)).value, LiveHost({}, sys.executable).python
    assert found.executable == sys.executable and found.version == direct.version
    assert found.distributions == direct.distributions and "pytest" in found.distributions


def test_a_folder_that_hangs_costs_only_the_python():
    class OnDeadFileServer(LiveHost):
        def exists(self, path):
            time.sleep(600)

    assert searched(OnDeadFileServer({}), timeout=0).reason == "the search for Python failed: no answer within 1 s"


@pytest.mark.system
def test_a_wrapper_that_hangs_leaves_no_child(tmp_path):
    wrapper, noted = tmp_path / "python", tmp_path / "pid"
    wrapper.write_text(f"#!/bin/sh\nsleep 600 &\necho $! >{noted}\nwait\n")
    wrapper.chmod(0o755)
    outcome = check("-p", "cpu", "--no-smoke", "--python", wrapper, "--timeout", "2")
    assert outcome.code == 3 and "gave no answer within 2 s" in outcome.one("python.version")["message"]
    assert not is_running(int(noted.read_text()))
