"""CANN and NNAL: which install is in use, what its set_env.sh has set, and whose kernels it holds."""

from __future__ import annotations

import posixpath
from typing import Iterator

from conformance.probe import Collected, Fact, Host, Request, absent, from_os_error, known, numbers_in, unreadable
from conformance.probe.native.elf import CorruptBinary, open_elf
from conformance.probe.native.shared_objects import System
from conformance.probe.native.walk import files_below

from .. import info_files
from ..code.collect_builds import KERNELS, kernel_folders, named_builds, python_builds
from ..library_facts import library_fact

_PREFIX = "/usr/local/Ascend"
_INSTALLS = ("ascend-toolkit/latest", "cann", "nnae/latest", "nnrt/latest", "cann-*")
_VERSION_FILES = ("*-linux/ascend_toolkit_install.info", "ascend_*_install.info", "*-linux/ascend_*_install.info")
_FOLDER_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ATB_HOME_PATH")
_LIBRARIES = ("libascendcl.so", "libhccl.so", "libatb.so")


def collect(host: Host, request: Request) -> Collected:
    for name in _FOLDER_VARIABLES:
        # Not the value: whether it names a folder is all that is judged.
        value = host.env.get(name)
        yield f"folder.{name}", known(host.is_dir(value), name) if value else absent(name)
    yield "soc", host.variable("SOC_VERSION")
    for name in request["variables"]:
        yield f"variable.{name}", host.variable(name)
    system = System(host)
    for library in _LIBRARIES:
        yield f"library.{library}", library_fact(system, library)

    root, stated = next(_installs(host), ("", absent(_PREFIX, "CANN was not found")))
    yield "version", stated.map(info_files.parse_version)
    yield "peers", stated.map(info_files.parse_peers)
    scripts = [f"{root}/set_env.sh", f"{posixpath.dirname(root)}/set_env.sh"] if root else []
    yield "script", _first(host, scripts, _PREFIX)
    yield "libraries", _library_names(host, f"{root}/lib64") if root else absent(_PREFIX)
    opp = host.env.get("ASCEND_OPP_PATH", "")
    opp = opp if opp and host.is_dir(opp) else f"{root or _PREFIX}/opp"
    yield "kernels", kernel_folders(host, f"{opp}/built-in/{KERNELS}")

    atb = [f"{prefix}/nnal/atb" for prefix in _prefixes(host)]
    named = host.env.get("ATB_HOME_PATH", "").partition("/nnal/atb/")
    atb = [f"{named[0]}/nnal/atb", *atb] if named[1] else atb
    yield "nnal.script", _first(host, [f"{folder}/set_env.sh" for folder in atb], atb[0])
    latest = _first(host, [f"{folder}/latest" for folder in atb], atb[0])
    yield "nnal.version", latest.map(lambda link: posixpath.basename(host.resolve(link)))
    yield "nnal.libraries", _library_names(host, f"{latest.value}/atb") if latest.is_known else latest

    for pattern in request["binaries"]:
        yield f"binary.{pattern}", named_builds(host, pattern)
    yield "builds", python_builds(host, opp)
    # Releases load ATB only when one of its operators is called. Development builds of 2025 link it.
    core = host.python.find("torch_npu/lib/libtorch_npu.so") if host.python else None
    yield "links_atb", _links(host, core, "libatb.so") if core else known(False, "torch_npu")


def _library_names(host: Host, folder: str) -> Fact:
    names = {entry.name for _, entry in files_below(host, folder) if ".so" in entry.name}
    return known(sorted(names), folder)


def _links(host: Host, path: str, library: str) -> Fact:
    try:
        with open_elf(host, path) as elf:
            return known(library in elf.dynamic.needed, path)
    except CorruptBinary as error:
        return unreadable(f"cannot read {path}: {error}", path)
    except OSError as error:
        return from_os_error(error, path)


def _prefixes(host: Host) -> list[str]:
    return [_PREFIX, f"{host.home}/Ascend"]


def _installs(host: Host) -> Iterator[tuple[str, Fact]]:
    """Each install's folder and version file, beginning with the one that the environment names."""
    named = [host.env.get(name, "").rstrip("/") for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")]
    patterns = [f"{prefix}/{install}" for prefix in _prefixes(host) for install in _INSTALLS]
    usual = [root for pattern in patterns for root in sorted(host.glob(pattern), key=numbers_in, reverse=True)]
    for root in [*filter(None, named), *usual]:
        files = [path for pattern in (*_VERSION_FILES, "version.cfg") for path in host.glob(f"{root}/{pattern}")]
        if files:
            yield root, host.read(files[0])
        elif not (listing := host.list(root)).is_known and not listing.is_absent:
            yield root, listing


def _first(host: Host, paths: list[str], place: str) -> Fact:
    return next((known(path, path) for path in paths if host.exists(path)), absent(place))
