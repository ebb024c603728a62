"""Infra files for Ascend, each fault beside its healthy twin."""

import pytest

from conformance.lint.run import lint
from conformance.profile_loading.profiles import ProfileSpec
from support.files import write_tree
from support.in_process import registry

IMAGE = "quay.io/ascend/cann:{}-ubuntu22.04-py3.11"
FROM = f"FROM {IMAGE.format('8.2.rc1-910b')}\n"
NODES = "--device /dev/devmm_svm --device /dev/hisi_hdc"
MOUNT = "-v /usr/local/Ascend/driver/lib64/:/usr/local/Ascend/driver/lib64/"
POD = """apiVersion: v1
kind: Pod
spec:
  containers:
    - name: serve
      image: example.com/serve:1
      resources:
        limits:
          {}: 1
"""


@pytest.fixture
def problems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(files, *overrides, profile="ascend910b", statuses=("fail", "warn", "error")):
        write_tree(tmp_path, files)
        results = lint(["."], [ProfileSpec(profile, overrides)], registry()).runs[0].results
        return {(each.check, each.status.value, each.finding.line) for each in results if each.status in statuses}

    return judge


@pytest.mark.parametrize(
    ("name", "text", "bad", "good", "expected"),
    [
        ("Dockerfile", f"FROM {IMAGE}", "8.0.rc3.alpha003-910b", "8.1.RC1-910b", ("toolkit.version", "fail", 1)),
        (
            "Dockerfile",
            "ARG CHIP={}\nFROM ascendai/cann:9.0.0-beta.2-${{CHIP}}-py3.11",
            "a3",
            "910b",
            ("toolkit.arch", "fail", 2),
        ),
        (
            "Dockerfile",
            FROM + 'ARG SOC_VERSION="{}"\nENV SOC_VERSION=$SOC_VERSION',
            "ascend310p1",
            "ascend910b1",
            ("arch.flags", "fail", 2),
        ),
        (
            "Dockerfile",
            FROM + "RUN pip install torch=={}+cpu torch_npu==2.6.0",
            "2.7.1",
            "2.6.0",
            ("python.torch", "fail", 2),
        ),
        ("Dockerfile", FROM + "RUN pip install torch-npu=={}", "2.9.0", "2.6.0", ("toolkit.torch", "warn", 2)),
        ("build.sh", "cmake -DSOC_VERSION={} ..", "Ascend910_9391", "Ascend910B3", ("arch.flags", "fail", 1)),
        (
            "setup.sh",
            "./Ascend-cann-toolkit_{}_linux-$(uname -i).run --full",
            "7.0.0",
            "8.5.0",
            ("toolkit.version", "fail", 1),
        ),
        (
            "setup.sh",
            "bash Ascend-cann-{}-ops_8.5.0_linux-aarch64.run --install",
            "310p",
            "910b",
            ("toolkit.arch", "fail", 1),
        ),
        ("pod.yaml", POD, "huawei.com/Ascend310P", "huawei.com/Ascend910", ("gpu.model", "fail", 9)),
    ],
)
def test_a_fault_and_its_twin(name, text, bad, good, expected, problems):
    floor = "toolkit.version='>=8.0.0'"
    assert problems({name: text.format(bad)}, floor) == {expected}
    assert problems({name: text.format(good)}, floor) == set()
    assert (expected[0], "pass", expected[2]) in problems({}, floor, statuses=["pass"])


def test_the_run_command_with_a_misspelt_manager_and_no_driver(problems):
    command = "docker run --device $DEVICE --device /dev/{} " + NODES + " {} -v /models:/models app"
    broken = problems({"run.sh": command.format("dav_manager", "")})
    assert broken == {("gpu.access", "fail", 1), ("driver.userspace", "fail", 1)}
    assert problems({"run.sh": command.format("davinci_manager", MOUNT)}) == set()
    assert problems({"run.sh": command.format("davinci0", "--runtime ascend")}) == set()


def test_the_pin_that_vllm_ascend_was_not_made_for(problems):
    pins = "torch==2.5.1\ntorch-npu=={}\nvllm-ascend==0.7.3rc1\n"
    assert problems({"requirements.txt": pins.format("2.5.1rc1")}) == {("python.pairing", "fail", 2)}
    assert problems({}, "python.conflicts=false") == {("python.pairing", "fail", 2)}
    assert problems({}, "ascend.pairing=false") == set()
    assert problems({"requirements.txt": pins.format("2.5.1.dev20250308")}) == set()


def test_the_pin_from_an_older_cann_than_the_profiles(problems):
    cann = "toolkit.version='9.0.0-beta.2'"
    assert problems({"requirements.txt": "torch-npu==2.7.1"}, cann) == {("toolkit.torch", "warn", 1)}
    assert problems({}, statuses=["skip", "warn"]) == {("toolkit.torch", "skip", 1)}
    assert problems({"requirements.txt": "torch-npu==2.7.1.post4"}, cann) == set()


@pytest.mark.parametrize("profile", ["ascend910b", "a100"])
def test_vendors_share_a_folder(profile, problems):
    files = {
        "Dockerfile.cuda": "FROM nvidia/cuda:12.4.1-devel-ubuntu22.04\nENV SOC_VERSION=rk3588",
        "Dockerfile.npu": FROM + "RUN pip install torch==2.6.0+cpu torch-npu==2.6.0",
    }
    assert problems(files, profile=profile, statuses=["fail", "error"]) == set()
    assert problems({}, profile=profile, statuses=["pass"])


@pytest.mark.parametrize("text", ["ARG TAG\nFROM quay.io/ascend/cann:${TAG}", FROM + "RUN SOC_VERSION=$(detect) make"])
def test_what_a_file_does_not_decide_is_skipped(text, problems):
    assert {status for _, status, _ in problems({"Dockerfile": text}, statuses=["skip", "fail", "warn", "error"])} == {
        "skip"
    }


@pytest.mark.parametrize(("cann", "checks"), [(">=9", set()), (">=8", {"toolkit.arch", "arch.flags"})])
def test_a_target_counts_only_when_its_condition_holds(cann, checks, problems):
    target = f"arch.target={{ want = 'ascend310p', when = {{ toolkit = '{cann}' }} }}"
    found = problems({"Dockerfile": FROM + "ENV SOC_VERSION=ascend910b1"}, target, profile="ascend")
    assert {check for check, _, _ in found} == checks


def test_a_cann_that_is_not_in_force_decides_no_pin(problems):
    cann = "toolkit.version={ want = '9.0.0-beta.2', when = { driver = '>=25' } }"
    files = {"requirements.txt": "torch-npu==2.7.1"}
    assert problems(files, cann, "driver.version='24.1'") == set()
    assert problems(files, cann, "driver.version='25.2'") == {("toolkit.torch", "warn", 1)}


def test_a_tag_that_names_its_cann_is_not_called_unknown(problems):
    assert problems({"Dockerfile": FROM}, statuses=("skip",)) == set()
    assert len(problems({"Dockerfile": "FROM quay.io/ascend/cann:latest\n"}, statuses=("skip",))) == 1
