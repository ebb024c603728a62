"""Which files to read."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..files import require_working_folder

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_FOREIGN_FOLDERS = {".git", ".hg", ".svn", "node_modules", "__pycache__", "site-packages"}
# A folder with one of these is an environment or a build tree.
_GENERATED = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt"}
STANDARD_INPUT = "-"


def files_in(paths: Sequence[str]) -> list[str]:
    """Each once. Of a folder, only regular files. What is named is taken whatever it is, even if git ignores it."""
    require_working_folder()  # a deleted one would read as empty
    found: list[str] = []
    for path in paths:
        if path != STANDARD_INPUT and os.path.isdir(path):
            found += walk(path)
        elif path == STANDARD_INPUT or os.path.lexists(path):
            found.append(path)
        else:
            raise UsageError(f"{path}: there is no such file or folder")
    return list(dict.fromkeys(map(shown, found)))


def was_deleted_from(paths: Sequence[str], file: str) -> bool:
    """It is gone, and would have been found in one of the folders among `paths`."""
    if file == STANDARD_INPUT or os.path.lexists(file):
        return False
    folders = (os.path.join(os.path.abspath(path), "") for path in paths if os.path.isdir(path))
    return os.path.abspath(file).startswith(tuple(folders))


def shown(path: str) -> str:
    """From the working folder if it is inside, as code hosts want it."""
    relative = os.path.relpath(path) if os.path.isabs(path) else os.path.normpath(path)
    return os.path.normpath(path) if relative.startswith("..") else relative


def walk(top: str) -> Iterator[str]:
    pending: list[tuple[str, list[tuple[int, GitIgnoreSpec]]]] = [(os.path.join(top, ""), [])]
    while pending:
        folder, ignores = pending.pop()
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
            if not _GENERATED.isdisjoint(entries) and folder != os.path.join(top, ""):
                continue
            if ".gitignore" in entries and entries[".gitignore"].is_file(follow_symlinks=False):
                ignores = [*ignores, (len(folder), _ignore_file(entries[".gitignore"].path))]
        except OSError as error:
            raise UsageError(f"{error.filename}: cannot be read: {error.strerror}") from error
        for name, entry in sorted(entries.items()):
            path = f"{entry.path}/" if entry.is_dir(follow_symlinks=False) else entry.path
            verdicts = (spec.check_file(path[start:]).include for start, spec in reversed(ignores))
            if name in _FOREIGN_FOLDERS or next((each for each in verdicts if each is not None), False):
                continue
            if path.endswith("/"):
                pending.append((path, ignores))
            elif entry.is_file(follow_symlinks=False):
                yield path


def _ignore_file(path: str) -> "GitIgnoreSpec":
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(2**20).splitlines()
    try:
        return gitignore(lines)
    except ValueError:  # git passes over a bad pattern; reading too many files is the safe side
        return gitignore([])


def gitignore(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # slow to import, and one named file needs none

    return GitIgnoreSpec.from_lines(patterns)
