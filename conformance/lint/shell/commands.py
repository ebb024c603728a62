"""What well-known commands declare: packages, definitions, build arguments and Slurm's requests."""

import re
from collections.abc import Collection, Iterator, Sequence

from ...probe import canonical_name
from ..assignments import record
from ..model import (
    UNKNOWN,
    Command,
    Image,
    KernelLine,
    Option,
    Package,
    Resource,
    Selector,
    Unit,
    Variable,
    image_from_uri,
    snake_case,
)
from ..packages import Indexes, conda_package, pip_package

_PIP = re.compile(r"pip[\d.]*|uv|poetry")
_PIP_VALUED = {
    *("-i", "-f", "-r", "-c", "-t", "-C", "-p", "-d", "-w", "--index-url", "--extra-index-url", "--extra-index"),
    *("--index", "--default-index", "--find-links", "--torch-backend", "--requirement", "--constraint", "--target"),
    *("--python", "--prefix", "--no-binary", "--only-binary", "--extra", "--group", "--source", "--upgrade-package"),
    *("--config-settings", "--reinstall-package", "--no-build-isolation-package", "--no-install-package"),
}
_SLURM_VALUED = {"--gres", "--gpus", "-G", "--gpus-per-node", "--gpus-per-task", "--constraint", "-C"}
_ENV_OPTIONS = {"apptainer": "--env", "singularity": "--env", "mpirun": "-x", "mpiexec": "-x"}
_DEFINITION = re.compile(r"-D([A-Za-z_]\w*)(?::[A-Z]+)?=(.*)", re.S)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
# They provision machines or deploy to them, and each of their long options takes a value.
_PROVISIONERS = {"gcloud", "az", "aws", "eksctl", "helm", "sky", "xpk", "terraform", "tofu", "ansible-playbook"}
_SETTERS = {"--set", "--set-string", "-var", "--var", "-e", "--extra-vars"}
# Their -D sets a macro.
_COMPILER = re.compile(r".*cc|.*\+\+|clang.*|java")


def options(command: Command, valued: Collection[str], start: int = 1) -> Iterator[tuple[str, str, int]]:
    """Each option with its value and line. A plain argument is the value of the option ""."""
    index = start
    while index < len(command.words):
        word = command.words[index]
        name, equals, value = word.partition("=") if word.startswith("-") else ("", "=", word)
        if word[:2] in valued and word[2:3] not in ("", "="):  # -Cv100
            name, value = word[:2], word[2:]
        elif not equals and name in valued and index + 1 < len(command.words):
            index += 1
            value = command.words[index]
        yield name, value, command.lines[index]
        index += 1


def declare(command: Command, unit: Unit) -> None:
    program, words = command.program, command.words
    verbs: tuple[str, ...] = ("install", "enable") if words[1:3].count("module") else ("install", "add", "create")
    if program == "zypper":
        verbs = ("install", "in")
    verb = next((index for index, word in enumerate(words[:8]) if word in verbs), 0)
    if verb and any(_PIP.fullmatch(word.rpartition("/")[2]) for word in words[:verb]):
        _pip(command, verb + 1, unit)
    elif arguments := _pip_arguments(words, "config"):
        _pip_config(arguments, command, unit)
    elif (arguments := _pip_arguments(words, "uninstall")) and unit.kind == "dockerfile" and not command.conditional:
        gone = set(map(canonical_name, arguments))
        unit.packages = [each for each in unit.packages if each.manager != "pip" or each.name not in gone]
    elif verb and program in ("conda", "mamba", "micromamba"):
        for name, value, line in options(command, ("-n", "-p", "-c", "--name", "--prefix", "--channel"), verb + 1):
            unit.packages += [] if name else conda_package(value, line, command.conditional)
    elif verb and program in ("apt", "apt-get", "dnf", "yum", "microdnf", "tdnf", "zypper"):
        for name, value, line in options(command, (), verb + 1):
            if not name and not value.endswith("-"):  # apt's sign for a removal
                unit.packages.append(system_package(value, line, command.conditional))
    elif verb and program == "ubuntu-drivers":
        unit.packages += [system_package(word, command.line, command.conditional) for word in words[verb + 1 :]]
    elif program in ("kubectl", "oc"):
        found = options(command, ["--image"])
        unit.images += [Image(value, line, command.conditional) for name, value, line in found if name == "--image"]
    elif program in _PROVISIONERS:
        _provision(command, unit)
    elif (program == "ml" and words[1:2] != ("unload",)) or (
        program == "module" and "".join(words[1:2]) in ("load", "add", "swap", "switch")
    ):
        first = len(words) - 1 if "".join(words[1:2]) in ("swap", "switch") else 1
        for word, line in zip(words[first:], command.lines[first:]):
            if module := re.fullmatch(r"(?!-)(?:\S*/)?([\w+-]+)/(\d[\w.]*)\S*", word):
                unit.packages.append(Package(module[1].lower(), f"=={module[2]}", line, "module", command.conditional))
    elif program in ("srun", "sbatch", "salloc"):
        slurm_request(command, unit)
    elif program == "grubby":
        added = (KernelLine(text, line, False) for name, text, line in options(command, ["--args"]) if name == "--args")
        unit.kernel_lines.extend(added)
    elif not _COMPILER.fullmatch(program):
        _build_settings(command, unit)


def system_package(text: str, line: int, conditional: bool) -> Package:
    """NAME or NAME=VERSION."""
    name, _, version = text.partition("=")
    return Package(name, f"=={version}" if version else "", line, "system", conditional)


