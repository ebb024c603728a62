"""The cards' firmware."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from conformance.api import (
    Context,
    Device,
    Fact,
    Finding,
    VersionRange,
    check,
    errored,
    failed,
    judge_version,
    known,
    passed,
    skipped,
    unavailable,
    warned,
)

from ..hardware.devices import chip_of
from ..hardware.npu_smi import Board
from ..section import AscendSection
from ..versions import is_ordered, ordering

_FIX = "Install the firmware of the driver's release, reboot."


class Firmware(NamedTuple):
    subject: str
    version: Fact
    # The card's own rating of it with this driver.
    compatibility: str | None = None


@check("driver.firmware", requires=["gpu.present"], vendor="ascend", machine=True, judges=["ascend.firmware"])
def firmware(context: Context) -> Iterator[Finding]:
    """Each card's firmware is in the range that the driver states, and in `ascend.firmware`."""
    required = context.profile.section(AscendSection).firmware
    for each in _firmwares(context):
        judge = partial(judge_version, "the firmware", each.version, fix=_FIX, ordering=ordering)
        yield from context.require(required, judge, each.subject)
        if each.version.is_known or not context.in_force(required):
            yield _judge_against_driver(context, each).but(subject=each.subject)


def traits(context: Context, device: Device) -> dict[str, Fact]:
    """What a fleet compares."""
    if context.facts["npu.chips"].is_known:
        board = context.facts[f"npu.board.{chip_of(context, device)['card']}"].map(itemgetter("firmware"))
        if board.is_known:
            return {"firmware": board}
    return {"firmware": context.facts["npu.firmware"]}


def _firmwares(context: Context) -> list[Firmware]:
    """What each card runs, or else what the installer left on the disk."""
    cards = dict.fromkeys(chip["card"] for chip in context.facts["npu.chips"].data or [])
    running = []
    for card in cards:
        fact = context.facts[f"npu.board.{card}"]
        board: Board | None = fact.data
        if board and board["firmware"]:
            running.append(Firmware(f"NPU {card}", known(board["firmware"], fact.source), board["compatibility"]))
    if running and len(running) == len(cards):
        return running
    stated = context.facts["npu.firmware"]
    if stated.is_absent:
        stated = unavailable("neither npu-smi nor a version.info states the firmware here", stated.source)
    return [*running, Firmware("", stated)]


def _judge_against_driver(context: Context, firmware: Firmware) -> Finding:
    _, version, compatibility = firmware
    found, spans = version.value, context.facts["npu.peers"].get({}).get("firmware")
    details = {"observed": found, "source": version.source}
    if spans:
        if odd := [each for each in (found, *chain(*spans)) if not is_ordered(each)]:
            return errored(f"cannot tell: the firmware version {odd[0]!r} cannot be compared", **details)
        served = VersionRange.parse(f">={low},<={high}" for low, high in spans)
        if not served.admits(found, ordering):
            return failed(
                f"firmware {found} is not one that the driver serves", expected=str(served), fix=_FIX, **details
            )
    if compatibility not in (None, "OK"):
        return warned(f"npu-smi rates firmware {found} with this driver as {compatibility}", fix=_FIX, **details)
    if spans or compatibility:
        return passed(f"firmware {found} suits the driver", **details)
    return skipped("the driver does not state which firmware it serves", **details)
