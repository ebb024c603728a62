"""network.nccl on generated trees, and its lint rule."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.api import Status
from conformance_checks.network.nccl_lists import number
from conformance_checks.network.nccl_spelling import misspelling
from support import in_process, rocm
from support.files import write_tree
from support.loader import library
from support.network import ROCE_GIDS, Nic, eight, host, interface_entries, judged, rail

ELEVEN = [*eight(), Nic("mlx5_10", 0x90, layer="Ethernet", rate=100, board="other", gids=ROCE_GIDS)]
EXACT = "=" + ",".join(nic.name for nic in eight())


def nccl(root, *overrides, profile="cpu+cluster", **env):
    return judged(root, *overrides, profile=profile, env=env, only=["network.nccl"])


def problems(result):
    return [(each.status, each.message) for each in result.findings("network.nccl") if each.is_problem]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return host(
        tmp_path_factory.mktemp("host"), ELEVEN, interface_entries("eth10", "eth1", "docker0"), ["/sys/class/net/eth0"]
    )


def test_it_says_what_the_job_will_get(machine):
    result = nccl(machine, NCCL_IB_HCA=EXACT, NCCL_SOCKET_IFNAME="=eth1")
    assert [each.message for each in result.findings("network.nccl")] == [
        "NCCL starts on eth1",
        "NCCL gets " + EXACT[1:].replace(",", ", "),
    ]
    assert result.statuses("network.nccl") == {"pass"}


@pytest.mark.parametrize(
    ("env", "status", "words"),
    [
        ({"NCCL_SOCKET_IFNAME": "ib7"}, "fail", "matches no running interface"),
        ({"NCCL_SOCKET_IFNAME": "=^docker0"}, "fail", "can match nothing"),
        ({"NCCL_SOCKET_IFNAME": "eth1"}, "fail", "also takes eth10; NCCL starts on eth10"),
        ({"NCCL_SOCKET_IFNAME": "^eth"}, "fail", "picks lo"),
        ({"NCCL_SOCKET_IFNAME": "e"}, "warn", "one character"),
        ({"NCCL_IB_HCA": "mlx5_1"}, "fail", "also takes mlx5_10"),
        ({"NCCL_IB_HCA": "=mlx5_0,mlx5_9"}, "fail", "mlx5_9 names no adapter"),
        ({"NCCL_IB_HCA": "=mlx5_0:2"}, "fail", "falls back to TCP"),
        ({"NCCL_IB_HCA": "=mlx5_10"}, "fail", "no compute adapter"),
        ({"NCCL_IB_HCA": "mlx5"}, "warn", "cannot connect InfiniBand to RoCE"),
        ({"NCCL_IB_HCA": "mlx4", "NCCL_NET": "IB"}, "fail", "demands RDMA"),
        ({"NCCL_NET": "AWS Libfabric"}, "fail", "does not find libnccl-net.so"),
        ({"NCCL_IB_DISABLE": "1"}, "warn", "uses TCP"),
        ({"NCCL_IB_DISABLE": "true"}, "warn", "reads true as 0"),
    ],
)
def test_each_mistake_is_named_once(env, status, words, machine):
    ((found, message),) = problems(nccl(machine, **{"NCCL_IB_HCA": EXACT} | env))
    assert found == status and words in message


@pytest.mark.parametrize(
    "env",
    [
        {"NCCL_SOCKET_IFNAME": "eth"},
        {"NCCL_SOCKET_IFNAME": "^lo,docker"},
        {"NCCL_SOCKET_IFNAME": "ib,eth"},
        {"NCCL_IB_HCA": "^=mlx5_10"},
        {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1"},
        {"NCCL_IB_GID_INDEX": "9"},  # InfiniBand ignores it
        {"NCCL_NET": "ib"},
        {"NCCL_IB_DISABLE": "0"},
    ],
)
def test_sound_settings_pass(env, machine):
    assert problems(nccl(machine, **{"NCCL_IB_HCA": EXACT} | env)) == []


def test_on_one_host_only_what_stops_it_from_starting_fails(machine):
    assert nccl(machine, profile="cpu", NCCL_SOCKET_IFNAME="ib7").verdict == "fail"
    assert [status for status, _ in problems(nccl(machine, profile="cpu", NCCL_IB_HCA="mlx4"))] == ["warn"]
    assert problems(nccl(machine, profile="cpu", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")) == []


def test_a_plugins_network_is_left_to_the_plugin(tmp_path):
    root = host(tmp_path, [], {"/usr/lib/libnccl-net-ofi.so": library()})
    assert nccl(root, NCCL_NET="AWS Libfabric", NCCL_NET_PLUGIN="ofi").verdict == "pass"
    assert "does not choose libnccl-net-ofi.so" in problems(nccl(root, NCCL_NET="AWS Libfabric"))[0][1]


@pytest.mark.parametrize(
    ("gids", "env", "status", "words"),
    [
        (ROCE_GIDS, {}, "pass", "with GID 3"),
        (ROCE_GIDS, {"NCCL_IB_GID_INDEX": "3"}, "pass", "with GID 3"),
        (ROCE_GIDS, {"NCCL_IB_GID_INDEX": "5"}, "fail", "GID 5 of mlx5_0 is empty"),
        (ROCE_GIDS, {"NCCL_IB_GID_INDEX": "2"}, "warn", "RoCE v1"),
        (ROCE_GIDS[:2], {}, "warn", "link-local"),
        ([*ROCE_GIDS, ("::ffff:10.9.0.1", "RoCE v2")], {"NCCL_IB_ADDR_RANGE": "10.9.0.0/16"}, "pass", "with GID 4"),
    ],
)
def test_the_gid_of_a_roce_port(gids, env, status, words, tmp_path):
    root = host(tmp_path, [rail(0).but(layer="Ethernet", gids=gids)])
    finding = nccl(root, NCCL_IB_HCA="mlx5", **env).findings("network.nccl")[-1]
    assert finding.status == status and words in finding.message


def test_a_setting_in_a_file_is_reported_with_its_line(tmp_path):
    text = "# site\nexport NCCL_IB_HCA=mlx5\nNCCL_SOCKET_IFNAME=ib7\nNCCL_SOCKET_IFNAME=eth0\n"
    root = host(tmp_path, [], {"/etc/nccl.conf": text})
    found = [(each.status, each.source) for each in nccl(root).findings("network.nccl") if each.is_problem]
    assert found == [("warn", "/etc/nccl.conf:2"), ("fail", "/etc/nccl.conf:3")]
    assert nccl(root, NCCL_SOCKET_IFNAME="eth0").verdict == "pass"


@pytest.mark.parametrize(
    ("ending", "env", "warned"),
    [("\n", {}, []), ("\r\n", {}, ["/etc/nccl.conf:2"]), ("\r\n", {"NCCL_SOCKET_IFNAME": "eth0"}, [])],
)
def test_windows_line_endings_warn_where_the_line_is_in_force(ending, env, warned, tmp_path):
    root = host(tmp_path, [], {"/etc/nccl.conf": f"# site{ending}NCCL_SOCKET_IFNAME=eth0{ending}"})
    findings = nccl(root, **env).findings("network.nccl")
    assert [(each.status, each.source) for each in findings if each.is_problem] == [("warn", at) for at in warned]
    assert "NCCL starts on eth0" in [each.message for each in findings]


def test_rccl_reads_its_own_files(tmp_path):
    wrong = "NCCL_SOCKET_IFNAME=ib7\n"
    for name, verdict in (("nccl", "pass"), ("rccl", "fail")):
        root = rocm.machine(tmp_path / name, [rocm.MI210], add=interface_entries("eth0") | {f"/etc/{name}.conf": wrong})
        assert nccl(root, profile="mi210").verdict == verdict


@pytest.mark.parametrize(
    ("value", "status"), [('"eth0"', "fail"), ("eth0, eth1", "warn"), ("^docker0", "warn"), ("^lo,docker", "pass")]
)
def test_lint_and_the_image_gate_give_one_answer(value, status, tmp_path):
    write_tree(tmp_path, {"Dockerfile": f"FROM debian:12\nENV NCCL_SOCKET_IFNAME='{value}'\n"})
    linted = in_process.conformance("lint", "-p", "a100", "--format", "json", tmp_path / "Dockerfile")
    gated = judged(tmp_path, profile="a100", scope="image", env={"NCCL_SOCKET_IFNAME": value}, only=["network.nccl"])
    assert linted.statuses("network.nccl") == gated.statuses("network.nccl") == {status}


@pytest.mark.parametrize(
    ("text", "value"), [("", 7), ("3", 3), (" 0x10", 16), ("010", 8), ("-1", -1), ("3 # x", 3), ("on", 0)]
)
def test_numbers_are_read_as_strtoll_reads_them(text, value):
    assert number(text, 7) == value


@given(
    st.sampled_from(["NCCL_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX"]), st.text('^=,:- 0x19eth"#', max_size=30)
)
def test_any_text_is_judged_or_left_alone(name, value):
    finding = misspelling(name, value)
    assert finding is None or (finding.status in (Status.FAIL, Status.WARN) and finding.fix)
    assert isinstance(number(value, 0), int)
