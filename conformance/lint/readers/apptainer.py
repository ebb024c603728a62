"""Apptainer and Singularity definitions: a unit for each stage."""

import re

from ..model import UNKNOWN, Image, Unit, Unreadable
from ..scope import Scope
from ..shell.script import Shell
from ..text import Text
from .dockerfile import MAX_STAGES

_HEADER = re.compile(r"(?im)^[ \t]*bootstrap[ \t]*:")
_SECTION = re.compile(r"(?m)^[ \t]*%([a-z]+)\b.*")
_FROM = re.compile(r"(?im)^[ \t]*from[ \t]*:[ \t]*(?:docker://)?(\S+)")
_BUILDING, _RUNNING = {"post", "appinstall"}, {"environment", "runscript", "startscript", "appenv", "apprun"}


def read(path: str, text: str) -> list[Unit]:
    source = Text.of(_with_arguments(text))
    # The first stage's From may stand above its Bootstrap.
    starts = [0, *[match.start() for match in _HEADER.finditer(source.text)][1:]]
    if len(starts) > MAX_STAGES:
        raise Unreadable(f"it has more than {MAX_STAGES} stages")
    return [_stage(path, source.slice(start, end), end is None) for start, end in zip(starts, [*starts[1:], None])]


def _with_arguments(text: str) -> str:
    """`{{ NAME }}` takes its default from %arguments."""
    sections = re.findall(r"(?m)^[ \t]*%arguments.*((?:\n(?![ \t]*%).*)*)", text)
    defaults = dict(re.findall(r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*["']?([^"'\n]{0,300})""", "".join(sections)))
    return re.sub(r"\{\{ *(\w+) *\}\}", lambda match: defaults.get(match[1], UNKNOWN).strip(), text)


def _stage(path: str, source: Text, is_last: bool) -> Unit:
    unit = Unit(path, "dockerfile", line=source.line_at(0), runs=is_last)
    sections = list(_SECTION.finditer(source.text))
    if base := _FROM.search(source.text, 0, sections[0].start() if sections else len(source.text)):
        unit.images.append(Image(base[1], source.line_at(base.start(1))))
    for section, end in zip(sections, [*(each.start() for each in sections[1:]), None]):
        if section[1] in _BUILDING or (is_last and section[1] in _RUNNING):
            Shell(unit, [], Scope(), runtime=section[1] in _RUNNING).run(source.slice(section.end(), end))
    return unit
