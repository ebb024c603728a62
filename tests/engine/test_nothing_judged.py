"""A run that saw nothing, or was asked nothing, does not pass."""

import pytest

from conformance.api import unavailable
from conformance.api.testing import UsageError, judge
from conformance.probe.rooted import RootedHost
from conformance_checks.linux.collect_machine import accelerators
from support.binaries import cuda_file
from support.files import python_entries, write_profile, write_tree
from support.in_process import conformance
from support.nvidia import pci_entries

KERNEL = {"/proc/sys/kernel/osrelease": "6.8.0"}
CPUINFO = {"/proc/cpuinfo": "vendor_id : GenuineIntel\nflags : fpu\n"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", 3),
        ('schema = 1\ndescription = "ours"\n[gpu]\n# vendor = "nvidia"', 3),
        ('lint.paths."**" = "a100"', 3),
        ('kernel.version = ">=3"', 0),
    ],
)
def test_a_profile_that_asks_for_nothing(text, code, tmp_path):
    root, profile = write_tree(tmp_path / "root", KERNEL | python_entries()), write_profile(tmp_path, text)
    outcome = conformance("check", "-p", profile, "-t", f"dir:{root}")
    assert (outcome.code, "asks for nothing" in outcome.stdout) == (code, bool(code))
    assert conformance("profiles", profile).code == 0


@pytest.mark.parametrize(("text", "code"), [("", 3), ('extends = "a100"', 0), ('lint.paths."**" = "a100"', 0)])
def test_lint_under_a_profile_that_asks_for_nothing(text, code, tmp_path):
    write_tree(tmp_path, {"conformance.toml": text, "Dockerfile": "FROM nvidia/cuda:12.4.1-devel-ubuntu22.04\n"})
    assert conformance("lint", cwd=tmp_path).code == code


@pytest.mark.parametrize("profile", ["a100+node", "nvidia+node", "mi300x+node"])
def test_an_empty_image(profile, tmp_path):
    judged = judge(profile, root=write_tree(tmp_path, {"/etc/os-release": "ID=debian"}), scope="image")
    assert judged.verdict == "error" and "nothing was judged" in judged.one("run.empty").message


def test_an_image_with_gpu_code_or_a_named_check_is_judged(tmp_path):
    assert judge("a100+node", root=tmp_path, scope="image", only=["driver.userspace"]).verdict == "pass"
    root = write_tree(tmp_path, {"/opt/app/libapp.so": cuda_file("sm_80")})
    assert judge("a100+node", root=root, scope="image").verdict == "pass"


@pytest.mark.parametrize(
    ("entries", "facts", "verdict"),
    [
        ({}, {}, "error"),
        (CPUINFO, {"machine.pci": unavailable("reading it needs root", "/sys/bus/pci/devices")}, "error"),
        (CPUINFO, {}, "pass"),
        ({"/sys/bus/pci/devices": None}, {}, "pass"),
    ],
    ids=["both hidden", "the bus refused", "no bus", "an empty bus"],
)
def test_auto_picks_cpu_only_where_it_could_look(entries, facts, verdict, tmp_path):
    judged = judge("auto", root=write_tree(tmp_path, entries), facts={"kernel.release": "6.8.0", **facts})
    assert judged.verdict == verdict
    assert verdict == "pass" or "cannot tell" in judged.one("profile.auto").message


def test_a_device_whose_class_cannot_be_read_may_be_a_gpu(tmp_path):
    root = write_tree(tmp_path, pci_entries("0000:19:00.0"))
    assert len(accelerators(RootedHost(str(root), {})).value) == 1
    stated = root / "sys/bus/pci/devices/0000:19:00.0/class"
    stated.unlink()
    stated.mkdir()
    assert accelerators(RootedHost(str(root), {})).state == "unreadable"


def test_a_layer_for_gpus_says_that_the_machine_has_none(tmp_path):
    judged = judge("auto+node", root=write_tree(tmp_path, KERNEL | CPUINFO))
    assert judged.verdict == "error" and "is for a machine with a GPU" in judged.one("profile.auto").message


def test_a_gpus_layer_on_the_cpu_profile_is_not_sent_to_auto():
    with pytest.raises(UsageError, match=r"^cpu\+node sets gpu.whole_node, and cpu has no GPU"):
        judge("cpu+node")
