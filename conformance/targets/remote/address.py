"""What follows a scheme: `NAMES?option=value&option=value`."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from ...errors import UsageError, suggest
from ..base import Profiled, Target

# After a user's name, a colon that starts no port and belongs to no IPv6 address, and then an "@".
_PASSWORD = re.compile(r"(?:^|,)[\w.@-]+:(?!\d{1,5}(?:[,?]|$)).*@", re.S)
_TRUTH = {"": True, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Address:
    scheme: str
    names: str
    options: Mapping[str, str]
    profile: str | None

    @staticmethod
    def parse(text: str, rest: str, valid: Collection[str]) -> "Address":
        scheme = text.removesuffix(rest)
        names, _, query = rest.partition("?")
        if _PASSWORD.match(rest) or _PASSWORD.search(names):
            raise UsageError(f"a {scheme} target may not hold a password. Use a key.")
        options = {}
        for pair in filter(None, query.split("&")):
            name, _, value = pair.partition("=")
            if name not in (*valid, "profile"):
                raise UsageError(f"{scheme} has no option {name!r}. {suggest(name, [*valid, 'profile'])}")
            if name in options:
                raise UsageError(f"{scheme}{names}: the option {name} is given twice")
            options[name] = unquote(value)
            if not options[name].isprintable():
                raise UsageError(f"{scheme}{names}: the option {name} holds a control character")
        profile = options.pop("profile", None)
        return Address(scheme, names.rstrip("/"), options, profile)

    def flag(self, name: str) -> bool:
        value = self.options.get(name, "false").lower()
        if value not in _TRUTH:
            raise UsageError(f"{self.scheme}{self.names}: {name} is true or false, not {value!r}")
        return _TRUTH[value]

    def match(self, pattern: str, name: str, form: str) -> re.Match[str]:
        """No pattern admits a leading dash or a shell's special characters, so a name is never more than a name."""
        match = re.fullmatch(pattern, name, re.ASCII)
        if match is None:
            raise UsageError(f"{self.scheme}{name}: expected {self.scheme}{form}")
        return match

    def assign(self, targets: Iterable[Target]) -> list[Target]:
        return [Profiled(target, self.profile) if self.profile else target for target in targets]
