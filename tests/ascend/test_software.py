"""CANN, its environment and the Python stack, on a machine and in an image."""

import subprocess

import pytest

from conformance.probe.native.elf import EM_AARCH64, EM_X86_64
from support import rigs
from support.ascend import (
    CANN,
    ENV,
    HOME,
    KERNELS,
    cann_entries,
    image,
    judge_machine,
    stack_entries,
    tree,
)
from support.files import SITE, editable
from support.loader import ldconfig, library


def judge_image(root, **options):
    return judge_machine(root, scope="image", **options)


@pytest.mark.parametrize("env", [ENV, {}], ids=["ENV lines", "an entrypoint that sources set_env.sh"])
def test_a_stock_image_passes_with_no_driver(env, tmp_path):
    judged = judge_image(
        image(tmp_path, stack=stack_entries(torch="2.5.1", torch_npu="2.5.1.post1", vllm_ascend="0.9.1")), env=env
    )
    assert (judged.verdict, judged.having("warn")) == ("pass", set()), judged
    assert judged.statuses("toolkit.env") == {"pass" if env else "skip"}


def test_an_image_without_cann_fails_once(tmp_path):
    assert judge_image(image(tmp_path, cann={})).having("fail", "error") == {"toolkit.version"}


@pytest.mark.parametrize(
    ("changes", "check", "subject"),
    [
        (dict.fromkeys(ENV), "toolkit.env", "ASCEND_HOME_PATH"),
        ({"ASCEND_HOME_PATH": f"{HOME}/ascend-toolkit/7.0.0"}, "toolkit.env", "ASCEND_HOME_PATH"),
        ({"ASCEND_OPP_PATH": None}, "toolkit.env", "ASCEND_OPP_PATH"),
        ({"LD_LIBRARY_PATH": f"{HOME}/driver/lib64/driver"}, "libs.resolve", "libascendcl.so"),
    ],
)
def test_set_env_was_not_sourced_or_was_undone(changes, check, subject, tmp_path):
    judged = judge_machine(tree(tmp_path), env={name: value for name, value in {**ENV, **changes}.items() if value})
    assert judged.having("fail", "error") == {check}
    assert f"source {HOME}/ascend-toolkit/set_env.sh" in judged.one(check, subject).fix


def test_the_loaders_cache_counts(tmp_path):
    names, env = ("libascendcl.so", "libhccl.so"), {**ENV, "LD_LIBRARY_PATH": ""}
    files = {f"/opt/cann/{name}": library(name) for name in names}
    root = image(tmp_path, add={**files, "/etc/ld.so.conf": "/opt/cann\n"})
    assert judge_image(root, env=env).one("libs.resolve", names[0]).status == "fail"
    ldconfig(root)
    judged = judge_image(root, env=env)
    assert [judged.one("libs.resolve", name).source for name in names] == ["/etc/ld.so.cache"] * 2


@pytest.mark.parametrize(("shell", "status"), [(EM_AARCH64, "pass"), (EM_X86_64, "fail"), (None, "pass")])
def test_a_runtime_for_another_processor_is_passed_over(shell, status, tmp_path):
    def built_for(machine):
        return library()[:18] + machine.to_bytes(2, "little") + library()[20:]

    files = {f"{CANN}/lib64/libascendcl.so": built_for(EM_AARCH64)}
    if shell:
        files["/bin/sh"] = built_for(shell)
    assert judge_image(image(tmp_path, add=files)).one("libs.resolve", "libascendcl.so").status == status


def test_the_environment_picks_among_installs(tmp_path):
    root = tree(tmp_path, {"/opt/cann/x86_64-linux/ascend_toolkit_install.info": "version=8.5.0"})
    assert judge_machine(root).one("toolkit.version").observed == "8.2.RC1"
    assert judge_machine(root, env={"ASCEND_HOME_PATH": "/opt/cann"}).one("toolkit.version").observed == "8.5.0"


def test_of_installs_that_nothing_names_the_newest_is_judged(tmp_path):
    installs = {
        f"{HOME}/cann-{each}/x86_64-linux/ascend_toolkit_install.info": f"version={each}"
        for each in ("9.0.0", "10.0.0")
    }
    assert judge_image(image(tmp_path, cann=installs), env={}).one("toolkit.version").observed == "10.0.0"


