"""The end of a text report: a line for each family that passed, what was proved, and the verdict."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..plugins.phrases import counted, listed
from ..probe import Status
from .model import PROBLEMS, Result, Run, Verdict
from .notes import notes_on
from .terminal import Terminal, height
from .text_problem import STATUS_WIDTH
from .wording import fold, headline, printable, tally

_WORKLOADS = "smoke"
# Of a family's line where no terminal gives one.
_DEFAULT_WIDTH = 100
_MOST_FAILURES_NAMED = 10


def family_lines(run: Run, terminal: Terminal, most_lines: int) -> list[str]:
    """A family with a failure has not passed. Those that find no room share the last line."""
    failed = {_family(each) for each in run.results if each.status in (Status.FAIL, Status.ERROR)}
    families: dict[str, list[Result]] = {}
    for result in fold(each for each in run.results if each.status is Status.PASS):
        if _family(result) not in failed:
            families.setdefault(_family(result), []).append(result)
    column = max(map(len, families), default=0) + 2
    room = (terminal.width or _DEFAULT_WIDTH) - STATUS_WIDTH - column
    own = {name: f"{name:<{column}}{_gist(name, passes, room)}" for name, passes in families.items()}
    lines = list(own.values())
    movable = [name for name in own if name != _WORKLOADS]
    crowded: list[str] = []
    while movable and height(lines) > most_lines:
        crowded.insert(0, movable.pop())
        del own[crowded[0]]
        lines = [*own.values(), terminal.wrap(", ".join(crowded), STATUS_WIDTH)]
    return [f"{terminal.paint('pass', 'pass')}  {line}" for line in lines]


def note_lines(run: Run, terminal: Terminal) -> Iterator[str]:
    notes = [" ".join([*_proved(run), *notes_on([run])])]
    if run.profile_reason:
        notes.append(f"Profile {run.profile} was picked because {run.profile_reason}.")
    if run.python:
        notes.append(f"Python: {run.python}")
    return (terminal.paint(terminal.wrap(note, 0), "dim") for note in notes if note)


def run_ending(run: Run, terminal: Terminal) -> str:
    title, names = f"{run.target} against {run.against}", failure_names([run])
    outcome = f"{title}: {tally(run.counts)}{names}"
    if names and terminal.width and len(f"{run.verdict}: {outcome}") > terminal.width:
        problems = Counter({status: run.counts[status] for status in PROBLEMS})
        outcome = f"{title}: {tally(problems)}{names}"
    return verdict_line(run.verdict, outcome, terminal)


def verdict_line(verdict: Verdict, outcome: str, terminal: Terminal) -> str:
    return f"{terminal.paint(verdict.upper(), verdict)}: {terminal.wrap(outcome, len(verdict) + 2)}"


def failure_names(runs: Iterable[Run]) -> str:
    """ " (gpu.model, driver.version)": the checks that kept these runs from passing, failures first."""
    found: dict[Status, list[str]] = {status: [] for status in PROBLEMS}
    for run in runs:
        for result in run.results:
            if result.status in found and (run.strict or result.status is not Status.WARN):
                found[result.status].append(result.check)
    checks = list(dict.fromkeys(check for checks in found.values() for check in checks))
    return f" ({listed(checks, _MOST_FAILURES_NAMED)})" if checks else ""


def _family(result: Result) -> str:
    return result.check.partition(".")[0]


def _gist(family: str, passes: Sequence[Result], room: int) -> str:
    """As much as fits on one line. A family's first check says what is there, and the later ones how it is."""
    if family == _WORKLOADS:
        parts, separator = [each.check.partition(".")[2] for each in passes], ", "
    else:
        parts, separator = [printable(headline(each.finding)) for each in passes], "; "
    parts = list(dict.fromkeys(parts))
    count = 1
    while count < len(parts) and len(_with_rest(parts, count + 1, separator)) <= room:
        count += 1
    excess = len(_with_rest(parts, count, separator)) - room
    if excess > 0:
        first_clause, width = parts[0].partition("; ")[0], max(len(parts[0]) - excess, 4)
        parts[0] = textwrap.shorten(first_clause, width, placeholder=" ...", break_on_hyphens=False)
    return _with_rest(parts, count, separator)


def _with_rest(parts: Sequence[str], count: int, separator: str) -> str:
    rest = [f"{len(parts) - count} more"] if len(parts) > count else []
    return separator.join([*parts[:count], *rest])


def _proved(run: Run) -> Iterator[str]:
    undone = {each.check for each in run.results if each.status in (Status.FAIL, Status.ERROR)}
    passed = {each.check for each in run.results if each.status is Status.PASS} - undone
    workloads = sum(check.startswith(f"{_WORKLOADS}.") for check in passed)
    if workloads:
        yield f"Proved by running {counted(workloads, 'workload')}."
