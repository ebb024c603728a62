"""A grid for people: the problems behind its cells, then the table, in whichever shape fits the terminal."""

from collections.abc import Iterator, Sequence

from ..probe import Status
from .fleet import group_problems
from .fleet_text import SCREEN_LINES, dim_lines, full_lines, group_lines, shorten_names
from .grid import Cell, Column, grid_of, is_grid
from .grid_wording import among, cell_words, grid_summary, headings, shown_rows, verdict_style, where_in
from .model import Report, Run
from .notes import notes_on
from .terminal import Terminal, height
from .text_problem import problem_lines
from .text_summary import failure_names, verdict_line
from .wording import printable

_GAP = "   "
_MOST_FAILURES_IN_FULL = 50

# Text, and how it is painted. Widths are those of the text alone.
_Field = list[tuple[str, str | None]]
_Rows = Sequence[tuple[str, Sequence[Cell | None]]]


def grid_lines(report: Report, terminal: Terminal) -> list[str]:
    return [*problems_of(report, report.runs, terminal), *grid_ending(report, terminal)]


def problems_of(report: Report, runs: Sequence[Run], terminal: Terminal) -> list[str]:
    """Each distinct problem of these runs once, with the cells or targets that have it."""
    groups = group_problems(runs)
    where = where_in(report, lambda names: shorten_names(names, terminal))
    if where is None:
        return [line for group in groups for line in (*problem_lines(group.result, terminal), "")]
    # A cell names only a check, so the failures behind the cells may take more than a screen.
    failures = [group for group in groups if group.result.status is not Status.WARN]
    in_full = failures if is_grid(report) and len(failures) <= _MOST_FAILURES_IN_FULL else []
    lines = [line for group in in_full for line in full_lines(group, where, terminal)]
    lines += group_lines(groups[len(in_full) :], where, terminal, SCREEN_LINES - height(lines))
    return [*lines, ""] if lines and lines[-1] else lines


def grid_ending(report: Report, terminal: Terminal) -> list[str]:
    outcome = grid_summary(report) + failure_names(report.runs)
    return [
        *table_lines(report, terminal),
        *dim_lines(notes_on(report.runs), terminal),
        verdict_line(report.verdict, outcome, terminal),
    ]


def table_lines(report: Report, terminal: Terminal) -> list[str]:
    """Targets go down the side. If that is too wide they go across the top, and failing that each has a list."""
    grid = grid_of(report)
    rows, left_off = shown_rows(grid)
    titles = headings(grid.columns)
    depth = max(map(len, titles))
    top = [[_bold(""), *(_bold("".join(each[line : line + 1])) for each in titles)] for line in range(depth)]
    upright = [*top, *([_bold(name), *map(_field, cells)] for name, cells in rows)]
    turned = [[_bold(""), *(_bold(name) for name, _ in rows)]]
    turned += [[_bold(", ".join(each)), *(_field(cells[at]) for _, cells in rows)] for at, each in enumerate(titles)]
    fitting = (table for table in (upright, turned) if not terminal.width or _width(table) <= terminal.width)
    table = next(fitting, None)
    lines = list(_aligned(table, terminal) if table else _listed(rows, grid.columns, terminal))
    if left_off:
        lines += dim_lines([left_off], terminal)
    return [*lines, ""]


def _bold(text: str) -> _Field:
    return [(printable(text), "bold")] if text else []


def _field(cell: Cell | None) -> _Field:
    verdict, cause = cell_words(cell)
    return [(verdict, verdict_style(verdict)), *([(f" {printable(cause)}", None)] if cause else [])]


def _length(field: _Field) -> int:
    return sum(len(text) for text, _ in field)


def _painted(field: _Field, terminal: Terminal) -> str:
    return "".join(terminal.paint(text, style) if style else text for text, style in field)


def _widths(table: Sequence[Sequence[_Field]]) -> list[int]:
    return [max(map(_length, column)) for column in zip(*table)]


def _width(table: Sequence[Sequence[_Field]]) -> int:
    return sum(_widths(table)) + len(_GAP) * (len(table[0]) - 1)


def _aligned(table: Sequence[Sequence[_Field]], terminal: Terminal) -> Iterator[str]:
    widths = _widths(table)
    for row in table:
        fields = (_painted(field, terminal) + " " * (width - _length(field)) for field, width in zip(row, widths))
        yield _GAP.join(fields).rstrip()


def _listed(rows: _Rows, columns: Sequence[Column], terminal: Terminal) -> Iterator[str]:
    for name, cells in rows:
        yield terminal.paint(terminal.wrap(name, 0), "bold")
        judged = {column: cell for column, cell in zip(columns, cells) if cell}
        alike: dict[tuple[str, str], list[Column]] = {}
        for column, cell in judged.items():
            alike.setdefault(cell_words(cell), []).append(column)
        for (verdict, cause), own in alike.items():
            rest = terminal.wrap(f"{cause} {among(own, list(judged))}".strip(), len(verdict) + 3)
            yield f"  {terminal.paint(verdict, verdict_style(verdict))} {rest}".rstrip()
