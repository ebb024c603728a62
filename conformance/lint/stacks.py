"""Judge the GPU software that a unit's images and packages bring with them."""

from collections.abc import Callable, Iterable, Iterator

from ..probe import Finding, Status
from ..versions import numeric
from .model import Stack, Unit
from .rules import DOUBTED, LintContext, judge_each


def stacks_in_use(unit: Unit) -> list[Stack]:
    return [stack for stack in unit.stacks if stack.kind == "image" or (unit.meets_gpus and stack.kind != "compat")]


def compat_toolkit(unit: Unit, vendor: str) -> str | None:
    """The newest toolkit whose forward-compatibility package the unit has."""
    versions = [stack.toolkit for stack in unit.stacks if stack.has_compat and stack.toolkit and stack.vendor == vendor]
    return max(versions, key=numeric, default=None)


def judge_stacks(
    unit: Unit, context: LintContext, judge: Callable[[Stack, str], Iterable[Finding]]
) -> Iterator[Finding]:
    """Judge each stack of the profile's vendor, with its toolkit, if that is known. A doubtful one can only warn."""

    def doubting(stack: Stack) -> Iterator[Finding]:
        assert stack.toolkit
        for finding in judge(stack, stack.toolkit):
            if not stack.doubt or (stack.kind in ("image", "wheel") and finding.status is not Status.FAIL):
                yield finding.but(subject=stack.what)
            elif finding.status is Status.FAIL:
                message = f"{finding.message}; {stack.doubt}"
                yield finding.but(status=Status.WARN, message=message, subject=stack.what, cause=DOUBTED)

    own = [stack for stack in stacks_in_use(unit) if stack.vendor == context.profile.gpu.vendor and stack.toolkit]
    for kind in dict.fromkeys(stack.kind for stack in own):
        yield from judge_each([stack for stack in own if stack.kind == kind], doubting)
