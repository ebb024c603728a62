"""The `conformance` process: its start, its signals and its exit codes. It imports little, and that late."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Callable

from .. import __version__

USAGE_EXIT, ERROR_EXIT, INTERRUPT_EXIT = 2, 3, 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # An interrupt that is raised inside an import can come out as another error, or be lost.
    _on_interrupt(lambda *_: os._exit(INTERRUPT_EXIT))
    # Start-up makes many objects and little garbage, and the collector's rounds then and at exit cost a tenth of a run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    _fill_closed_streams()
    interrupts: list[object] = []

    def interrupt(number: object, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    try:
        command = _load(sys.argv[1:])
        _on_interrupt(interrupt)
        command()
    except KeyboardInterrupt:
        sys.exit(INTERRUPT_EXIT)
    except Exception as error:
        # pydantic turns an interrupt into an error of its own.
        sys.exit(INTERRUPT_EXIT if interrupts else _complain(error))


def _on_interrupt(handler: Callable[..., object]) -> None:
    """A scheduler's SIGTERM must end our children as Ctrl-C does. A background job's SIGINT stays ignored."""
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)


def _fill_closed_streams() -> None:
    """Left closed, a stream's number would go to the next file that is opened, and children would write into that."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, encoding="utf-8")  # noqa: SIM115 - it serves until the process ends
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _load(arguments: list[str]) -> Callable[[], object]:
    if arguments == ["--version"]:
        return lambda: print(f"conformance {__version__}", flush=True)
    gc.disable()
    try:
        from .app import build_app

        app = build_app(arguments)
        return lambda: app(prog_name="conformance")
    finally:
        gc.freeze()
        gc.enable()


def _complain(error: Exception) -> int:
    """Say what went wrong, and give the exit code."""
    from ..errors import UsageError
    from ..report.output import tell

    message, code = str(error), USAGE_EXIT
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # as from typer's own help and complaints
        message = f"{error.filename or 'the output'} cannot be written: {error.strerror}"
    elif not isinstance(error, UsageError):
        if os.environ.get("CONFORMANCE_DEBUG"):
            raise error
        hint = "Set CONFORMANCE_DEBUG=1 for a traceback to report."
        message, code = f"internal error: {type(error).__name__}: {error}\n{hint}", ERROR_EXIT
    tell(*message.splitlines())
    return code
