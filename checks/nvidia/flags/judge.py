"""Read an arch flag in any spelling, and judge it against a target. `arch.flags` and the lint rules both ask here."""

import shlex
from typing import NamedTuple

from conformance.api import (
    Builder,
    Finding,
    Flag,
    Status,
    VersionRange,
    failed,
    has_placeholder,
    numeric,
    passed,
    skipped,
    warned,
)

from ..code.arch import Code, arch_number
from ..driver.compatibility import toolkits_for
from . import lists
from .forms import Grammar, Kind, Meaning
from .nvcc import NVCC, arch_options
from .table import NVCC_COMMAND, table

_GRAMMARS = {
    "torch": lists.TORCH,
    "cmake": lists.CMAKE,
    "ggml": lists.GGML,
    "substring": lists.SUBSTRING,
    "loose": lists.LOOSE,
    "nvcc": NVCC,
}


class ParsedFlag(NamedTuple):
    name: str
    text: str
    kind: Kind
    # What gets built. For a misspelt flag, what it seems to mean.
    codes: tuple[Code, ...]
    reason: str

    def corrected(self, target: int) -> str:
        """The text, well spelt, with native code for `target`. For nvcc, the arch options alone."""
        native = any(not code.ptx and code.runs_on(target) for code in self.codes)
        grammar = _grammar(self.name)
        added = [Code(target), Code(target, ptx=True)] if grammar is lists.CMAKE else [Code(target)]
        return grammar.write(self.text, self.codes if native else [*self.codes, *added])


def judge_setting(flag: Flag, arch: str) -> Finding | None:
    """`judge_flag`, softened where the place of a flag leaves it open whether any harm comes of it."""
    parsed, target = parse_flag(flag.name, flag.text), arch_number(arch)
    if parsed is None:
        return None
    if parsed.kind is Kind.NATIVE and flag.builder is Builder.UNKNOWN:
        return skipped(f"{flag.name} builds for the GPU of whichever machine runs the build", subject=flag.name)
    finding = judge_flag(parsed, target, sees_gpu=flag.builder is Builder.MACHINE)
    if not flag.builder.is_file:
        # `native` works once a container has its GPU, and no one knows which tool reads a project's own variable.
        is_advice = parsed.kind is Kind.NATIVE or _grammar(flag.name) is lists.LOOSE
        return _as_warning(finding) if is_advice else finding
    if finding.status is Status.FAIL or flag.toolkit is None:
        return finding
    compiled = judge_flag(parsed, target, toolkit=flag.toolkit)
    # A variable that lists an architecture too old for the compiler does harm only if something is built.
    is_built = flag.name == NVCC_COMMAND or flag.name.startswith("CMAKE_")
    return compiled if is_built else _as_warning(compiled)


def extended(flag: Flag, arch: str) -> str | None:
    """Only for the lists of torch and CMake: a project's own variable may take one architecture alone."""
    parsed, target = parse_flag(flag.name, flag.text), Code(arch_number(arch))
    if parsed is None or parsed.kind is not Kind.LIST or _grammar(flag.name) not in (lists.TORCH, lists.CMAKE):
        return None
    has_cubin = any(not code.ptx and code.runs_on(target.arch) for code in parsed.codes)
    if has_cubin or (flag.toolkit and not _compiles(flag.toolkit, target.arch)):
        return None
    if _grammar(flag.name) is lists.TORCH:
        return f"{flag.text}{' ' if ' ' in flag.text else ';'}{lists.TORCH.write('', [target])}"
    return f"{flag.text};{target.arch}{'-real' if '-real' in flag.text else ''}"


def _as_warning(finding: Finding) -> Finding:
    return finding.but(status=Status.WARN) if finding.status is Status.FAIL else finding


def parse_flag(name: str, text: str) -> ParsedFlag | None:
    """`text` is the value as the tool gets it, with a CMake list joined by semicolons.

    None if `name` is no arch flag, or is a set of nvcc options with no arch option among them.
    """
    if name != NVCC_COMMAND and name not in table()["grammars"]:
        return None
    grammar = _grammar(name)
    if grammar is NVCC:
        return ParsedFlag(name, text, *grammar.read(text)) if arch_options(text) else None
    unexpanded = Meaning(Kind.UNDECIDED, reason="it depends on a value that is not known here")
    return ParsedFlag(name, text, *(unexpanded if has_placeholder(text) else grammar.read(text)))


