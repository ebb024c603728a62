"""`ansible://GROUP`: the hosts of an Ansible inventory, reached through testinfra."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ...errors import UsageError
from ..base import Profiled, Target
from .address import Address
from .hostlist import expand
from .inventory import read_inventory
from .testinfra_host import BackendTarget

PROFILE_VARIABLE = "conformance_profile"

# Named as testinfra names them.
_FILES = ("ansible_inventory", "ssh_config", "ssh_identity_file")
_FLAGS = ("force_ansible", "sudo")
# To skip Ansible, testinfra reads these of a host's variables itself, as they are written.
_READ = re.compile(r"ansible_(connection|host|port|user|become(_user)?|ssh_(pass|\w+_args)|(ssh_)?private_key_file)")
# Ansible's other names for how to log in, which testinfra passes over.
_UNREAD = re.compile(r"ansible_(password|ssh_(host|port|user|password|args)|become_(method|pass(word)?))")


def parse(text: str, rest: str) -> list[Target]:
    address = Address.parse(text, rest, [*_FILES, *_FLAGS])
    settings: dict[str, Any] = {name: address.flag(name) for name in _FLAGS}
    settings |= {name: os.path.expanduser(path) for name, path in address.options.items() if name in _FILES}
    try:
        from testinfra.backend.ansible import AnsibleBackend
        from testinfra.utils.ansible_runner import AnsibleRunner
    except ImportError:
        raise UsageError("ansible:// needs testinfra. Install gpu-conformance with its testinfra extra.") from None
    runner = AnsibleRunner.get_runner(settings.get("ansible_inventory"))
    runner.inventory = read_inventory(runner.inventory_file)
    targets: list[Target] = []
    for host in _hosts(runner, address):
        variables = runner.inventory["_meta"].get("hostvars", {}).get(host, {})
        address.match(r"[\w:][\w.:@%-]*", host, "GROUP, whose hosts have plain names")
        python = _text(variables, "ansible_python_interpreter")
        own = {**settings, "force_ansible": settings["force_ansible"] or _testinfra_misreads(variables)}
        target = BackendTarget(f"ansible://{host}", AnsibleBackend(host, **own), python, tuple(settings.items()))
        profile = address.profile or _profile(host, variables)
        targets.append(Profiled(target, profile) if profile else target)
    return targets


def _hosts(runner: Any, address: Address) -> list[str]:
    hosts: list[str] = []
    for pattern in expand(address.names or "all"):
        try:
            matching = runner.get_hosts(pattern)
        except RuntimeError:
            raise UsageError(
                "Ansible found no host in the inventory. Name one with ?ansible_inventory=FILE, "
                "and see what `ansible-inventory -i FILE --list` says."
            ) from None
        if not matching:
            groups = ", ".join(sorted(set(runner.inventory) - {"_meta"}))
            raise UsageError(f"ansible://{pattern} matches no host. The inventory's groups are {groups}.")
        hosts += matching
    return list(dict.fromkeys(hosts))


def _testinfra_misreads(variables: Mapping[str, Any]) -> bool:
    """Whether testinfra's own client would reach another host than Ansible's does, or log in another way."""
    become = _text(variables, "ansible_become") or ""
    password = variables.get("ansible_ssh_pass", "")
    return bool(
        any(_UNREAD.fullmatch(name) for name in variables)
        or any(_READ.fullmatch(name) and _needs_resolving(value) for name, value in variables.items())
        or become.lower() in ("false", "no", "n", "f", "off", "0")  # any text is true to it, and it would use sudo
        or re.search(r"[/?#%\[\]]", str(password))  # it puts the password in a URL without quoting it
    )


def _needs_resolving(value: Any) -> bool:
    """A template, or the table in which ansible-inventory wraps a value from the vault or from a plugin."""
    return isinstance(value, dict) or "{{" in str(value)


def _profile(host: str, variables: Mapping[str, Any]) -> str | None:
    if PROFILE_VARIABLE not in variables:
        if misspelt := next((name for name in variables if name.lower() == PROFILE_VARIABLE), None):
            raise UsageError(f"ansible://{host}: write {misspelt} as {PROFILE_VARIABLE}")
        return None
    # Under [group:vars], Ansible takes a comment for a part of the value.
    profile = re.split(r"\s+[#;]", _text(variables, PROFILE_VARIABLE) or "")[0]
    if not profile or "{{" in profile:
        raise UsageError(f"ansible://{host}: {PROFILE_VARIABLE} must be a profile's name or path, with no template")
    return profile


def _text(variables: Mapping[str, Any], name: str) -> str | None:
    value = variables.get(name)
    if isinstance(value, dict):  # how ansible-inventory writes text that came from an inventory script or plugin
        value = value.get("__ansible_unsafe")
    return value if isinstance(value, str) else None
