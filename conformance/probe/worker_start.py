"""Start the Python that forks a batch's workloads, and give it a head start where that is known to be needed."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any, NoReturn

from .importer import BOOTSTRAP, BundleImporter, encode, opening
from .live import without_working_folder
from .supervisor import Supervisor

# The key of the child that sends a waiting worker its batch.
MESSENGER = "messenger"


def become_worker(order: dict[str, Any], importer: BundleImporter, events: int) -> None:
    bundle = opening_of("conformance.probe.worker", importer)
    reading, writing = os.pipe()
    if os.fork() == 0:  # a pipe holds less than a bundle, so someone has to write while the worker reads
        try:
            os.close(reading)
            os.close(events)
            _write(writing, bundle + encode({**order, "feeder": os.getpid()}))
        finally:
            os._exit(0)
    if "rest_on" in order:
        os.set_inheritable(order["rest_on"], True)
    become_python(order, reading, events)


def opening_of(main: str, importer: BundleImporter) -> bytes:
    """What makes a child Python run the module `main`, with all the modules that this one was sent."""
    return opening(importer.modules["conformance.probe.importer"][1], main, importer.modules)


def become_python(order: dict[str, Any], commands: int, events: int) -> NoReturn:
    """Start a fresh Python, since the loader reads variables such as LD_LIBRARY_PATH only at a program's start."""
    os.dup2(commands, 0)
    os.dup2(events, 1)
    env = {name: value for name, value in {**os.environ, **order["env"]}.items() if value is not None}
    python = [order["python"]] if order["python"] else [sys.executable, "-I", "-S"]
    os.execve(python[0], [*python, "-B", "-c", BOOTSTRAP], without_working_folder(env))


class HeadStart:
    """A worker that starts, and imports its framework, while the checks run, since that takes longer than they do."""

    def __init__(self, importer: BundleImporter) -> None:
        self._importer = importer
        self._supervisor = Supervisor()
        self._waiting: dict[str, Any] | None = None
        self._pipe = -1
        self._modules_sent: dict[str, Any] = {}

    def __enter__(self) -> HeadStart:
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.kill_all()

    def begin(self, python: str | None, env: dict[str, str], imports: list[str]) -> None:
        self._modules_sent = dict(self._importer.modules)
        reading, self._pipe = os.pipe()
        self._waiting = {"python": python, "env": env, "imports": imports, "rest_on": reading}
        self._supervisor.start(None, partial(become_worker, self._waiting, self._importer), 0)
        os.close(reading)

    def takes(self, batch: dict[str, Any], key: int, supervisor: Supervisor, timeout: float) -> bool:
        """Give the waiting worker this batch, if it was started as the batch's own would be."""
        waiting = self._waiting
        if waiting is None or (batch["python"], batch["env"]) != (waiting["python"], waiting["env"]):
            return False
        if batch["imports"][: len(waiting["imports"])] != waiting["imports"]:
            return False
        self._waiting = None
        supervisor.adopt(self._supervisor, key, timeout)
        modules = {name: each for name, each in self._importer.modules.items() if each != self._modules_sent.get(name)}
        message = encode({**batch, "modules": modules})
        supervisor.start(MESSENGER, lambda _: _write(self._pipe, message), timeout)
        os.close(self._pipe)
        return True


def _write(descriptor: int, message: bytes) -> None:
    with open(descriptor, "wb") as pipe:
        pipe.write(message)
