"""The ways to tell a ROCm build which GPUs to compile for, and whether a value covers a GPU.

Pure text in and findings out, so that `arch.flags` and the lint rules give one answer.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from conformance.api import (
    CMAKE_VARIABLES,
    ArchFlags,
    Builder,
    CompilerOptions,
    Context,
    Finding,
    Flag,
    Status,
    failed,
    has_placeholder,
    passed,
    skipped,
    warned,
)

from ..code.arch import TargetId, parse_gpu


class Spelling(NamedTuple):
    # What its reader splits on, the usual one first. A comma gets through every one, since clang splits on it.
    separators: str
    # What the build does when the value is empty.
    fallback: str = "the GPUs of the machine that builds"


_CMAKE_LIST = Spelling(";,")
_CLANG = Spelling(",", "clang's default, gfx906")
# Environment variables, CMake variables and the CMake target property.
VARIABLES = {
    "PYTORCH_ROCM_ARCH": Spelling("; ,"),
    "GPU_TARGETS": _CMAKE_LIST,
    "AMDGPU_TARGETS": _CMAKE_LIST,
    "GPU_ARCHS": _CMAKE_LIST,
    "CMAKE_HIP_ARCHITECTURES": _CMAKE_LIST,
    "HIP_ARCHITECTURES": _CMAKE_LIST,
    "HCC_AMDGPU_TARGET": Spelling(","),
}
# Options of hipcc and clang. Those of one command add up: judge what `option_value` makes of them.
_OFFLOAD_ARCH = "--offload-arch"
OPTIONS = {_OFFLOAD_ARCH: _CLANG, "--amdgpu-target": _CLANG}
_ANY_OPTION = "|".join(OPTIONS)
# Variables that hold such options.
OPTION_VARIABLES = ("HIPCC_COMPILE_FLAGS_APPEND", "HIPFLAGS", "CMAKE_HIP_FLAGS")
ENVIRONMENT = (*VARIABLES, *OPTION_VARIABLES, *CMAKE_VARIABLES)
# Words that leave the list to the project.
_DELEGATING = ("all", "default", "off")


@cache
def arch_flags() -> ArchFlags:
    return ArchFlags(
        lists=VARIABLES,
        judge=_judge_setting,
        environment=_environment,
        options=CompilerOptions(_OFFLOAD_ARCH, _OFFLOAD_ARCH, _ANY_OPTION, lambda text: str(_offloaded(text))),
        # CUDA projects use this name too.
        claims=lambda name, text, in_own_file: name != "GPU_ARCHS" or "gfx" in text,
        extended=_extended,
    )


def _extended(flag: Flag, gpu: str) -> str | None:
    right = corrected(flag.name, flag.text, gpu) if flag.name in VARIABLES and flag.text else ""
    return right if right != flag.text and right.startswith(flag.text) and len(entries(right)) > 1 else None


def _environment(context: Context) -> dict[str, str]:
    values = {}
    for name in ENVIRONMENT:
        fact = context.facts[f"rocm.env.{name}"]
        # Snapshots of release 0.1.0 lack this one.
        text = fact.recorded_or(None) if name == "SKBUILD_CMAKE_ARGS" else fact.get()
        if text is not None:
            values[name] = text
    return values


def _offloaded(command: str) -> str | None:
    """A quote ends a word, as in a Python list, unless it opens an option's value."""
    opened = re.sub(rf"""({_ANY_OPTION})=["']""", r"\1=", command)
    return option_value(re.split(r"""[\s;"']+""", opened))


def _judge_setting(flag: Flag, gpu: str) -> Finding | None:
    """`judge_flag`, and what becomes of a flag that leaves the choice to the builder's GPUs."""
    name = flag.name
    value: str | None = flag.text
    if name in OPTIONS or name in OPTION_VARIABLES:
        name, value = _OFFLOAD_ARCH, _offloaded(flag.text)
    if value is None or name not in (*VARIABLES, *OPTIONS):
        return None
    finding, listed = judge_flag(name, value, gpu), entries(value)
    if finding.status is not Status.WARN:
        return finding
    if flag.builder is Builder.MACHINE and listed in ([], ["native"]) and name in VARIABLES:
        return passed(f"{name} leaves it to the GPU that the build sees")
    if flag.builder is Builder.IMAGE_BUILD and "native" in listed:
        return finding.but(status=Status.FAIL, message=f"{name}=native asks the GPU, and an image build has none")
    if flag.builder is Builder.UNKNOWN and "native" in listed:
        return skipped(f"{name} builds for the GPU of whichever machine runs the build", subject=name)
    return finding


