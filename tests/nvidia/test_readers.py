"""The parsers of tool output, on input of this project's own."""

from datetime import datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance_checks.nvidia.hardware.from_smi import parse
from conformance_checks.nvidia.hardware.kernel_log import parse_events
from support.files import Program, write_tree
from support.in_process import check
from support.nvidia import commands, without_real_gpu

XML = """<?xml version="1.0" ?>
<nvidia_smi_log><driver_version>550.54.15</driver_version>
<gpu id="00000000:3B:00.0"><product_name>NVIDIA A10</product_name><uuid>GPU-1</uuid>
<fb_memory_usage><total>23028 MiB</total></fb_memory_usage><ecc_mode><current_ecc>Enabled</current_ecc></ecc_mode>
<ecc_errors><volatile><sram_uncorrectable_parity>0</sram_uncorrectable_parity><dram_uncorrectable>0</dram_uncorrectable>
</volatile></ecc_errors><remapped_rows><remapped_row_pending>No</remapped_row_pending></remapped_rows>
<clocks_event_reasons><clocks_event_reason_hw_slowdown>Not Active</clocks_event_reason_hw_slowdown>
</clocks_event_reasons></gpu></nvidia_smi_log>
"""
NOW = datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp()
XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=x, GPU has fallen off the bus."


def replay(folder, xml):
    env = commands(folder, nvidia_smi=write_tree(folder, {"smi.xml": xml}) / "smi.xml")
    return check("-p", "a10+node", "--only", "gpu", env=env)


@without_real_gpu
@pytest.mark.parametrize(
    ("old", "new", "problems", "code"),
    [
        ("</nvidia_smi_log>", "</nvidia_smi_log>\nWARNING: a line after the document", set(), 0),
        ("parity>0", "parity>3", {"gpu.ecc"}, 1),
        ("pending>No", "pending>Yes", {"gpu.health"}, 1),
        ("Not Active", "Active", {"gpu.health"}, 1),
        ("23028 MiB", "Unknown Error", {"gpu.memory"}, 3),
        ("</gpu></nvidia_smi_log>", "", {"gpu.present"}, 3),
    ],
)
def test_nvidia_smi_stands_in_for_nvml(old, new, problems, code, tmp_path):
    outcome = replay(tmp_path, XML.replace(old, new))
    assert (outcome.having("fail", "error"), outcome.code) == (problems, code)


@without_real_gpu
@pytest.mark.parametrize(
    ("number", "address", "lost"),
    [(0, "0000:1A:00.0", "GPU 0"), (1, "0000:4B:00.0", "GPU 1"), (0, "0000:3B:00.0", "GPU 0")],
    ids=["before the listed GPU", "after it", "the listed GPU"],
)
def test_a_gpu_for_which_nvidia_smi_has_no_handle_is_lost(number, address, lost, tmp_path):
    outcome = replay(
        tmp_path, f"Unable to determine the device handle for GPU{number}: {address}: Unknown Error\n{XML}"
    )
    assert (outcome.code, outcome.having("fail", "error")) == (1, {"gpu.present"})
    assert outcome.one("gpu.present", lost)["observed"] == address.lower()


def with_process(name):
    process = f"<process_info><pid>7</pid><process_name>{name}</process_name></process_info>"
    return XML.replace("</gpu>", f"<processes>{process}</processes></gpu>")


@pytest.mark.parametrize(
    ("printed", "name"),
    [("/usr/bin/python", "python"), ("r&amp;d", "r&d"), ("r&d", "r?d"), ("ray::<lambda>", "ray::?lambda?")],
)
def test_a_process_name_that_nvidia_smi_did_not_escape(printed, name):
    assert parse(with_process(printed)).cards[0]["processes"].value[0]["name"] == name


@given(st.text(max_size=30))
def test_no_process_name_spoils_the_other_readings(name):
    assert parse(with_process(name)).cards[0]["memory"].value == 23028 * 2**20


@without_real_gpu
@pytest.mark.system
def test_a_hanging_nvidia_smi_is_an_error(tmp_path):
    write_tree(tmp_path, {"bin/nvidia-smi": Program("#!/bin/sh\nexec sleep 600\n")})
    outcome = check("-p", "a10+node", "--timeout", "3", env=commands(tmp_path))
    assert (outcome.code, outcome.having("fail", "error")) == (3, {"gpu.present"})


@given(st.integers(0, len(XML)), st.integers(0, 40), st.text(max_size=8))
def test_damaged_xml_is_refused_or_read(start, length, junk):
    try:
        inventory = parse(XML[:start] + junk + XML[start + length :])
    except ValueError:
        return
    assert all(card["memory"].data is None or card["memory"].data % 2**20 == 0 for card in inventory.cards)


@pytest.mark.parametrize(
    ("stamp", "age"),
    [
        ("[ 4000.123456] ", 1000),
        ("kern  :warn  : 2026-03-01T11:00:00,498559+00:00 ", 3600),
        ("2026-03-01T12:00:00+0100 node kernel: [ 1.000000] ", 3600),
        (datetime.fromtimestamp(NOW - 60).strftime("[%a %b %d %H:%M:%S %Y] "), 60),
        (datetime.fromtimestamp(NOW - 90 * 86400).strftime("%b %d %H:%M:%S node kernel: "), 90 * 86400),
        ("", 0),
    ],
)
def test_the_age_of_an_xid(stamp, age):
    (event,) = parse_events(stamp + XID, NOW, 5000)
    assert (event["bus"], event["xid"], event["age"]) == ("0000:3b:00", 79, age)


def test_falling_off_the_bus_needs_no_xid():
    (event,) = parse_events("[1.0] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", NOW, 1)
    assert (event["bus"], event["xid"]) == ("0000:3b:00", 79)


@given(st.text(alphabet="0123456789-:T +[].,FebJan", max_size=40))
def test_no_time_stamp_hides_an_xid(stamp):
    (event,) = parse_events(stamp + XID, NOW, 5000)
    assert event["xid"] == 79 and event["age"] >= 0
