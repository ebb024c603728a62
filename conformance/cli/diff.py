"""`conformance diff`."""

import json
import os
import sys
from typing import Annotated

import typer

from ..errors import TargetError, UsageError
from ..plugins.phrases import counted, listed
from ..plugins.registry import load_registry
from ..report.model import EXIT_CODES, Verdict
from ..report.output import show, tell
from ..report.progress import progress_line
from ..report.terminal import Terminal
from ..report.wording import printable
from ..runner.options import Options
from ..snapshot.differences import Comparison, compare
from ..snapshot.taking import Recorder
from ..targets.base import Target
from ..targets.schemes import parse_target
from ..targets.snapshot.target import SnapshotTarget
from . import options as shared

_MAX_SHOWN_LENGTH = 300
_SIDE = "A snapshot file, or any one target."


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, typer.Argument(metavar="B", help=_SIDE)],
    profile: shared.CollectFor = None,
    scope: shared.Scope = None,
    python: shared.Python = None,
    env: shared.Env = None,
    binary: shared.Binaries = None,
    timeout: shared.Timeout = None,
    format: Annotated[str, typer.Option("--format", "-f", metavar="F", help="text or json.")] = "text",
) -> None:
    """Show what differs between two targets or snapshots, leaving out noise such as temperatures.

    Exit codes: 0 the same, 1 different, 2 bad usage or input, 3 a target or a collector did not answer.
    """
    if format not in ("text", "json"):
        raise UsageError(f"diff has no format {format!r}. Use text or json.")
    targets = [_one_target(text) for text in (a, b)]
    if (python or env or binary) and all(isinstance(target, SnapshotTarget) for target in targets):
        raise UsageError("--python, --env and --binary cannot change what two snapshots recorded")
    registry = load_registry()
    options = Options(
        scope=scope.value if scope else None,
        python=python,
        env=shared.parse_env(env),
        binaries=binary or (),
        timeout=timeout,
    )
    recorder = Recorder(registry, shared.profile_specs(profile, None), options)
    sides = []
    with progress_line() as progress:
        for target in targets:
            progress(f"collecting from {target.name}")
            try:
                # The options are for the side that is collected now.
                sides.append(target.load() if isinstance(target, SnapshotTarget) else recorder.take(target))
            except TargetError as error:
                tell(f"{target.name}: {error}")
                raise typer.Exit(EXIT_CODES["error"]) from None
    comparison = compare(sides[0], sides[1], registry.collectors.values())
    names = [text if isinstance(target, SnapshotTarget) else target.name for text, target in zip((a, b), targets)]
    form = _json if format == "json" else _text
    show((comparison, names[0], names[1]), lambda parts: form(*parts))
    raise typer.Exit(EXIT_CODES[_verdict(comparison)])


def _verdict(comparison: Comparison) -> Verdict:
    if comparison.differences:
        return "fail"
    if comparison.failures or not comparison.compared:
        return "error"
    return "pass"


def _one_target(text: str) -> Target:
    if text != "local" and os.path.isdir(text):
        raise UsageError(f"{text} is a folder. For a root file system, write dir:{text}")
    is_file = text != "local" and (":" not in text or os.path.exists(text))
    targets = parse_target(f"snapshot:{text}" if is_file else text)
    if len(targets) != 1:
        raise UsageError(f"{text} names {len(targets)} targets, and diff compares one with one")
    return targets[0]


def _json(comparison: Comparison, a: str, b: str) -> str:
    body = {
        "schema": 1,
        "a": a,
        "b": b,
        "differences": [difference._asdict() for difference in comparison.differences],
        "compared": comparison.compared,
        "uncompared": comparison.uncompared,
        "failures": comparison.failures,
    }
    return json.dumps(body, indent=2) + "\n"


def _text(comparison: Comparison, a: str, b: str) -> str:
    terminal = Terminal.of(sys.stdout)

    def side(sign: str, text: str) -> str:
        shown = text if len(text) <= _MAX_SHOWN_LENGTH else text[:_MAX_SHOWN_LENGTH] + "..."
        return terminal.paint(f"{sign} {terminal.wrap(shown, 4)}", "fail" if "-" in sign else "pass")

    lines = [side("---", a), side("+++", b)] if comparison.differences else []
    for each in comparison.differences:
        lines += [terminal.paint(printable(each.fact), "bold"), side("  -", each.a), side("  +", each.b)]
    found = counted(len(comparison.differences), "difference") if comparison.differences else "No differences"
    lines.append(f"{found} in {counted(comparison.compared, 'fact')}.")
    if comparison.uncompared:
        note = f"Not known on both sides: {listed(comparison.uncompared)}."
        lines.append(terminal.paint(terminal.wrap(note, 0), "dim"))
    lines += [terminal.paint(terminal.wrap(f"On both sides, {failure}", 0), "error") for failure in comparison.failures]
    return "\n".join(lines) + "\n"
