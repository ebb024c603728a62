"""Run the checks of one profile over one target's facts: prerequisites first, one failure for one cause."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import TypeVar

from ..plugins.context import Context, undetermined_finding
from ..plugins.parts import NO_OBSTACLE, Check, Job
from ..plugins.registry import Registry, Step
from ..probe import Finding, State, Status, Undetermined, errored, skipped
from ..profile.model import Waiver
from ..profile_loading.profiles import LoadedProfile
from ..report.model import HELD_BACK, Result
from .old_snapshots import Hindsight
from .options import Options, selects
from .unjudged import unjudged

NOT_DECLARED = "the profile asks for nothing here"
# What code raises on a fact that lacks a key, or holds a value of another type.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)
_BLOCKING = (Status.FAIL, Status.ERROR)

Yielded = TypeVar("Yielded")


class Judgement:
    def __init__(self, context: Context, registry: Registry, options: Options, loaded: LoadedProfile) -> None:
        self.context = context
        self.loaded = loaded
        self._hindsight = Hindsight(context.facts, loaded, registry)
        self.steps = registry.steps(context.profile.gpu.vendor)
        self.registry = registry
        self._options = options
        self._results: dict[str, list[Result]] = {}
        # What each check was held back by. It holds back that check's dependents too.
        self._causes: dict[str, list[Result]] = {}
        self._judging: set[str] = set()

    def judge_checks(self) -> None:
        for step in self.steps.values():
            if isinstance(step, Check) and self._options.wants(step.id) and not step.closing:
                self._judge(step)
        for check, finding, *_ in unjudged(self.context, self.registry):
            if self._options.wants(check) and not self._options.skips(check):
                self.record(check, [finding])

    def judge_closing_checks(self) -> None:
        for step in self.steps.values():
            if isinstance(step, Check) and self._options.wants(step.id) and step.closing:
                self._judge(step)

    def has_run_workloads(self) -> bool:
        workloads = (results for check, results in self._results.items() if check.startswith("smoke."))
        return any(result.status is not Status.SKIP for results in workloads for result in results)

    def admit(self, step: Step) -> Context | None:
        """The context for a step, less the devices that failed a prerequisite. None if it may not run at all."""
        if self._options.skips(step.id):
            self.record(step.id, [skipped("left out by --skip")])
            return None
        if problem := next(
            (each for each in step.requires if each.partition(":")[0] not in self.registry.selectors), None
        ):
            self.record(step.id, [errored(f"its prerequisite {problem} is not an installed check")])
            return None
        causes = self._causes[step.id] = [cause for required in step.requires for cause in self._failures(required)]
        if not causes:
            return self.context
        blocked = {cause.finding.subject: cause for cause in reversed(causes)}
        if blocked.keys() < self._device_labels():
            self.record(step.id, [held_back(cause).but(subject=label) for label, cause in blocked.items()])
            return replace(self.context, blocked=blocked.keys())
        self.record(step.id, [held_back(causes[0])])
        return None

    def record(self, check: str, findings: Iterable[Finding]) -> None:
        waivers = self.context.profile.waiver
        self._results.setdefault(check, []).extend(waive(Result(check, finding), waivers) for finding in findings)

    def overrule(self, check: str, findings: Iterable[Finding]) -> None:
        """Record these in place of the check's passes and skips."""
        earlier = self._results.get(check, ())
        self._results[check] = [result for result in earlier if result.status not in (Status.PASS, Status.SKIP)]
        self.record(check, findings)

    def record_once(self, check: str, finding: Finding) -> None:
        """For a fault that several checks run into alike. It counts against the first that it fails."""
        earlier = (result for other, results in self._results.items() if other != check for result in results)
        same = (each for each in earlier if each.status in _BLOCKING and each.finding.message == finding.message)
        cause = next(same, None) if finding.status in _BLOCKING else None
        self.record(check, [held_back(cause).but(subject=finding.subject) if cause else finding])

    def recorded(self, required: str) -> list[Result]:
        """The failures so far of "check" or of "check:subject". Unlike a prerequisite, it is not judged for this."""
        check, _, subject = required.partition(":")
        failures = self._obstacles(check)
        return [result for result in failures if subject in ("", result.finding.subject)]

    def results(self) -> list[Result]:
        """Prerequisites come first. Under `--only`, a check that ran as a prerequisite is shown if it failed."""
        return [
            result
            for check, results in self._results.items()
            for result in results
            if self._options.wants(check) or result.status in _BLOCKING
        ]

    def _judge(self, check: Check) -> None:
        if check.id in self._results or check.id in self._judging:
            return
        self._judging.add(check.id)
        if check.machine and self.context.scope == "image":
            self.record(check.id, [skipped("an image has no machine to judge")])
        elif context := self.admit(check):
            found = guarded(lambda: check.judge(context), on_snapshot=context.facts.taken is not None)
            findings = [self._excused(check, self._hindsight.forgive(check, finding)) for finding in found]
            self.record(check.id, findings or [skipped(NOT_DECLARED)])

    def _excused(self, check: Check, finding: Finding) -> Finding:
        in_the_dark = finding.status is Status.ERROR or (finding.status is Status.FAIL and finding.missing)
        excuses = check.excused_by if in_the_dark else ()
        causes = [cause for other in excuses for cause in self._failures(other)]
        self._causes[check.id] += causes
        return held_back(causes[0]).but(subject=finding.subject) if causes else finding

    def _failures(self, required: str) -> list[Result]:
        check, _, subject = required.partition(":")
        if subject == "*" and not self._options.wants(check):
            return []
        step = self.steps.get(check)
        if isinstance(step, Check):
            self._judge(step)
        own = self._obstacles(check)
        if subject:
            return [result for result in own if subject in ("*", result.finding.subject)]
        return [*self._causes.get(check, ()), *own]

    def _obstacles(self, check: str) -> list[Result]:
        results = self._results.get(check, ())
        return [result for result in results if result.status in _BLOCKING and result.finding.cause != NO_OBSTACLE]

    def _device_labels(self) -> set[str]:
        try:
            return {device.label for device in self.context.all_devices}
        except Exception:  # the prerequisite has reported it
            return set()


