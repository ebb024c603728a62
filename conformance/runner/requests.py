"""Work out what to collect for a set of profiles."""

import json
from collections.abc import Sequence

from ..facts import Facts
from ..plugins.context import Context, Scope
from ..plugins.multi_host import MultiHostWorkload
from ..plugins.parts import Collector
from ..plugins.registry import Registry
from ..plugins.vendor import DEFAULT_FRAMEWORK
from ..probe import Fact, Request, unreadable
from ..profile.model import Profile
from .options import Options


def plan_collection(
    registry: Registry, profiles: Sequence[Profile], scope: Scope
) -> tuple[list[tuple[Collector, Request]], dict[str, Fact]]:
    """The collectors to run with their requests, and a fact for each one whose plugin could not make a request."""
    planned, broken = [], {}
    contexts = [registry.context(profile, Facts({}), scope) for profile in profiles]
    for collector in registry.collectors.values():
        if (collector.machine and scope == "image") or (collector.image and scope == "host"):
            continue
        served = [context for context in contexts if collector.vendor in (None, context.profile.gpu.vendor)]
        try:
            requests = [request for context in served if (request := _request(collector, context)) is not None]
            if requests:
                planned.append((collector, _join(requests)))
        except Exception as error:
            broken[collector.name] = unreadable(
                f"the {collector.name} collector is broken: {error!r}", collector.module
            )
    return planned, broken


def checks_in_play(registry: Registry, options: Options) -> set[str]:
    """The ids of those that are asked for, and of all that they depend on."""
    in_play: set[str] = set()
    reached = {step.id for step in registry.all_steps if options.wants(step.id)}
    while reached := {id for id in reached - in_play if not options.skips(id)}:
        in_play |= reached
        steps = [step for step in registry.all_steps if step.id in reached]
        needs = [need for step in steps for need in (*step.requires, *getattr(step, "excused_by", ()))]
        reached = {need.partition(":")[0] for need in needs}
    return in_play


def likely_imports(registry: Registry, profiles: Sequence[Profile], options: Options) -> tuple[str, ...] | None:
    """As `CollectOrder.head_start`: the default framework's, or none on a bare host, if a workload needs that."""
    with_python = [profile for profile in profiles if profile.has("python")]
    declared = {name for each in with_python or profiles for name, table in each.smoke.workloads() if not table.is_off}
    runtimes = {
        each.runtime
        for each in registry.workloads.values()
        if each.name in declared and not isinstance(each, MultiHostWorkload)
        if options.wants(each.id) and not options.skips(each.id)
    }
    if not with_python:
        return () if "any" in runtimes else None
    framework = registry.shared.frameworks.get(DEFAULT_FRAMEWORK)
    return framework.imports if framework and DEFAULT_FRAMEWORK in runtimes else None


def _request(collector: Collector, context: Context) -> Request | None:
    return collector.ask(context) if collector.ask else collector.request(context.profile)


def _join(requests: Sequence[Request]) -> Request:
    joined: Request = {}
    # Through JSON, which refuses what cannot travel and turns the rest into plain lists and text.
    for text in dict.fromkeys(map(json.dumps, requests)):
        for name, items in json.loads(text).items():
            known = joined.setdefault(name, [])
            known += [item for item in items if item not in known]
    return joined
