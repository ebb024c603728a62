"""Faults of a machine with AMD GPUs. Each is one finding, and the same machine without it has none."""

import pytest

from conformance.api import Context, Fact, Facts, absent, known, unavailable, unreadable
from conformance.api.testing import UsageError, judge
from conformance.plugins.registry import load_registry
from conformance.profile_loading.profiles import ProfileSpec, load
from conformance_checks.rocm.hardware.visibility import CUDA, HIP, ROCR, narrow
from conformance_checks.rocm.vendor import AMD
from conformance_checks.smoke import plans
from conformance_checks.smoke.settings import AllReduce
from support.files import Link
from support.in_process import conformance
from support.rocm import INTEGRATED, MI100, MI210, MI300X, R9700, RX6700, TOPOLOGY, card_folder, machine, uuid

PROBLEMS = ("fail", "error", "warn")
RAS = f"{card_folder(1)}/ras"
NO_DRIVER = ["/sys/class/kfd", "/sys/module/amdgpu", "/dev"]
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    """The facts of four healthy MI210s."""
    return dict(judge("mi210", root=machine(tmp_path_factory.mktemp("four"), [MI210] * 4)).facts)


def with_env(facts, **variables):
    return facts | {
        f"{collector}.{name}": value for name, value in variables.items() for collector in ("rocm.env", "env")
    }


def labels(judged):
    return [finding.subject for finding in judged.findings("gpu.model")]


@pytest.mark.parametrize(
    ("cards", "host", "profile"),
    [
        ([MI210], {"cmdline": "ro"}, "mi210"),
        ([MI210.but(hive=1)] * 2 + [MI210.but(hive=2)] * 2, {"driver": None}, "mi210"),
        ([MI210, INTEGRATED], {"cmdline": "ro"}, "mi210"),
        ([MI300X] * 8, {}, "mi300x"),
        ([MI300X.but(partitions=8)] * 2, {}, "mi300x"),
        ([MI300X.but(device=0x74B5, capability=0x04000000)] * 2, {"virtual": True, "cmdline": "ro"}, "mi300x"),
        ([MI100, MI210], {}, "rocm"),
        ([MI300X.but(device=0x7FFF, gfx=120500)], {"rocm": "12.0.0", "driver": "7.3.1"}, "rocm"),
        ([RX6700.but(lanes=1)], {}, "rocm"),
    ],
)
def test_a_healthy_machine_gets_its_profile_and_no_complaint(tmp_path, cards, host, profile):
    judged = judge("auto", root=machine(tmp_path, cards, **host))
    assert (judged.run.profile, judged.having(*PROBLEMS)) == (profile, set()), judged


def test_graphics_that_come_first_do_not_change_the_profile_and_only_warn(tmp_path):
    judged = judge("auto", root=machine(tmp_path, [INTEGRATED, MI210], cmdline="ro"))
    assert (judged.run.profile, judged.verdict, judged.having(*PROBLEMS)) == ("mi210", "pass", {"gpu.visible"})


@pytest.mark.parametrize(
    ("cards", "host"),
    [([INTEGRATED], {}), ([RX6700], {"rocm": None}), ([R9700], {"rocm": None}), ([MI210.but(driver="vfio-pci")], {})],
)
def test_graphics_and_lent_cards_do_not_pick_a_rocm_profile(tmp_path, cards, host):
    assert judge("auto", root=machine(tmp_path, cards, **host), only=["kernel"]).run.profile == "cpu"


@pytest.mark.parametrize(
    ("card", "changes", "profile", "cause"),
    [
        (MI210, {"without": NO_DRIVER}, "mi210", "driver is not loaded"),
        (R9700, {"without": NO_DRIVER}, "rocm", "driver is not loaded"),
        (MI300X, {}, "mi300x", "has set up no GPU"),
        (MI300X, {"add": {"/sys/module/amdgpu/initstate": "coming"}}, "mi300x", "not yet live"),
    ],
)
def test_a_broken_driver_is_one_failure_under_the_right_profile(tmp_path, card, changes, profile, cause):
    judged = judge("auto", root=machine(tmp_path, [card.but(driver="")], **changes))
    assert (judged.run.profile, judged.having(*PROBLEMS)) == (profile, {"gpu.present"})
    assert cause in judged.one("gpu.present").message


