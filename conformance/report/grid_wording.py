"""How the formats word a grid."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..plugins.phrases import counted
from ..probe import Status
from .fleet import VERDICT_WORDS, Group, Where, is_fleet
from .fleet_names import fold_names
from .grid import Cell, Column, Grid, grid_of, is_grid
from .model import SEVERITY, Report, Run
from .wording import interrupted_mark

# With more targets, those that fared alike share a row.
MOST_ROWS = 20
_MOST_NAMES_LENGTH = 60


def shows_each_run(report: Report) -> bool:
    """One target against several profiles has room for every run's own account, before the grid."""
    return not report.baseline and all(run.target == report.runs[0].target and not run.driver for run in report.runs)


def against(runs: Iterable[Run]) -> str:
    """ "a100, h100 with drivers 535, 580"."""
    drivers: dict[str, dict[str, None]] = {}
    for run in runs:
        drivers.setdefault(run.profile, {}).update({run.driver: None} if run.driver else {})
    profiles: dict[tuple[str, ...], list[str]] = {}
    for profile, own in drivers.items():
        profiles.setdefault(tuple(own), []).append(profile)
    return "; ".join(", ".join(names) + _with_drivers(own) for own, names in profiles.items())


def title(report: Report) -> str:
    targets = {run.target for run in report.runs}
    subject = report.runs[0].target if len(targets) == 1 else f"{len(targets)} targets"
    return f"{subject} against {against(report.judged_runs)}"


def grid_summary(report: Report) -> str:
    """ "2 targets against a100 with drivers 535, 580: 1 run failed, 3 passed"."""
    counts = Counter(run.verdict for run in report.runs)
    parts = [(counts[verdict], word) for verdict, word in VERDICT_WORDS.items() if counts[verdict]]
    outcome = [f"{counted(parts[0][0], 'run')} {parts[0][1]}", *(f"{count} {word}" for count, word in parts[1:])]
    return f"{title(report)}: {', '.join(outcome)}{interrupted_mark(report)}"


def where_in(report: Report, shorten: Callable[[str], str] = str) -> Where | None:
    """None for a report of one run, which leaves no doubt."""
    if is_grid(report):
        grid = grid_of(report)
        return lambda group: _places(group, grid, shorten)
    return (lambda group: shorten(group.places)) if is_fleet(report) else None


def _places(group: Group, grid: Grid, shorten: Callable[[str], str]) -> str:
    """ "image:a, image:b under b200; image:c with driver 535": just these cells, in few words."""
    columns: dict[str, dict[Column, None]] = {}
    for run in group.runs:
        columns.setdefault(run.target, {})[Column(run.profile, run.driver)] = None
    targets: dict[str, list[str]] = {}
    for target, own in columns.items():
        judged = [column for column, cell in zip(grid.columns, grid.rows[target]) if cell]
        targets.setdefault(among(list(own), judged), []).append(target)
    parts = {
        which: replace(group, subjects={name: group.subjects[name] for name in names})
        for which, names in targets.items()
    }
    return "; ".join(f"{shorten(part.places)} {which}".rstrip() for which, part in parts.items())


def among(some: Sequence[Column], columns: Sequence[Column]) -> str:
    """What singles these columns out. Nothing, if they are all."""
    if len(some) == len(columns):
        return ""
    profiles = dict.fromkeys(each.profile for each in some)
    drivers = dict.fromkeys(each.driver for each in some if each.driver)
    if {*some} == {each for each in columns if each.profile in profiles}:
        return f"under {', '.join(profiles)}"
    if {*some} == {each for each in columns if each.driver in drivers}:
        return _with_drivers(list(drivers)).lstrip()
    return f"under {against(Run('', each.profile, (), driver=each.driver) for each in some)}"


def headings(columns: Sequence[Column]) -> list[list[str]]:
    """For each column, its profile and its driver. A profile that they all share is left to the title."""
    several = len({each.profile for each in columns}) > 1 or not all(each.driver for each in columns)
    return [
        [*([each.profile] if several else []), *([f"driver {each.driver}"] if each.driver else [])] for each in columns
    ]


def cell_words(cell: Cell | None) -> tuple[str, str]:
    """The verdict, and what decided it: ("FAIL", "driver.supports +1"), or ("pass", "(1 warning)")."""
    if cell is None:
        return "-", ""
    if cell.verdict != "pass" and cell.cause:
        others = len(cell.failing_checks) - 1
        return cell.verdict.upper(), cell.cause.check + (f" +{others}" if others else "")
    known = [each for each in cell.run.results if each.known]
    # Nothing is new there, and yet it does not run.
    if failing := list(dict.fromkeys(each.check for each in known if each.status is not Status.WARN)):
        return "known", failing[0] + (f" +{len(failing) - 1}" if failing[1:] else "")
    notes = [counted(len(cell.problems), "warning")] if cell.problems else []
    notes += [f"{len(known)} known"] if known else []
    return "pass", f"({', '.join(notes)})" if notes else ""


def verdict_style(verdict: str) -> str:
    """For the first of `cell_words`."""
    return {"known": "warn", "-": "dim"}.get(verdict, verdict.lower())


def shown_rows(grid: Grid) -> tuple[list[tuple[str, Sequence[Cell | None]]], str]:
    """Rows with their names, and a sentence on the targets that found no room, if any. Those are the best off."""
    if len(grid.rows) <= MOST_ROWS:
        return list(grid.rows.items()), ""
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for target, cells in grid.rows.items():
        alike.setdefault(tuple(map(cell_words, cells)), []).append(target)
    groups = sorted(alike.values(), key=lambda targets: _rank(grid.rows[targets[0]]))
    rows = [(_row_name(targets), grid.rows[targets[0]]) for targets in groups[:MOST_ROWS]]
    left_off = sum(map(len, groups[MOST_ROWS:]))
    return list(rows), f"{counted(left_off, 'more target')} fared no worse." if left_off else ""


def _rank(cells: Sequence[Cell | None]) -> int:
    return min(SEVERITY.index(Status(cell.verdict)) for cell in cells if cell)


def _row_name(targets: Sequence[str]) -> str:
    names = fold_names(targets)
    return (
        names if len(targets) == 1 or len(names) <= _MOST_NAMES_LENGTH else f"{targets[0]} and {len(targets) - 1} more"
    )


def _with_drivers(drivers: Sequence[str]) -> str:
    return f" with driver{'s' if len(drivers) > 1 else ''} {', '.join(drivers)}" if drivers else ""
