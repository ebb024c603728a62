"""libs.advisories on collected machines and images, its switch, and its table's validation."""

import json
from pathlib import Path

import pytest

from conformance.api import Plugin, unreadable
from conformance.api.testing import UsageError, judge
from support import network, rocm, stacks
from support.cli import conformance
from support.files import python_entries, write_tree
from support.nvidia import proc_entries

CHECK = "libs.advisories"
NCCL = python_entries({"nvidia-nccl-cu12": "2.26.2"})
FUSION = "nccl-2.26-nic-fusion"
UVM = "/sys/module/nvidia_uvm/parameters/uvm_disable_hmm"


def warnings(judged):
    assert judged.statuses(CHECK) <= {"pass", "warn"}
    return [each.subject for each in judged.findings(CHECK) if each.status == "warn"]


def on_host(folder, entries, profile="nvidia", **options):
    return judge(profile, root=write_tree(folder, entries), only=[CHECK], **options)


@pytest.mark.parametrize(
    ("adapters", "add", "expected"),
    [
        (2, {}, [FUSION]),
        (1, {}, []),
        (2, {"/etc/nccl.conf": "NCCL_IB_DISABLE=1\n"}, []),
        (2, {"/etc/nccl.conf": "NCCL_IB_DISABLE=1  # until the upgrade\n"}, []),
        (2, {"/etc/nccl.conf": "NCCL_IB_DISABLE=0  # was 1\n"}, [FUSION]),
        (2, {"/etc/nccl.conf": "NCCL_NET=Socket  # NCCL reads this too\n"}, [FUSION]),
    ],
)
def test_nccl_with_several_adapters(tmp_path, adapters, add, expected):
    entries = NCCL | proc_entries() | network.nic_entries(network.eight()[:adapters]) | add
    assert warnings(on_host(tmp_path, entries)) == expected


@pytest.mark.parametrize(
    ("add", "expected"),
    [
        ({}, ["kaslr-hmm"]),
        ({"/proc/cmdline": "ro nokaslr"}, []),
        ({UVM: "Y\n"}, []),
        ({"/etc/modprobe.d/uvm.conf": "options nvidia_uvm uvm_disable_hmm=1\n"}, []),
        ({"/etc/modprobe.d/uvm.conf": "# options nvidia_uvm uvm_disable_hmm=1\n"}, ["kaslr-hmm"]),
        ({"/boot/config-5.14.0-570.23.1.el9_6.x86_64": "# CONFIG_RANDOMIZE_BASE is not set\n"}, []),
        ({"/proc/sys/kernel/osrelease": "5.14.0-362.8.1.el9_3.x86_64"}, []),
    ],
)
def test_kaslr_and_hmm(tmp_path, add, expected):
    entries = proc_entries(driver="570.158.01") | {
        "/proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.158.01  Release",
        "/proc/sys/kernel/osrelease": "5.14.0-570.23.1.el9_6.x86_64",
        "/proc/cmdline": "ro quiet",
        UVM: "N\n",
    }
    assert warnings(on_host(tmp_path, entries | add)) == expected


@pytest.mark.parametrize(("mes", "other", "expected"), [(0x83, 0x6F, ["mes-firmware-0x83"]), (0x80, 0x83, [])])
@pytest.mark.parametrize("place", ["sysfs", "debugfs"])
def test_mes_firmware(tmp_path, place, mes, other, expected):
    listing = f"MES_KIQ feature version: 6, firmware version: {other:#010x}\n"
    listing += f"MES feature version: 1, firmware version: {mes:#010x}\n"
    files = {
        "sysfs": {f"{rocm.card_folder(0)}/fw_version/mes_fw_version": f"{mes:#010x}\n"},
        "debugfs": {"/sys/kernel/debug/dri/1/amdgpu_firmware_info": listing},
    }
    root = rocm.machine(tmp_path, [rocm.R9700.but(device=0x1586, gfx=110501)], add=files[place])
    assert warnings(judge("rocm", root=root, only=[CHECK])) == expected


@pytest.mark.parametrize(("days", "expected"), [(60, ["driver-b200-66-days"]), (3, [])])
def test_a_fault_that_comes_with_uptime(tmp_path, days, expected):
    entries = proc_entries(2, "NVIDIA B200", "0x2901", "580.105.08") | {"/proc/uptime": f"{days * 86400}.25 9.50\n"}
    assert warnings(on_host(tmp_path, entries)) == expected


