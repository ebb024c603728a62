"""What NVML says of a card's present condition: its power, clocks, users, repairs, link errors and fabric."""

from __future__ import annotations

import ctypes
import posixpath
from typing import Any, Callable

from conformance.probe import GpuProcess

from .inventory import cluster_uuid
from .nvml_calls import NO_CALL, NOT_SUPPORTED, as_text, describe, once, unless

_COMPUTE_MODES = {0: "default", 1: "exclusive_thread", 2: "prohibited", 3: "exclusive_process"}
_IDLE, _POWER_CAP, _SOFTWARE_THERMAL = 0x01, 0x04, 0x20
_NO_INSTANCE = 0xFFFFFFFF
# Field ids, from nvml.h.
_RETIRED_PAGES = (29, 30)
_THERMAL_NANOSECONDS = (269, 270)
_MEMORY_TEMPERATURE = (82,)
_LINK_SPEED = (90,)
_LINK_ERRORS = (38, 45, 52, 59, 215)
# The member of a field's value, by its type.
_MEMBERS = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")
_FABRIC_STATES = {1: "Not Started", 2: "In Progress"}
_FABRIC_SUMMARIES = {2: "unhealthy", 3: "limited"}
# Where each pair of bits lies in the health mask. 1 means that the fault is there.
_FABRIC_FLAGS = {"bandwidth": 0, "route_recovery": 2, "route": 4, "timeout_recovery": 6}


def questions(nvml: Any, gpu: object, events: Callable[[], int]) -> dict[str, Callable[[], object]]:
    """`events` gives the mask of what holds the clocks down."""
    fabric = once(nvml, lambda: _fabric_info(nvml, gpu))
    repairs = once(nvml, lambda: nvml.nvmlDeviceGetRepairStatus(gpu))
    return {
        "unrepairable": lambda: bool(nvml.nvmlDeviceGetUnrepairableMemoryFlag_v1(gpu)),
        "channel_repair_pending": lambda: bool(repairs()[0]),
        "tpc_repair_pending": lambda: bool(repairs()[1]),
        "retired_pages": lambda: _total(nvml, gpu, _RETIRED_PAGES),
        "remapped_uncorrectable": lambda: nvml.nvmlDeviceGetRemappedRows(gpu)[1],
        # A corrupt one is told by the error code.
        "inforom_corrupt": lambda: bool(nvml.nvmlDeviceValidateInforom(gpu)),
        "power_limit": lambda: nvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000,
        "default_power_limit": lambda: nvml.nvmlDeviceGetPowerManagementDefaultLimit(gpu) / 1000,
        "persistence": lambda: bool(nvml.nvmlDeviceGetPersistenceMode(gpu)),
        "compute_mode": lambda: _COMPUTE_MODES.get(nvml.nvmlDeviceGetComputeMode(gpu), "unknown"),
        "processes": lambda: _processes(nvml, gpu),
        "memory_used": lambda: memory_used(nvml, gpu),
        "utilization": lambda: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
        "clock": lambda: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM),
        "max_clock": lambda: nvml.nvmlDeviceGetMaxClockInfo(gpu, nvml.NVML_CLOCK_SM),
        "application_clock": lambda: nvml.nvmlDeviceGetApplicationsClock(gpu, nvml.NVML_CLOCK_GRAPHICS),
        "default_application_clock": lambda: nvml.nvmlDeviceGetDefaultApplicationsClock(gpu, nvml.NVML_CLOCK_GRAPHICS),
        "resting_or_capped": lambda: bool(events() & (_IDLE | _POWER_CAP)),
        "thermal_slowdown": lambda: bool(events() & _SOFTWARE_THERMAL),
        "thermal_seconds": lambda: _total(nvml, gpu, _THERMAL_NANOSECONDS) // 10**9,
        "memory_temperature": lambda: _total(nvml, gpu, _MEMORY_TEMPERATURE),
        "max_memory_temperature": lambda: nvml.nvmlDeviceGetTemperatureThreshold(
            gpu, nvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX
        ),
        "pcie_current_generation": lambda: nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu),
        "pcie_replays": lambda: nvml.nvmlDeviceGetPcieReplayCounter(gpu),
        "link_speed": lambda: _total(nvml, gpu, _LINK_SPEED),
        "link_errors": lambda: _total(nvml, gpu, _LINK_ERRORS),
        "fabric": lambda: _fabric_state(nvml, fabric()),
        "fabric_faults": lambda: _fabric_faults(fabric()),
        "fabric_cluster_uuid": lambda: _cluster(bytes(fabric().clusterUuid).hex()),
        "fabric_clique": lambda: fabric().cliqueId,
    }


