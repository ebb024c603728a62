"""Send jobs to a target in batches that share a Python, and turn their events into findings."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..errors import TargetError
from ..plugins.context import Context
from ..plugins.parts import BARE_RUNTIMES, Job, Workload
from ..plugins.vendor import DEFAULT_FRAMEWORK
from ..probe import DEVICE_BUSY, Finding, errored, failed, redact
from ..probe.channel import Event
from ..probe.task import JobOrder
from ..profile.requirement import Qualifiers, WorkloadSettings
from ..report.progress import Progress, bar
from ..targets.base import Session
from .options import WORKLOAD_SECONDS, Options

_MAX_CAUSE_LENGTH = 400
_SECONDS_TO_END_A_CHILD = 5
# A line of a dying process's output that says why, unlike the stack trace that may follow it.
_TELLING_LINE = re.compile(r"^F\d{4} |: F |\b(fatal|error)\b", re.I)


@dataclass(frozen=True)
class PlannedJob:
    workload: Workload
    settings: WorkloadSettings
    job: Job
    # It runs beside the other such jobs of its lane.
    shared: bool = False
    # `Task.insisted`.
    insisted: bool = False


class Outcome(NamedTuple):
    planned: PlannedJob
    findings: list[Finding]
    # All that its process said, if it crashed.
    error: str
    # Something is stuck on the target, so nothing more may be started there.
    halted: bool
    # The variables that were set for it, with secrets hidden.
    variables: Mapping[str, str]
    # The Python that was to fork it did not get that far, so the fault is not this workload's own.
    never_started: bool = False
    # The exception that ended it.
    raised: str = ""
    # The variables without which it passes.
    cured_by: Sequence[str] = ()

    @property
    def signs(self) -> set[str]:
        """Two failures that have one of these in common have one cause."""
        return {self.raised, *self.cured_by} - {""}


class _Ending(NamedTuple):
    kind: Literal["done", "crashed", "hung", "stuck"]
    detail: str = ""
    output: str = ""


@dataclass
class _Trace:
    """What one process has said so far."""

    findings: list[Finding] = field(default_factory=list)
    variant: str | None = None
    step: str = ""
    raised: str = ""
    ending: _Ending | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    # Of a worker: the module that it could not import, and whether it got as far as its jobs.
    importing: str = ""
    ready: bool = False

    @property
    def error_text(self) -> str:
        if not self.ending or self.ending.kind != "crashed":
            return ""
        return "\n".join([self.ending.output, self.raised, self.ending.detail])

    def add(self, event: Event) -> None:
        if "finding" in event:
            self.findings.append(Finding.from_json(event["finding"]))
        elif "step" in event:
            self.variant, self.step = event["variant"] or None, event["step"]
        elif "raised" in event:
            self.raised, self.importing = event["raised"], event.get("importing", "")
        elif "ready" in event:
            self.ready = True
        elif "variables" in event:
            self.variables = event["variables"]
        elif "ended" in event:
            self.ending = _Ending(event["ended"], event["detail"], event["output"])


def run_jobs(
    jobs: Sequence[PlannedJob], context: Context, session: Session, options: Options, progress: Progress
) -> list[Outcome]:
    """The outcomes are in the order of the jobs."""
    outcomes: dict[int, Outcome] = {}
    obstacle = None
    for numbers in _waves(jobs):
        wave = _Wave([jobs[number] for number in numbers])
        if obstacle is None:
            obstacle = wave.follow(session, wave.order(context, options), progress)
        outcomes.update(zip(numbers, wave.outcomes(obstacle, context)))
    return [outcomes[number] for number in range(len(jobs))]


def _parent_of(planned: PlannedJob) -> tuple[str, str]:
    """Equal for jobs that one Python can fork."""
    return planned.workload.runtime, json.dumps(dict(planned.job.startup_env))


def _waves(jobs: Sequence[PlannedJob]) -> list[list[int]]:
    """The jobs' numbers, by what is sent together. Only shared jobs may meet those of another parent."""
    shared = [number for number, planned in enumerate(jobs) if planned.shared]
    if len({_parent_of(jobs[number]) for number in shared}) < 2:
        shared = []  # their one parent can keep them apart from its other jobs, and need not be started twice
    by_parent: dict[tuple[str, str], list[int]] = {}
    for number, planned in enumerate(jobs):
        if number not in shared:
            by_parent.setdefault(_parent_of(planned), []).append(number)
    # What needs no framework comes first: it is quick, and a fault in it lies deeper.
    parents = sorted(by_parent, key=lambda parent: (parent[0] not in BARE_RUNTIMES, parent[0]))
    return list(filter(None, [shared, *(by_parent[parent] for parent in parents)]))


