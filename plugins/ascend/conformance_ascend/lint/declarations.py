"""What an infra file's images and installers say about CANN."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conformance.api.lint import Image, Unit

from ..hardware.chips import family_of_soc
from ..versions import is_ordered

CANN_TAG = re.compile(r"(\d+\.\d+\.[\w.]+(?:-(?:alpha|beta)\.?\d+)?)(?:-(\w+)(?:-.*)?)?")
_TOOLKIT_INSTALLER = re.compile(r"Ascend-cann-(?:toolkit|nnae|nnrt)_(\d[\w.-]*?)_linux")
_KERNEL_INSTALLER = re.compile(r"Ascend-cann-kernels-(\w+?)_\d|Ascend-cann-(\w+)-ops_\d|Atlas-(A\d)-cann-kernels_")


class Stated(NamedTuple):
    """A CANN version or a chip, and the image or installer that states it."""

    value: str
    origin: str
    line: int
    conditional: bool


def cann_versions(unit: Unit) -> Iterator[Stated]:
    found = [Stated(tag[1], image.reference, image.line, image.conditional) for image, tag in _cann_tags(unit)]
    for match, line, conditional in _installers(unit, _TOOLKIT_INSTALLER):
        found.append(Stated(match[1], match[0], line, conditional))
    return (stated for stated in found if is_ordered(stated.value))


def cann_chips(unit: Unit) -> Iterator[Stated]:
    for image, tag in _cann_tags(unit):
        if family := family_of_soc(tag[2] or ""):
            yield Stated(family.arch, image.reference, image.line, image.conditional)
    for match, line, conditional in _installers(unit, _KERNEL_INSTALLER):
        if family := family_of_soc(next(filter(None, match.groups()))):
            yield Stated(family.arch, re.sub(r"_\d?$", "", match[0]), line, conditional)


def _cann_tags(unit: Unit) -> Iterator[tuple[Image, re.Match[str]]]:
    for image in unit.images:
        if image.repository.endswith("/cann") and (tag := CANN_TAG.fullmatch(image.tag)):
            yield image, tag


def _installers(unit: Unit, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], int, bool]]:
    """Those that are run. One that is only downloaded or removed installs nothing."""
    for command in unit.commands:
        if "--install" in command.words or "--full" in command.words:
            for word, line in zip(command.words, command.lines):
                if match := pattern.search(word):
                    yield match, line, command.conditional
