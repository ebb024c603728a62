"""The public API for lint rules. Name their module in `Plugin.lint_rules`.

    @rule("toolkit.version", vendor="acme")
    def base_image(unit: Unit, context: LintContext) -> Iterator[Finding]:
        for image in unit.images:
            if image.repository.endswith("acme/sdk") and is_decided(image.tag):
                judge = partial(judge_version, "SDK", known(image.tag, image.reference), fix="Use another tag.")
                yield from at(image.line, context.require(context.profile.toolkit.version, judge))

A rule sees one unit at a time, and yields nothing for one that does not concern it. The engine adds the file, drops
repeats, and applies ignore comments and waivers. A `@clues` function says which vendor a unit is for.
"""

from ..lint.model import (
    ARM,
    UNKNOWN,
    Command,
    Image,
    KernelLine,
    Mount,
    Option,
    Package,
    Resource,
    Selector,
    SharedMemory,
    Stack,
    Unit,
    Variable,
    is_decided,
    snake_case,
)
from ..lint.rules import (
    OTHER_TARGET,
    WIDE_PROFILE,
    Clue,
    LintContext,
    at,
    clues,
    excused,
    judge_each,
    rule,
    shared_clues,
    stack_finder,
)
from ..lint.stacks import compat_toolkit, judge_stacks, stacks_in_use

__all__ = [
    "ARM",
    "OTHER_TARGET",
    "UNKNOWN",
    "WIDE_PROFILE",
    "Clue",
    "Command",
    "Image",
    "KernelLine",
    "LintContext",
    "Mount",
    "Option",
    "Package",
    "Resource",
    "Selector",
    "SharedMemory",
    "Stack",
    "Unit",
    "Variable",
    "at",
    "clues",
    "compat_toolkit",
    "excused",
    "is_decided",
    "judge_each",
    "judge_stacks",
    "rule",
    "shared_clues",
    "snake_case",
    "stack_finder",
    "stacks_in_use",
]
