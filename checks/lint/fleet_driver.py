"""What installs a host's driver, against `driver.version`."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from conformance.api import Finding, SharedParts, Status, Versions, judge_version, known, skipped
from conformance.api.lint import OTHER_TARGET, LintContext, Unit, is_decided, judge_each, rule

from .settings import settings_of
from .vendor_patterns import VendorMatch, groups_of, match_part, match_whole, title

# They name an installer without running or fetching it.
_BYSTANDERS = {"rm", "ls", "grep", "sed", "cat", "which", "stat"}


class DriverChoice(NamedTuple):
    vendor: str
    what: str
    version: str | None  # None if it is left to a cloud or a repository
    line: int
    conditional: bool


def driver_choices(unit: Unit, shared: SharedParts) -> list[DriverChoice]:
    found: list[DriverChoice] = []

    def note(match: VendorMatch | None, what: str, line: int, conditional: bool) -> None:
        if match:
            found.append(DriverChoice(match.vendor, what, _version(shared, match), line, conditional))

    for image in unit.images:
        note(match_part(shared, "driver_images", image.reference[:500]), image.reference, image.line, image.conditional)
    # An image has no kernel module of its own.
    if unit.kind in ("dockerfile", "run", "kubernetes", "compose", "cmake") or not unit.runs:
        return found
    for each in unit.packages:
        if each.manager == "system":
            text = each.name + each.specifier.replace("==", "=")
            note(match_whole(shared, "driver_packages", text[:200]), text, each.line, each.conditional)
    for command in (each for each in unit.commands if each.program not in _BYSTANDERS):
        for word, line in zip(command.words, command.lines):
            if len(word) > 20 and (match := match_part(shared, "driver_installers", word[:500])):
                note(match, match.match[0], line, command.conditional)
    for path, values, line, conditional in settings_of(unit):
        for value in values:
            match = match_whole(shared, "driver_settings", f"{path}={value}"[:300])
            match = match or match_part(shared, "driver_installers", value[:500])
            note(match, f"{'.'.join(path.split('.')[-2:])} {value}", line, conditional or len(values) > 1)
    return _distinct(sorted(found, key=lambda each: each.line))


def _distinct(choices: list[DriverChoice]) -> list[DriverChoice]:
    """The packages of one driver are one choice. Two releases of a branch are two."""
    branches: dict[tuple[str, int], list[DriverChoice]] = {}
    for choice in choices:
        branch = (choice.version or "").partition(".")[0]
        branches.setdefault((branch, choice.line if choice.conditional else 0), []).append(choice)
    kept: list[DriverChoice] = []
    for alike in branches.values():
        releases = {each.version: each for each in reversed(alike) if "." in (each.version or "")}
        kept += releases.values() if len(releases) > 1 else alike[:1]
    return sorted(kept, key=lambda each: each.line)


def _version(shared: SharedParts, found: VendorMatch) -> str | None:
    """A group named `version` has it, or one named `release` has a value of its row in the table "VENDOR_releases"."""
    groups = groups_of(found.match)
    if "release" not in groups:
        return groups.get("version")
    rows = shared.table(f"{found.vendor}_releases").get("drivers", {})
    # A point release can raise the module's last number.
    return next((module.rpartition(".")[0] for module, row in rows.items() if groups["release"] in row.values()), None)


@rule("driver.version", requires=["gpu.present"])
def driver_version(unit: Unit, context: LintContext) -> Iterator[Finding]:
    def judge(choice: DriverChoice, want: Versions) -> Finding:
        if choice.version is None or not is_decided(choice.version):
            return skipped(f"{choice.what} does not say which driver is installed")
        otherwise = "" if context.driver_is_named else ", or change driver.version in the profile"
        fix = f"Install {title(context.shared, choice.vendor)} driver {want}{otherwise}."
        what, fact = f"the driver of {choice.what}", known(choice.version, "")
        finding = judge_version(what, fact, want, fix=fix, ordering=context.ordering, partial=True)
        if finding.status is Status.ERROR:
            return skipped(finding.message)
        # Values may list a driver for each release or system.
        return finding.but(cause=OTHER_TARGET) if unit.kind == "yaml" else finding

    def require(choice: DriverChoice) -> Iterator[Finding]:
        return context.require(context.profile.driver.version, partial(judge, choice), choice.what)

    own = [each for each in driver_choices(unit, context.shared) if each.vendor == context.profile.gpu.vendor]
    yield from judge_each([each for each in own if each.version] or own, require)
