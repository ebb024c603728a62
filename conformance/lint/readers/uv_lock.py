"""uv.lock. It runs to megabytes and uv writes it in one layout, so only the head of each package is read."""

import re
from collections import Counter

from ...probe import canonical_name
from ..model import Package, Unit
from ..packages import marker_holds
from ..text import Text

_PACKAGE = re.compile(
    r"""^\[\[package\]\]\s+name = "(?P<name>[^"\n]+)"\s+version = "(?P<version>[^"\n]+)"\s+"""
    r"""(?:source = \{ \w+ = "(?P<source>[^"\n]*)".*\s+)?"""
    r"""(?:resolution-markers = \[(?P<markers>(?:\s*"[^"\n]*",?)+))?""",
    re.M,
)


def read(path: str, text: str) -> list[Unit]:
    source, matches = Text.of(text), list(_PACKAGE.finditer(f"{text}\n"))
    locked = Counter(match["name"] for match in matches)
    matches = [match for match in matches if locked[match["name"]] == 1 or _may_apply(match["markers"])]
    choices = Counter(match["name"] for match in matches)
    packages = [
        Package(
            canonical_name(match["name"]),
            f"=={match['version']}",
            source.line_at(match.start("version")),
            conditional=choices[match["name"]] > 1,
            sources=(match["source"] or "",),
            also_default=False,
        )
        for match in matches
    ]
    return [Unit(path, "python", packages=packages)]


def _may_apply(markers: str | None) -> bool:
    return not markers or any(marker_holds(marker) is not False for marker in re.findall(r'"(.*?)"', markers))
