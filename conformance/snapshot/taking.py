"""Collect from a target what any installed profile could ask of it."""

import hashlib
import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone

from .. import __version__
from ..errors import UsageError
from ..plugins.context import Scope
from ..plugins.parts import Collector
from ..plugins.registry import Registry
from ..probe import Fact, Request
from ..profile.model import Profile
from ..profile_loading.profiles import ProfileSpec, load
from ..report.redaction import without_secrets
from ..runner.auto_profile import ProfileChoice
from ..runner.options import Options
from ..runner.requests import plan_collection
from ..targets.base import Target
from ..targets.snapshot.model import Snapshot
from ..targets.snapshot.target import SnapshotTarget


class Recorder:
    def __init__(self, registry: Registry, specs: Sequence[ProfileSpec], options: Options) -> None:
        """`specs` are collected for besides the installed profiles."""
        self._registry, self._options = registry, options
        self._named = [profile for spec in specs for profile in self._candidates(spec)]
        self._plans: dict[Scope, tuple[list[tuple[Collector, Request]], dict[str, Fact]]] = {}
        self._lock = threading.Lock()

    def take(self, target: Target) -> Snapshot:
        """Raises `TargetError` if the target does not answer."""
        options = self._options
        scope = options.scope_of(target)
        if isinstance(target, SnapshotTarget):
            target.refuse_changes(options.order())
            return target.load()
        with self._lock:  # a fleet's threads share one plan
            if scope not in self._plans:
                self._plans[scope] = plan_collection(self._registry, self._profiles(), scope)
        collectors, broken = self._plans[scope]
        with target.connect() as session:
            facts = session.collect(options.order(collectors))
        requests = {collector.name: _digest(request) for collector, request in collectors}
        taken = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        checks = frozenset(check for check, _ in self._registry.checks)
        snapshot = Snapshot(target.name, scope, {**facts, **broken}, requests, taken, __version__, checks=checks)
        # Collectors hide secrets on the target. This catches what a plugin's let through.
        return without_secrets(snapshot)

    def _profiles(self) -> list[Profile]:
        """Every installed profile, and every layer on one profile of each vendor."""
        vendors: dict[str, str | None] = {}
        for name in self._registry.profiles:
            with suppress(UsageError):
                vendors[name] = load(ProfileSpec(name), self._registry).profile.gpu.vendor
        bases = {vendor: name for name, vendor in vendors.items() if vendor}.values()
        layered = [f"{base}+{name}" for name in self._registry.profiles if not vendors.get(name) for base in bases]
        profiles = list(self._named)
        for text in (*vendors, *layered):
            with suppress(UsageError):
                profiles += self._candidates(ProfileSpec(text))
        return profiles

    def _candidates(self, spec: ProfileSpec) -> list[Profile]:
        return ProfileChoice(spec, self._registry, self._options.binaries).candidates


def _digest(request: Request) -> str:
    items = sorted(json.dumps([name, item], sort_keys=True) for name, listed in request.items() for item in listed)
    return hashlib.sha256("\n".join(items).encode()).hexdigest()[:12]
