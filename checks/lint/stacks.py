"""The GPU software that a unit's images and packages bring with them."""

import re

from conformance.api import SharedParts
from conformance.api.lint import ARM, Package, Stack, Unit, stack_finder

from .images import image_stack
from .torch_builds import torch_stacks, with_archs
from .vendor_patterns import CPU, match_whole, toolkit_in, vendor_of
from .wheels import wheel_stack


@stack_finder
def find_stacks(unit: Unit, shared: SharedParts) -> list[Stack]:
    found = [stack for image in unit.images if (stack := image_stack(shared, image))]
    preinstalled = any(stack.has_framework for stack in found)
    cpu_only = any(each.name == "cpuonly" and each.manager == "conda" for each in unit.packages)
    torch_dependencies = []
    for package in unit.packages:
        if package.manager == "conda" and package.name in ("pytorch", "pytorch-cpu"):
            is_cpu = package.name == "pytorch-cpu" or (cpu_only and not package.sources)
            found += torch_stacks(shared, package._replace(sources=(CPU,)) if is_cpu else package, unit.machine)
        elif package.name == "torch":
            # pip leaves the image's own torch alone, unless it is asked for another.
            if package.version or package.sources or not preinstalled:
                found += torch_stacks(shared, package, unit.machine)
        elif stack := _toolkit_stack(shared, package) or _compat_stack(shared, package):
            found.append(stack)
            if vendor_of(shared, "pip_toolkits", package.name):
                torch_dependencies.append(stack)
        elif stack := wheel_stack(shared, package, preinstalled):
            found.append(stack)
    # A toolkit's wheel says nothing more than the torch that depends on it.
    if any(stack.kind == "framework" and stack.toolkit and not stack.doubt for stack in found):
        found = [stack for stack in found if stack not in torch_dependencies]
    # Where the file picks torch's build, what PyPI would have brought with another package is not what it gets.
    if any(stack.kind == "framework" and stack.vendor and not stack.doubt for stack in found):
        found = [stack for stack in found if not (stack.kind == "wheel" and stack.implied)]
    # The table of torch's own code is for x86-64.
    return found if unit.machine == ARM else [with_archs(shared, stack) for stack in found]


def _toolkit_stack(shared: SharedParts, package: Package) -> Stack | None:
    found = match_whole(shared, f"{package.manager}_toolkits", package.name)
    if found is None:
        return None
    version = toolkit_in(found.match)
    if version is None and (series := re.match(r"\d{1,2}(?:\.\d{1,2})?(?!\d)", package.version or "")):
        version = series[0]
    what = f"{package.name}/{package.version}" if package.manager == "module" else package.name + package.specifier
    return Stack(what, "toolkit", found.vendor, version, package.line, package.conditional)


def _compat_stack(shared: SharedParts, package: Package) -> Stack | None:
    found = match_whole(shared, "compat_packages", package.name)
    if found is None:
        return None
    version = toolkit_in(found.match)
    return Stack(package.name, "compat", found.vendor, version, package.line, package.conditional, has_compat=True)