def guarded(judge: Callable[[], Iterable[Yielded]], on_snapshot: bool = False) -> Iterator[Yielded | Finding]:
    """What a plugin's function yields, then a finding for the unreadable fact or the crash that cut it short."""
    try:
        for item in judge():
            if not isinstance(item, Finding | Job):
                yield crashed(TypeError(f"it yielded {item!r}, which is not a finding"))
                return
            yield item
    except Undetermined as undetermined:
        yield undetermined_finding(undetermined, required=undetermined.fact.state is not State.UNAVAILABLE)
    except (Exception, SystemExit) as error:
        yield _misread(error) if on_snapshot and isinstance(error, MISSHAPEN) else crashed(error)


def crashed(error: BaseException) -> Finding:
    return errored(f"the check crashed: {type(error).__name__}: {error}", fix="Report this to the check's authors.")


def _misread(error: Exception) -> Finding:
    fix = "Take the snapshot again. If an unedited one gives this too, report it to the check's authors."
    return errored(f"the snapshot may be damaged: {misshapen(error)}", fix=fix)


def misshapen(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"a fact lacks the key {error}"
    return f"a fact is not of the expected form ({type(error).__name__}: {error})"


def waive(result: Result, waivers: Iterable[Waiver]) -> Result:
    finding = result.finding
    if finding.status is not Status.FAIL:
        return result
    for waiver in waivers:
        if selects(waiver.check, result.check) and waiver.subject in (None, finding.subject):
            if waiver.until and waiver.until < date.today():
                result = Result(
                    result.check, finding.but(message=f"{finding.message} (its waiver ended on {waiver.until})")
                )
                continue
            note = f"waived{f' until {waiver.until}' if waiver.until else ''}: {waiver.reason}"
            return Result(result.check, finding.but(status=Status.WARN, message=f"{finding.message} ({note})"), True)
    return result


def held_back(cause: Result) -> Finding:
    outcome = "failed" if cause.status is Status.FAIL else "could not be determined"
    return skipped(f"{cause.check} {outcome}", cause=HELD_BACK)
