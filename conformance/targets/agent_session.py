"""A session with an agent: send it modules and orders, and turn its events into facts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..facts import Facts
from ..plugins.parts import Collector
from ..probe import Fact, redact, unreadable
from ..probe.channel import Event
from ..probe.facts import HUNG
from ..probe.importer import encode
from .base import CollectOrder
from .bundle import PROBE, Module, gather, pack

# Beyond an order's own deadline: time to start, to kill what hangs, and to say so.
GRACE_SECONDS = 5
_WORKER_GRACE_SECONDS = 15

# Sends bytes, and yields the answer's events with at most so many seconds between them.
Exchange: TypeAlias = Callable[[bytes, float], Iterator[Event]]


@dataclass
class AgentSession:
    exchange: Exchange
    # The agent runs on this very Python, so bytecode is of use to it, and compression is not.
    same_python: bool = False
    # Read this folder as the root file system, in place of the agent's own machine.
    root: str | None = None
    base_env: Mapping[str, str] = field(default_factory=dict)
    # A folder on PATH whose Python is this tool's own.
    own_bin: str | None = None
    # The agent's input stays open for as long as we want its answer.
    lifeline: bool = True
    _sent: set[str] = field(default_factory=set)

    def collect(self, order: CollectOrder) -> Facts:
        facts: dict[str, Fact] = {}
        modules: dict[str, Module] = {}
        collectors = []
        for collector, request in sorted(order.collectors, key=lambda each: not _asks_a_driver(each[0])):
            try:
                modules |= gather(
                    [collector.module, *collector.bundles, *request.get("send_modules", ())], self.same_python
                )
            except Exception as error:
                facts[collector.name] = unreadable(
                    f"the {collector.name} collector is broken: {error}", collector.module
                )
                continue
            entry = {"name": collector.name, "module": collector.module, "uses_python": collector.uses_python}
            collectors.append({**entry, "request": request})
        message = {"action": "collect", "collectors": collectors, **self._setting(order)}
        if order.head_start is not None and self.lifeline:  # an agent without one ends with this order
            modules |= gather([f"{PROBE}.worker"], self.same_python)
            message["head_start"] = list(order.head_start)
        return Facts(facts | dict(_facts_in(self._order(message, modules, order.timeout + GRACE_SECONDS))))

    def run_batch(self, batch: dict[str, Any]) -> Iterator[Event]:
        modules = gather([f"{PROBE}.worker", *(job["module"] for job in batch["jobs"])], self.same_python)
        longest = max(batch["timeout"], *(job["timeout"] for job in batch["jobs"]))
        return self._order({**batch, "action": "work"}, modules, longest + _WORKER_GRACE_SECONDS)

    def attend(self, order: dict[str, Any], module: str, patience: float) -> Iterator[Event]:
        modules = gather([f"{PROBE}.multi_host.keeper", f"{PROBE}.multi_host.resident", module], self.same_python)
        return self._order({**order, "action": "attend"}, modules, patience)

    def take_turn(self, turn: dict[str, Any], patience: float) -> Iterator[Event]:
        return self.exchange(encode(turn, not self.same_python), patience)

    def opening(self, coming: CollectOrder | None = None) -> bytes:
        """The agent itself. It goes before the first order, unless the caller asks for it sooner and sends it.

        With `coming`, it finds the user's Python at once. The first order may differ from that only in what to run.
        """
        agent, compress = gather([PROBE, f"{PROBE}.agent"], self.same_python), not self.same_python
        self._sent.update(agent)
        preparation = encode({"action": "prepare", **self._setting(coming)}, compress) if coming else b""
        return pack(agent, f"{PROBE}.agent", compress=compress) + preparation

    def _setting(self, order: CollectOrder) -> dict[str, Any]:
        env = {**self.base_env, **order.env}
        return {
            "root": self.root,
            "env": env,
            "python": order.python,
            "own_bin": self.own_bin,
            "timeout": order.timeout,
        }

    def _order(self, message: dict[str, Any], modules: dict[str, Module], patience: float) -> Iterator[Event]:
        compress, code = not self.same_python, b"" if self._sent else self.opening()
        unsent = {name: module for name, module in modules.items() if name not in self._sent}
        self._sent.update(unsent)
        # Apart from the order, since it is the same for every target and is packed once.
        code += pack(unsent, compress=compress)
        return self.exchange(code + encode({**message, "lifeline": self.lifeline}, compress), patience)


def _asks_a_driver(collector: Collector) -> bool:
    """Those start first, since a driver is slow to wake."""
    return collector.vendor is not None and not collector.uses_python


def _facts_in(events: Iterable[Event]) -> Iterator[tuple[str, Fact]]:
    raised: dict[str, str] = {}
    for event in events:
        collector = event["collector"]
        if "fact" in event:
            yield f"{collector}.{event['fact']}", Fact.from_json(event["body"])
        elif "raised" in event:
            raised[collector] = event["raised"]
        elif event["ended"] != "done":
            detail = redact(raised.get(collector) or event["detail"]).removeprefix("Undetermined: ")
            verb = "crashed" if event["ended"] == "crashed" else "hung"
            verb = "failed" if collector in raised else verb
            reason = f"the {collector} collector {verb}: {detail}"
            yield collector, unreadable(reason, f"{collector} collector", HUNG if verb == "hung" else "")
