"""`conformance init`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..errors import TargetError, UsageError
from ..plugins.registry import Registry, load_registry
from ..probe import Status, Undetermined
from ..profile_loading.profiles import AUTO, ProfileSpec
from ..report.model import EXIT_CODES
from ..report.output import show, tell
from ..report.progress import progress_line
from ..report.wording import fold, headline
from ..runner.auto_profile import ProfileChoice
from ..runner.options import Options
from ..runner.run import check_targets
from ..snapshot.drafting import Draft, draft
from ..snapshot.taking import Recorder
from ..targets.schemes import parse_target
from ..targets.snapshot.model import Snapshot
from ..targets.snapshot.target import HeldFacts, SnapshotTarget
from . import options as shared


def init(
    target: Annotated[
        str, typer.Option("--target", "-t", metavar="T", help="A known-good machine or image.")
    ] = "local",
    profile: Annotated[
        str, typer.Option("--profile", "-p", metavar="P", help="The profile to extend. An image needs one.")
    ] = AUTO,
    scope: shared.Scope = None,
    python: shared.Python = None,
    env: shared.Env = None,
    timeout: shared.Timeout = None,
) -> None:
    """Print a short profile that pins what a known-good machine or image has.

    Exit codes: 0 printed, 2 bad usage or profile, 3 the target could not be read.
    """
    options = Options(scope=scope.value if scope else None, python=python, env=shared.parse_env(env), timeout=timeout)
    targets = parse_target(target)
    if len(targets) != 1:
        raise UsageError(f"{target} names {len(targets)} targets, and init describes one")
    registry, spec = load_registry(), ProfileSpec(profile)
    choice = ProfileChoice(spec, registry)
    choice.require_usable_in(options.scope_of(targets[0]))
    try:
        with progress_line() as progress:
            progress(f"collecting from {targets[0].name}")
            snapshot = Recorder(registry, [spec], options).take(targets[0])
        facts = HeldFacts(snapshot.facts, snapshot)
        base, _ = choice.decide(facts)
        context = registry.context(base.profile, facts, options.scope or snapshot.scope)
        drafted = draft(context, base, registry, snapshot.target)
    except (TargetError, Undetermined) as error:
        tell(f"cannot describe {targets[0].name}: {error}")
        raise typer.Exit(EXIT_CODES["error"]) from None
    _report_own_failures(drafted.text(), snapshot, registry, Options(scope=context.scope))
    show(drafted, Draft.text)


def _report_own_failures(text: str, snapshot: Snapshot, registry: Registry, options: Options) -> None:
    """The pins hold by construction. What the parent profile asks for may not, and the user should know now."""
    recorded = SnapshotTarget(snapshot.target, snapshot.scope == "image", lambda: snapshot)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "the-new-profile.toml")
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            results = check_targets([recorded], [ProfileSpec(str(path))], registry, options).runs[0].results
        except UsageError as error:
            tell(f"this profile needs editing: {str(error).replace(f'{folder}/', '')}")
            return
    for result in fold(each for each in results if each.status in (Status.FAIL, Status.ERROR)):
        tell(f"{snapshot.target} does not pass this profile: {result.check}: {headline(result.finding)}")
