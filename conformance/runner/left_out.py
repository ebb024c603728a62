"""What a run did not judge, so that a partial pass is never read as a full one."""

from collections.abc import Iterator, Sequence

from ..plugins.context import OUT_OF_REACH
from ..plugins.phrases import counted, listed
from ..probe import Status
from ..probe.facts import UNRECORDED
from ..probe.secrets import safe_value
from ..report.model import Result
from .driver_profiles import NOT_ITS_VENDORS
from .judging import Judgement
from .options import Options

_OVERRIDE = "--set "


def left_out(judgement: Judgement, options: Options, results: Sequence[Result]) -> list[str]:
    return [
        *_by_options(judgement, options),
        *_of_workloads(judgement, options),
        *_of_driver(judgement.loaded.driver, results),
        *_by_skips(results),
    ]


def _by_options(judgement: Judgement, options: Options) -> Iterator[str]:
    if options.only:
        yield f"--only kept just {', '.join(options.only)}."
    if options.skip:
        yield f"--skip left out {', '.join(options.skip)}."
    if options.drivers and not judgement.loaded.driver:
        yield NOT_ITS_VENDORS.format(judgement.loaded.name)
    origins = (layer.origin for layer in judgement.loaded.layers)
    changes = [origin.removeprefix(_OVERRIDE).partition("=") for origin in origins if origin.startswith(_OVERRIDE)]
    if changes:
        yield f"--set gave {', '.join(f'{key}={safe_value(key.strip(), value)}' for key, _, value in changes)}."


def _of_workloads(judgement: Judgement, options: Options) -> Iterator[str]:
    if options.drivers:
        yield "Only files were judged: no GPU, driver or kernel was tried."
    elif judgement.context.scope == "image":
        yield "No GPU, driver or kernel was judged, as this is an image."
    elif not judgement.has_run_workloads():
        yield "No workload ran." if options.smoke else "No workload ran (--no-smoke)."


def _of_driver(driver: str | None, results: Sequence[Result]) -> Iterator[str]:
    """A pass must not read as an answer about a driver that no table knows."""
    supports = [each.finding for each in results if each.check == "driver.supports"]
    if driver and supports and all(each.status is Status.SKIP for each in supports):
        yield f"What runs on the named driver was not judged: {supports[0].message}."


def _by_skips(results: Sequence[Result]) -> Iterator[str]:
    if checks := _skipped_for(UNRECORDED, results):
        yield f"No facts were recorded for {counted(len(checks), 'newer check')}."
    if checks := _skipped_for(OUT_OF_REACH, results):
        yield f"Privileges or hardware support were lacking for {listed(checks)}."


def _skipped_for(cause: str, results: Sequence[Result]) -> list[str]:
    return list(
        dict.fromkeys(each.check for each in results if each.status is Status.SKIP and each.finding.cause == cause)
    )
