"""The checks that wait for the workloads, and compare facts from before and after them."""

from dataclasses import replace

from ..errors import TargetError
from ..facts import Facts
from ..probe import unreadable
from ..targets.base import Session
from .judging import Judgement
from .options import Options
from .requests import plan_collection


def judge_closing(judgement: Judgement, session: Session | None, options: Options) -> None:
    """Call it after the last workload. `session` is None where nothing can be run."""
    if session and judgement.has_run_workloads():
        judgement.context = replace(judgement.context, later=_collect_again(judgement, session, options))
    judgement.judge_closing_checks()


def _collect_again(judgement: Judgement, session: Session, options: Options) -> Facts | None:
    context = judgement.context
    planned, _ = plan_collection(judgement.registry, [context.profile], context.scope)
    # One that found nothing the first time has nothing to compare.
    heard = {name.partition(".")[0] for name in context.facts}
    again = [(collector, request) for collector, request in planned if collector.again and collector.name in heard]
    if not again:
        return None
    try:
        return session.collect(options.order(again))
    except TargetError as error:
        return Facts({collector.name: unreadable(str(error), collector.module) for collector, _ in again})
