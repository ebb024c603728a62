"""The ways in which programs print secrets, and their harmless look-alikes. Every secret here is made up."""

import base64
import json
import shlex
from urllib.parse import quote, urlencode

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.api.testing import judge
from conformance.probe import HIDDEN, redact, safe_value, secrets_of
from conformance.report.redaction import without_secrets

NAMES = "api_key wandb_api_key HF_TOKEN password x-api-key apiKey clientSecret AWS_SECRET_ACCESS_KEY db.password"
NAMES += " OPENAI_KEY access_token PGPASSWORD DB_PASS secret_key_base authorization"


def option(name):
    return "--" + name.replace("_", "-").replace(".", "-")


# Each prints a name and its secret. The serialisers are the real ones.
WITH_A_NAME = {
    "variable": lambda name, secret: f"{name}={shlex.quote(secret)}",
    "export": lambda name, secret: f'export A=1 {name}="{secret}"; run',
    "list of variables": lambda name, secret: repr(["A=1", f"{name}={secret}"]),
    "ini": lambda name, secret: f"[default]\n{name} = {secret}\nregion = eu",
    "toml": lambda name, secret: f"{name} = {json.dumps(secret)}",
    "command line": lambda name, secret: shlex.join(["tool", option(name), secret, "--port", "80"]),
    "joined option": lambda name, secret: shlex.join(["tool", f"{option(name)}={secret}"]),
    "continued line": lambda name, secret: f"tool {option(name)} \\\n    {secret}",
    "argv": lambda name, secret: f"Command '{['tool', option(name), secret]}' returned non-zero exit status 1.",
    "argv as a tuple": lambda name, secret: repr(("tool", option(name), secret)),
    "argv as JSON": lambda name, secret: json.dumps(["tool", option(name), secret], indent=2),
    "argv in Go": lambda name, secret: f"[tool {option(name)} {secret}]",
    "dict": lambda name, secret: repr({"lr": 1, name: secret}),
    "dict of bytes": lambda name, secret: repr({name.encode(): secret.encode()}),
    "dict of lists": lambda name, secret: repr({name: [secret]}),
    "pairs": lambda name, secret: repr([(name, secret)]),
    "item": lambda name, secret: f"os.environ[{name!r}] = {secret!r}",
    "repr": lambda name, secret: f"Namespace(port=80, {name}={secret!r})",
    "wrapped": lambda name, secret: f"{name}=SecretStr({secret!r})",
    "JSON": lambda name, secret: json.dumps({name: secret, "n": 1}),
    "compact JSON": lambda name, secret: json.dumps({name: secret}, separators=(",", ":")),
    "JSON in JSON": lambda name, secret: json.dumps({"log": json.dumps({name: secret})}),
    "YAML": lambda name, secret: yaml.safe_dump({"a": {name: secret}}),
    "YAML block": lambda name, secret: f"{name}: |\n  {secret}\n",
    "container's env": lambda name, secret: yaml.safe_dump([{"name": name, "value": secret}]),
    "container's env as JSON": lambda name, secret: json.dumps([{"name": name, "value": secret}]),
    "the same, compact": lambda name, secret: json.dumps({"name": name, "value": secret}, separators=(",", ":")),
    "header": lambda name, secret: f"> {name}: {secret}\r\n",
    "curl's header": lambda name, secret: f"curl -H '{name}: {secret}' https://api.example",
    "Go map": lambda name, secret: f"map[{name}:{secret}]",
    "Ruby hash": lambda name, secret: f'{{"{name}"=>"{secret}"}}',
    "XML": lambda name, secret: f"<{name}>{secret}</{name}>",
    "query": lambda name, secret: f"https://api.example/v1?{urlencode({'a': 1, name: secret, 'b': 2})}",
    "Dockerfile": lambda name, secret: f"ENV {name} {secret}",
    "sentence": lambda name, secret: f"the {name} is {secret}.",
}
WITH_A_SHAPE = [
    "Authorization: Bearer {}",
    "authorization: bearer {}",
    "Authorization: Basic {}",
    "Proxy-Authorization: token {}",
    "{{'Authorization': 'Bearer {}'}}",
    "rejected bearer {}",
    "Invalid API key: {}",
    "Cookie: theme=dark; session={}",
    "machine api.example login me password {}",
    "https://me:{}@pypi.example/simple",
    "https://{}@git.example/repo",
    "ssh://me:{}@node1",
    "redis://:{}@cache:6379",
    "me:{}@proxy.example:3128",
    "http://me:ab/{}@proxy.example",
    "iscsi:me:{}@10.0.0.1::3260",
    "https://store.example/model?sv=1&sig={}",
    "https://store.example/model?X-Amz-Signature={}&part=1",
    "https://maps.example/?key={}",
    "https://hooks.slack.com/services/T0/B0/{}",
    "curl -s -u me:{} https://api.example",
    "['curl', '--user', 'me:{}']",
    "docker login -u me -p {} registry.example",
    "sshpass -p {} ssh node1",
    "ipmitool -I lanplus -U admin -P {} sel list",
    "mysqldump -uroot -p{} slurm_acct_db",
    "echo '{}' | docker login --password-stdin",
    "wandb login {}0123456789ab",
    "hf_{}0123456789ab",
    "line\\nghp_{}0123456789ab",
    "\x1b[31msk-proj-{}0123456789ab\x1b[0m",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtZSJ9.{}",
    "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n{}\n-----END OPENSSH PRIVATE KEY-----",
    '"-----BEGIN PRIVATE KEY-----\\nAAAA\\n{}',
]
# A letter and a digit, so that no example is a word or a count.
cores = st.binary(min_size=6, max_size=200).map(lambda data: "q7" + base64.b32encode(data).decode().strip("="))
endings = st.text("-_.+/=!#%*~^", max_size=3)
surroundings = st.sampled_from(["", " ", "\n", "2026-01-01 ERROR [rank0]: ", "; x=1 ", " (é) "])


