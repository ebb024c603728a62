"""The running kernel. Only the parameters that a profile names leave the target."""

from __future__ import annotations

import os
import re
import struct
from functools import partial
from typing import Callable

from conformance.probe import PCI_DEVICES, Collected, Fact, Host, Request, from_os_error, known, safe_value, unavailable

from .cmdline import parameter_values
from .collect_machine import accelerators

_EXTENDED_CAPABILITIES = 0x100
_ACS_CAPABILITY = 0x0D
# Source validation, request redirect and completion redirect.
_ACS_REDIRECTS = 0b1101


def collect(host: Host, request: Request) -> Collected:
    yield "release", _release(host)
    cmdline = host.read("/proc/cmdline")
    if cmdline.is_absent:
        cmdline = unavailable("there is no /proc/cmdline", cmdline.source)
    for name in request["cmdline"]:
        yield f"cmdline.{name}", cmdline.map(partial(_parameter, name))
    listed = host.read("/proc/modules")
    for name in request["modules"]:
        yield f"module.{name}", _module(host, listed, name.replace("-", "_"))
    for name in request["sysctl"]:
        setting = host.read(_sysctl_path(name))
        if setting.is_absent and not host.is_dir("/proc/sys"):
            setting = unavailable("there is no /proc/sys", setting.source)
        yield f"sysctl.{name}", setting.map(partial(safe_value, name)).map(lambda text: " ".join(text.split()))
    yield "acs", _redirecting_ports(host, _switch_ports)
    yield "acs_root_ports", _redirecting_ports(host, _translated_root_port)


def _release(host: Host) -> Fact:
    if host.live:
        return known(os.uname().release, "uname")
    release = host.read("/proc/sys/kernel/osrelease")
    if release.is_absent:
        release = host.read("/proc/version").map(lambda text: text.split()[2])
    return unavailable("there is no /proc/sys/kernel/osrelease", release.source) if release.is_absent else release


def _parameter(name: str, cmdline: str) -> list[str] | None:
    return [safe_value(name, value) for value in parameter_values(cmdline, name)] or None


def _sysctl_path(name: str) -> str:
    """As sysctl reads a name: where dots separate its parts, a slash stands for a dot, as in a VLAN's eth0/100."""
    is_dotted = "." in name.partition("/")[0]
    return "/proc/sys/" + (name.translate(str.maketrans("./", "/.")) if is_dotted else name)


def _module(host: Host, listed: Fact, name: str) -> Fact:
    if host.is_dir(f"/sys/module/{name}"):  # also there for a module that is built in
        return known(True, f"/sys/module/{name}")
    if listed.is_absent:
        if host.list("/sys/module").data:
            return known(False, "/sys/module")
        return unavailable("this kernel lists no modules", listed.source)
    return listed.map(lambda text: bool(re.search(rf"^{re.escape(name)}( |$)", text, re.M)))


def _ports_above(host: Host, address: str) -> list[str]:
    """The root port comes first."""
    return re.findall(r"/([0-9a-f]{4,}:\w\w:\w\w\.\d)(?=/)", host.resolve(f"{PCI_DEVICES}/{address}"))


def _switch_ports(host: Host, address: str) -> list[str]:
    return _ports_above(host, address)[1:]


def _translated_root_port(host: Host, address: str) -> list[str]:
    """On a root port ACS does harm only where the IOMMU translates the addresses that it is sent."""
    domain = host.read(f"{PCI_DEVICES}/{address}/iommu_group/type").data or ""
    return _ports_above(host, address)[:1] if domain.startswith("DMA") else []


def _redirecting_ports(host: Host, ports_of: Callable[[Host, str], list[str]]) -> Fact:
    """By accelerator, those of these ports that send peer traffic up to the processor."""
    devices = accelerators(host)
    if not devices.is_known:
        return unavailable("the PCI bus is not visible here", PCI_DEVICES)
    redirecting: dict[str, list[str]] = {}
    for device in devices.value:
        redirecting[device["address"]] = []
        for port in ports_of(host, device["address"]):
            path = f"{PCI_DEVICES}/{port}/config"
            try:
                with host.open(path) as file:
                    config = file.read(4096)
            except OSError as error:
                return from_os_error(error, path)
            if len(config) < _EXTENDED_CAPABILITIES:
                return unavailable("reading the PCIe ports' settings needs root", path)
            if _acs_control(config) & _ACS_REDIRECTS:
                redirecting[device["address"]].append(port)
    return known(redirecting, f"{PCI_DEVICES}/*/config")


def _acs_control(config: bytes) -> int:
    offset, seen = _EXTENDED_CAPABILITIES, set()
    while _EXTENDED_CAPABILITIES <= offset <= len(config) - 8 and offset not in seen:
        seen.add(offset)
        header, _, control = struct.unpack_from("<IHH", config, offset)
        if header & 0xFFFF == _ACS_CAPABILITY:
            return int(control)
        offset = header >> 20
    return 0
