"""`# conformance: ignore[ID] reason`, at the end of a line or on a line of its own above it."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from ..errors import suggest
from ..probe import Status, skipped
from ..report.model import Result
from ..runner.options import selects

IGNORE_CHECK = "lint.ignore"
MAX_UNKNOWN_IDS = 20

_COMMENT = re.compile(r"(?:#|//)\s*conformance:\s*ignore\s*\[([^][]*)\][\s:-]*(.*)")


def apply_ignores(results: list[Result], text: str) -> list[Result]:
    if "conformance:" not in text:
        return results
    lines = text.split("\n")
    return [_ignored(result, lines) for result in results]


def unknown_ids(text: str, selectors: Collection[str]) -> Iterator[Result]:
    """The ids that waive nothing. Each is a skip, since a warning would change the exit code of `--strict`."""
    if "conformance:" not in text:
        return
    unknown = (
        (number, name)
        for number, line in enumerate(text.split("\n"), 1)
        if (comment := _COMMENT.search(line))
        for name in _ids(comment)
        if name not in selectors
    )
    for number, name in islice(unknown, MAX_UNKNOWN_IDS):
        message = f"ignore[{name}] waives nothing, since no lint rule has that id. {suggest(name, selectors)}"
        yield Result(IGNORE_CHECK, skipped(message, subject=name, line=number))


def _ids(comment: re.Match[str]) -> list[str]:
    return [name for each in comment[1].split(",") if (name := each.strip())]


def _ignored(result: Result, lines: list[str]) -> Result:
    finding = result.finding
    if finding.status not in (Status.FAIL, Status.WARN) or result.waived:
        return result
    for candidate in _candidates(lines, min(finding.line or 1, len(lines)) - 1):
        comment = _COMMENT.search(candidate)
        if comment and any(selects(each, result.check) for each in _ids(comment)):
            if not (reason := comment[2].strip()):
                note = "its ignore comment needs a reason"
                return Result(result.check, finding.but(message=f"{finding.message} ({note})"))
            message = f"{finding.message} (ignored: {reason})"
            if finding.status is Status.FAIL:
                return Result(result.check, finding.but(status=Status.WARN, message=message), True)
            return Result(result.check, skipped(message, subject=finding.subject, line=finding.line), True)
    return result


def _candidates(lines: list[str], index: int) -> Iterator[str]:
    """The line, and the comments above it or above any earlier line of the same continued command."""
    yield lines[index]
    for above in range(index - 1, max(index - 200, -1), -1):
        if lines[above].lstrip().startswith(("#", "//")):
            yield lines[above]
        elif not lines[above].rstrip().endswith("\\"):
            return
