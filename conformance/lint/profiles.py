"""Profiles among the files: they are validated, and a change to one reaches the files that are held to it."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..errors import UsageError
from ..files import require_working_folder
from ..plugins.registry import Registry
from ..profile.layers import read_layer
from ..profile_loading.profiles import FOUND_PROFILE, LoadedProfile, ProfileSpec
from .paths import files_in
from .profile_map import ProfileMap, load_without_machine


def profiles_among(files: Sequence[str], mappings: Sequence[ProfileMap], registry: Registry) -> set[str]:
    """Raises UsageError for one that is not valid. A layer of a profile that is in use has been validated."""
    in_use = {source for mapping in mappings for profile in mapping.profiles for source in _sources(profile)}
    problems, found = [], set()
    for path in (each for each in files if each.endswith(".toml") and os.path.isfile(each)):
        if os.path.realpath(path) in in_use:
            found.add(path)
        elif _is_profile(path, registry):
            found.add(path)
            try:
                load_without_machine(ProfileSpec(path), registry)
            except UsageError as error:
                problems.append(str(error))
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return found


def dependents(files: Sequence[str], mappings: Sequence[ProfileMap]) -> Iterator[str]:
    """The files under the working folder that are held to a profile among `files`."""
    changed = {os.path.realpath(path) for path in files if path.endswith(".toml")}
    if not changed:
        return
    for mapping in mappings:
        affected = {id(profile) for profile in mapping.profiles if changed & set(_sources(profile))}
        if not affected:
            continue
        for path in files_in(["."]):
            if affected & {id(mapping.root), *map(id, mapping.mapped(path))}:
                yield path


def profile_above() -> str | None:
    """The nearest conformance.toml above the working folder, in the same git repository. It is not opened."""
    require_working_folder()
    here = Path.cwd()
    folders = [here, *here.parents]
    top = next((index for index, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    candidates = (folder / FOUND_PROFILE for folder in folders[1 : top + 1])
    return next((os.path.relpath(each) for each in candidates if os.path.isfile(each)), None)


def _sources(profile: LoadedProfile) -> Collection[str]:
    return [os.path.realpath(layer.origin) for layer in profile.layers]


def _is_profile(path: str, registry: Registry) -> bool:
    """Other tools' files have `extends` or `[gpu]` too, so it takes a parent or a vendor that is one of ours."""
    if os.path.basename(path) == FOUND_PROFILE:
        return True
    try:
        table = read_layer(Path(path)).table if os.path.basename(path) != "pyproject.toml" else {}
    except UsageError:
        return False
    extends, gpu = table.get("extends", []), table.get("gpu")
    entries = extends if isinstance(extends, list) else [extends]
    parents = [part for each in entries for part in str(each).split("+")]
    if any(parent.strip().lower() in (*registry.profiles, "auto") for parent in parents):
        return True
    has_vendor = isinstance(gpu, dict) and str(gpu.get("vendor")).lower() in registry.vendors
    own_keys = table.keys() - {"extends", "schema"} <= registry.profile_model.model_fields.keys()
    return own_keys and (has_vendor or (bool(parents) and not table.keys().isdisjoint(("gpu", "driver", "toolkit"))))
