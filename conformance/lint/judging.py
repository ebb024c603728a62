"""Hold the units of one file to one profile."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import TypeVar

from ..facts import Facts
from ..plugins.registry import Registry
from ..plugins.shared import SharedParts
from ..probe import Finding, Status, skipped
from ..profile.model import Profile
from ..report.model import Result
from ..runner.judging import guarded
from .defaults import with_doubt
from .model import Unit
from .rules import DOUBTED, OTHER_TARGET, Clue, ClueFinder, LintContext, Rule, StackFinder, excused

# Of a result that is about the file, and not about one rule.
FILE_CHECK = "lint.file"
_NO_FACTS = Facts({})
Found = TypeVar("Found")


class Rulebook:
    """The rules and clue finders of the installed plugins. A module that cannot be imported is a plugin's problem."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        members: list[object] = []
        for name, plugin in registry.plugins.items():
            for module in plugin.lint_rules:
                try:
                    members += vars(import_module(module)).values()
                except (Exception, SystemExit) as error:
                    registry.report(name, f"has lint rules that cannot be loaded: {type(error).__name__}: {error}")
        self._rules = list(dict.fromkeys(each for each in members if isinstance(each, Rule)))
        self._clue_finders = list(dict.fromkeys(each for each in members if isinstance(each, ClueFinder)))
        self._stack_finders = list(dict.fromkeys(each for each in members if isinstance(each, StackFinder)))
        # What an ignore comment may name: every rule's id and family.
        self.selectors = {name for rule in self._rules for name in (rule.id, rule.id.partition(".")[0])}

    def clues(self, unit: Unit) -> list[Clue]:
        """It fills in the unit's stacks first, since clues and rules both rest on them."""
        unit.stacks = [stack for finder in self._stack_finders for stack in self._found_by(finder.find, unit)]
        return [clue for finder in self._clue_finders for clue in self._found_by(finder.find, unit)]

    def _found_by(self, find: Callable[[Unit, SharedParts], Iterable[Found]], unit: Unit) -> list[Found]:
        try:
            return list(find(unit, self._registry.shared))
        except Exception as error:
            self._registry.report(find.__module__, f"crashed: {type(error).__name__}: {error}")
            return []

    def judge(self, units: Sequence[tuple[Unit, list[Clue]]], profile: Profile, mapped: bool) -> Iterator[Result]:
        own = profile.gpu.vendor or "cpu"
        # A mapped file with nothing for this vendor is in the wrong place. One with something serves several.
        insist = mapped and not any(clue.vendor == own for _, clues in units for clue in _decisive(clues))
        foreign: list[Clue] = []
        judged: list[tuple[Unit, list[Result]]] = []
        for unit, clues in units:
            if clues and not insist and all(clue.vendor != own for clue in _decisive(clues)):
                foreign += _decisive(clues)
            else:
                vendor, gpus = self._registry.vendors.get(own), _device_count(unit, clues)
                context = LintContext(
                    profile,
                    _NO_FACTS,
                    vendor,
                    "image",
                    clues=clues,
                    mapped=mapped,
                    gpus=gpus,
                    shared=self._registry.shared,
                )
                judged.append((unit, [with_doubt(each, unit) for each in self._apply(unit, context)]))
        yield from _without_alternatives(judged)
        if foreign:
            first = foreign[0]
            ours = f"is for {own}" if profile.gpu.vendor else "names no vendor"
            message = f"not judged: {first.what} is for {first.vendor}, and the profile {ours}"
            yield Result(FILE_CHECK, skipped(message, subject=first.vendor, line=first.line))

    def _apply(self, unit: Unit, context: LintContext) -> Iterator[Result]:
        found: list[tuple[Rule, Finding]] = [
            (rule, finding if finding.line else finding.but(line=unit.line))
            for rule in self._rules
            if rule.vendor in (None, context.profile.gpu.vendor)
            for finding in guarded(partial(rule.judge, unit, context))
        ]
        failures = {
            (rule.id, finding.line): "failed" if finding.status is Status.FAIL else "warned"
            for rule, finding in found
            if finding.status is Status.FAIL or finding.cause == DOUBTED
        }
        for rule, finding in found:
            cause = next((each for each in rule.requires if (each, finding.line) in failures), None)
            if cause is None:
                yield Result(rule.id, finding)
            elif finding.status is not Status.PASS:
                reason = f"{cause} {failures[cause, finding.line]}"
                yield Result(rule.id, skipped(reason, subject=finding.subject, line=finding.line))


def _without_alternatives(judged: Sequence[tuple[Unit, list[Result]]]) -> Iterator[Result]:
    """The problems of a unit that the profile's machines would not get are skips."""
    served: dict[tuple[str | None, str], int | None] = {
        (unit.menu, result.check): result.finding.line
        for unit, results in judged
        if unit.menu is not None and not unit.unused and not any(_is_for_another(each) for each in results)
        for result in results
        if result.status is Status.PASS
    }
    for unit, results in judged:
        lines = [served.get((unit.menu, each.check)) for each in results if _is_for_another(each)]
        excuse = unit.unused or next((f"line {line} is the alternative for this profile" for line in lines if line), "")
        for result in results:
            is_excused = excuse and result.finding.is_problem
            yield result._replace(finding=excused(result.finding, excuse)) if is_excused else result


def _is_for_another(result: Result) -> bool:
    return result.finding.is_problem and result.finding.cause == OTHER_TARGET


def _decisive(clues: Sequence[Clue]) -> Sequence[Clue]:
    return [clue for clue in clues if clue.binding] or clues


def _device_count(unit: Unit, clues: Sequence[Clue]) -> int | None:
    lines = {clue.line for clue in clues}
    total = sum(each.amount or 0 for each in unit.resources if each.name == "gpu" or each.line in lines)
    return int(total) if 0 < total < math.inf else None
