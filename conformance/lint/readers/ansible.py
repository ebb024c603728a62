"""Ansible plays and tasks: what they install and run, and what they write to GRUB's defaults."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..model import UNKNOWN, Image, Option, Unit
from ..packages import Indexes, pip_package
from ..shell.commands import system_package
from ..shell.script import Shell
from ..text import without_templates
from .neighbours import document_in
from .scripts import add_kernel_line
from .yaml_nodes import Node

# Where each module has the text that it writes.
_CONTENT = {"lineinfile": "line", "blockinfile": "block", "copy": "content", "replace": "replace"}
_INSTALLERS = {"apt", "dnf", "dnf5", "yum", "zypper", "package"}
_RUNNERS = {"shell", "command", "raw"}
_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block")
_PLAIN = re.compile(
    r"\{\{\s*(\w+)\s*(?:\|\s*(?:string|int|trim)\s*)?(?:\|\s*d(?:efault)?\(['\"]?([\w.-]*)['\"]?\)\s*)?\}\}"
)
# A condition on these only picks the package manager, so the task runs on some host.
_ON_THE_SYSTEM = re.compile(r"""\s*ansible_(?:facts\W+)?(?:os_family|distribution|pkg_mgr)\W*(?:==|in\b)[^=!<>]*""")
_MAX_STEPS = 3

_Variables = dict[str, Node]


def read(path: str, document: Node) -> list[Unit]:
    role = Path(path).parent.parent
    in_role = Path(path).parent.name == "tasks"
    files = [document_in(role / folder, "main.yml", "main.yaml") for folder in ("defaults", "vars") if in_role]
    variables = {name: node for file in files for name, node in file.entries.items()}
    units = [Unit(path, "script")]
    for task, known, conditional in _tasks(document, variables, False):
        for key, arguments in task.entries.items():
            _module(key.rpartition(".")[2], arguments, _Task(task, known, conditional), units)
    return units + _grub(path, document)


class _Task:
    def __init__(self, node: Node, variables: _Variables, conditional: bool) -> None:
        self._variables = {**variables, "item": node["loop"] or node["with_items"]}
        self.conditional = conditional

    def text(self, node: Node) -> str:
        def value(match: re.Match[str]) -> str:
            known = self._variables.get(match[1])
            return known.raw[:1000] if known and known.is_scalar else match[2] or UNKNOWN

        text = node.raw
        for _ in range(_MAX_STEPS):
            text = _PLAIN.sub(value, text, 20)
        return without_templates(text)

    def names(self, node: Node) -> list[tuple[str, int]]:
        """A list, which may stand in a variable or be looped over."""
        line = 0
        for _ in range(_MAX_STEPS):
            if (match := _PLAIN.fullmatch(node.raw)) and match[1] in self._variables:
                node, line = self._variables[match[1]], line or node.line
        return [(name.strip(), line or each.line) for each in node.scalars for name in self.text(each).split(", ")]


def _tasks(node: Node, variables: _Variables, conditional: bool) -> Iterator[tuple[Node, _Variables, bool]]:
    for task in node.items:
        known = {**variables, **task["vars"].entries} if task["vars"] else variables
        guarded = conditional or not all(_ON_THE_SYSTEM.fullmatch(each.raw[:200]) for each in task["when"].scalars)
        yield task, known, guarded
        for key in _TASK_LISTS:
            yield from _tasks(task[key], known, guarded)


def _module(module: str, arguments: Node, task: _Task, units: list[Unit]) -> None:
    unit, conditional = units[0], task.conditional
    if arguments["state"].raw in ("absent", "removed"):
        return
    if module in _INSTALLERS:
        short = re.search(r"\b(?:name|pkg)=(\S+)(?!.*state=absent)", task.text(arguments)[:1000])
        names = [(name, arguments.line) for name in short[1].split(",")] if short else []
        names += task.names(arguments["name"] or arguments["pkg"])
        unit.packages += [system_package(name, line, conditional) for name, line in names]
    elif module == "pip":
        indexes = Indexes().with_options_in(task.text(arguments["extra_args"]))
        version = f"=={task.text(arguments['version'])}" if arguments["version"] else ""
        for name, line in task.names(arguments["name"]):
            unit.packages += pip_package(name + version, line, indexes, conditional)
    elif module in _RUNNERS and (script := arguments["cmd"] or arguments).is_scalar:
        shell = Shell(unit, units, runtime=False)
        shell.scope.open(None if conditional else True)
        shell.run_nested(script.source(task.text(script)))
    elif module == "get_url":
        unit.options.append(Option("url", (task.text(arguments["url"]),), arguments["url"].line, conditional))
    elif module in ("docker_container", "podman_container") and "{{" in arguments["image"].raw:
        image = Image(task.text(arguments["image"]), arguments["image"].line, conditional)
        units.append(Unit(unit.path, "yaml", line=image.line, images=[image]))


def _grub(path: str, document: Node) -> list[Unit]:
    by_destination: dict[str, Unit] = {}
    partial = False
    for task in document.mappings():
        for key, arguments in task.entries.items():
            module = key.rpartition(".")[2]
            content = arguments[_CONTENT[module]] if module in _CONTENT else None
            if content and re.search(r"GRUB_CMDLINE_LINUX", content.text):
                destination = (arguments["path"] or arguments["dest"]).text
                unit = by_destination.setdefault(destination, Unit(path, "grub", destination, task.line))
                partial |= bool(re.search(r"\\(?:\d|g<)", content.text))
                shell = Shell(unit, [])
                shell.run_nested(content.source(re.sub(r"\\(?:\d|g<\w+>)", " ", content.text)))
    for destination, unit in by_destination.items():
        add_kernel_line(unit, complete=destination == "/etc/default/grub" and not partial)
    return list(by_destination.values())
