"""`conformance monitor`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import UsageError
from ..monitor.metrics import serving
from ..monitor.rounds import Monitor
from ..plugins.registry import load_registry
from ..report.node_verdict import LABEL
from ..runner.options import Options, refuse_unknown
from ..runner.run import check_targets
from ..targets.local import LocalTarget
from . import options as shared

_LABEL = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}/[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)


def monitor(
    profile: shared.Profiles = None,
    overrides: shared.Overrides = None,
    skip: Annotated[list[str] | None, Option(metavar="ID", help="Leave out this check or family.")] = None,
    doubt: Annotated[list[str] | None, Option(metavar="ID", help="Count a failure of this check as an error.")] = None,
    strict: shared.Strict = False,
    timeout: shared.Timeout = None,
    interval: Annotated[int, Option(metavar="SECONDS", min=1, max=86400, help="The pause between rounds.")] = 300,
    address: Annotated[str, Option(metavar="IP", help="Where to serve /metrics.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="The port of /metrics.")] = 9839,
    name: Annotated[str, Option(metavar="TEXT", help="This machine's name in the metrics.")] = "local",
    feature_file: Annotated[Path | None, Option(metavar="FILE", help="Keep a Node Feature Discovery file.")] = None,
    label: Annotated[str, Option(metavar="PREFIX/NAME", help="The label that the feature file sets.")] = LABEL,
) -> None:
    """Repeat this machine's static checks, and serve the result to Prometheus until it is three intervals old."""
    if not _LABEL.fullmatch(label):
        raise UsageError(f"--label {label}: expected a Kubernetes label, as PREFIX/NAME")
    registry, doubted = load_registry(), shared.split_commas(doubt)
    refuse_unknown("--doubt", doubted, registry)
    options = Options(smoke=False, skip=shared.split_commas(skip), strict=strict, timeout=timeout)
    specs = shared.profile_specs(profile, overrides)
    with serving(address, port) as server:
        Monitor(
            check=lambda: check_targets([LocalTarget()], specs, registry, options),
            interval=interval,
            name=name,
            doubted=doubted,
            feature_file=feature_file,
            label=label,
        ).run(server)
