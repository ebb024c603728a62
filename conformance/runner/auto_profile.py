"""The profile for a target: the one that was named, or the one that `auto` picks from the target's facts."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..errors import TargetError, UsageError
from ..facts import Facts
from ..plugins.context import Scope
from ..plugins.known import install_hint
from ..plugins.registry import Registry
from ..plugins.vendor import Detection
from ..probe import Undetermined
from ..profile.layers import locate, read_layer
from ..profile.model import Profile
from ..profile_loading.profiles import LoadedProfile, NeedsDetection, ProfileSpec, load
from .judging import MISSHAPEN, misshapen

CPU_PROFILE = "cpu"
# The shipped profiles that only add to another, and that `auto` never picks.
LAYERS = ("burn", "cluster", "multi-gpu", "native", "node", "perf")
# PCI classes: processing accelerator, and 3D controller.
_ACCELERATOR_CLASSES = ("1200", "0302")
_BUILT_IN = ("conformance.", "conformance_checks.")
_NARROWING = {
    "gpu": {"model", "memory", "ecc"},
    "driver": {"version", "open"},
    "toolkit": {"version"},
    "arch": {"target"},
}


class _NeedsVendor(UsageError):
    """The profile asks something of a GPU, and names no vendor."""


class ProfileChoice:
    """Loaded before any target is visited, so that a bad profile is refused at once."""

    def __init__(self, spec: ProfileSpec, registry: Registry, binaries: Sequence[str] = ()) -> None:
        self.spec = spec
        self._registry = registry
        self._binaries = binaries
        self._refused: dict[str | None, UsageError] = {}
        # By the profile that `auto` stands for, or under None alone if it was not used.
        self._loaded: dict[str | None, LoadedProfile] = {}
        try:
            self._loaded[None] = _prepare(load(spec, registry), binaries)
        except NeedsDetection:
            parents = {name: _narrowed_parent(path) for name, path in registry.profiles.items() if name not in LAYERS}
            for name in sorted(parents, key=lambda name: parents[name] is not None):
                if not self._collects_as(parents[name]):
                    self._load(name)
            if not self._loaded:
                raise UsageError(Counter(map(str, self._refused.values())).most_common(1)[0][0]) from None
        self._candidates = [loaded.profile for loaded in self._loaded.values()]

    def _load(self, name: str) -> None:
        try:
            self._loaded[name] = _prepare(load(self.spec, self._registry, name), self._binaries)
        except UsageError as error:
            self._refused[name] = error

    def _collects_as(self, parent: str | None) -> bool:
        """A profile that only narrows this one needs the same facts, and is not loaded unless it is picked. That is
        known of the built-in collectors alone."""
        if parent is None or parent not in self._loaded:
            return False
        vendor = self._loaded[parent].profile.gpu.vendor
        in_play = (each for each in self._registry.collectors.values() if each.vendor in (None, vendor))
        return all(each.module.startswith(_BUILT_IN) for each in in_play)

    def with_profile(self, loaded: LoadedProfile) -> "ProfileChoice":
        changed = copy(self)
        changed._loaded, changed._candidates = {None: loaded}, [loaded.profile]
        return changed

    @property
    def named(self) -> LoadedProfile | None:
        """The profile, unless it depends on `auto`."""
        return self._loaded.get(None)

    @property
    def is_auto(self) -> bool:
        return None not in self._loaded

    def require_usable_in(self, scope: Scope) -> None:
        if scope == "image" and self.is_auto:
            raise UsageError("an image does not say which GPU it is for. Name a profile, such as --profile a100.")

    @property
    def candidates(self) -> list[Profile]:
        """Profiles that need every fact that the picked one may. Collecting for them all saves a second visit."""
        profiles = list(self._candidates)
        # Detection needs every vendor's facts, also of one whose profiles the other layers rule out.
        unserved = self._registry.vendors.keys() - {each.gpu.vendor for each in profiles} if self.is_auto else ()
        bare = (self._registry.profile_model.model_validate({"gpu": {"vendor": name}}) for name in sorted(unserved))
        return [*profiles, *bare]

    def decide(self, facts: Facts) -> tuple[LoadedProfile, str | None]:
        """The profile and, if it was picked, why."""
        if not self.is_auto:
            return self._loaded[None], None
        try:
            name, reason = detect(facts, self._registry)
        except TargetError:
            raise
        except Exception as error:  # an unreadable fact, a damaged snapshot, or a plugin's own fault
            if facts.taken and isinstance(error, MISSHAPEN):
                raise TargetError(f"the snapshot may be damaged: {misshapen(error)}. Take it again.") from None
            cause = error if isinstance(error, Undetermined) else f"{type(error).__name__}: {error}"
            raise TargetError(f"auto cannot tell what hardware this is: {cause}. Name a profile.") from None
        if name in self._registry.profiles and name not in self._loaded:
            self._load(name)
        if name not in self._loaded:
            refusal = self._refused.get(name, "it is not installed")
            if name == CPU_PROFILE and isinstance(refusal, _NeedsVendor):
                raise TargetError(f"{self.spec.text} is for a machine with a GPU, and {reason}")
            raise TargetError(f"auto picked {name}, since {reason}, but {refusal}")
        return self._loaded[name], reason + _left_unchecked(self._loaded[name].profile)


def _narrowed_parent(path: Path) -> str | None:
    """The profile that this one extends, if it adds nothing but what one model of GPU is and needs."""
    try:
        table = read_layer(path).table
    except UsageError:  # loading it reports that
        return None
    parent = table.get("extends")
    tables = {name: value for name, value in table.items() if name not in ("extends", "description")}
    narrows = all(
        isinstance(keys, dict) and keys.keys() <= _NARROWING.get(name, set()) for name, keys in tables.items()
    )
    return parent if narrows and isinstance(parent, str) else None


def _left_unchecked(profile: Profile) -> str:
    """What a model's own profile would have asked for, where `auto` has fallen back to a vendor's general one."""
    if profile.gpu.vendor is None or profile.gpu.model:
        return ""
    asked = {"memory size": profile.gpu.memory, "ECC mode": profile.gpu.ecc, "architecture": profile.arch.target}
    *first, last = ["model", *(name for name, requirement in asked.items() if requirement is None)]
    listed = f"{', '.join(first)} and {last} are" if first else f"{last} is"
    return f". No one model's profile fits, so the GPU's {listed} not checked"


def detect(facts: Facts, registry: Registry) -> Detection:
    sightings = [sighting for vendor in registry.vendors.values() if (sighting := vendor.detect(facts))]
    if len(sightings) > 1:
        reasons = "; ".join(f"{sighting.profile}, since {sighting.reason}" for sighting in sightings)
        raise TargetError(f"auto could pick {reasons}. Name one with --profile.")
    if sightings:
        return sightings[0]
    bus = facts["machine.pci"]
    for device in bus.get([]):
        if device["class"] in _ACCELERATOR_CLASSES:
            hint = install_hint(pci_vendor=device["vendor"]) or f"To judge the rest, pass --profile {CPU_PROFILE}."
            raise TargetError(
                f"no installed profile serves the accelerator {device['vendor']}:{device['device']} "
                f"at {device['address']}. {hint}"
            )
    if bus.is_known:
        return Detection(CPU_PROFILE, "the PCI bus, the device nodes and the drivers show no accelerator")
    # Some virtual machines and sandboxes have no PCI bus. Where /proc is hidden too, nothing has been seen.
    if not facts["machine.cpu"].is_known:
        raise TargetError("auto cannot tell what hardware this is: neither /sys nor /proc can be read. Name a profile.")
    return Detection(CPU_PROFILE, "there is no PCI bus, and the device nodes and the drivers show no accelerator")


def _prepare(loaded: LoadedProfile, binaries: Sequence[str]) -> LoadedProfile:
    """Refuse a profile that cannot be judged, and add the `--binary` paths to one that can."""
    _refuse_vendorless(loaded)
    if not binaries:
        return loaded
    arch = loaded.profile.arch.with_binaries(binaries)
    return replace(loaded, profile=loaded.profile.model_copy(update={"arch": arch}))


def _refuse_vendorless(loaded: LoadedProfile) -> None:
    """With no vendor nobody would judge these requirements, and the run would pass without them."""
    profile = loaded.profile
    if profile.gpu.vendor is None:
        for section in ("gpu", "driver", "toolkit", "arch", "libs"):
            keys = [key for key in loaded.table.get(section) or {} if (section, key) != ("arch", "binaries")]
            if keys and CPU_PROFILE in loaded.name.lower().split("+"):
                raise _NeedsVendor(
                    f"{loaded.name} sets {section}.{keys[0]}, and {CPU_PROFILE} has no GPU. Use a GPU's profile."
                )
            if keys:
                raise _NeedsVendor(
                    f"{locate(loaded.layers, (section, keys[0]))}: {section}.{keys[0]} needs gpu.vendor. "
                    f"Set it, extend a GPU profile, or layer this on one: auto+{loaded.name}"
                )
