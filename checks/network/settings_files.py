"""NCCL's settings, from the environment and its files, read as src/misc/param.cc reads them. It runs on the target."""

from __future__ import annotations

import re
from typing import TypedDict

from conformance.probe import Host, safe_value

ENVIRONMENT = "the environment"
# The ones that are judged. No other leaves the target.
NAMES = re.compile(
    r"NCCL_(SOCKET_IFNAME|SOCKET_FAMILY|COMM_ID|NET|NET_PLUGIN|NET_GDR_LEVEL|TOPO_FILE|CONF_FILE|MNNVL_ENABLE"
    r"|DMABUF_ENABLE|IB_(HCA|DISABLE|GID_INDEX|ADDR_FAMILY|ADDR_RANGE|ROCE_VERSION_NUM))|FI_PROVIDER"
)
_MEANT_AS_A_SETTING = re.compile(r"\s*(?:export\s+)?([NR]CCL_\w+)\s*=")


class NcclSetting(TypedDict):
    value: str
    source: str  # `ENVIRONMENT`, or "file:line"
    ends_in_crlf: bool  # its line does. The value is without that, as newer releases read it


class IgnoredLine(TypedDict):
    name: str
    source: str


def read_settings(host: Host, library: str) -> tuple[dict[str, NcclSetting], list[IgnoredLine]]:
    """The first to give a name wins. `library` is in the names of the files: /etc/nccl.conf."""
    found = [(name, value, ENVIRONMENT, False) for name, value in host.env.items()]
    ignored: list[IgnoredLine] = []
    home = host.env.get("HOME") or (None if host.live else "/root")
    own_file = host.env.get("NCCL_CONF_FILE") or (home and f"{home}/.{library}.conf")
    for path in filter(None, [own_file, f"/etc/{library}.conf"]):
        for number, line in enumerate(_lines(host, path), 1):
            name, equals, value = line.partition("=")
            meant = _MEANT_AS_A_SETTING.match(line)
            if meant and meant[1] != name:
                ignored.append({"name": meant[1], "source": f"{path}:{number}"})
            elif equals:
                found.append((name, value.rstrip("\r"), f"{path}:{number}", value.endswith("\r")))
    settings: dict[str, NcclSetting] = {}
    for name, value, source, is_crlf in found:
        if NAMES.fullmatch(name) and name not in settings:
            settings[name] = {"value": safe_value(name, value[:1023]), "source": source, "ends_in_crlf": is_crlf}
    return settings, ignored[:20]


def _lines(host: Host, path: str) -> list[str]:
    """Not `host.read`, which would trim the blanks that make NCCL ignore a line."""
    try:
        with host.open(path) as file:
            return file.read(2**20).decode("utf-8", "replace").replace("\ufeff", " ").split("\n")
    except (OSError, ValueError):  # NCCL passes over it too
        return []
