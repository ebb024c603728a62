"""Workflow commands, which GitHub Actions turns into annotations."""

from collections.abc import Iterator

from ..probe import Status
from .baseline_wording import change_summary
from .model import SEVERITY, Report, Result, Run
from .terminal import Terminal
from .wording import details, fold, headline, known_mark, placed_headline, printable, tally

_COMMANDS = {Status.FAIL: "error", Status.ERROR: "error", Status.WARN: "warning"}


def render(report: Report, terminal: Terminal) -> str:
    """The worst come first, since GitHub shows only the first few annotations of a step. Known ones are notices."""
    problems = [(run, result) for run in report.runs for result in fold(run.results) if result.status in _COMMANDS]
    problems.sort(key=lambda each: (each[1].known, SEVERITY.index(each[1].status)))
    lines = [_annotation(run, result) for run, result in problems]
    lines += [_inert(printable(line)) for run in report.runs for line in _plain_lines(run, bool(report.baseline))]
    return "".join(f"{line}\n" for line in lines)


def _plain_lines(run: Run, is_compared: bool) -> Iterator[str]:
    for result in fold(run.mended):
        yield f"mended {result.check} {placed_headline(result.finding)}"
    if run.results or run.mended:
        outcome = change_summary([run]) if is_compared else tally(run.counts)
        verdict = "known" if run.is_still_unjudged else run.new_verdict
        yield f"{verdict.upper()}: {run.target} against {run.against}: {outcome}"


def _annotation(run: Run, result: Result) -> str:
    finding = result.finding
    place = {"file": finding.file, "line": str(finding.line or 1)} if finding.file else {}
    title = (
        f"{result.check} ({run.against})" if finding.file else f"{result.check} ({run.target} against {run.against})"
    )
    properties = ",".join(
        f"{key}={_escape(printable(value), '%:,')}" for key, value in {**place, "title": title}.items()
    )
    notes = [f"{label}: {text}" for label, text in details(finding) if not (finding.file and label == "source")]
    body = "%0A".join(_escape(printable(line), "%") for line in [headline(finding) + known_mark(result), *notes])
    command = "error" if run.strict else _COMMANDS[result.status]
    return f"::{'notice' if result.known else command} {properties}::{body}"


def _escape(text: str, characters: str) -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in characters})


def _inert(line: str) -> str:
    """The runner also obeys `##[command]`, anywhere in a plain line."""
    return line.replace("##[", "## [")
