"""What readers find in a file. Every declaration has its line, and no reader knows a vendor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

# Stands for each part of a text that the file does not decide, such as `$(nproc)` or an argument with no default.
UNKNOWN = "\ufffc"

Kind: TypeAlias = (
    Literal["dockerfile", "compose", "kubernetes", "yaml", "workflow", "bake"]
    | Literal["script", "run", "make", "cmake", "env", "grub", "python"]
)
X86, ARM = "x86_64", "aarch64"


class Unreadable(Exception):
    """A file is not what its name says, or is past a limit."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


class Template(Unreadable):
    """A file may have no meaning until it is rendered, so it is no error that it cannot be parsed."""


def is_decided(text: str) -> bool:
    return UNKNOWN not in text


class Variable(NamedTuple):
    name: str
    value: str
    # For a plain copy of another variable, the line of that one's text.
    line: int
    # env: in the environment. arg: a build argument. define: -DNAME=VALUE. local: the file's own.
    kind: Literal["env", "arg", "define", "local"] = "env"
    # The file does not decide whether this line takes effect.
    conditional: bool = False
    # It is in the environment of the job, and not only of a build step.
    runtime: bool = False
    # If it extends its own earlier value, the part that is new.
    added: str | None = None


class Command(NamedTuple):
    """Its words after expansion, without prefixes such as `sudo`."""

    words: tuple[str, ...]
    lines: tuple[int, ...]  # of each word
    conditional: bool = False

    @property
    def line(self) -> int:
        return self.lines[0]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


class Image(NamedTuple):
    reference: str
    line: int
    conditional: bool = False

    @property
    def repository(self) -> str:
        """With its registry, if it has one: "example.com/team/trainer"."""
        return re.sub(r":[^/]*$", "", self.reference.partition("@")[0])

    @property
    def tag(self) -> str:
        """Empty if there is none."""
        return self.reference.partition("@")[0][len(self.repository) + 1 :]


class Package(NamedTuple):
    name: str  # in lower case, with dashes: "torch-npu"
    # In pip's grammar, whatever the manager: "==2.4.0+cu121", ">=2.4,<3", "==12.4.*", or empty.
    specifier: str
    line: int
    manager: Literal["pip", "conda", "system", "module"] = "pip"
    conditional: bool = False
    # Where it may come from: indexes and link pages. For conda, its build string.
    sources: tuple[str, ...] = ()
    # The default index is searched as well, and the highest version wins.
    also_default: bool = True
    extras: tuple[str, ...] = ()
    # It is conditional only because of a marker that holds for some of today's Pythons.
    by_python: bool = False

    @property
    def version(self) -> str | None:
        """The one version, or series, that it is pinned to: "2.4.0+cu121", "12.4"."""
        match = re.fullmatch(r"===?(\d[\w.+!-]*?)(?:\.?\*)?", self.specifier)
        return match[1] if match else None


class Resource(NamedTuple):
    """A request for devices."""

    # A Kubernetes resource such as "example.com/npu", a Compose driver, a container runtime, or plain "gpu".
    name: str
    # Infinity for all of them. None if the file does not say.
    amount: float | None
    line: int


class Selector(NamedTuple):
    """A node label, or a Slurm "gres" type or "constraint", that must have one of these values."""

    key: str
    values: tuple[str, ...]
    line: int
    conditional: bool = False


class Option(NamedTuple):
    """A setting in a tree of values, or on the command line of a tool that provisions machines."""

    path: str  # the keys that lead to it, in snake case and joined by dots: "node_config.machine_type"
    values: tuple[str, ...]  # several are alternatives
    line: int
    conditional: bool = False


class Mount(NamedTuple):
    """A device node or a folder that a container is given."""

    source: str  # on the host; empty for a volume that has no path there
    target: str
    line: int
    device: bool = False


class SharedMemory(NamedTuple):
    size: float  # bytes; infinity for the host's own
    line: int
    default: bool = False  # nothing was said, so the runtime's default applies


class KernelLine(NamedTuple):
    """Parameters for the kernel's command line."""

    text: str
    line: int
    # False for text that adds to parameters that are set elsewhere.
    complete: bool = True


class Stack(NamedTuple):
    """GPU software that an image or a package brings."""

    what: str  # the image's reference, or the package with its pin
    # "compat" is a package of libraries that run a toolkit over an older driver.
    # "wheel" is any other package that is built with a toolkit.
    kind: Literal["image", "framework", "toolkit", "compat", "wheel"]
    vendor: str | None  # None if the file does not decide it
    toolkit: str | None = None
    line: int = 0
    conditional: bool = False
    framework_version: str | None = None
    # Versions by the names that `[libs]` uses.
    libraries: Mapping[str, str] = {}
    # What its build of the framework has code for, where a table knows.
    archs: tuple[str, ...] = ()
    has_compat: bool = False
    has_framework: bool = False
    # The file does not name the build: it is what PyPI has.
    implied: bool = False
    # Why its toolkit is only likely.
    doubt: str = ""


class Default(NamedTuple):
    """A variable's default, which a line declares or uses."""

    name: str
    scope: str  # the folder whose files share the name
    declares: bool
    # Why it may not be what is deployed. Failures that rest on it are then warnings.
    doubt: str = ""


@dataclass
class Unit:
    """One environment that a file describes: a script, an image with its parent stages, a container, a CI job."""

    path: str
    # "dockerfile" is any recipe of an image, "workflow" a job of any CI system, "run" a `docker run` command, and
    # "yaml" a part of any other tree of values, such as Helm's or Terraform's.
    kind: Kind
    name: str = ""
    line: int = 1
    # Jobs run in it. False for a stage that is only copied from, and for a job on a hosted CI runner.
    runs: bool = True
    privileged: bool = False
    # None unless it is a container whose shared memory the file decides.
    shm: SharedMemory | None = None
    images: list[Image] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    selectors: list[Selector] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    kernel_lines: list[KernelLine] = field(default_factory=list)
    # Filled by the `@stack_finder`s, before clues are sought.
    stacks: list[Stack] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    # The processor that it is built for.
    machine: str = X86
    # The units of a file that have the same menu may be alternatives, each for other hardware.
    menu: str | None = None
    # Why it is not built or deployed as the file stands. Its problems are then skips.
    unused: str = ""
    # By line, for the whole file.
    defaults: Mapping[int, Default] = field(default_factory=dict)

    @property
    def meets_gpus(self) -> bool:
        """What a hosted CI runner installs for itself never does. What any stage of an image installs may."""
        return self.runs or self.kind == "dockerfile"


def machine_of(platform: str) -> str:
    """Of a container platform such as linux/arm64."""
    return ARM if re.fullmatch(r"(?:linux/)?(?:arm64|aarch64)(?:/v\d)?", platform) else X86


def image_from_uri(text: str) -> str:
    """Enroot's and Apptainer's [docker://][USER@][REGISTRY#]IMAGE."""
    return re.sub(r"^(?:docker://)?(?:[^/#@]*@(?!sha\d))?", "", text).replace("#", "/")


def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|[^A-Za-z\d]+", "_", key[:200]).strip("_").lower()
