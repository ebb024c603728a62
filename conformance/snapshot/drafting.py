"""Write a short profile that pins what a known-good target has. It knows a vendor only through `Vendor`."""

import os
from collections.abc import Iterator
from operator import methodcaller
from typing import Any, NamedTuple

from ..errors import TargetError
from ..plugins.context import Context
from ..plugins.packages import gpu_packages, other_toolkits
from ..plugins.registry import Registry
from ..plugins.vendor import DEFAULT_FRAMEWORK, Vendor
from ..probe import Fact
from ..probe.python_env import canonical_name
from ..profile.writing import toml_key, toml_value
from ..profile_loading.profiles import LoadedProfile, ProfileSpec
from ..report.wording import printable
from ..runner.judging import MISSHAPEN, misshapen
from ..versions import Ordering, VersionRange, numeric

# The layer for a target with no Python stack.
_NATIVE = "native"


class _ProfileLine(NamedTuple):
    section: str
    key: str
    value: Any
    comment: str = ""


class Draft(NamedTuple):
    origin: str
    parents: list[str]
    entries: list[_ProfileLine]

    def text(self) -> str:
        lines = [
            f"# Written by `conformance init` from {printable(self.origin)}.",
            "# Versions are pinned as found. Widen what may vary: "
            '"2" is any 2.x, and ">=2.1,<3" or ["2", "3"] work too.',
            f"extends = {toml_value(self.parents if len(self.parents) > 1 else self.parents[0])}",
            *_lines(self.entries),
        ]
        return "\n".join(lines) + "\n"


def draft(context: Context, base: LoadedProfile, registry: Registry, origin: str) -> Draft:
    """Raises `Undetermined` or `TargetError` if the target is too broken to describe."""
    try:
        return _draft(context, base, registry, origin)
    except MISSHAPEN as error:
        raise TargetError(f"{misshapen(error)}. If it is a snapshot, it may be damaged: take it again.") from error


def _draft(context: Context, base: LoadedProfile, registry: Registry, origin: str) -> Draft:
    vendor = context.vendor
    parents = [
        part.lower() if part.lower() in registry.profiles else os.path.abspath(part)
        for part in ProfileSpec(base.name).parts
    ]
    entries: list[_ProfileLine] = []
    if vendor:
        if _has_no_gpu_stack(context) and context.profile.has("python") and _NATIVE in registry.profiles:
            parents.append(_NATIVE)
        elif _has_no_framework(context):
            entries += _workloads_off(context, registry)
        if context.scope == "host":
            entries += _hardware(context, vendor)
        entries += _toolkit(context, vendor)
    if _NATIVE not in parents:
        entries += _python(context)
    if context.scope == "host" and (series := _series(context.facts["kernel.release"])):
        # A driver that comes with the kernel has no version of its own to pin.
        stands_in = vendor and not any(entry.section == "driver" for entry in entries)
        entries.append(_ProfileLine("kernel", "version", series if stands_in else f">={series}"))
    return Draft(origin, parents, entries)


def _has_no_gpu_stack(context: Context) -> bool:
    """A vendor's wheels alone are a stack: the toolkit and the libraries that are pinned are theirs."""
    return _has_no_framework(context) and not gpu_packages(context)


def _workloads_off(context: Context, registry: Registry) -> Iterator[_ProfileLine]:
    steps = registry.steps(context.profile.gpu.vendor)
    for name, settings in context.profile.smoke.workloads():
        runtime = getattr(steps.get(f"smoke.{name}"), "runtime", None)
        if runtime in context.shared.frameworks and not settings.optional and context.profile.has("python"):
            yield _ProfileLine("smoke", name, False, f"there is no {runtime}")


def _has_no_framework(context: Context) -> bool:
    """A snapshot that is older than a framework's plugin is drafted from the frameworks that it knew."""
    facts = [framework.installed(context) for framework in context.shared.frameworks.values()]
    recorded = [fact for fact in facts if not fact.is_unrecorded]
    return bool(recorded) and all(fact.is_absent for fact in recorded)


