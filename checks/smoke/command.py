"""The user's own command, once for each combination of environment values."""

from __future__ import annotations

import itertools
import os
import re
import signal
from typing import Any, Iterator

from conformance.probe import Finding, LiveHost, Task, errored, failed, passed, redact, safe_value, secrets_of

_SANITIZER_EXIT = 86
_SANITIZER_LINE = re.compile(r"^=========.*\n?", re.M)
_SHOWN = 300
_SEARCHED = 2**16
_TRIAGE = "Find which switch it depends on: conformance triage -- COMMAND"


def run(task: Task) -> Iterator[Finding]:
    settings = task.settings
    argv = settings["run"]
    if settings["sanitizer"]:
        argv = ["compute-sanitizer", "--error-exitcode", str(_SANITIZER_EXIT), *argv]
    first: tuple[str, str] | None = None
    for values in itertools.product(*settings["matrix"].values()):
        changes = dict(zip(settings["matrix"], values))
        variant = " ".join(
            f"{name} unset" if value is False else f"{name}={safe_value(name, value)}"
            for name, value in changes.items()
        )
        task.stage(variant, "the command")
        env = {name: value for name, value in {**os.environ, **changes}.items() if value is not False}
        reply = LiveHost(env).run(argv, task.timeout)
        if reply.is_absent:
            yield errored(reply.reason, fix=f"Install {argv[0]}, or put it on PATH.", missing=True)
            return
        if not reply.is_known:
            yield errored(reply.reason.replace(" ".join(argv), argv[0]), variant=variant or None, fix=_TRIAGE)
            continue
        secrets = secrets_of(argv, env)
        finding = _judge(settings, reply.value, secrets)
        if settings["same_output"] and not finding.is_problem:
            output = reply.value["stdout"]
            if settings["sanitizer"]:
                output = _SANITIZER_LINE.sub("", output)
            first = first or (variant, output)
            finding = _difference(*first, output, secrets) or finding
        yield finding.but(variant=variant or None)


def _judge(settings: dict[str, Any], reply: dict[str, Any], secrets: list[str]) -> Finding:
    code, output = reply["exit"], f"{reply['stdout']}\n{reply['stderr']}"
    if settings["sanitizer"] and code == _SANITIZER_EXIT:
        reports = [line.strip("= \n") for line in _SANITIZER_LINE.findall(output) if "COMPUTE-SANITIZER" not in line]
        fix = "Mend the kernel that it names. Build with -lineinfo to get the line."
        return failed("compute-sanitizer found errors", observed=_shown(" ".join(reports[:2]), secrets), fix=fix)
    if code != settings["exit"]:
        ending = (
            f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"ended with exit code {code}"
        )
        lines = output.strip().splitlines() or [""]
        said = next((line for line in lines if re.search(r"(?i)error\b.*:|fatal", line)), lines[-1])
        return failed(
            f"it {ending}", expected=f"exit code {settings['exit']}", observed=_shown(said, secrets), fix=_TRIAGE
        )
    for text in settings["contains"] or ():
        if text not in output:
            # Cut afterwards, or a secret could lose the name that marks it.
            end = redact(output.strip()[-_SEARCHED:], secrets)[-_SHOWN:]
            return failed(f"it did not print {text}", expected=text, observed=end, fix=_TRIAGE)
    return passed(f"it ended with exit code {code}")


def _difference(first_variant: str, first_output: str, output: str, secrets: list[str]) -> Finding | None:
    pairs = itertools.zip_longest(first_output.splitlines(), output.splitlines())
    for number, (expected, observed) in enumerate(pairs, 1):
        if expected != observed:
            return failed(
                f"from line {number}, its output differs from that with {first_variant}",
                expected=_shown(expected, secrets),
                observed=_shown(observed, secrets),
                fix="If the command is seeded, the fault lies in what this variable switches.",
            )
    return None


def _shown(text: str | None, secrets: list[str]) -> str:
    return "no more lines" if text is None else redact(text.strip(), secrets)[:_SHOWN]
