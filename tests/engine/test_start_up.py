"""A command loads only what it uses, and can be interrupted while it does."""

import re
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from support.cli import REPO, conformance
from support.files import write_tree

SNAPSHOT = ("check", "--target", f"snapshot:{REPO / 'examples/snapshots/h100.json'}")
INTERRUPTER = """
import os, sys

def interrupt(event, arguments):
    if event == "import" and arguments[0] == os.environ["AT"]:
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))

sys.addaudithook(interrupt)
"""


def imported(*arguments):
    outcome = conformance(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert outcome.code == 0
    return outcome.stdout, set(re.findall(r"\| +(\S+)$", outcome.stderr, re.M))


def test_the_version_needs_no_library():
    shown, modules = imported("--version")
    assert shown == f"conformance {version('gpu-conformance')}\n"
    assert "conformance.cli.main" in modules and not modules & {"typer", "pydantic", "importlib.metadata"}


def test_a_snapshot_is_judged_without_the_other_commands_code():
    _, modules = imported(*SNAPSHOT)
    others = {"rich", "yaml", "hyperscan", "tree_sitter", "pathspec", "tarfile", "conformance.lint.run"}
    assert "pydantic_core" in modules and not modules & others


@pytest.mark.parametrize(
    ("module", "number", "code"),
    [
        ("typer", signal.SIGINT, 130),
        ("pydantic_core", signal.SIGTERM, 130),
        ("conformance_checks.nvidia.vendor", signal.SIGINT, 130),
        ("nothing.that.is.imported", signal.SIGINT, 0),
    ],
)
def test_an_interrupt_during_an_import_gives_no_traceback(tmp_path, module, number, code):
    write_tree(tmp_path, {"sitecustomize.py": INTERRUPTER})
    outcome = conformance(*SNAPSHOT, env={"PYTHONPATH": str(tmp_path), "AT": module, "SIGNAL": str(int(number))})
    assert (outcome.code, outcome.stderr.strip()) == (code, "")


@pytest.mark.parametrize(("signalled", "code"), [(True, 130), (False, 3)])
def test_an_interrupt_that_a_library_turns_into_its_own_error_is_still_one(signalled, code):
    program = f"""
import signal
from conformance.cli import main

def command():
    try:
        {"signal.raise_signal(signal.SIGTERM)" if signalled else "pass"}
    finally:
        raise RuntimeError("error building a validator")

main._load = lambda arguments: command
main.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "internal error" in done.stderr) == (code, not signalled)
