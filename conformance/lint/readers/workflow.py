"""GitHub workflows: a unit for each job."""

import re
from itertools import islice, product

from ..assignments import record
from ..model import UNKNOWN, Command, Image, Unit, Variable
from ..scope import Scope, Value
from ..shell.commands import build_argument
from ..shell.containers import read_options
from ..shell.script import Shell
from .yaml_nodes import Node

_EXPRESSION = re.compile(r"\$\{\{(.{0,500}?)\}\}")
_HOSTED = re.compile(r"(?:ubuntu|windows|macos)-(?:latest|slim|[\d.]+)(?:-arm)?")
_MATRIX = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
MAX_MATRIX_ROWS = 50


def read(path: str, document: Node) -> list[Unit]:
    units: list[Unit] = []
    for name, job in document["jobs"].entries.items():
        labels = [each for label in job["runs-on"].scalars for each in _alternatives(label, job, {})] or [""]
        if all(each.startswith(("windows", "macos")) for each in labels):
            continue
        is_hosted = all(map(_HOSTED.fullmatch, labels))
        unit = Unit(path, "workflow", name, document["jobs"].key_line(name), runs=not is_hosted)
        unit.menu = "jobs"
        units.append(unit)
        container = job["container"]
        values = _environment(unit, {**document["env"].entries, **job["env"].entries, **container["env"].entries}, {})
        if image := (container if container.is_scalar else container["image"]):
            unit.images += _images(image, job, values)
        # The inputs of a workflow that it calls.
        for key, given in job["with"].entries.items():
            if re.search("base.*image|image.*base", key, re.I):
                units.append(Unit(path, "workflow", name, given.line, runs=False, images=_images(given, job, values)))
        _build_arguments(job, unit, values, False)
        if words := tuple(_value(container["options"], values).split()):
            read_options(Command(words, (container["options"].line,) * len(words)), 0, unit)
        for step in job["steps"].items:
            _step(step, unit, units, values)
    return units


def _step(step: Node, unit: Unit, units: list[Unit], inherited: dict[str, Value]) -> None:
    conditional = bool(step["if"])
    values = _environment(unit, step["env"].entries, inherited, conditional)
    if step["run"] and not re.match("pwsh|powershell|cmd|python", step["shell"].raw):
        scope = Scope(values)
        scope.open(None if conditional else True)
        Shell(unit, units, scope, runtime=unit.runs).run_nested(step["run"].source(_value(step["run"], values)))
    _build_arguments(step, unit, values, conditional)


def _images(node: Node, job: Node, values: dict[str, Value]) -> list[Image]:
    references = _alternatives(node, job, values)
    return [Image(each, node.line, len(references) > 1) for each in references]


def _alternatives(node: Node, job: Node, values: dict[str, Value]) -> list[str]:
    """Its text in each row of the job's matrix."""
    matrix, names = job["strategy"]["matrix"], list(dict.fromkeys(_MATRIX.findall(node.raw)))[:10]
    rows = [matrix, *matrix["include"].items]
    axes = [[each.raw or UNKNOWN for row in rows for each in row[name].items or row[name].scalars] for name in names]
    texts = []
    for row in islice(product(*(axis or [UNKNOWN] for axis in axes)), MAX_MATRIX_ROWS):
        chosen = {f"matrix.{name}": Value(text, 0) for name, text in zip(names, row)}
        texts.append(_value(node, {**values, **chosen}))
    return list(dict.fromkeys(texts))


def _build_arguments(step: Node, unit: Unit, values: dict[str, Value], conditional: bool) -> None:
    if arguments := step["with"]["build-args"]:
        source = arguments.source(_value(arguments, values))
        for match in re.finditer(r'(?m)^[ "]*(\w+)=(.*?)"?$', source.text):
            build_argument(unit, match[1], match[2].strip('"'), source.line_at(match.start()), conditional)


def _environment(
    unit: Unit, entries: dict[str, Node], inherited: dict[str, Value], conditional: bool = False
) -> dict[str, Value]:
    own = {name: Value(_value(node, inherited), node.line) for name, node in entries.items()}
    for name, value in own.items():
        record(unit, Variable(name, value.text, value.line, "env", conditional, runtime=unit.runs))
    return {**inherited, **own}


def _value(node: Node, values: dict[str, Value]) -> str:
    """Of the expressions, only `env.NAME`, a row of the matrix and the default in `inputs.NAME || 'TEXT'` are known."""

    def evaluate(match: re.Match[str]) -> str:
        if default := re.fullmatch(r"\s*(?:github\.event\.)?inputs\.[\w-]+\s*\|\|\s*'([^']*)'\s*", match[1]):
            return default[1]
        name = match[1].strip()
        known = values.get(name.removeprefix("env.")) if "." in name else None
        return known.text[:1000] if known else UNKNOWN

    return _EXPRESSION.sub(evaluate, node.raw)
