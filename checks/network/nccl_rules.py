"""What NCCL or RCCL will make of its settings on this target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from conformance.api import Context, Finding, Status, failed, passed, skipped, warned

from .adapters import LAYER_TITLES, Port, all_ports, compute_ports, may_open, names, stands_for
from .library import library_fact, library_of, settings_of, values_of
from .nccl_choice import chosen_gid, chosen_interfaces, chosen_ports
from .nccl_lists import MAX_ADAPTERS, MAX_INTERFACES, NameList, number
from .nccl_spelling import ADAPTERS, INTERFACES, judge_spelling, turned_off_by
from .section import Network, expects_rdma, if_it_matters, lacking

if TYPE_CHECKING:
    from .collect_addresses import Gid

_GID_INDEX, _NET = "NCCL_IB_GID_INDEX", "NCCL_NET"
_UNREACHABLE = ("lo", "docker", "virbr")


def judge_nccl(context: Context) -> Iterator[Finding]:
    library, section = library_of(context), context.profile.section(Network)
    if library is None:
        unknown = lacking("this vendor's collective library is not NCCL", "Remove network.nccl.", section.nccl)
        yield from context.qualify(section.nccl, lambda: unknown)
        return
    judge = _Judge(context, library["title"], values_of(context))
    ignored = library_fact(context, "ignored").value
    if not (judge.values or ignored) and (context.scope == "image" or context.vendor is None):
        yield skipped(f"{judge.title} has no network settings here")
        return
    findings = list(context.qualify(section.nccl, judge.spelling))
    misspelt = {finding.subject for finding in findings if finding.status is Status.FAIL}
    for subject, part in ((INTERFACES, judge.interface), (ADAPTERS, judge.transport)):
        if context.scope == "host" and subject not in misspelt:
            judged = list(context.qualify(section.nccl, part, subject))
            # What the machine shows says more than what the text alone does.
            shown = {finding.subject for finding in judged if finding.is_problem}
            findings = [each for each in findings if each.subject not in shown] + judged
    settings = settings_of(context)
    for finding in findings or [passed(f"{', '.join(sorted(settings))}: well formed")]:
        is_set = finding.subject in settings and not finding.source
        yield finding.but(source=settings[finding.subject]["source"]) if is_set else finding


@dataclass
class _Judge:
    context: Context
    title: str
    values: Mapping[str, str]

    @property
    def spans_hosts(self) -> bool:
        return self.context.profile.section(Network).multi_host or expects_rdma(self.context)

    def concern(self, message: str, fix: str, subject: str, observed: str | None = None) -> Finding:
        finding = failed(message, fix=fix, subject=subject, observed=observed or self.values.get(subject))
        return if_it_matters(finding, self.context.profile.section(Network).nccl, self.context)

    def spelling(self) -> Iterator[Finding]:
        for line in library_fact(self.context, "ignored").value:
            fix = "Write NAME=VALUE at the start of the line, with no export and no blanks."
            yield warned(f"{self.title} ignores this line for {line['name']}", source=line["source"], fix=fix)
        if lines := [each["source"] for each in settings_of(self.context).values() if each.get("ends_in_crlf")]:
            # NCCL 2.28 finds no interface named "eth0\r", and 2.32 drops the character.
            message = f"this file has Windows line endings, which older releases of {self.title} read into each value"
            yield warned(message, source=lines[0], fix="Convert it, as with dos2unix.")
        for name, value in self.values.items():
            if finding := judge_spelling(self.context, name, value):
                yield finding

    def interface(self) -> Iterator[Finding]:
        interfaces = self.context.facts["network.interfaces"].value
        chosen, wanted = chosen_interfaces(interfaces, self.values), self.values.get(INTERFACES, "")
        running = ", ".join(dict.fromkeys(each["name"] for each in interfaces)) or "none"
        fix = f"Name the interface that reaches the other hosts, as {INTERFACES}==NAME. Running: {running}."
        if not chosen and len(wanted) > 1:
            message = f"{wanted} matches no running interface with an address, so {self.title} cannot start"
            yield failed(message, observed=wanted, expected=f"one of {running}", fix=f"{fix} Or unset it.")
        elif not chosen and not self.values and not self.spans_hosts:
            yield skipped("no interface is running")
        elif not chosen:
            yield self.concern(f"no interface is running, so {self.title} cannot start", fix, INTERFACES)
        elif chosen[0].startswith(_UNREACHABLE) and (self.spans_hosts or wanted.startswith("^")):
            message = f"{self.title} picks {chosen[0]}, which no other host can reach"
            # Whoever names it means it, as when several ranks pose as hosts on one machine.
            is_named = len(wanted) > 1 and not wanted.startswith("^")
            is_meant = is_named and not expects_rdma(self.context)
            yield passed(message) if is_meant else self.concern(message, fix, INTERFACES)
        elif extra := _overreach(NameList.parse(wanted, MAX_INTERFACES), chosen):
            message = f"{wanted} is a prefix, so it also takes {', '.join(extra)}; {self.title} starts on {chosen[0]}"
            yield self.concern(message, f"Put = before the list: {INTERFACES}=={wanted}", INTERFACES)
        else:
            yield passed(f"{self.title} starts on {chosen[0]}", observed=", ".join(chosen))

    def transport(self) -> Iterator[Finding]:
        compute, net = compute_ports(self.context), self.values.get(_NET, "")
        if switches := turned_off_by(self.values, compute[0].link_layer if compute else None):
            off = switches[0]
            message = f"{off}={self.values[off]}, so {self.title} uses TCP between hosts"
            if compute and self.spans_hosts:
                yield warned(f"{message}, and not {names(compute)}", subject=off, fix=f"Unset {off}.")
            else:
                yield passed(message, subject=off)
        elif net.lower() not in ("", "ib"):
            yield self._plugin_for(net)
        elif compute and compute[0].link_layer == "efa" and not net:
            yield skipped(f"on EFA, {self.title} leaves the choice of adapters to its plugin")
        else:
            yield from self._adapters(compute, insists=bool(net))

    def _plugin_for(self, net: str) -> Finding:
        fact = library_fact(self.context, "plugin")
        plugin = fact.get()
        if plugin and not plugin["fault"] and not plugin["is_unchosen"]:
            return passed(f"{net} is left to the plugin {plugin['name']}", subject=_NET)
        cause = fact.reason or plugin["fault"] or f"NCCL_NET_PLUGIN does not choose {plugin['name']}"
        message = f"{net} is no network of {self.title}'s own, and {cause}, so it cannot start"
        return failed(message, subject=_NET, observed=net, fix=f"Install the plugin that gives it, or unset {_NET}.")

    def _adapters(self, compute: Sequence[Port], insists: bool) -> Iterator[Finding]:
        present = all_ports(self.context)
        chosen, wanted = chosen_ports(present, self.values), self.values.get(ADAPTERS, "")
        fix = f"Set {ADAPTERS}=={names(compute).replace(' ', '')}" if compute else f"Unset {ADAPTERS}."
        active = names(port for port in present if port.is_active) or "none"
        if not chosen and insists:
            message = f"it demands RDMA, and {self.title} gets no adapter (active: {active}), so it cannot start"
            yield failed(message, subject=_NET, observed=self.values[_NET], fix=fix if compute else f"Unset {_NET}.")
        elif not chosen and (compute or (wanted and present and not wanted.startswith("^"))):
            message = (
                f"{wanted} leaves no active adapter (active: {active}), so {self.title} silently falls back to TCP"
            )
            yield self.concern(message, fix, ADAPTERS)
        elif not chosen:
            yield passed(f"there is no active RDMA adapter, so {self.title} uses TCP between hosts")
        else:
            problems = [*self._selection(wanted, chosen, compute, fix), *self._gids(chosen, compute)]
            yield from problems or [self._given(chosen, compute)]

    def _given(self, chosen: Sequence[Port], compute: Sequence[Port]) -> Finding:
        """A container sees every adapter in sysfs, and the library only those whose device nodes it has."""
        if given := [port for port in chosen if may_open(port, self.context)]:
            return passed(f"{self.title} gets {names(given)}{self._gid_note(given)}")
        message = f"this process can open none of {names(chosen)}, so {self.title} uses TCP between hosts"
        if others := [port for port in compute if may_open(port, self.context)]:
            return self.concern(message, f"Set {ADAPTERS}=={names(others).replace(' ', '')}", ADAPTERS)
        return skipped(message)  # network.verbs reports it

    def _selection(self, wanted: str, chosen: Sequence[Port], compute: Sequence[Port], fix: str) -> Iterator[Finding]:
        listed = NameList.parse(wanted, MAX_ADAPTERS)
        present = all_ports(self.context)
        unmatched = [
            str(entry)
            for entry in listed.entries
            if not listed.excludes and not any(listed.matches(entry, port.device, port.number) for port in present)
        ]
        extra = _overreach(listed, [port.device for port in (present if listed.excludes else chosen)])
        faults = [f"{', '.join(unmatched)} names no adapter here"] if unmatched else []
        if listed.excludes:
            extra = [name for name in extra if any(port.device == name for port in compute)]
        if extra:
            faults.append(f"a prefix also {'leaves out' if listed.excludes else 'takes'} {', '.join(extra)}")
        layers = sorted({LAYER_TITLES[port.link_layer] for port in chosen})
        if faults:
            yield self.concern(f"{' and '.join(faults)}, so {self.title} gets {names(chosen)}", fix, ADAPTERS)
        elif compute and not any(stands_for(port, compute) for port in chosen):
            yield self.concern(f"{self.title} gets {names(chosen)}, and no compute adapter", fix, ADAPTERS)
        elif len(layers) > 1 and self.spans_hosts:
            # It prefers the nearest and fastest, so this harms only some jobs.
            message = f"{self.title} gets {names(chosen)}, and cannot connect {' to '.join(layers)}"
            yield warned(message, subject=ADAPTERS, fix=fix)

    def _gids(self, chosen: Sequence[Port], compute: Sequence[Port]) -> Iterator[Finding]:
        is_set = number(self.values.get(_GID_INDEX), -1) >= 0
        # One setting spoils every port alike, so they are named together.
        spoilt: dict[tuple[int, str, str], list[Port]] = {}
        for port in chosen:
            gids = self._table(port)
            if gids is None or (port not in compute and (compute or not is_set)):
                continue
            index, best = chosen_gid(gids, self.values), chosen_gid(gids, {})
            gid = next((each for each in gids if each["index"] == index), None)
            has_better = any(each["index"] == best != index and not each["link_local"] for each in gids)
            fix = f"Unset {_GID_INDEX}, or set it to {best}." if has_better else "Give its interface an IP address."
            if gid is None:
                spoilt.setdefault((index, "empty", fix), []).append(port)
            elif gid["link_local"] or gid["version"] == 1:
                spoilt.setdefault((index, "link-local" if gid["link_local"] else "RoCE v1", fix), []).append(port)
        for (index, kind, fix), ports in spoilt.items():
            message = f"GID {index} of {names(ports)} is {kind}"
            if kind == "empty":
                yield self.concern(f"{message}, so connections fail", fix, _GID_INDEX, str(index))
            else:
                yield warned(f"{message}, which crosses no router", fix=fix, subject=_GID_INDEX, observed=str(index))

    def _gid_note(self, chosen: Sequence[Port]) -> str:
        tables = filter(None, map(self._table, chosen))
        indexes = sorted({chosen_gid(gids, self.values) for gids in tables})
        return f", with GID {' and '.join(map(str, indexes))}" if indexes else ""

    def _table(self, port: Port) -> "list[Gid] | None":
        if port.link_layer != "roce":
            return None
        fact = self.context.facts[f"network.gids.{port.key}.{port.number}"]
        table: list[Gid] | None = None if fact.state == "unavailable" else fact.value
        return table


def _overreach(listed: NameList, present: Sequence[str]) -> list[str]:
    """Names that an entry which ends in a number takes by running on into more digits, as mlx5_1 takes mlx5_10."""
    written = {entry.name for entry in listed.entries}
    whole = tuple(name for name in written if name[-1].isdigit() and not listed.exact)
    return [
        name
        for name in dict.fromkeys(present)
        if name not in written and any(name.startswith(start) and name[len(start)].isdigit() for start in whole)
    ]
