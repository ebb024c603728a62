"""Host ranges, addresses and hosts files: from text to targets, and from names back to ranges."""

import codecs
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.report.fleet_names import fold_names
from conformance.targets.base import Profiled
from conformance.targets.remote.hostlist import MAX_HOSTS, expand
from conformance.targets.schemes import parse_target, parse_targets
from support import rigs
from support.cli import environment

RANGES = {
    "node[01-03,7]": ["node01", "node02", "node03", "node7"],
    "n[8-10]": ["n8", "n9", "n10"],
    "n[098-100]": ["n098", "n099", "n100"],
    "r[1-2]n[1-2].ib": ["r1n1.ib", "r1n2.ib", "r2n1.ib", "r2n2.ib"],
    "a,b[1-2],a": ["a", "b1", "b2"],
    "10.0.0.[9-10]": ["10.0.0.9", "10.0.0.10"],
}


@pytest.mark.parametrize("text", RANGES)
def test_ranges(text):
    assert expand(text) == RANGES[text]


def test_ranges_mean_what_they_do_to_clustershell(monkeypatch):
    monkeypatch.setenv("PATH", environment()["PATH"])
    expanded = subprocess.run([rigs.program("nodeset"), "-e", *RANGES], capture_output=True, text=True, check=True)
    assert set(expanded.stdout.split()) == set(expand(",".join(RANGES)))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ssh://", "not a host"),
        ("ssh://a,,b", "not a host"),
        ("ssh://n[1-2", "not a host"),
        ("ssh://n[[1]]", "not a host"),
        ("ssh://n[]", "not a range of numbers"),
        ("ssh://n[01:16]", r"write it like \[01-08,12\]"),
        ("ssh://n[3-1]", "backwards"),
        ("ssh://n[1-03]", "padded differently"),
        ("ssh://n[1-999999999]", "limit of 16,384"),
        ("ssh://a[1-999]b[1-999]c[1-999]", "limit of 16,384"),
        ("slurm://n[1-1025]", "at most 1,024 nodes"),
        ("ssh://n:70000", "no port"),
        ("ssh://n?sshconfig=x", "Did you mean ssh_config"),
        ("ssh://n?ssh_config=/nonesuch", "no such file"),
        ("ssh://n?sudo=perhaps", "true or false"),
        ("ssh://n?StrictHostKeyChecking=no", "has no option"),
        ("slurm://n?output=/tmp/x", "has no option"),
        ("slurm://n?gres=a&gres=b", "given twice"),
        ("slurm://n?immediate=0", "number of seconds"),
        ("kubectl://p?namespace=a%00b", "control character"),
        ("docker://nvidia/cuda:12.4", "use image:REF"),
        ("shh://n", "Did you mean ssh://"),
        ("node01", "ssh://node01"),
    ],
)
def test_mistakes_are_named(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_target(text)


@pytest.mark.parametrize("scheme", ["ssh", "docker", "podman", "kubectl", "slurm"])
@pytest.mark.parametrize("name", ["-v", "--help", "-v@a", "a@-v", "a b", "a;b", "$(b)", "`b`", "a\nb", "a'b", "./a"])
def test_a_name_cannot_be_an_option_or_shell_syntax(scheme, name):
    with pytest.raises(UsageError, match="expected"):
        parse_target(f"{scheme}://{name}")


@pytest.mark.parametrize(
    "text", ["ssh://me:hunter2@node", "ssh://me:hun,ter2@node", "ssh://me:hunter2?@node", "shh://me:hunter2@node"]
)
def test_a_password_is_refused_and_not_repeated(text):
    with pytest.raises(UsageError) as refusal:
        parse_target(text)
    assert "hun" not in str(refusal.value)


def test_ssh_gets_user_port_and_host_apart_and_nothing_about_host_keys():
    first, second, third, _ = parse_target("ssh://me@corp@n1:2222,[::1]:22,n3:22,me@n4")
    assert first.client[-6:] == ("-l", "me@corp", "-p", "2222", "--", "n1")
    assert second.client[-4:] == ("-p", "22", "--", "::1")
    assert third.name == "ssh://n3:22" and "host" not in " ".join(third.client).lower()


HOSTS = "# é\nn[1-2] slots=8\n  n3:22\tprofile=a100+node # new\n\nlocal\npodman://c\n"


@pytest.mark.parametrize(
    "content",
    [HOSTS.encode(), codecs.BOM_UTF8 + HOSTS.replace("\n", " \r\n").encode(), HOSTS.encode("utf-16")],
    ids=["plain", "bom-crlf", "utf-16"],
)
def test_a_hosts_file(content, tmp_path):
    (tmp_path / "hosts").write_bytes(content)
    targets = parse_targets([], [tmp_path / "hosts"])
    assert [each.name for each in targets] == ["ssh://n1", "ssh://n2", "ssh://n3:22", "local", "podman://c"]
    assert [(each.profile, each.folder) for each in targets if isinstance(each, Profiled)] == [("a100+node", tmp_path)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("# none\n", "lists no host"),
        ("n1\nn2 n3\n", "hosts:2: a line holds one target"),
        ("n1 profile=\n", "hosts:1: a line holds one target"),
        ("n1 profile=a profile=b\n", "repeat the line"),
        ("n1?profile=a profile=b\n", "repeat the line"),
        ("[gpu]\nn1\n", "hosts:1: .*ansible://"),
        ("[gpu-nodes]\nn1\n", "hosts:1: .*ansible://"),
        (f"a[1-{MAX_HOSTS}]\nb\n", "at most 16,384 targets"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_hosts_file_is_refused_with_its_line(content, complaint, tmp_path):
    (tmp_path / "hosts").write_text(content)
    with pytest.raises(UsageError, match=complaint):
        parse_targets([], [tmp_path / "hosts"])


def test_names_fold_into_ranges():
    names = ["ssh://n03", "ssh://n01", "ssh://n02", "ssh://n07", "local", "ssh://[::1]", "ssh://[::2]"]
    assert fold_names(names) == "ssh://n[01-03,07], local, ssh://[::1], ssh://[::2]"
    assert fold_names(f"r{rack}-n4" for rack in (8, 9, 10)) == "r[8-10]-n4"


@given(st.lists(st.text("0019-x", max_size=5).map("n{}".format), min_size=1, max_size=12))
def test_folded_names_expand_to_the_same_names(names):
    assert sorted(expand(fold_names(names))) == sorted(set(names))


@given(st.sampled_from(["ssh", "docker", "kubectl", "slurm"]), st.text("n0129[]-,:@?&=%/ .\n²profilesudo", max_size=24))
def test_any_text_gives_plain_targets_or_a_usage_error(scheme, text):
    with suppress(UsageError):
        for target in parse_target(f"{scheme}://{text}"):
            name = target.name.partition("://")[2]
            assert name[0] != "-" and name.isprintable() and " " not in name