def _lines(entries: list[_ProfileLine]) -> Iterator[str]:
    section = ""
    for entry in sorted(entries, key=lambda entry: bool(entry.section)):
        if entry.section != section:
            section = entry.section
            yield from ("", f"[{section}]")
        comment = f"  # {entry.comment}" if entry.comment else ""
        yield f"{toml_key(entry.key)} = {toml_value(entry.value)}{comment}"


def _hardware(context: Context, vendor: Vendor) -> Iterator[_ProfileLine]:
    devices = context.devices
    if not devices:
        raise TargetError(f"it shows no {vendor.title} device")
    models = sorted({device.model.data for device in devices if device.model.is_known})
    if models:
        yield _ProfileLine("gpu", "model", models if len(models) > 1 else models[0], "whole words of the name")
    yield _ProfileLine("gpu", "count", context.gpu_count, 'exactly; ">=1" suits jobs that get a share of the machine')
    if all(device.memory.is_known for device in devices):
        # Rounded down after half of the check's 1% slack, so that a nominal 80 GiB is not written as 79.
        gibibytes = int(min(device.memory.value for device in devices) * 1.005 / 2**30)
        if gibibytes:
            yield _ProfileLine("gpu", "memory", f"{gibibytes} GiB", "at least, on each")
    archs = {device.arch.data for device in devices}
    if len(archs) == 1 and None not in archs and context.profile.arch.target is None:
        yield _ProfileLine("arch", "target", archs.pop(), "flags and binaries must cover it")
    if driver := _pin(vendor.driver_version(context), vendor.ordering):
        yield _ProfileLine("driver", "version", driver)


def _toolkit(context: Context, vendor: Vendor) -> Iterator[_ProfileLine]:
    toolkit = vendor.toolkit_version(context)
    if pinned := _pin(toolkit, vendor.ordering):
        others = [each for fact in other_toolkits(context, toolkit).values() if (each := _pin(fact, vendor.ordering))]
        yield _ProfileLine("toolkit", "version", [pinned, *others] if others else pinned, vendor.toolkit_name)
    elif toolkit.is_absent and context.profile.toolkit.version:
        yield _ProfileLine("", "toolkit", False, f"{vendor.toolkit_name} is not installed there")
    for name, read in vendor.libraries.items():
        if pinned := _pin(read(context), vendor.ordering):
            yield _ProfileLine("libs", name, pinned)


def _python(context: Context) -> Iterator[_ProfileLine]:
    if series := _series(context.facts["python.version"]):
        yield _ProfileLine("python", "version", series)
    wanted = [name for name, framework in context.shared.frameworks.items() if framework.is_wanted(context)]
    if context.vendor and wanted and wanted != [DEFAULT_FRAMEWORK]:
        yield _ProfileLine("python", "frameworks", wanted, "these must work on the GPU")
    packages = [name for name, package in gpu_packages(context).items() if package.top_level]
    for framework in context.shared.frameworks.values():
        packages += framework.packages
        if backend := framework.backend(context.vendor):
            packages += backend.imports
    # A parent's spelling of a name is kept, so that the pin replaces its requirement.
    names = {canonical_name(name): name for name in (*packages, *context.profile.python.packages)}
    for canonical, name in names.items():
        if pinned := _pin(context.facts["python.packages"].map(methodcaller("get", canonical)), numeric):
            yield _ProfileLine("python.packages", name, pinned)


def _pin(fact: Fact, ordering: Ordering) -> str | None:
    """The version as a range that admits it, without the suffixes that comparisons ignore."""
    if not fact.is_known:
        return None
    version = str(fact.value)
    try:
        if ordering(version) == numeric(version):
            version = ".".join(version.split(".")[: len(numeric(version))]).partition("+")[0].partition("-")[0]
        return version if VersionRange.parse(version).admits(str(fact.value), ordering) else None
    except ValueError:
        return None


def _series(fact: Fact) -> str | None:
    series = fact.map(lambda version: ".".join(map(str, numeric(version)[:2])))
    return str(series.value) if series.is_known else None
