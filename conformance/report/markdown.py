"""Markdown, for job summaries and review comments."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ..probe import Status
from .baseline_wording import change_summary, comparison_notes, only_known, only_mended, only_new
from .fleet import Group, group_problems, has_several_profiles, is_fleet, summary, targets_by_verdict
from .fleet_names import fold_names
from .grid import Cell, grid_of, is_grid
from .grid_wording import against, cell_words, grid_summary, headings, shown_rows, shows_each_run, title, where_in
from .model import PROBLEMS, Report, Result, Run
from .notes import notes_on
from .terminal import Terminal
from .wording import details, fold, headline, interrupted_mark, placed_headline, printable, tally

# GitHub refuses a comment of more than 65,536 characters.
MAX_LENGTH = 60_000
MAX_TEXT_LENGTH = 1_000
_MAX_CELL_LENGTH = 120
_SHORTENED = "_This is shortened. For every finding, add `--output report.html` or `--output report.json`._\n"
# A word that no dialect turns into markup, a link, a mention or an emoji.
_PLAIN = re.compile(r"""(?!.*(?:://|www\.|:\S+:|(?:mailto|xmpp):))(?:[^\W_]|[(),.;:'"%/=+?-])*""", re.I)
_WORD = re.compile(r"(\S+?)([,.;:]*)(?=\s|$)")


def render(report: Report, terminal: Terminal) -> str:
    kept, room = [], MAX_LENGTH
    for block in _all_blocks(report):
        room -= len(block) + 1
        if room < 0:
            kept.append(_SHORTENED)
            break
        kept.append(block)
    return "\n".join(kept)


def inert(text: str) -> str:
    """Text that renders as itself. Backslashes do not stop links and mentions, so odd words become code."""
    line = printable(text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "...")
    return _WORD.sub(lambda word: word[0] if _PLAIN.fullmatch(word[0]) else _code(word[1]) + word[2], line)


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"


def _all_blocks(report: Report) -> Iterator[str]:
    if report.baseline:
        return _baseline_blocks(report)
    if is_grid(report):
        return _grid_blocks(report)
    return _fleet_blocks(report) if is_fleet(report) else _blocks(report)


def _grid_blocks(report: Report) -> Iterator[str]:
    yield f"## {report.verdict.upper()}: {inert(grid_summary(report))}\n"
    yield from _table(report)
    if shows_each_run(report):
        yield from _blocks(report)
    else:
        yield from _paragraph(notes_on(report.runs))
        yield from (_problem(*each) for each in _placed(report, report.runs))


def _baseline_blocks(report: Report) -> Iterator[str]:
    outcome = f"{title(report)}: {change_summary(report.runs)}{interrupted_mark(report)}"
    yield f"## {report.new_verdict.upper()}: {inert(outcome)}\n"
    if is_grid(report):
        yield from _table(report)
    yield from _paragraph([*notes_on(report.runs), *comparison_notes(report)])
    if new := _placed(report, only_new(report.runs)):
        yield "### New\n"
        yield from (_problem(*each) for each in new)
    if mended := _placed(report, only_mended(report.runs)):
        yield "### Mended\n"
        yield from (f"- {_brief(*each)}\n" for each in mended)
    if known := _placed(report, only_known(report.runs)):
        yield _collapsed("Known", (f"- **{each[0].status.value.upper()}** {_brief(*each)}" for each in known))


def _placed(report: Report, runs: Sequence[Run]) -> list[tuple[Result, list[tuple[str, str]]]]:
    """Each distinct problem of these runs, with where it is if the report leaves a doubt."""
    groups = group_problems(runs)
    if where := where_in(report):
        return [(group.result, [("on", where(group))]) for group in groups]
    return [(group.result, [("profile", against(group.runs))] if len(runs) > 1 else []) for group in groups]


def _brief(result: Result, leading: Sequence[tuple[str, str]]) -> str:
    return _line(result) + "".join(f" ({label} {inert(text)})" for label, text in leading)


def _paragraph(sentences: Sequence[str]) -> list[str]:
    """It begins with our own word, since a line's start can make a list or a heading."""
    return [f"Note: {inert(' '.join(sentences))}\n"] if sentences else []


def _table(report: Report) -> Iterator[str]:
    grid = grid_of(report)
    rows, left_off = shown_rows(grid)
    yield _row(["Target", *(inert(", ".join(each)) for each in headings(grid.columns))])
    yield "|---" * (len(grid.columns) + 1) + "|"
    yield from (_row([inert(name), *map(_cell, cells)]) for name, cells in rows)
    yield f"\n{left_off}\n" if left_off else ""


def _row(cells: Iterable[str]) -> str:
    """A bar ends a cell even inside code."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _cell(cell: Cell | None) -> str:
    verdict, rest = cell_words(cell)
    if cell is None or cell.cause is None or cell.verdict == "pass":
        return f"{verdict} {rest}".rstrip()
    message = textwrap.shorten(printable(headline(cell.cause.finding)), _MAX_CELL_LENGTH, placeholder=" ...")
    others = f" (and {len(cell.failing_checks) - 1} more)" if len(cell.failing_checks) > 1 else ""
    return f"**{verdict}** {_code(printable(cell.cause.check))} {inert(message)}{others}"


def _blocks(report: Report) -> Iterator[str]:
    """Every verdict, then every problem, then the rest, so that shortening takes what matters least."""
    for run in report.runs:
        yield f"## {run.verdict.upper()}: {_title(run)}\n"
        yield f"{tally(run.counts).capitalize()}.{_notes(run)}\n"
    folded = [(run, fold(run.results)) for run in report.runs]
    several = len(report.runs) > 1
    for status in PROBLEMS:
        for run, results in folded:
            under = [("profile", run.against)] if several else []
            yield from (_problem(result, under) for result in results if result.status is status)
    for run, results in folded:
        for status, label in ((Status.PASS, "Passed"), (Status.SKIP, "Skipped")):
            if lines := [f"- {_line(result)}" for result in results if result.status is status]:
                yield _collapsed(label, [f"Under {inert(run.against)}:", "", *lines] if several else lines)


def _fleet_blocks(report: Report) -> Iterator[str]:
    yield f"## {report.verdict.upper()}: {inert(summary(report))}\n"
    verdicts = targets_by_verdict(report.runs).items()
    yield "\n".join(f"**{each.upper()}** ({len(names)}): {inert(fold_names(names))}\n" for each, names in verdicts)
    yield from _paragraph(notes_on(report.runs))
    several = has_several_profiles(report)
    for group in group_problems(report.runs):
        leading = [_where(group)]
        if several:
            leading.append(("profile", ", ".join(group.profiles)))
        yield _problem(group.result, leading)


def _where(group: Group) -> tuple[str, str]:
    return f"on {len(group.subjects)} targets" if len(group.subjects) > 1 else "on", group.places


def _title(run: Run) -> str:
    return inert(f"{run.target} against {run.against}")


def _notes(run: Run) -> str:
    picked = f" The profile was picked because {inert(run.profile_reason)}." if run.profile_reason else ""
    left_out = "".join(f" {inert(note)}" for note in notes_on([run]))
    return left_out + picked + (f" Python: {inert(run.python)}" if run.python else "")


def _line(result: Result) -> str:
    return f"{_code(printable(result.check))} {inert(placed_headline(result.finding))}"


def _problem(result: Result, leading: Sequence[tuple[str, str]]) -> str:
    rows = (f"  - {label.capitalize()}: {inert(text)}\n" for label, text in [*leading, *details(result.finding)])
    return f"- **{result.status.value.upper()}** {_line(result)}\n{''.join(rows)}"


def _collapsed(label: str, lines: Iterable[str]) -> str:
    return "\n".join([f"<details><summary>{label}</summary>", "", *lines, "", "</details>", ""])
