"""How a check is to be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import UsageError, suggest
from ..plugins.context import Scope
from ..plugins.parts import Collector
from ..plugins.registry import Registry
from ..probe import Request
from ..targets.base import CollectOrder, Target

COLLECT_SECONDS = 30
WORKLOAD_SECONDS = 120


def selects(selector: str, check: str) -> bool:
    """A selector is a check's id or its family."""
    return selector in (check, check.partition(".")[0])


def refuse_unknown(option: str, selectors: Sequence[str], registry: Registry) -> None:
    for selector in selectors:
        if selector not in registry.selectors:
            raise UsageError(f"{option} {selector} matches no check. {suggest(selector, registry.selectors)}")


@dataclass(frozen=True)
class Options:
    # None leaves it to the target.
    scope: Scope | None = None
    smoke: bool = True
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    binaries: Sequence[str] = ()
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    strict: bool = False
    # The deadline of each child process.
    timeout: float | None = None
    # Targets visited at once.
    jobs: int = 32
    # Versions to judge for, each in a run of its own.
    drivers: Sequence[str] = ()

    def validate(self, registry: Registry) -> None:
        refuse_unknown("--only", self.only, registry)
        refuse_unknown("--skip", self.skip, registry)

    def scope_of(self, target: Target) -> Scope:
        if target.is_image and self.scope == "host":
            raise UsageError(f"{target.name} is an image, so --scope host does not apply")
        return "image" if target.is_image else self.scope or "host"

    def order(
        self, collectors: Sequence[tuple[Collector, Request]] = (), head_start: Sequence[str] | None = None
    ) -> CollectOrder:
        return CollectOrder(collectors, self.timeout or COLLECT_SECONDS, self.python, self.env, head_start)

    def skips(self, check: str) -> bool:
        return any(selects(selector, check) for selector in self.skip)

    def wants(self, check: str) -> bool:
        return not self.only or any(selects(selector, check) for selector in self.only)
