import json
import sys

import pytest

from support.files import Program, write_profile, write_tree
from support.in_process import check, conformance
from support.nvidia import commands


def run(folder, code, rest="", env=None):
    argv = json.dumps([sys.executable, "-c", f"import os, sys, time; mode = os.environ.get('MODE'); {code}"])
    text = f'[[smoke.command]]\nname = "mine"\nrun = {argv}\nmatrix = {{ MODE = [false, 1] }}\n{rest}'
    outcome = check("-p", write_profile(folder, text), env=env)
    return {each["variant"]: each for each in outcome.results("smoke.command")}


def test_every_variant_passes(tmp_path):
    results = run(tmp_path, "print('ok'); sys.exit(4)", 'exit = 4\ncontains = "ok"\nsame_output = true', {"MODE": "x"})
    assert {name: each["status"] for name, each in results.items()} == {"MODE unset": "pass", "MODE=1": "pass"}


@pytest.mark.parametrize(
    ("code", "rest", "status", "words"),
    [
        ("sys.exit(bool(mode))", "", "fail", "exit code 1"),
        ("mode and os.abort()", "", "fail", "signal 6"),
        ("mode and time.sleep(600)", "timeout = 3", "error", "no answer within 3 s"),
        ("print(mode or 'ok')", 'contains = "ok"', "fail", "did not print ok"),
        ("print('same'); print(mode)", "same_output = true", "fail", "from line 2"),
    ],
)
@pytest.mark.system
def test_a_fault_names_its_variant(code, rest, status, words, tmp_path):
    results = run(tmp_path, code, rest)
    assert (results["MODE unset"]["status"], results["MODE=1"]["status"]) == ("pass", status)
    assert words in results["MODE=1"]["message"]


def test_what_the_sanitizer_finds_fails(tmp_path):
    script = '#!/bin/sh\n[ -z "$MODE" ] || { echo "========= Invalid __global__ read of size 4"; exit $2; }\n'
    write_tree(tmp_path, {"bin/compute-sanitizer": Program(script)})
    results = run(tmp_path, "", "sanitizer = true", commands(tmp_path))
    assert results["MODE unset"]["status"] == "pass" and "Invalid __global__ read" in results["MODE=1"]["observed"]


@pytest.mark.parametrize(("sanitizer", "status"), [("true", "pass"), ("false", "fail")])
def test_a_line_like_the_sanitizers_is_left_out_of_the_comparison_only_under_it(sanitizer, status, tmp_path):
    write_tree(tmp_path, {"bin/compute-sanitizer": Program('#!/bin/sh\nshift 2\nexec "$@"\n')})
    rest = f"same_output = true\nsanitizer = {sanitizer}"
    assert run(tmp_path, "print('=' * 20, mode)", rest, commands(tmp_path))["MODE=1"]["status"] == status


def test_a_secret_in_its_output_is_hidden(tmp_path):
    results = run(tmp_path, "sys.exit('error: API_KEY=' + 'hun' + 'ter2')")
    assert "hunter2" not in json.dumps(results) and results["MODE=1"]["status"] == "fail"


def test_a_profile_that_was_only_found_runs_nothing(tmp_path):
    write_profile(tmp_path, '[[smoke.command]]\nrun = "touch ran"', "conformance.toml")
    assert conformance("check", cwd=tmp_path).code == 2 and not (tmp_path / "ran").exists()
    assert conformance("check", "-p", "conformance.toml", cwd=tmp_path).code == 0 and (tmp_path / "ran").exists()
