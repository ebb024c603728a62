"""GPU facts from `nvidia-smi -q -x`. Its element names change between drivers, so each known name is tried."""

from __future__ import annotations

import re
from typing import Any, Callable
from xml.etree import ElementTree

from conformance.probe import Fact, Host, State, known

from .inventory import CardFacts, Inventory, MigSlice, Refusal, bus_id
from .smi_condition import condition
from .smi_elements import NEEDS_RESET, SOURCE, as_bytes, as_flag, clock_event, combine, read

_SLOWDOWNS = {
    "hw_slowdown": "hardware slowdown",
    "hw_thermal_slowdown": "overheating",
    "hw_power_brake_slowdown": "power brake",
}
# Its exit codes for a driver that is not loaded, and for no NVML.
_NOT_LOADED = (9, 12)
_LINK = "pci/pci_gpu_link_info"
# Newer drivers print this line, leave that GPU out, and go on with the others.
_NO_HANDLE = re.compile(r"Unable to determine the device handle for GPU(\d{1,4}): ([0-9A-Fa-f]{4,8}:\S+): (.{0,100})")
# A process's name is printed as it is, and can be any bytes.
_PROCESS_NAME = re.compile(r"(?<=<process_name>).{0,4096}?(?=</process_name>)", re.S)
_NOT_XML = re.compile(r"[\x00-\x1f<>\ufffe\uffff]|&(?!(?:amp|lt|gt|quot|apos);)")


def inventory(host: Host) -> Inventory | None:
    """None where there is no nvidia-smi. If it hangs, `Undetermined` ends the collector."""
    reply = host.run(["nvidia-smi", "-q", "-x"], 20).get() if host.live else None
    if reply is None:
        return None
    if "<nvidia_smi_log" not in reply["stdout"]:
        said = (reply["stdout"] + reply["stderr"]).strip().partition("\n")[0][:200]
        raise Refusal(f"nvidia-smi ends with exit code {reply['exit']}: {said}", reply["exit"] in _NOT_LOADED)
    output = reply["stdout"] + reply["stderr"]
    found = parse(output)
    _add_what_the_xml_lacks(host, found.cards)
    _add_lost_cards(output, found.cards)
    return found


def parse(output: str) -> Inventory:
    output = _PROCESS_NAME.sub(lambda name: _NOT_XML.sub("?", name[0]), output)
    # Warnings can come before and after the document.
    start, end = output.find("<nvidia_smi_log"), output.rfind("</nvidia_smi_log>")
    try:
        log = ElementTree.fromstring(output[start:end] + "</nvidia_smi_log>" if end > start else "")
    except ElementTree.ParseError:
        raise ValueError("nvidia-smi printed XML that is cut short or damaged") from None
    driver = read(log, ["kmd_version", "driver_version"], lambda text: re.findall(r"\d+(?:\.\d+)+", text)[0])
    cards = [_card(gpu) for gpu in log.findall("gpu")]
    corrupt = {bus_id(address) for address in re.findall(r"infoROM is corrupted at gpu ([0-9A-Fa-f]+:\S+)", output)}
    for card in cards:
        if card["bus_id"].data in corrupt:
            card["inforom_corrupt"] = known(True, SOURCE)
    return Inventory(driver, cards, SOURCE)


def _card(gpu: ElementTree.Element) -> CardFacts:
    def field(convert: Callable[[str], Any], *paths: str) -> Fact:
        return read(gpu, list(paths), convert)

    mig = field(as_flag, "mig_mode/current_mig")
    return {
        "name": field(str, "product_name"),
        "uuid": field(str, "uuid"),
        "bus_id": known(gpu.get("id", ""), SOURCE).map(bus_id),
        "device_id": field(lambda text: text.lower().replace("0x", "")[:4], "pci/pci_device_id"),
        "minor": field(int, "minor_number"),
        "vbios": field(str, "vbios_version"),
        "memory": field(as_bytes, "fb_memory_usage/total"),
        "lost": known(any("GPU is lost" in text for text in gpu.itertext()), SOURCE),
        "vgpu": field(lambda text: text.upper() == "VGPU", "gpu_virtualization_mode/virtualization_mode"),
        "mig": mig if gpu.findtext("mig_mode/current_mig", "N/A") != "N/A" else known(False, SOURCE),
        "slices": known(gpu, SOURCE).map(_slices),
        "ecc": field(as_flag, "ecc_mode/current_ecc"),
        "uncorrectable": _uncorrectable(gpu),
        "remap_pending": field(as_flag, "remapped_rows/remapped_row_pending"),
        "remap_failed": field(as_flag, "remapped_rows/remapped_row_failure"),
        "retirement_pending": field(as_flag, "retired_pages/pending_retirement", "retired_pages/pending_blacklist"),
        "sram_worn": field(as_flag, "ecc_errors/aggregate/sram_threshold_exceeded"),
        "slowdown": _slowdowns(gpu),
        "recovery": _recovery(gpu),
        "pcie_width": field(_lanes, f"{_LINK}/link_widths/current_link_width"),
        "pcie_max_width": field(_lanes, f"{_LINK}/link_widths/max_link_width"),
        "pcie_generation": field(int, f"{_LINK}/pcie_gen/max_link_gen"),
        "fabric": field(lambda state: _fabric(state, gpu.findtext("fabric/status", "")), "fabric/state"),
        **condition(gpu),
    }


