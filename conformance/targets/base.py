"""What every kind of target offers the runner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..errors import TargetError
from ..facts import Facts
from ..plugins.parts import Collector
from ..probe import Request
from ..probe.channel import Event

# The cause of a target that was left alone because others are using it.
BUSY = "target-busy"


class Unreachable(TargetError):
    """A target was not reached, and there may be something to do about it."""

    def __init__(self, message: str, fix: str | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.fix, self.cause = fix, cause


@dataclass(frozen=True)
class CollectOrder:
    collectors: Sequence[tuple[Collector, Request]]
    timeout: float
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    # Modules that workloads are likely to need, which the user's Python may begin to import meanwhile.
    # With none, the target's own Python starts for workloads that need no framework. None starts nothing.
    head_start: Sequence[str] | None = None


class Session(Protocol):
    """One visit to a target. Both methods raise `TargetError` if the target stops answering."""

    def collect(self, order: CollectOrder) -> Facts: ...

    def run_batch(self, batch: dict[str, Any]) -> Iterator[Event]:
        """Run workloads that share one Python. Called only on a live target."""


@runtime_checkable
class Conversation(Protocol):
    """A session that stays open, and so can take part in a multi-host workload."""

    def attend(self, order: dict[str, Any], module: str, patience: float) -> Iterator[Event]:
        """Start the resident that will fork ranks of `module`. Until a turn says to leave, only turns may follow."""

    def take_turn(self, turn: dict[str, Any], patience: float) -> Iterator[Event]: ...


@runtime_checkable
class Advertising(Protocol):
    """A target whose GPUs a cluster hands out."""

    def advertised(self, vendor: str) -> Mapping[str, int] | None:
        """How many of each of the vendor's resources, once it has been visited. None if that is not known."""


class Target(Protocol):
    @property
    def name(self) -> str:
        """As the report shows it."""

    @property
    def live(self) -> bool:
        """Whether workloads can run on it."""

    @property
    def is_image(self) -> bool:
        """Whether it implies image scope."""

    def connect(self) -> AbstractContextManager[Session]: ...


@dataclass(frozen=True)
class Profiled:
    """A target with a profile of its own, which it is judged by in place of `--profile`."""

    target: Target
    profile: str
    # What a profile's path is relative to.
    folder: Path = Path()

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def live(self) -> bool:
        return self.target.live

    @property
    def is_image(self) -> bool:
        return self.target.is_image

    def connect(self) -> AbstractContextManager[Session]:
        return self.target.connect()
