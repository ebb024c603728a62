"""Turn merged TOML into a `Profile`, or say in which file and line it is wrong."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..errors import UsageError, suggest
from ..plugins.known import install_hint
from ..plugins.registry import Registry
from ..plugins.vendor import Problem, Vendor
from ..profile.layers import KeyPath, Layer, Table, locate
from ..profile.model import Profile
from ..versions import Ordering, VersionRange, numeric

_MAX_PROBLEMS_SHOWN = 10
_PLAIN_MESSAGES = {
    "model_type": "expected a table",
    "dict_type": "expected a table",
    "list_type": "expected a list; a repeated table is written [[like.this]]",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
}


def validate(table: Table, layers: Sequence[Layer], registry: Registry) -> Profile:
    _refuse([problem for layer in layers for problem in _misspelt_removals(layer, registry)], layers)
    try:
        profile = registry.profile_model.model_validate(table)
    except ValidationError as error:
        _refuse([_explain(detail) for detail in error.errors()], layers)
        raise
    vendor = registry.vendors.get(profile.gpu.vendor or "")
    _refuse(list(_contradictions(profile, vendor, registry)), layers)
    if vendor is None:
        return profile
    if profile.arch.target:
        target = profile.arch.target.model_copy(update={"want": vendor.parse_arch(profile.arch.target.want)})
        profile = profile.model_copy(update={"arch": profile.arch.model_copy(update={"target": target})})
    _refuse(list(vendor.validate(profile)), layers)
    return profile


def _refuse(problems: Sequence[Problem], layers: Sequence[Layer]) -> None:
    lines = [f"{locate(layers, path)}: {_dotted(path)}: {message}" for path, message in problems[:_MAX_PROBLEMS_SHOWN]]
    if lines:
        raise UsageError("\n".join(lines))


def _dotted(path: KeyPath) -> str:
    return ".".join(part for part in path if isinstance(part, str) and part not in ("want", "[key]"))


def _explain(detail: ErrorDetails) -> Problem:
    path, kind = detail["loc"], detail["type"]
    if kind == "unknown_key":
        return (*path, detail["ctx"]["key"]), detail["msg"]
    if kind == "missing":
        return path[:-1], f"needs `{path[-1]}`" + (", since no parent gives one to amend" if path[-1] == "want" else "")
    if path == ("schema",) and not isinstance(detail["input"], int):
        return path, "expected a whole number with no quotes: schema = 1"
    if path == ("schema",):
        return path, f"format {detail['input']} is not one that this release reads (1). Upgrade gpu-conformance."
    return path, _PLAIN_MESSAGES.get(kind) or detail["msg"].removeprefix("Value error, ")


def _misspelt_removals(layer: Layer, registry: Registry) -> Iterator[Problem]:
    """Merging drops what is `false`, so the model never sees these keys."""
    smoke = layer.table.get("smoke")
    scopes: list[tuple[KeyPath, Table, list[str]]] = [((), layer.table, list(registry.profile_model.model_fields))]
    scopes.append((("smoke",), smoke if isinstance(smoke, dict) else {}, [name for name, _ in registry.workloads]))
    for parent, table, valid in scopes:
        for key, value in table.items():
            if value is False and key not in valid:
                yield (*parent, key), f"unknown key. {suggest(key, valid)}"


def _contradictions(profile: Profile, vendor: Vendor | None, registry: Registry) -> Iterator[Problem]:
    name = profile.gpu.vendor
    if name and vendor is None:
        yield ("gpu", "vendor"), f"no plugin serves {name!r}. {install_hint(name) or suggest(name, registry.vendors)}"
        return
    yield from _empty_ranges(profile, (), vendor.ordering if vendor else numeric)
    for index, waiver in enumerate(profile.waiver):
        if waiver.check not in registry.selectors:
            yield ("waiver", index, "check"), f"there is no such check. {suggest(waiver.check, registry.selectors)}"
    frameworks = registry.shared.frameworks
    for framework in profile.python.frameworks.want if profile.python.frameworks else ():
        if framework not in frameworks:
            yield ("python", "frameworks"), f"{framework!r} is not a framework. {suggest(framework, frameworks)}"
    if vendor is None:
        return
    for library in profile.libs:
        if library not in vendor.libraries:
            yield ("libs", library), f"not a library of {vendor.title}'s. {suggest(library, vendor.libraries)}"
    if profile.arch.target:
        try:
            vendor.parse_arch(profile.arch.target.want)
        except ValueError as error:
            yield ("arch", "target"), str(error)


def _empty_ranges(value: Any, path: KeyPath, vendor_ordering: Ordering) -> Iterator[Problem]:
    if isinstance(value, VersionRange):
        is_plain = path[0] in ("python", "kernel", "gpu") and "when" not in path
        ordering = numeric if is_plain or path[-1] == "gpus" else vendor_ordering
        for entry in value.entries():
            try:
                if entry.is_empty(ordering):
                    yield path, f"no version is {entry}"
            except ValueError as error:
                yield path, str(error)
    elif isinstance(value, BaseModel | dict | list):
        children = enumerate(value) if isinstance(value, list) else dict(value).items()
        for key, child in children:
            if child is not None:  # as most are
                yield from _empty_ranges(child, (*path, key), vendor_ordering)
