"""Broken plugins, found through real entry points."""

import py_compile

import pytest

from support.cli import check
from support.files import write_tree

HEAD = "from conformance.api import *\n"
HEALTHY = HEAD + "@check('mine.thing')\ndef thing(context):\n    yield passed(context.facts['mine.word'].value)\n"
WIRING = "plugin = Plugin(checks=[thing], collectors=[Collector('mine', 'mine_collect')])\n"
COLLECTOR = (
    "from conformance.probe import known\ndef collect(host, request):\n    yield 'word', known('hello', 'here')\n"
)


def with_plugin(folder, source=HEALTHY + WIRING, collector=COLLECTOR):
    entries = {
        "mine.py": source,
        "mine_collect.py": collector,
        "mine-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: mine\nVersion: 1\n",
        "mine-1.dist-info/entry_points.txt": "[conformance.plugins]\nmine = mine:plugin\n",
    }
    return check("-p", "cpu", "--no-smoke", "--timeout", "5", env={"PYTHONPATH": write_tree(folder, entries)})


def test_a_healthy_plugin(tmp_path):
    outcome = with_plugin(tmp_path)
    assert (outcome.code, outcome.one("mine.thing")["message"]) == (0, "hello")


@pytest.mark.parametrize(
    ("changes", "culprit", "words"),
    [
        ({"source": "1 / 0"}, "plugin.load", "ZeroDivisionError"),
        ({"source": "raise SystemExit(0)"}, "plugin.load", "SystemExit"),
        ({"source": "plugin = 3"}, "plugin.load", "not a conformance.api.Plugin"),
        (
            {"source": HEALTHY.replace("mine.thing", "kernel.version") + WIRING},
            "plugin.load",
            "kernel.version, which is taken",
        ),
        ({"source": HEALTHY.replace("yield passed", "yield 1 / 0 or passed") + WIRING}, "mine.thing", "crashed"),
        ({"source": HEALTHY.replace("yield passed", "yield bool") + WIRING}, "mine.thing", "not a finding"),
        ({"collector": "def collect(:"}, "mine.thing", "broken"),
        ({"collector": "import os\nos.abort()"}, "mine.thing", "signal 6"),
        ({"collector": "import time\ntime.sleep(600)"}, "mine.thing", "hung"),
    ],
)
@pytest.mark.system
def test_a_broken_plugin_is_an_error_and_stops_nothing_else(changes, culprit, words, tmp_path):
    outcome = with_plugin(tmp_path, **changes)
    assert (outcome.code, outcome.having("error")) == (3, {culprit})
    assert words in outcome.one(culprit)["message"]
    assert outcome.one("kernel.version")["status"] == "pass"


@pytest.mark.system
def test_a_package_that_one_collector_imports_is_not_emptied_by_its_neighbour(tmp_path):
    uses_package = COLLECTOR.replace("'hello'", "WORD") + "from . import WORD\n"
    write_tree(tmp_path, {"ours/__init__.py": "WORD = 'shared'", "ours/one.py": uses_package, "ours/two.py": COLLECTOR})
    wiring = "plugin = Plugin(checks=[thing], collectors=[Collector('mine', 'ours.one'), Collector('b', 'ours.two')])"
    assert with_plugin(tmp_path, HEALTHY + wiring).one("mine.thing")["message"] == "shared"


@pytest.mark.system
def test_a_collector_that_was_edited_is_not_sent_from_stale_bytecode(tmp_path):
    write_tree(tmp_path, {"mine_collect.py": COLLECTOR})
    py_compile.compile(tmp_path / "mine_collect.py", doraise=True)
    outcome = with_plugin(tmp_path, collector=COLLECTOR.replace("hello", "good morning"))
    assert outcome.one("mine.thing")["message"] == "good morning"
