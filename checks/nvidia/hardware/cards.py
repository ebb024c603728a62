"""From facts to cards, and to the devices that a process would be given."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from conformance.api import Context, Device, Fact, Facts, State, known, numeric

from .models import NvidiaModel, find_model

if TYPE_CHECKING:
    from .inventory import MigSlice


class Card(NamedTuple):
    facts: Facts
    key: str

    @property
    def label(self) -> str:
        return f"GPU {self.key.rpartition('.')[2]}"

    @property
    def model(self) -> NvidiaModel | None:
        return find_model(self.fact("name").data, self.fact("device_id").data)

    @property
    def in_rack(self) -> bool:
        """Its NVSwitches lie outside the machine."""
        return bool(self.model and self.model.rack)

    @property
    def uses_pcie(self) -> bool:
        """A GPU that shares a package with its processor talks to it over NVLink-C2C, and shows a token PCIe link."""
        return not (self.model and self.model.coherent)

    def fact(self, field: str) -> Fact:
        return self.facts[f"{self.key}.{field}"]

    def reported(self, field: str) -> Any:
        """None for what this card or driver does not report. What should have been readable still raises."""
        fact = self.fact(field)
        return None if fact.state is State.UNAVAILABLE else fact.value

    def if_recorded(self, field: str) -> Any:
        """`reported` for a field that is newer than its check, and that older snapshots do not hold."""
        return self.fact(field).reported()

    def peers(self) -> list["Card"]:
        """The machine's other cards of this model."""
        name = self.fact("name").data
        return [card for card in cards(self.facts) if card.key != self.key and card.fact("name").data == name]

    def of_peers(self, field: str) -> list[Any]:
        return [peer.fact(field).data for peer in self.peers() if peer.fact(field).is_known]


class Visibility(NamedTuple):
    devices: list[Device]
    # Why CUDA stopped reading the variable early.
    complaint: str = ""


def cards(facts: Facts) -> list[Card]:
    return [Card(facts, f"nvidia.gpu.{index}") for index in range(facts["nvidia.count"].value)]


def driver_refuses(facts: Facts) -> bool:
    """A driver is there and would not answer, which is more than NVIDIA's libraries on a machine with no GPU."""
    refusal, not_loaded = facts["nvidia.refusal"].data, facts["nvidia.not_loaded"]
    if not refusal:
        return False
    if not_loaded.is_unrecorded:  # a snapshot from release 0.1.0 holds the code only within the text
        return not re.search(r"\(9\)$|exit code (9|12):", refusal)
    return not not_loaded.data


def card_fact(field: str, context: Context, device: Device) -> Fact:
    return card_of(context, device).fact(field)


def card_of(context: Context, device: Device) -> Card:
    return Card(context.facts, device.key)


def devices(context: Context) -> list[Device]:
    if context.profile.gpu.whole_node:
        return [device for card in cards(context.facts) for device in devices_on(card)]
    return visibility(context.facts).devices


def one_at_a_time(context: Context) -> str | None:
    """Source: the device names page of NVIDIA's MIG guide."""
    has_slice = any(slice_of(context, device) for device in context.all_devices)
    if has_slice and numeric(context.facts["nvidia.driver"].value)[0] < 570:
        return "before driver 570, a process sees one MIG slice and no GPU beside it"
    return None


def slice_of(context: Context, device: Device) -> "MigSlice | None":
    slices = card_of(context, device).fact("slices").data if device.partitioned else None
    return next((each for each in slices or () if _pin(each["uuid"]) == device.pin), None)


def devices_on(card: Card) -> Iterator[Device]:
    """The card's MIG slices, or the card itself."""
    arch, name = card.fact("arch"), card.fact("name")
    if card.model and arch.state is State.UNAVAILABLE:
        arch = known(card.model.arch, "the GPU table")
    if card.model and name.state is State.UNAVAILABLE:
        name = known(f"NVIDIA {card.model.words}", "the PCI device id")
    elif card.model and name.is_known and find_model(name.value) is None:  # a vGPU type, or a board's part number
        name = known(f"{name.value} ({card.model.words})", f"{name.source} and the PCI device id")
    whole = Device(
        card.label,
        name,
        card.fact("memory"),
        arch.map(lambda number: f"sm_{number}"),
        _pin(card.fact("uuid").data or card.key.rpartition(".")[2]),
        card.key,
        card.fact("bus_id").data or "",
        bool(card.fact("vgpu").data or card.fact("mig").data),
    )
    slices: list[MigSlice] = []
    if not card.fact("lost").data and card.fact("mig").data is not False:
        slices = card.reported("slices") or []
    for number, each in enumerate(slices):
        memory = known(each["memory"], card.fact("slices").source)
        yield whole._replace(label=f"{card.label} MIG {number}", memory=memory, pin=_pin(each["uuid"]))
    if not slices:
        yield whole


def visibility(facts: Facts) -> Visibility:
    """CUDA_VISIBLE_DEVICES as the driver reads it: the list ends at the first bad entry, and a repeat voids it."""
    present = cards(facts)
    variable = facts["nvidia_host.CUDA_VISIBLE_DEVICES"].get()
    if variable is None:
        return Visibility([device for card in present for device in devices_on(card)])
    # A lost card tells nothing of its speed, and ranking it last would give its number to a neighbour.
    comparable = not any(card.fact("lost").data for card in present)
    if facts["nvidia_host.CUDA_DEVICE_ORDER"].get() != "PCI_BUS_ID" and comparable:
        # CUDA numbers the fastest first. Among equals that is the bus order, which NVML uses.
        present.sort(key=lambda card: (-(card.fact("arch").data or 0), -((card.fact("memory").data or 0) >> 32)))
    chosen: list[Device] = []
    for entry in (entry.strip() for entry in variable.split(",")):
        device = _named_device(present, entry)
        if device is None:
            return Visibility(chosen, f"{entry} names no GPU here" if entry else "")
        if device in chosen:
            return Visibility([], f"it names {device.label} twice")
        chosen.append(device)
    return Visibility(chosen)


def _named_device(present: list[Card], entry: str) -> Device | None:
    if number := re.match(r"\+?\d{1,9}", entry):  # letters after it are ignored
        matches = [next(devices_on(card)) for card in present[int(number.group()) :][:1]]
    elif entry.startswith("GPU-"):
        matches = [next(devices_on(card)) for card in present if (card.fact("uuid").data or "").startswith(entry)]
    else:
        matches = [
            device
            for card in present
            for device, each in zip(devices_on(card), card.fact("slices").data or ())
            if (entry.startswith("MIG-") and each["uuid"].startswith(entry))
            or entry == f"MIG-{card.fact('uuid').data}/{each['instance']}"
        ]
    return matches[0] if len(matches) == 1 else None


def _pin(identifier: str) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": identifier}
