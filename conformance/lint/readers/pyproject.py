"""The dependencies in pyproject.toml, with the indexes that uv gives them."""

from collections.abc import Iterator
from typing import Any

from ...probe import canonical_name
from ..model import Package, Unit, Variable
from ..packages import Indexes, marker_holds, pip_package
from . import pixi, poetry
from .toml_tables import Lines, parse, table, tables, texts


def read(path: str, text: str) -> list[Unit]:
    document = parse(text)
    lines = Lines(text)
    unit = Unit(path, "python", packages=poetry.packages(document, list(_standard(document, lines)), lines))
    for name, value in table(document, "tool.scikit-build.cmake.define").items():
        if isinstance(value, str):
            unit.variables.append(Variable(name, value, lines.of(name), "define"))
    return [unit, *pixi.read_manifest(path, table(document, "tool.pixi"), Lines(text))] if "pixi" in text else [unit]


def _standard(document: dict[str, Any], lines: Lines) -> Iterator[Package]:
    uv = table(document, "tool.uv")
    listed = tables(uv.get("index"))
    urls = {str(index.get("name")): str(index.get("url", "")) for index in listed}
    shared = Indexes()
    for index in listed:
        if not index.get("explicit"):
            shared = shared.with_option("--index-url" if index.get("default") else "--index", str(index.get("url", "")))
    for key, option in (("index-url", "--index-url"), ("extra-index-url", "--index"), ("find-links", "-f")):
        for url in texts(uv.get(key)):
            shared = shared.with_option(option, url)
    sources = {canonical_name(name): tables(value) for name, value in table(uv, "sources").items()}
    optional = {**table(document, "dependency-groups"), **table(document, "project.optional-dependencies")}
    for group, requirements in [(None, table(document, "project").get("dependencies")), *optional.items()]:
        for text in texts(requirements):
            line = lines.of(text)
            for package in pip_package(text, line, shared, conditional=group is not None):
                yield from _sourced(package, sources.get(package.name, []), urls, group)


def _sourced(
    package: Package, sources: list[dict[str, Any]], urls: dict[str, str], group: str | None
) -> Iterator[Package]:
    fitting = [
        (source, holds)
        for source in sources
        if group is None or source.get("extra", source.get("group", group)) == group
        if (holds := marker_holds(str(source["marker"])) if "marker" in source else True) is not False
    ]
    if not fitting:
        yield package
    for source, holds in fitting:
        conditional = package.conditional or not holds or "extra" in source or "group" in source
        if "index" in source:
            url = urls.get(str(source["index"]), "")
            yield package._replace(sources=(url,), also_default=False, conditional=conditional)
        else:
            yield from pip_package(str(source.get("url", "")), package.line, Indexes(), conditional)
