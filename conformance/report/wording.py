"""Phrasing that the formats share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..probe import Finding, Status
from .model import SEVERITY, Report, Result

_COUNT_WORDS = {
    Status.FAIL: ("failed", "failed"),
    Status.ERROR: ("error", "errors"),
    Status.WARN: ("warning", "warnings"),
    Status.PASS: ("passed", "passed"),
    Status.SKIP: ("skipped", "skipped"),
}
# Control characters, direction overrides, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line that cannot move a cursor or pose as another line of the report."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0] in "\n\t" else ascii(match[0])[1:-1], text)


def details(finding: Finding) -> list[tuple[str, str]]:
    labelled = {
        "found": finding.observed,
        "required": finding.expected,
        "source": finding.source,
        "why": finding.why,
        "fix": finding.fix,
    }
    return [(label, text) for label, text in labelled.items() if text]


def interrupted_mark(report: Report) -> str:
    return " (interrupted)" if report.interrupted else ""


def known_mark(result: Result) -> str:
    return " (known)" if result.known else ""


def place_in_file(finding: Finding) -> str:
    """ "Dockerfile:3", "Dockerfile", or nothing for a finding that is about no file."""
    if finding.file and finding.line:
        return f"{finding.file}:{finding.line}"
    return finding.file or ""


def tally(counts: Counter[Status]) -> str:
    parts = [f"{counts[status]} {_COUNT_WORDS[status][counts[status] > 1]}" for status in SEVERITY if counts[status]]
    return ", ".join(parts) or "nothing to judge"


def gist(finding: Finding) -> Finding:
    """What it says, without where it was read and what was measured. This can be hashed, as a finding may not."""
    return finding.but(subject="", source=None, cause="", metrics=None, series=None, pairs=None)


def fold(results: Iterable[Result]) -> list[Result]:
    """Merge results that differ only in their subject, such as the same fault on eight GPUs."""
    groups: dict[Result, list[Result]] = {}
    for result in results:
        groups.setdefault(result._replace(finding=gist(result.finding)), []).append(result)
    return [
        group[0]._replace(finding=group[0].finding.but(subject=join_subjects([each.finding.subject for each in group])))
        for group in groups.values()
    ]


def join_subjects(subjects: Sequence[str]) -> str:
    """ "GPU 0", "GPU 1", "GPU 2" and "GPU 5" become "GPU 0-2,5"."""
    numbered: dict[str, list[str]] = {}
    for subject in dict.fromkeys(filter(None, subjects)):
        match = re.fullmatch(r"(.+ )(\d{1,6})", subject)
        numbered.setdefault(match[1] if match else subject, []).extend([match[2]] if match else [])
    return ", ".join(prefix + number_ranges(numbers) for prefix, numbers in numbered.items())


def number_ranges(numbers: Iterable[str]) -> str:
    """ "01", "02", "03" and "07" become "01-03,07"."""
    spans: list[tuple[str, str]] = []
    for number in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if spans and number == str(int(spans[-1][1]) + 1).zfill(len(spans[-1][0])):
            spans[-1] = (spans[-1][0], number)
        else:
            spans.append((number, number))
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


def headline(finding: Finding) -> str:
    """The message, behind whatever it does not already name."""
    subject = "" if finding.subject in finding.message else finding.subject
    label = ", ".join(filter(None, [subject, finding.variant]))
    return f"{label}: {finding.message}" if label else finding.message


def placed_headline(finding: Finding) -> str:
    return f"{place_in_file(finding)}: {headline(finding)}" if finding.file else headline(finding)
