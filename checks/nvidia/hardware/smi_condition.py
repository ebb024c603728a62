"""What `nvidia-smi -q -x` says of a card's present condition: its power, clocks, users, repairs and fabric."""

from __future__ import annotations

import posixpath
from typing import Any, Callable
from xml.etree import ElementTree

from conformance.probe import Fact, GpuProcess, known, unavailable

from .inventory import CardFacts, cluster_uuid
from .smi_elements import SOURCE, as_bytes, as_flag, clock_event, combine, read

_COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters"
# For each fault, its element under fabric/health and whether a text there means it.
_FABRIC_FAULTS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "unhealthy": ("summary", lambda text: text == "Unhealthy"),
    "limited": ("summary", lambda text: text.startswith("Limited")),
    "bandwidth": ("bandwidth", lambda text: text in ("Degraded", "True")),
    "route": ("route_unhealthy", lambda text: text == "True"),
    "configuration": ("incorrect_configuration", lambda text: text not in ("None", "False")),
    "route_recovery": ("route_recovery_in_progress", lambda text: text == "True"),
    "timeout_recovery": ("access_timeout_recovery", lambda text: text == "True"),
}


def condition(gpu: ElementTree.Element) -> CardFacts:
    def field(convert: Callable[[str], Any], *paths: str) -> Fact:
        return read(gpu, list(paths), convert)

    def total(what: str, *paths: str) -> Fact:
        return combine({path: field(_whole, path) for path in paths}, lambda values: sum(values.values()), what)

    events = {name: clock_event(gpu, name) for name in ("gpu_idle", "sw_power_cap")}
    faults = {name: field(means, f"fabric/health/{path}") for name, (path, means) in _FABRIC_FAULTS.items()}
    microseconds = total("slowdown times", f"{_COUNTER}_sw_therm_slowdown", f"{_COUNTER}_hw_therm_slowdown")
    return {
        "unrepairable": field(as_flag, "ecc_errors/unrepairable_memory"),
        "channel_repair_pending": field(as_flag, "ecc_errors/channel_repair_pending"),
        "tpc_repair_pending": field(as_flag, "ecc_errors/tpc_repair_pending"),
        "retired_pages": total(
            "retired pages",
            "retired_pages/multiple_single_bit_retirement/retired_count",
            "retired_pages/double_bit_retirement/retired_count",
        ),
        "remapped_uncorrectable": field(int, "remapped_rows/remapped_row_unc"),
        "power_limit": field(
            _number,
            "gpu_power_readings/current_power_limit",
            "power_readings/enforced_power_limit",
            "power_readings/power_limit",
        ),
        "default_power_limit": field(
            _number, "gpu_power_readings/default_power_limit", "power_readings/default_power_limit"
        ),
        "persistence": field(as_flag, "persistence_mode"),
        "compute_mode": field(lambda text: text.lower().replace(" ", "_"), "compute_mode"),
        "processes": _processes(gpu),
        "memory_used": field(as_bytes, "fb_memory_usage/used"),
        "utilization": field(_whole, "utilization/gpu_util"),
        "clock": field(_whole, "clocks/sm_clock"),
        "max_clock": field(_whole, "max_clocks/sm_clock"),
        "application_clock": field(_whole, "applications_clocks/graphics_clock"),
        "default_application_clock": field(_whole, "default_applications_clocks/graphics_clock"),
        "resting_or_capped": combine(events, lambda values: any(values.values()), "clock events"),
        "thermal_slowdown": clock_event(gpu, "sw_thermal_slowdown"),
        "thermal_seconds": microseconds.map(lambda count: count // 10**6),
        "memory_temperature": field(_whole, "temperature/memory_temp"),
        "max_memory_temperature": field(_whole, "temperature/gpu_temp_max_mem_threshold"),
        "pcie_current_generation": field(int, "pci/pci_gpu_link_info/pcie_gen/current_link_gen"),
        "pcie_replays": field(int, "pci/replay_counter"),
        "fabric_faults": combine(faults, lambda values: sorted(filter(values.get, values)), "the fabric's health"),
        "fabric_cluster_uuid": field(cluster_uuid, "fabric/clusterUuid"),
        "fabric_clique": field(int, "fabric/cliqueId"),
    }


def _number(text: str) -> float:
    """Without its unit."""
    return float(text.split()[0])


def _whole(text: str) -> int:
    return int(text.split()[0])


def _processes(gpu: ElementTree.Element) -> Fact:
    listing = gpu.find("processes")
    if listing is None or (listing.text or "").strip():  # "N/A"
        return unavailable("nvidia-smi does not list the processes", SOURCE)
    return known(listing.findall("process_info"), SOURCE).map(lambda found: list(map(_process, found)))


def _process(element: ElementTree.Element) -> GpuProcess:
    instance = [element.findtext(f"{kind}_instance_id", "") for kind in ("gpu", "compute")]
    return {
        "pid": int(element.findtext("pid", "")),
        "name": posixpath.basename(element.findtext("process_name", "").strip().partition(" ")[0]),
        "memory": read(element, ["used_memory"], as_bytes).data,
        "graphics": element.findtext("type") == "G",
        "instance": "/".join(instance) if instance[0].isdecimal() else None,
    }
