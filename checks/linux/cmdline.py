"""The kernel's command line, read as the kernel reads it."""

from __future__ import annotations

import re

# Each occurrence of these adds to the earlier ones. For any other parameter the last one wins, and
# module_blacklist is one of those: the kernel keeps it as a single string.
_CUMULATIVE = re.compile(r"console|hugepagesz|hugepages|memmap|pci|video|(?!module_).*blacklist")


def parameter_values(cmdline: str, name: str) -> list[str]:
    """The values in force, with "" for a bare word. Dashes and underscores in a name are the same."""
    wanted, values = name.replace("-", "_"), []
    for word in re.findall(r'(?:[^\s"]|"[^"]*"?)+', cmdline):
        if word == "--":  # the rest is for init
            break
        key, _, value = word.replace('"', "").partition("=")
        if key.replace("-", "_") == wanted:
            values.append(value)
    if wanted == "intel_iommu":  # its options add up, except that off undoes on, and sm_off undoes sm_on
        options = {re.sub("(on|off)$", "", option): option for value in values for option in value.split(",")}
        return [",".join(options.values())] if values else []
    return values if _CUMULATIVE.fullmatch(wanted) else values[-1:]


def has_value(values: list[str], wanted: str) -> bool:
    """A value may be a list of options: intel_iommu=on,sm_on has "on"."""
    return set(wanted.split(",")) <= {option for value in values for option in value.split(",")}