@given(st.sampled_from(NAMES.split()), cores, endings, surroundings)
def test_a_named_secret_is_hidden_however_it_is_printed(name, core, ending, around):
    secret = f"{core}{ending}tail9"
    for way, show in WITH_A_NAME.items():
        hidden = redact(f"{around}{show(name, secret)}\n{around}and the rest")
        assert core not in hidden and "tail9" not in hidden, way
        assert hidden.startswith(around) and hidden.endswith("and the rest") and redact(hidden) == hidden, way


@given(cores, surroundings)
def test_a_secret_with_a_shape_is_hidden(secret, around):
    for shape in WITH_A_SHAPE:
        hidden = redact(around + shape.format(quote(secret)))
        assert secret not in hidden and hidden.startswith(around) and redact(hidden) == hidden, shape


@given(st.sampled_from(NAMES.split()), st.text(min_size=1).map(lambda text: f"q7{text}tail9"))
def test_hiding_leaves_json_valid_and_the_rest_as_it_was(name, secret):
    assert json.loads(redact(json.dumps({name: secret, "n": "kept"}))) == {name: HIDDEN, "n": "kept"}


@given(st.lists(st.sampled_from([*"\"'\\:=, \n@/[]{}<>é", "key", "token", "--password", "://", "eyJ", "hf_", "a1"])))
def test_any_text_is_left_whole_or_has_a_mark(parts):
    text = "".join(parts)
    assert redact(text) == text or HIDDEN in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "['tool', '--api-key', '{}']",
        "{{'wandb_api_key': '{}'}}",
        "password: {}",
        "x-api-key: {}",
        "bearer {}",
        "vllm serve --api-key {} --port 80",
        "password = {}",
        "pass={}",
        "API_KEY={}, next",
    ],
)
@pytest.mark.parametrize("secret", ["swordfish", "K", "a&b;c"])
def test_a_secret_need_not_look_like_one(text, secret):
    assert redact(text.format(secret)) == text.format(HIDDEN)


@pytest.mark.parametrize(
    "text",
    [
        "passphrase: {}\nuser: me",
        "backup:\n  - gpg_passphrase: {}  # rotate it",
        "GPG_PASSPHRASE={}",
        "export BORG_PASSPHRASE={} && borg list",
        "env PASSPHRASE={} HOME=/root",
        "[vault]\npassPhrase = {}\r\nregion = eu",
        "Namespace(passphrase={}, port=80)",
        "['A=1', 'PASSPHRASE={}', 'B=2']",
        '{{"log": "passphrase={}\\nnext"}}',
    ],
)
@pytest.mark.parametrize("phrase", ["correct horse battery staple", "the cat, a dog's 2 hats", "swordfish"])
def test_every_word_of_a_passphrase_is_hidden(text, phrase):
    assert redact(text.format(phrase)) == redact(text.format(HIDDEN)) == text.format(HIDDEN)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("gpg --passphrase correct horse --decrypt a.gpg", "gpg --passphrase {} --decrypt a.gpg"),
        ("using passphrase: correct horse | tee", "using passphrase: {} | tee"),
        ("db:\n  password: my dog rex\n  port: 1", "db:\n  password: {}\n  port: 1"),
        ("PGPASSWORD=swordfish psql db", "PGPASSWORD={} psql db"),
        ("login with password: swordfish was refused", "login with password: {} was refused"),
        ("PASSPHRASE='correct horse' borg list", "PASSPHRASE='{}' borg list"),
    ],
)
def test_where_a_secret_of_several_words_ends(text, shown):
    assert redact(text) == shown.format(HIDDEN)


