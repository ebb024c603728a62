"""Shell scripts, with the two kinds that say more than their commands: Slurm batch scripts and GRUB's defaults."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import UsageError
from ...files import read_text
from ..model import Command, KernelLine, Unit, is_decided
from ..shell.commands import slurm_request
from ..shell.lexer import split_words
from ..shell.script import Shell
from ..shell.words import expand
from ..text import Text, without_templates

_GRUB_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
_TEMPLATE = re.compile(r"\.(?:j2|jinja2?|tpl|tftpl|tmpl|gotmpl|template)$")
_MAX_DROP_IN_BYTES = 2**16


def read(path: str, text: str) -> list[Unit]:
    is_defaults = Path(path).name.lower() in ("grub", "grub.j2", "grub.default")
    units = [Unit(path, "grub" if is_defaults or path.endswith(".cfg") else "script")]
    for directive in _sbatch_directives(text):
        slurm_request(directive, units[0])
    if _TEMPLATE.search(path):
        Shell(units[0], units).run_nested(Text.of(_without_directives(text)))
    else:
        Shell(units[0], units).run(Text.of(text))
    add_kernel_line(units[0], complete=is_defaults)
    if is_defaults:
        units[0].kernel_lines += [KernelLine(each, 0, False) for each in _drop_ins(Path(path))]
    return units


def _without_directives(text: str) -> str:
    """A template's conditions become the shell's, undecided."""
    for keyword, shell in (("if|for", "if template; then"), ("else|elif", "else"), ("endif|endfor", "fi")):
        text = re.sub(rf"(?m)^[ \t]*(?:\{{%|%\{{)[-~]? *(?:{keyword})\b[^}}\n]*\}}[ \t]*$", shell, text)
    return without_templates(text.replace("$${", "${"))


def add_kernel_line(unit: Unit, complete: bool) -> None:
    """The two variables add up, in this order. `complete` says that no other file sets them."""
    for name in _GRUB_VARIABLES:
        parts: list[KernelLine] = []
        for each in unit.variables:
            if each.name == name:
                text = each.value if each.added is None else each.added
                decided = is_decided(text) and not each.conditional and (each.added is None or bool(parts))
                if each.added is None:
                    parts = []
                parts.append(KernelLine(text, each.line, complete and decided))
        unit.kernel_lines += parts


def _drop_ins(defaults: Path) -> Iterator[str]:
    """What the files in grub.d beside it say. Their lines are judged as their own."""
    for path in sorted(defaults.with_name("grub.d").glob("*.cfg"))[:100]:
        try:
            text = read_text(path, _MAX_DROP_IN_BYTES) if path.is_file() else ""
        except UsageError:
            continue
        yield from re.findall(r"""(?m)^\s*(?:export\s+)?GRUB_CMDLINE_LINUX\w*\+?=["']?([^"'\n]*)""", text)


def _sbatch_directives(text: str) -> Iterator[Command]:
    """Slurm reads them up to the first command."""
    if "#SBATCH" not in text:
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("#SBATCH"):
            written = re.sub(r"\s#.*", "", line)
            words = tuple(expand(word, lambda name: None) for word, _ in split_words(Text.of(written)))
            yield Command(words, (number,) * len(words))
        elif line.strip() and not line.lstrip().startswith("#"):
            return
