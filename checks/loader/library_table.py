"""What is known of libraries, for the collector as for the checks. Its rows travel in the request."""

from __future__ import annotations

import fnmatch
import re
from typing import TYPE_CHECKING, Iterable, Mapping, NamedTuple

if TYPE_CHECKING:
    from .shapes import DriverRow, FamilyRow, Fault, OpenerRow, TableRows, VendorRows


_WILDCARD = re.compile(r"[*?[]")


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        # Most are a plain start and a star, and compiling is the larger part of a short run.
        self._patterns = [(_WILDCARD.split(pattern, 1)[0], pattern) for pattern in patterns]
        self._starts = tuple(start for start, _ in self._patterns)
        self._answers: dict[str, bool] = {}

    def __contains__(self, name: str) -> bool:
        if name not in self._answers:
            self._answers[name] = name.startswith(self._starts) and any(
                name.startswith(start) and (pattern == f"{start}*" or fnmatch.fnmatchcase(name, pattern))
                for start, pattern in self._patterns
            )
        return self._answers[name]


class LibraryFamily(NamedTuple):
    """Libraries with a C interface that are released together."""

    title: str
    vendor: str
    members: Patterns
    wheel: str
    strict: bool
    opens: dict[str, str]
    fix: str | None
    parts: list[str]
    has_floor: bool


class Opener(NamedTuple):
    """Files of a framework that open libraries by name."""

    files: Patterns
    row: OpenerRow
    vendor: VendorRows


class DriverLibraries(NamedTuple):
    """Libraries that come from the host."""

    vendor: str
    members: Patterns
    symbols: str
    judged: list[str]
    fix: str | None


class LibraryTable:
    """Where two vendors use one name for a library, `own_vendor` has it."""

    def __init__(self, rows: TableRows, own_vendor: str | None = None) -> None:
        vendors = dict(sorted(rows["vendors"].items(), key=lambda item: item[0] != own_vendor))
        self.base, self.torch = Patterns(rows["base"]), Patterns(rows["torch"])
        suppliers = [pattern for each in vendors.values() for pattern in each.get("suppliers", ())]
        self.suppliers = Patterns([*rows["suppliers"], *suppliers])
        self.optional = Patterns(_in_any_folder(rows["optional"]))
        self.torch_preloads = [each["torch_preloads"] for each in vendors.values() if "torch_preloads" in each]
        self.finders = [each["finder"] for each in vendors.values() if "finder" in each]
        self._openers = [
            Opener(Patterns(row.get("files", ())), row, each)
            for each in vendors.values()
            for row in each.get("openers", {}).values()
        ]
        self._core = _in_any_folder(rows["core"])
        self._drivers = [_driver(name, each["driver"]) for name, each in vendors.items() if "driver" in each]
        self._families: list[LibraryFamily] = []
        members: list[str] = []
        for name, each in vendors.items():
            for title, row in each.get("families", {}).items():
                self._families.append(_family(title, name, row, each.get("fix")))
                members += row.get("libraries", ())
        self._any_member = Patterns(members)

    def core(self, torch_build: Mapping[str, str]) -> Patterns:
        """For a torch whose version.py has these constants. In a pattern, {NAME} is one of them: 130 for 13.0."""

        def version(placeholder: re.Match[str]) -> str:
            return "".join(torch_build.get(placeholder[1], "none").split(".")[:2])

        return Patterns(re.sub(r"\{(\w+)\}", version, pattern) for pattern in self._core)

    def family(self, library: str) -> LibraryFamily | None:
        if library not in self._any_member:
            return None
        return next(family for family in self._families if library in family.members)

    def opener(self, relative: str) -> Opener | None:
        return next((opener for opener in self._openers if relative in opener.files), None)

    def is_drivers(self, fault: Fault) -> bool:
        return fault["kind"] == "library" and self.driver(fault["name"]) is not None

    def driver(self, library: str) -> DriverLibraries | None:
        return next((driver for driver in self._drivers if library in driver.members), None)


def _family(title: str, vendor: str, row: FamilyRow, usual_fix: str | None) -> LibraryFamily:
    members, fix = Patterns(row.get("libraries", ())), row.get("fix", usual_fix)
    return LibraryFamily(
        title,
        vendor,
        members,
        row.get("wheel", ""),
        row.get("strict", False),
        row.get("opens", {}),
        fix,
        row.get("parts", []),
        row.get("has_floor", False),
    )


def _driver(vendor: str, row: DriverRow) -> DriverLibraries:
    # A driver whose symbols are not told may define any, and the empty expression matches all.
    members = Patterns(row.get("libraries", ()))
    return DriverLibraries(vendor, members, row.get("symbols", ""), row.get("judged", []), row.get("fix"))


def _in_any_folder(patterns: list[str]) -> list[str]:
    return patterns + [f"*/{pattern}" for pattern in patterns if "/" not in pattern]
