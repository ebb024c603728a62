"""Is there a GPU, and may this process use it?"""

from collections import Counter
from collections.abc import Iterator

from conformance.api import (
    DEVICES_SEEN,
    Context,
    Device,
    Facts,
    Finding,
    check,
    errored,
    failed,
    judge_on_off,
    numeric,
    passed,
    skipped,
)

from .cards import card_of, cards, visibility
from .from_proc import GPUS
from .models import MODULE_FIXES, MODULE_KINDS, find_model, is_gpu, needs_open_module

_INTO_CONTAINER = "Start the container with the GPU: docker run --gpus all, or an nvidia.com/gpu limit in Kubernetes."


@check("gpu.present", vendor="nvidia", machine=True)
def present(context: Context) -> Iterator[Finding]:
    """The driver shows at least one GPU, and has lost none."""
    facts = context.facts
    if "nvidia" in facts:
        fix = "Look for NVRM lines in the kernel log. A driver that hangs or crashes usually needs a reboot."
        yield errored(f"the driver does not answer: {facts['nvidia'].reason}", source="NVML", fix=fix)
        return
    shown = cards(facts)
    if not shown:
        yield _why_there_is_none(facts)
        return
    ours = {device.key for device in context.all_devices}
    lost = [card for card in shown if card.fact("lost").value and (card.key in ours or not ours)]
    for card in lost:
        fix = "Reboot the host. If it happens again, check power and cooling, and have the card reseated or replaced."
        message = "the driver has lost it: it fell off the bus or stopped answering"
        yield failed(
            message, subject=card.label, observed=card.fact("bus_id").data, source=card.fact("lost").source, fix=fix
        )
    if not lost:
        names = Counter(card.fact("name").data or "NVIDIA GPU" for card in shown)
        found = ", ".join(f"{number} x {name}" for name, number in names.items())
        yield passed(found, observed=found, source=facts["nvidia.count"].source)


@check("gpu.visible", requires=["gpu.present"], vendor="nvidia", machine=True)
def visible(context: Context) -> Iterator[Finding]:
    """CUDA_VISIBLE_DEVICES leaves this process at least one GPU."""
    if context.profile.gpu.whole_node:
        yield skipped("the whole node is judged, whatever CUDA_VISIBLE_DEVICES says")
        return
    variable = context.facts["nvidia_host.CUDA_VISIBLE_DEVICES"]
    devices, complaint = visibility(context.facts)
    details = {"observed": variable.get(), "source": variable.source}
    if variable.is_absent:
        yield passed("CUDA_VISIBLE_DEVICES is not set, so every GPU is visible", **details)
    elif devices:
        message = f"CUDA_VISIBLE_DEVICES leaves {', '.join(device.label for device in devices)}"
        yield passed(f"{message}; the list ends early, since {complaint}" if complaint else message, **details)
    else:
        cause = complaint or ("it is set and empty" if not variable.value else "it starts with an empty entry")
        example = ",".join(map(str, range(len(cards(context.facts)))))
        fix = f"Unset it, or list each GPU once: CUDA_VISIBLE_DEVICES={example}"
        yield failed(f"CUDA_VISIBLE_DEVICES hides every GPU: {cause}", expected="at least one GPU", fix=fix, **details)


@check("gpu.access", requires=DEVICES_SEEN, excused_by=["driver.userspace"], vendor="nvidia", machine=True)
def access(context: Context) -> Iterator[Finding]:
    """This user may open the device nodes, and the driver answers."""
    facts = context.facts
    makes_nodes, nodes = facts["nvidia_host.makes_nodes"].value, facts["nvidia_host.nodes"].value
    refusal = facts["nvidia.refusal"].get()
    if not nodes and facts["nvidia.count"].source != GPUS:
        yield skipped("this driver works without /dev/nvidia* nodes")
        return
    minors = [card_of(context, device).reported("minor") for device in context.devices]
    needed = ["/dev/nvidiactl", "/dev/nvidia-uvm", *(f"/dev/nvidia{minor}" for minor in minors if minor is not None)]
    denied = [path for path in dict.fromkeys(needed) if nodes.get(path) is False]
    lacking = [path for path in dict.fromkeys(needed) if path not in nodes and not makes_nodes]
    contained = facts["nvidia_host.container"].value
    if denied:
        fix = "Add this user to the group that owns them, or load the driver with NVreg_DeviceFileMode=0666."
        if contained:
            fix = "Restart the container: a systemd reload can revoke its devices. CDI injection prevents that."
        yield failed(f"this process may not open {', '.join(denied)}", source="/dev", fix=fix)
    elif lacking:
        fix = _INTO_CONTAINER if contained else "As root, run nvidia-modprobe -u -c 0, and have that done at boot."
        yield failed(f"there is no {', '.join(lacking)}", source="/dev", fix=fix)
    elif refusal:
        fix = "Reboot if the driver was upgraded. Otherwise look for NVRM lines in the kernel log."
        yield errored(refusal, source="the driver", fix=fix)
    else:
        yield passed("this process may open the device nodes", source="/dev")


