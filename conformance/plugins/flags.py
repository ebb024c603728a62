"""How a vendor's builds are told which GPUs to compile for. The check `arch.flags` and its lint rule work from this."""

import re
from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from ..probe import Finding

if TYPE_CHECKING:
    from .context import Context


class Builder(Enum):
    """Where a flag takes effect. That decides what becomes of one that asks the GPU, as `native` does."""

    MACHINE = auto()  # it is in the environment of a machine, whose builds see the GPU
    CONTAINER = auto()  # it is in the environment of an image, whose containers may be given one
    IMAGE_BUILD = auto()  # it is in a file that builds an image, where there is none
    UNKNOWN = auto()  # it is in a file that any machine may run

    @property
    def is_file(self) -> bool:
        return self in (Builder.IMAGE_BUILD, Builder.UNKNOWN)


class Flag(NamedTuple):
    name: str  # of a variable or a CMake definition, or `CompilerOptions.name`
    text: str  # with "${...}" for each part that a file does not decide
    builder: Builder
    toolkit: str | None = None  # the version that compiles, where a file decides it


def has_placeholder(text: str) -> bool:
    """Of a shell, a template or CMake, so that its value is not known here."""
    return bool(re.search(r"[$`]|\{\{|@\w+@", text))


class CompilerOptions(NamedTuple):
    """Arch options such as -arch=NAME, which lint finds in any command and any variable."""

    name: str  # of the `Flag`, whose text is the whole command
    title: str  # in a sentence
    pattern: str  # found in a text that has such an option
    # Only the arch options of a text, by which a variable and the command that uses it are known to be one setting.
    essence: Callable[[str], str]
    # Variables whose options are judged under the variable's own name.
    variables: Collection[str] = ()


class ArchFlags(NamedTuple):
    # Variables, build arguments and CMake definitions whose value is a list of architectures.
    lists: Collection[str]
    # Whether a flag builds for an architecture. None if that name and text are no flag of this vendor's.
    judge: Callable[[Flag, str], Finding | None]
    # The variables that are set and may hold a flag, from the vendor's own facts. CMAKE_ARGS may be among them.
    environment: Callable[["Context"], Mapping[str, str]]
    options: CompilerOptions | None = None
    # Those of `lists` that mean something only as -DNAME=VALUE.
    definitions_only: Collection[str] = ()
    # For names that other projects use too: whether lint takes this name and text for the vendor's. The last
    # argument says that something else in the file is for this vendor.
    claims: Callable[[str, str, bool], bool] = lambda name, text, in_own_file: True
    # For `lint --fix`: a well-formed list with the architecture added at its end. None where that is not surely right.
    extended: Callable[[Flag, str], str | None] | None = None
