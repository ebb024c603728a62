"""The report for people: what failed comes first, with its cause and fix."""

from collections.abc import Iterable, Iterator, Sequence

from ..probe import Status
from .fleet import is_fleet
from .fleet_text import fleet_ending, fleet_lines
from .grid import is_grid
from .model import PROBLEMS, Report, Result, Run
from .terminal import Terminal, height
from .text_problem import STATUS_WIDTH, problem_lines
from .text_summary import family_lines, note_lines, run_ending
from .wording import fold, headline

HEALTHY_LINES = 16


def render(report: Report, terminal: Terminal) -> str:
    return "\n".join("\n".join(lines) + "\n" for lines in _blocks(report, terminal))


def _blocks(report: Report, terminal: Terminal) -> Sequence[Iterable[str]]:
    if report.baseline or is_grid(report):
        return _compared_blocks(report, terminal)
    if is_fleet(report) and not terminal.verbose:
        return [fleet_lines(report, terminal)]
    blocks = [run_lines(run, terminal) for run in report.runs]
    return [*blocks, fleet_ending(report, terminal)] if is_fleet(report) else blocks


def _compared_blocks(report: Report, terminal: Terminal) -> list[Iterable[str]]:
    from .baseline_text import baseline_ending, baseline_lines  # few runs have either
    from .grid_text import grid_ending, grid_lines
    from .grid_wording import shows_each_run

    lines, ending = (baseline_lines, baseline_ending) if report.baseline else (grid_lines, grid_ending)
    if terminal.verbose or shows_each_run(report):
        return [*(run_lines(run, terminal) for run in report.runs), ending(report, terminal)]
    return [lines(report, terminal)]


def run_lines(run: Run, terminal: Terminal) -> Iterator[str]:
    results = fold(run.results)
    for status in PROBLEMS:
        for result in results:
            if result.status is status:
                yield from problem_lines(result, terminal)
                yield ""
    ending = [*note_lines(run, terminal), run_ending(run, terminal)]
    if terminal.verbose:
        lines = [*_pass_lines(results, terminal), *_skip_lines(results, terminal)]
    else:
        lines = family_lines(run, terminal, HEALTHY_LINES - height(["", *ending]))
    if lines:
        yield from [*lines, ""]
    yield from ending


def _pass_lines(results: Sequence[Result], terminal: Terminal) -> Iterator[str]:
    passes = [result for result in results if result.status is Status.PASS]
    width = max((len(result.check) for result in passes), default=0) + 2
    for result in passes:
        message = terminal.wrap(headline(result.finding), STATUS_WIDTH + width)
        yield f"{terminal.paint('pass', 'pass')}  {result.check:<{width}}{message}"


def _skip_lines(results: Sequence[Result], terminal: Terminal) -> Iterator[str]:
    """One line for each reason, however many checks it holds for."""
    by_reason: dict[str, list[str]] = {}
    for result in (each for each in results if each.status is Status.SKIP):
        subject = result.finding.subject
        name = result.check if subject in result.finding.message else f"{result.check} ({subject})"
        by_reason.setdefault(result.finding.message, []).append(name)
    for reason, names in by_reason.items():
        yield terminal.paint("skip  " + terminal.wrap(f"{', '.join(names)}: {reason}", STATUS_WIDTH), "skip")
