"""All-reduce across this machine's GPUs, one process for each rank."""

from __future__ import annotations

import os
import time
from functools import partial
from typing import Any, Iterator

import torch

from conformance.probe import Emit, Event, Finding, Supervisor, Task, emitter, errored, failed, passed
from conformance.probe.multi_host.all_reduce import size_label

_SMALLEST, _GROWTH, _TIMED_ROUNDS = 8, 8, 5
_TRANSPORT_FIX = (
    "Rerun with NCCL_DEBUG=INFO. If NCCL_P2P_DISABLE=1 cures it, look at ACS and the IOMMU; "
    "if NCCL_SHM_DISABLE=1 does, at /dev/shm."
)


def run(task: Task) -> Iterator[Finding]:
    labels: list[str] = task.settings["labels"]
    if task.backend["collective"] == "gloo":  # it would otherwise need a host name that resolves
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    # The ranks meet in a file that exists only in memory, so no port is opened for it and nothing is left behind.
    meeting = f"/proc/self/fd/{os.memfd_create('conformance')}"
    progress: dict[int, Event] = {rank: {"stage": 0, "doing": "start-up"} for rank in range(len(labels))}
    with Supervisor() as supervisor:
        for rank in progress:
            supervisor.start(rank, partial(_be_rank, task, rank, meeting), task.timeout)
        for rank, event in supervisor.events():
            progress[rank].update(event)
            who = f"rank {rank} ({labels[rank]})"
            if "wrong" in event:
                yield failed(f"wrong sums on {who} at {progress[rank]['doing']}", fix=_TRANSPORT_FIX, **event["wrong"])
                return
            if "raised" in event or event.get("ended") == "crashed":
                task.stage("", f"{progress[rank]['doing']} on {who}")
                raise RuntimeError(" ".join((event.get("raised") or event["detail"]).split()))
            if event.get("ended") in ("hung", "stuck"):
                yield errored(f"hung: {_stragglers(progress, labels)}, {event['detail']}", fix=_TRANSPORT_FIX)
                return
    yield _summary(task, len(labels), max(each["seconds"] for each in progress.values()))


def _sizes(task: Task) -> list[int]:
    largest = task.settings["bytes"]
    return [*(size for size in (_SMALLEST * _GROWTH**n for n in range(12)) if size < largest), largest]


def _stragglers(progress: dict[int, Event], labels: list[str]) -> str:
    """A rank that others wait for has got less far than they have."""
    least = min(each["stage"] for each in progress.values())
    behind = [rank for rank, each in progress.items() if each["stage"] == least]
    doing = progress[behind[0]]["doing"]
    if len(behind) == len(labels) > 1:
        return f"every rank is stuck in {doing}, so the fault lies between them"
    return f"{', '.join(f'rank {rank} ({labels[rank]})' for rank in behind)} is stuck in {doing}"


def _summary(task: Task, ranks: int, seconds: float) -> Finding:
    sizes, library, mark = _sizes(task), task.backend["collective"], task.settings["bus_gbps"]
    span = f"from {size_label(sizes[0])} to {size_label(sizes[-1])}"
    if ranks == 1:
        return passed(f"one rank only: {library} runs {span}, and no link between GPUs was tested")
    rate = sizes[-1] / seconds * 2 * (ranks - 1) / ranks / 1e9
    message = f"{ranks} ranks over {library} give the right sums {span}, at {rate:.3g} GB/s of bus bandwidth"
    if mark and rate < mark:
        fix = "Look at gpu.links and gpu.pcie, and at the transport that NCCL_DEBUG=INFO reports."
        return failed(
            message, expected=f">={mark:g} GB/s", observed=f"{rate:.3g} GB/s", fix=fix, metrics={"bus_gbps": rate}
        )
    return passed(message, metrics={"bus_gbps": rate})


def _be_rank(task: Task, rank: int, meeting: str, events: int) -> None:
    emit, stages = emitter(events), iter(range(1, 10**6))

    def doing(what: str) -> None:
        emit({"stage": next(stages), "doing": what})

    device, ranks, group = task.backend["device"], len(task.settings["labels"]), torch.distributed
    torch.set_num_threads(1)
    doing("starting the device")
    if device != "cpu":
        getattr(torch, device).set_device(rank)
    torch.empty(1, device=device)
    doing("joining the group")
    group.init_process_group(
        task.backend["collective"], store=group.FileStore(meeting, -1), rank=rank, world_size=ranks
    )
    for size in _sizes(task):
        doing(f"the preparation of {size_label(size)}")
        # Whole numbers, so that the sum is exact in any order.
        pattern = (torch.arange(size // 4, device=device, dtype=torch.int32) % 251 + 1).float()
        values = pattern * (rank + 1)
        doing(f"the all-reduce of {size_label(size)}")
        pending = group.all_reduce(values, async_op=True)
        doing(f"the all-reduce of {size_label(size)}")  # a rank that has made its call is ahead of one that has not
        pending.wait()
        if _report_wrong(emit, values, pattern * (ranks * (ranks + 1) // 2)):
            return
    doing("the timed rounds")
    emit({"seconds": min(_timed(values) for _ in range(_TIMED_ROUNDS))})
    doing("the last barrier")
    _timed(values[:1])  # nobody leaves while another still reads


def _report_wrong(emit: Emit, values: Any, expected: Any) -> bool:
    if torch.equal(values, expected):
        return False
    first = int((values != expected).byte().argmax())
    emit({"wrong": {"expected": f"{float(expected[first]):g}", "observed": f"{float(values[first]):g}"}})
    return True


def _timed(values: Any) -> float:
    start = time.perf_counter()
    torch.distributed.all_reduce(values)
    float(values[0])  # waits for the device
    return time.perf_counter() - start
