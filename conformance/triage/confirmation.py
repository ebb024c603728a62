"""`explain --check`: run the checks that would confirm a log's causes, and reorder the causes by what they find."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..errors import UsageError
from ..explain.reading import Checked, LogReading
from ..explain.signatures import Cause
from ..plugins.registry import Registry
from ..probe import Status
from ..profile_loading.profiles import ProfileSpec
from ..report.model import SEVERITY, Result, Run
from ..report.progress import Progress
from ..report.wording import headline
from ..runner.options import Options
from ..runner.run import check_targets
from ..targets.base import Target

_ORDER = {"confirmed": 0, "not judged": 1, "not found": 2}
_VARIABLES = "env.vars"


def confirm(
    reading: LogReading,
    targets: Sequence[Target],
    specs: Sequence[ProfileSpec],
    registry: Registry,
    options: Options,
    progress: Progress,
) -> tuple[LogReading, bool]:
    """The reading with what was found, and whether every target could be judged."""
    causes = [suspect.cause for suspect in reading.suspects]
    checks = sorted({check for cause in causes for check in cause.checks if check in registry.selectors})
    runs: Sequence[Run] = ()
    if checks:
        layers = sorted({cause.layer for cause in causes if cause.layer and cause.layer in registry.profiles})
        runs = _run(targets, specs, layers, registry, replace(options, only=checks), progress)
    checked = {cause.id: _weigh(cause, runs) for cause in causes}
    suspects = sorted(reading.suspects, key=lambda each: _ORDER[checked[each.cause.id].outcome])
    return replace(reading, suspects=suspects, checked=checked), all(run.was_judged for run in runs)


def _run(
    targets: Sequence[Target],
    specs: Sequence[ProfileSpec],
    layers: Sequence[str],
    registry: Registry,
    options: Options,
    progress: Progress,
) -> Sequence[Run]:
    """Without the layers where a profile cannot take them, as one for a machine with no GPU cannot."""
    report = None
    if layers:
        with suppress(UsageError):
            report = check_targets(targets, [_with_layers(each, layers) for each in specs], registry, options, progress)
    if report is None or all(result.check == "profile.auto" for run in report.runs for result in run.results):
        report = check_targets(targets, specs, registry, options, progress)
    if report.interrupted:
        raise KeyboardInterrupt
    return report.runs


def _with_layers(spec: ProfileSpec, layers: Sequence[str]) -> ProfileSpec:
    """They go first, so that the user's own values stand. A file with a + in its name cannot be layered."""
    if any("+" in part for part in spec.parts):
        return spec
    return replace(spec, text="+".join([*(layer for layer in layers if layer not in spec.parts), *spec.parts]))


def _weigh(cause: Cause, runs: Sequence[Run]) -> Checked:
    if not cause.checks:
        return Checked("not judged", "no check can show it")
    own = [(run, result) for run in runs for result in run.results if _bears_on(cause, result)]
    own += [(run, result) for run in runs if not run.was_judged for result in run.results]
    if not own:
        return Checked("not judged", f"{cause.checks[0]} does not judge it under this target's profile")
    # What did fail says more than what could not be determined.
    run, worst = min(own, key=lambda pair: (not pair[1].finding.is_problem, SEVERITY.index(pair[1].status)))
    said = _described(run, worst)
    if worst.finding.is_problem:
        return Checked("confirmed", said, worst.finding.fix)
    if worst.status is Status.PASS or (worst.check == _VARIABLES and worst.finding.missing):
        return Checked("not found", said)
    # Under --only, any other failure in the run is that of a prerequisite.
    blocker = next((each for each in run.results if each.status is Status.FAIL), None)
    if blocker and worst.status is Status.SKIP:
        return Checked("not judged", f"{said}. {_described(run, blocker)}", blocker.finding.fix)
    return Checked("not judged", said, worst.finding.fix)


def _bears_on(cause: Cause, result: Result) -> bool:
    """One check judges every variable, and a cause is about those that it names."""
    subject = result.finding.subject
    if result.check == _VARIABLES and subject and subject not in re.findall(r"\w+", f"{cause.message} {cause.next}"):
        return False
    return result.check in cause.checks


def _described(run: Run, result: Result) -> str:
    # With a colon after it, "pass" would read as a password's name, and the next word would be hidden.
    return f"{result.check} on {run.target} ({result.status.value}): {headline(result.finding)}"