def entries(value: str) -> list[str]:
    return [entry for entry in re.split(r"[;,\s]+", value) if entry]


def option_value(words: Sequence[str]) -> str | None:
    """The targets that one command's options add up to, joined by commas. None if it has no such option."""
    targets: list[str] | None = None
    for word in words:
        option, equals, value = word.partition("=")
        if equals and option in OPTIONS:
            targets = [*(targets or ()), *value.split(",")]
        elif equals and option == "--no-offload-arch" and targets:
            targets = [target for target in targets if value != "all" and target not in value.split(",")]
    return None if targets is None else ",".join(targets)


def judge_flag(name: str, value: str, gpu: str) -> Finding:
    """Whether `name`, a key of VARIABLES or OPTIONS, builds code for `gpu` ("gfx90a") when set to `value`."""
    spelling, wanted, listed = {**VARIABLES, **OPTIONS}[name], parse_gpu(gpu), entries(value)
    right = corrected(name, value, gpu)
    assignment = f'{name}="{right}"' if re.search(r"[; ]", right) else f"{name}={right}"
    details = {"subject": name, "expected": str(wanted), "observed": value}
    fix = f"{'Pass' if name in OPTIONS else 'Set'} {assignment}."
    targets = [target for target in map(_parsed, listed) if target]
    if has_placeholder(value):
        return skipped(f"{name} depends on a value that is not known here", **details)
    if wrong := [entry for entry in listed if not _parsed(entry) and not _is_keyword(entry)]:
        return failed(f"{name} has {wrong[0]!r}, which is not an AMD target id", fix=fix, **details)
    if clash := _clash(targets):
        return failed(f"{name} has both {clash[0]} and {clash[1]}, which the compiler refuses", fix=fix, **details)
    if any(target.runs_on(wanted) for target in targets):
        if set(re.findall(r"[;,\s]", value.strip())) <= set(spelling.separators):
            return passed(f"{name} covers {wanted}", **details)
        return warned(f"{name} is split on {spelling.separators[0]!r}, so this is not a list", fix=fix, **details)
    if any(entry.lower() in _DELEGATING for entry in listed):
        return skipped(f"{name}={value} leaves the targets to the project", **details)
    if not listed:
        return warned(f"{name} is empty, so the build is for {spelling.fallback}", fix=fix, **details)
    if "native" in listed:
        return warned(f"{name}=native builds for the GPUs of the machine that builds", fix=fix, **details)
    shown = ", ".join(dict.fromkeys(map(str, targets)))
    return failed(f"{name} builds for {shown}, which will not run on {wanted}", fix=fix, **details)


def corrected(name: str, value: str, gpu: str) -> str:
    """The nearest value that compiles and covers `gpu`. It keeps the other targets and the value's own separator."""
    wanted, separators = parse_gpu(gpu), {**VARIABLES, **OPTIONS}[name].separators
    targets = list(dict.fromkeys(target for target in map(_repaired, entries(value)) if target))
    if not any(target.runs_on(wanted) for target in targets):
        targets.append(wanted)
    while clash := _clash(targets):
        # With no feature named, code runs in every mode.
        plain = TargetId(clash[0].processor)
        targets = list(dict.fromkeys(plain if each.processor == plain.processor else each for each in targets))
    separator = next((each for each in separators if each in value.strip()), separators[0])
    return separator.join(map(str, targets))


def _is_keyword(entry: str) -> bool:
    return entry == "native" or entry.lower() in _DELEGATING


def _parsed(entry: str) -> TargetId | None:
    try:
        return TargetId.parse(entry)
    except ValueError:
        return None


def _repaired(entry: str) -> TargetId | None:
    try:
        return _parsed(entry) or parse_gpu(entry)
    except ValueError:
        return None


def _clash(targets: Sequence[TargetId]) -> tuple[TargetId, TargetId] | None:
    """Two ids of one processor must name the same features."""
    first: dict[str, TargetId] = {}
    for target in targets:
        other = first.setdefault(target.processor, target)
        if (other.xnack is None, other.sramecc is None) != (target.xnack is None, target.sramecc is None):
            return other, target
    return None
