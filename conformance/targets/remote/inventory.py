"""An Ansible inventory, whole or not at all. By itself, Ansible warns of what it cannot read and drops those hosts."""

import json
import re
import shutil
from typing import Any

from ...errors import TargetError, UsageError
from .call import call

MAX_SECONDS = 300

_SETTINGS = ("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true", "ANSIBLE_VERBOSITY=0", "ANSIBLE_NOCOLOR=true")
_UNPARSED = re.compile(r"Completely failed to parse inventory source (\S+)")
_SKIPPED = re.compile(r"Skipping (?:unexpected )?(?:key )?[('][^)']{1,100}[)'](?: in group \([^)]{1,100}\))?")
_NO_LOCALE = re.compile(r"Ansible (?:requires the locale encoding|could not initialize the preferred locale)")


def read_inventory(source: str | None) -> dict[str, Any]:
    """As `ansible-inventory --list` gives it. With no `source`, Ansible's settings name one."""
    if shutil.which("ansible-inventory") is None:
        raise UsageError("ansible:// needs Ansible's ansible-inventory on PATH")
    command = ["ansible-inventory", *(["-i", source] if source else []), "--list"]
    try:
        reply = call(["env", *_SETTINGS, *command], MAX_SECONDS)
    except TargetError as error:
        raise UsageError(f"ansible-inventory did not list the inventory: {error}") from None
    # The rest of Ansible's words may quote a line of the inventory, with a password on it.
    said = " ".join(reply.stderr.decode(errors="replace").split())
    advice = f"See what `{' '.join(command)}` says."
    if unparsed := _UNPARSED.search(said):
        raise UsageError(f"Ansible cannot read {unparsed[1]}, so hosts would be left out. {advice}")
    if skipped := _SKIPPED.search(said):
        raise UsageError(f"Ansible passes over a part of the inventory: {skipped[0]}. {advice}")
    if _NO_LOCALE.search(said):
        raise UsageError("Ansible runs only in a UTF-8 locale that is installed. Set LC_ALL=C.UTF-8.")
    try:
        inventory: dict[str, Any] = json.loads(reply.stdout)
    except ValueError:
        raise UsageError(f"Ansible cannot read the inventory. {advice}") from None
    return inventory
