"""A hosts file: a target or a host range on each line, and after it, if it has its own, `profile=P`."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...errors import UsageError
from ...files import read_text
from ..base import Profiled, Target

MAX_BYTES = 4 * 2**20
# MPI and DeepSpeed host files have these, and can be used as they are.
_IGNORED = ("slots", "max_slots", "max-slots")


def read(path: Path, parse_target: Callable[[str], list[Target]]) -> Iterator[Target]:
    lines = [re.split(r"(?:^|\s)#", line)[0].split() for line in read_text(path, MAX_BYTES).split("\n")]
    if not any(lines):
        raise UsageError(f"{path}: lists no host")
    for number, words in enumerate(lines, 1):
        if words:
            try:
                yield from _targets(words[0], _profile(words), path.parent, parse_target)
            except UsageError as error:
                raise UsageError(f"{path}:{number}: {error}") from None


def _profile(words: list[str]) -> str | None:
    profiles = []
    for setting in words[1:]:
        name, _, value = setting.partition("=")
        if name == "profile" and value:
            profiles.append(value)
        elif name not in _IGNORED:
            raise UsageError("a line holds one target or host range, and then at most profile=P, with no spaces in it")
    if len(profiles) + bool(re.search(r"[?&]profile=", words[0])) > 1:
        raise UsageError("a line names one profile. For a second, repeat the line.")
    return profiles[0] if profiles else None


def _targets(
    text: str, profile: str | None, folder: Path, parse_target: Callable[[str], list[Target]]
) -> Iterator[Target]:
    if re.fullmatch(r"\[[\w.-]+(:vars|:children)?\]", text):
        raise UsageError("this is an Ansible inventory. Use --target 'ansible://all?ansible_inventory=FILE'.")
    is_bare_host = text != "local" and not re.match(r"[a-z-]+:(?!\d+(?:$|[,?]))", text)
    for target in parse_target(f"ssh://{text}" if is_bare_host else text):
        yield Profiled(target, profile, folder) if profile and not isinstance(target, Profiled) else target
