"""docker-bake files: a unit for each target, and for each row of its matrix."""

from itertools import islice, product
from pathlib import Path

import yaml

from ..model import UNKNOWN, Image, Unit, machine_of
from ..shell.commands import build_argument
from .builds import add_base_image
from .yaml_nodes import Node, documents, tree

MAX_ROWS = 100
MAX_INHERITANCE = 10


def read(path: str, text: str) -> list[Unit]:
    if path.endswith(".json") or text.lstrip().startswith("{"):
        targets = {name: [node] for each in documents(text) for name, node in each["target"].entries.items()}
    else:
        targets = _targets(text)
    inherited = {parent.raw for rows in targets.values() for row in rows for parent in row["inherits"].scalars}
    units = []
    for name, rows in targets.items():
        for row in rows:
            unit = _unit(path, name, _lineage(row, targets, MAX_INHERITANCE))
            if name in inherited and (name.startswith("_") or not (row["tags"] or row["output"])):
                unit.unused = "the target is there to be inherited"
            units.append(unit)
    return units


def _targets(text: str) -> dict[str, list[Node]]:
    from . import hcl

    body = hcl.parse(text)
    blocks = [(hcl.labels(each), hcl.members(each), each) for each in body if each.type == "block"]
    names = {}
    for labels, members, _ in blocks:
        if labels[0] == "variable" and (default := hcl.attributes(members).get("default")):
            names[labels[-1]] = default
    names |= hcl.attributes(body)
    evaluator, targets = hcl.Evaluator(names, set()), {}
    for labels, members, block in blocks:
        if labels[0] == "target":
            matrix = hcl.attributes(members).get("matrix")
            axes = tree(evaluator.value(matrix), text).entries if matrix else {}
            rows: list[yaml.Node] = []
            for row in islice(product(*(axis.items or [axis] for axis in axes.values())), MAX_ROWS):
                evaluator.bound = {name: node.root for name, node in zip(axes, row) if node.root}
                rows.append(evaluator.value(block))
            evaluator.bound = {}
            targets[labels[-1]] = [tree(row, text) for row in rows]
    return targets


def _lineage(target: Node, targets: dict[str, list[Node]], depth: int) -> list[Node]:
    parents = [targets[each.raw][0] for each in target["inherits"].scalars if depth and each.raw in targets]
    return [*(each for parent in parents for each in _lineage(parent, targets, depth - 1)), target]


def _unit(path: str, name: str, layers: list[Node]) -> Unit:
    unit = Unit(path, "bake", name, layers[-1].line, menu="targets")
    for key, value in {key: value for layer in layers for key, value in layer["args"].entries.items()}.items():
        if value.is_scalar:
            build_argument(unit, key, value.raw, value.line)
        elif value.items:  # the two sides of a condition
            build_argument(unit, key, UNKNOWN, value.line)
    for context in {key: value for layer in layers for key, value in layer["contexts"].entries.items()}.values():
        if context.raw.startswith("docker-image://"):
            unit.images.append(Image(context.raw.removeprefix("docker-image://"), context.line))
    # Paths count from where bake is run: the file's folder, or as in `bake -f docker/docker-bake.hcl` the one above.
    dockerfile = Path(_last(layers, "context").raw, _last(layers, "dockerfile").raw or "Dockerfile")
    if not _last(layers, "dockerfile-inline"):
        add_base_image(unit, (folder / dockerfile for folder in Path(path).parents[:2]), _last(layers, "target").raw)
    platforms = _last(layers, "platforms").scalars
    if len(platforms) == 1:
        unit.machine = machine_of(platforms[0].raw)
    return unit


def _last(layers: list[Node], key: str) -> Node:
    return next((layer[key] for layer in reversed(layers) if layer[key]), layers[-1][key])
