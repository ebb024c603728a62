"""Check, offer the result, sleep."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from ..probe import Status
from ..report import text
from ..report.formats import render
from ..report.model import PROBLEMS, Report, Result
from ..report.nfd import feature_file
from ..report.output import save, show
from ..report.terminal import Terminal
from ..runner.options import selects
from .metrics import MetricsServer

# A result outlives two rounds that are missed.
_INTERVALS_TO_EXPIRE = 3


@dataclass(frozen=True)
class Monitor:
    check: Callable[[], Report]
    interval: float
    # The machine's name in the report.
    name: str
    # The checks whose failure may be the monitor's own lack of access, and so does not condemn the machine.
    doubted: Sequence[str]
    feature_file: Path | None
    label: str

    def run(self, server: MetricsServer) -> NoReturn:
        logged = None
        while True:
            report = self.round(server)
            # The log has the whole report, with causes and fixes, whenever the problems change.
            results = (result for run in report.runs for result in run.results)
            problems = {(each.check, each.finding.subject, each.status) for each in results if each.status in PROBLEMS}
            if problems != logged:
                show(report, lambda shown: text.render(shown, Terminal()))
                logged = problems
            time.sleep(self.interval)

    def round(self, server: MetricsServer) -> Report:
        checked = self.check()
        runs = [replace(run, target=self.name, results=list(map(self._weigh, run.results))) for run in checked.runs]
        report = replace(checked, runs=runs)
        lifetime = _INTERVALS_TO_EXPIRE * self.interval
        if self.feature_file:
            save(self.feature_file, report, lambda shown: feature_file(shown, self.label, lifetime))
        server.offer(render(report, "prometheus"), lifetime)
        return report

    def _weigh(self, result: Result) -> Result:
        if result.status is Status.FAIL and any(selects(each, result.check) for each in self.doubted):
            return result._replace(finding=result.finding.but(status=Status.ERROR))
        return result