def test_a_passphrase_before_a_command_is_known_without_it():
    assert (
        redact("it is made-up-1.", secrets_of(["sh", "-c", "PASSPHRASE=made-up-1 borg list"], {})) == f"it is {HIDDEN}."
    )


@pytest.mark.parametrize(
    "text",
    [
        "Enter passphrase for key '/home/me/.ssh/id_ed25519':",
        "Load key: incorrect passphrase supplied to decrypt private key",
        "site.toml:3: env.PASSPHRASE: expected text or a number",
        "passphrase=None is not allowed; PASSPHRASE=$PHRASE borg list; PASSPHRASE_FILE=the file",
        "image:ubuntu:22.04@sha256:0123abcd",
        "https://registry.example:5000/app@sha256:0123abcd",
        "ssh://root@node1:22,me@node2",
        "snapshot:root@node1.json",
        "ssh://sk-gpu-node-a100-0001",
        "ssh://token:2222",
        "/usr/lib:/opt/node@18/bin",
        "libc.so.6:memcpy@GLIBC_2.14",
        "vllm serve --max-tokens 8 --no-auth model --tokenizer gpt2 --port 80",
        "tokenizer=meta/llama3abc max_tokens=512 eos_token='</s>' pad_token_id=0 num_key_value_heads=8",
        "{'tokenizer': 'gpt2', 'max_tokens': 512, 'token': None, 'use_auth_token': True}",
        "NCCL_IB_PKEY=0x7fff",
        "HF_TOKEN_PATH=/data/token SSH_AUTH_SOCK=/tmp/agent PWD=/work",
        "tolerations:\n- key: nvidia.com/gpu\n- key: dedicated\ntopologyKey: kubernetes.io/hostname",
        '{"key": "nvidia.com/gpu"} --set tolerations[0].key=dedicated',
        "pass: 3, fail: 0",
        "PASS: all tests",
        "attention(query, key=key, key_padding_mask=mask); sorted(rows, key=lambda row: row)",
        "tiktoken==0.7.0 google-auth: 2.29.0 keyring>=24",
        "No module named hf_transfer_is_not_installed",
        "site.toml:3: env.HF_TOKEN: expected text or a number",
        "--set x: expected KEY=VALUE",
        "HF_TOKEN is not set. Set HF_TOKEN.",
        "HF_TOKEN=$HF_TOKEN --password ${PASSWORD} docker login --password-stdin registry",
        "cannot read /run/secrets/token: Permission denied",
        "error getting credentials: exec: not found",
        "Permission denied (publickey,password).",
        "the bearer token has expired",
        "KeyError: 'api_key'",
        "failed to fetch anonymous token: dial tcp: i/o timeout",
        "no token: run huggingface-cli login first",
        "imagePullSecret: regcred",
        "echo $TOKEN | docker login --password-stdin",
        "missing keys ['password', 'username']",
    ],
)
def test_a_look_alike_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (["tool", "--api-key", "abc", "--port", "80"], ["tool", "--api-key", HIDDEN, "--port", "80"]),
        ({"HF_TOKEN": {"want": ["abc"], "why": "hub"}}, {"HF_TOKEN": {"want": [HIDDEN], "why": "hub"}}),
        ({"HF_TOKEN": True, "KEY": "abc", "key": "abc"}, {"HF_TOKEN": True, "KEY": HIDDEN, "key": "abc"}),
        ({"google-auth": ">=2.1", "tiktoken": "0.7"}, {"google-auth": ">=2.1", "tiktoken": "0.7"}),
    ],
)
def test_data_keeps_its_shape(data, shown):
    assert without_secrets(data) == shown


def test_the_secrets_that_a_program_was_given():
    argv = ["tool", "--api-key", "made-up-1", "--env=HF_TOKEN=made-up-2", "-c", "A_SECRET=made-up-3 run", "--port", "8"]
    env = {"DB_PASSWORD": "made-up-4", "USER_PASSWORD": "ubuntu", "USE_AUTH": "1", "HF_HOME": "models-1"}
    assert redact("made-up-1 made-up-2 made-up-3 made-up-4", secrets_of(argv, env)).split() == [HIDDEN] * 4
    assert redact("ubuntu 1 models-1 8 run", secrets_of(argv, env)) == "ubuntu 1 models-1 8 run"


def test_sshpass_holds_a_password():
    assert (safe_value("SSHPASS", "s3cr3t"), safe_value("BYPASS", "1")) == ("<hidden>", "1")


@pytest.mark.parametrize(("want", "status"), [('"s3cr3t"', "error"), ("true", "pass")])
def test_a_hidden_kernel_parameter_cannot_be_compared(want, status):
    judged = judge(f"kernel.cmdline.token = {want}", facts={"kernel.cmdline.token": ["<hidden>"]}, only=["kernel"])
    assert judged.one("kernel.cmdline").status == status
