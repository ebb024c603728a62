"""The GPU code in the named binaries and in the Python environment."""

from __future__ import annotations

from conformance.probe import Collected, Fact, Host, Request, Undetermined, known, unreadable
from conformance.probe.native.backends import programs_on_path
from conformance.probe.native.code_reader import NamedFiles, ScannedFile, ScannedPackage
from conformance.probe.native.needs import Needs
from conformance.probe.native.python_libraries import packages
from conformance.probe.native.walk import MAX_NAMED_FILES, files_below, home_expanded, matches_of

from .linked import LinkedCode
from .scan import CodeScanner, is_notable


def collect(host: Host, request: Request) -> Collected:
    scanner, named = CodeScanner(host, request), []
    rows = request.get("backends", [])
    linked = LinkedCode(host, scanner, rows)
    for pattern in request["patterns"]:
        matches = _named(host, scanner, linked, pattern)
        if matches.is_known:
            named += [file["path"] for file in matches.value["files"]]
        yield f"named.{pattern}", matches
    if "programs" in request["parts"]:
        programs = {path: _named(host, scanner, linked, path).value for path in programs_on_path(host, rows)}
        yield "programs", known(programs, "PATH")
    if "python" in request["parts"]:
        yield "python", _python(host, scanner, request.get("with_core", []))
    for vendor in request["vendors"]:
        yield from scanner.readers[vendor].facts(named)


def _named(host: Host, scanner: CodeScanner, linked: LinkedCode, pattern: str) -> Fact:
    """A folder stands for all that is in it."""
    paths: list[str] = []
    unlisted: list[str] = []
    for match in matches_of(host, pattern):
        if host.is_dir(match):
            paths += sorted(path for path, _ in files_below(host, match, refused=unlisted.append) if host.is_file(path))
        elif host.is_file(match) or match in (pattern, home_expanded(host, pattern)):
            paths.append(match)
        if len(paths) > MAX_NAMED_FILES:
            return unreadable(f"{pattern} names more than {MAX_NAMED_FILES:,} files", pattern)
    files: dict[str, ScannedFile] = {path: {"path": path, "problem": "it cannot be listed"} for path in unlisted}
    for path in dict.fromkeys(paths):
        file = scanner.file(path, thorough=True)
        if is_notable(file):
            files.setdefault(file.get("real", path), file)
    found = NamedFiles(matches=len(paths) + len(unlisted), files=list(files.values()))
    linked.add_to(found, paths)
    return known(found, pattern)


def _python(host: Host, scanner: CodeScanner, with_core: list[str]) -> Fact:
    """The distributions that have GPU code. Those `with_core` count whoever imports them, which saves finding out."""
    if not host.python_fact.is_known:
        return host.python_fact
    found: list[ScannedPackage] = []
    needs = Needs(host, host.python_fact.value)
    try:
        installed = packages(host, host.python_fact.value)
        scanner.read_ahead(path for package in installed for path in package.libraries)
        for package in installed:
            files = scanner.notable(package.libraries, package.name)
            if files:
                found.append({"name": package.name, "version": package.version, "files": files})
            # A vendor's own libraries go by their release, whoever needs them.
            if any("maker" not in file for file in files):
                found[-1]["needed"] = package.name in with_core or needs.is_needed(package.name)
                if users := needs.dependents(package.name):
                    found[-1]["brought_by"] = users[0]
    except Undetermined as undetermined:
        return undetermined.fact
    return known(found, host.python_fact.source)
