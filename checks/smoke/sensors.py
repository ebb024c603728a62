"""Read the files that a vendor names in its `Sensors`."""

from __future__ import annotations

import contextlib
import glob
import re
import time
from typing import Any, Mapping

from conformance.probe import Finding
from conformance.probe.stress import Reading, busy

_USED_PER_CENT = 10
_SECONDS_FOR_USE_TO_FADE = 1.5


class SensorFiles:
    def __init__(self, sensors: Mapping[str, Any]) -> None:
        self._sensors = sensors
        self.counter_names = list(sensors.get("counters", ()))

    def reading(self) -> Reading:
        return Reading(self._gauge("power_w"), self._gauge("temperature_c"), self._gauge("clock_mhz"))

    def counters(self) -> dict[str, int]:
        found = {
            name: [number for pattern in self._sensors["counters"][name] for number in _numbers(pattern)]
            for name in self.counter_names
        }
        return {name: sum(numbers) for name, numbers in found.items() if numbers}

    def rival(self) -> Finding | None:
        """Ask while this process does nothing on the device."""
        deadline = time.monotonic() + _SECONDS_FOR_USE_TO_FADE
        while (used := self._gauge("used_per_cent") or 0) > _USED_PER_CENT:
            if time.monotonic() > deadline:
                return busy("another process is computing on it").but(observed=f"{used:g}% in use")
            time.sleep(0.05)
        return None

    def explain(self, rate: Finding) -> Finding:
        """A rate that falls short is put down to the card only if nothing else uses it."""
        return (self.rival() if rate.is_problem else None) or rate

    def _gauge(self, name: str) -> float | None:
        patterns, scale = self._sensors.get(name, ([], 1))
        return next((float(numbers[0] * scale) for numbers in map(_numbers, patterns) if numbers), None)


def _numbers(pattern: str) -> list[int]:
    numbers: list[int] = []
    for path in sorted(glob.glob(pattern)):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            numbers += map(int, re.findall(r"\b\d{1,20}\b", file.read(4096)))
    return numbers
