"""CUDA toolkits, their compiler, cuDNN and NCCL, wherever they are installed. Read from files where files tell."""

from __future__ import annotations

import json
import posixpath
import re
from functools import partial
from typing import Iterable

from conformance.probe import Collected, Fact, Host, PythonEnv, Request, absent, known, numbers_in, unavailable

from .wheels import loaded_wheel

_LIBRARY_FOLDERS = ("lib64", "lib", "targets/*/lib", "lib/*-linux-gnu")
_HEADER_FOLDERS = ("include", "targets/*/include", "include/*-linux-gnu")
# The header that states each library's version, and its three macros.
_HEADERS = {
    "cudnn": ("cudnn_version*.h", ("CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL")),
    "nccl": ("nccl.h", ("NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH")),
}


def collect(host: Host, request: Request) -> Collected:
    variable = next((name for name in ("CUDA_HOME", "CUDA_PATH") if host.env.get(name)), None)
    home = host.env[variable] if variable else None
    nvcc = (home and host.which(f"{home}/bin/nvcc")) or host.which("nvcc") or host.which("/usr/local/cuda/bin/nvcc")
    nvcc_prefix = nvcc and posixpath.dirname(posixpath.dirname(host.resolve(nvcc)))
    versioned = sorted(host.glob("/usr/local/cuda-[0-9]*"), key=numbers_in, reverse=True)
    candidates = [home, host.env.get("CONDA_PREFIX"), nvcc_prefix, "/usr/local/cuda", "/opt/cuda", "/usr", *versioned]
    prefixes = list(dict.fromkeys(filter(None, candidates)))

    compiler = _nvcc_version(host, nvcc, nvcc_prefix) if nvcc and nvcc_prefix else absent("PATH", "there is no nvcc")
    installed = _first(
        [*(_toolkit(host, prefix) for prefix in prefixes), compiler], "no CUDA toolkit or runtime is installed"
    )
    if home and not _toolkit(host, home).is_known and nvcc != f"{home}/bin/nvcc":
        installed = absent(home, f"{variable} is {home}, which holds no CUDA toolkit")
    yield "system", installed
    yield "nvcc", compiler
    yield "gcc_limit", _gcc_limit(host, nvcc_prefix) if nvcc_prefix else compiler
    yield "gcc", _gcc_major(host) if nvcc else compiler
    for name in _HEADERS:
        yield (
            f"system_{name}",
            _first((_library(host, prefix, name) for prefix in prefixes), f"{name} is not installed"),
        )
    for name in ("runtime", *_HEADERS):
        found = host.python_fact
        yield f"python_{name}", _in_python(host, found.value, name) if found.is_known else found


def _first(facts: Iterable[Fact], reason: str) -> Fact:
    return next((fact for fact in facts if fact.is_known), absent("the usual folders", reason))


def _search(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.M)
    return match[1] if match else None


def _files(host: Host, prefix: str, folders: Iterable[str], pattern: str) -> list[str]:
    return [path for folder in folders for path in host.glob(f"{prefix}/{folder}/{pattern}")]


def _toolkit(host: Host, prefix: str) -> Fact:
    """Many toolkits have neither version file. Only the first names the update, as in 12.4.1."""
    stated = host.read(f"{prefix}/version.json").map(_stated_version)
    if stated.is_known:
        return stated
    clues = [host.read(f"{prefix}/version.txt").map(partial(_search, r"(\d+\.\d+)"))]
    for path in _files(host, prefix, _LIBRARY_FOLDERS, "libcudart.so.*.*.*"):
        clues.append(known(path, path).map(partial(_search, r"\.so\.(\d+\.\d+)\.\d+$")))
    for path in _files(host, prefix, _HEADER_FOLDERS, "cuda_runtime_api.h"):
        number = host.read(path).map(partial(_search, r"^#define +CUDART_VERSION +(\d+)"))
        clues.append(number.map(lambda text: f"{int(text) // 1000}.{int(text) % 1000 // 10}"))
    found = _first(clues, "")
    labelled = host.env.get("CUDA_VERSION", "")  # set by NVIDIA's images
    return found._replace(data=labelled) if re.fullmatch(rf"{found.data}\.\d", labelled) else found


