"""YAML files, told apart by their shape."""

import re

from ..model import Template, Unit, Unreadable
from ..packages import conda_package
from . import ansible, compose, gitlab, overrides, skypilot, templates, values, workflow
from .requirements import packages_in
from .yaml_nodes import Node, documents

# A chart may call its values anything, such as `services` or `dependencies`.
_CHART_VALUES = re.compile(r"(?:^|[/._-])values(?:[._-][^/]*)?\.ya?ml$")
_NEEDS_RENDERING = "it is a template that is not YAML without its actions; lint what it renders to"


def read(path: str, text: str) -> list[Unit]:
    if path.endswith((".tftpl", ".tpl")):  # Terraform's directives are Jinja's in other brackets
        text = re.sub(r"%\{~?([^{}\n]*?)~?\}", r"{%\1%}", text)
    if not templates.is_template(text):
        return _read(path, text)
    if not re.search(r"(?:^|/)templates/|\.(?:j2|jinja2?|gotmpl)$", path):
        try:
            return _read(path, text)
        except Unreadable:
            pass  # its actions are not all inside strings
    literal = templates.literal_parts(text, templates.chart_values(path))
    try:
        units = _read(path, literal.text)
    except Unreadable as error:
        raise Template(_NEEDS_RENDERING, error.line) from None
    for unit in units:
        templates.mark_conditional(unit, literal)
    return units


def _read(path: str, text: str) -> list[Unit]:
    units = []
    for document in documents(text):
        if _CHART_VALUES.search(path) and document.entries:
            units += values.read(path, document)
        elif document["jobs"].entries and "on" in document.entries:
            units += workflow.read(path, document)
        elif compose.is_compose(document):
            units += compose.read(path, document)
        elif gitlab.is_pipeline(path, document):
            units += gitlab.read(path, document)
        elif document["dependencies"].items and not document["apiVersion"]:
            units.append(_conda_environment(path, document))
        elif skypilot.is_task(document):
            units += skypilot.read(path, document)
        elif document["kind"].raw != "CustomResourceDefinition":
            if document.items and not document.items[0]["kind"]:
                units += ansible.read(path, document)
            units += values.read(path, document)
    overrides.apply(path, units)
    return units


def _conda_environment(path: str, document: Node) -> Unit:
    unit = Unit(path, "python", document["name"].text)
    for item in document["dependencies"].items:
        unit.packages += conda_package(item.text, item.line)
        unit.packages += packages_in((each.line, each.text) for each in item["pip"].scalars)
    compose.add_environment(unit, document["variables"])
    return unit