class _Wave:
    """Jobs that travel in one order, and what their processes have said."""

    def __init__(self, jobs: Sequence[PlannedJob]) -> None:
        self._jobs = jobs
        # One job of each parent.
        self._examples = list({_parent_of(planned): planned for planned in jobs}.values())
        places = {_parent_of(planned): place for place, planned in enumerate(self._examples)}
        self._parents = [places[_parent_of(planned)] for planned in jobs]
        self._traces = [_Trace(variant=planned.job.variant) for planned in jobs]
        self._workers = [_Trace(step="start-up") for _ in self._examples]

    def order(self, context: Context, options: Options) -> dict[str, Any]:
        timeout = options.timeout or WORKLOAD_SECONDS
        order = {
            "parents": [_parent_order(planned, context, options) for planned in self._examples],
            "timeout": timeout,
            "jobs": [
                _job_order(each, number, self._parents[number], timeout) for number, each in enumerate(self._jobs)
            ],
        }
        # Through JSON, so that only plain values travel.
        plain: dict[str, Any] = json.loads(json.dumps(order, default=str))
        return plain

    def follow(self, session: Session, order: dict[str, Any], progress: Progress) -> str | None:
        """Run it. The result is the reason, if there is one, to start nothing more on this target."""
        imports = dict.fromkeys(name for parent in order["parents"] for name in parent["imports"])
        progress(f"loading {', '.join(imports) or 'workloads'}")
        try:
            for event in session.run_batch(order):
                if "job" in event:
                    self._traces[event["job"]].add(event)
                    self._show(event, progress)
                else:
                    self._workers[event["parent"]].add(event)
        except (TargetError, ImportError, SyntaxError) as error:
            return str(error)
        endings = [trace.ending for trace in (*self._traces, *self._workers) if trace.ending]
        return next((ending.detail for ending in endings if ending.kind == "stuck"), None)

    def outcomes(self, obstacle: str | None, context: Context) -> Iterator[Outcome]:
        for planned, trace, parent in zip(self._jobs, self._traces, self._parents):
            job, worker = planned.job, self._workers[parent]
            last = trace if trace.ending else worker
            if trace.ending is None and obstacle:
                findings = [*trace.findings, errored(f"not run to its end: {obstacle}")]
            else:
                findings = [*trace.findings, *_ending_findings(last, trace, context)]
            findings = [
                each.but(subject=each.subject or job.subject, variant=each.variant or job.variant) for each in findings
            ]
            never_started = trace.ending is None and not worker.ready
            halted = obstacle is not None
            yield Outcome(planned, findings, last.error_text, halted, worker.variables, never_started, last.raised)

    def _show(self, event: Event, progress: Progress) -> None:
        planned = self._jobs[event["job"]]
        if "started" in event:
            progress(f"{planned.workload.id} on {planned.job.subject} ({event['job'] + 1} of {len(self._jobs)})")
        elif "progress" in event:
            progress(f"{planned.workload.id} {bar(event['progress'])} {planned.job.subject}: {event['note']}")


def batch_order(batch: Sequence[PlannedJob], context: Context, options: Options) -> dict[str, Any]:
    """For jobs that have one parent, with its keys at the top."""
    order = _Wave(batch).order(context, options)
    return {**order.pop("parents")[0], **order}


def _parent_order(planned: PlannedJob, context: Context, options: Options) -> dict[str, Any]:
    runtime = planned.workload.runtime
    imports, backend = _imports_and_backend(runtime, context)
    return {
        "python": None if runtime == "any" else context.facts["python.executable"].value,
        "imports": imports,
        "env": {**options.env, **planned.job.startup_env},
        "backend": backend,
    }


def _job_order(planned: PlannedJob, number: int, parent: int, timeout: float) -> JobOrder:
    table = {name: value for name, value in planned.settings if name not in Qualifiers.model_fields}
    allowance = planned.settings.timeout or timeout
    return {
        "id": number,
        "module": planned.workload.module,
        "settings": {**table, **planned.job.settings},
        "env": dict(planned.job.env),
        "lane": planned.job.lane,
        "shared": planned.shared,
        "parent": parent,
        "insisted": planned.insisted,
        "allowance": allowance,
        "timeout": _deadline(planned.job, allowance),
    }


def _imports_and_backend(runtime: str, context: Context) -> tuple[list[str], dict[str, Any]]:
    """A bare workload imports nothing, and is told of the default framework's backend, which it may load itself."""
    is_bare = runtime in BARE_RUNTIMES
    framework = context.shared.frameworks.get(DEFAULT_FRAMEWORK if is_bare else runtime)
    backend = framework.backend(context.vendor) if framework else None
    if framework is None or backend is None:
        return [], {}
    imports = [] if is_bare else [*framework.imports, *backend.imports]
    return imports, dict(backend.settings)


def _deadline(job: Job, allowance: float) -> float:
    return job.duration + (job.children * (allowance + _SECONDS_TO_END_A_CHILD) or allowance)


def _ending_findings(process: _Trace, job: _Trace, context: Context) -> Iterator[Finding]:
    """`process` is the job's own trace, or the worker's if that ended before the job did."""
    ending = process.ending or _Ending("done")
    where = f" at {process.step}" if process.step else ""
    if ending.kind == "done":
        if not job.findings:
            yield errored("it ended without a result")
    elif ending.kind in ("hung", "stuck"):
        yield errored(
            f"hung{where}: {ending.detail}",
            variant=job.variant,
            fix="Look for driver errors in the kernel log. If the machine is merely slow, raise --timeout.",
        )
    else:
        cause = redact(_cause_of_crash(process, ending))[:_MAX_CAUSE_LENGTH]
        if context.vendor and re.search(context.vendor.busy, cause, re.I):
            fix = "Run the check again when the device is free."
            yield errored(
                "busy: the device is too taken to test", observed=cause, variant=job.variant, fix=fix, cause=DEVICE_BUSY
            )
        else:
            fix = "Search for that error, and rerun with --only and this check's id after each change."
            yield failed(f"crashed{where}: {cause}", variant=job.variant, fix=fix)


def _cause_of_crash(process: _Trace, ending: _Ending) -> str:
    if first_line := process.raised.strip().partition("\n")[0]:
        # "Failed to load the library:" is of no use without the lines after it.
        said = " ".join(process.raised.split()) if first_line.rstrip().endswith(":") else first_line
        return f"import {process.importing} failed: {said}" if process.importing else said
    lines = ending.output.strip().splitlines()
    telling = [line for line in lines if _TELLING_LINE.search(line)] or lines
    return ": ".join([ending.detail, *telling[-1:]])
