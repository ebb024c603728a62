"""The agent's part in a multi-host workload: it watches the resident, and passes turns between it and the controller.

A turn brings commands, and is answered with the events that have come, after waiting a moment for one. So the
controller can speak to running ranks over any transport that carries orders and answers.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from functools import partial
from typing import Any

from ..channel import MARKER, Emit
from ..importer import BundleImporter, encode
from ..supervisor import Supervisor
from ..worker_start import become_python, opening_of

RESIDENT = "conformance.probe.multi_host.resident"


def attend(order: dict[str, Any], importer: BundleImporter, supervisor: Supervisor, emit: Emit) -> None:
    """Take turns until one says to leave. The first is `order` itself."""
    reading, writing = os.pipe()
    supervisor.start("resident", partial(become_python, order, reading), order["timeout"])
    os.close(reading)
    os.set_blocking(writing, False)  # a resident that hangs must not hold us
    unsent = opening_of(RESIDENT, importer) + encode(order)
    turn: dict[str, Any] | None = {"commands": [], "wait": 0}
    while turn and not turn.get("leave"):
        for command in turn["commands"]:
            unsent += MARKER + json.dumps(command).encode() + b"\n"
            if "start" in command:  # an idle resident is silent, so its time starts here
                supervisor.allow("resident", order["timeout"])
        until, heard = time.monotonic() + turn["wait"], False
        while True:
            unsent = _send(writing, unsent)
            for _, event in supervisor.poll(0.002 if unsent else min(turn["wait"], 0.05)):
                supervisor.allow("resident", order["timeout"])
                emit(event)
                heard = True
            if heard or time.monotonic() >= until:
                break
        emit({"finished": "turn"})
        turn = importer.receive()
    os.close(writing)
    if turn is None:
        raise SystemExit("the controlling process went away")


def _send(pipe: int, unsent: bytes) -> bytes:
    with contextlib.suppress(BlockingIOError):
        try:
            return unsent[os.write(pipe, unsent) :]
        except BrokenPipeError:
            return b""  # the supervisor reports its end
    return unsent
