"""A fleet at a glance: each distinct problem once, with the targets that have it. Every fleet format starts here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..probe import Status
from .fleet_names import fold_names, host_name
from .model import PROBLEMS, SEVERITY, Report, Result, Run, Verdict
from .wording import fold, gist, interrupted_mark

VERDICT_WORDS: dict[Verdict, str] = {"fail": "failed", "error": "undetermined", "pass": "passed"}


@dataclass(frozen=True)
class Group:
    """One problem. Its finding has a subject only if that is the same on every target."""

    result: Result
    # By target, what it concerns there, such as "GPU 2-3".
    subjects: dict[str, str]
    runs: Sequence[Run]

    @property
    def profiles(self) -> list[str]:
        return list(dict.fromkeys(run.against for run in self.runs))

    @property
    def targets(self) -> list[str]:
        return list(self.subjects)

    @property
    def places(self) -> str:
        """ "ssh://node[01-03]", or where the subjects differ, "ssh://node01 (GPU 2), ssh://node[02-03] (GPU 5)"."""
        if self.result.finding.subject:
            return fold_names(self.subjects)
        by_subject: dict[str, list[str]] = {}
        for target, subject in self.subjects.items():
            by_subject.setdefault(subject, []).append(target)
        return ", ".join(fold_names(names) + (f" ({each})" if each else "") for each, names in by_subject.items())


# Words for where a problem is.
Where: TypeAlias = Callable[[Group], str]


def is_fleet(report: Report) -> bool:
    return report.command == "check" and len({run.target for run in report.runs}) > 1


def has_several_profiles(report: Report) -> bool:
    return len({run.against for run in report.runs if run.was_judged}) > 1


def group_problems(runs: Iterable[Run]) -> list[Group]:
    """Failures, then errors, then warnings, and among each the most widespread first."""
    sightings: dict[Result, list[tuple[Run, Result]]] = {}
    for run in runs:
        for result in fold(result for result in run.results if result.status in PROBLEMS):
            sightings.setdefault(_anonymous(result, run.target), []).append((run, result))
    groups = [_group(common, seen) for common, seen in sightings.items()]
    return sorted(groups, key=lambda group: (SEVERITY.index(group.result.status), -len(group.subjects)))


def by_check(groups: Iterable[Group]) -> list[list[Group]]:
    """Those of each check and status together, in the order of their first."""
    alike: dict[tuple[Status, str], list[Group]] = {}
    for group in groups:
        alike.setdefault((group.result.status, group.result.check), []).append(group)
    return list(alike.values())


def targets_by_verdict(runs: Iterable[Run]) -> dict[Verdict, list[str]]:
    """Worst first, without the verdicts that no target has. A target with several profiles has its worst."""
    verdicts: dict[str, set[Verdict]] = {}
    for run in runs:
        verdicts.setdefault(run.target, set()).add(run.verdict)
    targets: dict[Verdict, list[str]] = {verdict: [] for verdict in VERDICT_WORDS}
    for target, own in verdicts.items():
        targets[next(verdict for verdict in VERDICT_WORDS if verdict in own)].append(target)
    return {verdict: names for verdict, names in targets.items() if names}


def target_tally(report: Report) -> str:
    return ", ".join(f"{len(names)} {VERDICT_WORDS[each]}" for each, names in targets_by_verdict(report.runs).items())


def summary(report: Report) -> str:
    """ "32 targets against a100: 1 failed, 2 undetermined, 29 passed"."""
    count = len({run.target for run in report.runs})
    profiles = ", ".join(dict.fromkeys(run.against for run in report.judged_runs))
    return f"{count} targets against {profiles}: {target_tally(report)}{interrupted_mark(report)}"


def _anonymous(result: Result, target: str) -> Result:
    """Without what tells one target from another, so that twenty refused connections are one problem."""
    finding = result.finding
    message = finding.message
    if result.check == "target.connect":
        name = host_name(target)
        message = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", "HOST", message) if name else message
    return result._replace(finding=gist(finding).but(message=message))


def _group(common: Result, seen: Sequence[tuple[Run, Result]]) -> Group:
    subjects = {run.target: result.finding.subject for run, result in seen}
    shared = {
        part: values.pop()
        for part in ("message", "subject", "source")
        if len(values := {getattr(result.finding, part) for _, result in seen}) == 1
    }
    return Group(common._replace(finding=common.finding.but(**shared)), subjects, [run for run, _ in seen])
