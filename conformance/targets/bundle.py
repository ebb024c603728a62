"""Gather the modules that a collector or workload needs on a target."""

import importlib.util
import marshal
import os
import re
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import TypeAlias

from ..probe.importer import encode, opening

PROBE = "conformance.probe"

# Is a package, source, bytecode magic, bytecode.
Module: TypeAlias = tuple[bool, str, bytes, bytes]

# A fleet's visits start together, and would each do the work before the first had cached it.
_preparing = threading.Lock()
_IMPORT = re.compile(r"^[ \t]*(?:from (\.*[\w.]*) import (\([^)]*\)|.*)|import ([\w.]+))", re.M)
_find_spec = cache(importlib.util.find_spec)


def gather(names: Iterable[str], with_bytecode: bool) -> dict[str, Module]:
    """These modules, with what they import from their own distribution and from `conformance.probe`.

    Bytecode spares the same Python from compiling them again, and is dead weight to any other.
    """
    modules: dict[str, Module] = {}
    pending = list(names)
    with _preparing:
        while pending:
            name = pending.pop()
            if name not in modules:
                loader, is_package, source, imports = _read(name)
                compiled = (importlib.util.MAGIC_NUMBER, _bytecode(loader)) if with_bytecode else (b"", b"")
                modules[name] = (is_package, source, *compiled)
                pending += imports
    return modules


def pack(modules: dict[str, Module], main: str | None = None, *, compress: bool) -> bytes:
    """What to send so that they can be imported. With `main`, it is the opening that starts that module."""
    with _preparing:
        return _pack(tuple(modules.items()), main, compress)


@lru_cache(maxsize=64)
def _pack(entries: tuple[tuple[str, Module], ...], main: str | None, compress: bool) -> bytes:
    modules = dict(entries)
    if main:
        return opening(modules[f"{PROBE}.importer"][1], main, modules, compress)
    return encode({"modules": modules}, compress)


@cache
def _read(name: str) -> tuple[SourceFileLoader, bool, str, list[str]]:
    spec = _find_spec(name)
    if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
        raise ImportError(f"there is no Python source for the module {name}")
    loader = SourceFileLoader(name, spec.origin)
    source = loader.get_source(name) or ""
    imports = list(_own_imports(source, spec.parent or "")) if spec.parent else []
    return loader, spec.submodule_search_locations is not None, source, imports


@cache
def _bytecode(loader: SourceFileLoader) -> bytes:
    """Python's own cached copy if that is current, which saves loading the code only to write it out again."""
    with suppress(OSError, NotImplementedError, struct.error):
        source, cached = os.stat(loader.path), Path(importlib.util.cache_from_source(loader.path)).read_bytes()
        header = importlib.util.MAGIC_NUMBER + struct.pack("<III", 0, int(source.st_mtime), source.st_size)
        if cached.startswith(header):
            return cached[len(header) :]
    return marshal.dumps(loader.get_code(loader.name))


def _own_imports(source: str, package: str) -> Iterator[str]:
    top = package.partition(".")[0]
    for origin, members, plain in _IMPORT.findall(source):
        name = importlib.util.resolve_name(origin or plain, package)
        if f"{name}.".startswith(f"{PROBE}.") or (top != "conformance" and name.partition(".")[0] == top):
            spec = _find_spec(name)
            if spec and spec.origin:
                yield name
            if spec and spec.submodule_search_locations is not None:
                submodules = (f"{name}.{member}" for member in re.findall(r"\w+", members))
                yield from filter(_find_spec, submodules)
