"""What the three sources of GPU facts have in common."""

from __future__ import annotations

from typing import Dict, List, NamedTuple, TypedDict

from conformance.probe import Fact

# One card's facts. Whatever a source leaves out is recorded as unavailable.
CardFacts = Dict[str, Fact]

FIELDS = (
    "name",
    "uuid",
    "bus_id",  # "0000:19:00.0"
    "device_id",  # "2330"
    "minor",  # the N of /dev/nvidiaN
    "vbios",
    "memory",  # bytes
    "arch",  # 90
    "lost",
    "vgpu",
    "mig",
    "slices",  # a list of MigSlice
    "ecc",
    "uncorrectable",  # ECC errors since the driver started
    "remap_pending",
    "remap_failed",
    "retirement_pending",
    "sram_worn",
    "slowdown",  # the reasons why the hardware is holding its clocks down, or ""
    "recovery",  # the action that the driver asks for, or ""
    "pcie_width",
    "pcie_max_width",
    "pcie_generation",  # the best that card and slot share; an idle card drops below it
    "links",  # active NVLinks
    "fabric",  # "ready", or what is wrong
    "fabric_faults",  # a list of the keys of FABRIC_FAULTS
    "fabric_cluster_uuid",  # of the NVLink domain that spans machines; absent where there is none
    "fabric_clique",  # its partition
    "unrepairable",
    "channel_repair_pending",
    "tpc_repair_pending",
    "retired_pages",
    "remapped_uncorrectable",  # rows
    "inforom_corrupt",
    "power_limit",  # watts, as enforced
    "default_power_limit",
    "persistence",
    "compute_mode",  # "default", "exclusive_process" or "prohibited"
    "processes",  # a list of GpuProcess
    "memory_used",  # bytes, without what the driver reserves
    "utilization",  # per cent
    "clock",  # of the SMs, in MHz
    "max_clock",
    "application_clock",
    "default_application_clock",
    "resting_or_capped",  # it is idle or at its power limit, either of which lowers a healthy card's clock
    "thermal_slowdown",  # the driver is holding its clocks down
    "thermal_seconds",  # spent in thermal slowdown since the driver started
    "memory_temperature",  # degrees Celsius
    "max_memory_temperature",
    "pcie_current_generation",
    "pcie_replays",
    "link_speed",  # of an NVLink, in MB/s
    "link_errors",  # CRC errors, replays and recoveries on all NVLinks
)

# Those that change by themselves, or that name one card or rack.
VOLATILE = (
    "uuid",
    "minor",
    "slices.*.used",
    "fabric_cluster_uuid",
    "fabric_clique",
    "processes",
    "memory_used",
    "utilization",
    "clock",
    "resting_or_capped",
    "thermal_seconds",
    "memory_temperature",
    "pcie_current_generation",
    "pcie_replays",
    "link_errors",
)

FABRIC_FAULTS = {
    "unhealthy": "it is unhealthy",
    "limited": "its capacity is limited",
    "bandwidth": "its bandwidth is degraded",
    "route": "a route is unhealthy",
    "configuration": "it is configured wrongly",
    "route_recovery": "a route is being recovered",
    "timeout_recovery": "it is recovering from an access timeout",
}


class MigSlice(TypedDict):
    uuid: str
    memory: int  # bytes
    instance: str  # the GPU instance and the compute instance: "7/0"
    used: int  # bytes


class Inventory(NamedTuple):
    driver: Fact
    cards: List[CardFacts]
    source: str


class Refusal(Exception):
    """A source is installed, and would not answer."""

    def __init__(self, message: str, not_loaded: bool) -> None:
        super().__init__(message)
        # It found no driver to ask, as on a machine that has the libraries and no GPU.
        self.not_loaded = not_loaded


def bus_id(text: str) -> str:
    """As sysfs spells it. NVIDIA's tools print eight digits for the domain, and capitals."""
    domain, _, rest = text.strip().lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"


def cluster_uuid(text: str) -> str | None:
    """All zeros stand for none."""
    return text.lower() if text.strip("0-") else None
