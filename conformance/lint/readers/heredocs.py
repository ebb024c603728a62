"""Manifests that a script has in heredocs, as in `kubectl apply -f - <<EOF`."""

from contextlib import suppress

from ..model import Unit, Unreadable
from ..shell.lexer import statements
from ..shell.words import with_unknown_variables
from ..text import Text
from . import values
from .yaml_nodes import embedded_documents


def manifests(path: str, text: str) -> list[Unit]:
    """Their variables stay unknown, and are judged where they are set. An indented command may not run."""
    units: list[Unit] = []
    lines = text.split("\n")
    for statement in statements(Text.of(text)):
        for body in (each for each in statement.heredocs if "apiVersion:" in each.text):
            first = body.line_at(0)
            with suppress(Unreadable):  # it need not be YAML before its variables are filled in
                inner = embedded_documents(with_unknown_variables(body.text), first)
                found = [unit for document in inner for unit in values.read(path, document)]
                if lines[first - 2][:1].isspace():
                    for unit in found:
                        unit.unused = "it may be under a condition"
                units += found
    return units
