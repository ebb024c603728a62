"""What a plugin tells the engine about a maker of accelerators. The vendor-neutral checks work from this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..facts import Facts
from ..probe import Fact, Finding
from ..profile.layers import KeyPath
from ..profile.model import Profile
from ..versions import Ordering, VersionRange, numeric
from .flags import ArchFlags
from .framework import Backend, Framework
from .gpu_code import GpuCode
from .hardware import DeviceFact, Ecc, Links, Pcie, Power, Usage

if TYPE_CHECKING:
    from .context import Context

# A key in a profile, and what is wrong with it.
Problem: TypeAlias = tuple[KeyPath, str]


# The framework that `Vendor.torch` speaks of, and the runtime of a workload that names none.
DEFAULT_FRAMEWORK = "torch"


class Device(NamedTuple):
    """One GPU as a process would get it: a whole card, or a share of one."""

    label: str  # "GPU 0"; the subject of findings about it
    model: Fact
    memory: Fact  # bytes
    arch: Fact  # as `Vendor.parse_arch` spells it
    pin: Mapping[str, str]  # variables that leave a workload this device alone
    key: str = ""  # the vendor's own handle, such as the prefix of its facts
    bus_id: str = ""  # "0000:19:00.0"
    partitioned: bool = False

    @property
    def card(self) -> str:
        """The same for all the shares of one card."""
        return self.bus_id or self.key or self.label


class Runtime(NamedTuple):
    """A toolkit's runtime, which a driver must be able to run."""

    toolkit: str  # its version
    what: str  # for a message: "the SDK 2.1 of acme/sdk:2.1"
    # How a fix begins that ends in "with" and an older toolkit.
    remedy: str = "use a torch or toolkit built"
    # The version of the framework whose wheel brings it.
    framework_version: str | None = None
    # The toolkit whose forward-compatibility package a file says is installed beside it.
    compat: str | None = None


class Detection(NamedTuple):
    profile: str
    reason: str


class TorchBackend(NamedTuple):
    """A `Backend` with the settings that the built-in workloads read."""

    device: str = "cpu"  # both the device type and the module under `torch`
    graph: str | None = None  # the graph class in that module
    collective: str = "gloo"
    imports: tuple[str, ...] = ()  # imported after torch
    build: str | None = None  # the name in torch/version.py that a fitting build sets: "cuda", "hip"
    install: str = "pip install torch"
    no_graphs_under: tuple[tuple[str, str], ...] = ()  # variables and values under which it refuses to capture
    requires: tuple[str, ...] = ()  # as `Backend.requires`
    no_graphs_on: tuple[str, ...] = ()  # architectures that cannot capture, and are not asked to

    def as_backend(self) -> Backend:
        return Backend(self.imports, self.build, self.install, self.requires, self._asdict())


class Compiler(NamedTuple):
    """What builds torch's extensions, which `toolkit.torch` holds against torch's own toolkit."""

    title: str  # in a sentence
    home: str  # the variable that chooses it
    version: Callable[["Context"], Fact | None]  # None where the check does not apply
    # The version of the toolkit that torch was built with. None for a torch that was built without it.
    of_torch: Callable[["Context"], str | None]


# Patterns for a file that holds a number, of which the first that answers counts, and what to multiply it by.
Gauge: TypeAlias = tuple[list[str], float]


class Sensors(NamedTuple):
    """Files on the target that show a device's state, for the general `smoke.perf` and `smoke.burn`."""

    power_w: Gauge = ([], 1)
    temperature_c: Gauge = ([], 1)
    clock_mhz: Gauge = ([], 1)
    used_per_cent: Gauge = ([], 1)
    # By name, patterns for files whose numbers add up to a count of errors.
    counters: Mapping[str, list[str]] = {}


