"""Variables, limits, site rules and the Python stack."""

import json
import os
import resource
import sys

import pytest

from conformance.api.testing import judge
from conformance.probe import LiveHost
from conformance_checks.linux import collect_limits
from support.files import Link, python_entries, write_profile, write_tree
from support.in_process import check
from support.rigs import oldest_python


@pytest.mark.parametrize(
    ("want", "value", "status"),
    [
        ("true", "", "pass"), ("true", None, "fail"), ("false", None, "pass"), ("false", "", "fail"),
        ("1", "1", "pass"), ("1", "10", "fail"), ('["a", "b"]', "b", "pass"),
    ],
)  # fmt: skip
def test_variables(want, value, status, tmp_path):
    env = {} if value is None else {"A": value}
    assert judge(f"env.A = {want}", root=tmp_path, env=env).one("env.vars").status == status


def test_a_secret_can_be_required_and_is_never_shown():
    env = {"VLLM_API_KEY": "hunter2", "PROXY": "http://me:hunter2@proxy"}
    outcome = check("-p", "cpu", "--only", "env", "--set", "env={VLLM_API_KEY=true, PROXY=false}", env=env)
    assert [each["status"] for each in outcome.results()] == ["pass", "fail"] and "hunter2" not in outcome.stdout


@pytest.mark.parametrize(
    ("name", "fact", "want", "status"),
    [
        ("shm", 2**30, '"1 GiB"', "pass"), ("shm", 2**26, '"1 GiB"', "fail"),
        ("memlock", -1, '"unlimited"', "pass"), ("memlock", 2**40, '"unlimited"', "fail"),
        ("nofile", 65536, "65536", "pass"), ("nofile", 65535, "65536", "fail"),
    ],
)  # fmt: skip
def test_limits(name, fact, want, status):
    assert judge(f"limits.{name} = {want}", facts={f"limits.{name}": fact}).one(f"limits.{name}").status == status


@pytest.mark.parametrize(
    ("infinity", "limit", "recorded"), [(-1, -1, -1), (2**64 - 1, 2**64 - 1, -1), (2**64 - 1, 65536, 65536)]
)
def test_no_limit_is_recorded_alike_before_and_from_python_3_15(infinity, limit, recorded, monkeypatch):
    monkeypatch.setattr(resource, "RLIM_INFINITY", infinity)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limit, infinity))
    facts = dict(collect_limits.collect(LiveHost({}), {}))
    assert facts["memlock"].value == facts["nofile"].value == recorded


def test_live_limits_are_read_and_those_of_a_folder_skip(tmp_path):
    profile = write_profile(tmp_path, '[limits]\nnofile = 8\nshm = "900 TiB"')
    outcome = check("-p", profile, "-t", "local", "-t", f"dir:{tmp_path}", "--only", "limits.nofile,limits.shm")
    assert [each["status"] for each in outcome.results("limits")] == ["fail", "pass", "skip", "skip"]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ('path = "/etc/nccl.conf"\ncontains = "NCCL_IB_HCA"', "pass"),
        ('path = "/etc/nccl.conf"\ncontains = ["NCCL_IB_HCA", "NCCL_DEBUG"]', "fail"),
        ('path = "/etc/nccl.conf"\nexists = false', "fail"),
        ('path = "/etc/other"\nexists = false', "pass"),
        ('path = "/etc/other"', "fail"),
        ('path = "/etc/outside"', "fail"),
        ('path = "/etc/fifo"\ncontains = "x"', "error"),
    ],
)
def test_files(rule, status, tmp_path):
    root = write_tree(
        tmp_path, {"/etc/nccl.conf": "NCCL_IB_HCA=mlx5\n", "/etc/outside": Link("../" * 20 + "etc/passwd")}
    )
    os.mkfifo(root / "etc/fifo")
    assert judge(f"[[file]]\n{rule}", root=root).one("site.file").status == status


def test_commands(tmp_path):
    rules = {
        "pass": 'run = ["echo", "$HOME; ok"]\ncontains = "$HOME; ok"',
        "fail 1": 'run = "false"',
        "fail 2": 'run = "echo a"\ncontains = "b"',
        "fail 3": 'run = "no-such-program"',
        "error 1": 'run = "sleep 600"\ntimeout = 1',
        "error 2": 'run = "yes"',
    }
    profile = write_profile(
        tmp_path, "".join(f'[[command]]\nname = "{name}"\n{rule}\n' for name, rule in rules.items())
    )
    results = check("-p", profile).results("site.command")
    assert {each["subject"]: each["status"] for each in results} == {name: name.split()[0] for name in rules}
    assert judge(profile, root=tmp_path).statuses("site.command") == {"skip"}


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ('Flash_Attn = ">=2.5"', "pass"), ('flash-attn = ">=3"', "fail"), ("flash-attn = false", "fail"),
        ("apex = false", "pass"), ("apex = true", "fail"), ('apex = {want = ">=1", optional = true}', "skip"),
    ],
)  # fmt: skip
def test_packages(rule, status, tmp_path):
    root = write_tree(tmp_path, python_entries({"flash-attn": "2.7.4.post1"}))
    assert judge(f"[python.packages]\n{rule}", root=root).one("python.packages").status == status


def test_the_python_that_is_judged_is_the_users():
    def judged(python):
        return check("-p", "cpu", "--set", "python.version=>=3.10", "--only", "python.version", "--python", python)

    assert (judged(sys.executable).code, judged(oldest_python()).code, judged("/no/python").code) == (0, 1, 3)
    assert "3.8" in json.dumps(judged(oldest_python()).json)
