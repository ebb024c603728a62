"""The machines, images and repositories that the release and today's code must judge alike."""

import venv
from collections.abc import Callable
from typing import NamedTuple

from . import ascend, loader, nvidia, rocm
from .binaries import cuda_file, hip_file
from .files import SITE, python_entries, write_tree


class Machine(NamedTuple):
    # The release's verdict under the first profile, which shows that the case is what its name says.
    verdict: str
    profiles: list[str]
    # Given a folder, it makes the machine and returns the options that name it.
    build: Callable
    env: Callable = dict


def _folder(root, *options):
    return ["--target", f"dir:{root}", *options]


def _nvidia(root, driver="580.178.04", without=()):
    entries = loader.torch_entries() | loader.machine_entries(driver)
    entries |= nvidia.pci_entries("0000:19:00.0", "0x2330")
    entries |= {"/dev/nvidiactl": "", "/dev/nvidia0": "", "/dev/nvidia-uvm": "", "/proc/sys/kernel/osrelease": "6.8.0"}
    return _folder(write_tree(root, loader.without(entries, *without)))


def _with_nvml(root):
    """This machine, with a Python that has no packages to read."""
    venv.create(root, symlinks=True)
    return ["--python", f"{root}/bin/python"]


def _amd(root, *cards, **host):
    return _folder(rocm.machine(root, cards, **host))


def _ascend(root, *options, env=ascend.ENV, **parts):
    return _folder(ascend.tree(root, **parts), *(f"--env={name}={value}" for name, value in env.items()), *options)


def _image(root, entries, *options):
    return _folder(write_tree(root, entries), "--scope=image", *options)


def _cuda_image(root):
    kernels = loader.wheel("kernels", "1.0", {"kernels/_C.so": cuda_file("sm_80 sm_86")})
    app = {"/opt/app/libapp.so": cuda_file("sm_80 compute_80/8.0")}
    return _image(root, loader.torch_entries() | kernels | app, "--env=TORCH_CUDA_ARCH_LIST=8.0;8.6")


def _hip_image(root):
    entries = loader.system_entries() | python_entries(torch="2.5.1+rocm6.2", hip="6.2.41133")
    entries |= {"/opt/rocm/.info/version": "6.2.4-115\n", f"{SITE}/kernels/_C.so": hip_file("gfx90a")}
    return _image(root, entries, "--env=PYTORCH_ROCM_ARCH=gfx90a")


MACHINES = {
    "nvidia": Machine("pass", ["nvidia", "h100", "a100", "h100+node"], _nvidia),
    "nvidia-old-driver": Machine("fail", ["h100"], lambda root: _nvidia(root, "470.57.02", without=["libcudnn"])),
    "nvml": Machine("pass", ["a100+native", "a100+multi-gpu"], _with_nvml, lambda: nvidia.fake_gpus(count=2)),
    "nvml-lost-gpu": Machine("fail", ["a100+native"], _with_nvml, lambda: nvidia.fake_gpus(count=2, fault="lost")),
    "amd": Machine("pass", ["mi210", "mi300x", "mi210+node"], lambda root: _amd(root, rocm.MI210, rocm.MI210)),
    "amd-broken": Machine(
        "fail",
        ["mi300x", "mi300x+node"],
        lambda root: _amd(root, rocm.MI300X, rocm.MI300X.but(lanes=8, hive=0), rocm="5.7.1", cmdline="ro"),
    ),
    "amd-graphics-first": Machine("pass", ["mi210"], lambda root: _amd(root, rocm.INTEGRATED, rocm.MI210)),
    "amd-old-driver": Machine("pass", ["mi300x"], lambda root: _amd(root, rocm.MI300X, rocm="6.0.2", driver="6.2.4")),
    "amd-new-rocm": Machine("pass", ["mi210"], lambda root: _amd(root, rocm.MI210, rocm="12.0.0", driver="6.16.13")),
    "ascend": Machine("pass", ["ascend910b", "ascend910b+node"], _ascend),
    "ascend-broken": Machine(
        "fail",
        ["ascend910b"],
        lambda root: _ascend(
            root, env={}, cann=ascend.cann_entries(kernels="ascend310p"), stack=ascend.stack_entries(torch="2.7.1+cpu")
        ),
    ),
    "cuda-image": Machine("pass", ["a100", "h100", "mi210"], _cuda_image),
    "hip-image": Machine("pass", ["mi210", "mi300x"], _hip_image),
}

_CANN = "FROM quay.io/ascend/cann:8.2.rc1-{}-ubuntu22.04-py3.11\nENV SOC_VERSION={}\nRUN pip install {}\n"
ASCEND_REPOSITORIES = {
    "healthy": {"Dockerfile": _CANN.format("910b", "ascend910b1", "torch==2.6.0+cpu torch_npu==2.6.0")},
    "broken": {"Dockerfile": _CANN.format("a3", "ascend310p1", "torch==2.7.1+cpu torch_npu==2.6.0")},
}