@dataclass(frozen=True)
class Vendor:
    name: str  # as in `gpu.vendor`
    title: str
    toolkit_name: str
    # The profile for a machine with this vendor's hardware, even under a broken driver. None if it has none.
    detect: Callable[[Facts], Detection | None]
    # The devices to judge: those visible to the process, or all under `gpu.whole_node`.
    devices: Callable[["Context"], list[Device]]
    driver_version: Callable[["Context"], Fact]
    toolkit_version: Callable[["Context"], Fact]
    # The one spelling of an `arch.target`. Raises ValueError on text that is none.
    parse_arch: Callable[[str], str]
    torch: TorchBackend
    # Versions by the names that `[libs]` may use.
    libraries: Mapping[str, Callable[["Context"], Fact]] = field(default_factory=dict)
    ordering: Ordering = numeric
    # Contradictions in a profile that only the vendor can see.
    validate: Callable[[Profile], Iterable[Problem]] = lambda profile: ()
    # Whether an entry of the fact `machine.pci` is one of its accelerators. It takes a `PciDevice`, or any mapping.
    owns: Callable[[Any], bool] = lambda pci_device: False
    # What should be the same on every device of one model in a fleet, by its name in a report: {"VBIOS": fact}.
    traits: Callable[["Context", Device], Mapping[str, Fact]] = lambda context, device: {}
    # The least that a healthy device of this variant reaches: matmul_tflops, memory_gbps, host_copy_gbps.
    marks: Callable[["Context", Device], Mapping[str, float]] = lambda context, device: {}
    # `gpu.count` counts whole cards, however they are partitioned, and not the devices that a process gets.
    counts_cards: bool = False
    # Its `device_target` in MindSpore.
    mindspore_target: str = "GPU"
    # Matches a workload's error when the device is merely taken.
    busy: str = "out of memory"
    # `Context.target_archs`, for a vendor whose variables change what a process sees. It is given `arch.target`, or
    # None where that is not in force.
    archs_as_run: Callable[["Context", str | None], list[str]] | None = None
    # What `gpu.ecc`, `gpu.pcie` and `gpu.links` judge. Without one, a profile that declares its key gets an error.
    ecc: Ecc | None = None
    pcie: Pcie | None = None
    links: Links | None = None
    # A TOML file of its driver's and toolkit's libraries. With one, libs.resolve and libs.shadowed judge its profiles.
    library_table: Path | None = None
    # What libs.resolve says first, of libraries that its stack opens by name, so that no file lists them as needed.
    judge_libraries: Callable[["Context"], Iterable[Finding]] = lambda context: ()
    # A library of this name is no file's fault if it is missing: that is reported above, or a job's start supplies it.
    accounts_for: Callable[["Context", str], bool] = lambda context, library: False
    # Whether a version of its toolkit builds for an architecture, in any spelling. `toolkit.arch` and lint ask it.
    judge_toolkit: Callable[[str, str], Finding] | None = None
    # Whether these drivers can run a runtime. Lint asks it, as the vendor's own `driver.supports` should.
    judge_driver: Callable[["Context", VersionRange, Runtime], Finding] | None = None
    # The toolkit that `toolkit.arch` judges, where `toolkit_version` may be of a runtime that builds nothing.
    installed_toolkit: Callable[["Context"], Fact] | None = None
    compiler: Compiler | None = None
    # Its arch flags. It is a function, so that their tables load only in the runs that need them.
    flags: Callable[[], ArchFlags] | None = None
    # How frameworks run on its devices, by their names. `torch` above is a spelling of one entry.
    frameworks: Mapping[str, Backend] = field(default_factory=dict)
    # How its compiled code is read and judged. With this, its profiles have arch.binaries.
    code: GpuCode | None = None
    # What `gpu.power`, `gpu.idle` and `gpu.vbios` judge.
    power: Power | None = None
    usage: Usage | None = None
    # Whether a device admits several processes at once. Workloads share one that does, and that has memory free.
    admits_several: Callable[["Context", Device], bool] = lambda context, device: True
    vbios: DeviceFact | None = None
    # Why a process could use only one of the devices, however many it is given. None where it can use them all.
    one_at_a_time: Callable[["Context"], str | None] = lambda context: None
    # A module that is a rank of `smoke.cluster` with its collective library alone, for hosts with no Python stack.
    bare_rank: str | None = None
    # What `network.gpudirect` adds for it, such as the state of a fabric between hosts that is the vendor's own.
    network_rules: Callable[["Context"], Iterable[Finding]] = lambda context: ()
    # `Framework.loaded_toolkit`, where a framework may load another toolkit than `toolkit_version`.
    framework_toolkit: Callable[["Context", Framework], Fact] | None = None
    sensors: Callable[["Context", Device], Sensors] = lambda context, device: Sensors()
    # A pattern for the whole names of the resources under which Kubernetes' device plugins advertise its GPUs.
    kubernetes_resources: str = ""
    # A pattern for the whole of the `--driver` values that are its driver's, and how to write one, for an error.
    driver_pattern: str = ".+"
    driver_hint: str = ""

    def backend(self, framework: str) -> Backend | None:
        return {DEFAULT_FRAMEWORK: self.torch.as_backend(), **self.frameworks}.get(framework)
