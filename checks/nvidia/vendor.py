"""NVIDIA, as the engine and the vendor-neutral checks see it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from conformance.api import (
    Backend,
    Compiler,
    Context,
    Detection,
    Device,
    Fact,
    Facts,
    Framework,
    Gpu,
    GpuCode,
    Problem,
    Profile,
    TorchBackend,
    Vendor,
    absent,
    known,
)

from .code.arch import arch_number, parse_arch
from .code.libraries import VERSIONS
from .code.runtimes import carried_runtime
from .driver.compatibility import builders_for, toolkits_for
from .driver.verdict import judge_driver
from .flags.table import arch_flags
from .hardware.cards import card_fact, card_of, cards, devices, driver_refuses, one_at_a_time
from .hardware.health import ECC
from .hardware.interconnect import LINKS, PCIE
from .hardware.models import find_model, is_gpu
from .hardware.operation import POWER, USAGE
from .hardware.rack import judge_rack
from .toolkit.compiler import judge_toolkit

# Shares of the peak that a healthy card reaches with room to spare. DCGM's own memory marks are 57% and up.
_MATMUL_SHARE, _MEMORY_SHARE, _LINK_SHARE = 0.45, 0.57, 0.6
_GBPS_PER_LANE = {3: 0.985, 4: 1.969, 5: 3.938}


def detect(facts: Facts) -> Detection | None:
    answered = "nvidia" not in facts and facts["nvidia.count"].is_known
    shown = cards(facts) if answered else []
    on_bus = [device for device in facts["machine.pci"].data or () if is_gpu(device)]
    if shown:
        models = [card.model for card in shown if not card.fact("lost").data]
        names = dict.fromkeys(card.fact("name").data or "a GPU with no name" for card in shown)
        reason = f"the driver shows {' and '.join(names)}"
    elif on_bus:
        models = [find_model(None, device["device"]) for device in on_bus]
        reason = f"the PCI bus has an NVIDIA GPU (10de:{on_bus[0]['device']})"
    elif "/dev/nvidiactl" in facts["nvidia_host.nodes"].value or facts["nvidia_host.module"].is_known:
        models, reason = [], "NVIDIA's driver is loaded"
    elif not answered or driver_refuses(facts):
        models, reason = [], "NVIDIA's driver is installed and does not answer"
    else:
        return None
    profiles = {model.profile if model else "nvidia" for model in models}
    return Detection(profiles.pop() if len(profiles) == 1 else "nvidia", reason)


def toolkit_version(context: Context) -> Fact:
    """Where none is installed, a program that carries its own runtime needs none."""
    installed = installed_toolkit(context)
    return (carried_runtime(context) if installed.is_absent else None) or installed


def installed_toolkit(context: Context) -> Fact:
    system = context.facts["cuda.system"]
    if not context.profile.has("python"):
        return system
    torchs = context.facts["python.torch"].map(lambda build: build["cuda"])
    candidates = (torchs, *_of_frameworks(context), system, context.facts["cuda.python_runtime"])
    return next((fact for fact in candidates if not fact.is_absent), system)


def _of_frameworks(context: Context) -> list[Fact]:
    """The runtimes that they find. For one that finds none, the version that it was built for must do."""
    wanted = [each for each in context.shared.frameworks.values() if each.is_wanted(context)]
    found = [*(framework_toolkit(context, each) for each in wanted), *(each.toolkit(context) for each in wanted)]
    return [fact for fact in found if fact.is_known]


def framework_toolkit(context: Context, framework: Framework) -> Fact:
    built = framework.toolkit(context)
    runtimes = (framework.installed(context).data or {}).get("runtimes", {})
    if "cuda" not in runtimes:  # it brings what it was built with, as torch does
        return built
    if runtimes["cuda"] is None:
        major = built.value.partition(".")[0]
        reason = f"it was built for CUDA {major}, and no wheel or folder on the loader's path has libcudart.so.{major}"
        return absent(built.source, reason)
    return known(*runtimes["cuda"])


def _contradictions(profile: Profile) -> Iterator[Problem]:
    target, toolkit = profile.arch.target, profile.toolkit.version
    if target and toolkit and not any(each.is_off or each.when for each in (target, toolkit)):
        arch = arch_number(target.want)
        needed = toolkits_for(arch)
        if needed and not any(map(toolkit.want.overlaps, builders_for(arch).values())):
            yield ("toolkit", "version"), f"no CUDA {toolkit.want} can build for sm_{arch}, which needs {needed}"


def _marks(context: Context, device: Device) -> dict[str, float]:
    card = card_of(context, device)
    model, generation = card.model, card.fact("pcie_generation").data
    width = card.fact("pcie_width").data if card.uses_pcie else None
    marks = {
        "matmul_tflops": model and model.tflops and model.tflops * _MATMUL_SHARE,
        "memory_gbps": model and model.gbps and model.gbps * _MEMORY_SHARE,
        "host_copy_gbps": width and _GBPS_PER_LANE.get(min(generation or 0, 5), 0) * width * _LINK_SHARE,
    }
    return {} if device.partitioned else {name: round(mark, 1) for name, mark in marks.items() if mark}


def _traits(context: Context, device: Device) -> dict[str, Fact]:
    card = card_of(context, device)
    return {
        "VBIOS": card.fact("vbios"),
        "thermal slowdown": card.fact("thermal_slowdown").map(lambda is_on: "active" if is_on else "none"),
        "NVLink speed": card.fact("link_speed").map(lambda speed: f"{speed / 1000:.0f} GB/s" if speed else None),
    }


def _gpu(context: Context, arch: str) -> Gpu:
    from .code.fit import CudaGpu

    return CudaGpu(context, arch)


NVIDIA = Vendor(
    name="nvidia",
    title="NVIDIA",
    toolkit_name="CUDA",
    detect=detect,
    devices=devices,
    driver_version=lambda context: context.facts["nvidia.driver"],
    toolkit_version=toolkit_version,
    parse_arch=parse_arch,
    driver_pattern=r"[1-9]\d{2,3}(\.\d{1,4}){0,2}",
    driver_hint="a branch or a release, such as 580 or 580.65.06, and not a CUDA version",
    kubernetes_resources=r"nvidia\.com/(gpu|mig-(\d+c\.)?\d+g\.\d+gb[\w.+-]*)(\.shared)?",
    torch=TorchBackend(
        "cuda",
        "CUDAGraph",
        "nccl",
        build="cuda",
        install="pip install torch, from PyPI or from a cu* index.",
        requires=("env.vars:CUDA_FORCE_PTX_JIT",),
    ),
    libraries=VERSIONS,
    frameworks={
        "jax": Backend(build="cuda", install="pip install 'jax[cuda12]', or 'jax[cuda13]' for driver 580 and later."),
        "tensorflow": Backend(build="cuda", install="pip install 'tensorflow[and-cuda]'"),
        "onnxruntime": Backend(
            build="cuda",
            install="pip install 'onnxruntime-gpu[cuda,cudnn]', in place of onnxruntime.",
            settings={"providers": ["CUDAExecutionProvider"]},
        ),
        "cupy": Backend(build="cuda", install="pip install 'cupy-cuda12x[ctk]', or 'cupy-cuda13x[ctk]' for CUDA 13."),
        "mindspore": Backend(build="cuda", install="pip install a mindspore that was built for CUDA."),
    },
    validate=_contradictions,
    owns=is_gpu,
    bare_rank=f"{__package__}.workloads.cluster_rank",
    network_rules=judge_rack,
    ecc=ECC,
    pcie=PCIE,
    links=LINKS,
    power=POWER,
    usage=USAGE,
    admits_several=lambda context, device: card_of(context, device).fact("compute_mode").data == "default",
    vbios=partial(card_fact, "vbios"),
    one_at_a_time=one_at_a_time,
    judge_toolkit=judge_toolkit,
    judge_driver=judge_driver,
    installed_toolkit=installed_toolkit,
    framework_toolkit=framework_toolkit,
    compiler=Compiler(
        "nvcc",
        "CUDA_HOME",
        version=lambda context: context.facts["cuda.nvcc"],
        of_torch=lambda context: context.facts["python.torch"].value["cuda"],
    ),
    flags=arch_flags,
    marks=_marks,
    traits=_traits,
    library_table=Path(__file__).parent / "data" / "libraries.toml",
    busy=r"out of memory|OUT_OF_MEMORY|busy or unavailable|DEVICE_UNAVAILABLE|STATUS_ALLOC_FAILED",
    code=GpuCode(f"{__package__}.code.reader", _gpu, tells_driver=True),
)
