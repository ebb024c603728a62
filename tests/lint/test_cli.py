"""The command, its formats, the example repository and the pre-commit hook, as users meet them."""

import json
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest

from conformance.probe import failed, warned
from conformance.report.formats import render
from conformance.report.model import Report, Result, Run
from support.cli import REPO, conformance, environment
from support.files import write_tree
from support.lint import linted, sarif_schema
from support.rigs import program

BAD = 'FROM nvidia/cuda:11.8.0-devel-ubuntu22.04\n\nENV TORCH_CUDA_ARCH_LIST="7.0;7.5"\n'
EXAMPLE = REPO / "examples" / "infra-repo"
CHANGES = re.findall(r"\| `(.+)` \| `(.+)` to `(.+)` \| `(.+)` \|", (EXAMPLE / "README.md").read_text())


def test_a_failure_points_at_its_line_in_every_format(tmp_path):
    write_tree(tmp_path, {"my app/Dockerfile": BAD})
    outcome = conformance("lint", "-p", "a100", "-o", "r.json", "-o", "r.sarif", cwd=tmp_path)
    assert outcome.code == 1
    first, fix, verdict = outcome.stdout.splitlines()
    assert first.startswith("my app/Dockerfile:3: fail arch.flags TORCH_CUDA_ARCH_LIST=")
    assert "7.0;7.5;8.0" in fix and verdict.startswith("FAIL: 1 file against a100: 1 failed")
    results = json.loads((tmp_path / "r.json").read_text())["runs"][0]["results"]
    assert [(each["file"], each["line"]) for each in results if each["status"] == "fail"] == [("my app/Dockerfile", 3)]
    (result,) = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"]
    place = {"artifactLocation": {"uri": "my%20app/Dockerfile"}, "region": {"startLine": 3}}
    assert (result["ruleId"], result["level"], result["locations"]) == (
        "arch.flags",
        "error",
        [{"physicalLocation": place}],
    )


def test_lint_never_guesses_a_profile_and_needs_none_for_other_files(tmp_path):
    write_tree(tmp_path, {"Dockerfile": BAD, "run.sh": "echo hello", "notes.md": BAD})
    quiet = conformance("lint", "run.sh", "notes.md", cwd=tmp_path)
    assert (quiet.code, quiet.stdout, quiet.stderr) == (0, "", "")
    refused = conformance("lint", cwd=tmp_path)
    assert refused.code == 2 and "--profile" in refused.stderr


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ("-p h100 --driver 470,580", ["driver 470   FAIL driver.supports", "driver 580   pass"]),
        (
            "-p a100 -p h100 --driver 470,580",
            [
                "driver 470 under a100   pass",
                "driver 580 under a100   pass",
                "driver 470 under h100   FAIL driver.supports",
                "driver 580 under h100   pass",
            ],
        ),
        ("-p a100 -p h100 --driver 580", []),
    ],
)
def test_each_profile_has_its_own_verdict_on_each_driver(tmp_path, options, lines):
    write_tree(tmp_path, {"Dockerfile": "FROM nvidia/cuda:12.4.1-devel-ubuntu22.04\n"})
    printed = conformance("lint", *options.split(), cwd=tmp_path).stdout.splitlines()
    assert [line for line in printed if line.startswith("driver ")] == lines


def test_a_subfolder_is_told_of_the_repositorys_profile(tmp_path):
    profile = '[lint.paths]\n"serve/**" = "a100"\n'
    write_tree(tmp_path, {".git/HEAD": "", "conformance.toml": profile, "serve/app/Dockerfile": BAD, "docs/a.sh": "ls"})
    refused, unrelated = (conformance("lint", cwd=tmp_path / folder) for folder in ("serve/app", "docs"))
    assert refused.code == 2 and "pass --profile ../../conformance.toml" in refused.stderr
    assert unrelated.code == 0 and "pass --profile ../conformance.toml" in unrelated.stderr
    advised = conformance("lint", "--profile", "../../conformance.toml", cwd=tmp_path / "serve/app")
    assert (advised.code, advised.stderr) == (1, "") and "Dockerfile:3: fail arch.flags" in advised.stdout


@pytest.mark.parametrize("marker", ["repo/.git/HEAD", "repo/app/.git", "repo/no-repository"])
def test_a_profile_outside_the_repository_is_not_suggested(tmp_path, marker):
    write_tree(tmp_path, {marker: "", "conformance.toml": 'extends = "a100"', "repo/app/a.sh": "ls"})
    outcome = conformance("lint", cwd=tmp_path / "repo/app")
    assert (outcome.code, outcome.stderr) == (0, "")


def test_a_missing_path_is_a_usage_error(tmp_path):
    outcome = conformance("lint", "-p", "a100", "Dockerfile", cwd=tmp_path)
    assert outcome.code == 2 and "Dockerfile: there is no such file" in outcome.stderr


def test_strict_counts_warnings(tmp_path):
    assert [linted(tmp_path, {".env": "CUDAARCHS=75"}, strict=strict).code for strict in (False, True)] == [0, 1]


def test_the_example_passes(tmp_path):
    result = linted(shutil.copytree(EXAMPLE, tmp_path / "repo"), {}, None)
    assert (result.problems, len({each.finding.file for each in result.results})) == ([], 6)


