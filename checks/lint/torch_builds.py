"""Which build of torch a pin and its indexes install."""

import re
from collections.abc import Iterator

from conformance.api import SharedParts, VersionRange
from conformance.api.lint import ARM, Package, Stack, is_decided

from .pins import has_no_ceiling, pinned_range
from .releases import admitted_rows
from .vendor_patterns import CPU, match_part, match_whole, rows_of, toolkit_in, vendor_of

_NOT_PINNED = "it is not pinned, so a fresh install takes the newest torch that it admits"


def torch_stacks(shared: SharedParts, package: Package, machine: str) -> Iterator[Stack]:
    version, _, local = (package.version or "").partition("+")
    stack = Stack(
        package.name + package.specifier, "framework", None, None, package.line, package.conditional, version or None
    )
    if archs := [found.match["arch"] for each in package.extras if (found := match_whole(shared, "arch_extras", each))]:
        stack = stack._replace(
            archs=tuple(archs), what=f"{package.name}[{','.join(package.extras)}]{package.specifier}"
        )
    if package.manager == "conda":
        if found := match_part(shared, "conda_builds", "".join(package.sources)):
            yield _built(shared, stack, found.match[0])
        return
    in_indexes = (_build_in_index(shared, source) for source in package.sources)
    builds = [local] if local else list(dict.fromkeys(filter(None, in_indexes)))
    if len(builds) == 1:
        yield _built(shared, stack if local else stack._replace(what=f"{stack.what} ({builds[0]})"), builds[0])
        if package.also_default and not package.version and machine != ARM:
            doubt = "pip prefers PyPI's torch to an older one in an extra index"
            yield _from_pypi(shared, stack, package)._replace(doubt=doubt)
    elif builds or not is_decided("".join([package.specifier, *package.sources])) or has_own_wheels(package):
        yield stack
    elif machine == ARM:
        yield _from_pypi_on_arm(shared, stack, package)
    else:
        yield _from_pypi(shared, stack, package)


def with_archs(shared: SharedParts, stack: Stack) -> Stack:
    """Adds what its build of torch has code for, if the vendor's table has that build."""
    if not (stack.vendor and stack.framework_version and stack.toolkit):
        return stack
    for row in shared.table("torch_wheels").get(stack.vendor, {}).get("builds", ()):
        if _admits(row["torch"], stack.framework_version) and _admits(row["toolkit"], stack.toolkit):
            return stack._replace(archs=tuple(row["archs"]))
    return stack


def _admits(versions: str, version: str) -> bool:
    return VersionRange.parse(versions).admits(version)


def has_own_wheels(package: Package) -> bool:
    """Any other index is taken for a mirror of PyPI."""
    return any(not re.search(r"pypi|/simple/?$|pythonhosted", source) for source in package.sources)


def _build_in_index(shared: SharedParts, source: str) -> str | None:
    """In a vendor's own index, in torch's on any mirror, or in uv's name for one."""
    if found := match_part(shared, "indexes", source):
        return f"{rows_of(shared, found.vendor)['index_build']}{toolkit_in(found.match) or ''}"
    return next((folder for folder in source.split("/") if vendor_of(shared, "index_folders", folder)), None)


def _built(shared: SharedParts, stack: Stack, build: str) -> Stack:
    found = match_whole(shared, "builds", build)
    return stack._replace(vendor=found.vendor, toolkit=toolkit_in(found.match)) if found else stack


def _from_pypi(shared: SharedParts, stack: Stack, package: Package) -> Stack:
    """The newest release that the specifier admits."""
    wanted = pinned_range(package)
    if wanted is None:
        return stack
    for vendor, wheels in shared.table("torch_wheels").items():
        toolkits = wheels.get("default", {})
        if admitted := [series for series in toolkits if wanted.overlaps(VersionRange.parse(series))]:
            is_open = has_no_ceiling(wanted) or len({toolkits[series] for series in admitted}) > 1
            return stack._replace(
                what=f"{stack.what} (from PyPI)",
                vendor=vendor,
                toolkit=toolkits[admitted[-1]],
                framework_version=stack.framework_version or admitted[-1],
                implied=True,
                doubt=_NOT_PINNED if is_open else "",
            )
    return stack


def _from_pypi_on_arm(shared: SharedParts, stack: Stack, package: Package) -> Stack:
    wanted = pinned_range(package)
    for vendor, tables in shared.table("wheel_toolkits").items():
        rows = tables.get(f"torch {ARM}")
        if rows and wanted and (admitted := admitted_rows(rows, wanted)):
            toolkit, is_open = admitted[-1]["toolkit"] or None, len(admitted) > 1 or has_no_ceiling(wanted)
            return stack._replace(
                what=f"{stack.what} (from PyPI, for {ARM})",
                vendor=vendor if toolkit else CPU,
                toolkit=toolkit,
                implied=True,
                doubt=_NOT_PINNED if is_open else "",
            )
    return stack
