"""NVLink between the hosts of a rack, as on GB200. Without a clique and an IMEX channel, NCCL cannot use it."""

from collections.abc import Iterator

from conformance.api import Context, Finding, failed, passed, skipped

from .cards import card_of

_CHANNELS = "/dev/nvidia-caps-imex-channels"


def judge_rack(context: Context) -> Iterator[Finding]:
    cards = {device.label: card_of(context, device) for device in context.devices}
    cards = {label: card for label, card in cards.items() if card.in_rack}
    if not cards:
        return
    if any(card.fact("fabric").data not in (None, "ready") for card in cards.values()):
        yield skipped("the NVLink fabric has not set up every GPU: see gpu.fabric", subject="clique")
        return
    domains = {label: card.fact("fabric_cluster_uuid").get() for label, card in cards.items()}
    if outside := [label for label, domain in domains.items() if domain is None]:
        message = f"no NVLink domain holds {', '.join(outside)}, so NCCL does without NVLink between hosts"
        fix = "Check the rack's NVLink switch trays and their controller, then reset the GPUs."
        yield failed(message, subject="clique", fix=fix)
        return
    cliques = sorted({f"{domains[label]}.{card.fact('fabric_clique').value}" for label, card in cards.items()})
    if len(cliques) > 1:
        fix = "Put the whole host in one NVLink partition."
        yield failed(
            f"its GPUs are in {len(cliques)} NVLink cliques", subject="clique", observed=", ".join(cliques), fix=fix
        )
    else:
        yield passed("every GPU is in one NVLink clique", subject="clique", observed=cliques[0])
    if channels := context.facts[f"network.paths.{_CHANNELS}/channel*"].value:
        yield passed("there is an IMEX channel", subject="IMEX", source=channels[0])
    else:
        message = "there is no IMEX channel, so NCCL fails to start across the rack"
        fix = "Start nvidia-imex and create channel0. In Kubernetes, claim a channel from a ComputeDomain."
        yield failed(message, subject="IMEX", source=_CHANNELS, fix=fix)
