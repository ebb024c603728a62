"""The report of `lint` for people: `path:line: status id message`, which editors and terminals can follow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..plugins.phrases import counted
from ..probe import Status
from .baseline_wording import change_summary, comparison_notes, only_mended
from .grid import cell_of
from .grid_wording import against, cell_words, verdict_style
from .model import LintedFiles, Report, Result, Run
from .terminal import Terminal
from .text_summary import failure_names
from .wording import known_mark, place_in_file, printable, tally

_MAX_UNREAD_LINES = 10

# Each distinct result, with the runs that have it.
_Found = dict[Result, list[Run]]


def render(report: Report, terminal: Terminal) -> str:
    """Passes and known problems are only counted, unless it is verbose. With no file to speak of, it is empty."""
    found, mended = _distinct(report.runs), _distinct(only_mended(report.runs))
    files = report.files or LintedFiles()
    count = len({*files.decided, *files.undecided, *files.unread, *files.unrelated})
    if not (found or mended or count):
        return ""
    lines = [
        printable(f"{each.file}:{each.line}: fixed {each.check} {each.old} is now {each.new}") for each in files.fixed
    ]
    lines += _found_lines(found, report, terminal)
    lines += [_line(each, "mended", _under(mended[each], report), terminal) for each in _in_order(mended)]
    lines += _driver_lines(report, terminal)
    notes = [*dict.fromkeys(note for run in report.runs for note in run.left_out)]
    notes += comparison_notes(report) if report.baseline else []
    if notes:
        lines.append(terminal.paint(terminal.wrap(" ".join(notes), 0), "dim"))
    statuses = tally(Counter(each.status for each in found)) if found else "no rule applied"
    statuses = change_summary(report.runs) if report.baseline else statuses + failure_names(report.runs)
    outcome = f"{counted(count, 'file')} against {against(report.runs)}: {statuses}; {_coverage(files)}"
    verdict = report.new_verdict
    return "\n".join([*lines, f"{terminal.paint(verdict.upper(), verdict)}: {printable(outcome)}", ""])


def _distinct(runs: Sequence[Run]) -> _Found:
    found: _Found = {}
    for run in runs:
        for result in run.results:
            found.setdefault(result._replace(finding=result.finding.but(expected=None, observed=None)), []).append(run)
    return found


def _in_order(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: (result.finding.file or "", result.finding.line or 0))


def _found_lines(found: _Found, report: Report, terminal: Terminal) -> Iterator[str]:
    # A commit hook names every file of the commit.
    unread = set(report.files.unread if report.files else ())
    passed_over = [each for each in found if each.status is Status.SKIP and each.finding.file in unread]
    folded = set(() if terminal.verbose else passed_over[_MAX_UNREAD_LINES:])
    for result in _in_order(found):
        if terminal.verbose or not (result.status is Status.PASS or result.known or result in folded):
            yield _line(result, result.status.value, known_mark(result) + _under(found[result], report), terminal)
            advice = {} if result.waived else {"why": result.finding.why, "fix": result.finding.fix}
            for label, text in advice.items():
                if text:
                    yield f"    {terminal.paint(f'{label}:', 'dim')} {printable(text)}"
    if folded:
        yield f"{counted(len(folded), 'more file')} unread; --verbose lists them"


def _under(runs: Sequence[Run], report: Report) -> str:
    return f" [{against(runs)}]" if len(report.runs) > 1 else ""


def _line(result: Result, word: str, ending: str, terminal: Terminal) -> str:
    finding = result.finding
    place = terminal.paint(printable(f"{place_in_file(finding)}:"), "bold") + " " if finding.file else ""
    painted = terminal.paint(word, "pass" if word == "mended" else word)
    return f"{place}{painted} {printable(f'{result.check} {finding.message}{ending}')}"


def _driver_lines(report: Report, terminal: Terminal) -> Iterator[str]:
    """Which of several drivers will do. One may do for one profile and not for another, so each has its own lines."""
    runs = [run for run in report.runs if run.driver]
    if len({run.driver for run in runs}) < 2:
        return
    several_profiles = len({run.profile for run in report.runs}) > 1
    labels = [printable(f"driver {run.driver}" + (f" under {run.profile}" if several_profiles else "")) for run in runs]
    width = max(map(len, labels))
    for label, run in zip(labels, runs):
        verdict, cause = cell_words(cell_of(run))
        yield f"{label:<{width}}   {terminal.paint(verdict, verdict_style(verdict))} {cause}".rstrip()


def _coverage(files: LintedFiles) -> str:
    counts = f"files: {len(files.decided)} decided, {len(files.undecided)} undecided, {len(files.unread)} unread"
    return f"{counts}, {len(files.unrelated)} with nothing about GPUs" if files.unrelated else counts