def memory_used(nvml: Any, gpu: object) -> int:
    """The first version of the call counts what the driver reserves, on drivers that have the second."""
    memory = unless(nvml, NO_CALL, nvml.nvmlDeviceGetMemoryInfo, gpu, nvml.nvmlMemory_v2)
    return int((memory or nvml.nvmlDeviceGetMemoryInfo(gpu)).used)


def _total(nvml: Any, gpu: object, ids: tuple[int, ...]) -> int:
    """The sum of those of the fields that this card has."""
    fields = nvml.nvmlDeviceGetFieldValues(gpu, list(ids))
    given = [field for field in fields if not field.nvmlReturn and field.valueType < len(_MEMBERS)]
    if not given:
        raise nvml.NVMLError(NOT_SUPPORTED)
    return sum(int(getattr(field.value, _MEMBERS[field.valueType])) for field in given)


def _processes(nvml: Any, gpu: object) -> list[GpuProcess]:
    drawing = unless(nvml, (*NO_CALL, NOT_SUPPORTED), _running, nvml, gpu, "Graphics") or []
    found: dict[int, GpuProcess] = {}
    for graphics, listed in ((True, drawing), (False, _running(nvml, gpu, "Compute"))):
        for each in listed:
            in_slice = each.gpuInstanceId != _NO_INSTANCE
            found[each.pid] = {
                "pid": each.pid,
                "name": _process_name(nvml, each.pid),
                "memory": each.usedGpuMemory,
                "graphics": graphics,
                "instance": f"{each.gpuInstanceId}/{each.computeInstanceId}" if in_slice else None,
            }
    return list(found.values())


def _running(nvml: Any, gpu: object, kind: str) -> Any:
    """By version, since the binding's plain name raises an error of another class under an older driver."""
    newest = unless(nvml, NO_CALL, getattr(nvml, f"nvmlDeviceGet{kind}RunningProcesses_v3"), gpu)
    return getattr(nvml, f"nvmlDeviceGet{kind}RunningProcesses_v2")(gpu) if newest is None else newest


def _process_name(nvml: Any, pid: int) -> str:
    try:
        return posixpath.basename(as_text(nvml.nvmlSystemGetProcessName(pid)).partition(" ")[0])
    except (nvml.NVMLError, UnicodeDecodeError):  # it has ended, or lives in another container
        return ""


def _fabric_info(nvml: Any, gpu: object) -> Any:
    """The newest version of the record that the driver fills in."""
    for record in ("c_nvmlGpuFabricInfo_v3_t", "c_nvmlGpuFabricInfo_v2_t"):
        info = getattr(nvml, record)() if hasattr(nvml, record) else None
        if info and unless(nvml, NO_CALL, nvml.nvmlDeviceGetGpuFabricInfoV, gpu, ctypes.byref(info)) is not None:
            break
    else:
        info = nvml.c_nvmlGpuFabricInfo_t()
        nvml.nvmlDeviceGetGpuFabricInfo(gpu, ctypes.byref(info))
    if not info.state:
        raise nvml.NVMLError(NOT_SUPPORTED)
    return info


def _fabric_state(nvml: Any, info: Any) -> str:
    return _FABRIC_STATES.get(info.state) or (describe(nvml.NVMLError(info.status)) if info.status else "ready")


def _fabric_faults(info: Any) -> list[str]:
    mask, summary = info.healthMask, _FABRIC_SUMMARIES.get(getattr(info, "healthSummary", 0))
    faults = [name for name, shift in _FABRIC_FLAGS.items() if mask >> shift & 3 == 1]
    if mask >> 8 & 0xF > 1:
        faults.append("configuration")
    return sorted([*faults, summary] if summary else faults)


def _cluster(digits: str) -> str | None:
    return cluster_uuid("-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:])))