@pytest.mark.parametrize(("name", "old", "new", "check"), CHANGES)
def test_the_examples_changes_fail_as_it_says(tmp_path, name, old, new, check):
    repo = shutil.copytree(EXAMPLE, tmp_path / "repo")
    result = linted(repo, {name: (repo / name).read_text().replace(old, new)}, None, paths=[name])
    assert {each.split()[-1] for each in result.having("fail")} == {check}


HOSTILE = "a\n::error::b ##[error] {0} [c](1) 100%"
REPORTS = {
    "empty": Report([Run(".", "a100", [])], "lint"),
    "lint": Report([Run(".", "a100", [Result("env.vars", failed(HOSTILE, fix="F.", file="/a,b:c", line=2))])], "lint"),
    "check": Report(
        [
            Run("ssh://n1", "a100", [Result("gpu.ecc", warned("off", fix="F.", subject="GPU 0"), waived=True)]),
            Run("ssh://n2", "a100+node", [Result("gpu.count", failed("7 GPUs", fix="F.", expected="8"))]),
        ]
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_sarif_meets_its_schema(name):
    schema = json.loads(sarif_schema().read_text(encoding="utf-8"))
    jsonschema.validate(json.loads(render(REPORTS[name], "sarif")), schema, format_checker=jsonschema.FormatChecker())


def test_sarif_keeps_text_as_text_and_marks_waivers():
    (result,) = json.loads(render(REPORTS["lint"], "sarif"))["runs"][0]["results"]
    assert r"{{0}} \[c\](1)" in result["message"]["text"]
    (run,) = json.loads(render(REPORTS["check"], "sarif"))["runs"]
    assert [(each["level"], "suppressions" in each) for each in run["results"]] == [("warning", True), ("error", False)]
    assert "ssh://n2" in run["results"][1]["message"]["text"]


def test_sarif_points_only_to_checks_that_exist():
    results = [Result(check, failed("no", fix="Mend it.")) for check in ("arch.flags", "lint.file")]
    driver = json.loads(render(Report([Run(".", "a100", results)], "lint"), "sarif"))["runs"][0]["tool"]["driver"]
    assert ["conformance checks" in rule["help"]["text"] for rule in driver["rules"]] == [True, False]


def test_github_annotations():
    assert render(REPORTS["lint"], "github").splitlines()[0] == (
        "::error file=/a%2Cb%3Ac,line=2,title=env.vars (a100)::a ::error::b ##[error] {0} [c](1) 100%25%0Afix: F."
    )
    error, warning, *_ = render(REPORTS["check"], "github").splitlines()
    assert error == "::error title=gpu.count (ssh%3A//n2 against a100+node)::7 GPUs%0Arequired: 8%0Afix: F."
    assert warning.startswith("::warning title=gpu.ecc")
    assert render(REPORTS["empty"], "github") == ""


def test_check_writes_sarif_too(tmp_path):
    outcome = conformance("check", "-p", "a100", "-t", f"dir:{tmp_path}", "-f", "sarif")
    assert "gpu.present" in {each["ruleId"] for each in outcome.json["runs"][0]["results"]}


@pytest.mark.system
def test_pre_commit_refuses_the_wrong_arch_and_accepts_the_fix(tmp_path):
    """pre-commit installs the hook from the package index, so this needs the network."""
    repo = write_tree(tmp_path / "repo", {"conformance.toml": 'extends = "a100"\n'})
    subprocess.run([program("git"), "init", "-q", repo], check=True)

    def commit(dockerfile):
        write_tree(repo, {"Dockerfile": dockerfile})
        subprocess.run(["git", "add", "."], cwd=repo, check=True)
        command = [sys.executable, "-m", "pre_commit", "try-repo", REPO, "conformance-lint"]
        env = environment(PRE_COMMIT_HOME=tmp_path / "home")
        return subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)

    refused = commit(BAD)
    assert refused.returncode == 1 and "Dockerfile:3: fail arch.flags" in refused.stdout, refused.stdout
    accepted = commit(BAD.replace("7.5", "7.5;8.0"))
    assert accepted.returncode == 0 and "Passed" in accepted.stdout, accepted.stdout


def test_a_driver_with_a_known_failure_is_not_painted_as_a_pass(tmp_path):
    write_tree(tmp_path, {"requirements.txt": "torch==2.9.1+cu130"})
    arguments = ["lint", "-p", "a100", "--driver", "535", "--driver", "580"]
    conformance(*arguments, "-o", "known.json", cwd=tmp_path)
    printed = conformance(
        *arguments, "--baseline", "known.json", cwd=tmp_path, env={"FORCE_COLOR": "1", "NO_COLOR": ""}
    )
    assert "driver 535   \x1b[1;33mknown" in printed.stdout and "driver 580   \x1b[32mpass" in printed.stdout


@pytest.mark.parametrize(("line", "place"), [(None, "a.sh: "), (3, "a.sh:3: ")])
def test_a_finding_need_not_have_a_line(line, place):
    results = [Result("env.vars", failed("no", fix="Set it.", file="a.sh", line=line))]
    assert render(Report([Run(".", "a100", results)], "lint"), "text").startswith(f"{place}fail env.vars no")
