"""The framework is imported while the checks run, and not at all where no workload will use it."""

import sys

import pytest

from conformance.plugins.registry import load_registry
from conformance.profile_loading.profiles import ProfileSpec, load
from conformance.runner.options import Options
from conformance.runner.requests import likely_imports
from support.files import write_tree
from support.in_process import check

# It stands in front of the real one, and notes each import.
TORCH = "open({log!r}, 'a').write('imported\\n')\nraise ImportError('this build is broken')\n"


@pytest.mark.parametrize(
    ("options", "status", "imported"),
    [((), "fail", True), (("--no-smoke",), "skip", False), (("--skip", "smoke.inference"), "skip", False)],
)
@pytest.mark.system
def test_a_failed_import_is_still_the_workloads_failure(options, status, imported, tmp_path):
    log = tmp_path / "log"
    write_tree(
        tmp_path, {"torch/__init__.py": TORCH.format(log=str(log)), "torch/version.py": "__version__ = '2.13.0'"}
    )
    outcome = check(
        "-p",
        "cpu",
        "--only",
        "smoke.inference",
        "--python",
        sys.executable,
        "--env",
        f"PYTHONPATH={tmp_path}",
        *options,
    )
    finding = outcome.one("smoke.inference")
    assert (finding["status"], log.exists()) == (status, imported)
    assert ("import torch failed: ImportError: this build is broken" in finding["message"]) == imported


@pytest.mark.parametrize(
    ("profile", "options", "imports"),
    [
        ("h100", Options(), ("torch",)),
        ("h100+node", Options(), ()),
        ("h100", Options(only=("driver",)), None),
        ("h100+node", Options(skip=("smoke",)), None),
    ],
)
def test_what_starts_early_follows_the_workloads_asked_for(profile, options, imports):
    registry = load_registry()
    assert likely_imports(registry, [load(ProfileSpec(profile), registry).profile], options) == imports
