"""Recognise secrets in text, on the target and on the way out.

The patterns are compiled on first use, since most runs meet no text that needs them. Each takes linear time.
"""

from __future__ import annotations

import re
from typing import Iterator, Mapping, Sequence

from .secret_names import HINTS, is_passphrase_name, is_password_name, secrecy

HIDDEN = "<hidden>"

_PREFIXES = (
    *("hf_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "nvapi-", "npm_"),
    *("pypi-", "dckr_pat_", "wandb_v1_", "xoxb-", "xoxp-", "xoxa-", "AKIA", "ASIA", "AIza", "ya29.", "hvs."),
)
# Also after an escaped line end, a colour code or an escaped space.
_START = r"(?:(?<!\w)|(?<=\\n)|(?<=\dm)|(?<=%20))"
_TOKEN = rf"{_START}(?:{'|'.join(map(re.escape, _PREFIXES))})([\w-]{{16,}})"
_USER_ONLY = "".join(rf"(?<!{scheme}://)" for scheme in ("ssh", "docker", "podman", "kubectl", "ansible", "paramiko"))
_NOT_A_TARGET = "".join(rf"(?<!\b{scheme}:)" for scheme in ("dir", "snapshot", "oci", "archive", "image"))
# Text that must be there, and a pattern whose first group is kept while the rest is hidden.
_SHAPES = (
    ("PRIVATE KEY", r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----).+?(?=-----END|\Z)"),
    ("eyJ", rf"(){_START}eyJ[\w-]{{12,}}(?:\.[\w-]*)*"),  # a JWT, or other JSON in base64
    ("@", rf"(://){_USER_ONLY}[^/\s:]+(?=@)"),
    ("@", r"(://)[^/\s:]{0,200}:(?!\d+[,?])[^/\s]+(?=@)"),
    ("@", r"(://)[^/\s:@]{1,100}:(?!\d*[/,?])[^\s@]{1,500}(?=@)"),  # a password with a slash in it
    ("@", rf"(\w:){_NOT_A_TARGET}(?!\d+[,?])[^/\s:@]+(?=@(?!sha\d+:)[a-z0-9])"),  # as proxies are often written
    ("=", r"(?i)([?&](?:sig|[\w-]{0,20}signature)=)[^\s&\"']+"),
    ("hooks.slack.com", r"(hooks\.slack\.com/services/)[\w/]+"),
    ("ookie: ", r"(\b[Cc]ookie: )[\w.-]{1,100}=[^\n\"'\\]+"),
    ("curl", r"((?<![\w-])(?:-u|--user|--proxy-user)[ =\"',]{1,4}[\w.@$-]{1,100}:)[^\s\"']+"),
    ("sshpass", r"(\bsshpass[ \"',]{1,4}-p[ \"',]{0,4})[^\s\"',]+"),
    ("login", r"(\blogin\b[^\n;&|]{0,200}?[ \"']-p[ \"',]{1,4})[^\s\"',]+"),
    ("ipmitool", r"(\bipmitool\b[^\n;&|]{0,200}?[ \"']-P[ \"',]{1,4})[^\s\"',]+"),
    ("mysql", r"(\bmysql\w{0,9}\b[^\n;&|]{0,200}?[ \"']-p)[^\s\"',]+"),
    ("--password-stdin", r"(\becho (?:-n )?[\"']?)(?!\$)[^\s\"'|]{1,2000}(?=[\"']? ?\|.{0,200}--password-stdin)"),
    ("login", r"(\bwandb[ \"',]{1,4}login[ \"',]{1,4})[\w-]{20,}"),
)

_NAME = r"(?<![\w.-])(?:(?i:(?:api|access|secret|private) key)|[\w.-]{1,100})(?![\w.-])"
_QUOTE = r"""\\{0,3}["']"""
# What leads from a name to its value.
_LEAD = rf"""(?x)
    (?P<listed>(?:{_QUOTE})?[,\s]{{1,41}}(?:{_QUOTE})?value(?:{_QUOTE})?:[ ]?)      # name: X, value: K
  | (?:{_QUOTE}\]?)?(?:
        (?P<equals>=(?![=>])|%3[dD](?=\w))
      | (?P<spaced>[ \t]{{0,40}}(?:=>|:=|=(?!=))[ \t]{{0,40}})
      | (?P<colon>[ ]?:(?![:/])(?:[ ][|>][-+]?\r?\n)?[ \t]{{0,40}})
    )
  | (?P<comma>{_QUOTE},\s{{0,40}})(?=b?{_QUOTE})
  | (?P<tag>>)(?=[^<\n]{{1,2000}}</)
  | (?P<space>[ \t]{{1,40}}(?:is:?[ ]|\\\n[ \t]{{0,40}})?)
"""
# Punctuation ends it, unless more of the word follows.
_BARE_WORD = r"""(?:[^\s"'`&;,\\<)\]}]|[&;,"'`\\<)\]}](?![\w.-]{1,50}=)(?<!\\(?=n))(?=[\w!#$%*+@^~]))+"""
_VALUE = rf"""(?x)
    (?:[bru]?(?P<quote>{_QUOTE}))?
    (?:(?i:basic|bearer|token|digest|negotiate)[ ])?
    (?P<value>(?(quote)
        (?:(?!(?P=quote))(?:\\.|[^\n]))+
      | (?:\[[^]\n]+\]|\{{[^}}\n]+\}}|\([^)\n]+\)|\w{{1,40}}\([^)\n]*\)|<hidden>|(?P<bare>{_BARE_WORD}))
    ))
"""
# The rest of a phrase with no quotes: up to an option, the next name, a comment, a shell's operator or the line's end.
_MORE_WORDS = rf"""(?:,?[ \t]{{1,40}}(?!--?[a-zA-Z]|#[ ]|[|>&<"']|[\w.-]{{1,100}}(?:=|:[ ])){_BARE_WORD})*"""
# Of a longer value, the start decides.
_TELLING_LENGTH = 200
# Settings, versions, paths, references to a variable, and values that someone has hidden already.
_PLAIN = (
    r"[01]|[<>=!~^]{0,2}v?\d+(?:\.\d+)+(?:[a-z+,<*.-][\w.,<=*+-]*)?|[<>]=?\d+"
    r"|(?:~|\.\.?|/(?:etc|home|opt|root|run|usr|var))/.*"
    r"|\$\{?[A-Z_][A-Z0-9_]*\}?|\$\{[.{].*|\$\(.*|[*.x]+|<[\w /|-]+>|\W"
)
_SETTINGS = "true false none null nil unset"
# What follows a name in a sentence, as in "HF_TOKEN: expected text" and "bearer token".
_WORDS = (
    f"{_SETTINGS} yes no on off set value lambda latest a an the is was it not and or in of for to "
    "has holds must needs does cannot could expected unexpected unknown invalid missing required failed error denied "
    "expired empty found permission unable please token tokens auth authentication header scheme "
    "dial get post context connection timeout timed run use see"
)


def redact(text: str, known: Sequence[str] = ()) -> str:
    """Hide the `known` secrets, those of a well-known shape, and the values of names such as `API_KEY`."""
    for secret in known:
        text = text.replace(secret, HIDDEN)
    for hint, pattern in _SHAPES:
        if hint in text:
            text = re.sub(pattern, rf"\1{HIDDEN}", text)
    if any(prefix in text for prefix in _PREFIXES):
        # Words alone, as in hf_transfer_is_not_installed or a host named sk-gpu-node-a100-01, are no token.
        text = re.sub(_TOKEN, lambda token: HIDDEN if re.search(r"[A-Z]|[^\W_]{12}", token[1]) else token[0], text)
    kept, position = [], 0
    for start, end in _named_values(text):
        kept += [text[position:start], HIDDEN]
        position = end
    return "".join(kept) + text[position:]


def is_secret_name(name: str) -> bool:
    """For a variable or a kernel parameter, whose name decides alone."""
    return _has_hint(name) and bool(secrecy(name))


def safe_value(name: str, value: str) -> str:
    return HIDDEN if value and is_secret_name(name) else redact(value)


def is_secret(name: str, value: str) -> bool:
    """For the value of a table's key, or the word after an option."""
    if not value or not is_secret_name(name):
        return False
    if name.startswith("-"):
        return not value.startswith("-") and _gives_away(name, "equals", value)
    return _gives_away(name, "equals" if name.isupper() else "spaced", value)


def secrets_of(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The secrets that a program was given, longest first, to be hidden wherever they turn up."""
    options = [(word, value) for word, value in zip(argv, argv[1:]) if re.fullmatch(r"-[\w-]+|[A-Z_]+", word)]
    assignments = [(name, value) for name, _, value in (word.partition("=") for word in argv) if " " not in name]
    values = {value for name, value in [*env.items(), *options, *assignments] if is_secret(name, value)}
    for word in argv:
        for start, end in _named_values(word):
            values.add(word[start:end])
            if word[start - 1] == "=":  # to a shell, the words after the first are a command
                values.add(word[start:end].partition(" ")[0])
    return sorted(filter(_is_distinctive, values), key=len, reverse=True)


def _is_distinctive(value: str) -> bool:
    """Hiding a password such as "ubuntu" everywhere would garble the report, and so give the password away."""
    return len(value) >= (9 if re.fullmatch("[a-z]+|[0-9]+", value) else 6) and not value.startswith(("/", "-"))


def _has_hint(text: str) -> bool:
    lower = text.lower().replace("path", "").replace("compat", "")
    return any(hint in lower for hint in HINTS)


def _named_values(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. One may stand inside another name's value: URL=https://host/?token=..."""
    position = 0
    for name in re.finditer(_NAME, text) if _has_hint(text) else ():
        span = _secret_after(name) if name.start() >= position and is_secret_name(name[0]) else None
        if span:
            yield span
            position = span[1]


def _secret_after(name: re.Match[str]) -> tuple[int, int] | None:
    text, value_pattern = name.string, re.compile(_VALUE)
    lead = re.compile(_LEAD).match(text, name.end())
    start = lead and value_pattern.match(text, lead.end(), lead.end() + _TELLING_LENGTH)
    if not lead or not start:
        return None
    form, value = lead.lastgroup or "", start["value"]
    if name[0].startswith("-") and form in ("comma", "space"):
        hide = is_secret(name[0], value)
    elif name[0].lower() == "bearer":
        hide = _gives_away(name[0], "spaced", value)
    elif form != "equals" and text.endswith("/", 0, name.start()):
        hide = False  # the end of a path or an address
    else:
        # Go writes a chain of causes as "reading the token: open: ...".
        is_cause = form == "colon" and re.fullmatch("[a-z]+:", value)
        hide = not is_cause and _gives_away(name[0], form, value)
    if not (hide or (start["bare"] and _opens_passphrase(name, form, value))):
        return None
    first, end = (value_pattern.match(text, lead.end()) or start).span("value")
    more = re.compile(_MORE_WORDS).match(text, end) if start["bare"] and _may_be_phrase(name, form) else None
    if more and more[0]:
        return first, more.end()
    return (first, end) if hide else None


def _may_be_phrase(name: re.Match[str], form: str) -> bool:
    """A password can have spaces too where it has a line to itself, as in YAML or an INI file."""
    has_own_line = form in ("colon", "spaced") and _starts_line(name)
    return is_passphrase_name(name[0]) or (is_password_name(name[0]) and has_own_line)


def _opens_passphrase(name: re.Match[str], form: str, word: str) -> bool:
    """Whether a word that gives nothing away by itself, such as "the", is the first of a passphrase."""
    is_assigned = form in ("equals", "spaced") or (form == "colon" and _starts_line(name))
    is_passphrase = is_passphrase_name(name[0]) and secrecy(name[0]) == "sure"
    return is_assigned and is_passphrase and not re.fullmatch(_PLAIN, word) and word.lower() not in _SETTINGS.split()


def _starts_line(name: re.Match[str]) -> bool:
    """Only indentation is before it on its line."""
    return not name.string[max(name.start() - 40, 0) : name.start()].rpartition("\n")[2].strip(" \t-")


def _gives_away(name: str, form: str, value: str) -> bool:
    """Whether this value is a secret, behind this name in this form of `_LEAD`."""
    value = value[:_TELLING_LENGTH]
    if re.fullmatch(_PLAIN, value) or value.rstrip(".:!").lower() in (name, *_WORDS.split()):
        return False
    if re.fullmatch(r"\d{1,5}[.:]?", value) and not is_password_name(name):
        return False
    if secrecy(name) == "sure":
        return form not in ("space", "comma") or _looks_random(value)
    if form == "equals" and (name.isupper() or name.strip("-") in ("pass", "pwd", "auth")):
        return True
    if form == "equals" and name.strip("-") == "key":
        return not re.fullmatch(r"[a-z_./-]+|.*\.\w+[/(].*|[(\[].*", value)
    return form not in ("space", "comma") and _looks_random(value)


def _looks_random(value: str) -> bool:
    if re.match(r"/|[\w.-]+\.[a-z]+/", value):  # a path, or a label such as example.com/gpu
        return False
    return any(not run.isalpha() and not run.isdigit() for run in re.findall("[A-Za-z0-9]{7,}", value))
