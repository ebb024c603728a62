"""The shipped profiles for single models, and what follows from a GPU's model."""

import pytest

from conformance.api.testing import judge
from conformance.plugins.registry import load_registry
from conformance.profile_loading.profiles import ProfileSpec, load
from conformance.runner.auto_profile import LAYERS, ProfileChoice
from conformance.runner.requests import plan_collection
from support.files import write_tree
from support.in_process import conformance
from support.nvidia import recorded_facts, without_real_gpu
from support.rocm import MI210, MI300X, MIB, machine

pytestmark = without_real_gpu

# The name, the PCI id, the architecture and MiB. The T4's, L40S's and B200's sizes come from captures,
# and those of the A40, L4, B300, GB200 and RTX PRO 6000 from published nvidia-smi output.
NVIDIA = {
    "v100": ("Tesla V100-SXM2-16GB", "1db1", 70, 16160),
    "t4": ("Tesla T4", "1eb8", 75, 15360),
    "a30": ("NVIDIA A30", "20b7", 80, 24576),
    "a40": ("NVIDIA A40", "2235", 86, 46068),
    "l4": ("NVIDIA L4", "27b8", 89, 23034),
    "l40s": ("NVIDIA L40S", "26b9", 89, 46068),
    "h800": ("NVIDIA H800", "2324", 90, 81559),
    "h20": ("NVIDIA H20-3e", "232c", 90, 143771),
    "gh200": ("NVIDIA GH200 480GB", "2342", 90, 97871),
    "b200": ("NVIDIA B200", "2901", 100, 183359),
    "b300": ("NVIDIA B300 SXM6 AC", "3182", 103, 275040),
    "gb200": ("NVIDIA GB200", "2941", 100, 189471),
    "rtx-pro-6000": ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "2bb5", 120, 97887),
}
AMD = {
    "mi250": MI210.but(device=0x740C),
    "mi325x": MI300X.but(device=0x74A5, memory=262128 * MIB),
    "mi355x": MI300X.but(device=0x75A3, gfx=90500, memory=294896 * MIB),
}
PROBLEMS = ("fail", "warn", "error")


@pytest.fixture
def card(tmp_path):
    root = write_tree(tmp_path, {"/sys/bus/pci/devices": None})

    def judged(name, device, arch, mib, profile="auto+node", overrides=(), only=("gpu", "driver.version"), **more):
        facts = recorded_facts(name=name, id=device, arch=arch, mib=mib, links=18, **more)
        return judge(profile, root=root, facts=facts, only=only, overrides=overrides)

    return judged


@pytest.mark.parametrize("profile", NVIDIA)
def test_auto_picks_an_nvidia_models_profile_which_passes_it_alone(profile, card):
    judged = card(*NVIDIA[profile])
    assert (judged.run.profile, judged.having(*PROBLEMS)) == (f"{profile}+node", set())
    assert "not checked" not in judged.run.profile_reason
    assert card("NVIDIA H200", "2335", 90, 143771, f"{profile}+node").having("fail") == {"gpu.model"}


@pytest.mark.parametrize("profile", AMD)
def test_auto_picks_an_amd_models_profile(profile, tmp_path):
    judged = judge("auto", root=machine(tmp_path, [AMD[profile]] * 2, rocm="7.0.2", driver="6.14.14"), only=["gpu"])
    assert (judged.run.profile, judged.having(*PROBLEMS)) == (profile, set())


def test_a_b200_with_ecc_off_fails(card):
    assert card(*NVIDIA["b200"], fault="ecc-off").having(*PROBLEMS) == {"gpu.ecc"}


def test_auto_says_what_a_general_profile_leaves_unchecked(card):
    run = card("NVIDIA GeForce RTX 5090", "2b85", 120, 32607).run
    assert run.profile == "nvidia+node"
    assert run.profile_reason.endswith("model, memory size, ECC mode and architecture are not checked")


def test_auto_passes_over_just_the_profiles_that_name_no_vendor():
    registry = load_registry()
    vendors = {name: load(ProfileSpec(name), registry).profile.gpu.vendor for name in registry.profiles}
    assert {name for name, vendor in vendors.items() if vendor is None} == {*LAYERS, "cpu"}


def test_a_profile_that_auto_loads_late_needs_no_other_facts():
    registry = load_registry()
    candidates = ProfileChoice(ProfileSpec("auto"), registry).candidates
    late = [load(ProfileSpec(name), registry).profile for name in NVIDIA]
    assert not [profile for profile in candidates if profile.gpu.vendor == "nvidia" and profile.gpu.model]
    assert plan_collection(registry, candidates, "host") == plan_collection(registry, [*candidates, *late], "host")


@pytest.mark.parametrize(
    ("profile", "driver", "status"),
    [("h200", "525", "fail"), ("h200", ">=525", "warn"), ("h200", "535", "pass"), ("h100", "525.85.12", "pass")],
)
def test_no_setting_erases_a_gpus_oldest_driver(profile, driver, status, tmp_path):
    files = {"/usr/local/cuda/version.txt": "CUDA Version 11.8.0", "Dockerfile": "FROM nvidia/cuda:11.8.0-base\n"}
    root, setting = write_tree(tmp_path, files), f"driver.version={driver}"
    image = judge(profile, root=root, scope="image", overrides=[setting], only=["driver.supports"])
    lint = conformance("lint", "--format=json", "-p", profile, "--set", setting, root / "Dockerfile")
    assert image.statuses("driver.supports") == lint.statuses("driver.supports") == {status}


@pytest.mark.parametrize(("settings", "failing"), [([], "driver.version"), (["driver.version=525"], "driver.supports")])
def test_a_machine_with_too_old_a_driver_fails_once(settings, failing, card):
    checks = ["driver.version", "driver.supports"]
    judged = card("NVIDIA H200", "2335", 90, 143771, overrides=settings, only=checks, driver="525.60.13")
    assert judged.having("fail") == {failing}


@pytest.mark.parametrize(("driver", "status"), [("6.12.12", "fail"), ("6.14.14", "pass")])
def test_an_amd_gpu_has_an_oldest_driver_too(driver, status, tmp_path):
    root = machine(tmp_path, [AMD["mi355x"]], rocm="7.0.2", driver=driver)
    assert judge("mi355x", root=root, only=["driver.supports"]).one("driver.supports").status == status


@pytest.mark.parametrize(("model", "status"), [('"H800"', "fail"), ('["A100", "H800"]', "fail"), ('"H20"', "skip")])
def test_when_takes_a_model(model, status, card):
    rule = f'gpu.power_limit={{ want = "700 W", when = {{ model = {model} }} }}'
    assert card(*NVIDIA["h800"], overrides=[rule]).statuses("gpu.power") == {status}


@pytest.mark.parametrize(
    ("profile", "model", "words"),
    [
        ("h100", "H100", "SITE"),
        ("a100", "H100", "applies only"),
        ("h100", "H100 NVL", "cannot tell"),
        ("nvidia", "H100", "cannot tell"),
    ],
)
def test_in_an_image_the_profile_decides_when_model(profile, model, words, tmp_path):
    rule = f'env.SITE={{ want = "1", when = {{ model = "{model}" }} }}'
    judged = judge(profile, root=tmp_path, scope="image", overrides=[rule], only=["env"])
    assert words in judged.one("env.vars", "SITE").message
