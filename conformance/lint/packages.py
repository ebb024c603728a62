"""Package requirements as pip, uv and conda write them."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from ..probe import canonical_name
from .model import X86, Package, Unit

_REQUIREMENT = re.compile(
    r"([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*(?:@\s*(\S+)|\(?([<>=!~][^;()]*)\)?)?\s*(?:;(.*))?"
)
_WHEEL = re.compile(r"([A-Za-z0-9][\w.]*)-(\d[\w.+]*)-[^/]*\.whl(?:[#?].*)?")
_CONDA = re.compile(r"(?:\S+::)?([A-Za-z0-9][\w.-]*)\s*([<>=!~]*)\s*([^\s=]+(?:(?<=[<>!])=[^\s=]+)*)?(?:[=\s]+(\S+))?")
_ENVIRONMENT = {
    "PIP_INDEX_URL": "--index-url",
    "PIP_EXTRA_INDEX_URL": "--extra-index-url",
    "PIP_FIND_LINKS": "--find-links",
    "UV_INDEX_URL": "--index-url",
    "UV_DEFAULT_INDEX": "--index-url",
    "UV_INDEX": "--index",
    "UV_EXTRA_INDEX_URL": "--index",
    "UV_TORCH_BACKEND": "--torch-backend",
}
_MAIN_INDEX = ("-i", "--index-url", "--default-index", "--torch-backend")
_EXTRA_INDEX = ("-f", "--find-links", "--extra-index-url", "--extra-index", "--index")
# Only these are looked for, since any other option may or may not take a value.
_INDEX_OPTION = re.compile(rf"(?<!\S)(-[if]|(?:{'|'.join(_MAIN_INDEX + _EXTRA_INDEX)})(?=[\s=]))[\s=]*(\S*)")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
_PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14")
_CURRENT_PYTHONS = _PYTHONS[2:]


class Indexes(NamedTuple):
    main: str | None = None
    extra: tuple[str, ...] = ()
    # uv takes a package from the first index that has it.
    first_wins: bool = False

    @staticmethod
    def from_environment(unit: Unit) -> "Indexes":
        indexes = Indexes()
        settings = {each.name: each.value for each in unit.variables[-500:] if each.name in _ENVIRONMENT}
        for name, value in settings.items():
            indexes = indexes.with_option(_ENVIRONMENT[name], value)
        return indexes

    def with_option(self, option: str, value: str) -> "Indexes":
        if option in _MAIN_INDEX:
            return self._replace(main=value or None)
        if option in _EXTRA_INDEX:
            extra = (*self.extra, *value.split())[-20:]
            return self._replace(extra=extra, first_wins=self.first_wins or option == "--index")
        return self

    def with_options_in(self, text: str) -> "Indexes":
        indexes = self
        for option, value in _INDEX_OPTION.findall(text):
            indexes = indexes.with_option(option, value.strip("\"'"))
        return indexes


def pip_package(text: str, line: int, indexes: Indexes, conditional: bool = False, machine: str = X86) -> list[Package]:
    """Empty for text that names no package or one that is not for Linux on this processor."""
    text = " ".join(text.split())
    match = _REQUIREMENT.fullmatch(text) if not text.endswith(".whl") or "@" in text else None
    name, extras, url, specifier, marker = match.groups() if match else ("", "", text, "", None)
    if url:
        wheel = _WHEEL.fullmatch(unquote(url).rpartition("/")[2])
        if wheel is None:
            return []
        name, specifier, indexes = wheel[1], f"=={wheel[2]}", Indexes(url.rpartition("/")[0] or url)
    holds = marker_holds(marker, machine) if marker else True
    if holds is False:
        return []
    sources = (*indexes.extra, *filter(None, [indexes.main]))
    also_default = not indexes.main and not indexes.first_wins
    specifier = (specifier or "").replace(" ", "")
    package = Package(canonical_name(name), specifier, line, "pip", conditional or not holds, sources, also_default)
    by_python = not conditional and not holds and any(_outcomes(marker or "", machine, _CURRENT_PYTHONS))
    named = tuple(map(canonical_name, re.findall(r"[\w.-]+", extras or "")))
    return [package._replace(extras=named, by_python=by_python)]


def settle_markers(unit: Unit) -> None:
    """A pin for some Pythons is the pin, if the unit has none for the others."""
    if any(each.by_python for each in unit.packages):
        counts = Counter(each.name for each in unit.packages)
        unit.packages = [
            each._replace(conditional=False) if each.by_python and counts[each.name] == 1 else each
            for each in unit.packages
        ]


def conda_package(text: str, line: int, conditional: bool = False) -> list[Package]:
    match = _CONDA.fullmatch(re.sub(" ?, ?", ",", " ".join(text.split())))
    if match is None:
        return []
    name, operator, version, build = match.groups()
    if version and operator in ("", "="):  # conda's = names a series
        operator, version = "==", f"{version.rstrip('.*')}.*" if version.strip(".*") else ""
    specifier = operator + version if version else ""
    return [Package(canonical_name(name), specifier, line, "conda", conditional, (build,) if build else ())]


def marker_holds(marker: str, machine: str = X86) -> bool | None:
    """On Linux. None if that depends on the Python or on an extra."""
    outcomes = _outcomes(marker, machine, _PYTHONS)
    return next(iter(outcomes)) if len(outcomes) == 1 else None


@lru_cache(maxsize=1024)
def _outcomes(marker: str, machine: str, pythons: tuple[str, ...]) -> frozenset[bool]:
    from packaging.markers import Marker  # slow to import, and most files have no marker

    if "extra" in marker:
        return frozenset()
    try:
        parsed = Marker(marker)
        tried = pythons if "python" in marker else pythons[:1]
        versions = ({"python_version": each, "python_full_version": f"{each}.0"} for each in tried)
        return frozenset(parsed.evaluate({**_LINUX, "platform_machine": machine, **version}) for version in versions)
    except (ValueError, KeyError, RecursionError):
        return frozenset()
