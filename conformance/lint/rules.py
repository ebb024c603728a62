"""What a module of lint rules is made of, and what its functions are given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from ..plugins.context import Context, Outcome
from ..plugins.shared import SharedParts
from ..probe import Finding, Status, Undetermined, skipped, unavailable
from ..profile.requirement import Qualifiers, When
from .model import Stack, Unit

# Values of `Finding.cause` that the engine acts on.
# The unit is plainly made for other hardware. That is no fault where another unit of its menu passes the same rule.
OTHER_TARGET = "other-target"
# It would be a failure if the file left no doubt. Like a failure, it stands for the rules that require its own.
DOUBTED = "doubted"
# It is true of the profile's range of drivers, whichever file asks, so a run says it once.
WIDE_PROFILE = "wide-profile"


class Clue(NamedTuple):
    """A declaration that ties a unit to a vendor."""

    vendor: str  # as in `gpu.vendor`; it need not have a plugin
    what: str  # for a message: "the image acme/sdk:2.1"
    line: int
    # The toolkit's version, if this declaration fixes it. The last one decides `when.toolkit`.
    toolkit: str | None = None
    # It cannot work on another vendor's hardware, as an image or a resource cannot. An unused variable can.
    binding: bool = True


@dataclass(frozen=True)
class LintContext(Context):
    """A context in image scope with no facts. `require` works as it does in a check."""

    clues: Sequence[Clue] = ()
    # `[lint.paths]` names this profile for the file.
    mapped: bool = False
    # How many devices the unit asks for, if it says.
    gpus: int | None = None

    @property
    def toolkit(self) -> str | None:
        own = [clue.toolkit for clue in self.clues if clue.toolkit and clue.vendor == self.profile.gpu.vendor]
        return own[-1] if own else None

    @cached_property
    def target_archs(self) -> list[str]:
        """There is no GPU, and no environment that could disguise one."""
        declared = self.wanted(self.profile.arch.target)
        return [declared] if declared else []

    def is_undecided(self, rule: Qualifiers) -> bool:
        """Nothing rules it out, and it has a `when` that neither the file nor the profile answers."""
        if rule.is_off or rule.when is None:
            return False
        undecided = False
        for key, wanted in rule.when:
            try:
                if wanted is not None and not self._holds(key, rule.when):
                    return False
            except Undetermined:
                undecided = True
        return undecided

    def _holds(self, key: str, when: When) -> bool:
        if key == "gpus" and when.gpus and self.gpus:
            return when.gpus.admits(str(self.gpus))
        if key != "toolkit" or not when.toolkit:
            return super()._holds(key, when)
        if self.toolkit:
            return when.toolkit.admits(self.toolkit, self.ordering)
        implied = self._implied_by(self.profile.toolkit.version, key, when)
        if implied is None:
            raise Undetermined(unavailable("the file does not say which toolkit is used", "the file"))
        return implied


Judge: TypeAlias = Callable[[Unit, LintContext], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    id: str
    judge: Judge
    # Rules whose failure on the same line makes this one's redundant.
    requires: tuple[str, ...] = ()
    vendor: str | None = None


@dataclass(frozen=True)
class ClueFinder:
    find: Callable[[Unit, SharedParts], Iterable[Clue]]


@dataclass(frozen=True)
class StackFinder:
    find: Callable[[Unit, SharedParts], Iterable[Stack]]


def rule(id: str, *, requires: Sequence[str] = (), vendor: str | None = None) -> Callable[[Judge], Rule]:
    """Make a rule of a pure function. Give it the id of the check that judges the same thing on a machine, so that
    one waiver serves both. Rules may share an id. One with a `vendor` runs only under that vendor's profiles."""
    return lambda judge: Rule(id, judge, tuple(requires), vendor)


def clues(find: Callable[[Unit], Iterable[Clue]]) -> ClueFinder:
    """Make a clue finder of a pure function. It runs under every profile."""
    return ClueFinder(wraps(find)(lambda unit, shared: find(unit)))


def shared_clues(find: Callable[[Unit, SharedParts], Iterable[Clue]]) -> ClueFinder:
    """`clues`, for a function that also needs the installed vendors or their tables."""
    return ClueFinder(find)


def stack_finder(find: Callable[[Unit, SharedParts], Iterable[Stack]]) -> StackFinder:
    """What the function finds is in `Unit.stacks` for every clue finder and rule."""
    return StackFinder(find)


def at(line: int, outcome: Outcome) -> list[Finding]:
    """Place findings on a line, unless they have one."""
    findings = [outcome] if isinstance(outcome, Finding) else outcome
    return [finding if finding.line else finding.but(line=line) for finding in findings]


def excused(finding: Finding, reason: str) -> Finding:
    """A problem as a skip, with the reason why it does not count."""
    return skipped(f"{finding.message}, but {reason}", subject=finding.subject, line=finding.line)


class _Declaration(Protocol):
    @property
    def line(self) -> int: ...
    @property
    def conditional(self) -> bool: ...


Declared = TypeVar("Declared", bound=_Declaration)


def judge_each(declarations: Iterable[Declared], judge: Callable[[Declared], Outcome]) -> Iterator[Finding]:
    """Judge several declarations of one thing, each on its line.

    The file does not decide which conditional one applies, so they count only if there is no way out: there are
    several, and all of them fail or warn.
    """
    judged = [(each, at(each.line, judge(each))) for each in declarations]
    outcomes = [{finding.status for finding in findings} for each, findings in judged if each.conditional]
    all_fail = len(outcomes) > 1 and all(Status.FAIL in statuses for statuses in outcomes)
    all_bad = len(outcomes) > 1 and all(statuses & {Status.FAIL, Status.WARN} for statuses in outcomes)
    for each, findings in judged:
        for finding in findings:
            has_way_out = (
                not all_fail if finding.status is Status.FAIL else finding.status is Status.WARN and not all_bad
            )
            if each.conditional and has_way_out:
                yield excused(finding, "only under a condition that the file does not decide")
            else:
                yield finding
