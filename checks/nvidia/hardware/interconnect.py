"""PCIe and NVLink."""

from collections.abc import Iterator
from functools import partial

from conformance.api import Context, Finding, Links, Pcie, State, failed, passed, skipped, stands_out, warned

from .cards import Card, card_fact, card_of
from .operation import is_busy

_RESEAT = "Reboot. If it stays so, have the card and its riser reseated, and check the slot's firmware settings."
_RELINK = "Reset the GPU, and look for Xid 74 and 144 to 150 in the kernel log. If links stay down, contact the vendor."
_SLOW_LINK_SHARE = 0.9


def _judge_widths(context: Context) -> Iterator[Finding]:
    if context.profile.gpu.pcie_width is None:
        yield from context.judge_each(lambda device: _judge_width(card_of(context, device)))
    yield from context.judge_each(lambda device: _slow_while_busy(card_of(context, device)))


def _best_of_peers(card: Card, field: str) -> int:
    return int(max([card.fact(field).data or 0, *card.of_peers(field)]))


def _judge_width(card: Card) -> Finding:
    if not card.uses_pcie:
        return skipped("this GPU reaches its processor over NVLink-C2C")
    width, widest = card.reported("pcie_width"), card.reported("pcie_max_width")
    if not width or not widest:
        return skipped("this GPU does not report its PCIe link")
    message = f"PCIe x{width}" if width >= widest else f"PCIe x{width} of x{widest}"
    details = {"observed": str(width), "source": card.fact("pcie_width").source}
    # Healthy cloud machines give a card half of its lanes.
    usual = max(widest // 2, _best_of_peers(card, "pcie_width"))
    if width >= usual:
        return passed(message, **details)
    return warned(f"the link has trained to only {message}", expected=f">={usual}", fix=_RESEAT, **details)


def _slow_while_busy(card: Card) -> Iterator[Finding]:
    """Only an idle card may slow its link down."""
    if card.uses_pcie and is_busy(card):
        now, best = card.if_recorded("pcie_current_generation"), card.reported("pcie_generation")
        if now and best and now < best:
            message = f"the GPU is busy, and its PCIe link runs at generation {now} of {best}"
            yield warned(message, source=card.fact("pcie_generation").source, fix=_RESEAT)


def _is_wired(card: Card) -> bool:
    """It is always joined to its peers. A PCIe card has as many links as it has bridges."""
    if card.model:
        return bool(card.model.links or card.model.wired)
    return card.fact("fabric").is_known or "SXM" in (card.fact("name").data or "")


def _judge_links(card: Card) -> Finding:
    if card.reported("mig"):
        return skipped("MIG turns NVLink off")
    active, best = card.reported("links"), _best_of_peers(card, "links")
    if not best and active is not None and _is_wired(card):
        return _judge_silent_board(card)
    # Where NVML gives the peers' links and none of this card's, they are down. Other sources may not have asked.
    is_unknown = active is None and not (_is_wired(card) and card.fact("links").source == "NVML")
    if not best or is_unknown:
        return skipped("NVLink is not in use, or not reported")
    active = active or 0
    full = (card.model and card.model.links) or best
    details = {"observed": str(active), "source": card.fact("links").source}
    if active >= full or not _is_wired(card):
        return (_weak_links(card) or passed(f"{active} NVLinks are active")).but(**details)
    # A virtual machine with part of a board lacks the same links on every GPU.
    report = failed if active < best else warned
    return report(f"only {active} of {full} NVLinks are active", expected=str(full), fix=_RELINK, **details)


def _judge_silent_board(card: Card) -> Finding:
    """No like GPU has an active link."""
    state, switches = card.fact("fabric").data, card.facts["nvidia_host.fabric_manager"]
    if not card.peers() and not card.in_rack:
        return skipped("NVLink is not in use, or not reported")
    if state not in (None, "ready") or (switches.data and not switches.data["running"]):
        return skipped("NVLinks come up once the fabric is ready")
    details = {"observed": "0", "source": card.fact("links").source}
    if state or switches.state in (State.KNOWN, State.UNAVAILABLE):
        return failed("every NVLink is down, although the NVSwitch fabric is there", fix=_RELINK, **details)
    fix = f"{_RELINK} If NVLink is off on purpose, declare gpu.links = 0."
    return warned("every NVLink is down, on GPUs that are built to be joined", fix=fix, **details)


def _weak_links(card: Card) -> Finding | None:
    speed, best = card.if_recorded("link_speed"), _best_of_peers(card, "link_speed")
    if speed and speed < _SLOW_LINK_SHARE * best:
        return warned(f"its NVLinks run at {speed / 1000:g} GB/s, and its peers' at {best / 1000:g}", fix=_RELINK)
    errors = card.if_recorded("link_errors")
    if errors and stands_out(errors, card.of_peers("link_errors")):
        return warned(f"its NVLinks have counted {errors:,} errors, far more than is usual", fix=_RELINK)
    return None


PCIE = Pcie(
    partial(card_fact, "pcie_width"),
    partial(card_fact, "pcie_generation"),
    _judge_widths,
    replays=partial(card_fact, "pcie_replays"),
    is_telling=lambda context, device: (card := card_of(context, device)).uses_pcie and not card.fact("vgpu").data,
)
LINKS = Links(
    active=partial(card_fact, "links"),
    name="active NVLinks",
    fix=_RELINK,
    own_rules=lambda context: context.judge_each(lambda device: _judge_links(card_of(context, device))),
    wear=lambda context: context.judge_each(lambda device: _weak_links(card_of(context, device)) or ()),
)
