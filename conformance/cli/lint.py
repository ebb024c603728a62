"""`conformance lint`."""

import gc
from typing import Annotated

import typer

from ..plugins.registry import load_registry
from ..profile_loading.profiles import AUTO
from ..report.formats import Destinations
from ..report.output import tell
from . import options as shared

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def lint(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH | -]...", help="Files, folders, or - for standard input. Default: the working folder."
        ),
    ] = None,
    profile: shared.Profiles = None,
    overrides: shared.Overrides = None,
    driver: shared.Drivers = None,
    strict: shared.Strict = False,
    baseline: shared.Baseline = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="Apply the corrections that are certain, and report the rest.")
    ] = False,
    verbose: shared.Verbose = False,
    format: shared.Format = "text",
    output: shared.Outputs = None,
) -> None:
    """Hold Dockerfiles, manifests, scripts and build files to a profile. Nothing is run or fetched.

    Exit codes: 0 conforms, 1 a rule failed, 2 bad usage or profile, 3 a file could not be read.
    """
    # A round of the collector is a twentieth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from ..lint import run  # `conformance --help` imports every command

    destinations = Destinations(format, output or (), verbose)
    specs = [spec for spec in shared.profile_specs(profile, overrides) if profile or spec.text != AUTO]
    if not specs:
        _point_to_profile_above()
    drivers, earlier = shared.parse_drivers(driver), shared.read_baseline(baseline, "lint")
    report = run.lint(paths or ["."], specs, load_registry(), strict, fix, drivers, earlier)
    destinations.write(report)
    gc.freeze()  # or the interpreter spends a tenth of a short run on collecting what it is about to drop
    raise typer.Exit(report.exit_code)


def _point_to_profile_above() -> None:
    """It is not used unasked: `check` would not use it, and the paths in a baseline count from the working folder."""
    from ..lint.profiles import profile_above

    if path := profile_above():
        tell(f"{path} is not used from a subfolder. Run lint from its folder, or pass --profile {path}.")