def _provision(command: Command, unit: Unit) -> None:
    following = zip(command.words, command.words[1:])
    valued = {word for word, after in following if word.startswith("-") and not after.startswith("-")}
    for name, value, line in options(command, {word for word in valued if len(word) > 2 or word in _SETTERS}):
        prefix = [] if name in _SETTERS else [name]
        if "=" in value and name:
            pairs = [([*prefix, *key.split(".")], text) for key, text in re.findall(r"([^,=\s]+)=([^,\s]*)", value)]
        else:
            pairs = [([name], value)] if name else []
        for keys, text in pairs:
            path = ".".join(map(snake_case, keys))
            unit.options.append(Option(path, tuple(text.split(",")), line, command.conditional))
            if path.endswith("image") and ":" in text:
                unit.images.append(Image(text, line, command.conditional))


def build_argument(unit: Unit, name: str, value: str, line: int, conditional: bool = False) -> None:
    record(unit, Variable(name, value, line, "arg", conditional))
    if re.search("IMAGE|BASE|CONTAINER", name, re.I):
        unit.images.append(Image(value, line, conditional))


def slurm_request(command: Command, unit: Unit) -> None:
    for name, value, line in options(command, {*_SLURM_VALUED, "--container-image", "--export"}):
        if name == "--export":
            _job_environment(value, line, command, unit)
        elif name == "--container-image":
            unit.images.append(Image(image_from_uri(value), line, command.conditional))
        elif name in ("--constraint", "-C"):
            unit.selectors.append(Selector("constraint", tuple(value.split("|")), line, command.conditional))
        elif name in _SLURM_VALUED:
            for request in value.split(","):
                kind = r"gpu(?::|$)" if name == "--gres" else r"(?:gpu(?::|$))?"
                pattern = kind + r"(?:([^:]*[^\d:][^:]*):?)?(\d{1,6})?"
                if match := re.fullmatch(pattern, request):
                    unit.resources.append(Resource("gpu", int(match[2]) if match[2] else None, line))
                    unit.selectors += [Selector("gres", (match[1],), line, command.conditional)] if match[1] else []


def _job_environment(text: str, line: int, command: Command, unit: Unit) -> None:
    """NAME=VALUE,NAME=VALUE."""
    for name, value in re.findall(r"(?:^|,)(\w+)=(.*?)(?=,\w+=|,ALL\b|$)", text):
        record(unit, Variable(name, value, line, "env", command.conditional, runtime=True))


def _pip_arguments(words: Sequence[str], verb: str) -> list[str]:
    """What follows `pip VERB`, without options."""
    for index in range(1, min(len(words), 8)):
        if words[index] == verb and _PIP.fullmatch(words[index - 1].rpartition("/")[2]):
            return [word for word in words[index + 1 :] if not word.startswith("-")]
    return []


def _pip_config(arguments: Sequence[str], command: Command, unit: Unit) -> None:
    """A setting counts as the variable that does the same."""
    if len(arguments) == 3 and arguments[0] == "set":
        name = "PIP_" + arguments[1].rpartition(".")[2].replace("-", "_").upper()
        unit.variables.append(Variable(name, UNKNOWN if command.conditional else arguments[2], command.line, "local"))


def _pip(command: Command, start: int, unit: Unit) -> None:
    indexes = Indexes.from_environment(unit)
    arguments = list(options(command, _PIP_VALUED, start))
    for name, value, line in arguments:
        indexes = indexes.with_option(name, value)
        if name in ("-C", "--config-settings"):  # as scikit-build-core reads them
            text = value.replace("cmake.define.", "-D").replace("cmake.args=", "")
            record(unit, Variable(name, text, line, "local", command.conditional))
    texts = [(value, line) for name, value, line in arguments if not name]
    new = [each for text in texts for each in pip_package(*text, indexes, command.conditional, unit.machine)]
    # An image has one Python as a rule, where a later pin replaces an earlier one. A script may have several.
    if unit.kind == "dockerfile" and not {"-t", "--target", "--python", "--prefix"} & {each[0] for each in arguments}:
        pinned = {each.name for each in new if each.version and not each.conditional}
        unit.packages = [each for each in unit.packages if each.manager != "pip" or each.name not in pinned]
    unit.packages += new


def _build_settings(command: Command, unit: Unit) -> None:
    conditional, previous = command.conditional, ""
    for word, line in zip(command.words[1:], command.lines[1:]):
        if "=" in word:
            if word.startswith("--build-arg="):
                previous, word = word.split("=", 1)
            if match := _DEFINITION.fullmatch(f"-D{word}" if previous == "-D" else word):
                defined = Variable(match[1], match[2].replace("\\;", ";"), line, "define", conditional)
                # One that came here through a variable has been noted on that variable's line.
                if not any(each[:2] == defined[:2] and each.kind == "define" for each in unit.variables[-200:]):
                    unit.variables.append(defined)
            elif match := _ASSIGNMENT.fullmatch(word):
                if previous == "--build-arg":
                    build_argument(unit, match[1], match[2], line, conditional)
                elif previous == _ENV_OPTIONS.get(command.program):
                    _job_environment(word, line, command, unit)
                elif command.program in ("make", "gmake"):
                    record(unit, Variable(match[1], match[2], line, "define", conditional))
        elif word.startswith("docker://"):
            unit.images.append(Image(image_from_uri(word), line, conditional))
        previous = word