def _lanes(text: str) -> int:
    return int(text.rstrip("x"))


def _slices(gpu: ElementTree.Element) -> list[MigSlice]:
    slices: list[MigSlice] = []
    for each in gpu.findall("mig_devices/mig_device"):
        instance = f"{each.findtext('gpu_instance_id')}/{each.findtext('compute_instance_id')}"
        memory = as_bytes(each.findtext("fb_memory_usage/total", ""))
        used = read(each, ["fb_memory_usage/used"], as_bytes).data or 0
        uuid = f"MIG-{gpu.findtext('uuid')}/{instance}"
        slices.append({"uuid": uuid, "memory": memory, "instance": instance, "used": used})
    return slices


def _uncorrectable(gpu: ElementTree.Element) -> Fact:
    names = [each.tag for each in gpu.findall("ecc_errors/volatile/*") if "uncorrectable" in each.tag]
    counts = {name: read(gpu, [f"ecc_errors/volatile/{name}"], int) for name in [*names, "double_bit/total"]}
    return combine(counts, lambda values: sum(values.values()), "ECC error counts")


def _slowdowns(gpu: ElementTree.Element) -> Fact:
    flags = {reason: clock_event(gpu, name) for name, reason in _SLOWDOWNS.items()}
    return combine(flags, lambda values: ", ".join(filter(values.get, values)), "clock events")


def _recovery(gpu: ElementTree.Element) -> Fact:
    action = read(gpu, ["gpu_recovery_action"], lambda text: "" if text == "None" else text)
    older = read(gpu, ["gpu_reset_status/reset_required"], lambda text: "Reset" if as_flag(text) else "")
    if not action.data and any(NEEDS_RESET in text for text in gpu.itertext()):
        return known("Reset", SOURCE)
    return older if action.state is State.UNAVAILABLE else action


def _fabric(state: str, status: str) -> str:
    if state != "Completed":
        return state
    return "ready" if status.strip() == "Success" else status.strip() or "no status"


def _add_what_the_xml_lacks(host: Host, cards: list[CardFacts]) -> None:
    def output(*arguments: str) -> str:
        reply = host.run(["nvidia-smi", *arguments]).data
        return str(reply["stdout"]) if reply and not reply["exit"] else ""

    capabilities = re.findall(r"^(\d+)\.(\d)$", output("--query-gpu=compute_cap", "--format=csv,noheader"), re.M)
    if len(capabilities) == len(cards):
        for card, (major, minor) in zip(cards, capabilities):
            card["arch"] = known(int(major + minor), "nvidia-smi --query-gpu=compute_cap")
    for card, block in _per_gpu(cards, output("nvlink", "-s")):
        if re.search(r"Link \d+:|inActive", block):
            card["links"] = known(len(re.findall(r"Link \d+: [\d.]+ GB/s", block)), "nvidia-smi nvlink -s")
        speeds = re.findall(r"Link \d+: (\d+(?:\.\d+)?) GB/s", block)
        if speeds:
            card["link_speed"] = known(round(min(map(float, speeds)) * 1000), "nvidia-smi nvlink -s")
    if any("link_speed" in card for card in cards):
        for card, block in _per_gpu(cards, output("nvlink", "-e")):
            counts = re.findall(
                r"(?:Replay Errors|Recovery Errors|CRC Errors|Total link recovery events): (\d+)", block
            )
            if counts:
                card["link_errors"] = known(sum(map(int, counts)), "nvidia-smi nvlink -e")
    if any(card["slices"].data for card in cards):
        for card, block in _per_gpu(cards, output("-L")):
            for each, uuid in zip(card["slices"].data or (), re.findall(r"UUID: (MIG-[^)]+)", block)):
                each["uuid"] = uuid


def _add_lost_cards(output: str, cards: list[CardFacts]) -> None:
    """Each goes in at its own number, so that the GPUs after it keep theirs."""
    for number, address, error in sorted(_NO_HANDLE.findall(output), key=lambda line: int(line[0])):
        place, lost = bus_id(address), known(True, f"nvidia-smi: {error.strip()}")
        listed = next((card for card in cards if card["bus_id"].data == place), None)
        if listed:
            listed["lost"] = lost
        else:
            cards.insert(int(number), {"bus_id": known(place, SOURCE), "lost": lost})


def _per_gpu(cards: list[CardFacts], output: str) -> list[tuple[CardFacts, str]]:
    blocks = re.split(r"^GPU \d+: ", output, flags=re.M)[1:]
    return list(zip(cards, blocks)) if len(blocks) == len(cards) else []
