"""Inventories, as real Ansible reads them. No host is contacted."""

import pytest

from conformance.errors import UsageError
from conformance.targets.schemes import parse_target
from support import rigs
from support.cli import environment
from support.files import write_tree

pytestmark = pytest.mark.system


@pytest.fixture
def targets_with(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", environment()["PATH"])
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path / "ansible"))
    rigs.program("ansible-inventory")

    def targets(files):
        folder = write_tree(tmp_path / "inventory", {"first": "[gpu]\nn1\n", **files})
        return parse_target(f"ansible://all?ansible_inventory={folder}")

    return targets


def test_a_folder_gives_the_hosts_of_every_file(targets_with):
    files = {"more.yml": "gpu:\n  hosts:\n    n2:\nspare:\n", "empty": "", "README.md": "[", "group_vars/gpu": "a: 1"}
    assert [target.name for target in targets_with(files)] == ["ansible://n1", "ansible://n2"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"more.yml": "gpu:\n  hosts:\n    n2: {ansible_password: made-up\n"}, "cannot read .*more.yml"),
        ({"more.yml": "gpu:\n  host:\n    n2:\n"}, r"unexpected key \(host\) in group \(gpu\)"),
    ],
)
def test_a_file_whose_hosts_would_be_dropped_is_refused(targets_with, files, words):
    with pytest.raises(UsageError, match=words) as refusal:
        targets_with(files)
    assert "made-up" not in str(refusal.value)


def test_ansible_itself_logs_in_with_values_from_the_vault_or_a_plugin(targets_with):
    hosts = [
        "n2: {ansible_host: !unsafe n2.invalid}",
        'n3: {ansible_user: ops, ansible_ssh_pass: !vault "$ANSIBLE_VAULT;1.1;AES256\\n6162"}',
        "n4: {ansible_host: n4.invalid, motd: !unsafe hello}",
    ]
    targets = targets_with({"more.yml": "gpu:\n  hosts:\n" + "".join(f"    {each}\n" for each in hosts)})
    assert [target.backend.force_ansible for target in targets] == [False, True, True, False]


@pytest.mark.parametrize("comment", ["", "  # rack 1", " ; rack 1"])
def test_a_comment_is_no_part_of_a_groups_profile(targets_with, comment):
    (target,) = targets_with({"more": f"[gpu:vars]\nconformance_profile=h100{comment}\n[gpu]\n"})
    assert target.profile == "h100"


def test_a_profile_in_capitals_is_not_passed_over(targets_with):
    with pytest.raises(UsageError, match="write CONFORMANCE_PROFILE as conformance_profile"):
        targets_with({"group_vars/gpu": "CONFORMANCE_PROFILE: h100"})


def test_a_locale_that_ansible_refuses_is_named(targets_with, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    with pytest.raises(UsageError, match=r"Set LC_ALL=C\.UTF-8"):
        targets_with({})
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    assert len(targets_with({})) == 1
