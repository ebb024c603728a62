"""One rank of a verified and timed all-reduce, over any library. It measures, and the controller judges."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Callable, Protocol

from ..task import Task
from .library_log import watching_log
from .peers import Peers

_SMALLEST, _GROWTH = 8, 16
# From this size on, a message's time foretells that of a larger one.
_BANDWIDTH_BOUND = 1 << 19
_MARGIN = 3
_SECONDS_TO_START = 120


class Library(Protocol):
    """A buffer of 32-bit integers on one device, whose sums are exact and in which every bit counts.

    It is made with its device started and its memory taken, and has not yet spoken to any other rank.
    """

    def join(self) -> None: ...

    def fill(self, count: int, salt: int) -> None:
        """With terms that differ by rank, place and salt, so that data that is stale or out of place shows."""

    def reduce(self, count: int) -> None:
        """Return when the sums are there."""

    def first_wrong(self, count: int, salt: int) -> tuple[int, int] | None:
        """A sum that was expected, and what came in its place."""

    def anyone(self, vote: bool) -> bool:
        """Whether any rank votes so. It leaves the buffer alone."""


def take_part(task: Task, peers: Peers, name: str, start: Callable[[Task, Peers, int], Library]) -> None:
    """`start` is given the number of integers. The results are notes: ready, verified, wrong, timings, transport."""
    largest = task.settings["bytes"] // 4 * 4
    task.stage("", "starting the device")
    peers.allow(max(task.timeout, _SECONDS_TO_START))
    with watching_log(name, peers):
        library = start(task, peers, largest // 4)
        # What fails before this line is the host's own doing.
        peers.note(ready=True, library=name)
        peers.barrier("ready")
        task.stage("", "joining the group")
        library.join()
        exchanges, seconds_per_byte = _Exchanges(task, peers, library), 0.0
        for size in [*(size for size in (_SMALLEST * _GROWTH**n for n in range(9)) if size < largest), largest]:
            seconds = exchanges.one(size, seconds_per_byte * size)[0]
            peers.note(verified=size)
            seconds_per_byte = seconds / size if size >= _BANDWIDTH_BOUND else 0
        peers.note(timings=exchanges.timings(largest, seconds))
    peers.barrier("done")  # nobody leaves while another still reads


class _Exchanges:
    def __init__(self, task: Task, peers: Peers, library: Library) -> None:
        self._task, self._peers, self._library = task, peers, library
        self._salt = 0

    def one(self, size: int, foreseen: float) -> tuple[float, float]:
        """Its seconds, and those for which this process waited for a processor."""
        self._task.stage("", f"the all-reduce of {size_label(size)}")
        self._peers.allow(self._task.timeout + _MARGIN * foreseen)
        self._salt += 31
        self._library.fill(size // 4, self._salt)
        if size >= _BANDWIDTH_BOUND:
            self._library.anyone(False)  # all start together
        waited, start = _seconds_in_run_queue(), time.perf_counter()
        self._library.reduce(size // 4)
        timing = time.perf_counter() - start, max(_seconds_in_run_queue() - waited, 0)
        if wrong := self._library.first_wrong(size // 4, self._salt):
            self._peers.note(wrong={"expected": str(wrong[0]), "observed": str(wrong[1])})
            raise ArithmeticError("wrong sums")
        return timing

    def timings(self, size: int, foreseen: float) -> list[tuple[float, float]]:
        """A few if they are slow, and more while a busy processor spoils even the best."""
        timings: list[tuple[float, float]] = []
        wanted = True
        while self._library.anyone(wanted):
            timings.append(self.one(size, foreseen))
            spent, (best, waited) = sum(seconds for seconds, _ in timings), min(timings)
            is_spoilt = waited > best / 5 and len(timings) < 8 and spent < 1.5
            wanted = len(timings) < 2 or (len(timings) < 5 and spent < 0.25) or is_spoilt
        return timings


def size_label(size: int) -> str:
    units = ((30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "B"))
    return next(f"{size / (1 << shift):.4g} {unit}" for shift, unit in units if size >> shift)


def _seconds_in_run_queue() -> float:
    """Over all threads. 0 where the kernel does not count it."""
    nanoseconds = 0
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/self/task/{thread}/schedstat") as file:
            nanoseconds += int(file.read().split()[1])
    return nanoseconds / 1e9