@pytest.mark.parametrize(
    ("second", "changes", "check", "status", "cause"),
    [
        (MI100, {}, "gpu.model", "fail", "MI100"),
        (RX6700, {}, "gpu.model", "fail", "gfx1031 (1002:73df)"),
        (MI210.but(memory=2**35), {}, "gpu.memory", "fail", "32 GiB"),
        (MI210.but(capability=0x04000000), {}, "gpu.ecc", "fail", "ECC is off"),
        (MI210.but(lanes=8), {}, "gpu.pcie", "warn", "8 of 16 lanes"),
        (MI210, {"add": {f"{card_folder(1)}/mem_info_vis_vram_total": "268435456"}}, "gpu.pcie", "warn", "256 MiB"),
        (MI210, {"add": {f"{RAS}/umc_err_count": "ue: 2\nce: 9\nde: 0\n"}}, "gpu.health", "fail", "memory (umc)"),
        (MI210, {"add": {f"{RAS}/aca_gfx": "ue: 1\nce: 0\n"}, "without": [RAS]}, "gpu.health", "fail", "in gfx"),
        (MI210, {"add": {f"{RAS}/umc_err_count": "Query currently inaccessible"}}, "gpu.health", "error", "Query"),
        (MI210, {"add": {f"{RAS}/gpu_vram_bad_pages": "0x01 : 0x1000 : F"}}, "gpu.health", "fail", "not be retired"),
        (MI210, {"add": {f"{RAS}/gpu_vram_bad_pages": "0x01 : 0x1000 : P"}}, "gpu.health", "warn", "to be retired"),
    ],
)
def test_a_fault_of_one_card_is_one_finding_on_that_card(tmp_path, second, changes, check, status, cause):
    judged = judge("mi210", root=machine(tmp_path, [MI210, second], **changes))
    (problem,) = [result for result in judged.run.results if result.status in PROBLEMS]
    assert (problem.check, problem.status, problem.finding.subject) == (check, status, "GPU 1")
    assert cause in problem.finding.message


def test_corrected_errors_and_retired_pages_are_healthy(tmp_path):
    worn = {f"{RAS}/umc_err_count": "ue: 0\nce: 41\n", f"{RAS}/gpu_vram_bad_pages": "0x01 : 0x1000 : R\n"}
    assert judge("mi210", root=machine(tmp_path, [MI210] * 2, add=worn)).statuses("gpu.health") == {"pass"}


def test_a_card_that_fell_out_of_its_hive(tmp_path):
    root = machine(tmp_path, [MI300X] * 3 + [MI300X.but(hive=0)])
    assert judge("mi300x", root=root).one("gpu.links", "GPU 3").status == "warn"
    declared = judge("mi300x", root=root, overrides=["gpu.links=2"])
    assert [finding.status for finding in declared.findings("gpu.links")] == ["pass", "pass", "pass", "fail"]


def test_declared_pcie_values(four):
    assert judge("mi210", facts=four, overrides=["gpu.pcie_width=16", "gpu.pcie_generation=4"]).verdict == "pass"
    assert judge("mi210", facts=four, overrides=["gpu.pcie_generation=5"]).having("fail") == {"gpu.pcie"}


def test_a_whole_node_misses_the_card_that_the_driver_lost(tmp_path):
    root = machine(tmp_path, [MI300X.but(partitions=2), MI300X.but(driver="")])
    judged = judge("mi300x", root=root, overrides=["gpu.whole_node=true"], env={"ROCR_VISIBLE_DEVICES": ""})
    assert judged.having(*PROBLEMS) == {"gpu.count"}
    assert "0000:23:00.0" in judged.one("gpu.count").fix


