"""How the formats word a comparison with a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..plugins.phrases import counted, listed
from .fleet_names import fold_names
from .grid_wording import against
from .model import HELD_BACK, PROBLEMS, Report, Result, Run


def only_new(runs: Iterable[Run]) -> list[Run]:
    return [replace(run, results=[each for each in run.results if not each.known]) for run in runs]


def only_known(runs: Iterable[Run]) -> list[Run]:
    return [replace(run, results=[each for each in run.results if each.known]) for run in runs]


def only_mended(runs: Iterable[Run]) -> list[Run]:
    return [replace(run, results=run.mended) for run in runs]


def changes(runs: Sequence[Run]) -> dict[str, int]:
    """The numbers of new, known and mended problems. What lint finds under several profiles counts once."""
    kinds = {"new": only_new(runs), "known": only_known(runs), "mended": only_mended(runs)}
    return {
        kind: len({_identity(run, each) for run in own for each in run.results if each.status in PROBLEMS})
        for kind, own in kinds.items()
    }


def change_summary(runs: Sequence[Run]) -> str:
    """ "nothing new, 2 known, 1 mended", and the targets that would otherwise seem to have passed."""
    counts = changes(runs)
    first = f"{counts['new']} new" if counts["new"] else "nothing new"
    if counts["new"] and all(run.new_verdict == "pass" for run in runs):
        first = counted(counts["new"], "new warning")
    summary = ", ".join([first, *(f"{counts[kind]} {kind}" for kind in ("known", "mended") if counts[kind])])
    unjudged = _still_unjudged(runs)
    return f"{summary}; NOT JUDGED: {_named(unjudged)}" if unjudged else summary


def comparison_notes(report: Report) -> list[str]:
    """Where a run was not compared with one of the same name, and where a known error hides a whole target."""
    notes = [f"The baseline is {report.baseline}."]
    renamed: dict[str, list[Run]] = {}
    for run in report.runs:
        if run.compared_with and list(run.compared_with) != [(run.target, run.profile, run.driver)]:
            renamed.setdefault(run.target, []).append(run)
    sentences = list(dict.fromkeys(_compared(runs) for runs in renamed.values()))
    notes += sentences if len(sentences) <= 3 else [f"{len(renamed)} targets were compared with their nearest runs."]
    if strangers := [run.target for run in report.runs if not run.compared_with]:
        notes.append(f"The baseline has no run for {_named(strangers)}, where every problem is new.")
    if unjudged := _still_unjudged(report.runs):
        notes.append(f"Nothing was judged on {_named(unjudged)}, now or in the baseline.")
    passing = (run for run in report.runs if run.new_verdict == "pass")
    if held := [(run.target, each.check) for run in passing for each in run.results if each.finding.cause == HELD_BACK]:
        targets, checks = (list(dict.fromkeys(column)) for column in zip(*held))
        notes.append(f"On {_named(targets)}, known problems kept these from being judged: {listed(checks, 8)}.")
    return notes


def _still_unjudged(runs: Iterable[Run]) -> list[str]:
    return [run.target for run in runs if run.is_still_unjudged]


def _named(targets: Sequence[str]) -> str:
    names = fold_names(targets)
    return names if len(names) <= 200 else f"{len(set(targets))} of the targets"


def _compared(runs: Sequence[Run]) -> str:
    earlier = [Run(target, profile, (), driver=driver) for run in runs for target, profile, driver in run.compared_with]
    now, before = against(runs), against(earlier)
    if runs[0].target == earlier[0].target:
        return f"Results for {now} are compared with those for {before}."
    if now == before:
        return f"{runs[0].target} is compared with {earlier[0].target}."
    return f"{runs[0].target} against {now} is compared with {earlier[0].target} against {before}."


def _identity(run: Run, result: Result) -> tuple[object, ...]:
    finding = result.finding
    return run.target, result.check, finding.file, finding.line, finding.subject, finding.variant, finding.message