def test_a_snapshot_from_before_the_check_skips():
    snapshot = Path(__file__).parents[1] / "snapshots/format-1.json"
    shown = conformance(
        "check", "-p", "nvidia", "--target", f"snapshot:{snapshot}", "--only", CHECK, "--format", "json"
    )
    results = json.loads(shown.stdout)["runs"][0]["results"]
    assert [each["status"] for each in results if each["check"] == CHECK] == ["skip"]


def test_an_image_is_warned_only_where_the_profile_decides_the_machine(tmp_path):
    undecided = on_host(tmp_path, NCCL, "h100", scope="image").one(CHECK)
    assert undecided.status == "pass" and f"does not decide {FUSION}" in undecided.message
    assert warnings(on_host(tmp_path, {}, "h100", scope="image", overrides=["network.adapters=8"])) == [FUSION]


def test_the_copy_that_an_import_gets_counts(tmp_path):
    entries = python_entries() | stacks.triton("3.8.0") | stacks.triton("3.7.0", site="/opt/old")
    assert warnings(on_host(tmp_path, entries, "b200", scope="image")) == []
    judged = on_host(tmp_path, {}, "b200", scope="image", env={"PYTHONPATH": "/opt/old"})
    assert warnings(judged) == ["triton-3.7.0-sm100"]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return on_host(tmp_path_factory.mktemp("image"), python_entries({"vllm": "0.6.3.post1"}), scope="image").facts


def status(facts, text=""):
    return judge(f'extends = "h100"\n{text}', facts=facts, scope="image", only=[CHECK]).one(CHECK).status


def waiver(subject="vllm-0.6.3-long-context", until="2999-01-01"):
    return f'waiver = [{{ check = "{CHECK}", subject = "{subject}", reason = "Eager.", until = {until} }}]'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "warn"),
        ("libs.advisories = false", "skip"),
        ('libs.advisories = { severity = "off" }', "skip"),
        ('libs.advisories = { severity = "fail" }', "fail"),
        (waiver(), "skip"),
        (waiver(subject=FUSION), "warn"),
        (waiver(until="2020-01-01"), "warn"),
        (f"libs.advisories = true\n{waiver()}", "warn"),
    ],
)
def test_the_switch_and_waivers(faulty, text, expected):
    assert status(faulty, text) == expected


def test_the_switch_takes_no_version(faulty):
    with pytest.raises(UsageError, match="true, false or a table"):
        status(faulty, 'libs.advisories = ">=2"')


def test_a_pre_release_is_not_taken_for_its_release(faulty):
    assert status({**faulty, "python.packages": {"vllm": "0.6.3.dev5"}}) == "pass"


def test_an_unreadable_fact_is_no_pass_and_an_error_only_on_request(faulty):
    facts = {**faulty, "python.packages": unreadable("broken", "the test")}
    assert (status(facts), status(facts, "libs.advisories = true")) == ("skip", "error")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({}, None),
        ({"when": "{}"}, "no condition"),
        ({"when": '{ drivers = "1" }'}, "unknown key"),
        ({"when": '{ driver = "new" }'}, "not a version range"),
        ({"when": '{ libs.ncl = "2" }'}, "not a library"),
        ({"when": '{ says.nothing = "x" }'}, "[files] has no nothing"),
        ({"vendor": '"acme"'}, "no vendor acme"),
        ({"source": '"a thread"'}, "source"),
        ({"id": '"kaslr-hmm"'}, "used twice"),
    ],
)
def test_a_plugins_entry_is_validated(tmp_path, faulty, change, complaint):
    entry = {"id": '"own"', "vendor": '"nvidia"', "when": '{ arch = "sm_90" }', "fault": '"x"', "cure": '"y"'}
    entry |= {"source": '"https://example.org/1"'} | change
    path = tmp_path / "advisories.toml"
    path.write_text("[[advisory]]\n" + "".join(f"{key} = {value}\n" for key, value in entry.items()))
    judged = judge("h100", plugins=[Plugin(tables={"advisories": path})], facts=faulty, scope="image", only=[CHECK])
    if complaint:
        assert judged.one(CHECK).status == "error" and complaint in judged.one(CHECK).message
    else:
        assert "own" in warnings(judged)
