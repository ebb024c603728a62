"""Which profiles each file is held to."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..plugins.registry import Registry
from ..profile.layers import locate
from ..profile_loading.profiles import LoadedProfile, NeedsDetection, ProfileSpec, load
from ..runner.driver_profiles import for_drivers
from .paths import gitignore, walk

# Stands for `auto` in a profile that is loaded only for what it says itself.
_NO_MACHINE = "cpu"


class Glob(NamedTuple):
    text: str
    folder: str  # that it counts from
    place: str  # "FILE:LINE"
    matches: Callable[[str], bool]  # an absolute path
    profiles: list[LoadedProfile]


def load_without_machine(spec: ProfileSpec, registry: Registry) -> LoadedProfile:
    return load(spec, registry, auto=_NO_MACHINE)


class ProfileMap:
    """A profile, with those that its `[lint.paths]` names."""

    def __init__(self, spec: ProfileSpec, registry: Registry, drivers: Sequence[str] = ()) -> None:
        self._loaded: dict[tuple[str, Path], LoadedProfile] = {}
        try:
            self.root = load(spec, registry)
            self.needs_machine = False
        except NeedsDetection:
            self.root, self.needs_machine = load_without_machine(spec, registry), True
            if not self.root.profile.lint.paths:
                raise
        self._globs = [self._entry(glob, names, registry) for glob, names in self.root.profile.lint.paths.items()]
        self._for_drivers = {id(each): for_drivers(each, drivers, registry) for each in self.profiles}

    def for_drivers(self, profiles: Sequence[LoadedProfile]) -> list[LoadedProfile]:
        """Some of its own profiles, each once for every `--driver` that it takes."""
        return [each for loaded in profiles for each in self._for_drivers[id(loaded)]]

    def mapped(self, path: str) -> Sequence[LoadedProfile]:
        absolute = os.path.abspath(path)
        return next((glob.profiles for glob in reversed(self._globs) if glob.matches(absolute)), ())

    def unmatched(self, linted: Sequence[str]) -> Iterator[Glob]:
        """Those that match nothing in their folder. It is walked only for one that matches none of `linted`."""
        absolute = [os.path.abspath(path) for path in linted]
        files_under = cache(lambda folder: list(walk(folder)))
        for glob in self._globs:
            if not any(map(glob.matches, absolute)) and not any(map(glob.matches, files_under(glob.folder))):
                yield glob

    @property
    def profiles(self) -> list[LoadedProfile]:
        return [self.root, *self._loaded.values()]

    def _entry(self, glob: str, names: Sequence[str], registry: Registry) -> Glob:
        """Globs and paths count from the folder of the file that has them."""
        layers = self.root.layers
        layer = next(each for each in reversed(layers) if glob in each.table.get("lint", {}).get("paths", {}))
        folder, place = Path(layer.origin).parent, locate(layers, ("lint", "paths", glob))
        try:
            spec, prefix = gitignore([glob.removeprefix("./")]), os.path.join(os.path.abspath(folder), "")
            for name in names:
                if (name, folder) not in self._loaded:
                    self._loaded[name, folder] = load(ProfileSpec(name, folder=folder), registry)
        except (UsageError, ValueError) as error:
            raise UsageError(f"{place}: lint.paths: {error}") from error
        profiles = [self._loaded[name, folder] for name in names]
        return Glob(
            glob, prefix, place, lambda path: path.startswith(prefix) and spec.match_file(path[len(prefix) :]), profiles
        )
