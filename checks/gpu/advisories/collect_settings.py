"""What advisories ask about: variables, the uptime, and which of their phrases files hold. No file's text leaves."""

from __future__ import annotations

import re
from typing import Sequence

from conformance.probe import Collected, Fact, Host, Request, known, safe_value, unavailable


def collect(host: Host, request: Request) -> Collected:
    values = {name: _variable(host, name, paths) for name, paths in request["variables"]}
    yield "variables", known({name: safe_value(name, text) for name, text in values.items() if text}, "the environment")
    if request["uptime"]:
        yield "uptime_days", host.read("/proc/uptime").map(lambda text: int(text.partition(".")[0]) // 86400)
    for name, paths, lines, phrases in request["files"]:
        yield f"says.{name}", _phrases_in(host, paths, lines, phrases)


def _variable(host: Host, name: str, paths: Sequence[str]) -> str:
    if name in host.env:
        return host.env[name]
    for path in paths:
        text = host.read(path.replace("~", host.home, 1)).data or ""
        setting = re.search(rf"^{re.escape(name)}=(.*)", text, re.M)
        if setting:
            # The libraries read a number up to its last digit, so a comment after one does no harm.
            return re.sub(r"^(\d+)\s*#.*", r"\1", setting[1].strip())
    return ""


def _phrases_in(host: Host, patterns: Sequence[str], lines: str, phrases: Sequence[str]) -> Fact:
    release = host.read("/proc/sys/kernel/osrelease").data or ""
    files = [host.read(path) for pattern in patterns for path in host.glob(pattern.replace("{release}", release))]
    readable = [file for file in files if file.is_known]
    if files and not readable:
        return unavailable(f"{files[0].source} cannot be read", files[0].source)
    chosen = [line for file in readable for line in file.value.splitlines() if re.search(lines, line)]
    text = f" {' '.join(' '.join(chosen).split())} "
    return known([phrase for phrase in phrases if f" {phrase} " in text], patterns[0])
