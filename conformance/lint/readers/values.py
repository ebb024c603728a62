"""Any tree of settings: Helm's values, custom resources, Ansible's variables, Terraform's blocks.

No schema is known, so each mapping is a unit with what its keys plainly say, and rules pick the options that they know.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..model import Image, Option, Unit, Unreadable, snake_case
from ..shell.commands import system_package
from ..shell.script import Shell
from ..shell.words import with_unknown_variables
from . import kubernetes
from .yaml_nodes import Node, embedded_documents

MAX_EMBEDDING = 3

_OPTION = re.compile(
    r"gpu|accelerator|driver|instance|machine|vm_|sku|size|type|flavor|shape|platform|famil|default|version|branch"
)
# What stands under these keys is not chosen by the file.
_NOT_CHOSEN = re.compile(
    r"exclu|unsupported|deny|blocklist|blacklist|^(?:tolerations|taints?|node_taints|labels|match_labels|annotations|tags"
    r"|resource_limits|validation|output|data|description|examples?|enum|options|status|preferred_during.*|open_apiv3_schema)$"
)
_IMAGE = re.compile(r"(?:^|_)(?:images?(?:_(?:uri|url|name|ref|id|path))?|container|repository)$")
_SCRIPT = re.compile(
    r"user_?data|custom_data|startup_script|bootstrap_commands?$|^(?:runcmd|bootcmd|inline|scripts?|commands?)$"
)
_EMBEDDED = re.compile(r"patch|patches_strategic_merge|values|content|definition|yaml_body|.*_ya?ml")
_SHEBANG = re.compile(r"#! ?\S*/(?:env +)?(?:ba)?sh\b")
_REFERENCE = re.compile(r"(?:docker:(?://)?)?([^\s:]+(?::\d+/[^\s:]+)?:\S+)")


class _Place(NamedTuple):
    node: Node
    path: tuple[str, ...] = ()
    unused: str = ""
    conditional: bool = False


def read(path: str, document: Node, depth: int = 0) -> list[Unit]:
    units: list[Unit] = []
    kind = tuple(snake_case(each.raw) for each in document["kind"].scalars)
    pending, seen = [_Place(document, kind)], set()
    while pending:
        place = pending.pop()
        node = place.node
        if node.root in seen:
            continue
        seen.add(node.root)
        if not node.entries:
            pending += (place._replace(node=item) for item in reversed(node.items) if not item.is_scalar)
        elif node["containers"].items:
            units += _with_state(kubernetes.read_pod(path, node, document, place.path), place)
        elif node["operator"].raw not in ("NotIn", "DoesNotExist"):
            place = _entered(place)
            units += _with_state(_read_mapping(path, place, depth), place)
            for key, child in reversed(node.entries.items()):
                name = "" if child.is_scalar else snake_case(key)
                is_read = key in ("nodeSelector", "affinity") or (key == "image" and kubernetes.image_in(node))
                if name and not is_read and not _NOT_CHOSEN.search(name):
                    pending.append(place._replace(node=child, path=(*place.path[-8:], name)))
    return units


def _entered(place: _Place) -> _Place:
    entries = place.node.entries
    for key in ("enabled", "enable", "create", "count"):
        if key in entries and (entries[key].raw == "0" if key == "count" else entries[key].boolean is False):
            return place._replace(unused=f"{key} is {entries[key].raw.lower()} on line {entries[key].line}")
    return place._replace(conditional=True) if "when" in entries else place


def _with_state(units: list[Unit], place: _Place) -> list[Unit]:
    for unit in units:
        unit.unused = unit.unused or place.unused
        if place.conditional:
            unit.options = [each._replace(conditional=True) for each in unit.options]
            unit.images = [each._replace(conditional=True) for each in unit.images]
    return units


def _read_mapping(path: str, place: _Place, depth: int) -> list[Unit]:
    node = place.node
    unit = Unit(path, "yaml", node["name"].text, node.line, menu="values")
    units = [unit]
    kubernetes.add_settings(unit, node)
    kubernetes.add_selectors(unit, node)
    for name, child in _named_values(node):
        if _NOT_CHOSEN.search(name):
            continue
        scalars = child.scalars
        if _SCRIPT.search(name) or _EMBEDDED.fullmatch(name):
            units += _embedded(unit, name, child, depth)
        elif name.endswith("packages") and not re.search("remove|purge|absent|uninstall|hold", name):
            unit.packages += [system_package(each.text, each.line, place.conditional) for each in scalars]
            for pair in (each for each in child.items if len(each.items) == 2):  # cloud-init's name and version
                text = "=".join(each.text for each in pair.items)
                unit.packages.append(system_package(text, pair.line, place.conditional))
        elif _IMAGE.search(name) or (place.path and _IMAGE.search(place.path[-1])):
            lines = {each.line for each in unit.images}
            found = [(match[1], each.line) for each in scalars if (match := _REFERENCE.fullmatch(_text(each)))]
            images = [Image(text, line, len(found) > 1) for text, line in found if line not in lines]
            if _IMAGE.search(name):
                unit.images += images
            else:  # one of several, which may be for different vendors
                units.append(Unit(path, "yaml", name, child.line, images=images, menu="values"))
        if scalars and _OPTION.search(name) and len(scalars[0].raw) < 200:
            unit.options.append(Option(".".join([*place.path, name]), tuple(map(_text, scalars)), scalars[0].line))
    return [each for each in units if _declares(each)]


def _named_values(node: Node) -> Iterator[tuple[str, Node]]:
    """Its entries, where `{name: N, value: V}` and its like stand for `N: V`."""
    name = node["name"] or node["key"] or node["path"]
    value = node["value"] or node["values"] or node["default"]
    is_pair = name.is_scalar and bool(value.scalars) and "\n" not in value.raw
    if is_pair:
        keys = name.raw.split("/")[-1:] if node["op"] else name.raw.split(".")
        yield ".".join(map(snake_case, keys)), value
    for key, child in node.entries.items():
        if not child.entries and not (is_pair and child is value):
            yield snake_case(key), child


def _embedded(unit: Unit, name: str, node: Node, depth: int) -> list[Unit]:
    """A script or a YAML document in a string."""
    units: list[Unit] = []
    shell = Shell(unit, units)
    if _SCRIPT.search(name):
        for item in node.items:
            shell.run_words([word.text for word in item.items], [word.line for word in item.items])
    for each in node.scalars:
        is_script = _SCRIPT.search(name) or _SHEBANG.match(each.raw)
        if is_script and not each.raw.lstrip().startswith("#cloud-config"):
            shell.run_nested(each.source(each.text))
        elif depth < MAX_EMBEDDING and "\n" in each.raw:
            with suppress(Unreadable):  # it may be a template of its own
                inner = embedded_documents(each.text, each.source(each.raw).line_at(0))
                units += [found for document in inner for found in read(unit.path, document, depth + 1)]
    for found in units:
        if found.kind == "kubernetes" and name.startswith("patch"):  # what it patches may have the volume
            found.shm = None
    return units


def _text(node: Node) -> str:
    return with_unknown_variables(node.text)


def _declares(unit: Unit) -> bool:
    return any(
        (unit.images, unit.variables, unit.commands, unit.packages, unit.resources, unit.selectors, unit.options)
    )
