"""The variables of a file as it is read from top to bottom, through conditions that it may not decide."""

from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .model import UNKNOWN, Unreadable

MAX_VALUE = 2**14
MAX_DEPTH = 200


class Value(NamedTuple):
    text: str
    line: int


@dataclass
class _Branch:
    taken: bool | None = None  # this arm; None if the file does not decide
    passed: bool | None = False  # whether an earlier arm was taken
    # The arm runs when this variable is unset, so what it assigns to it is a default.
    guard: str | None = None
    before: dict[str, Value | None] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)


class Scope:
    def __init__(self, *inherited: MutableMapping[str, Value]) -> None:
        """It reads `inherited`, the first of them first, and writes to none."""
        self.values: MutableMapping[str, Value] = ChainMap({}, *inherited) if inherited else {}
        self._branches: list[_Branch] = []
        self.dead = False  # inside an arm that is not taken
        self.conditional = False

    def get(self, name: str) -> str | None:
        value = self.values.get(name)
        return value.text if value else None

    def is_conditional(self, name: str) -> bool:
        """Whether an assignment to this variable, here, may not happen."""
        return self.conditional and self._undecided(name) is not None

    def set(self, name: str, text: str, line: int) -> None:
        if self.conditional and (branch := self._undecided(name)):
            branch.before.setdefault(name, self.values.get(name))
        self.values[name] = Value(text if len(text) <= MAX_VALUE else UNKNOWN, line)

    def open(self, taken: bool | None = None, guard: str | None = None, line: int = 1) -> None:
        if len(self._branches) >= MAX_DEPTH:
            raise Unreadable(f"its conditions are nested more than {MAX_DEPTH} deep", line)
        self._branches.append(_Branch(taken, guard=guard))
        self._update()

    def next_arm(self, holds: bool | None = None) -> None:
        """`holds` is the arm's own condition: True for `else`."""
        if self._branches:
            branch = self._branches[-1]
            self._undo(branch)
            if branch.passed or branch.taken:
                branch.passed, branch.taken = True, False
            elif branch.passed is None or branch.taken is None:
                branch.passed, branch.taken = None, False if holds is False else None
            else:
                branch.taken = holds
            branch.guard = None
            self._update()

    def close(self) -> None:
        """What an undecided arm assigned is unknown from here on."""
        if self._branches:
            branch = self._branches.pop()
            self._undo(branch)
            self._update()
            for name in branch.changed:
                self.set(name, UNKNOWN, 0)

    @property
    def depth(self) -> int:
        return len(self._branches)

    def _undecided(self, name: str) -> _Branch | None:
        return next((each for each in reversed(self._branches) if each.taken is None and each.guard != name), None)

    def _undo(self, branch: _Branch) -> None:
        for name, value in branch.before.items():
            if value is None:
                self.values.pop(name, None)
            else:
                self.values[name] = value
        branch.changed.update(branch.before)
        branch.before.clear()

    def _update(self) -> None:
        arms = {branch.taken for branch in self._branches}
        self.dead, self.conditional = False in arms, None in arms
