"""Decide which workloads run where, and record what they find."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..errors import TargetError
from ..plugins.context import Context, qualified
from ..plugins.multi_host import MultiHostWorkload
from ..plugins.parts import BARE_RUNTIMES, Job, Workload
from ..plugins.vendor import DEFAULT_FRAMEWORK
from ..probe import DEVICE_BUSY, Finding, Status, errored, skipped
from ..profile.requirement import WorkloadSettings
from ..report.progress import Progress
from ..targets.base import Session
from .batches import Outcome, PlannedJob, run_jobs
from .causes import Causes, as_needed
from .judging import Judgement, guarded, held_back
from .options import Options
from .unjudged import written

# A dozen contexts with their libraries loaded, and some to spare.
_FREE_BYTES_TO_SHARE = 12 * 2**30
_WAYS_ROUND = "Point --python at the environment that jobs use, add the node layer for a bare host, or pass --no-smoke."


def run_workloads(
    judgement: Judgement, session: Session | None, options: Options, progress: Progress
) -> list[PlannedJob]:
    """`session` is None where nothing can be run. The result is the jobs that wait for the other hosts."""
    jobs: list[PlannedJob] = []
    for name, settings in _declared(judgement):
        check = f"smoke.{name}"
        workload = judgement.steps.get(check)
        if not options.wants(check):
            continue
        if not isinstance(workload, Workload):
            judgement.record(check, [errored("this workload does not exist for the profile's vendor")])
        elif reason := _reason_to_run_none(workload, judgement.context, session, options):
            judgement.record(check, [skipped(reason)])
        else:
            jobs += _jobs_of(workload, settings, judgement)
    waiting = [planned for planned in jobs if isinstance(planned.workload, MultiHostWorkload)]
    jobs = [planned for planned in jobs if not isinstance(planned.workload, MultiHostWorkload)]
    if session and jobs:
        causes = Causes(judgement)
        for outcome in _reviewed(_run(jobs, judgement, session, options, progress), judgement):
            causes.record(outcome)
    return waiting


def _declared(judgement: Judgement) -> Iterator[tuple[str, WorkloadSettings]]:
    profile = judgement.context.profile
    tables, asked_for = list(profile.smoke.workloads()), {key for key, _ in written(profile)}
    for step in judgement.steps.values():
        if isinstance(step, Workload) and step.name not in dict(tables) and asked_for.intersection(step.judges):
            yield step.name, step.settings()
    yield from tables


def _jobs_of(workload: Workload, settings: WorkloadSettings, judgement: Judgement) -> Iterator[PlannedJob]:
    """Whatever cannot be a job is recorded."""
    check, insisted = workload.id, judgement.loaded.user_writes(("smoke", workload.name))
    if not insisted and not settings.is_off and (reason := _reason_for_no_need(workload, judgement)):
        judgement.record(check, [skipped(reason)])
        return
    context = judgement.admit(workload)
    if context is None:
        return
    for item in guarded(partial(_plan, context, workload, settings)):
        if isinstance(item, Finding):
            finding = qualified(as_needed(item, insisted), settings)
            if finding.missing:
                judgement.record_once(check, finding)
            else:
                judgement.record(check, [finding])
        elif failures := [failure for required in item.requires for failure in judgement.recorded(required)]:
            judgement.record(check, [held_back(failures[0]).but(subject=item.subject, variant=item.variant)])
        elif item.general:
            yield from _for_general_workload(PlannedJob(workload, settings, item), judgement)
        else:
            runs_as = replace(workload, runtime=item.runtime or workload.runtime)
            yield PlannedJob(runs_as, settings, item, workload.shares_device and _has_room(context, item), insisted)


def _reason_for_no_need(workload: Workload, judgement: Judgement) -> str | None:
    """A shipped profile lists the workloads of every framework, and means those that are installed for its devices.

    The default framework's stand for all where no other can run, so that a machine never passes with none.
    """
    context = judgement.context
    framework = context.shared.frameworks.get(workload.runtime)
    if framework is None or not context.profile.has("python") or framework.is_wanted(context):
        return None
    if framework.name == DEFAULT_FRAMEWORK:
        steps = [judgement.steps.get(f"smoke.{name}") for name, each in _declared(judgement) if not each.is_off]
        runtimes = {step.runtime for step in steps if isinstance(step, Workload)}
        if not any(other.is_wanted(context) for name, other in context.shared.frameworks.items() if name in runtimes):
            return None
    title, installed = framework.title or framework.name, framework.installed(context)
    if installed.is_known:
        return f"{title} is not installed for these devices"
    return f"{title} is not installed" if installed.is_absent else None


def _has_room(context: Context, job: Job) -> bool:
    if job.lane is None:
        return False
    device = next((each for each in context.all_devices if each.label == job.lane), None)
    vendor = context.vendor
    if device is None or vendor is None:
        return True
    used = vendor.usage.used(context, device).data if vendor.usage else None
    if used is None or device.memory.data is None:
        return False
    return device.memory.data - used >= _FREE_BYTES_TO_SHARE and vendor.admits_several(context, device)


def _for_general_workload(planned: PlannedJob, judgement: Judgement) -> list[PlannedJob]:
    general = judgement.registry.steps(None)[planned.workload.id]
    assert isinstance(general, Workload)
    further = tuple(each for each in general.requires if each not in planned.workload.requires)
    context = judgement.admit(replace(general, requires=further))
    return [replace(planned, workload=general)] if context and planned.job.subject not in context.blocked else []


def _reviewed(outcomes: Sequence[Outcome], judgement: Judgement) -> Iterator[Outcome]:
    """The outcomes of a workload that has a `review` become one."""
    held: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.planned.workload.review and not outcome.never_started:
            held.setdefault(outcome.planned.workload.id, []).append(outcome)
        else:
            yield outcome
    for group in held.values():
        review = group[0].planned.workload.review
        assert review
        findings = [finding for outcome in group for finding in outcome.findings]
        yield group[0]._replace(findings=list(guarded(partial(review, judgement.context, findings))))


def _run(
    jobs: Sequence[PlannedJob], judgement: Judgement, session: Session, options: Options, progress: Progress
) -> list[Outcome]:
    halted = False

    def run(batch: Sequence[PlannedJob]) -> list[Outcome]:
        nonlocal halted
        if halted:
            raise TargetError("a process is stuck")
        outcomes = run_jobs(batch, judgement.context, session, options, progress)
        halted = any(outcome.halted for outcome in outcomes)
        return outcomes

    outcomes = run(jobs)
    # Our own jobs may have been what filled the device.
    crowded = [number for number, each in enumerate(outcomes) if each.planned.shared and _is_busy(each)]
    if crowded and not halted:
        for number, outcome in zip(crowded, run([replace(jobs[number], shared=False) for number in crowded])):
            outcomes[number] = outcome
    if not any(finding.status is Status.FAIL for outcome in outcomes for finding in outcome.findings):
        return outcomes
    from .reruns import follow_up  # slow to load, and a healthy machine never needs it

    return follow_up(outcomes, judgement.context.profile.gpu.vendor, judgement.registry, run)


def _is_busy(outcome: Outcome) -> bool:
    return any(finding.cause == DEVICE_BUSY for finding in outcome.findings)


def _reason_to_run_none(workload: Workload, context: Context, session: Session | None, options: Options) -> str | None:
    if context.scope == "image" and not (workload.in_image and session):
        return "an image has no machine to judge"
    if not options.smoke:
        return "left out by --no-smoke"
    return "workloads need a live target" if session is None else None


def _plan(context: Context, workload: Workload, settings: WorkloadSettings) -> Iterator[Job | Finding]:
    if obstacle := context.exemption(settings) or _missing_runtime(context, workload):
        yield obstacle
        return
    planned = list(workload.plan(context, settings))
    yield from planned or [errored("there is no device to run it on")]


def _missing_runtime(context: Context, workload: Workload) -> Finding | None:
    if workload.runtime == "any":
        return None
    framework = context.shared.frameworks.get(workload.runtime)
    if framework is None and workload.runtime not in BARE_RUNTIMES:
        return errored(f"no installed plugin gives its runtime, {workload.runtime}", fix="Install the one that does.")
    if not context.profile.has("python"):
        return skipped("the profile has no Python stack")
    python = context.facts["python.executable"].get()
    if python is None:
        return errored("there is no python3 on PATH", fix=_WAYS_ROUND, missing=True)
    if framework is None:
        return None
    if framework.installed(context).get() is None:
        return errored(f"{python} has no {framework.name}", fix=_WAYS_ROUND, missing=True)
    if framework.backend(context.vendor) is None:
        # On a guess it might run on the CPU, and pass for a device that it never touched.
        where = f"{context.vendor.title} devices" if context.vendor else "the CPU"
        return errored(f"no plugin says how {framework.name} runs on {where}", fix="Turn it off.", missing=True)
    return None
