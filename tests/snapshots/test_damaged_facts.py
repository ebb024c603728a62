"""Snapshots that are whole as files, and in which a fact has been changed."""

import json

import pytest

from conformance.runner.judging import guarded
from support.cli import REPO
from support.in_process import check, conformance

EXAMPLE = REPO / "examples/snapshots/h100.json"
BUILD = {"version": "2.11.0+cu130", "cuda": "13.0", "hip": None}


def holding(folder, name, value):
    body = json.loads(EXAMPLE.read_text())
    body["facts"][name] = {"value": value, "source": "an edit"}
    (folder / "edited.json").write_text(json.dumps(body))
    return f"snapshot:{folder}/edited.json"


def test_an_edit_that_keeps_the_form_is_judged(tmp_path):
    assert check("-t", holding(tmp_path, "python.torch", BUILD)).code == 0


@pytest.mark.parametrize(
    ("name", "value", "check_id", "words"),
    [
        ("wheels.clashes", [{}], "python.conflicts", "lacks the key 'libraries'"),
        ("python.torch", {"cuda": "13.0", "hip": None}, "python.torch", "lacks the key 'version'"),
        ("wheels.clashes", 7, "python.conflicts", "not of the expected form"),
        ("limits.shm", "large", "limits.shm", "not of the expected form"),
        ("nvidia.gpu.0.memory", None, "gpu.memory", "not of the expected form"),
    ],
)
def test_a_fact_of_another_form_is_an_error_that_points_at_the_snapshot(name, value, check_id, words, tmp_path):
    outcome = check("-t", holding(tmp_path, name, value), "-p", "h100", "--set", 'limits.shm="1 GiB"')
    result = outcome.one(check_id)
    assert (outcome.code, result["status"]) == (3, "error")
    assert result["message"].startswith("the snapshot may be damaged") and words in result["message"]
    assert "Take the snapshot again" in result["fix"]


@pytest.mark.parametrize(
    ("judge", "on_snapshot"), [(lambda: [{}["key"]], False), (lambda: [1 / 0], True), (lambda: ["text"], True)]
)
def test_any_other_crash_is_still_put_down_to_the_check(judge, on_snapshot):
    (finding,) = guarded(judge, on_snapshot)
    assert finding.status == "error" and finding.message.startswith("the check crashed")


def test_init_points_at_the_snapshot_too(tmp_path):
    outcome = conformance("init", "-t", holding(tmp_path, "nvidia.gpu.0.memory", "large"))
    assert (outcome.code, outcome.stdout) == (3, "")
    assert "may be damaged" in outcome.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("binaries.python", [{"name": None, "version": "1", "files": []}]),
        ("binaries.python", [{"name": "cupy", "version": None, "files": []}]),
        ("python.packages", {"apex": None}),
        ("python.torch", {**BUILD, "version": None}),
        ("stack.jax", {"version": 7}),
        ("stack.packages", {"vllm": {"version": None}}),
    ],
)
def test_a_package_with_no_name_or_version_is_refused(name, value, tmp_path):
    outcome = conformance("check", "-t", holding(tmp_path, name, value))
    assert outcome.code == 2 and f"is damaged: in the fact {name}," in outcome.stderr


def test_a_package_may_be_called_version(tmp_path):
    assert check("-t", holding(tmp_path, "stack.copies", {"version": ["1", "/opt/version"]})).code == 0


def test_auto_points_at_the_snapshot_too(tmp_path):
    outcome = check("-t", holding(tmp_path, "nvidia.gpu.0.name", 7))
    assert outcome.code == 3 and outcome.one("profile.auto")["message"].startswith("the snapshot may be damaged")