def test_a_partition_does_not_satisfy_the_memory_of_a_card(tmp_path):
    root = machine(tmp_path, [MI300X.but(partitions=8)])
    assert judge('extends = "mi300x"\ngpu.memory = "192 GB"', root=root).statuses("gpu.memory") == {"fail"}


@pytest.mark.parametrize(("cards", "problems"), [(1, set()), (2, {"kernel.cmdline"})])
def test_a_partitioned_mi300x_is_one_card(tmp_path, cards, problems):
    root = machine(tmp_path, [MI300X.but(partitions=8)] * cards, cmdline="ro")
    judged = judge("mi300x", root=root, overrides=[f"gpu.count={cards}"])
    assert judged.having(*PROBLEMS) == problems
    assert judged.one("gpu.count").observed == str(cards)
    assert ("several GPUs" in judged.one("kernel.acs").message) == (cards == 1)


def test_a_copy_of_sysfs_with_only_the_drm_folders_will_do(tmp_path):
    drm = {"/sys/class/drm/card1/device": Link(card_folder(0))}
    root = machine(tmp_path, add=drm, without=["/sys/bus", f"{TOPOLOGY}/nodes/1/mem_banks"])
    assert {"gpu.memory", "gpu.health"} <= judge("mi210", root=root).having("pass")


@pytest.mark.parametrize(
    ("env", "seen", "status"),
    [
        ({"ROCR": "2,0"}, [2, 0], "pass"),
        ({"ROCR": f" {uuid(3).lower()},{uuid(1)[:8]}"}, [3, 1], "pass"),
        ({"ROCR": "2,3", "HIP": "1"}, [3], "pass"),
        ({"ROCR": "2,3", "CUDA": "0"}, [2], "pass"),
        ({"HIP": "1", "CUDA": "9"}, [1], "pass"),
        ({"HIP": f"1,1,{uuid(2)},"}, [1, 2], "pass"),
        ({"ROCR": "1,1,2"}, [1], "warn"),
        ({"HIP": "0, 1"}, [0], "warn"),
        ({"ROCR": "2,3", "HIP": "2,3"}, [], "fail"),
        ({"ROCR": "2", "HIP": "0,1"}, [], "fail"),
        ({"ROCR": "GPU-abc"}, [], "fail"),
        ({"ROCR": ""}, [], "fail"),
        ({"CUDA": "-1"}, [], "fail"),
    ],
)
def test_the_visibility_variables_stack(four, env, seen, status):
    judged = judge("mi210", facts=with_env(four, **{f"{name}_VISIBLE_DEVICES": value for name, value in env.items()}))
    assert judged.findings("gpu.visible")[-1].status == status
    assert labels(judged) == ([f"GPU {index}" for index in seen] or [""])
    assert judged.having(*PROBLEMS) <= {"gpu.visible"}


def test_a_neighbours_broken_card_does_not_fail_a_job(tmp_path):
    root = machine(tmp_path, [MI210] * 2, add={f"{RAS}/umc_err_count": "ue: 1\nce: 0\n"})
    assert judge("mi210", root=root, env={"HIP_VISIBLE_DEVICES": "0"}).verdict == "pass"


def test_a_container_counts_only_the_gpus_that_it_was_given(four):
    barred = {"amdgpu.node.1": unavailable("not permitted", ""), "amdgpu.node.2.access": absent("/dev/dri/renderD136")}
    judged = judge("mi210", facts=with_env(four | barred, ROCR_VISIBLE_DEVICES="1"))
    assert judged.verdict == "pass"
    assert judged.one("gpu.model").source.endswith("/4/properties")


def test_a_container_that_was_given_none(four):
    judged = judge("mi210", facts=four | {f"amdgpu.node.{n}": unavailable("not permitted", "") for n in range(1, 5)})
    assert judged.having(*PROBLEMS) == {"gpu.present"}
    assert "--device /dev/kfd" in judged.one("gpu.present").fix


@pytest.mark.parametrize("missing", ["/dev/kfd", "/dev/dri"])
def test_a_missing_device_node(tmp_path, missing):
    judged = judge("mi210", root=machine(tmp_path, without=[missing]))
    assert judged.having(*PROBLEMS) == {"gpu.access"}
    assert judged.one("gpu.access").source.startswith(missing)


