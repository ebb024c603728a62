"""What the chips say of their own health."""

from collections.abc import Iterator

from conformance.api import (
    Context,
    Device,
    Finding,
    State,
    Undetermined,
    check,
    counted,
    errored,
    failed,
    passed,
    warned,
)

from .devices import chip_of
from .npu_smi import Faults


@check("gpu.health", requires=["gpu.access", "driver.userspace"], vendor="ascend", machine=True)
def health(context: Context) -> Iterator[Finding]:
    """npu-smi reports each chip as OK, with no uncorrectable memory errors."""
    return context.require_each(context.profile.gpu.health, lambda device, _: _judge_health(context, device))


def _judge_health(context: Context, device: Device) -> Finding:
    chip = chip_of(context, device)
    card, status = chip["card"], chip["health"]
    details = {"expected": "OK", "observed": status, "source": context.facts["npu.chips"].source}
    if status == "OK":
        counters = context.facts[f"npu.ecc.{card}"]
        if counters.state is State.UNREADABLE:
            raise Undetermined(counters)
        errors = sum(count for name, count in (counters.data or {}).items() if name.endswith("Double Bit Error Count"))
        if errors:
            fix = f"Reset the chip when it is idle. If npu-smi info -t ecc -i {card} counts more, have it replaced."
            message = f"{counted(errors, 'uncorrectable memory error')} on its card"
            return warned(message, source=counters.source, fix=fix)
        return passed("healthy" if counters.is_known else "healthy; its ECC counters cannot be read here", **details)
    faults: Faults | None = context.facts[f"npu.faults.{card}.{chip['chip']}"].data
    message = f"its health is {status}"
    if faults and faults["codes"]:
        message += f", with {', '.join(faults['codes'])}" + "".join(f": {text}" for text in faults["details"][:1])
    fix = "Look up the codes of npu-smi info -t health in Huawei's fault list. Reboot; if they stay, have it replaced."
    if status.lower() in ("alarm", "critical"):
        return failed(message, fix=fix, **details)
    if status.lower() == "warning":
        return warned(message, fix=fix, **details)
    return errored(message, fix=fix, **details)
