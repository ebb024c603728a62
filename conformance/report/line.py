"""One short line, for node-problem-detector and for the reason of a drain."""

from collections import Counter

from .model import PROBLEMS, Report, Run
from .terminal import Terminal
from .wording import fold, headline, printable, tally

# node-problem-detector cuts there, even inside a character. The line's end is counted too.
MAX_BYTES = 80
_CUT = b"..."


def render(report: Report, terminal: Terminal) -> str:
    line = printable(_summary(report)).encode()
    if len(line) >= MAX_BYTES:
        line = line[: MAX_BYTES - 1 - len(_CUT)] + _CUT
    return line.decode(errors="ignore") + "\n"


def _summary(report: Report) -> str:
    """The verdict is that of the exit code, since node-problem-detector reads the two together."""
    verdict = report.new_verdict
    if report.interrupted and verdict == "pass":
        return "error: interrupted"
    # A new warning must not crowd out a target that was not judged.
    is_incomplete = verdict == "pass" and any(run.is_still_unjudged for run in report.runs)
    if not is_incomplete and (worst := _worst_new_problem(report)):
        return f"{verdict} {worst}"
    if report.baseline:
        from .baseline_wording import change_summary

        return f"{verdict}: {change_summary(report.runs)}"
    return f"{verdict}: {tally(sum((run.counts for run in report.runs), Counter()))}"


def _worst_new_problem(report: Report) -> str | None:
    for status in PROBLEMS:
        for run in report.runs:
            if problems := fold(result for result in run.results if result.status is status and not result.known):
                return f"{problems[0].check}: {_where(run, report)}{headline(problems[0].finding)}"
    return None


def _where(run: Run, report: Report) -> str:
    parts = [run.target.split("://")[-1]] if len({each.target for each in report.runs}) > 1 else []
    if run.driver and len({each.driver for each in report.runs}) > 1:
        parts.append(f"driver {run.driver}")
    return f"{', '.join(parts)}: " if parts else ""
