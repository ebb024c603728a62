"""Machines that are not a plain bare host: MIG, vGPU, WSL, containers, and drivers newer than the calls."""

import pynvml
import pytest

from conformance.api import State, unreadable
from conformance.api.testing import judge
from conformance.probe.live import LiveHost
from conformance_checks.nvidia.hardware import from_nvml, from_smi
from conformance_checks.nvidia.hardware.kernel_log import parse_events
from support.files import Link, write_tree
from support.nvidia import check_gpus, libraries, pci_entries, proc_entries, without_real_gpu


def machine(folder, entries, profile="nvidia+native", **options):
    return judge(profile, root=write_tree(folder, {"/etc": None, **entries}), **options)


@pytest.mark.parametrize("place", ["PCI:0000:19:00", "PCI:0000:19:00 GPU-I:05", "PCI:0000:19:00.0 GPU-I:05 GPU-CI:00"])
def test_an_xid_on_a_mig_instance_belongs_to_its_card(place):
    (event,) = parse_events(f"[1.0] NVRM: Xid ({place}): 95, pid=7, Uncontained: LTC TAG (0x2,0x0)", 0, 1)
    assert (event["bus"], event["xid"]) == ("0000:19:00", 95)


@pytest.mark.parametrize(("writer", "status"), [("kernel", "pass"), ("sshd[1]", "skip")])
def test_a_syslog_with_nothing_from_the_kernel_does_not_clear_a_gpu(writer, status, tmp_path):
    log = {"/var/log/messages": f"Mar  1 12:00:00 node {writer}: started\n"}
    assert machine(tmp_path, proc_entries() | log).one("gpu.xid").status == status


@pytest.mark.parametrize(("mig", "status"), [(True, "skip"), (False, "fail")])
def test_a_card_under_mig_is_not_held_to_its_peers_links(mig, status, tmp_path):
    facts = {"nvidia.gpu.0.mig": mig, "nvidia.gpu.0.slices": [], "nvidia.gpu.0.links": 0, "nvidia.gpu.1.links": 12}
    assert machine(tmp_path, proc_entries(2), facts=facts).one("gpu.links", "GPU 0").status == status


@pytest.mark.parametrize(
    ("name", "device", "profile", "status"),
    [
        ("GRID A100DX-80C", "0x20b2", "a100", "pass"),
        ("NVIDIA H200X-141C", "0x2335", "h200", "pass"),
        ("GRID A100DX-80C", "0x20b2", "h100", "fail"),
        ("NVIDIA A30", "0x20b7", "a100", "fail"),
    ],
)
def test_a_name_that_the_table_lacks_is_told_by_the_device_id(name, device, profile, status, tmp_path):
    finding = machine(tmp_path, proc_entries(name=name, device=device), f"{profile}+node").one("gpu.model")
    assert finding.status == status and name in finding.message


@pytest.mark.parametrize(("second_process", "status"), [("kthreadd", "fail"), ("bash", "skip")])
def test_fabric_manager_is_missed_only_where_the_hosts_processes_show(second_process, status, tmp_path):
    entries = {"/proc/driver/nvidia-nvswitch/devices/0000:c4:00.0": None, "/proc/1/comm": "init"}
    judged = machine(tmp_path, proc_entries() | entries | {"/proc/2/comm": second_process})
    assert judged.one("gpu.fabric").status == status


@pytest.mark.parametrize(("vendor", "profile"), [("0x1414", "cpu"), ("0x1da3", "auto")])
def test_wsls_own_3d_controller_is_no_accelerator(vendor, profile, tmp_path):
    entries = pci_entries("81fc:00:00.0", vendor=vendor, device="0x008e", driver="dxgkrnl")
    assert machine(tmp_path, entries, "auto").run.profile == profile


@pytest.mark.parametrize(("is_function", "status"), [(True, "pass"), (False, "fail")])
def test_a_virtual_function_is_not_a_missing_gpu(is_function, status, tmp_path):
    link = {"/sys/bus/pci/devices/0000:19:00.4/physfn": Link("../0000:19:00.0")} if is_function else {}
    judged = machine(tmp_path, proc_entries() | pci_entries("0000:19:00.4") | link, "nvidia+node")
    assert judged.one("gpu.count").status == status


