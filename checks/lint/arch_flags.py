"""Arch flags: lists in variables, and compiler options."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from conformance.api import ArchFlags, Builder, CompilerOptions, Finding, Flag, SharedParts, Status, skipped
from conformance.api.lint import (
    OTHER_TARGET,
    UNKNOWN,
    Clue,
    Command,
    LintContext,
    Unit,
    Variable,
    excused,
    is_decided,
    judge_each,
    rule,
)


class _Part(NamedTuple):
    text: str
    line: int
    conditional: bool


class _Setting(NamedTuple):
    """One flag, which later lines may add to."""

    name: str
    parts: list[_Part]
    separator: str
    conditional: bool
    builder: Builder

    @property
    def line(self) -> int:
        return self.parts[0].line


_Judge = Callable[[str], Finding]


@rule("arch.flags")
def arch_flags(unit: Unit, context: LintContext) -> Iterator[Finding]:
    if context.vendor is None or context.vendor.flags is None:
        return
    flags, vendor = context.vendor.flags(), context.vendor.name
    lists = list(_lists(unit, flags, in_own_file=any(clue.vendor == vendor for clue in context.clues)))
    options = list(_options(unit, flags.options)) if flags.options else []
    if unit.kind == "cmake" and lists:  # CMake passes both
        options = [setting._replace(conditional=True) for setting in options]
    settings = [*lists, *options]
    if settings:
        require = partial(_require, context, flags, _compiler(unit, vendor))
        for name in dict.fromkeys(setting.name for setting in settings):
            named = [setting for setting in settings if setting.name == name]
            yield from _with_alternatives(unit, named, list(judge_each(named, require)))


def _with_alternatives(unit: Unit, settings: list[_Setting], findings: list[Finding]) -> Iterator[Finding]:
    """A flag that names one architecture may be one build of several, of which another is for the target."""
    single = {each.line for each in settings if unit.kind == "bake" or _names_one(each)}
    covering = [each.line for each in findings if each.status is Status.PASS and each.line in single]
    for finding in findings:
        if not finding.is_problem or finding.line not in single:
            yield finding
        elif other := next((line for line in covering if _build_alike(unit, line, finding.line)), None):
            yield excused(finding, f"line {other} builds the same for the target")
        else:
            yield finding.but(cause=OTHER_TARGET)


def _names_one(setting: _Setting) -> bool:
    archs = re.findall(r"(?:(?:^|[;, =])(?:[a-z]{3})?|sm_|compute_)(\d[\d.]+)", setting.parts[0].text)
    return len(setting.parts) == 1 and len(set(archs)) == 1


def _build_alike(unit: Unit, *lines: int | None) -> bool:
    """The flags on these lines are for two commands that differ only in words with a number, as an architecture has."""
    one, other = (next((each for each in unit.commands if max(each.lines) >= (line or 0)), None) for line in lines)
    if one is None or other is None:
        return False
    if lines[0] == lines[1]:
        on_line = [each for each in unit.commands if lines[0] in each.lines]
        return len(set(map(_plain_words, on_line))) < len(on_line)
    return one is not other and _plain_words(one) == _plain_words(other)


def _plain_words(command: Command) -> tuple[str, ...]:
    return tuple(word for word in command.words if not re.search(r"\d", word))


def flag_clues(unit: Unit, shared: SharedParts) -> Iterator[Clue]:
    """A list of architectures hints at a vendor. It does not bind, since nothing need read it."""
    spellings = {name: vendor.flags() for name, vendor in shared.vendors.items() if vendor.flags}
    for variable in unit.variables:
        for vendor, flags in spellings.items():
            if _list_name(variable, flags, in_own_file=False):
                yield Clue(vendor, variable.name, variable.line, binding=False)


def _require(context: LintContext, flags: ArchFlags, toolkit: str | None, setting: _Setting) -> Iterator[Finding]:
    if not context.target_archs:
        yield skipped(f"the profile has no arch.target to hold {setting.name} to", subject=setting.name)
        return
    title = flags.options.title if flags.options and setting.name == flags.options.name else setting.name

    def judge(arch: str, text: str) -> Finding:
        finding = flags.judge(Flag(setting.name, text.replace(UNKNOWN, "${...}"), setting.builder, toolkit), arch)
        if finding is None or (finding.status is Status.SKIP and not is_decided(text)):
            return skipped(f"the file does not decide the architectures in {title}")
        if finding.is_problem and flags.extended and len(setting.parts) == 1 and is_decided(text):
            extended = flags.extended(Flag(setting.name, text, setting.builder, toolkit), arch)
            return finding.but(edit=(text, extended) if extended else None)
        return finding

    def judge_all() -> list[Finding]:
        return [_judge_sum(setting, title, partial(judge, arch)) for arch in context.target_archs]

    yield from context.qualify(context.profile.arch.flags, judge_all, setting.name)


def _compiler(unit: Unit, vendor: str) -> str | None:
    """The toolkit of the image, unless the unit installs another."""
    toolkits = [stack for stack in unit.stacks if stack.kind in ("image", "toolkit")]
    only = toolkits[0] if len(toolkits) == 1 else None
    return only.toolkit if only and only.vendor == vendor and not only.doubt and not only.conditional else None


def _list_name(variable: Variable, flags: ArchFlags, in_own_file: bool) -> str | None:
    """The list of architectures that a declaration sets. Compiler options may stand in a variable of any name."""
    # Build arguments are often the lower-case twin of the variable that they fill.
    name = variable.name.upper() if variable.kind == "arg" else variable.name
    if name not in flags.lists or (name in flags.definitions_only and variable.kind != "define"):
        return None
    return name if flags.claims(name, variable.value, in_own_file) else None


def _lists(unit: Unit, flags: ArchFlags, in_own_file: bool) -> Iterator[_Setting]:
    latest: dict[str, _Setting] = {}
    for variable in unit.variables:
        name = _list_name(variable, flags, in_own_file)
        if name is None:
            continue
        if variable.added is not None and name in latest:
            latest[name].parts.append(_Part(variable.added, variable.line, variable.conditional))
        elif variable.value or variable.kind in ("define", "local"):  # tools take an empty variable for an unset one
            part = _Part(variable.value, variable.line, False)
            latest[name] = _Setting(name, [part], ";", variable.conditional, _builder(unit, variable))
            yield latest[name]


def _options(unit: Unit, options: CompilerOptions) -> Iterator[_Setting]:
    """Options in a file's own variables are pooled, since projects keep each architecture in a variable of its own."""
    pattern, pool, used = re.compile(options.pattern), [], set()
    for command in unit.commands:
        words = [word for word in command.words if not re.match(r"(?:-D)?\w+(?::\w+)?=", word) or word[:5] == "arch="]
        text = " ".join(words)
        if pattern.search(text) and command.program not in ("sed", "grep", "echo", "printf"):
            line = next((at for word, at in zip(command.words, command.lines) if "arch" in word), command.line)
            if unit.kind == "cmake":
                pool.append(_Part(text, line, command.conditional))
            else:
                used.add(options.essence(text))
                yield _Setting(options.name, [_Part(text, line, False)], " ", command.conditional, _builder(unit))
    for variable in unit.variables:
        text = variable.value if variable.added is None else variable.added
        if not pattern.search(text) or options.essence(variable.value) in used:
            continue
        if variable.kind == "local" or variable.added is not None:
            pool.append(_Part(text, variable.line, variable.conditional))
        else:
            part = _Part(text, variable.line, False)
            name = variable.name if variable.name in options.variables else options.name
            yield _Setting(name, [part], " ", variable.conditional, _builder(unit, variable))
    if pool and not (used and unit.kind != "make"):
        yield _Setting(options.name, pool, " ", len(pool) == 1 and pool[0].conditional, _builder(unit))


