"""The program that runs on a target. It reads orders on standard input and answers with events."""

from __future__ import annotations

import importlib
import os
from contextlib import ExitStack
from functools import partial
from typing import Any

from .channel import Emit, claim_stdout, emitter
from .host import Host
from .importer import BundleImporter
from .live import LiveHost
from .python_search import PythonSearch
from .room import room_for_processes
from .rooted import RootedHost
from .supervisor import Supervisor, exit_on_termination, reaping_orphans
from .worker_start import MESSENGER, HeadStart, become_worker

# Time for a worker to kill a job that overran, and to say so.
_WORKER_GRACE_SECONDS = 10


def serve(importer: BundleImporter) -> None:
    emit = claim_stdout()
    exit_on_termination()
    try:
        os.getcwd()
    except FileNotFoundError:  # it was deleted, and frameworks do not start without one
        os.chdir("/")
    with reaping_orphans(), HeadStart(importer) as head_start, ExitStack() as searches:
        search = None
        for order in filter(None, iter(importer.receive, None)):  # an empty one brought only modules
            if search is None and order["action"] in ("prepare", "collect"):
                search = PythonSearch(_host(order), order["timeout"], searches.enter_context(_supervisor(order)))
            if search and order["action"] == "prepare":  # nobody waits for an answer
                search.begin()
            else:
                _obey(order, search, importer, head_start, emit)
                search = None
                searches.close()
                emit({"finished": order["action"]})
    os._exit(0)  # the controller waits for this process, and there is nothing left to tidy


def _obey(
    order: dict[str, Any], search: PythonSearch | None, importer: BundleImporter, head_start: HeadStart, emit: Emit
) -> None:
    with _supervisor(order) as supervisor:
        if order["action"] == "collect":
            assert search
            _collect(order, search, head_start, supervisor, emit)
        elif order["action"] == "attend":  # by name, so that only the runs that need it send it
            importlib.import_module(f"{__package__}.multi_host.keeper").attend(order, importer, supervisor, emit)
        else:
            _run_batch(order, importer, head_start, supervisor, emit)


def _supervisor(order: dict[str, Any]) -> Supervisor:
    return Supervisor(lifeline=0 if order.get("lifeline", True) else None)


def _host(order: dict[str, Any]) -> Host:
    if order["root"]:
        return RootedHost(order["root"], order["env"], order["python"])
    return LiveHost({**os.environ, **order["env"]}, order["python"], order["own_bin"], order["timeout"])


def _collect(
    order: dict[str, Any], search: PythonSearch, head_start: HeadStart, supervisor: Supervisor, emit: Emit
) -> None:
    host = search.host

    def start_collectors(using_python: bool) -> None:
        for collector in order["collectors"]:
            if collector["uses_python"] == using_python:
                supervisor.start(collector["name"], partial(_run_collector, collector, host), order["timeout"])

    start_collectors(using_python=False)
    imports = order.get("head_start")
    if imports or any(collector["uses_python"] for collector in order["collectors"]):
        search.finish()
    if imports is not None and room_for_processes() > 1:
        if not imports:
            head_start.begin(None, order["env"], [])
        elif (python := host.python_fact.data) and python.find(imports[0]):
            head_start.begin(python.executable, order["env"], imports)
    start_collectors(using_python=True)
    for name, event in supervisor.events():
        emit({"collector": name, **event})


def _run_collector(collector: dict[str, Any], host: Host, events: int) -> None:
    emit = emitter(events)
    for name, fact in importlib.import_module(collector["module"]).collect(host, collector["request"]):
        emit({"fact": name, "body": fact.to_json()})


def _run_batch(
    order: dict[str, Any], importer: BundleImporter, head_start: HeadStart, supervisor: Supervisor, emit: Emit
) -> None:
    """Each parent gets a worker, and as many run at once as there is room for."""
    waiting = sorted({job["parent"] for job in order["jobs"]})
    longest = max(job["timeout"] for job in order["jobs"])
    room = room_for_processes()

    def start_next() -> None:
        number = waiting.pop(0)
        jobs = [job for job in order["jobs"] if job["parent"] == number]
        batch = {**order["parents"][number], "jobs": jobs, "room": room}
        if not head_start.takes(batch, number, supervisor, order["timeout"]):
            supervisor.start(number, partial(become_worker, batch, importer), order["timeout"])

    for _ in waiting[:room]:
        start_next()
    for number, event in supervisor.events():
        if number == MESSENGER:
            continue
        if "variables" not in event:  # that comes before its imports, which have the order's own deadline
            supervisor.allow(number, longest + _WORKER_GRACE_SECONDS)
        emit({"parent": number, **event})
        if event.get("ended") == "stuck":
            waiting.clear()
        elif "ended" in event and "job" not in event and waiting:
            start_next()
