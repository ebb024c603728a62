"""The toolkit that a package other than torch is built with: by its name, an extra, a local version or its release."""

import re

from conformance.api import SharedParts, numeric
from conformance.api.lint import Package, Stack, is_decided

from .pins import has_no_ceiling, pinned_range
from .releases import admitted_rows
from .torch_builds import has_own_wheels
from .vendor_patterns import match_whole, toolkit_in


def wheel_stack(shared: SharedParts, package: Package, preinstalled: bool) -> Stack | None:
    """`preinstalled` says that the image may have the package, which pip then leaves alone."""
    if package.manager != "pip":
        return None
    extras = f"[{','.join(package.extras)}]" if package.extras else ""
    stack = Stack(package.name + extras + package.specifier, "wheel", None, None, package.line, package.conditional)
    local = (package.version or "").partition("+")[2]
    with_extras = [f"{package.name}[{extra}]" for extra in package.extras]
    for name in [*with_extras, f"{package.name}+{local}" if local else package.name]:
        if found := match_whole(shared, "wheels", name[:200]):
            return stack._replace(vendor=found.vendor, toolkit=toolkit_in(found.match))
    if local or (preinstalled and not package.version):
        return None
    for name in [*with_extras, package.name]:
        if found := match_whole(shared, "released_wheels", name[:200]):
            groups = found.match.groupdict()
            stack = stack._replace(vendor=found.vendor, implied=not groups.get("stated"))
            stack = _by_release(shared, stack, package, name if groups.get("whole") else package.name)
            if groups.get("optional") and stack.toolkit:
                return stack._replace(doubt=stack.doubt or "it is also installed to run on the CPU")
            return stack if stack.toolkit or not stack.implied else None
    return None


def _by_release(shared: SharedParts, stack: Stack, package: Package, key: str) -> Stack:
    tables = shared.table("wheel_toolkits").get(stack.vendor or "", {})
    rows, versions = tables.get(key), pinned_range(package) if is_decided(package.specifier) else None
    admitted = admitted_rows(rows, versions) if rows and versions else []
    if not admitted or not admitted[-1]["toolkit"]:
        return stack
    doubt = ""
    if has_own_wheels(package):
        doubt = "that is PyPI's build, and its index may have another"
    elif len(admitted) > 1 or (versions and has_no_ceiling(versions)):
        doubt = "it is not pinned, so a fresh install takes the newest release that it admits"
    elif re.match(r"\d", package.version or "") and numeric(package.version or "") > numeric(rows[-1]["last"]):
        doubt = "it is newer than this tool's table"
    return stack._replace(toolkit=admitted[-1]["toolkit"], doubt=doubt)
