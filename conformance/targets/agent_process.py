"""A child process with an agent at its far end: a local Python, or a client such as ssh."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence

from ..errors import TargetError
from ..probe import redact
from ..probe.channel import Decoder, Event

_STDERR_TAIL_BYTES = 2000
# The most that Linux allows by default.
_LARGE_PIPE_BYTES = 2**20
_SECONDS_TO_LEAVE = 4
_SECONDS_TO_OBEY = 1

# Set on an interrupt, so that threads that wait on targets give up.
cancelled = threading.Event()


class AgentSilent(TargetError):
    def __init__(self, patience: float) -> None:
        super().__init__(f"no answer within {patience:g} s")


class AgentEnded(TargetError):
    def __init__(self, ending: str, complaint: str) -> None:
        super().__init__(": ".join([ending, *redact(complaint).strip().splitlines()[-1:]]))
        self.ending, self.complaint = ending, complaint


def start_process(
    argv: Sequence[str], stdin: int = subprocess.PIPE, stderr: int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    try:
        # In a session of its own, Ctrl-C does not kill it before it has ended its children, and it cannot prompt.
        return subprocess.Popen(argv, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True)
    except OSError as error:
        raise TargetError(f"cannot run {argv[0]}: {error.strerror}") from error


def end_process(process: subprocess.Popen[bytes], patience: float) -> None:
    """Give it `patience` to leave, then ask its group to, then make it."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if _has_left(process, patience):
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        patience = _SECONDS_TO_OBEY
    _has_left(process, patience)


def decode_events(decoder: Decoder, chunk: bytes) -> list[Event]:
    try:
        events = list(decoder.feed(chunk))
    except (ValueError, RecursionError) as error:
        raise TargetError(f"the reply is garbled: {error}") from error
    if not all(isinstance(event, dict) for event in events):
        raise TargetError("the reply is garbled: an event is not an object")
    return events


class AgentProcess:
    def __init__(self, argv: Sequence[str]) -> None:
        self._program = os.path.basename(argv[0])
        self._process = start_process(argv)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin, self._stdout, self._stderr = self._process.stdin, self._process.stdout, self._process.stderr
        os.set_blocking(self._stdin.fileno(), False)
        self._decoder = Decoder()
        self._complaint = self._backlog = b""
        # Only an agent that answers is worth waiting for at the end.
        self._answers = False

    def send_ahead(self, message: bytes) -> None:
        """Send without waiting. What the pipe has no room for goes before the next order."""
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self._stdin, fcntl.F_SETPIPE_SZ, _LARGE_PIPE_BYTES)
        self._backlog = bytes(self._send(memoryview(self._backlog + message)))

    def exchange(self, message: bytes, patience: float) -> Iterator[Event]:
        """Send an order and yield the events of its answer. `patience` is the longest silence allowed."""
        unsent, self._backlog = memoryview(self._backlog + message), b""
        poller = select.poll()
        poller.register(self._stdin, select.POLLOUT)
        poller.register(self._stdout, select.POLLIN)
        poller.register(self._stderr, select.POLLIN)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            if cancelled.is_set():
                raise KeyboardInterrupt
            ready = {descriptor for descriptor, _ in poller.poll(100)}
            if self._stdin.fileno() in ready and not (unsent := self._send(unsent)):
                poller.unregister(self._stdin)
            if self._stderr.fileno() in ready and not self._read_complaint():
                poller.unregister(self._stderr)
            if self._stdout.fileno() in ready:
                for event in self._receive():
                    self._answers = True
                    if "finished" in event:
                        return
                    yield event
                    deadline = time.monotonic() + patience
        self._answers = False
        raise AgentSilent(patience)

    def close(self) -> None:
        """The end of its input tells the agent to end its children and leave."""
        self._stdin.close()
        end_process(self._process, _SECONDS_TO_LEAVE if self._answers else 0)
        self._stdout.close()
        self._stderr.close()

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._stdin.fileno(), unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]  # the reason is on its standard error

    def _receive(self) -> list[Event]:
        chunk = os.read(self._stdout.fileno(), 1 << 16)
        if not chunk:
            _has_left(self._process, _SECONDS_TO_OBEY)
            poller = select.poll()
            poller.register(self._stderr, select.POLLIN)
            if poller.poll(0):
                self._read_complaint()
            ending = f"{self._program} ended with exit code {self._process.returncode}"
            raise AgentEnded(ending, self._complaint.decode("utf-8", "replace"))
        return decode_events(self._decoder, chunk)

    def _read_complaint(self) -> bool:
        chunk = os.read(self._stderr.fileno(), 1 << 16)
        self._complaint = (self._complaint + chunk)[-_STDERR_TAIL_BYTES:]
        return bool(chunk)


def _has_left(process: subprocess.Popen[bytes], patience: float) -> bool:
    start = time.monotonic()
    while process.poll() is None and (waited := time.monotonic() - start) < patience:
        time.sleep(0.002 + min(waited / 10, 0.02))
    return process.returncode is not None
