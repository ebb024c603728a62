"""pip's requirements and constraints files."""

import re
from collections.abc import Iterable, Iterator

from ..model import UNKNOWN, Package, Unit
from ..packages import Indexes, pip_package


def read(path: str, text: str) -> list[Unit]:
    return [Unit(path, "python", packages=packages_in(_logical_lines(text)))]


def packages_in(lines: Iterable[tuple[int, str]]) -> list[Package]:
    """An index option counts for the whole file, wherever it stands."""
    indexes, requirements = Indexes(), []
    for number, line in lines:
        text = re.sub(r"\$\{\w+\}", UNKNOWN, re.split(r"(?:^|\s)#", line)[0]).strip()
        indexes = indexes.with_options_in(text)
        if text and not text.startswith("-"):
            requirements.append((number, re.split(r"\s--?[a-z]", text)[0]))
    return [package for number, text in requirements for package in pip_package(text, number, indexes)]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        parts.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\") or line.lstrip().startswith("#"):
            yield number + 1 - len(parts), "".join(parts)
            parts = []
