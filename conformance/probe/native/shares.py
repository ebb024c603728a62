"""Divide the reading of many files among forks, where there are cores to spare."""

from __future__ import annotations

import contextlib
import math
from functools import partial
from typing import Callable, Sequence, TypeVar

from ..channel import emitter
from ..room import room_for_processes
from ..supervisor import Supervisor

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_SHARES = 8
# Fewer are read in the time that a fork takes.
MIN_ITEMS_EACH = 50
# Other collectors run at the same time.
_CORES_EACH = 2


def in_shares(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """As `map`. The answers must be JSON values, and what `work` changes in memory may be lost."""
    count = min(len(items) // MIN_ITEMS_EACH, MAX_SHARES, room_for_processes() // _CORES_EACH)
    if count < 2:
        return list(map(work, items))
    # Dealt like cards, since the slow files are neighbours.
    shares = [items[number::count] for number in range(count)]
    with Supervisor() as supervisor:
        with contextlib.suppress(OSError):  # a limit on processes
            for number, share in enumerate(shares):
                supervisor.start(number, partial(_answer, work, share), math.inf)  # the collector has a deadline
        done = {number: event["answers"] for number, event in supervisor.events() if "answers" in event}
    # A share that failed is done again here, where its exception reaches the caller.
    answers = [done.get(number) or list(map(work, share)) for number, share in enumerate(shares)]
    return [answers[place % count][place // count] for place in range(len(items))]


def _answer(work: Callable[[Item], Answer], share: Sequence[Item], events: int) -> None:
    emitter(events)({"answers": list(map(work, share))})
