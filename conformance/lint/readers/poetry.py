"""Poetry's tables in pyproject.toml."""

import re
from collections.abc import Iterator
from typing import Any

from ..model import Package
from ..packages import Indexes, marker_holds, pip_package
from .toml_tables import Lines, table, tables, texts

_MAX_CHOICES = 10


def packages(document: dict[str, Any], standard: list[Package], lines: Lines) -> list[Package]:
    """All the file's packages. An entry of Poetry's for one of the `standard` ones says more about that one."""
    poetry = table(document, "tool.poetry")
    urls = {str(source.get("name")): str(source.get("url", "")) for source in tables(poetry.get("source"))}
    declared: dict[str, list[Package]] = {}
    for package in standard:
        declared.setdefault(package.name, []).append(package)
    own: list[Package] = []
    for name, written in table(poetry, "dependencies").items():
        if found := list(_dependency(name, written, lines.of(name), urls)):
            refined = (
                _refined(one, other) for one in declared.pop(found[0].name, []) for other in found[:_MAX_CHOICES]
            )
            own += list(refined) or found
    in_groups = [
        package._replace(conditional=True)
        for group in table(poetry, "group").values()
        for name, written in table(group, "dependencies").items()
        for package in _dependency(name, written, lines.of(name), urls)
    ]
    return [*(package for alike in declared.values() for package in alike), *own, *in_groups]


def _refined(declared: Package, entry: Package) -> Package:
    pin = entry if entry.specifier else declared
    return entry._replace(
        specifier=pin.specifier,
        line=pin.line,
        extras=entry.extras or declared.extras,
        conditional=entry.conditional or declared.conditional,
    )


def _dependency(name: str, written: Any, line: int, urls: dict[str, str]) -> Iterator[Package]:
    """An entry may list a choice for each system or Python."""
    choices = [{"version": written}] if isinstance(written, str) else list(filter(_may_apply, tables(written)))
    for choice in choices:
        if "git" in choice or "path" in choice:
            continue
        extras, version = ",".join(texts(choice.get("extras"))), str(choice.get("version", "*"))
        text = str(choice.get("url") or f"{name}[{extras}]{_specifier(version)}")
        conditional = len(choices) > 1 or bool(choice.get("optional"))
        yield from pip_package(text, line, Indexes(urls.get(str(choice.get("source")))), conditional)


def _may_apply(choice: dict[str, Any]) -> bool:
    markers = texts(choice.get("markers"))
    return choice.get("platform", "linux") == "linux" and all(marker_holds(each) is not False for each in markers)


def _specifier(version: str) -> str:
    # A caret keeps the numbers up to the first that is not zero: ^0.6.3 stays below 0.7.
    if caret := re.fullmatch(r"\^\s*(((?:0\.){0,2}\d+)[\w.]*)(?:\+.*)?", version):
        return f">={caret[1]},=={caret[2]}.*"
    if tilde := re.fullmatch(r"~\s*((\d+(?:\.\d+)?)[\w.]*)", version):
        return f">={tilde[1]},=={tilde[2]}.*"
    if version == "*":
        return ""
    return f"=={version}" if version[:1].isdigit() else version
