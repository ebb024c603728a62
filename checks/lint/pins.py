"""pip's specifiers as ranges that compare with a profile's."""

from conformance.api import VersionRange, numeric
from conformance.api.lint import Package

# A profile's ">2.4" leaves out all of 2.4, and pip's only 2.4.0. Trailing zeros make a range mean what pip does.
_EXACT_DIGITS = 4


def pinned_range(package: Package) -> VersionRange | None:
    """The releases that a pin admits. None for a specifier that pip would refuse."""
    try:
        if package.version:
            operator = "==" if "*" in package.specifier else "==="
            clauses = _clauses(operator, numeric(package.version))
        else:
            clauses = _parsed(package.specifier) if package.specifier else []
        return VersionRange.parse(",".join(clauses) or ">=0")
    except ValueError:
        return None


def has_no_ceiling(versions: VersionRange) -> bool:
    """Releases that are still to come would meet it."""
    return versions.admits("999")


def _parsed(specifier: str) -> list[str]:
    # Slow to import, and most pins name one version.
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    clauses = []
    for clause in sorted(SpecifierSet(specifier), key=str):
        operator, version = clause.operator, Version(clause.version.removesuffix(".*"))
        if version.epoch:
            raise ValueError("a profile's versions have no epoch")
        if clause.version.endswith(".*"):
            clauses.append(operator + _dotted(version.release))
        elif operator == "==":
            clauses += _clauses("===", version.release)
        elif operator == ">" and version.is_prerelease:  # the release itself comes after its candidates
            clauses += _clauses(">=", version.release)
        elif operator != "!=" or str(version) == version.base_version:
            clauses += _clauses(operator, version.release)
    return clauses


def _clauses(operator: str, release: tuple[int, ...]) -> list[str]:
    """Here "==" names a series, and "===" one release."""
    exact = _dotted(release + (0,) * (_EXACT_DIGITS - len(release)))
    if operator == "==":
        return [_dotted(release)]
    if operator == "===":
        return [exact]
    if operator == "~=":
        return [f">={exact}", _dotted(release[:-1])]
    return [operator + exact]


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
