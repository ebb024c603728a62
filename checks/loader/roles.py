"""Whether a file that would not load matters, where no table says: worked out from what is installed."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING, Callable, Sequence

from conformance.probe.native.needs import ALWAYS, GUARDED, Needs

from .library_table import LibraryTable
from .packages import PackageLibraries

if TYPE_CHECKING:
    from .shapes import PythonFileLoad, Role

_EXTENSION = re.compile(r"\.(?:abi3|cpython-[^/]*)\.so$")
# What tells the builds of one module apart: a version, and the word before it.
_VERSION = re.compile(r"(?:[-_][a-z]+)?\d+")


def settle_roles(
    loads: Sequence[PythonFileLoad], packages: PackageLibraries, table: LibraryTable, uses_gpu: Callable[[str], bool]
) -> None:
    needs = packages.needs
    by_distribution: dict[str, list[PythonFileLoad]] = {}
    for load in loads:
        by_distribution.setdefault(load["distribution"], []).append(load)
    for name, files in by_distribution.items():
        if not any(file["faults"] for file in files):
            continue
        # The driver comes from the host, so the lack of it says nothing of a file.
        sound = [file for file in files if all(map(table.is_drivers, file["faults"]))]
        builds = {_without_versions(file["path"]) for file in sound}
        for file in (file for file in files if file["faults"] and not file["role"]):
            if file in sound:
                if _needs_rest_of_driver(file, table) and needs.dependents(name):
                    file["role"] = "optional"
            elif _without_versions(file["path"]) in builds:
                file["role"] = "optional"
            elif not needs.is_needed(name):
                file["role"], file["brought_by"] = "optional", needs.dependents(name)[0]
            elif uses_gpu(name) and not _may_be_preloaded(file, packages, table):
                file["role"] = _role_by_imports(file, needs, has_sound_files=bool(sound))


def _may_be_preloaded(file: PythonFileLoad, packages: PackageLibraries, table: LibraryTable) -> bool:
    """All that it lacks is in some wheel, from which its own code may load it by path."""
    faults = [fault for fault in file["faults"] if not table.is_drivers(fault)]
    return all(fault["kind"] == "library" and packages.has_copy(fault["name"]) for fault in faults)


def _needs_rest_of_driver(file: PythonFileLoad, table: LibraryTable) -> bool:
    """Such as its video decoder, which a container gets only on request."""
    names = [fault["name"] for fault in file["faults"] if fault["kind"] == "library"]
    return any(name not in driver.judged for name in names if (driver := table.driver(name)))


def _role_by_imports(file: PythonFileLoad, needs: Needs, has_sound_files: bool) -> Role:
    name, path = file["distribution"], file["path"]
    use = needs.use_of_file(name, path)
    if use == ALWAYS:
        return "needed"
    if use == GUARDED or has_sound_files:
        return ""
    # None of its compiled code loads.
    is_loaded = _EXTENSION.search(path) or needs.mentions(name, posixpath.basename(path))
    return "needed" if is_loaded else ""


def _without_versions(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(re.sub(r"\d+", "", folder), _VERSION.sub("", name.partition(".")[0]))
