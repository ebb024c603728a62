"""The results as the page's script reads them. Most hosts of a fleet say the same, so each cell is kept once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...probe import Finding, Status
from ..fleet_names import plain_name
from ..model import SEVERITY, Report, Result, Run
from ..notes import notes_on
from ..wording import details, fold, headline, placed_headline, printable

_ORDER = ("fail", "error", "warn", "known", "pass", "skip")
# Such as "GPU 0-7". What they hold can be counted together, unlike the values of two variables.
_DEVICES = re.compile(r"\S+ \d[\d,-]*")


def rows_of(report: Report) -> list[Run]:
    """Worst first. For lint there is a row for each file."""
    runs = [each for run in report.runs for each in _by_file(run)] if report.command == "lint" else report.runs
    return sorted(runs, key=lambda run: _ORDER.index(_standing(run)))


def results_data(report: Report, runs: Sequence[Run]) -> dict[str, Any]:
    """A row has a cell number for each check, or -1. A cell lists its findings, worst first."""
    columns: dict[str, int] = {}
    cells: dict[tuple[Result, ...], int] = {}
    rows = []
    # The fullest run sets the order of the columns.
    for result in max((run.results for run in runs), key=len, default=()):
        columns.setdefault(result.check, len(columns))
    names = _names([run.target for run in runs], report)
    for run in runs:
        by_column: dict[int, list[Result]] = {}
        for result in _comparable(run):
            by_column.setdefault(columns.setdefault(result.check, len(columns)), []).append(result)
        numbers = {column: cells.setdefault(tuple(results), len(cells)) for column, results in by_column.items()}
        rows.append(
            {
                "target": printable(run.target),
                "name": printable(names[run.target]),
                "against": printable(run.against),
                "standing": _standing(run),
                "verdict": run.verdict,
                "strict": run.strict,
                "notes": [[label, printable(text)] for label, text in _notes(run, len(runs) > 1) if text],
                "cells": [numbers.get(column, -1) for column in range(len(columns))],
            }
        )
    return {
        "noun": "file" if report.command == "lint" else "target",
        "hasBaseline": bool(report.baseline),
        "checks": list(map(printable, columns)),
        "cells": list(map(_cell, cells)),
        "rows": rows,
    }


def _by_file(run: Run) -> Iterator[Run]:
    files: dict[str, list[Result]] = {}
    for result in run.results:
        files.setdefault(result.finding.file or run.target, []).append(result)
    return (replace(run, target=file, results=results, mended=()) for file, results in files.items())


def _standing(run: Run) -> str:
    """Its verdict, unless "pass" would claim too much."""
    if run.new_verdict != "pass":
        return run.new_verdict
    if run.verdict != "pass":
        return "known"
    return next((status.value for status in (Status.WARN, Status.PASS) if run.counts[status]), "skip")


def _names(targets: Sequence[str], report: Report) -> dict[str, str]:
    """Plain names, if they tell the targets apart."""
    plain = {target: plain_name(target) for target in targets}
    is_clear = report.command == "check" and len(set(plain.values())) == len(plain)
    return plain if is_clear else {target: target for target in targets}


def _comparable(run: Run) -> Iterator[Result]:
    """Without measurements, and with a value also where the profile asks for none, if the run has read it."""
    values = {trait.key: str(trait.value) for trait in run.traits if trait.key}
    for result in run.results:
        finding = result.finding
        if finding.metrics is not None or finding.series is not None or finding.pairs is not None:
            yield result._replace(finding=finding.but(metrics=None, series=None, pairs=None))
        elif finding.status is Status.SKIP and result.check in values:
            yield result._replace(finding=finding.but(observed=values[result.check]))
        else:
            yield result


def _notes(run: Run, has_others: bool) -> Iterator[tuple[str, str | None]]:
    yield "picked because", run.profile_reason
    yield "Python", run.python
    if has_others:  # or the top of the page has said it
        yield "note", " ".join(notes_on([run]))
        yield from (("mended", f"{each.check} {headline(each.finding)}") for each in run.mended)


def _cell(results: tuple[Result, ...]) -> list[Any]:
    """Each finding is its status, its text, its details, its value if that is not its text, and its marks."""
    listed = []
    for result in sorted(fold(results), key=lambda each: SEVERITY.index(each.status)):
        finding = result.finding
        text, value = printable(placed_headline(finding)), printable(_value(finding))
        marks = [mark for mark, applies in (("known", result.known), ("waived", result.waived)) if applies]
        rows = [[label, printable(each)] for label, each in details(finding)]
        listed.append([finding.status.value, text, rows, "" if value == text else value, *marks])
    return listed


def _value(finding: Finding) -> str:
    subject = "" if _DEVICES.fullmatch(finding.subject) else finding.subject
    return headline(finding.but(subject=subject, message=finding.observed or finding.message))