def _builder(unit: Unit, variable: Variable | None = None) -> Builder:
    builds_an_image = unit.kind == "dockerfile" or (variable is not None and variable.kind == "arg")
    return Builder.IMAGE_BUILD if builds_an_image else Builder.UNKNOWN


def _judge_sum(setting: _Setting, title: str, judge: _Judge) -> Finding:
    """It passes if the parts that are certain do, and fails only if no part could save it."""

    def total(parts: Sequence[_Part]) -> Finding:
        texts = [part.text.strip("; ") for part in parts] if len(setting.parts) > 1 else [parts[0].text]
        known = [text for text in texts if text and is_decided(text)]
        if known and known != texts and (finding := judge(setting.separator.join(known))).status is Status.PASS:
            return finding
        return judge(setting.separator.join(filter(None, texts)))

    certain = [part for part in setting.parts if not part.conditional]
    if certain and ((finding := total(certain)).status is Status.PASS or len(setting.parts) == 1):
        return finding
    whole = total(setting.parts)
    each = [total([part]) for part in setting.parts[:200] if part.text.strip("; ")]
    if len(certain) == len(setting.parts) and whole.status is not Status.FAIL:
        return whole
    if whole.status in (Status.FAIL, Status.WARN) and all(one.status in (Status.FAIL, whole.status) for one in each):
        return whole
    return skipped(f"what is in {title} depends on conditions that the file does not decide")