@check("gpu.mig", requires=DEVICES_SEEN, vendor="nvidia", machine=True)
def mig(context: Context) -> Iterator[Finding]:
    """MIG is on or off as `gpu.mig` says, and a GPU with it on has a slice to run on."""

    def judge(device: Device, want: bool) -> Finding:
        fix = f"Drain the GPU and, as root, run nvidia-smi -i N -mig {int(want)}."
        return judge_on_off("MIG", card_of(context, device).fact("mig"), want, fix=fix)

    declared = {finding.subject: finding for finding in context.require_each(context.profile.gpu.mig, judge)}
    if not context.devices:
        yield from declared.values()
    for device in context.devices:
        card, finding = card_of(context, device), declared.get(device.label)
        if card.reported("mig") and not card.fact("slices").value and not (finding and finding.is_problem):
            fix = "Create slices with nvidia-smi mig -cgi PROFILE -C, or turn MIG off with nvidia-smi -mig 0."
            finding = failed("MIG is on and there is no slice, so CUDA sees no device", subject=device.label, fix=fix)
        if finding:
            yield finding


def _why_there_is_none(facts: Facts) -> Finding:
    on_bus = [device for device in facts["machine.pci"].data or () if is_gpu(device)]
    owners = {device["driver"] for device in on_bus} - {"", "nvidia"}
    loaded = facts["nvidia_host.module"].is_known
    if not on_bus and not loaded:
        cause, fix = (
            "there is no NVIDIA GPU on this machine",
            "Run this on a GPU machine. In an image build, pass --scope image.",
        )
    elif owners & {"nouveau", "nova_core", "NovaCore"}:
        cause = f"{min(owners)} holds the GPU, so NVIDIA's driver cannot"
        fix = f"Blacklist {min(owners)} in /etc/modprobe.d, rebuild the initramfs, reboot."
    elif owners:
        cause, fix = (
            f"the GPU is bound to {min(owners)}",
            "Run this in the virtual machine that has it, or bind it to nvidia.",
        )
    elif loaded and (misfit := _misfit(facts, [device["device"] for device in on_bus])):
        cause, fix = misfit
    elif loaded and facts["nvidia_host.container"].data:
        cause, fix = "the host has the driver, but this container was given no GPU", _INTO_CONTAINER
    elif loaded:
        cause = "the driver is loaded and shows this process no GPU"
        fix = "In a job, ask the scheduler for one. Otherwise look for NVRM lines in the kernel log, then reboot."
    elif facts["nvidia_host.secure_boot"].data:
        cause = "the GPU's driver is not loaded, and Secure Boot is on, which refuses an unsigned module"
        fix = "Install a signed driver, or enrol the module's key with mokutil --import, and reboot."
    else:
        cause = "there is an NVIDIA GPU on the PCI bus, but its driver is not loaded"
        fix = "Install the driver for the running kernel (see dkms status), then run modprobe nvidia."
    observed = facts["nvidia.refusal"].data or "none"
    return failed(
        cause, expected="an NVIDIA GPU", observed=observed, source="NVML, nvidia-smi, /proc and /sys", fix=fix
    )


def _misfit(facts: Facts, device_ids: list[str]) -> tuple[str, str] | None:
    """Why the loaded module cannot drive a GPU on the bus, and the fix."""
    version, is_open = facts["nvidia_host.module"].value, facts["nvidia_host.open_module"].data
    for model in filter(None, (find_model(None, each) for each in device_ids)):
        if model.driver and numeric(version) < numeric(model.driver):
            return f"driver {version} does not know the {model.words}", f"Install driver {model.driver} or later."
        need = needs_open_module(model)
        if need is not None and is_open not in (None, need):
            cause = f"the {model.words} needs the {MODULE_KINDS[need]} kernel module, and the other kind is loaded"
            return cause, MODULE_FIXES[need]
    return None
