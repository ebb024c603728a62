"""Compile afresh where the job would cache, and leave nothing there."""

from __future__ import annotations

import os
import tempfile


def empty_folder_in(cache: str) -> tempfile.TemporaryDirectory[str]:
    """It meets what the job would: a cache that cannot be made or written, or a mount that runs no code.

    A cache that is not there is not made, since jobs that run at once could not tell whose it is to remove. The folder
    that it would be made in has the same permissions and the same mount.
    """
    try:
        return tempfile.TemporaryDirectory(prefix="conformance-", dir=_nearest_existing(cache))
    except OSError as error:
        raise OSError(error.errno, error.strerror, cache) from None


def can_be_written(folder: str) -> bool:
    folder = _nearest_existing(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def _nearest_existing(path: str) -> str:
    path = os.path.abspath(path)
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return path
