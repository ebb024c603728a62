"""The GPU code in files, whatever their format. Each vendor's reader finds its own."""

from __future__ import annotations

import re
from functools import partial
from importlib import import_module
from struct import Struct
from typing import Any, Dict, Iterable, Iterator, cast

from conformance.probe import Host, Request
from conformance.probe.native.code_reader import CodeReader, ScannedFile
from conformance.probe.native.elf import ET_REL, Elf
from conformance.probe.native.elf import MAGIC as ELF_MAGIC
from conformance.probe.native.region import CorruptBinary, Region, mapped
from conformance.probe.native.shares import in_shares
from conformance.probe.native.unpack import CannotUnpack

_ARCHIVE_MAGIC, _THIN_ARCHIVE_MAGIC = b"!<arch>\n", b"!<thin>\n"
_MEMBER_HEADER = Struct("16s32x10s2s")
_LIBRARY_NAME = re.compile(r"\.so(?:\.[\d.]+)?$")


class CodeScanner:
    """It has the readers of all installed vendors, so that code for another's GPUs is recognised."""

    def __init__(self, host: Host, request: Request) -> None:
        self._host = host
        self.readers: dict[str, CodeReader] = {
            each["vendor"]: import_module(each["module"]).Reader(host, each["settings"]) for each in request["readers"]
        }
        # The ELF machines of bare GPU code, and whose each is.
        self.machines = {machine: vendor for vendor, reader in self.readers.items() for machine in reader.machines}
        self._scanned: dict[str, ScannedFile] = {}

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Many files are read sooner together than one by one."""
        wanted = [path for path in paths if path not in self._scanned and not self._maker(path)]
        self._scanned.update(zip(wanted, in_shares(partial(self._scan, with_code=True), wanted)))

    def notable(self, paths: Iterable[str], package: str = "") -> list[ScannedFile]:
        """The files that have GPU code or cannot be read, each once."""
        files = (self.file(path, package) for path in paths if self._host.is_file(path))
        return list({file.get("real", file["path"]): file for file in files if is_notable(file)}.values())

    def file(self, path: str, package: str = "", thorough: bool = False) -> ScannedFile:
        """A vendor's own libraries are large and go by their release. `thorough` reads them, to see they are sound."""
        maker = self._maker(path)
        release = self.readers[maker].release(path, package) if maker else None
        if release and not thorough:
            file = self._scan(path, with_code=False)
        else:
            if path not in self._scanned:
                self._scanned[path] = self._scan(path, with_code=True)
            file = self._scanned[path].copy()
        if maker and (release or is_notable(file)):
            file["maker"], file["release"] = maker, release
        if is_notable(file) and (real := self._host.resolve(path)) != path:
            file["real"] = real
        return file

    def is_tool(self, path: str) -> bool:
        return any(reader.is_tool(path) for reader in self.readers.values()) and not self._maker(path)

    def had_gpu_code(self, path: str) -> bool:
        """A guess, for a file that cannot be parsed."""
        try:
            with mapped(self._host.open(path)) as data:
                start = data.part(0, min(data.size, 2**26), "its start")
                return any(start.find(trace) >= 0 for reader in self.readers.values() for trace in reader.traces)
        except OSError:
            return False

    def _maker(self, path: str) -> str | None:
        return next((vendor for vendor, reader in self.readers.items() if reader.is_library(path)), None)

    def _scan(self, path: str, with_code: bool) -> ScannedFile:
        """Raises nothing: what goes wrong is in the result. Without its code, it only sees that the file is whole."""
        file: ScannedFile = {"path": path}
        try:
            with mapped(self._host.open(path)) as data:
                _require_whole(data, path)
                if with_code:
                    self._read(data, file)
        except CorruptBinary as error:
            return {"path": path, "problem": f"it is truncated or corrupt: {error}", "cause": "corrupt"}
        except CannotUnpack as error:
            return {"path": path, "problem": str(error)}
        except PermissionError:
            return {"path": path, "problem": "this user may not read it", "denied": True}
        except OSError as error:
            return {"path": path, "problem": error.strerror or str(error)}
        return file

    def _read(self, data: Region, file: ScannedFile) -> None:
        if data.has(ELF_MAGIC):
            elf = Elf(data)
            self._read_elf(elf, file)
            self._read_references(elf, file)
        elif data.has(_ARCHIVE_MAGIC):
            for member in _archive_members(data):
                if member.has(ELF_MAGIC):
                    self._read_elf(Elf(member), file)
        elif data.has(_THIN_ARCHIVE_MAGIC):
            raise CannotUnpack("it is a thin archive, which only lists its objects; name those")
        else:
            for vendor, reader in self.readers.items():
                _count(file, vendor, reader.in_other(data, file["path"]))

    def _read_elf(self, elf: Elf, file: ScannedFile) -> None:
        owner = self.machines.get(elf.machine)
        for vendor, reader in self.readers.items():
            if owner in (None, vendor):
                _count(file, vendor, reader.in_elf(elf))

    def _read_references(self, elf: Elf, file: ScannedFile) -> None:
        """What it needs of other files: a runtime, or its code."""
        for vendor, reader in self.readers.items():
            if vendor in file and elf.type != ET_REL and (runtime := reader.runtime(elf, file["path"])):
                file["runtime"], file["carries_runtime"] = runtime
            codes = reader.kept_elsewhere(elf, file["path"])
            if codes is not None:
                file["split"] = True
                _count(file, vendor, [codes])


def is_notable(file: ScannedFile) -> bool:
    return len(file) > 1


def _count(file: ScannedFile, vendor: str, containers: Iterable[list[str]]) -> None:
    by_vendor = cast(Dict[str, Any], file)  # a TypedDict cannot name the vendors' keys
    for codes in filter(None, containers):
        counts, key = by_vendor.setdefault(vendor, {}), " ".join(sorted(set(codes)))
        counts[key] = counts.get(key, 0) + 1


def _require_whole(data: Region, path: str) -> None:
    if data.has(ELF_MAGIC):
        Elf(data).require_whole()
    elif _LIBRARY_NAME.search(path) and not data.read(0, min(data.size, 64)).strip(b"\0\x7fEL"):
        raise CorruptBinary("it has a library's name and no content")


def _archive_members(archive: Region) -> Iterator[Region]:
    """Every member's content, the index and the table of long names among them."""
    offset = len(_ARCHIVE_MAGIC)
    while offset < archive.size:
        name, size, end_mark = archive.unpack(_MEMBER_HEADER, offset)
        if end_mark != b"`\n" or not size.strip().isdigit():
            raise CorruptBinary(f"there is no archive member at offset {offset}")
        # BSD's ar puts a long name before the content.
        name_size = int(name[3:]) if name.startswith(b"#1/") and name[3:].strip().isdigit() else 0
        yield archive.part(offset + _MEMBER_HEADER.size + name_size, int(size) - name_size, "an archive member")
        offset += _MEMBER_HEADER.size + int(size) + int(size) % 2