@pytest.mark.parametrize(
    ("lanes", "undeclared", "declared"),
    [("16", "pass", "pass"), ("4", "warn", "fail"), ("63", "skip", "error"), ("255", "skip", "error")],
)
def test_the_width_of_a_dead_link_neither_passes_nor_blames_a_peer(lanes, undeclared, declared, tmp_path):
    entries = proc_entries(2)
    for bus, width in (("19", lanes), ("1a", "16")):
        folder = f"/sys/bus/pci/devices/0000:{bus}:00.0"
        entries |= {f"{folder}/current_link_width": width, f"{folder}/max_link_width": "16"}
    root = write_tree(tmp_path, entries)
    for overrides, status in (([], undeclared), (["gpu.pcie_width='>=16'"], declared)):
        judged = judge("nvidia+native", root=root, overrides=overrides)
        assert [finding.status for finding in judged.findings("gpu.pcie")] == [status, "pass"]


def test_one_unreadable_gpu_does_not_hide_the_next(tmp_path):
    facts = {f"nvidia.gpu.0.{field}": unreadable("Unknown Error", "NVML") for field in ("uncorrectable", "links")}
    facts |= {"nvidia.gpu.1.uncorrectable": 3, "nvidia.gpu.2.uncorrectable": 0, "nvidia.gpu.2.links": 12}
    judged = machine(tmp_path, proc_entries(3), facts=facts)
    assert [finding.status for finding in judged.findings("gpu.ecc")] == ["error", "fail", "pass"]
    assert [finding.status for finding in judged.findings("gpu.links")] == ["error", "skip", "pass"]


@without_real_gpu
@pytest.mark.parametrize(("visible", "code"), [("0", 1), ("1", 0)])
def test_a_lost_gpu_keeps_its_number(visible, code):
    assert check_gpus(count=2, fault="lost", faulty=0, env={"CUDA_VISIBLE_DEVICES": visible}).code == code


@without_real_gpu
@pytest.mark.parametrize(("visible", "code"), [("", 3), ("0", 0)])
def test_skipping_the_prerequisite_does_not_pass_a_job_with_no_gpu(visible, code):
    outcome = check_gpus("--skip", "gpu.visible", env={"CUDA_VISIBLE_DEVICES": visible})
    assert (outcome.code, outcome.statuses("gpu.model")) == (code, {"error" if code else "pass"})


@without_real_gpu
@pytest.mark.parametrize(("visible", "status"), [("", "error"), ("0", "pass")])
def test_a_declared_mig_mode_is_not_met_by_having_no_gpu(visible, status):
    outcome = check_gpus("--skip", "gpu.visible", "--set", "gpu.mig=false", env={"CUDA_VISIBLE_DEVICES": visible})
    assert outcome.statuses("gpu.mig") == {status}


@pytest.fixture
def card_when(monkeypatch):
    """The first card of the stand-in NVML, with some calls giving these answers in turn."""

    def first_card(**answers):
        for name, replies in answers.items():

            def call(*_, replies=iter(replies)):  # noqa: B008
                reply = next(replies)
                if isinstance(reply, Exception):
                    raise reply
                return reply

            monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", call)
        monkeypatch.setattr(pynvml, "nvmlLib", None)
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
        return from_nvml.inventory(LiveHost({"LD_LIBRARY_PATH": str(libraries())})).cards[0]

    return first_card


@without_real_gpu
@pytest.mark.parametrize(("masks", "slowdown"), [([0x8, 0x1], ""), ([0x8, 0x8], "hardware slowdown")])
def test_a_slowdown_with_no_reason_has_to_last(masks, slowdown, card_when):
    assert card_when(CurrentClocksThrottleReasons=masks)["slowdown"].value == slowdown


@without_real_gpu
def test_a_deprecated_call_is_replaced_or_done_without(card_when):
    gone = [pynvml.NVMLError(26)]
    fabric = {"GpuFabricInfoV": gone * 2, "GpuFabricInfo": gone}
    card = card_when(CurrentClocksThrottleReasons=gone, CurrentClocksEventReasons=[0x80], **fabric)
    assert (card["slowdown"].value, card["fabric"].state) == ("power brake", State.UNAVAILABLE)


@without_real_gpu
@pytest.mark.parametrize(("reply", "recovery"), [(pynvml.NVMLError(16), "Reset"), (0, "")])
def test_a_call_that_asks_for_a_reset_is_a_health_fault(reply, recovery, card_when):
    assert card_when(TotalEccErrors=[reply])["recovery"].value == recovery


@pytest.mark.parametrize(
    ("action", "state", "recovery"),
    [("None", "P0", ""), ("N/A", "GPU requires reset", "Reset"), ("Unknown Error", "P0", None)],
)
def test_nvidia_smi_asks_for_a_reset_in_any_field(action, state, recovery):
    fields = f"<gpu_recovery_action>{action}</gpu_recovery_action><performance_state>{state}</performance_state>"
    (card,) = from_smi.parse(f'<nvidia_smi_log><gpu id="0:19:00.0">{fields}</gpu></nvidia_smi_log>').cards
    assert card["recovery"].data == recovery
