"""A fleet's report for people. It fits one screen, however many targets there are."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ..plugins.phrases import counted
from ..probe import Status
from .fleet import Group, Where, by_check, group_problems, has_several_profiles, summary, targets_by_verdict
from .fleet_names import fold_names
from .model import Report
from .notes import notes_on
from .terminal import Terminal, height
from .text_problem import STATUS_WIDTH, detail_line, headline_line, problem_lines
from .text_summary import failure_names, verdict_line

SCREEN_LINES = 40
_FEWEST_LINES_IN_FULL = 3
_MAX_NAMES_LENGTH = 200
_MAX_BRIEF_NAMES_LENGTH = 50
_ROOM_FOR_LABELS = 20
_SHORTENED = "This is shortened. For every finding, add --verbose or --output fleet.html."


def fleet_lines(report: Report, terminal: Terminal) -> list[str]:
    ending = list(fleet_ending(report, terminal))
    several_profiles = has_several_profiles(report)

    def where(group: Group) -> str:
        count = f"{len(group.subjects)} targets: " if len(group.subjects) > 1 else ""
        profiles = f", under {', '.join(group.profiles)}" if several_profiles else ""
        return count + shorten_names(group.places, terminal) + profiles

    return [*group_lines(group_problems(report.runs), where, terminal, SCREEN_LINES - height(ending)), *ending]


def group_lines(groups: Sequence[Group], where: Where, terminal: Terminal, most_lines: int = SCREEN_LINES) -> list[str]:
    """As many problems in full as there is room for, and a line for the rest of each check's."""
    for shown in _selections(groups):
        in_full = [group for group in groups if id(group) in shown]
        lines = [line for group in in_full for line in full_lines(group, where, terminal)]
        lines += _brief_lines([group for group in groups if id(group) not in shown], terminal)
        if len(in_full) < len(groups) or any(len(group.places) > _room(terminal) for group in in_full):
            lines.append(terminal.paint(terminal.wrap(_SHORTENED, 0), "dim"))
        if height(lines) <= most_lines:
            break
    return lines


def _selections(groups: Sequence[Group]) -> Iterator[set[int]]:
    """Which to show in full, from all to none. Fifty wordings of one check's failure must not crowd out another's."""
    most = SCREEN_LINES // _FEWEST_LINES_IN_FULL
    if len(groups) <= most:
        yield set(map(id, groups))
    failures = [group for group in groups if group.result.status is not Status.WARN]
    warnings = [group for group in groups if group.result.status is Status.WARN]
    # A warning is shown in full only where every failure is.
    leading = [*_in_turns(failures), *_in_turns(warnings)]
    for count in range(min(len(leading), most), -1, -1):
        yield set(map(id, leading[:count]))


def _in_turns(groups: Sequence[Group]) -> list[Group]:
    """Each check's first, then each check's second, and so on."""
    return [group for turn in zip_longest(*by_check(groups)) for group in turn if group]


def full_lines(group: Group, where: Where, terminal: Terminal) -> Iterator[str]:
    first, *rest = problem_lines(group.result, terminal)
    yield first
    yield detail_line("on", where(group), terminal)
    yield from rest
    yield ""


def _brief_lines(groups: Sequence[Group], terminal: Terminal) -> Iterator[str]:
    for alike in by_check(groups):
        targets = list(dict.fromkeys(target for group in alike for target in group.subjects))
        what = counted(len(alike), "more finding")
        where = f"{len(targets)} targets: " if len(targets) > 1 else ""
        names = _shorten(fold_names(targets), _MAX_BRIEF_NAMES_LENGTH)
        yield headline_line(alike[0].result, f"{what} on {where}{names}", terminal)
    if groups:
        yield ""


def fleet_ending(report: Report, terminal: Terminal) -> Iterator[str]:
    if passed := targets_by_verdict(report.runs).get("pass"):
        names = terminal.wrap(_shorten(fold_names(passed), _room(terminal)), STATUS_WIDTH)
        yield f"{terminal.paint('pass', 'pass')}  {names}"
    yield from dim_lines(notes_on(report.runs), terminal)
    yield verdict_line(report.verdict, summary(report) + failure_names(report.runs), terminal)


def dim_lines(notes: Sequence[str], terminal: Terminal) -> list[str]:
    return [terminal.paint(terminal.wrap(" ".join(notes), 0), "dim")] if notes else []


def shorten_names(names: str, terminal: Terminal) -> str:
    return _shorten(names, _room(terminal))


def _room(terminal: Terminal) -> int:
    """For names. A range has no spaces to wrap at."""
    return min(terminal.width - _ROOM_FOR_LABELS, _MAX_NAMES_LENGTH) if terminal.width else _MAX_NAMES_LENGTH


def _shorten(names: str, limit: int) -> str:
    """Cut between names, since half of one is another host's name."""
    if len(names) <= limit:
        return names
    cut = names.rfind(",", 0, limit)
    cut = cut if cut > 0 else names.find(",")
    return f"{names[:cut]}, ..." if cut > 0 else names
