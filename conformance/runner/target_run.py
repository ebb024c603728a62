"""One visit to one target: collect once, then judge it against each profile."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import TargetError
from ..facts import Facts
from ..plugins.context import Scope
from ..plugins.registry import Registry
from ..probe import errored
from ..report.model import Result, Run
from ..report.progress import Progress
from ..report.redaction import without_secrets
from ..targets.base import Advertising, Session, Target, Unreachable
from .advertised import judge_advertised
from .auto_profile import ProfileChoice
from .closing import judge_closing
from .empty import emptiness
from .entrants import Entrant, enter, fit_to_profile
from .judging import Judgement
from .left_out import left_out
from .options import Options
from .requests import checks_in_play, likely_imports, plan_collection
from .smoke import run_workloads
from .traits import traits_of


class _Case(NamedTuple):
    """The target under one profile, until its run is written."""

    judgement: Judgement
    profile: str
    reason: str | None
    # None where nothing can be run.
    session: Session | None


@dataclass(frozen=True)
class Visit:
    target: Target
    choices: Sequence[ProfileChoice]
    registry: Registry
    options: Options
    progress: Progress = field(default=lambda activity: None)
    # There are other targets to compare this one with.
    in_fleet: bool = False
    # Its places in multi-host workloads. With any, `run` gives the results so far, and `finish` must follow.
    entrants: list[Entrant] = field(default_factory=list, init=False)
    _cases: list[_Case | Run] = field(default_factory=list, init=False)
    _connection: ExitStack = field(default_factory=ExitStack, init=False)

    def __post_init__(self) -> None:
        for choice in self.choices:
            choice.require_usable_in(self.scope)

    @property
    def scope(self) -> Scope:
        return self.options.scope_of(self.target)

    def run(self) -> list[Run]:
        try:
            with ExitStack() as stack:
                session = stack.enter_context(self.target.connect())
                facts = self.collect(session)
                cases = [self._judge(choice, facts, session if self.target.live else None) for choice in self.choices]
                if not self.entrants:
                    return [self._concluded(case) for case in cases]
                runs = [case if isinstance(case, Run) else self._written(case) for case in cases]
                self._cases.extend(cases)
                self._connection.push(stack.pop_all())
                return runs
        except TargetError as error:
            return self.abandon("target.connect", error)

    def finish(self, still_answers: bool) -> list[Run]:
        """After the multi-host workloads. It closes the session that was kept for them."""
        with self._connection:
            return [self._concluded(case, still_answers) for case in self._cases]

    def abandon(self, check: str, error: TargetError) -> list[Run]:
        self.entrants.clear()
        return [self._unjudged(choice, check, error) for choice in self.choices]

    def collect(self, session: Session) -> Facts:
        self.progress(f"collecting from {self.target.name}")
        profiles = [profile for choice in self.choices for profile in choice.candidates]
        collectors, broken = plan_collection(self.registry, profiles, self.scope)
        options, in_play = self.options, checks_in_play(self.registry, self.options)
        collectors = [
            (each, request) for each, request in collectors if not each.only_for or in_play & {*each.only_for}
        ]
        runs_workloads = self.target.live and self.scope == "host" and options.smoke
        imports = likely_imports(self.registry, profiles, options) if runs_workloads else None
        return session.collect(options.order(collectors, imports)).updated(broken)

    def _judge(self, choice: ProfileChoice, facts: Facts, session: Session | None) -> _Case | Run:
        try:
            loaded, reason = choice.decide(facts)
        except TargetError as error:
            return self._unjudged(choice, "profile.auto", error)
        context = self.registry.context(loaded.profile, facts, self.scope)
        judgement = Judgement(context, self.registry, self.options, loaded)
        judgement.judge_checks()
        if loaded.driver:
            from .named_drivers import judge_bounds

            judge_bounds(judgement, self.options)
        judge_advertised(self.target, judgement, self.options)
        fit_to_profile(judgement)
        if waiting := run_workloads(judgement, session, self.options, self.progress):
            self.entrants.extend(enter(self.target.name, waiting, judgement, session, self.in_fleet))
        return _Case(judgement, loaded.name, reason, session)

    def _concluded(self, case: _Case | Run, still_answers: bool = True) -> Run:
        """After the last workload."""
        if isinstance(case, Run):
            return case
        judge_closing(case.judgement, case.session if still_answers else None, self.options)
        return self._written(case)

    def _written(self, case: _Case) -> Run:
        judgement, context = case.judgement, case.judgement.context
        results = [*self._plugin_problems(), *map(without_secrets, judgement.results())]
        results += emptiness(judgement, results, self.options)
        python = context.facts["python.executable"].data if context.profile.has("python") else None
        # A multi-host workload has compared the hosts itself.
        shared = {entrant.workload.id for entrant in self.entrants}
        own = [result for result in results if result.check not in shared]
        has_rates = any(result.finding.metrics for result in own)
        traits = traits_of(context, own, self.registry.plugins.values()) if self.in_fleet or has_rates else ()
        return Run(
            self.target.name,
            case.profile,
            results,
            case.reason,
            python,
            self.options.strict,
            traits=traits,
            driver=judgement.loaded.driver,
            left_out=left_out(judgement, self.options, results),
            taken=context.facts.taken,
        )

    def _unjudged(self, choice: ProfileChoice, check: str, error: TargetError) -> Run:
        finding = errored(str(error))
        if isinstance(error, Unreachable):
            finding = finding.but(fix=error.fix, cause=error.cause)
        results = [*self._plugin_problems(), without_secrets(Result(check, finding)), *self._known_unvisited(choice)]
        driver = choice.named.driver if choice.named else None
        return Run(self.target.name, choice.spec.text, results, was_judged=False, driver=driver)

    def _known_unvisited(self, choice: ProfileChoice) -> list[Result]:
        """A node that has lost a GPU is often busy with the rest."""
        if choice.is_auto or not isinstance(self.target, Advertising):
            return []
        loaded, _ = choice.decide(Facts({}))
        context = self.registry.context(loaded.profile, Facts({}), self.scope)
        judgement = Judgement(context, self.registry, self.options, loaded)
        judge_advertised(self.target, judgement, self.options)
        return judgement.results()

    def _plugin_problems(self) -> list[Result]:
        return [Result("plugin.load", problem) for problem in self.registry.problems]
