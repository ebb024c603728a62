"""The NVSwitch fabric."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from conformance.api import (
    DEVICES_SEEN,
    Context,
    Device,
    Finding,
    Status,
    check,
    duration,
    failed,
    passed,
    skipped,
    warned,
)

from .cards import Card, card_of
from .inventory import FABRIC_FAULTS

if TYPE_CHECKING:
    from .kernel_log import XidEvent

_START = (
    "Install nvidia-fabricmanager at exactly the driver's version, then: systemctl enable --now nvidia-fabricmanager"
)
_RESET = "Drain the machine, read /var/log/fabricmanager.log, and reboot. If it recurs, contact the vendor."
_ASK_THE_RACK = "Have the rack's NVLink switch trays and this node's partition checked: its fabric is managed there."
# The fabric mends these by itself.
_PASSING = {"route_recovery", "timeout_recovery"}


@check("gpu.fabric", requires=DEVICES_SEEN, vendor="nvidia", machine=True)
def fabric(context: Context) -> Iterator[Finding]:
    """On an NVSwitch machine, the fabric has set up each GPU, is healthy, and has logged no fatal SXid. Until it is
    set up, CUDA fails with error 802."""

    def judge(device: Device, _: bool) -> Finding:
        card, logged = card_of(context, device), _fatal_switch_error(context)
        if logged and logged.status is Status.FAIL:
            return logged
        setup = _judge_setup(card)
        if setup.is_problem:
            return setup
        return _ill_health(card) or logged or setup

    return context.require_each(context.profile.gpu.fabric, judge)


def _judge_setup(card: Card) -> Finding:
    manager = card.facts["nvidia_host.fabric_manager"]
    state, source = card.reported("fabric"), card.fact("fabric").source
    if state == "ready":
        return passed("the NVSwitch fabric is ready", source=source)
    if state is None and manager.is_absent:
        return skipped(manager.reason)
    if state is None and manager.value["running"]:
        return passed("Fabric Manager is running", source=manager.source)
    details = {"expected": "ready", "observed": state, "source": source if state else manager.source}
    if card.in_rack:
        return failed("the rack's NVLink fabric has not set up this GPU", fix=_ASK_THE_RACK, **details)
    installed, driver = (manager.data or {}).get("version"), card.facts["nvidia.driver"].data
    cause = "Fabric Manager has not set up this GPU" if state else "Fabric Manager is not running"
    if installed and installed != driver:
        cause += f": it is {installed}, and the driver is {driver}"
    return failed(cause, fix=_START, **details)


def _ill_health(card: Card) -> Finding | None:
    faults: list[str] | None = card.if_recorded("fabric_faults")
    if not faults:
        return None
    report = warned if set(faults) <= _PASSING else failed
    message = f"the NVLink fabric reports that {' and '.join(FABRIC_FAULTS.get(fault, fault) for fault in faults)}"
    return report(message, source=card.fact("fabric_faults").source, fix=_ASK_THE_RACK if card.in_rack else _RESET)


def _fatal_switch_error(context: Context) -> Finding | None:
    log, window = context.facts["nvidia_host.sxids"], context.profile.gpu.xid_window
    fatal: list[XidEvent] = [event for event in log.reported() or () if not event["nonfatal"]]
    if not fatal:
        return None
    last = min(fatal, key=lambda event: event["age"])
    message = f"the NVSwitch at {last['bus']} logged the fatal SXid {last['xid']}, {duration(last['age'])} ago"
    report = failed if last["age"] <= window else warned
    return report(message, expected=f"none in {duration(window)}", source=log.source, fix=_RESET)
