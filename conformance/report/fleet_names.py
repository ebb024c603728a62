"""Write many targets' names as few ranges, in the form that `--target` reads."""

import re
from collections.abc import Iterable, Iterator

from .wording import number_ranges

_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,9})(?![0-9])")


def host_name(target: str) -> str:
    """ "ssh://ops@node7:2222?sudo=1" is on "node7"."""
    host = target.partition(":")[2].lstrip("/").partition("?")[0].rpartition("@")[2]
    return re.sub(r":\d+$", "", host).strip("[]")


def plain_name(target: str) -> str:
    """As other tools know it: a host, an image or a path. A snapshot or a root's folder is named for its host."""
    scheme, _, rest = target.partition(":")
    if scheme in ("snapshot", "dir"):
        return rest.rstrip("/").rpartition("/")[2].removesuffix(".json") or target
    return (host_name(target) if rest.startswith("//") else rest) or target


def fold_names(names: Iterable[str]) -> str:
    """node01, node02, node03 and node07 become "node[01-03,07]"."""
    shapes: dict[tuple[str, ...], list[list[str]]] = {}
    for name in dict.fromkeys(names):
        # Text and numbers take turns. An IPv6 address has brackets of its own, and stays whole.
        pieces = [name] if "[" in name else _NUMBER.split(name)
        shapes.setdefault(tuple(pieces[::2]), []).append(pieces)
    return ", ".join(text for alike in shapes.values() for text in _fold(alike))


def _fold(names: list[list[str]]) -> list[str]:
    """Of the numbers in names of one shape, fold the one that leaves the fewest ranges."""
    if len(names) == 1:
        return ["".join(names[0])]
    return min((list(_fold_at(names, place)) for place in reversed(range(1, len(names[0]), 2))), key=len)


def _fold_at(names: list[list[str]], place: int) -> Iterator[str]:
    around: dict[tuple[str, str], list[str]] = {}
    for pieces in names:
        around.setdefault(("".join(pieces[:place]), "".join(pieces[place + 1 :])), []).append(pieces[place])
    for (prefix, suffix), numbers in around.items():
        yield f"{prefix}[{number_ranges(numbers)}]{suffix}" if len(numbers) > 1 else prefix + numbers[0] + suffix
