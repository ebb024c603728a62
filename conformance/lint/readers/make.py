"""Makefiles. The variables are one unit, and each rule's recipe is another, since targets are often alternatives."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ..assignments import origin, record
from ..model import UNKNOWN, Command, Unit, Unreadable, Variable
from ..scope import MAX_VALUE, Scope
from ..shell.script import Shell
from ..shell.words import Lookup, skip_group
from ..text import Text

_ASSIGNMENT = re.compile(r"((?:(?:export|override)\s+)*)([\w.-]+)\s*([:?+!]?|::)=\s*(.*)")
_CONDITION = re.compile(r"(else\s+)?(ifn?(?:eq|def))\b\s*(.*)")
_DEFINE = re.compile(r" *(?:(?:export|override) +)*define +[^\s:?+=]")
_RULE = re.compile(r"([^:=#]+):(?!=)")


def read(path: str, text: str) -> list[Unit]:
    units, scope = [Unit(path, "make")], Scope()
    recipes: list[tuple[Unit, Text, bool]] = []
    target: Unit | None = None
    for source in _logical_lines(text):
        line, number = re.sub(r"(?<!\\)#.*", "", source.text).strip(), source.line_at(0)
        if target and source.text.startswith("\t"):
            recipes.append((target, source, scope.conditional))
        elif condition := _CONDITION.fullmatch(line):
            if condition[1]:
                scope.next_arm()
            else:
                scope.open(guard=condition[3] if condition[2] == "ifndef" else None, line=number)
        elif line == "else":
            scope.next_arm(True)
        elif line == "endif":
            scope.close()
        elif assignment := _ASSIGNMENT.fullmatch(line):
            _assign(assignment, number, scope, units[0])
            target = None
        elif rule := _RULE.match(line):
            target = Unit(path, "make", rule[1].strip(), number, menu="targets")
            units.append(target)
            # A value for this target alone. What it only adds to the file's value takes no architecture away.
            assignment = _ASSIGNMENT.fullmatch(line[rule.end() :].strip())
            if assignment and assignment[3] != "+":
                own = Scope(scope.values)
                own.open(None if scope.conditional else True)
                _assign(assignment, number, own, target)
    options = {word: each.line for each in reversed(units[0].variables) for word in each.value.split() if "=" in word}
    # Recipes see the variables as they are at the end.
    for unit, source, conditional in recipes:
        script = re.sub(r"^[\s@+-]+", "", _expand(source.text, scope.get))
        shell, start = Shell(unit, units), len(unit.commands)
        shell.scope.open(None if conditional else True)
        with suppress(Unreadable):  # a quote may be closed by a variable that is not known
            shell.run(Text.aligned(script, _by_line(source, scope.get), source.line_at(0)))
        unit.commands[start:] = [_traced(command, source.text, options) for command in unit.commands[start:]]
    known = {variable[:2] for variable in units[0].variables}
    for unit in units[1:]:
        unit.variables = [variable for variable in unit.variables if variable[:2] not in known]
    return units


def _traced(command: Command, recipe: str, options: dict[str, int]) -> Command:
    """An option that came from a variable belongs to that variable's line, since that is the line to change."""
    pairs = zip(command.words, command.lines)
    return command._replace(lines=tuple(line if word in recipe else options.get(word, line) for word, line in pairs))


def _logical_lines(text: str) -> Iterator[Text]:
    parts: list[tuple[int, str]] = []
    defining = False
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if defining or _DEFINE.match(line):
            defining = line.partition("#")[0].strip() != "endef"
            continue
        continued = line.rstrip().endswith("\\")
        body = line.rstrip()[:-1].rstrip() if continued else line
        parts.append((number, f" {body.lstrip()}" if parts else body))
        if not continued:
            yield Text.joined(parts)
            parts = []


def _by_line(source: Text, lookup: Lookup) -> str:
    ends = [*source.offsets[1:], len(source.text)]
    return "\n".join(_expand(source.text[start:end], lookup) for start, end in zip(source.offsets, ends))


def _assign(match: re.Match[str], line: int, scope: Scope, unit: Unit) -> None:
    modifiers, name, operator, written = match.groups()
    if operator == "?" and name in scope.values:
        return
    if operator == "+":
        written = f"$({name}) {written}"
    value = UNKNOWN if operator == "!" else _expand(written, scope.get)
    extends = f"$({name})" in written or f"${{{name}}}" in written
    added = None
    if extends:
        added = _expand(written, lambda other: "" if other == name else scope.get(other))
    line, exported = origin(written, scope, line), "export" in modifiers
    record(
        unit, Variable(name, value, line, "env" if exported else "local", scope.is_conditional(name), exported, added)
    )
    scope.set(name, value, line)


def _expand(text: str, lookup: Lookup) -> str:
    """Functions and automatic variables are unknown."""
    parts, position, size = [], 0, 0
    while (dollar := text.find("$", position)) >= 0:
        parts.append(text[position:dollar])
        following, position = text[dollar + 1 : dollar + 2], dollar + 2
        value = "$" if following == "$" else None
        if following in ("(", "{"):
            try:
                position = skip_group(text, dollar + 1)
            except ValueError:
                position = len(text)
            name = text[dollar + 2 : position - 1]
            value = lookup(name)
            value = {"MAKE": "make"}.get(name) if value is None else value
        size += len(value or "")
        parts.append(UNKNOWN if value is None or size > MAX_VALUE else value)
    return "".join(parts) + text[position:]
