"""The one report that every format renders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from ..plugins.trait import Trait
from ..probe import Finding, Status

Verdict: TypeAlias = Literal["pass", "fail", "error"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 3}
INTERRUPT_EXIT = 130
# Worst first.
SEVERITY = (Status.FAIL, Status.ERROR, Status.WARN, Status.PASS, Status.SKIP)
PROBLEMS = SEVERITY[:3]
# The cause of a skip for a check that depends on one that failed.
HELD_BACK = "held-back"


class Result(NamedTuple):
    check: str
    finding: Finding
    waived: bool = False
    # A problem that the baseline has too. In a report with a baseline, every other problem is new.
    known: bool = False

    @property
    def status(self) -> Status:
        return self.finding.status

    @property
    def change(self) -> Literal["new", "known"]:
        """Of a problem in a report with a baseline."""
        return "known" if self.known else "new"


@dataclass(frozen=True)
class Run:
    """One target against one profile, and against one driver if `--driver` names any."""

    target: str
    profile: str
    results: Sequence[Result]
    # Why `auto` picked the profile.
    profile_reason: str | None = None
    # The Python that was judged.
    python: str | None = None
    strict: bool = False
    # False if the target was not reached, or no profile could be picked for it.
    was_judged: bool = True
    # All that is kept of a target's facts, for comparing it with the others.
    traits: Sequence[Trait] = ()
    # The value of `--driver` that it was judged for.
    driver: str | None = None
    # The baseline's problems that were looked for again, and are gone.
    mended: Sequence[Result] = ()
    # The target, profile and driver of each of the baseline's runs that it was compared with.
    compared_with: Sequence[tuple[str, str, str | None]] = ()
    # Sentences on what was not judged, or not as the profile has it. Formats show them through `notes_on`.
    left_out: Sequence[str] = ()
    # When the snapshot was taken, as it says. None for any other target.
    taken: str | None = None

    @property
    def against(self) -> str:
        """What tells it from the target's other runs: "a100", or "a100 with driver 580"."""
        return f"{self.profile} with driver {self.driver}" if self.driver else self.profile

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.results)

    @property
    def verdict(self) -> Verdict:
        """Whether the target conforms, whatever a baseline knows."""
        return self._verdict_of(self.counts)

    @cached_property
    def new_verdict(self) -> Verdict:
        """The verdict without the problems that a baseline knows."""
        return self._verdict_of(Counter(result.status for result in self.results if not result.known))

    @property
    def is_still_unjudged(self) -> bool:
        """It could not be judged, for a reason that the baseline knows. That sets no exit code, and is no pass."""
        return not self.was_judged and self.new_verdict == "pass"

    def _verdict_of(self, counts: Counter[Status]) -> Verdict:
        if counts[Status.FAIL] or (self.strict and counts[Status.WARN]):
            return "fail"
        return "error" if counts[Status.ERROR] else "pass"


class Correction(NamedTuple):
    """What `lint --fix` changed."""

    file: str
    line: int
    column: int  # from 0
    check: str
    old: str
    new: str


@dataclass(frozen=True)
class LintedFiles:
    """The paths of the files that are about GPUs, and of those that were named."""

    decided: list[str] = field(default_factory=list)  # some rule passed, warned or failed
    undecided: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    unrelated: list[str] = field(default_factory=list)  # named and read, with nothing about GPUs
    fixed: list[Correction] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    runs: Sequence[Run]
    command: Literal["check", "lint"] = "check"
    # The user stopped it. Targets that had not finished have an `error`.
    interrupted: bool = False
    files: LintedFiles | None = None
    # The path of the report that `--baseline` names.
    baseline: str | None = None

    @property
    def verdict(self) -> Verdict:
        return _worst({run.verdict for run in self.runs})

    @property
    def new_verdict(self) -> Verdict:
        """The one that sets the exit code. With no baseline it is `verdict`."""
        return _worst({run.new_verdict for run in self.runs})

    @property
    def judged_runs(self) -> Sequence[Run]:
        """All of them if none was judged. One that was not has only the profile that was asked for, such as `auto`."""
        return [run for run in self.runs if run.was_judged] or self.runs

    @property
    def exit_code(self) -> int:
        return INTERRUPT_EXIT if self.interrupted else EXIT_CODES[self.new_verdict]


def _worst(verdicts: set[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "error" if "error" in verdicts else "pass"