def test_a_copy_with_no_dev_at_all_says_nothing_of_access(tmp_path):
    judged = judge("mi210", root=machine(tmp_path, without=["/dev"]))
    assert (judged.verdict, judged.one("gpu.access").status) == ("pass", "skip")
    assert "has no /dev" in judged.one("gpu.access").message


def test_a_refused_render_node_of_a_hidden_gpu_still_stops_the_runtime(four):
    refused = {"amdgpu.node.4.access": known({"refused": "EACCES", "group": 109}, "/dev/dri/renderD152")}
    assert judge("mi210", facts=with_env(four | refused, HIP_VISIBLE_DEVICES="0")).having("fail") == {"gpu.access"}


@pytest.mark.parametrize(
    ("card", "value", "status"),
    [
        (MI210, "9.0.10", "pass"),
        (MI210, "9.0.8", "fail"),
        (MI210, "9.0.a", "fail"),
        (RX6700, "10.3.0", "warn"),
        (RX6700, "11.0.0", "fail"),
    ],
)
def test_a_gpu_that_poses_as_another(tmp_path, card, value, status):
    judged = judge("rocm", root=machine(tmp_path, [card]), env={OVERRIDE: value})
    assert judged.one("gpu.override").status == status


def test_an_override_is_one_failure_under_an_instinct_profile(four):
    assert judge("mi210", facts=with_env(four, **{OVERRIDE: "10.3.0"})).having(*PROBLEMS) == {"env.vars"}


def test_xnack_is_the_mode_of_the_process(four):
    flag = with_env(four, GPU_TARGETS="gfx90a:xnack+")
    assert judge("mi210", facts=flag).having("fail") == {"arch.flags"}
    assert judge("mi210", facts=with_env(flag, HSA_XNACK="1")).verdict == "pass"
    assert (
        judge("mi210", facts=four, overrides=["arch.target=gfx90a:xnack+"]).one("gpu.arch", "GPU 0").fix
        == "Set HSA_XNACK=1."
    )


@pytest.mark.parametrize(
    ("firmware", "rocm", "env", "status"),
    [
        (149, "7.2.0", {}, "warn"),
        (177, "7.2.0", {}, "pass"),
        (149, "6.2.4", {}, "skip"),
        (149, "7.2.0", {"HSA_NO_SCRATCH_RECLAIM": "1"}, "pass"),
    ],
)
def test_rccl_and_old_firmware(tmp_path, firmware, rocm, env, status):
    root = machine(tmp_path, [MI300X.but(firmware=firmware)] * 2, rocm=rocm, driver=None)
    assert judge("mi300x", root=root, env=env).one("env.rccl").status == status


def test_the_kernels_own_driver_cannot_meet_a_declared_version(four):
    inbox = four | {"amdgpu.version": absent("/sys/module/amdgpu/version")}
    assert judge("mi210", facts=four, overrides=["driver.version=>=6.8"]).verdict == "pass"
    assert judge("mi210", facts=inbox, overrides=["driver.version=>=6.8"]).having(*PROBLEMS) == {"driver.version"}


@pytest.mark.parametrize(("module", "status", "words"), [("6.8.5", "pass", "runs"), ("git", "error", "cannot tell")])
def test_a_module_whose_version_is_no_number(four, module, status, words):
    finding = judge("mi210", facts=four | {"amdgpu.version": module}).one("driver.supports")
    assert finding.status == status and words in finding.message


