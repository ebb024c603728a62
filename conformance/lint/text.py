"""A piece of a file that remembers which line each part came from."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .model import UNKNOWN

_NEWLINE = re.compile("\n")


class Text(NamedTuple):
    text: str
    offsets: Sequence[int]  # where each part starts
    lines: Sequence[int]

    @staticmethod
    def of(text: str, first_line: int = 1) -> "Text":
        offsets = [0, *(match.end() for match in _NEWLINE.finditer(text))]
        return Text(text, offsets, range(first_line, first_line + len(offsets)))

    @staticmethod
    def joined(parts: Iterable[tuple[int, str]]) -> "Text":
        """From lines with their numbers, with nothing between them. There must be at least one."""
        lines, texts = zip(*parts)
        offsets = [0]
        for text in texts[:-1]:
            offsets.append(offsets[-1] + len(text))
        return Text("".join(texts), offsets, lines)

    @staticmethod
    def aligned(text: str, written: str, first_line: int) -> "Text":
        """`text` is what became of `written` through folding or unquoting. Each line is found by its first word."""
        offsets, lines, position = [0], [first_line], 0
        for number, line in enumerate(written.split("\n"), first_line):
            stripped = line.strip().rstrip("\\").rstrip()
            if not stripped:
                continue
            for needle in (stripped, *stripped.split()[:1]):
                # A near search only, or a line that changed would cost a scan of the rest.
                found = text.find(needle, position, position + len(needle) + 1000)
                if found >= 0:
                    offsets.append(found)
                    lines.append(number)
                    position = found + len(needle)
                    break
        return Text(text, offsets, lines)

    def line_at(self, offset: int) -> int:
        return self.lines[max(bisect_right(self.offsets, offset) - 1, 0)]

    def slice(self, start: int, end: int | None = None) -> "Text":
        first = max(bisect_right(self.offsets, start) - 1, 0)
        last = len(self.offsets) if end is None else bisect_right(self.offsets, end)
        return Text(self.text[start:end], [each - start for each in self.offsets[first:last]], self.lines[first:last])


def without_templates(text: str) -> str:
    """With each `{{ ... }}` and `{% ... %}` unknown."""
    return re.sub(r"\$?\{\{.{0,300}?\}\}|\{%.{0,300}?%\}", UNKNOWN, text) if "{" in text else text
