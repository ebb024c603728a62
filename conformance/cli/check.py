"""`conformance check`."""

from typing import Annotated

import typer

from ..plugins.registry import load_registry
from ..report.formats import Destinations
from ..report.progress import progress_line
from ..runner.options import Options
from ..runner.run import check_targets
from ..targets.local import started_early
from ..targets.schemes import parse_targets
from . import options as shared


def check(
    profile: shared.Profiles = None,
    target: shared.Targets = None,
    hosts: shared.Hosts = None,
    scope: shared.Scope = None,
    no_smoke: Annotated[bool, typer.Option("--no-smoke", help="Run no workload.")] = False,
    python: shared.Python = None,
    env: shared.Env = None,
    binary: shared.Binaries = None,
    overrides: shared.Overrides = None,
    driver: shared.Drivers = None,
    only: Annotated[list[str] | None, typer.Option(metavar="ID", help="Run just this check or family.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="ID", help="Leave out this check or family.")] = None,
    strict: shared.Strict = False,
    baseline: shared.Baseline = None,
    timeout: shared.Timeout = None,
    jobs: shared.Jobs = Options.jobs,
    publish: Annotated[
        bool, typer.Option("--publish", help="With kubernetes://, set each node's condition and label.")
    ] = False,
    verbose: shared.Verbose = False,
    format: shared.Format = "text",
    output: shared.Outputs = None,
) -> None:
    """Judge a machine or an image against a profile, then prove it with workloads.

    Exit codes: 0 conforms, 1 a check failed, 2 bad usage or profile, 3 something could not be determined.
    """
    destinations = Destinations(format, output or (), verbose)
    options = Options(
        scope=scope.value if scope else None,
        smoke=not no_smoke,
        python=python,
        env=shared.parse_env(env),
        binaries=binary or (),
        only=shared.split_commas(only),
        skip=shared.split_commas(skip),
        strict=strict,
        timeout=timeout,
        jobs=jobs,
        drivers=shared.parse_drivers(driver),
    )
    earlier = shared.read_baseline(baseline, "check")
    targets = parse_targets(target or (), hosts or ())
    if publish:
        from ..targets.remote.kubernetes import publish as publishing  # only then, for the time that it takes

        nodes = publishing.nodes_to_publish(targets)
    with progress_line(logged=len(targets) > 1) as progress, started_early(targets, options.order()) as ready:
        report = check_targets(ready, shared.profile_specs(profile, overrides), load_registry(), options, progress)
    if publish:
        report = publishing.publish(report, nodes, jobs)
    if earlier:
        from ..report.baseline import compared

        report = compared(report, earlier)
    destinations.write(report)
    raise typer.Exit(report.exit_code)
