"""Find the user's Python once, in a fork, for every collector to inherit."""

from __future__ import annotations

from functools import partial

from .channel import emitter
from .facts import Fact, unreadable
from .host import Host
from .python_env import PythonEnv
from .supervisor import Supervisor

# So that a Python which does not answer is named by the search itself.
_GRACE_SECONDS = 1


class PythonSearch:
    """It is supervised, since a folder on PATH may be on a file server that hangs, and a wrapper may start others."""

    def __init__(self, host: Host, timeout: float, supervisor: Supervisor) -> None:
        self.host, self._timeout, self._supervisor = host, timeout, supervisor
        self._has_begun = False

    def begin(self) -> None:
        if not self._has_begun:
            self._supervisor.start(None, partial(_search, self.host), self._timeout + _GRACE_SECONDS)
        self._has_begun = True

    def finish(self) -> None:
        """Wait for it, and give the host its `python_fact`."""
        self.begin()
        said = {key: value for _, event in self._supervisor.events() for key, value in event.items()}
        if "python" in said:
            found = Fact.from_json(said["python"]).map(lambda fields: PythonEnv(self.host, *fields))
        else:
            found = unreadable(f"the search for Python failed: {said.get('raised') or said['detail']}", "PATH")
        self.host.python_fact = found


def _search(host: Host, events: int) -> None:
    found = host.python_fact.map(lambda python: [python.executable, python.version, python.prefix, python.site_dirs])
    emitter(events)({"python": found.to_json()})
