"""From paths to a report."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..plugins.phrases import counted
from ..plugins.registry import Registry
from ..probe import Status, errored, warned
from ..profile_loading.profiles import FOUND_PROFILE, LoadedProfile, ProfileSpec
from ..report.model import LintedFiles, Report, Result, Run
from ..runner.driver_profiles import DRIVER_CHECK, NOT_ITS_VENDORS, judge_named_driver, refuse_unused
from ..runner.judging import waive
from .defaults import judged_where_used
from .files import LintedFile, open_file
from .judging import Rulebook
from .model import Default
from .paths import STANDARD_INPUT, files_in, shown, was_deleted_from
from .profile_map import ProfileMap
from .profiles import dependents, profiles_among
from .rules import WIDE_PROFILE

if TYPE_CHECKING:
    from ..report.baseline_file import EarlierReport

_NO_PROFILE = (
    f"lint does not guess a profile. Pass one, such as --profile a100, or write {FOUND_PROFILE} with `extends` or"
    " [lint.paths]."
)


def lint(
    paths: Sequence[str],
    specs: Sequence[ProfileSpec],
    registry: Registry,
    strict: bool = False,
    fix: bool = False,
    drivers: Sequence[str] = (),
    baseline: "EarlierReport | None" = None,
) -> Report:
    """With no `specs`, a file that is about GPUs is a usage error."""
    if fix and STANDARD_INPUT in paths:
        raise UsageError("--fix cannot change standard input")
    mappings = [ProfileMap(spec, registry, drivers) for spec in specs]
    refuse_unused(drivers, [each for mapping in mappings for each in mapping.profiles], registry)
    files = files_in(paths)
    named = set(map(shown, paths)) - profiles_among(files, mappings, registry)
    if "." not in paths:
        files += dependents(files, mappings)
    rulebook, tally = Rulebook(registry), LintedFiles()
    runs = _Runs()
    for mapping in (each for each in mappings if not each.needs_machine):
        for loaded in mapping.for_drivers([mapping.root]):
            runs.add(loaded, [])
    defaults: dict[str, Mapping[int, Default]] = {}
    for path in sorted(set(files)):
        file = open_file(path, path in named, rulebook, registry)
        if file is None:
            continue
        if not mappings and file.concerns_gpus:
            raise UsageError(f"{path}: {_NO_PROFILE}")
        if fix and os.path.isfile(path):
            from .fixing import apply_fixes

            file = apply_fixes(file, mappings, tally.fixed)
        if file.units:
            defaults[path] = file.units[0][0].defaults
        judged = [pair for mapping in mappings for pair in file.judge(mapping)]
        for loaded, found in judged:
            runs.add(loaded, found)
        _count(file, [each for _, found in judged for each in found], path in named, tally)
    for mapping in mappings:
        faults = [*_unmatched_globs(mapping, files), *_emptiness(mapping.root)]
        for loaded in mapping.for_drivers([mapping.root]):
            runs.add(loaded, faults)
    problems = [Result("plugin.load", problem) for problem in dict.fromkeys(registry.problems)]
    written = []
    for loaded, found in runs.used():
        results = _said_once(list(judged_where_used(found, defaults)))
        if found and (beyond := judge_named_driver(loaded, registry, results)):
            results.append(waive(Result(DRIVER_CHECK, beyond), loaded.profile.waiver))
        notes = [NOT_ITS_VENDORS.format(loaded.name)] if drivers and not loaded.driver else []
        written.append(
            Run(".", loaded.name, [*problems, *results], strict=strict, driver=loaded.driver, left_out=notes)
        )
    report = Report(written or [Run(".", "none", problems, strict=strict)], "lint", files=tally if mappings else None)
    if baseline is None:
        return report
    from ..report.baseline import compared

    linted = set(files)
    return compared(report, baseline, lambda path: path in linted or was_deleted_from(paths, path))


class _Runs:
    """The results so far, by profile and driver."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str | None], tuple[LoadedProfile, list[Result]]] = {}

    def add(self, loaded: LoadedProfile, results: Sequence[Result]) -> None:
        self._runs.setdefault((loaded.name, loaded.driver), (loaded, []))[1].extend(results)

    def used(self) -> list[tuple[LoadedProfile, list[Result]]]:
        """Those of the profiles that have a result, or else those of the first."""
        names = {loaded.name for loaded, found in self._runs.values() if found}
        names = names or {name for name, _ in list(self._runs)[:1]}
        return [(loaded, found) for loaded, found in self._runs.values() if loaded.name in names]


def _emptiness(root: LoadedProfile) -> Iterator[Result]:
    if root.is_empty and not root.profile.lint.paths:
        fix = 'Build it on another, as with extends = "a100".'
        yield Result("run.empty", errored(f"the profile {root.name} asks for nothing", fix=fix))


def _count(file: LintedFile, results: Sequence[Result], is_named: bool, tally: LintedFiles) -> None:
    if file.problem:
        tally.unread.append(file.path)
    elif any(each.status in (Status.PASS, Status.FAIL, Status.WARN) or each.waived for each in results):
        tally.decided.append(file.path)
    elif results or file.concerns_gpus or (is_named and file.mentions_gpus):
        tally.undecided.append(file.path)
    elif is_named:
        tally.unrelated.append(file.path)


def _unmatched_globs(mapping: ProfileMap, files: Sequence[str]) -> Iterator[Result]:
    for glob in mapping.unmatched(files):
        path, _, line = glob.place.rpartition(":")
        finding = warned(
            f"{glob.text!r} in [lint.paths] matches no file, so nothing is held to its profile",
            subject=glob.text,
            source=glob.place,
            fix="Correct the glob, or remove it.",
        )
        yield Result("lint.paths", finding.but(file=shown(path), line=int(line)) if line.isdigit() else finding)


def _said_once(results: Sequence[Result]) -> list[Result]:
    """Of the remarks that the profile admits too many drivers, the one that asks for the newest is kept."""
    unique = list(dict.fromkeys(results))
    remarks = [each for each in unique if each.finding.cause == WIDE_PROFILE and not each.waived]
    if len(remarks) < 2:
        return unique
    kept = max(
        remarks, key=lambda each: max(map(int, re.findall(r"(?<![.\d])\d+", each.finding.expected or "")), default=0)
    )
    others = counted(len(remarks) - 1, "other line")
    once = kept._replace(finding=kept.finding.but(message=f"{kept.finding.message}; the like holds for {others}"))
    dropped = set(remarks) - {kept}
    return [once if each is kept else each for each in unique if each not in dropped]
