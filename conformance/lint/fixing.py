"""`--fix`. A correction is tried on a copy of the text, and kept only if it reads back as just what was meant."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import UsageError
from ..files import decode, detect_encoding, write_atomically
from ..report.model import Correction, Result
from .files import LintedFile
from .profile_map import ProfileMap

MAX_CORRECTIONS = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def apply_fixes(file: LintedFile, mappings: Sequence[ProfileMap], made: list[Correction]) -> LintedFile:
    edits: list[Correction] = []
    current = file
    while len(edits) < MAX_CORRECTIONS and (step := _next_step(current, mappings)):
        current = step[0]
        edits.append(step[1])
    if edits:
        _write(file, edits)
        made += edits
    return current


def _problems(file: LintedFile, mappings: Sequence[ProfileMap]) -> dict[tuple[object, ...], Result]:
    found = ((loaded, each) for mapping in mappings for loaded, results in file.judge(mapping) for each in results)
    return {
        (loaded.name, loaded.driver, each.check, each.finding.line, each.finding.subject): each
        for loaded, each in found
        if each.finding.is_problem and not each.waived
    }


def _next_step(file: LintedFile, mappings: Sequence[ProfileMap]) -> tuple[LintedFile, Correction] | None:
    before, lines = _problems(file, mappings), file.text.split("\n")
    for key, result in before.items():
        edit, number = result.finding.edit, result.finding.line or 1
        for start, old, new in _spellings(lines[number - 1], *edit) if edit else ():
            line = lines[number - 1][:start] + new + lines[number - 1][start + len(old) :]
            changed = file.with_text("\n".join([*lines[: number - 1], line, *lines[number:]]))
            after = _problems(changed, mappings)
            if edit and key not in after and after.keys() < before.keys() and _differs_only_in(file, changed, *edit):
                return changed, Correction(file.path, number, start, result.check, old, new)
    return None


def _spellings(line: str, value: str, corrected: str) -> Iterator[tuple[int, str, str]]:
    """Where the value stands on the line, as it is written there, and what might take its place."""
    pattern = r"(?:\\?;|[ \t]+)".join(map(re.escape, value.split(";")))
    for match in list(re.finditer(rf"(?<![\w.])(?<![\w.]-){pattern}(?![\w.+])", line))[:5]:
        added = corrected.removeprefix(value)
        separator = re.search(r"\\;|[ \t]", match[0]) if added.startswith(";") else None
        new = match[0] + (separator[0] + added[1:] if separator else added)
        yield match.start(), match[0], new
        if not re.search(r"""["']""", line[match.start() - 1 : match.start()]):
            yield match.start(), match[0], f'"{new}"'


def _differs_only_in(before: LintedFile, after: LintedFile, value: str, corrected: str) -> bool:
    """The value may be copied into other variables and arguments, but nothing may be built from it or split by it."""
    old, new = _declared(before), _declared(after)
    whole = re.compile(rf"(?<![\w.])(?<![\w.]-){re.escape(corrected)}(?![\w.+])")
    return len(old) == len(new) and all(
        one == other or whole.sub(lambda _: value, other.replace("\\;", ";")) == one.replace("\\;", ";")
        for one, other in zip(old, new)
    )


def _declared(file: LintedFile) -> list[str]:
    return [
        text
        for unit, _ in file.units
        for texts in (
            (f"{each.name}={each.value}" for each in unit.variables),
            (word for each in unit.commands for word in (*each.words, "")),
            (each.reference.encode("utf-8", "replace").hex() for each in unit.images),  # no part of one may change
        )
        for text in texts
    ]


def _write(file: LintedFile, edits: Sequence[Correction]) -> None:
    """Its encoding, byte order mark, line endings and mode stay as they are."""
    path = Path(file.path)
    content = path.read_bytes()
    if decode(content) != file.text:
        raise UsageError(f"{path}: changed while it was being fixed, and is left alone")
    encoding = _exact_encoding(content)
    text = content.decode(encoding, "surrogateescape")
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = _LINE.findall(text.removeprefix(mark))
    for edit in edits:
        line = lines[edit.line - 1]
        lines[edit.line - 1] = line[: edit.column] + edit.new + line[edit.column + len(edit.old) :]
    write_atomically(path, "".join([mark, *lines]).encode(encoding, "surrogateescape"))


def _exact_encoding(content: bytes) -> str:
    """One that gives the same bytes back, and the same columns as `decode`."""
    encoding = detect_encoding(content)
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-le" if content.startswith(b"\xff\xfe") else f"{encoding}-be"
    if encoding != "utf-8-sig":
        return encoding
    return "utf-8" if content.decode("utf-8", "replace").encode() == content else "latin-1"
