"""The top of the page: the verdict, and all that keeps it from being a full, fresh pass."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone

from ...plugins.phrases import counted, listed
from ...probe import Status
from ..baseline_wording import change_summary, comparison_notes
from ..fleet import VERDICT_WORDS, is_fleet, target_tally
from ..grid import is_grid
from ..grid_wording import against, title
from ..model import Report, Result
from ..notes import notes_on
from ..wording import tally
from .markup import Markup, badge, element

_MOST_CHECKS_NAMED = 4


def page_title(report: Report) -> str:
    return f"{report.new_verdict}: {_subject(report)}: {_outcome(report)}"


def header(report: Report) -> Markup:
    marks = [badge(report.new_verdict), *([" ", badge("interrupted")] if report.interrupted else [])]
    written = f"Written by conformance, {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC"
    notes = [element("li", note) for note in _caveats(report)]
    return element(
        "header",
        element("h1", *marks, " ", _subject(report)),
        element("p", element("strong", _outcome(report)), " ", element("span.dim", written), id="outcome"),
        element("ul", *notes, id="notes", aria_label="What the verdict rests on") if notes else "",
    )


def _subject(report: Report) -> str:
    if report.command == "check":
        return title(report)
    files = report.files
    paths = {*files.decided, *files.undecided, *files.unread, *files.unrelated} if files else ()
    return f"{counted(len(paths), 'file')} against {against(report.runs)}"


def _outcome(report: Report) -> str:
    if report.baseline:
        return change_summary(report.runs)
    if is_grid(report):
        counts = Counter(run.verdict for run in report.runs)
        parts = (f"{counts[verdict]} {word}" for verdict, word in VERDICT_WORDS.items() if counts[verdict])
        return f"{len(report.runs)} runs: {', '.join(parts)}"
    if is_fleet(report):
        return target_tally(report)
    results = [result for run in report.runs for result in run.results]
    if report.command == "lint":  # what it finds under several profiles counts once
        results = list({each._replace(finding=each.finding.but(expected=None, observed=None)) for each in results})
    return tally(Counter(result.status for result in results))


def _caveats(report: Report) -> Iterator[str]:
    if report.interrupted:
        yield "The run was interrupted, so not everything was judged."
    warned = [(run.target, each) for run in report.runs for each in run.results if each.status is Status.WARN]
    if any(run.strict for run in report.runs):
        yield "--strict counts each warning as a failure."
    if warnings := [(target, each) for target, each in warned if not each.waived]:
        yield f"There are warnings from {_reach(warnings, report)}."
    if waived := [(target, each) for target, each in warned if each.waived]:
        yield f"Failures were waived for {_reach(waived, report)}."
    yield from notes_on(report.runs)
    if report.files and (unjudged := len(report.files.undecided) + len(report.files.unread)):
        yield f"Nothing was decided for {counted(unjudged, 'file')}."
    if report.baseline:
        yield from comparison_notes(report)
        if report.verdict != report.new_verdict:
            yield f"Only new problems count. With the known ones, the verdict is {report.verdict}."


def _reach(sightings: list[tuple[str, Result]], report: Report) -> str:
    checks = listed(list(dict.fromkeys(result.check for _, result in sightings)), _MOST_CHECKS_NAMED)
    targets = counted(len({target for target, _ in sightings}), "target")
    return f"{checks}, on {targets}" if is_fleet(report) else checks
