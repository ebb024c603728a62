"""GPU facts from /proc and /sys, which know the cards and little about them."""

from __future__ import annotations

import re

from conformance.probe import Fact, Host, known, unavailable

from .inventory import CardFacts, Inventory

GPUS = "/proc/driver/nvidia/gpus"
# The kernel shows 63 or 255 lanes for a link that is dead or that it cannot read.
_WIDTHS = ("1", "2", "4", "8", "12", "16", "32")


def inventory(host: Host) -> Inventory:
    cards = [_card(host, address) for address in host.list(GPUS).get([])]
    return Inventory(module_version(host), [card for card in cards if card], GPUS)


def module_version(host: Host) -> Fact:
    """The version of the kernel module that is loaded."""
    version = host.read("/sys/module/nvidia/version")
    if version.is_known:
        return version
    return host.read("/proc/driver/nvidia/version").map(
        lambda text: re.findall(r" (\d+\.\d+(?:\.\d+)?)\s", text + " ")[0]
    )


def _card(host: Host, address: str) -> CardFacts | None:
    information = host.read(f"{GPUS}/{address}/information")
    lines = dict(re.findall(r"^([\w ]+):[ \t]*(.*?)[ \t]*$", information.value, re.M))
    if lines.get("GPU Excluded") == "Yes":
        return None

    def line(name: str) -> Fact:
        text = lines.get(name, "")
        if text and "??" not in text and text != "Unknown":  # before the card is first used
            return known(text, information.source)
        return unavailable(f"{information.source} does not give the {name}", information.source)

    def attribute(name: str) -> Fact:
        fact = host.read(f"/sys/bus/pci/devices/{address}/{name}")
        return fact if fact.is_known else unavailable(f"there is no {fact.source}", fact.source)

    def lanes(name: str) -> Fact:
        fact = attribute(name)
        if fact.is_known and fact.value not in _WIDTHS:
            return unavailable(f"{fact.source} holds no link width", fact.source)
        return fact.map(int)

    return {
        "name": line("Model"),
        "uuid": line("GPU UUID"),
        "vbios": line("Video BIOS"),
        "minor": line("Device Minor").map(int),
        "bus_id": known(address.lower(), GPUS),
        "device_id": attribute("device").map(lambda text: text[2:]),
        "lost": known(False, GPUS),
        "pcie_width": lanes("current_link_width"),
        "pcie_max_width": lanes("max_link_width"),
    }
