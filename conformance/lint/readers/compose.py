"""Compose files: a unit for each service."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..assignments import record
from ..model import Image, Resource, SharedMemory, Unit, Unreadable, Variable, machine_of
from ..shell.commands import build_argument
from ..shell.containers import DEFAULT_SHM, add_mount, parse_count, set_ipc, set_shm
from ..shell.script import Shell
from ..shell.words import with_unknown_variables
from .builds import add_base_image
from .yaml_nodes import Node


def is_compose(document: Node) -> bool:
    services = document["services"].entries.values()
    keys = {"image", "build", "extends", "deploy", "environment"}
    return not document["kind"] and any(keys & each.entries.keys() and not each["image"].entries for each in services)


def read(path: str, document: Node) -> list[Unit]:
    units: list[Unit] = []
    for name, service in document["services"].entries.items():
        unit = Unit(path, "compose", name, document["services"].key_line(name), menu="services")
        unit.machine = machine_of(_value(service["platform"]))
        units.append(unit)
        # An override file, or a service that extends another, may get its shared memory from there.
        if (service["image"] or service["build"]) and not service["extends"]:
            unit.shm = SharedMemory(DEFAULT_SHM, unit.line, default=True)
        if service["image"] and not service["build"]:  # beside `build`, it names the result
            unit.images.append(Image(_value(service["image"]), service["image"].line))
        _build(unit, service["build"])
        add_environment(unit, service["environment"])
        _devices(unit, service)
        _run(service, unit, units)
    return units


def add_environment(unit: Unit, environment: Node) -> None:
    for name, value, line in _pairs(environment):
        record(unit, Variable(name, value, line, runtime=True))


def _build(unit: Unit, build: Node) -> None:
    for argument in _pairs(build["args"]):
        build_argument(unit, *argument)
    if not build["dockerfile_inline"]:
        dockerfile = Path(unit.path).parent / _value(build["context"]) / (_value(build["dockerfile"]) or "Dockerfile")
        add_base_image(unit, [dockerfile], _value(build["target"]))


def _value(node: Node) -> str:
    return with_unknown_variables(node.text)


def _pairs(node: Node) -> Iterator[tuple[str, str, int]]:
    """A mapping, or a list of NAME=VALUE. A name with no value takes the host's."""
    yield from ((name, _value(value), value.line) for name, value in node.entries.items() if value.is_scalar)
    for item in node.items:
        name, equals, value = _value(item).partition("=")
        if equals:
            yield name, value, item.line


def _devices(unit: Unit, service: Node) -> None:
    reserved = service["deploy"]["resources"]["reservations"]["devices"].items
    for device in [*reserved, *service["gpus"].items]:
        identifiers = [_value(each) for each in device["device_ids"].scalars]
        if _value(device["driver"]) == "cdi":
            for identifier in identifiers:
                add_mount(unit, identifier, device.line, device=True)
        elif (
            device["driver"] or device not in reserved or "gpu" in (each.text for each in device["capabilities"].items)
        ):
            count = len(identifiers) or parse_count(_value(device["count"]) or "all")
            unit.resources.append(Resource(_value(device["driver"]) or "gpu", count, device.line))
    if service["gpus"].is_scalar:
        unit.resources.append(Resource("gpu", parse_count(_value(service["gpus"])), service["gpus"].line))
    if service["runtime"]:
        unit.resources.append(Resource(_value(service["runtime"]), None, service["runtime"].line))
    unit.privileged = bool(service["privileged"].boolean)
    if service["shm_size"]:
        set_shm(unit, _value(service["shm_size"]), service["shm_size"].line)
    for key in ("devices", "volumes", "tmpfs"):
        for entry in service[key].items or service[key].scalars:
            text = _value(entry) or f"{_value(entry['source'])}:{_value(entry['target'])}"
            add_mount(unit, f":{text}" if key == "tmpfs" else text, entry.line, device=key == "devices")
    set_ipc(unit, _value(service["ipc"]), service["ipc"].line)


def _run(service: Node, unit: Unit, units: list[Unit]) -> None:
    for node in (service["entrypoint"], service["command"]):
        if node.items:
            Shell(unit, units).run_words([_value(each) for each in node.items], [each.line for each in node.items])
        elif re.search(r"\s", node.text):
            with suppress(Unreadable):  # Compose splits it into words, and needs no shell's consent
                Shell(unit, units).run(node.source(_value(node)))