@pytest.mark.parametrize(("cann", "errors"), [("8.2.RC1", set()), ("9.0.0-weekly.20260101", {"toolkit.version"})])
def test_a_cann_version_that_cannot_be_ordered_is_one_error(cann, errors, tmp_path):
    assert judge_image(image(tmp_path, cann=cann_entries(cann))).having("fail", "error") == errors


@pytest.mark.parametrize(("value", "status"), [("0", "pass"), ("", "pass"), ("1", "warn")])
def test_blocking_launches(value, status, tmp_path):
    judged = judge_image(image(tmp_path), env={**ENV, "ASCEND_LAUNCH_BLOCKING": value})
    assert judged.one("env.vars").status == status


@pytest.mark.parametrize(
    ("wanted", "nnal", "status"), [("8.2", True, "pass"), (">=8.3", True, "fail"), ("8", False, "fail")]
)
def test_the_version_of_nnal(wanted, nnal, status, tmp_path):
    root = image(tmp_path, cann=cann_entries(nnal=nnal))
    assert judge_image(root, overrides=[f"libs.nnal='{wanted}'"]).one("libs.version").status == status


@pytest.mark.parametrize(
    ("stack", "status"),
    [
        ({"torch": "2.6.0+cpu", "torch_npu": "2.6.0.post3"}, "pass"),
        ({"torch": "2.7.1+cpu", "torch_npu": "2.6.0"}, "fail"),
        ({"torch": "2.7.0", "torch_npu": "2.7.1"}, "fail"),
        ({"torch": "2.6.0+cu124", "cuda": "12.4"}, "warn"),
        ({"torch_npu": None}, "fail"),
        ({"torch": None}, "fail"),
        ({"torch": None, "torch_npu": None}, "skip"),
        ({"torch_npu": None, "mindspore": "2.7.0"}, "skip"),
    ],
)
def test_torch_and_torch_npu(stack, status, tmp_path):
    assert judge_image(image(tmp_path, stack=stack_entries(**stack))).one("python.torch").status == status


@pytest.mark.parametrize(
    ("torch_npu", "cann", "status"),
    [
        ("2.8.0", "8.3.RC2", "pass"),
        ("2.7.1.post10", "9.1.1", "pass"),
        ("2.5.1", "8.0.0.beta1", "pass"),
        ("2.9.0", "8.1.RC1", "warn"),
        ("2.15.0", "9.2.0", "skip"),
        ("2.14.0", "10.0.0", "skip"),
    ],
)
def test_torch_npu_and_cann(torch_npu, cann, status, tmp_path):
    stack = stack_entries(torch_npu.partition(".post")[0], torch_npu)
    assert judge_image(image(tmp_path, stack=stack, cann=cann_entries(cann))).one("toolkit.torch").status == status


@pytest.mark.parametrize(("torch_npu", "status"), [("2.7.1", "pass"), ("2.7.1.post1", "pass"), ("2.6.0", "fail")])
def test_vllm_ascend_takes_the_torch_npu_of_its_wheel_or_of_its_manual(torch_npu, status, tmp_path):
    stack = stack_entries(torch_npu[:5], torch_npu, vllm_ascend="0.11.0")
    assert judge_image(image(tmp_path, stack=stack)).one("python.pairing").status == status


@pytest.mark.parametrize(
    ("soc", "status"),
    [
        ("ascend910b1", "pass"),
        ("Ascend910B4", "pass"),
        ("ascend910_9391", "fail"),
        ("ascend310p1", "fail"),
        ("ascend910", "fail"),
        ("sm_80", "fail"),
        ("", "skip"),
        ("{{ soc }}", "skip"),
        ("@SOC@", "skip"),
        ("$SOC", "skip"),
    ],
)
@pytest.mark.parametrize(("profile", "scope"), [("ascend910b", "image"), ("ascend", "host")])
def test_soc_version_is_judged_by_family(soc, status, profile, scope, tmp_path):
    judged = judge_machine(tree(tmp_path), profile=profile, scope=scope, env={**ENV, "SOC_VERSION": soc})
    assert judged.one("arch.flags").status == status


