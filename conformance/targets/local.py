"""This machine, and root file systems in its folders."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import TargetError, UsageError
from ..probe import redact
from ..probe.importer import BOOTSTRAP
from .agent_process import AgentProcess
from .agent_session import AgentSession
from .base import CollectOrder, Session, Target


@contextmanager
def local_session(
    root: Path | None = None, env: Mapping[str, str] | None = None, coming: CollectOrder | None = None
) -> Iterator[Session]:
    """An agent on this tool's own Python. With `root`, it reads that folder, whose whole environment is `env`."""
    with closing(AgentProcess([sys.executable, "-I", "-S", "-B", "-c", BOOTSTRAP])) as process:
        folder = str(root.resolve()) if root else None
        session = AgentSession(process.exchange, same_python=True, root=folder, base_env=env or {}, own_bin=_own_bin())
        process.send_ahead(session.opening(coming))
        yield session


class LocalTarget:
    name = "local"
    live = True
    is_image = False

    def __init__(self, started: Session | None = None) -> None:
        self._started = started

    def connect(self) -> AbstractContextManager[Session]:
        return nullcontext(self._started) if self._started else local_session()


@contextmanager
def started_early(targets: Sequence[Target], coming: CollectOrder) -> Iterator[Sequence[Target]]:
    """Where this machine is the only target, its agent loads while the plugins and profiles do. It serves one visit."""
    with ExitStack() as stack:
        if len(targets) == 1 and isinstance(targets[0], LocalTarget):
            with suppress(TargetError):  # the visit meets it again, and reports it
                targets = [LocalTarget(stack.enter_context(local_session(coming=coming)))]
        yield targets


@dataclass(frozen=True)
class DirTarget:
    name: str
    root: Path
    live = False
    is_image = False

    def connect(self) -> AbstractContextManager[Session]:
        return local_session(self.root)


def parse(text: str, rest: str) -> list[DirTarget]:
    root = os.path.expanduser(rest)  # the shell leaves a tilde after "dir:" alone
    if not os.path.isdir(root):
        raise UsageError(f"{redact(text)}: there is no such folder")
    return [DirTarget(text, Path(root))]


def _own_bin() -> str | None:
    """Where pipx or uv keeps a Python for this tool alone. It is on PATH under `uvx`, and it is not the user's."""
    prefix = Path(sys.prefix)
    is_tool_environment = any(
        (prefix / marker).exists() for marker in ("pipx_metadata.json", "uv-receipt.toml")
    ) or any((folder / "CACHEDIR.TAG").exists() for folder in list(prefix.parents)[:3])
    return str(prefix / "bin") if is_tool_environment else None
