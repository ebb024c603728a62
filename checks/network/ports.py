"""Are the compute adapters there, up, and as fast as they should be?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from conformance.api import (
    Context,
    Count,
    Finding,
    Size,
    Versions,
    counted,
    failed,
    judge_version,
    known,
    passed,
    skipped,
    warned,
)

from .adapters import LAYER_TITLES, Port, all_ports, dark_ports, fabric_ports, names
from .section import Network, if_it_matters

SOURCE = "/sys/class/infiniband"
NO_FABRIC = "there is no RDMA adapter for jobs to use"
# Gb/s that one lane carries at each GT/s, after line coding.
_LANE_GBPS = {2.5: 2, 5: 4, 8: 7.88, 16: 15.75, 32: 31.5, 64: 60.5}


def judge_ports(context: Context) -> Iterator[Finding]:
    section, ports = context.profile.section(Network), fabric_ports(context)
    active = [port for port in ports if port.is_active]
    layer = list(context.require(section.link_layer, partial(_judge_layer, context, ports)))
    if any(finding.is_problem for finding in layer):
        yield from layer
        return
    findings = list(context.qualify(section.ports, partial(_own_rules, context, ports)))
    # A port that is down has been named, and is not also reported as one too few.
    present = ports if any(finding.is_problem for finding in findings) else active
    findings += context.require(section.adapters, partial(_judge_count, present))
    for rule in (section.rate, section.firmware):
        if rule and not ports and not any(finding.is_problem for finding in findings):
            fix = "Load the adapters' driver. In a container, mount /sys."
            findings += context.qualify(rule, partial(failed, NO_FABRIC, fix=fix, source=SOURCE, missing=True))
    for port in active:
        findings += context.require(section.rate, partial(_judge_rate, port), port.label)
        findings += context.require(section.firmware, partial(_judge_firmware, port), port.label)
    yield from _summed_up(findings, active)


def _summed_up(findings: Sequence[Finding], active: Sequence[Port]) -> Iterator[Finding]:
    """The problems, or else one line in place of a pass for each port and key."""
    others = [finding for finding in findings if finding.status != "pass"]
    if len(others) == len(findings) or any(finding.status != "skip" for finding in others):
        yield from others
    elif active:
        yield from others
        rates = " and ".join(f"{rate:g}" for rate in sorted({port.gbps for port in active if port.gbps}))
        firmware = " and ".join(sorted({port.adapter["firmware"] for port in active} - {""}))
        message = counted(len(active), f"active {LAYER_TITLES[active[0].link_layer]} port")
        message += f" at {rates} Gb/s" if rates else ""
        message += f", firmware {firmware}" if firmware else ""
        yield passed(message, observed=", ".join(port.label for port in active), source=SOURCE)
    else:
        yield from findings


def _judge_layer(context: Context, ports: Sequence[Port], want: str) -> Finding:
    if ports:
        return passed(LAYER_TITLES[want])
    found = " and ".join(sorted({LAYER_TITLES[port.link_layer] for port in all_ports(context)}))
    fix = "Set the ports' link type (LINK_TYPE_P1 in mlxconfig), or correct network.link_layer."
    if not found:
        fix = "Load the adapters' driver, and look for them in lspci."
    details = {"expected": LAYER_TITLES[want], "observed": found or "no RDMA adapter", "source": SOURCE}
    return failed(f"there is no {LAYER_TITLES[want]} adapter", fix=fix, missing=not found, **details)


def _judge_count(ports: Sequence[Port], want: Count) -> Finding:
    message = counted(len(ports), "compute adapter")
    details = {"expected": str(want), "observed": ", ".join(port.label for port in ports) or "none", "source": SOURCE}
    if want.admits(str(len(ports))):
        return passed(message, **details)
    fix = "Compare these with a good host's. Look for a missing one in lspci and the kernel log, and reseat it."
    return failed(f"{message}, not {want}", fix=fix, missing=not ports, **details)


def _judge_rate(port: Port, want: Size) -> Finding:
    details = {"expected": str(want), "observed": f"{port.gbps:g} Gb/s", "source": SOURCE}
    if port.gbps >= want.amount:
        return passed(f"{port.gbps:g} Gb/s", **details)
    fix = "Reseat or replace its cable, and check the speed of its switch port."
    return failed(f"the link runs at {port.gbps:g} Gb/s, not {want}", fix=fix, **details)


def _judge_firmware(port: Port, want: Versions) -> Finding:
    fact = known(port.adapter["firmware"], SOURCE)
    return judge_version("the adapter's firmware", fact, want, fix=f"Install firmware {want}, then reset the adapter.")


def _own_rules(context: Context, ports: Sequence[Port]) -> Iterator[Finding]:
    if dark := _dark_fabric(context, ports):
        yield dark
    elif not ports:
        yield skipped(NO_FABRIC)
    section = context.profile.section(Network)
    active = [port for port in ports if port.is_active]
    for port in ports:
        if port.is_active:
            problem = _narrow_bus(port, active)
            problem = problem or (None if context.in_force(section.rate) else _slower_than_peers(port, active))
        else:
            problem = _not_active(port)
        finding = problem or passed("active")
        yield if_it_matters(finding.but(subject=port.label, source=SOURCE), section.ports, context)


def _dark_fabric(context: Context, judged: Sequence[Port]) -> Finding | None:
    """Files cannot tell a dead switch from cards that were never cabled, so this only warns."""
    section = context.profile.section(Network)
    if not section.multi_host or context.in_force(section.adapters):
        return None
    dark = dark_ports(context)
    if context.wanted(section.link_layer) not in (None, "infiniband"):
        return None
    if len({port.card for port in dark}) < max(len({port.card for port in judged}), 2):
        return None
    message = f"{len(dark)} InfiniBand ports are down, and jobs across hosts get {names(judged) or 'no RDMA'}"
    fix = f"Check their cables and their switch. If they are unused, declare network.adapters = {len(judged)}."
    return warned(message, observed=", ".join(port.label for port in dark), source=SOURCE, fix=fix)


def _not_active(port: Port) -> Finding:
    details = {"expected": "ACTIVE", "observed": f"{port.state}, {port.physical}"}
    if not port.is_down:
        fix = "Check that a subnet manager runs (sminfo), and that it admits this port."
        return failed(f"the link is up, and no subnet manager has set it up ({port.state})", fix=fix, **details)
    if port.physical == "Disabled":
        fix = "Bring the port or its interface up. If it is up, check its cable and its switch port."
        return failed("the port is down, and switched off", fix=fix, **details)
    return failed("the port is down, and finds no peer", fix="Check its cable and its switch port.", **details)


def _slower_than_peers(port: Port, peers: Sequence[Port]) -> Finding | None:
    rates = Counter(peer.gbps for peer in peers)
    usual = max(rates, key=lambda rate: (rates[rate], rate))
    return _judge_rate(port, Size(usual, f"{usual:g} Gb/s as its neighbours")) if port.gbps < usual else None


def _narrow_bus(port: Port, peers: Sequence[Port]) -> Finding | None:
    """A card in an older or narrower slot is healthy as long as the slot carries what its port does."""
    adapter = port.adapter
    if not 0 < bus_gbps(port) < port.gbps:
        return None
    is_degraded = adapter["width"] < adapter["max_width"] or adapter["speed"] < adapter["max_speed"]
    if not is_degraded and bus_gbps(port) >= max(map(bus_gbps, peers)):
        return None
    message = f"its PCIe link, {bus_text(port)}, carries {bus_gbps(port):.0f} of the port's {port.gbps:g} Gb/s"
    return failed(message, observed=bus_text(port), fix="Reseat the adapter, and check its slot and riser.")


def bus_gbps(port: Port) -> float:
    return port.adapter["width"] * _LANE_GBPS.get(port.adapter["speed"], 0)


def bus_text(port: Port) -> str:
    return f"{port.adapter['speed']:g} GT/s x{port.adapter['width']:g}"
