"""Find the first line that fits each signature, in a log of any length that arrives in pieces.

Nothing is done line by line until a block is known to hold a phrase that is still wanted.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from ..probe import redact
from .effort import ALARMS, Effort
from .finder import Finder
from .hits import Hit
from .lines import (
    excerpt,
    holds,
    is_coloured,
    is_minor_record,
    messages,
    skeleton,
    spellings,
    time_at,
    with_plain_spaces,
    without_colour,
)
from .signatures import Signature, SignatureTable

BLOCK = 256 * 1024
# How far a line is read on each side of a phrase.
REACH = 32 * 1024

# Of the signatures that fit one line, the lowest gets it. A hint leaves the line to the next as well.
_ROLE_ORDER = {"hint": -2, "warning": -1, "error": 0, "sticky": 1, "symptom": 2, "form": 3}
_TAIL_BLOCKS = 2
_TRACEBACK = b"traceback (most recent call last)"
_DIGITS = b"0123456789"
# Bounds on the lines that are remembered as refused, for each phrase.
_MAX_REFUSED, _MAX_REFUSED_LENGTH = 200, 1000


class _Needle(NamedTuple):
    signature: Signature
    phrase: str
    spelling: bytes


# A signature's phrase, a vendor's id, or a word of the scanner's own.
_Sought: TypeAlias = _Needle | str | bytes


class _Candidate(NamedTuple):
    place: tuple[int, int]  # where its line starts in the block, and which of the line's messages it is
    needle: _Needle
    message: str
    is_warning: bool

    @property
    def rank(self) -> tuple[object, ...]:
        """In the order of the log and, on one line, the most specific first."""
        each, phrase, _ = self.needle
        yields = (each.role == "form", each.generic)
        return (self.place, yields, _ROLE_ORDER[each.role], not each.pattern, -len(phrase), each.id)


class _Index:
    def __init__(self, knowledge: SignatureTable) -> None:
        needles = [
            _Needle(signature, phrase, spelling)
            for signature in knowledge.signatures.values()
            for phrase in signature.match
            for spelling in spellings(phrase)
        ]
        self._sought: list[tuple[bytes, _Sought]] = [(needle.spelling, needle) for needle in needles]
        self._sought += [(mark.encode(), vendor.id) for vendor in knowledge.vendors.values() for mark in vendor.match]
        self._sought += [(word, word) for word in (*ALARMS, _TRACEBACK)]
        self.plain = Finder(self._sought)

    @cached_property
    def skeletal(self) -> Finder[_Sought]:
        return Finder([(skeleton(phrase), owner) for phrase, owner in self._sought])


_index_of = lru_cache(maxsize=4)(_Index)


class _Block:
    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def lowered(self) -> bytes:
        return self.data.lower()

    @cached_property
    def shapes(self) -> set[bytes]:
        """Its lines without their digits, which leaves few different ones."""
        return {shape.lower() for shape in set(self.data.translate(None, _DIGITS).split(b"\n"))}


class Scanner:
    def __init__(self, knowledge: SignatureTable) -> None:
        self.lines = 0
        # Those whose stack has printed something.
        self.vendors: set[str] = set()
        self.effort = Effort()
        self._knowledge = knowledge
        self._index = _index_of(knowledge)
        self._hits: list[Hit] = []
        # Signatures that have had their line, so that an error repeated a million times costs no more than one.
        self._settled: set[str] = set()
        # Those that have had a warning, and still wait for an error.
        self._warned: set[str] = set()
        # Likewise for harmless lines that hold a phrase: their shapes, by signature and spelling.
        self._refused: dict[tuple[str, bytes], set[bytes]] = {}
        self._pending = b""
        # Blocks that are read again at the end, by the number of lines before them.
        self._tracebacks: list[tuple[int, bytes]] = []
        self._tail = deque[tuple[int, bytes]](maxlen=_TAIL_BLOCKS)

    def feed(self, data: bytes) -> None:
        self._pending += data
        if len(self._pending) < BLOCK:
            return
        end = self._pending.rfind(b"\n") + 1
        if len(self._pending) - end > BLOCK // 2:
            # An endless line is cut with an overlap, so that no phrase falls into the gap.
            self._scan(self._pending)
            self._pending = self._pending[-REACH:]
        else:
            self._scan(self._pending[:end])
            self._pending = self._pending[end:]

    def finish(self) -> list[Hit]:
        """The hits, in the order of the log."""
        if self._pending:
            self._scan(self._pending.removesuffix(b"\n") + b"\n")
            self._pending = b""
        if self.effort.skimmed:
            self.effort.renew()
            for before, data in self._tail:
                self._search(before, data)
        return sorted(self._hits, key=lambda hit: hit.line)

    def kept_blocks(self) -> list[tuple[int, bytes]]:
        """Where a root error is worth looking for: the end of the log, and its last tracebacks."""
        return [*(each for each in self._tracebacks if each not in self._tail), *self._tail]

    def _scan(self, data: bytes) -> None:
        data = with_plain_spaces(data)
        self._tail.append((self.lines, data))
        self._search(self.lines, data)
        self.lines += data.count(b"\n")

    def _search(self, before: int, data: bytes) -> None:
        plain = data
        if is_coloured(data):
            if not self._has_news(self._index.skeletal.find(skeleton(data)), before, data):
                return
            plain = without_colour(data)
        found = self._index.plain.find(plain)
        if self._has_news(found, before, data):
            self.vendors.update(each for each in found if isinstance(each, str))
            self._record(before, _Block(plain), found)

    def _has_news(self, found: Sequence[_Sought], before: int, data: bytes) -> bool:
        """Whether the block needs a closer look. One with a traceback is put by, to be read at the end."""
        if _TRACEBACK in found and (before, data) not in self._tracebacks:
            self._tracebacks = [*self._tracebacks[1 - _TAIL_BLOCKS :], (before, data)]
        shows_vendor = any(isinstance(each, str) and each not in self.vendors for each in found)
        return shows_vendor or any(self._leads(found))

    def _leads(self, found: Sequence[_Sought]) -> Iterator[tuple[_Needle, bytes]]:
        """Each phrase that is still wanted, with the text by which to find its lines."""
        alarms = [each for each in found if each in ALARMS and isinstance(each, bytes)]
        for needle in found:
            if isinstance(needle, _Needle) and needle.signature.id not in self._settled:
                yield from ((needle, lead) for lead in self.effort.leads(needle.spelling, alarms))

    def _record(self, before: int, block: _Block, sought: Sequence[_Sought]) -> None:
        taken = None
        candidates = [each for needle, lead in self._leads(sought) for each in self._candidates(block, needle, lead)]
        for found in sorted(candidates, key=lambda each: each.rank):
            signature, phrase, _ = found.needle
            done = self._warned if found.is_warning else self._settled
            if signature.id in done or signature.id in self._settled:
                continue
            done.add(signature.id)
            if signature.role != "hint":
                if found.place == taken:
                    continue
                taken = found.place
            line = before + block.data.count(b"\n", 0, found.place[0]) + 1
            text, time = excerpt(redact(found.message), phrase), time_at(block.data, found.place[0])
            self._hits.append(Hit(signature, line, text, found.is_warning, time))

    def _candidates(self, block: _Block, needle: _Needle, lead: bytes) -> Iterator[_Candidate]:
        """Its first warning, if it has had none, and its first error."""
        refused = self._refused.setdefault((needle.signature.id, needle.spelling), set())
        if 0 < len(refused) < _MAX_REFUSED and not any(needle.spelling in each for each in block.shapes - refused):
            return  # every line here with the phrase is like one that was refused
        has_warned = needle.signature.id in self._warned
        for start, line in _lines_with(lead, block):
            shape = line.translate(None, _DIGITS).lower()
            if shape in refused and len(refused) < _MAX_REFUSED:
                continue
            if not self.effort.spend(needle.spelling, lead):
                return
            for found in self._judge(needle, start, line):
                if not (found.is_warning and has_warned):
                    yield found
                if not found.is_warning:
                    return
                has_warned = True
            if len(refused) < _MAX_REFUSED and len(shape) < _MAX_REFUSED_LENGTH and not _reads_digits(needle):
                refused.add(shape)
            else:
                self.effort.spend(needle.spelling, lead, len(line) // _MAX_REFUSED_LENGTH)

    def _judge(self, needle: _Needle, start: int, line: bytes) -> Iterator[_Candidate]:
        signature = needle.signature
        for number, message in enumerate(messages(line)):
            if holds(message, needle.phrase) and signature.admits(message) and not self._knowledge.ignores(message):
                is_minor = is_minor_record(line) or self._knowledge.is_warning(message)
                is_warning = is_minor and signature.role not in ("hint", "warning")
                if not (is_warning and signature.role == "form"):
                    yield _Candidate((start, number), needle, message, is_warning)


def _lines_with(spelling: bytes, block: _Block) -> Iterator[tuple[int, bytes]]:
    at = block.lowered.find(spelling)
    while at >= 0:
        floor, ceiling = max(at - REACH, 0), at + REACH
        start = max(block.data.rfind(b"\n", floor, at) + 1, floor)
        end = block.data.find(b"\n", at, ceiling)
        yield start, block.data[start : ceiling if end < 0 else end]
        at = block.lowered.find(spelling, ceiling - len(spelling) if end < 0 else end)


def _reads_digits(needle: _Needle) -> bool:
    """Whether two lines that differ only in their digits might be judged differently."""
    patterns = [each.pattern for each in (needle.signature.pattern, needle.signature.unless) if each]
    without_counts = re.sub(r"\{[\d,]+\}", "", "".join([needle.spelling.decode(), *patterns]))
    return bool(re.search(r"\d|\\d", without_counts))
