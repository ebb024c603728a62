"""What a name says about the value that is given to it."""

from __future__ import annotations

import re
from functools import lru_cache

# One of these is in every name that may be a secret's. Most texts have none, and need no closer look.
HINTS = ("token", "secret", "pass", "pwd", "credential", "auth", "key", "pat", "bearer")

_PASSWORDS = ("password", "passwd", "passphrase", "secret", "sshpass")
_ENDINGS = (*_PASSWORDS, "token", "apikey", "apikeys", "accesskey", "secretkey", "privatekey")
_SURE_WORDS = ("credential", "credentials", "authorization", "bearer")
# By themselves, these are as often a toleration's key, a count of passes or a folder.
_DOUBTFUL_WORDS = ("key", "pass", "pwd", "auth", "pat")
# The name is about a secret: HF_TOKEN_PATH.
_HARMLESS_LAST = "file path dir sock name len length size count limit type method mode enabled timeout ttl ids stdin"
# The word has another sense after these: eos_token, topologyKey, --no-auth.
_HARMLESS_BEFORE = (
    "no max min num per eos bos pad unk sep cls mask next first last stop start end special "
    "sort cache topology label partition public host dispatch lookup forward backward"
)


@lru_cache(maxsize=1024)
def secrecy(name: str) -> str:
    """ "sure", "doubtful" where the value must decide, or "" for a name that is not a secret's."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
    # An imagePullSecret is a secret's name.
    if not words or name == "PWD" or words[:2] == ["image", "pull"]:
        return ""
    if words[-1] in ("tiktoken", *_HARMLESS_LAST.split()):
        return ""
    harmless = _HARMLESS_BEFORE.split()
    pairs = zip(["", *words], words)
    words = ["-" if before in harmless and word in ("token", *_DOUBTFUL_WORDS) else word for before, word in pairs]
    if "".join(words).endswith(_ENDINGS) or words[-1] in _SURE_WORDS or any(word in _PASSWORDS for word in words):
        return "sure"
    if words[-1] in _DOUBTFUL_WORDS and name.rpartition(".")[2].strip("-").lower() != words[-1]:
        return "sure"
    return "doubtful" if any(word in (*_ENDINGS, *_SURE_WORDS, *_DOUBTFUL_WORDS) for word in words) else ""


def is_passphrase_name(name: str) -> bool:
    """Its value is likely to be several ordinary words."""
    return "passphrase" in re.sub("[^a-z]", "", name.lower())


def is_password_name(name: str) -> bool:
    """Its value may be a short number, which under any other name is a count."""
    return name.lower().endswith(_PASSWORDS)
