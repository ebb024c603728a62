"""The condition of each card: its error counters and its bad pages."""

from collections.abc import Iterator

from conformance.api import (
    DEVICES_SEEN,
    HUNG,
    Context,
    Device,
    Finding,
    check,
    counted,
    errored,
    failed,
    passed,
    warned,
)

from ..vendor import NAME
from .devices import card_fact


@check("gpu.health", requires=DEVICES_SEEN, vendor=NAME, machine=True)
def health(context: Context) -> Iterator[Finding]:
    """No RAS block has counted an uncorrectable error, and every bad memory page is retired."""

    def judge(device: Device, _: bool) -> Finding:
        pages, errors = card_fact(context, device, "bad_pages"), card_fact(context, device, "errors")
        bad = pages.get({})
        if bad.get("failed"):
            message = f"{counted(bad['failed'], 'bad memory page')} could not be retired"
            return failed(message, source=pages.source, fix="Drain the node, and have the card replaced.")
        blocks = {name: counts["uncorrectable"] for name, counts in errors.value.items() if counts["uncorrectable"]}
        if blocks:
            return failed(
                f"uncorrectable errors in {', '.join('memory (umc)' if name == 'umc' else name for name in blocks)}",
                expected="0",
                observed=str(sum(blocks.values())),
                source=errors.source,
                fix="Drain the node and reboot it. If they come back, have the card replaced.",
            )
        if poisoned := sum(counts.get("deferred", 0) for counts in errors.value.values()):
            message = (
                f"{counted(poisoned, 'deferred error')}: that memory is poisoned, and a job that reads it is killed"
            )
            fix = "Drain the node and reboot it, which retires those pages. If more come, have the card replaced."
            return warned(message, expected="0", observed=str(poisoned), source=errors.source, fix=fix)
        if bad.get("pending"):
            message = f"it has {counted(bad['pending'], 'bad memory page')} waiting to be retired"
            return warned(message, source=pages.source, fix="Reset the GPU or reboot when it is idle.")
        return passed("no uncorrectable errors", source=errors.source)

    smi = context.facts["amdsmi.cards"]
    # A crash is likelier pyrsmi's own, since it hard-codes the library's structures. A hang is the driver's.
    if smi.cause == HUNG and context.in_force(context.profile.gpu.health):
        yield errored("AMD SMI hangs", source=smi.source, fix="Read amdgpu's lines in the kernel log, and reboot.")
    yield from context.require_each(context.profile.gpu.health, judge)
