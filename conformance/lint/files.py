"""One file, read once and held to each of its profiles."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ..errors import UsageError
from ..files import decode, read_text
from ..plugins.registry import Registry
from ..probe import Finding, Status, errored, skipped
from ..probe.secrets import redact
from ..profile_loading.profiles import LoadedProfile
from ..report.model import Result
from ..runner.judging import waive
from .ignores import apply_ignores, unknown_ids
from .judging import FILE_CHECK, Rulebook
from .model import UNKNOWN, Template, Unit, Unreadable
from .paths import STANDARD_INPUT
from .profile_map import ProfileMap
from .readers.choice import read_units, reader_for, reader_for_text
from .rules import Clue

MAX_FILE_BYTES = 2**20
MAX_DATA_BYTES = 16 * 2**20  # YAML and lock files, which programs write

_UNKNOWN_KIND = "not read: it is of no kind that lint knows"


class LintedFile:
    def __init__(self, path: str, rulebook: Rulebook, registry: Registry) -> None:
        self.path, self._rulebook, self._registry = path, rulebook, registry
        self.text, self.reader = "", ""
        self.units: list[tuple[Unit, list[Clue]]] = []
        # Why it was not read.
        self.problem: Finding | None = None

    def read(self, reader: str | None) -> None:
        """With no `reader`, its content decides."""
        is_stream = self.path == STANDARD_INPUT or not os.path.isfile(self.path)
        try:
            if reader or is_stream or os.path.getsize(self.path) <= MAX_DATA_BYTES:
                self.text = _content(self.path, _limit(reader))
            self.reader = reader or reader_for_text(self.path, self.text) or ""
            _refuse_if_larger(self.text, _limit(self.reader))
            if self.reader:
                self._parse(must_parse=is_stream)
            elif is_stream:  # what was piped in was meant to be judged, and nothing comes of a command that failed
                self.problem = errored(_UNKNOWN_KIND if self.text.strip() else "not read: it is empty", line=1)
            else:
                self.problem = skipped(_UNKNOWN_KIND, line=1)
        except (UsageError, OSError) as error:
            self.problem = errored(str(error).removeprefix(f"{self.path}: "), line=1)

    def with_text(self, text: str) -> "LintedFile":
        changed = LintedFile(self.path, self._rulebook, self._registry)
        changed.text, changed.reader = text, self.reader
        changed._parse(must_parse=True)
        return changed

    def _parse(self, must_parse: bool) -> None:
        try:
            self.units = [(unit, self._rulebook.clues(unit)) for unit in read_units(self.reader, self.path, self.text)]
        except Unreadable as error:
            # Other linters own the syntax of files that have nothing to do with GPUs.
            is_ours = self.mentions_gpus and not isinstance(error, Template)
            self.problem = (errored if must_parse or is_ours else skipped)(f"not judged: {error}", line=error.line)

    @property
    def mentions_gpus(self) -> bool:
        return bool(_gpu_words(self._registry).search(self.text))

    @property
    def concerns_gpus(self) -> bool:
        if self.problem:
            return self.problem.status is Status.ERROR or (bool(self.reader) and self.mentions_gpus)
        return any(clues for _, clues in self.units)

    def judge(self, mapping: ProfileMap) -> Iterator[tuple[LoadedProfile, list[Result]]]:
        mapped = mapping.mapped(self.path)
        if not mapped and mapping.needs_machine and not self.problem:
            if self.concerns_gpus:
                finding = skipped("not judged: [lint.paths] maps it to no profile", line=1)
                yield mapping.root, self._placed([Result(FILE_CHECK, finding)])
            return
        for loaded in mapping.for_drivers(mapped or [mapping.root]):
            if self.problem:
                yield loaded, self._placed([Result(FILE_CHECK, self.problem)])
            elif results := list(dict.fromkeys(self._rulebook.judge(self.units, loaded.profile, bool(mapped)))):
                results = apply_ignores(_waived(results, loaded, mapping.root), self.text)
                yield loaded, self._placed([*unknown_ids(self.text, self._rulebook.selectors), *results])

    def _placed(self, results: Iterable[Result]) -> list[Result]:
        placed = (result._replace(finding=_presentable(result.finding, self.path)) for result in results)
        return sorted(placed, key=lambda result: result.finding.line or 0)


def open_file(path: str, is_named: bool, rulebook: Rulebook, registry: Registry) -> LintedFile | None:
    """None for a file in a folder that is none of lint's business."""
    reader = reader_for(path)
    if not reader and not is_named:
        return None
    file = LintedFile(path, rulebook, registry)
    file.read(reader)
    return file if is_named or not file.problem or file.concerns_gpus else None


def _limit(reader: str | None) -> int:
    return MAX_DATA_BYTES if not reader or reader in ("yaml_files", "uv_lock") else MAX_FILE_BYTES


def _content(path: str, limit: int) -> str:
    if path != STANDARD_INPUT:
        return read_text(Path(path), limit)
    content = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    _refuse_if_larger(content, limit)
    return decode(content)


def _refuse_if_larger(content: str | bytes, limit: int) -> None:
    if len(content) > limit:
        raise UsageError(f"is larger than the limit of {limit / 2**20:g} MiB")


def _waived(results: Iterable[Result], loaded: LoadedProfile, root: LoadedProfile) -> list[Result]:
    """The waivers beside `[lint.paths]` hold for the profiles that it names."""
    waivers = [*loaded.profile.waiver, *(each for each in root.profile.waiver if each not in loaded.profile.waiver)]
    return [waive(result, waivers) for result in results]


def _presentable(finding: Finding, path: str) -> Finding:
    texts = {name: getattr(finding, name) for name in ("message", "subject", "observed", "fix")}
    cleaned = {name: _clean(text) for name, text in texts.items() if text}
    return finding.but(file=path, source=f"{path}:{finding.line}", **cleaned)


def _clean(text: str) -> str:
    shown = redact(text[:4000].replace(UNKNOWN, "${...}"))
    return shown if len(shown) <= 1000 else f"{shown[:1000]}..."


@cache
def _gpu_words(registry: Registry) -> re.Pattern[str]:
    vendors = registry.vendors.values()
    spellings = [vendor.flags() for vendor in vendors if vendor.flags]
    names = [each for vendor in vendors for each in (vendor.name, vendor.toolkit_name)]
    names += [spelling for name in registry.shared.frameworks for spelling in (name, f"py{name}")]
    names += [name for flags in spellings for name in flags.lists if name not in flags.definitions_only]
    words = ["gpus?", "grub", "accelerators?", *map(re.escape, names)]
    words += [rows["mentions"] for rows in registry.shared.table("lint").values() if "mentions" in rows]
    options = [flags.options.pattern for flags in spellings if flags.options]
    return re.compile("|".join([rf"(?i:(?<![a-z])(?:{'|'.join(words)})(?![a-z\d]))", *options]))
