"""Which GPU a node selector, a Slurm type, an accelerator setting or a cloud's instance type picks."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from conformance.api import Finding, SharedParts, Status, Words, failed, names_model, passed, skipped
from conformance.api.lint import OTHER_TARGET, LintContext, Unit, excused, is_decided, judge_each, rule

from .settings import settings_of
from .vendor_patterns import vendor_of

_MODEL_LABEL = re.compile(r"gres|constraint|.*(?:gpu[./-](?:product|name|model|type|class).*|accelerator(?:-type)?)")
_MODEL_SETTING = re.compile(
    r"(?:gpu|accelerator)s?(?:_config|_spec|_info|_nodes?)?(?:[._](?:type|platform|model|name|product|class|kind|sku|family)s?)?$"
)
_TYPE_SETTING = re.compile(
    r"(?:type|size|sku|shape|flavor|famil(?:y|ies)|instance|machine|default|sku[._]name)s?$|(?:instance|machine)_type_"
)


class GpuChoice(NamedTuple):
    key: str
    values: tuple[str, ...]  # any one will do
    # The GPU that each value stands for, as words. Empty for a name that the site made up.
    models: tuple[str, ...]
    vendors: frozenset[str]
    line: int
    conditional: bool


def gpu_choices(unit: Unit, shared: SharedParts) -> list[GpuChoice]:
    found = []
    for key, values, line, conditional in unit.selectors:
        named = [_instance(shared, value, "family" in key) for value in values]
        if not any(named) and _MODEL_LABEL.fullmatch(key[:200]) and values:
            named = [_model(shared, value) or _product(shared, key, value) for value in values]
            if key != "constraint" or any(named):  # the others are features
                found.append(_choice(key, values, named, line, conditional))
        elif any(named):
            found.append(_only_gpus(_choice(key, values, named, line, conditional)))
    for path, values, line, conditional in settings_of(unit):
        is_model = _MODEL_SETTING.search(path)
        if is_model or _TYPE_SETTING.search(path):
            named = [
                _instance(shared, each, "famil" in path) or (_model(shared, each) if is_model else None)
                for each in values
            ]
            if any(named):
                found.append(_only_gpus(_choice(".".join(path.split(".")[-2:]), values, named, line, conditional)))
    # A machine type and the accelerator beside it are one choice.
    return list({(each.models, each.conditional and each.line): each for each in reversed(found)}.values())[::-1]


def _choice(
    key: str, values: tuple[str, ...], named: list[tuple[str, str] | None], line: int, conditional: bool
) -> GpuChoice:
    models = tuple(each[1] if each else "" for each in named)
    return GpuChoice(key, values, models, frozenset(each[0] for each in named if each), line, conditional)


def _only_gpus(choice: GpuChoice) -> GpuChoice:
    """A list of instance types may have some with no GPU."""
    values, models = zip(*(pair for pair in zip(choice.values, choice.models) if pair[1] or not is_decided(pair[0])))
    return choice._replace(values=values, models=models)


@lru_cache(maxsize=4096)
def _instance(shared: SharedParts, value: str, is_family: bool) -> tuple[str, str] | None:
    """The vendor and the GPU of a cloud's instance type or accelerator name."""
    text = value[:100].lower()
    if not re.search(r"\d", text):
        return None
    for vendor, rows in shared.table("lint").items():
        for model, pattern in rows.get("instances", {}).items():
            if re.fullmatch(pattern, f"{text}.xlarge" if is_family else text):
                return vendor, model
    return _model(shared, value) if vendor_of(shared, "accelerators", text) else None


@lru_cache(maxsize=4096)
def _model(shared: SharedParts, value: str) -> tuple[str, str] | None:
    vendors = (vendor_of(shared, "models", word) for word in re.findall(r"[a-z\d]+", value[:200].lower()))
    vendor = next(filter(None, vendors), None)
    return (vendor, value) if vendor and is_decided(value) else None


def _product(shared: SharedParts, key: str, value: str) -> tuple[str, str] | None:
    vendor = vendor_of(shared, "product_labels", key)
    return (vendor, value) if vendor and is_decided(value) and value else None


@rule("gpu.model", requires=["gpu.present"])
def model(unit: Unit, context: LintContext) -> Iterator[Finding]:
    def require(choice: GpuChoice) -> Iterator[Finding]:
        return context.require(context.profile.gpu.model, partial(_judge, choice), choice.key)

    choices = gpu_choices(unit, context.shared)
    groups = ([each for each in choices if each.key == key] for key in dict.fromkeys(each.key for each in choices))
    findings = [finding for group in groups for finding in judge_each(group, require)]
    # Selectors must all hold. Settings side by side are a menu.
    served = next((each.line for each in findings if each.status is Status.PASS and not unit.selectors), None)
    for finding in findings:
        if served and finding.is_problem:
            finding = excused(finding, f"line {served} is the alternative for this profile")
        yield finding


def _judge(choice: GpuChoice, want: Words) -> Finding:
    pairs = list(zip(choice.values, choice.models))
    shown = " or ".join(value if model in ("", value) else f"{value} ({model})" for value, model in pairs)
    wanted = " or ".join(want)
    details = {"expected": wanted, "observed": shown}
    if any(names_model(_spaced(model or value), each) for value, model in pairs for each in want):
        return passed(f"{choice.key} selects {shown}", **details)
    if not all(choice.models):
        return skipped(f"it is not known which GPU {shown} stands for")
    fix = f"Select {want[0]}, or map this file to another profile in [lint.paths]."
    message = f"{choice.key} selects {shown}, and the profile is for {wanted}"
    return failed(message, fix=fix, cause=OTHER_TARGET, **details)


def _spaced(value: str) -> str:
    """Slurm's types run words together: a100l, h100nvl and v100s32gb."""
    return f"{value} {' '.join(re.findall(r'[a-z]{1,2}[0-9]{3}', value.lower()))}" if len(value) < 200 else ""
