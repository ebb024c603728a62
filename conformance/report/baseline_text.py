"""A comparison with a baseline, for people: what is new in full, then a line for each known and mended problem."""

from collections.abc import Iterator, Sequence

from .baseline_wording import change_summary, comparison_notes, only_known, only_mended, only_new
from .fleet import Where, group_problems
from .fleet_text import dim_lines, shorten_names
from .grid import is_grid
from .grid_text import problems_of, table_lines
from .grid_wording import title, where_in
from .model import Report, Run
from .notes import notes_on
from .terminal import Terminal
from .text_summary import failure_names, verdict_line
from .wording import headline, interrupted_mark, printable

_MOST_LINES = 10
_LABEL_WIDTH = 7


def baseline_lines(report: Report, terminal: Terminal) -> list[str]:
    return [*problems_of(report, only_new(report.runs), terminal), *baseline_ending(report, terminal)]


def baseline_ending(report: Report, terminal: Terminal) -> list[str]:
    where = where_in(report, lambda names: shorten_names(names, terminal))
    lines = [] if terminal.verbose else list(_brief("known", "dim", only_known(report.runs), where, terminal))
    lines += _brief("mended", "pass", only_mended(report.runs), where, terminal)
    lines += [""] if lines else []
    lines += table_lines(report, terminal) if is_grid(report) else []
    lines += dim_lines(notes_on(report.runs), terminal) + dim_lines(comparison_notes(report), terminal)
    outcome = f"{title(report)}: {change_summary(report.runs)}{failure_names(only_new(report.runs))}"
    return [*lines, verdict_line(report.new_verdict, outcome + interrupted_mark(report), terminal)]


def _brief(label: str, style: str, runs: Sequence[Run], where: Where | None, terminal: Terminal) -> Iterator[str]:
    groups = group_problems(runs)
    shown = groups if terminal.verbose else groups[:_MOST_LINES]
    start = terminal.paint(f"{label:<{_LABEL_WIDTH}}", style)
    for group in shown:
        result = group.result
        place = f" (on {where(group)})" if where else ""
        text = f"{printable(result.check)}  {headline(result.finding)}{place}"
        yield start + terminal.wrap(text, _LABEL_WIDTH)
    if len(shown) < len(groups):
        yield start + terminal.wrap(f"{len(groups) - len(shown)} more, which --verbose shows", _LABEL_WIDTH)
