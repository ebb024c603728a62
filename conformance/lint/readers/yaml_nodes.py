"""YAML as nodes, which keep their lines and their text: 12.10 stays 12.10."""

import re
from collections.abc import Iterator
from functools import cached_property

import yaml

from ..model import UNKNOWN, Template, Unreadable
from ..text import Text, without_templates

MAX_NESTING = 100
# How many more nodes than it has characters a file's aliases may expand to.
MAX_EXPANSION = 50_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_OUR_KEYS = re.compile(
    r"\b(?:apiVersion|services|containers|jobs|tasks|dependencies|repository|resources|image|images|script|driver)"
    r'"?:|"target":|GRUB_'
)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_OPENING = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
_CLOSING = (yaml.MappingEndEvent, yaml.SequenceEndEvent)


class _File:
    def __init__(self, text: str) -> None:
        self.text, self.allowance = text, len(text) + MAX_EXPANSION

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class Node:
    """Any part of a document. What is missing, or is of another shape than was asked for, is empty."""

    __slots__ = ("_depth", "_entries", "_file", "_node")

    def __init__(self, node: yaml.Node | None, file: _File, depth: int = 0) -> None:
        self._node, self._file, self._depth = node, file, depth
        self._entries: dict[str, Node] | None = None
        file.allowance -= 1
        if depth > MAX_NESTING or file.allowance < 0:
            raise Unreadable(f"its aliases add over {MAX_EXPANSION:,} nodes or {MAX_NESTING} levels", self.line)

    def __bool__(self) -> bool:
        return self._node is not None and self._node.tag != "tag:yaml.org,2002:null"

    def __getitem__(self, key: str) -> "Node":
        found = self.entries.get(key)
        return Node(None, self._file) if found is None else found

    @property
    def line(self) -> int:
        return self._node.start_mark.line + 1 if self._node else 1

    @property
    def is_scalar(self) -> bool:
        return bool(self) and isinstance(self._node, yaml.ScalarNode)

    @property
    def raw(self) -> str:
        return self._node.value if self._node and self.is_scalar else ""

    @property
    def text(self) -> str:
        """With each `{{ ... }}` unknown."""
        return without_templates(self.raw)

    @property
    def boolean(self) -> bool | None:
        """Helm, Kubernetes and Ansible read YAML 1.1, where `yes` and `off` are booleans too."""
        return _BOOLEANS.get(self.raw.lower())

    def source(self, text: str) -> Text:
        """`text`, which was made from this scalar, with the lines of its parts."""
        last = self._node.end_mark.line + 1 if self._node else 1
        first = self.line + (getattr(self._node, "style", None) in ("|", ">"))
        if getattr(self._node, "style", None) == "|":
            return Text.of(text, first)
        return Text.aligned(text, "\n".join(self._file.lines[first - 1 : last]), first)

    @property
    def items(self) -> list["Node"]:
        children = self._node.value if isinstance(self._node, yaml.SequenceNode) else ()
        return [Node(child, self._file, self._depth + 1) for child in children]

    @property
    def scalars(self) -> list["Node"]:
        """Itself or its items, for a key that takes one or several."""
        return [self] if self.is_scalar else [item for item in self.items if item.is_scalar]

    @property
    def entries(self) -> dict[str, "Node"]:
        """With `<<` merged in."""
        if self._entries is None:
            pairs = self._node.value if isinstance(self._node, yaml.MappingNode) else ()
            own = {key.value: Node(value, self._file, self._depth + 1) for key, value in pairs if key.id == "scalar"}
            if merged := own.pop("<<", None):
                for other in merged.items or [merged]:
                    own = {**other.entries, **own}
            self._entries = own
        return self._entries

    def at(self, *keys: str) -> "Node":
        node = self
        for key in keys:
            node = node[key]
        return node

    @property
    def root(self) -> yaml.Node | None:
        """The same object for every alias of it, and however often it is reached."""
        return self._node

    def key_line(self, name: str) -> int:
        pairs = self._node.value if isinstance(self._node, yaml.MappingNode) else ()
        return next((key.start_mark.line + 1 for key, _ in pairs if key.value == name), self[name].line)

    def mappings(self) -> Iterator["Node"]:
        """Every mapping in it, outer ones first, and once however many aliases it has."""
        pending, seen = [self], set()
        while pending:
            node = pending.pop()
            if node._node in seen:
                continue
            seen.add(node._node)
            if node.entries:
                yield node
            children = reversed(node.entries.values() or node.items)
            pending += (child for child in children if not isinstance(child._node, yaml.ScalarNode))


def tree(root: yaml.Node, text: str) -> Node:
    """For a reader that builds the nodes of another language."""
    return Node(root, _File(text))


def documents(text: str) -> list[Node]:
    if text.lstrip().startswith("{"):  # JSON writes an emoji as a pair of escapes, which YAML refuses
        text = re.sub(r"\\u[dD][89a-fA-F][\da-fA-F]{2}", r"\\ufffd", text)
    try:
        _refuse_deep_nesting(text)
        file = _File(text)
        return [Node(node, file) for node in yaml.compose_all(text, _LOADER)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if "simple key" in str(getattr(error, "context", "")):  # noticed only at the next key
            mark = getattr(error, "context_mark", mark)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        report = Unreadable if _OUR_KEYS.search(text) else Template
        raise report(f"not valid YAML: {problem}", mark.line + 1 if mark else 1) from None


def embedded_documents(text: str, first_line: int) -> list[Node]:
    """Of YAML that stands inside another file. A line that is wholly unknown is left out."""
    return documents("\n" * (first_line - 1) + re.sub(rf"(?m)^[ \t]*{UNKNOWN}[ \t]*$", "", text))


def _refuse_deep_nesting(text: str) -> None:
    """The composer recurses in C, where too deep a document ends the process. Most are too small for that."""
    if sum(map(text.count, "[{:-?")) <= 5 * MAX_NESTING:
        return
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, _OPENING) - isinstance(event, _CLOSING)
        if depth > MAX_NESTING:
            raise Unreadable(f"it is nested more than {MAX_NESTING} deep", getattr(event.start_mark, "line", 0) + 1)