def test_no_unreadable_fact_crashes_a_check_and_the_vital_ones_stop_a_pass(four):
    optional = (".uuid", ".name", ".vbios", ".partition", ".memory", ".mapped_memory", ".state", "SCRATCH_RECLAIM")
    # Nothing that is asked for here reads these.
    optional += (".processes", ".memory_used", ".pcie_replay_level", ".hip", "rocm.shared")
    for name in four:
        if name.startswith(("amdgpu.", "rocm.")) and not any(
            f".{n}" in name for n in (2, 3, 4, "0000:2", "0000:3", "0000:4")
        ):
            judged = judge("mi210", facts=four | {name: unreadable("input/output error", name)})
            assert "crashed" not in repr(judged), name
            assert judged.verdict == "error" or name.endswith((*optional, "rocm.system.version")), name


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('driver.version = ">=30.10"', "release number"),
        ('toolkit.version = "5.7"', "does not support gfx942"),
        ('arch.target = "sm_80"', "not an AMD architecture"),
        ('libs.cudnn = ">=9"', "not a library"),
    ],
)
def test_what_makes_no_sense_on_amd_is_refused_with_its_line(lines, cause):
    with pytest.raises(UsageError, match=f"profile.toml:2.*{cause}"):
        judge(f'extends = "mi300x"\n{lines}\n')


@pytest.mark.parametrize("key", ["gpu.mig", "gpu.xid", "gpu.fabric", "driver.userspace", "toolkit.compiler"])
def test_what_amd_cannot_judge_is_an_error(four, key):
    judged = judge(f'extends = "mi210"\n{key} = true', facts=four)
    assert judged.having(*PROBLEMS) == judged.having("error") == {key}
    assert "cannot be judged on AMD" in judged.one(key).message


def test_a_layer_for_any_vendor_may_mark_it_optional(four):
    assert judge('extends = "mi210"\ngpu.mig = { want = false, optional = true }', facts=four).verdict == "pass"


def devices_of(facts, *overrides):
    profile = load(ProfileSpec("mi210", overrides), load_registry()).profile
    context = Context(
        profile, Facts({name: each if isinstance(each, Fact) else known(each, "") for name, each in facts.items()}), AMD
    )
    return context, context.devices


@pytest.mark.parametrize("whole_node", ["false", "true"])
@pytest.mark.parametrize("env", [{}, {ROCR: "3,1"}, {ROCR: "3,1,0", HIP: "2,0"}, {CUDA: "2,3"}])
def test_a_pin_leaves_its_own_gpu_and_joined_pins_leave_theirs(four, env, whole_node):
    def left(pin):
        return [f"GPU {index}" for index in narrow([None] * 4, env | pin)[-1].kept]

    context, devices = devices_of(with_env(four, **env), f"gpu.whole_node={whole_node}")
    assert [left(device.pin) for device in devices] == [[device.label] for device in devices]
    (job,) = plans.allreduce(context, AllReduce())
    assert left(job.env) == [device.label for device in devices]


def test_pass_marks_lie_well_below_the_peaks(four):
    context, devices = devices_of(four)
    assert AMD.marks(context, devices[0]) == {"matmul_tflops": 45.2, "memory_gbps": 640}
    assert AMD.marks(context, devices[0]._replace(partitioned=True)) == {}
    assert AMD.traits(context, devices[0])["GPU firmware"].value == "200"


@pytest.mark.parametrize("layer", ["native", "node", "perf"])
def test_the_shipped_layers_fit(four, layer):
    assert judge(f"mi210+{layer}", facts=four).having(*PROBLEMS) == set()


def test_auto_under_a_layer_that_rules_out_other_vendors(tmp_path):
    judged = judge("auto", root=machine(tmp_path), overrides=["arch.target=gfx90a"])
    assert (judged.run.profile, judged.verdict) == ("mi210", "pass")


def test_a_site_can_do_without_iommu_pass_through(tmp_path):
    profile = 'extends = "mi210"\nkernel.cmdline.iommu = { severity = "off" }'
    assert judge(profile, root=machine(tmp_path, [MI210] * 2, cmdline="ro")).verdict == "pass"


def test_a_partitioned_machine_passes_the_profile_that_init_writes_for_it(tmp_path):
    root = machine(tmp_path, [MI300X.but(partitions=4)] * 2)
    judged = judge(conformance("init", "--target", f"dir:{root}").stdout, root=root)
    assert (judged.verdict, judged.one("gpu.count").message) == ("pass", "2 GPUs (8 partitions)")
