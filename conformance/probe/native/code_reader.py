"""What a vendor's reader of compiled GPU code is asked, and what is recorded of each file."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple, TypedDict

from .. import Collected, Host
from .elf import Elf
from .region import Region


class _Located(TypedDict):
    path: str


class ScannedFile(_Located, total=False):
    """Beside these keys, each vendor's name counts the containers that have each set of codes: {"a b": 3}."""

    real: str  # where its links lead, if elsewhere
    problem: str  # why it could not be read
    cause: str  # "corrupt", if that is why
    denied: bool  # it was for lack of privilege
    split: bool  # its code is kept in other files
    runtime: str  # the version of the toolkit's runtime that it was linked with
    carries_runtime: bool  # it needs no toolkit for that
    maker: str  # the vendor whose own library it is
    release: str | None  # the toolkit that such a library belongs to: "13.0", or just "13"
    linked_by: str  # the named file that brings it in
    backend_of: str  # the program that opens it by name, or another like it


class NoBackend(TypedDict):
    program: str
    folder: str  # where it looks first
    fix: str


class _Programs(TypedDict, total=False):
    no_backend: list[NoBackend]


class NamedFiles(_Programs):
    """The fact `binaries.named.PATTERN`. `binaries.programs` has one for each well-known program on PATH."""

    matches: int
    files: list[ScannedFile]  # those that have GPU code or cannot be read


class _Need(TypedDict, total=False):
    brought_by: str  # a distribution that requires it; a top-level one has none
    needed: bool  # it is top-level, or what is top-level imports it


class ScannedPackage(_Need):
    """An entry of the fact `binaries.python`."""

    name: str
    version: str
    files: list[ScannedFile]


class Runtime(NamedTuple):
    version: str  # "13.0", or just "13"
    carried: bool  # it is linked in, or lies beside the file


class CodeReader:
    """The module that `GpuCode.reader` names has a subclass of this, called `Reader`.

    A container is the GPU code of about one source file, given as the list of codes that it was built for. A code is
    any word that the vendor's `Gpu` understands. The methods that read may raise `CorruptBinary` or `CannotUnpack`.
    They may run in a fork, so `facts` cannot rest on what they have seen.
    """

    # The ELF machines of its bare GPU code. Such a file is shown to no other reader.
    machines: tuple[int, ...] = ()
    # One of these survives in the first part of a truncated file that had its code.
    traces: tuple[bytes, ...] = ()

    def __init__(self, host: Host, settings: Mapping[str, Any]) -> None:
        self.host = host
        self.settings = settings

    def in_elf(self, elf: Elf) -> Iterable[list[str]]:
        """The containers of a program, library or object, which may be a member of an archive."""
        return ()

    def in_other(self, data: Region, path: str) -> Iterable[list[str]]:
        """The containers of a named file that is neither ELF nor an archive."""
        return ()

    def kept_elsewhere(self, elf: Elf, path: str) -> list[str] | None:
        """For a file that refers to others for its code, the codes of those that are there."""
        return None

    def runtime(self, elf: Elf, path: str) -> Runtime | None:
        """For a linked file that has this vendor's code."""
        return None

    def is_library(self, path: str) -> bool:
        """It is one of the vendor's own, which go to `Gpu.judge_libraries` and are not judged by counting."""
        return False

    def release(self, path: str, package: str) -> str | None:
        """The toolkit that such a library belongs to. With one, its code is read only if the file was named."""
        return None

    def is_tool(self, path: str) -> bool:
        """It is part of the vendor's driver or tools, which the search of an image leaves out."""
        return False

    def facts(self, named: list[str]) -> Collected:
        """More facts below `binaries`, for this vendor's profiles. `named` are the named files that have GPU code."""
        yield from ()
