"""Snapshots as JSON files."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...files import read_text
from ...probe import Fact
from ...probe.facts import HUNG
from .model import FIRST_RELEASE_CHECKS, Snapshot

FORMAT = 1
MAX_BYTES = 32 * 2**20
MAX_DEPTH = 32
# A value can take three bytes in a file and some seventy in memory.
MAX_VALUES = 1_000_000

_KIND = "conformance snapshot"
_HEADER_TYPES = {"target": str, "scope": str, "taken": str, "tool": str, "masked": bool, "requests": dict}
_OPENING = re.compile(rb'\{(?:\s*"(?:schema|kind|target)": (?:\d+|"[^"\\]*"),){3}\s*"scope": "(host|image)"')


def dumps(snapshot: Snapshot) -> str:
    """One fact to a line, in order of name, which suits grep and version control."""
    header = {"schema": FORMAT, "kind": _KIND, **{key: getattr(snapshot, key) for key in _HEADER_TYPES}}
    if snapshot.checks != FIRST_RELEASE_CHECKS:
        header["checks"] = sorted(snapshot.checks)
    fields = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in header.items())
    facts = (f"  {json.dumps(name)}: {json.dumps(snapshot.facts[name].to_json())}" for name in sorted(snapshot.facts))
    text = "{\n" + fields + ' "facts": {\n' + ",\n".join(facts) + "\n }\n}\n"
    if len(text) > MAX_BYTES:
        raise UsageError(f"the snapshot of {snapshot.target} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return text


def read(path: Path) -> Snapshot:
    text = read_text(path, MAX_BYTES)
    try:
        return loads(text)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def read_scope(path: Path) -> str:
    """A file that is as `dumps` wrote it says so at its start, which spares a fleet a second parse of each."""
    with suppress(OSError), path.open("rb") as file:
        if stated := _OPENING.match(file.read(1024)):
            return stated[1].decode()
    return read(path).scope


def loads(text: str) -> Snapshot:
    """Raises ValueError, with a message for the user."""
    body = _parse(text)
    if not isinstance(body, dict) or body.get("kind") != _KIND:
        is_report = isinstance(body, dict) and "runs" in body
        raise ValueError(f"is {'a report, ' if is_report else ''}not a snapshot. Make one with conformance snapshot.")
    stated = body.get("schema")
    if isinstance(stated, int) and stated != FORMAT:
        raise ValueError(f"format {stated} is not one that this release reads ({FORMAT}). Upgrade gpu-conformance.")
    for key, kind in (("schema", int), *_HEADER_TYPES.items(), ("facts", dict)):
        if not isinstance(body.get(key), kind):
            raise ValueError(f"is damaged: `{key}` is missing, or of the wrong type")
    if body["scope"] not in ("host", "image"):
        raise ValueError("is damaged: `scope` is neither host nor image")
    checks = body.get("checks", list(FIRST_RELEASE_CHECKS))
    if not isinstance(checks, list) or not all(isinstance(check, str) for check in checks):
        raise ValueError("is damaged: `checks` is not a list of ids")
    facts = {name: _with_cause(name, _fact(name, each)) for name, each in body["facts"].items()}
    for name, fact in facts.items():
        if fact.is_known and not all(isinstance(each, str) for each in _names_and_versions(name, fact.data)):
            raise ValueError(f"is damaged: in the fact {name[:100]}, a package's name or version is not text")
    return Snapshot(facts=facts, checks=frozenset(checks), **{key: body[key] for key in _HEADER_TYPES})


def _parse(text: str) -> Any:
    if sum(map(text.count, "[{,")) > MAX_VALUES:
        raise ValueError(f"holds more than the limit of {MAX_VALUES:,} values")
    too_deep = f"is nested deeper than the limit of {MAX_DEPTH} levels"
    try:
        body = json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg}, at line {error.lineno}" if text.strip() else "is empty"
        raise ValueError(problem) from None
    except RecursionError:
        raise ValueError(too_deep) from None
    level = [body] if isinstance(body, dict | list) else []
    for _ in range(MAX_DEPTH):
        contents = [container.values() if type(container) is dict else container for container in level]
        level = [item for items in contents for item in items if type(item) is dict or type(item) is list]
    if level:
        raise ValueError(too_deep)
    return body


def _names_and_versions(name: str, data: Any) -> list[Any]:
    """Of the packages in a fact. Checks only quote these or look them up, so a null would not stop one from passing."""
    if name == "binaries.python" and isinstance(data, list):
        return [each.get(key) for each in data if isinstance(each, dict) for key in ("name", "version")]
    if not name.startswith(("python.", "stack.")) or name == "stack.copies" or not isinstance(data, dict):
        return []
    if name == "python.packages":
        return list(data.values())
    packages = data.values() if name == "stack.packages" else [data]
    return [each["version"] for each in packages if isinstance(each, dict) and "version" in each]


def _with_cause(name: str, fact: Fact) -> Fact:
    """Release 0.1.0 recorded no causes, and told of a collector that hung only in these words."""
    if not fact.cause and fact.reason.startswith(f"the {name} collector hung: "):
        return fact._replace(cause=HUNG)
    return fact


def _fact(name: str, body: Any) -> Fact:
    try:
        fact = Fact.from_json(body)
        texts = (fact.source, fact.reason, fact.cause)
        if len(body) == (3 if fact.cause else 2) and all(isinstance(text, str) for text in texts):
            return fact
    except (TypeError, KeyError, ValueError):
        pass
    raise ValueError(
        f"is damaged: the fact {name[:100]} needs a source, and one of value, absent, unavailable or unreadable"
    )
