"""Which reader a file gets: by its name, or where that says nothing, by its content."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import PurePath

from ...files import decode
from ..model import Image, Unit, Unreadable, image_from_uri
from ..packages import settle_markers

_NOT_OURS = re.compile(r"\.(?:md|rst|py|ipynb|dockerignore|patch|diff|orig|bak|html|png|svg)$")
_TEMPLATE = r"(?:\.(?:j2|jinja2?|tpl|tftpl|tmpl|gotmpl|template|envsubst))?$"
# The first match wins. Each reader is `read(path, text)` in that module, which is imported when it is needed.
_READERS = [
    ("bake", r"bake[^/]*(?<!\.pkr)(?<!\.pkrvars)\.hcl$|docker-bake[^/]*\.json$"),
    ("terraform", r"\.(?:tf|tofu|tfvars)$|(?<!\.lock)\.hcl$"),
    ("yaml_files", rf"\.ya?ml{_TEMPLATE}|\.tf(?:vars)?\.json$|(?:^|/)kustomization$"),
    (None, r"\.json$"),
    ("scripts", rf"\.(?:sh|bash|sbatch|slurm|sl|bsub|pbs|envrc){_TEMPLATE}"),
    ("scripts", r"(?:^|/)grub(?:\.j2|\.default)?$|grub\.d/[^/]+\.cfg$"),
    ("dockerfile", r"(?:^|[/._-])(?:docker|container)file(?:[._-][^/]*)?$"),
    ("cmake", r"(?:^|/)cmakelists\.txt$|\.cmake$"),
    ("make", r"(?:^|/)(?:gnu)?makefile(?:[._-][^/]*)?$|\.(?:mk|make)$"),
    ("dotenv", r"\.env$|(?:^|/)\.env[._-][^/]*$"),
    ("requirements", r"(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)$"),
    ("pyproject", r"(?:^|/)pyproject\.toml$"),
    ("pixi", r"(?:^|/)pixi\.toml$"),
    ("uv_lock", r"(?:^|/)uv\.lock$"),
]
# In a folder, files with these endings are opened to see what they are.
_WORTH_A_LOOK = {"", ".def", ".job", ".sub", ".batch", ".cfg", ".tpl", ".tftpl", ".tmpl", ".template", ".j2", ".recipe"}
_HEAD_BYTES = 4096
# What a file says of itself.
_MARKS = [
    ("scripts", r"\A#! ?\S*/(?:env +)?(?:ba|da|z)?sh\b|^#(?:SBATCH|PBS|BSUB) "),
    ("yaml_files", r"\A(?:[ \t]*(?:#.*|---)?\n)*(?:#cloud-config|apiVersion:)"),
    ("apptainer", r"\A(?:[ \t]*(?:#.*)?\n)*[ \t]*(?i:(?:from:.*\n)?bootstrap)[ \t]*:"),
]
# What a named file looks like.
_SHAPES = [
    (None, r"\A#!|\0"),
    ("dockerfile", r"\A(?:[ \t]*(?:#.*|(?i:ARG) .*)?\n)*(?i:FROM) +(?:--\S+ +)?\S+(?: +(?i:AS) +\S+)?[ \t]*$"),
    ("bake", r'^target +"[^"\n]+" *\{|\A\s*\{\s*"(?:target|group)"'),
    ("terraform", r'^(?:resource|module|variable) +"[^"\n]+".*\{'),
    ("yaml_files", r'\A(?:[ \t]*(?:#.*)?\n)*(?:---|(?:- )?[\w./-]+:(?:\s|$))|\A\s*\{(?s:.*)"apiVersion"'),
    ("uv_lock", r"^\[\[package\]\]"),
    ("pixi", r"^\[(?:workspace|pypi-dependencies|dependencies)\]"),
    ("pyproject", r"^\[(?:project|tool\.(?:poetry|uv|pixi)[\w.-]*)\]"),
    ("cmake", r"^(?i:cmake_minimum_required|project|set)\("),
    ("requirements", r"^(?:[A-Za-z][\w.-]*(?:\[[\w, -]+\] *(?:$|[<>=~]=)|[<>=~]=\d)|--(?:extra-)?index-url)"),
    ("scripts", r"^[ \t]*(?:export \w+=|(?:sudo )?(?:pip3?|uv pip|apt-get|docker|podman|module|srun|cmake) [a-z-])"),
    ("dotenv", r"\A(?:[ \t]*(?:#.*)?\n)*[A-Z_][A-Z\d_]*="),
]
_IMAGE_VARIABLE = re.compile(r"(?i)(?:^|_)(?:image|img|container)(?:_(?:uri|url|name|ref|tag))?$")


def reader_for(path: str) -> str | None:
    """None for a file that is not one of ours. Only its first lines are read, and only if its name says nothing."""
    lowered = path.lower()
    if _NOT_OURS.search(lowered):
        return None
    for name, pattern in _READERS:
        if re.search(pattern, lowered):
            return name
    file = PurePath(lowered)
    # A look at a pipe would use up what it has.
    if (file.suffix not in _WORTH_A_LOOK and file.stem != "singularity") or not os.path.isfile(path) or path == "-":
        return None
    try:
        with open(path, "rb") as opened:
            return _first(_MARKS, decode(opened.read(_HEAD_BYTES)))
    except OSError:
        return None


def reader_for_text(path: str, text: str) -> str | None:
    """For a file that was asked for by name, or a stream."""
    return None if _NOT_OURS.search(path.lower()) else _first([*_MARKS, *_SHAPES], text[: 16 * _HEAD_BYTES])


def _first(patterns: Sequence[tuple[str | None, str]], text: str) -> str | None:
    return next((name for name, pattern in patterns if re.search(pattern, text, re.M)), None)


def read_units(reader: str, path: str, text: str) -> list[Unit]:
    units: list[Unit] = import_module(f"{__package__}.{reader}").read(path, text)
    if reader == "scripts" and "apiVersion:" in text:
        from .heredocs import manifests

        with suppress(Unreadable):  # a template of a script need not be one
            units += manifests(path, text)
    for unit in units:
        settle_markers(unit)
    if reader in ("scripts", "dotenv", "make"):
        units += _images_in_variables(units)
    return units


def _images_in_variables(units: list[Unit]) -> list[Unit]:
    """An image that the file names and does not start is started by something that reads the variable."""
    started = {image.reference for unit in units for image in unit.images}
    found: dict[str, Unit] = {}
    for each in units[0].variables:
        if _IMAGE_VARIABLE.search(each.name) and re.fullmatch(r"\S+/[^\s:]+:\S+", each.value[:500]):
            reference = image_from_uri(each.value)
            if reference not in started:
                unit = found.setdefault(each.name, Unit(units[0].path, "yaml", line=each.line))
                unit.images.append(Image(reference, each.line, each.conditional))
    return list(found.values())