def _stated_version(text: str) -> str | None:
    """None for a version.json that is not the toolkit's, as one in a conda environment or /usr may not be."""
    try:
        version = json.loads(text)["cuda"]["version"]
        return re.sub(r"\.\d{8}$", "", version) or None  # its third part can be a date
    except (TypeError, RecursionError):
        return None


def _nvcc_version(host: Host, nvcc: str, prefix: str) -> Fact:
    version = _toolkit(host, prefix)
    if not version.is_known:  # a wrapper script, far from its toolkit
        version = host.run([nvcc, "--version"]).map(lambda reply: _search(r"release (\d+\.\d+)", reply["stdout"]))
    return version._replace(source=nvcc)


def _gcc_limit(host: Host, prefix: str) -> Fact:
    headers = _files(host, prefix, _HEADER_FOLDERS, "crt/host_config.h")
    limits = (host.read(path).map(partial(_search, r"^#if +__GNUC__ > (\d+)")).map(int) for path in headers)
    return _first(limits, "the toolkit does not state its newest gcc")


def _gcc_major(host: Host) -> Fact:
    flags = " ".join(host.env.get(name, "") for name in ("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"))
    named = (
        _search(r"(?:-ccbin|--compiler-bindir)[= ]+(\S+)", flags)
        or host.env.get("CUDAHOSTCXX")
        or host.env.get("NVCC_CCBIN")
    )
    debians_own = host.which("/usr/lib/nvidia-cuda-toolkit/bin/gcc")
    program = named or debians_own or "gcc"
    if named and host.is_dir(named):
        program = f"{named}/gcc"
    path = host.which(program)
    if path is None:
        return absent("PATH", f"there is no host compiler {program}")
    real = host.resolve(path)
    if "clang" in real:
        return unavailable("the host compiler is clang, not gcc", path)
    if host.live:
        return host.run([path, "-dumpversion"]).map(lambda reply: numbers_in(reply["stdout"])[0])._replace(source=path)
    series = host.glob("/usr/lib/gcc/*/[0-9]*")
    major = _search(r"-(\d+)(?:\.\d+)*$", real)
    if major is None and len(series) == 1:
        major = _search(r"/(\d+)[.\d]*$", series[0])
    return known(int(major), path) if major else unavailable(f"the version of {path} cannot be told from files", path)


def _library(host: Host, prefix: str, name: str) -> Fact:
    # The library comes first: run-time images have no headers.
    for path in sorted(_files(host, prefix, _LIBRARY_FOLDERS, f"lib{name}.so.*.*"), key=numbers_in, reverse=True):
        return known(path.rpartition(".so.")[2], path)
    header, macros = _HEADERS[name]
    for path in _files(host, prefix, _HEADER_FOLDERS, header):
        parts = [_search(rf"^#define +{macro} +(\d+)", host.read(path).data or "") for macro in macros]
        if all(parts):
            return known(".".join(filter(None, parts)), path)
    return absent(prefix)


def _in_python(host: Host, python: PythonEnv, name: str) -> Fact:
    """From a wheel, or from the conda environment that the Python belongs to."""
    pattern = r"nvidia-cuda-runtime(-cu1[12])?" if name == "runtime" else rf"nvidia-{name}-cu\d+"
    if wheel := loaded_wheel(host, python, pattern):
        version = ".".join(wheel.version.split(".")[:2]) if name == "runtime" else wheel.version
        return known(version, wheel.metadata)
    if not host.is_dir(f"{python.prefix}/conda-meta"):
        return absent(python.executable)
    return _toolkit(host, python.prefix) if name == "runtime" else _library(host, python.prefix, name)
