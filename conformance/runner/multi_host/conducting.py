"""Run each multi-host workload on the hosts that have entered for it, and put its findings on their runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import TypeAlias

from ...plugins.multi_host import Member, Rank, RankOutcome
from ...probe import Finding, Status, errored
from ...report.model import Result, Run
from ...report.progress import Progress
from ...targets.agent_process import cancelled
from ..entrants import TOO_FEW_FIX, Entrant
from ..judging import crashed
from ..options import Options
from .group import Group
from .host import Host

# The runs of each target, by its name.
Runs: TypeAlias = Mapping[str, Sequence[Run]]

_SHORTEST_PAUSE = 0.25
# Idle hosts take this many turns a second between them, however many they are.
_TURNS_PER_SECOND = 500


def conduct_all(entrants: Sequence[Entrant], runs: Runs, options: Options, progress: Progress) -> set[str]:
    """`runs` are all targets' results so far, which say why one is absent. The result is those that still answer."""
    answering = {entrant.host for entrant in entrants}
    for meeting in _meetings(entrants):
        pause = max(_SHORTEST_PAUSE, len(meeting) / _TURNS_PER_SECOND)
        hosts = [Host(entrant, options, pause, entrant.host in answering) for entrant in meeting]
        found = _conduct(hosts, _absentees(meeting, entrants, runs), progress)
        for entrant in meeting:
            entrant.record(found[entrant.host])
        answering -= {host.name for host in hosts if not host.answers}
    return answering


def give_up(entrants: Sequence[Entrant]) -> None:
    """An error for each that has no result."""
    for entrant in entrants:
        if not entrant.is_done:
            finding = errored(f"the run was interrupted before {entrant.workload.id} was done")
            entrant.judgement.record("run.interrupted", [finding])


def _meetings(entrants: Sequence[Entrant]) -> Iterator[list[Entrant]]:
    """Hosts of one vendor meet, whatever their profiles. One that is judged by two profiles takes part twice."""
    meetings: dict[tuple[object, ...], list[Entrant]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for entrant in entrants:
        kind = (entrant.workload.id, entrant.workload.module, entrant.context.profile.gpu.vendor)
        place = (*kind, entrant.host)
        meetings.setdefault((*kind, seen[place]), []).append(entrant)
        seen[place] += 1
    return iter(meetings.values())


def _absentees(meeting: Sequence[Entrant], entrants: Sequence[Entrant], runs: Runs) -> dict[str, str]:
    check = meeting[0].workload.id
    present = {entrant.host for entrant in entrants if entrant.workload.id == check}
    absent = {}
    for host, own in runs.items():
        results = [result for run in own for result in run.results]
        asked = any(result.check == check for result in results) or not all(run.was_judged for run in own)
        if asked and host not in present:
            absent[host] = _reason(results)
    return absent


def _reason(results: Sequence[Result]) -> str:
    for status, words in ((Status.FAIL, "failed"), (Status.ERROR, "could not be determined")):
        for result in results:
            if result.status is status:
                return f"{result.check} {words}"
    return "skipped"


def _conduct(hosts: Sequence[Host], absent: dict[str, str], progress: Progress) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {host.name: [] for host in hosts}
    workload = hosts[0].entrant.workload
    otherwise = errored("it ended without a result for this host")
    with ThreadPoolExecutor(len(hosts)) as pool:
        if len(hosts) > 1:
            progress(f"{workload.id}: loading on {len(hosts)} hosts")
            _at_once(pool, [host.start for host in hosts])
        left_out = {**absent, **{host.name: "it did not start" for host in hosts if host.lost}}
        cluster = _Cluster([host for host in hosts if not host.lost], left_out, pool, progress)
        if len(cluster.members) < 2:
            reasons = "".join(f"; {host} is left out: {reason}" for host, reason in list(left_out.items())[:5])
            message = f"it runs across hosts, and no other can take part{reasons}"
            otherwise = errored(message, fix=TOO_FEW_FIX, missing=True)
        else:
            try:
                for name, finding in workload.conduct(cluster):
                    if not isinstance(finding, Finding):
                        raise TypeError(f"it yielded {finding!r}, which is not a finding")
                    found[name].append(finding)
            except (Exception, SystemExit) as error:
                for findings in found.values():
                    findings.append(crashed(error))
        if len(hosts) > 1:
            _at_once(pool, [host.leave for host in hosts])
    for host in hosts:
        found[host.name] += filter(None, [host.lost])
    return {name: findings or [otherwise] for name, findings in found.items()}


class _Cluster:
    def __init__(
        self, hosts: Sequence[Host], left_out: Mapping[str, str], pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self.members = [_member(host.entrant) for host in hosts]
        self.left_out = left_out
        self._hosts = {host.name: host for host in hosts}
        self._pool, self._progress = pool, progress

    def run(self, groups: Sequence[Sequence[Rank]], activity: str = "") -> list[list[RankOutcome]]:
        started = [Group(ranks) for ranks in groups]
        seats = [(group, self._hosts[name]) for group in started for name in group.numbers]
        if len({host.name for _, host in seats}) < len(seats):
            raise ValueError("groups that run at once may not share a host")
        if seats:
            self._progress(f"{seats[0][1].entrant.workload.id}: {activity or f'{len(seats)} hosts'}")
        _at_once(self._pool, [partial(group.attend, host) for group, host in seats])
        return [group.outcomes for group in started]


def _member(entrant: Entrant) -> Member:
    return Member(entrant.host, entrant.context, entrant.jobs[0].settings, [planned.job for planned in entrant.jobs])


def _at_once(pool: ThreadPoolExecutor, tasks: Sequence[Callable[[], None]]) -> None:
    try:
        for future in as_completed([pool.submit(task) for task in tasks]):
            future.result()
    except KeyboardInterrupt:
        cancelled.set()
        raise