@pytest.mark.parametrize(("soc", "status"), [("Ascend910B3", "pass"), ("Ascend310P3", "fail")])
def test_soc_version_among_cmakes_arguments(soc, status, tmp_path):
    env = {**ENV, "CMAKE_ARGS": f"-DA=1 -DSOC_VERSION={soc}"}
    assert judge_image(image(tmp_path), env=env).one("arch.flags", "CMAKE_ARGS").status == status


@pytest.mark.parametrize(("overrides", "status"), [([], "skip"), (["arch.flags=true"], "error")])
def test_soc_version_with_no_target_to_hold_it_to(overrides, status, tmp_path):
    env = {**ENV, "SOC_VERSION": "ascend910b1"}
    assert judge_image(image(tmp_path), profile="ascend", env=env, overrides=overrides).statuses("arch.flags") == {
        status
    }


@pytest.mark.parametrize(("kernels", "status"), [("ascend910b", "pass"), ("ascend910_93", "fail"), (None, "warn")])
def test_canns_kernel_package(kernels, status, tmp_path):
    assert judge_image(image(tmp_path, cann=cann_entries(kernels=kernels))).one("toolkit.arch").status == status


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({f"{SITE}/vllm_ascend/_build_info.py": "__soc_version__ = 'ASCEND910B1'\n"}, "pass"),
        ({f"{SITE}/vllm_ascend/_build_info.py": "__device_type__ = '_310P'\n"}, "fail"),
        (
            {
                f"{SITE}/vllm_ascend-0.9.1.dist-info/direct_url.json": editable("/src"),
                "/src/vllm_ascend/_build_info.py": "__device_type__ = 'A3'\n",
            },
            "fail",
        ),
        ({f"{CANN}/opp/vendors/mine/{KERNELS}/ascend910b/add/add.o": ""}, "pass"),
        ({f"{CANN}/opp/vendors/mine/{KERNELS}/ascend310p/add/add.o": ""}, "fail"),
        ({}, "skip"),
    ],
)
def test_builds_that_are_found_unasked(files, status, tmp_path):
    root = image(tmp_path, add=files, stack=stack_entries("2.5.1", "2.5.1.post1", vllm_ascend="0.9.1"))
    assert judge_image(root).one("arch.binaries").status == status


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """Real libraries with the section that Ascend C's linker step makes."""
    built = {}
    for soc in ("ascend910b1", "ascend310p3", None):
        section = f'__attribute__((section(".ascend.kernel.{soc}.kernels")))' if soc else ""
        output = tmp_path_factory.mktemp("built") / "lib.so"
        command = [rigs.program("gcc"), "-shared", "-xc", "-", "-o", output]
        subprocess.run(command, input=f"{section} char code[64] = {{1}};", text=True, check=True)
        built[soc] = output.read_bytes()
    return built


@pytest.mark.parametrize(
    ("named", "statuses"),
    [
        ("/app/a2/libk.so", {"pass"}),
        ("/app/a2", {"pass"}),
        ("/app/a2/*", {"pass", "skip"}),
        ("/app/ops", {"pass"}),
        (f"/app/ops/{KERNELS}/ascend910b", {"pass"}),
        ("/app", {"error"}),
        ("/app/p/libk.so", {"fail"}),
        ("/app/*/libk.so", {"pass", "fail"}),
        ("/app/nothing*", {"fail"}),
        ("/app/a2/libhost.so", {"error"}),
        ("/app/libcut.so", {"error"}),
        ("/app/model.om", {"error"}),
    ],
)
def test_a_named_binary_is_judged_or_said_to_be_beyond_telling(named, statuses, libraries, tmp_path):
    files = {
        "/app/a2/libk.so": libraries["ascend910b1"],
        "/app/a2/libhost.so": libraries[None],
        "/app/p/libk.so": libraries["ascend310p3"],
        "/app/libcut.so": libraries["ascend910b1"][:-100],
        "/app/model.om": b"IMOD",
        f"/app/ops/{KERNELS}/ascend910b/add/add.o": "",
    }
    assert judge_image(image(tmp_path, add=files), binaries=[named]).statuses("arch.binaries") == statuses


def test_a_named_binary_with_no_target_to_hold_it_to_is_an_error(libraries, tmp_path):
    root = image(tmp_path, add={"/libk.so": libraries["ascend910b1"]})
    assert (
        "names no arch.target"
        in judge_image(root, profile="ascend", binaries=["/libk.so"]).one("arch.binaries").message
    )