def judge_flag(flag: ParsedFlag, target: int, *, sees_gpu: bool = False, toolkit: str | None = None) -> Finding:
    """Whether a build with this flag runs on `target`, such as 80.

    `sees_gpu` says that the build can see that GPU, which an image build cannot. `toolkit` is the version of the
    compiler, where it is known.
    """
    finding = _verdict(flag, target, sees_gpu, toolkit)
    return finding.but(subject=flag.name, expected=f"sm_{target}", observed=_shown(flag))


def _verdict(flag: ParsedFlag, target: int, sees_gpu: bool, toolkit: str | None) -> Finding:
    stated = f"{flag.name} {_shown(flag)}" if flag.name == NVCC_COMMAND else f"{flag.name}={shlex.quote(_shown(flag))}"
    fix = _fix(flag, target)
    fitting = [code for code in flag.codes if code.runs_on(target)]
    cubins = [code for code in fitting if not code.ptx]
    if flag.kind is Kind.UNDECIDED:
        return skipped(f"{stated} does not decide the architectures: {flag.reason}")
    if flag.kind is Kind.MISSPELT:
        return failed(f"{stated} is misspelt: {flag.reason}", fix=fix)
    if flag.kind is Kind.ALL:
        return _judge_all(stated, target, toolkit)
    if flag.kind is Kind.NATIVE and not cubins:
        if sees_gpu:
            return passed(f"{stated} builds for the GPU that the build sees")
        return failed(f"{stated} asks the GPU, and an image build has none: {flag.reason}", fix=fix)
    if toolkit and (refused := [code for code in flag.codes if not _compiles(toolkit, code.arch)]):
        remaining = flag._replace(codes=tuple(code for code in flag.codes if code not in refused))
        return failed(
            f"{stated} lists sm_{refused[0].arch}, which CUDA {toolkit} cannot compile for",
            fix=_fix(remaining, target) if _compiles(toolkit, target) else _newer_toolkit(target),
        )
    if not fitting:
        built = ", ".join(map(str, flag.codes))
        if flag.name in table()["additive"] and "-arch" not in dict(arch_options(flag.text)):
            return warned(f"{stated} adds only {built}, so each build must ask for sm_{target} itself", fix=fix)
        return failed(f"{stated} builds nothing that runs on sm_{target}, only {built}", fix=fix)
    if not cubins:
        return warned(
            f"{stated} covers sm_{target} only through PTX ({max(fitting)}), which the driver must compile at the"
            " first start, and cannot if it is older than the toolkit",
            fix=fix,
        )
    if flag.kind is Kind.LIST and flag.reason:
        plain = flag._replace(codes=tuple(code._replace(suffix=code.suffix.strip("f")) for code in flag.codes))
        return warned(f"{stated} covers sm_{target}, but {flag.reason}", fix=_fix(plain, target))
    best = max(cubins)
    return passed(f"{stated} covers sm_{target}" + ("" if best == Code(target) else f" with {best}"))


def _judge_all(stated: str, target: int, toolkit: str | None) -> Finding:
    # Any cubin of the same major version will do, and `all-major` has the first.
    if toolkit and not _compiles(toolkit, target) and not _compiles(toolkit, target // 10 * 10):
        message = f"{stated} builds no native code for sm_{target}, which CUDA {toolkit} cannot compile for"
        has_ptx = any(_compiles(toolkit, older) and toolkits_for(older) for older in range(target))
        return (warned if has_ptx else failed)(message, fix=_newer_toolkit(target))
    return passed(f"{stated} builds for every architecture that its toolkit knows")


def _compiles(toolkit: str, arch: int) -> bool:
    toolkits: VersionRange | None = toolkits_for(arch)
    return toolkits is None or toolkits.admits(toolkit, numeric)


def _newer_toolkit(target: int) -> str:
    return f"Build with CUDA {toolkits_for(target)}."


def _grammar(name: str) -> Grammar:
    return NVCC if name == NVCC_COMMAND else _GRAMMARS[table()["grammars"][name]]


def _shown(flag: ParsedFlag) -> str:
    """Of nvcc's options only those about architectures, since the others may hold anything."""
    if _grammar(flag.name) is NVCC:
        return " ".join(f"{name}={value}" for name, value in arch_options(flag.text))
    return flag.text


def _fix(flag: ParsedFlag, target: int) -> str:
    if _grammar(flag.name) is NVCC:
        where = "" if flag.name == NVCC_COMMAND else f" in {flag.name}"
        return f"Replace the arch options{where} with {flag.corrected(target)}, and rebuild."
    return f"Set {flag.name}={shlex.quote(flag.corrected(target))}, and rebuild."
