"""Load a Python environment's native files the way `import` would: torch first, then each of the others."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from functools import cached_property, partial
from typing import TYPE_CHECKING, Iterator

from conformance.probe import PythonEnv, package_constants
from conformance.probe.native.linker import Load, Process, start_process
from conformance.probe.native.shared_objects import SharedObject, System
from conformance.probe.native.shares import in_shares

from .families import family_members, open_with_parts
from .faults import FaultFinder
from .library_table import LibraryTable, Opener, Patterns
from .openers import Opening
from .packages import PackageFile, PackageLibraries
from .roles import settle_roles

if TYPE_CHECKING:
    from .shapes import Fault, FileLoad, PythonFileLoad, Role, TorchPreloads

_TAGGED = re.compile(r"\.(?:cpython|pypy)-?(\d+)\w*-[^/]*\.so$")
_VENDORED = re.compile(r"(?:\.libs|/\.dylibs)/")
_PRELOADING_CHARACTERS = 20_000


class PythonImports:
    def __init__(self, system: System, table: LibraryTable, python: PythonEnv) -> None:
        self._system, self._table, self._python = system, table, python
        self.packages = PackageLibraries(system.host, python, table)
        self._finder = FaultFinder(system, table, self.packages.owner)
        self._bare, _ = start_process(system, python.executable)

    def load_all(self) -> list[PythonFileLoad]:
        core = self._table.core(package_constants(self._system.host, "torch/version.py").data or {})
        _, torch_report = self._torch
        loads = [_in_python(torch_report, "torch", "core")] if torch_report else []
        loads += filter(None, in_shares(partial(self._load_file, core), list(self.packages.files.values())))
        settle_roles(loads, self.packages, self._table, self._uses_gpu)
        return loads

    def _load_file(self, core: Patterns, file: PackageFile) -> PythonFileLoad | None:
        opener = self._table.opener(file.relative)
        shared = self._system.read(file.path) if opener else self._entry_point(file, core)
        if opener and shared and shared.machine in (None, self._bare.machine):
            return self._load_opener(file, opener)
        if shared and shared not in self._torch[0].loaded:
            report = self.load(file.path, shared, file.distribution)
            return _in_python(report, file.distribution, self._role(file, core))
        return None

    def load(self, path: str, shared: SharedObject, distribution: str, thorough: bool = False) -> FileLoad:
        if shared.machine not in (None, self._bare.machine):
            fault: Fault = {"kind": "damaged", "file": path, "via": "", "detail": "it was built for another processor"}
            return {"path": path, "faults": [fault], "libraries": []}
        needs_torch = any(name in self._table.torch for name in shared.needed)
        if not (needs_torch or distribution == "torch"):
            report = self._load(self._bare.fork(), path, distribution, thorough)
            is_plain = not (report["faults"] or report["libraries"])
            if is_plain or "torch" not in self.packages.requirements(distribution):
                return report
        return self._load(self._torch[0].fork(), path, distribution, thorough)

    def _load_opener(self, file: PackageFile, opener: Opener) -> PythonFileLoad:
        opening, process = Opening(opener, file.path, self.packages, self._table), self._bare.fork()
        loads, missing = opening.load(process)
        report = self._report(process, file.path, loads, file.distribution, False)
        report["faults"] += self._advised(missing, file.distribution)
        for member in report["libraries"]:
            if floor := opening.floor(member["name"]):
                member["floor"] = floor
        load = _in_python(report, file.distribution, "optional" if opening.is_optional else "core")
        load["loses"], load["framework"] = opener.row.get("loses", ""), opener.row.get("framework", "")
        return load

    def _load(self, process: Process, path: str, distribution: str, thorough: bool) -> FileLoad:
        supplied, shared = partial(self.packages.supplied, distribution), self._system.read(path)
        loads = []
        if shared and self.packages.uses_finder(distribution):  # which tries the wheels before the system
            for wheel in filter(None, (supplied(name) for name in shared.needed if self._table.family(name))):
                loads += open_with_parts(process, wheel, self._table, supplied) if self.packages.owner(wheel) else []
        loads += open_with_parts(process, path, self._table, supplied)
        return self._report(process, path, loads, distribution, thorough)

    def _report(self, process: Process, path: str, loads: list[Load], owner: str, thorough: bool) -> FileLoad:
        shared = self._system.read(path)
        root = process.loaded.get(shared) if shared and thorough else None
        faults = [fault for load in loads for fault in self._finder.faults(load, root, self._lenders)]
        added = [loaded for load in loads for loaded in load.added]
        libraries = family_members(process, added, self._table, self.packages, owner)
        return {"path": path, "faults": self._advised(faults, owner), "libraries": libraries}

    def _advised(self, faults: list[Fault], distribution: str) -> list[Fault]:
        """Adds what the wheels tell of each library of a vendor's that is missing."""
        for fault in faults:
            if fault["kind"] == "library" and (family := self._table.family(fault["name"])):
                for each in self.packages.asked_for(distribution):
                    if fnmatch.fnmatchcase(each.name, family.wheel):
                        fault["wheel"] = each.name + each.versions
                copy = self.packages.supplied(distribution, fault["name"])
                if copy and self._system.host.is_file(copy):
                    fault["off_path"] = copy
                if instead := self.packages.namesake(fault["name"]):
                    fault["instead"] = instead
        return faults

    def _uses_gpu(self, distribution: str) -> bool:
        """It is built on torch or on a vendor's libraries."""
        if any(name == "torch" or name in self._table.suppliers for name in self.packages.requirements(distribution)):
            return True
        own = (
            self._system.read(file.path) for file in self.packages.files.values() if file.distribution == distribution
        )
        return any(self._links_gpu(shared) for shared in own if shared)

    def _links_gpu(self, shared: SharedObject) -> bool:
        table = self._table
        return any(each in table.torch or table.family(each) or table.driver(each) for each in shared.needed)

    def _role(self, file: PackageFile, core: Patterns) -> Role:
        if file.relative in core:
            return "core"
        return "optional" if file.relative in self._table.optional else ""

    def _entry_point(self, file: PackageFile, core: Patterns) -> SharedObject | None:
        """Files that Python code loads. The rest are judged if and where one of these needs them."""
        name = posixpath.basename(file.path)
        if not name.endswith(".so") or file.distribution in self._table.suppliers or _VENDORED.search(file.relative):
            return None
        tag = _TAGGED.search(name)
        if tag and tag[1] != "".join(self._python.version.split(".")[:2]):
            return None
        shared = self._system.read(file.path)
        if shared is None or file.relative in core:
            return shared
        if shared.machine not in (None, self._bare.machine):
            return None  # some wheels carry a helper for each platform
        if tag or name.endswith(".abi3.so"):
            return shared
        if not name.startswith("lib"):
            return shared if shared.loadable else None
        return shared if self._links_gpu(shared) and not self._table.family(name) else None

    @cached_property
    def _lenders(self) -> list[str]:
        """Libraries that some package may load globally. torch's and the vendors' are linked by what uses them."""
        names = {path: posixpath.basename(path) for path in self.packages.files}
        table = self._table
        return [
            path
            for path, name in names.items()
            if name.startswith("lib") and name not in table.torch and not table.family(name)
        ]

    @cached_property
    def _torch(self) -> tuple[Process, FileLoad | None]:
        """The process after `import torch`, and the report on that import."""
        process, folder = self._bare.fork(), self._python.find("torch")
        if folder is None:
            return process, None
        names = self._system.host.list(folder).data or []
        module = next((f"{folder}/{name}" for name in names if fnmatch.fnmatchcase(name, "_C.*so")), None)
        shared = self._system.read(module) if module else None
        if module is None or shared is None or shared.machine not in (None, process.machine):
            return process, None
        supplied = partial(self.packages.supplied, "torch")
        first = process.open(f"{folder}/lib/libtorch_global_deps.so", is_global=True, fallback=supplied)
        preloaded = [path for rule in self._table.torch_preloads for path in self._preloaded_by_torch(folder, rule)]
        early = [process.open(path, fallback=supplied) for path in preloaded]
        main, *parts = open_with_parts(process, module, self._table, supplied)
        # torch ignores a preload that fails, so one counts only if torch then needs it.
        needed = [loaded for load in early if load for loaded in load.added if loaded in main.scope]
        loads = [load for load in (first, Load(main.scope, needed + main.added), *parts) if load]
        return process, self._report(process, module, loads, "torch", False)

    def _preloaded_by_torch(self, folder: str, rule: TorchPreloads) -> Iterator[str]:
        """What torch/__init__.py loads from a vendor's wheels by path. Each release differs, so its text is read."""
        text = self._system.host.read(f"{folder}/__init__.py").data or ""
        start = text.find(rule["start"])
        if start < 0:
            return
        text = text[start : start + _PRELOADING_CHARACTERS]
        pattern = rule["library"]
        if not re.search(rule["loads_all"], text, re.M):
            pattern = rule["loads_one"] + pattern
        wheels = [file for file in self.packages.files.values() if file.relative.startswith(rule["folder"])]
        for stem in re.findall(pattern, text):
            copies = [file for file in wheels if posixpath.basename(file.path).startswith(stem)]
            copies = [file for file in copies if self.packages.relies_on("torch", file.distribution)] or copies
            yield from (file.path for file in copies[:1])


def _in_python(load: FileLoad, distribution: str, role: Role) -> PythonFileLoad:
    path, faults, libraries = load["path"], load["faults"], load["libraries"]
    return {"path": path, "faults": faults, "libraries": libraries, "distribution": distribution, "role": role}
