"""How driver, firmware and CANN versions compare: 8.0.RC3.alpha003 < 8.0.RC3 < 8.0.0 < 8.1.RC1."""

import re
from functools import lru_cache

_VERSION = re.compile(
    r"v?(?P<major>\d{1,9})(?:\.(?P<minor>\d{1,9})(?:\.(?P<kind>rc|t|)(?P<stage>\d{1,9})"
    r"(?:(?P<mark>[.-]?)(?P<preview>alpha|beta)\.?(?P<number>\d{0,9})|(?P<patches>(?:\.\d{1,9})*))"
    r"(?:\.(?:b|spc)\d+)*)?)?",
    re.ASCII,
)
# RCn is a real release, and comes before .0.
_FIRST_NUMBERED_STAGE = 10**9
# Before this, "X.beta1" was the community edition of release X, and no preview of it.
_FIRST_MAJOR_WITH_BETAS = 9


@lru_cache(maxsize=1024)
def ordering(version: str) -> tuple[int, ...]:
    """A release's stage is an even number, and its previews share the odd one below it.

    A test build (8.0.T63) has no place inside its series, so it is known only as 8.0.
    """
    match = _VERSION.fullmatch(version.strip().lower())
    if match is None:
        raise ValueError(f"{version!r} is not an Ascend version, such as 24.1.rc2, 8.0.RC3 or 8.5.0")
    series = tuple(int(match[part]) for part in ("major", "minor") if match[part])
    if match["stage"] is None or match["kind"] == "t":
        return series
    stage = 2 * (int(match["stage"]) + (1 if match["kind"] else _FIRST_NUMBERED_STAGE))
    is_edition = match["preview"] == "beta" and match["mark"] == "." and series[0] < _FIRST_MAJOR_WITH_BETAS
    if match["preview"] and not is_edition:
        return (*series, stage - 1, int(match["preview"] == "beta"), int(match["number"] or 0))
    return (*series, stage, *map(int, (match["patches"] or "").split(".")[1:]))


def is_ordered(version: str) -> bool:
    """Development builds can have names that `ordering` does not take."""
    return bool(_VERSION.fullmatch(version.strip().lower()))


def names_test_build(text: str) -> bool:
    return bool(re.search(r"\.t\d", text, re.I))
