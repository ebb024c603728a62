"""The burn-in through torch, on its CPU build, and the sensor files that go with it."""

import pytest

from conformance.api import Device, Status, known
from conformance.probe.stress import Reading, judge_counters
from conformance_checks.rocm.workloads.sensors import sensors
from conformance_checks.smoke.sensors import SensorFiles
from support.faults import faulty
from support.files import write_tree
from support.in_process import check
from support.stress import by_variant


def burn(*arguments, env=None):
    outcome = check("-p", "cpu+burn", "--only", "smoke.burn", "--set", "smoke.burn.duration=1", *arguments, env=env)
    return by_variant(outcome, "smoke.burn", "CPU")


@pytest.mark.system
def test_healthy():
    results = burn()
    assert [each["status"] for each in results.values()] == ["pass", "pass", "skip"]
    assert results["sustained"]["series"]["matmul_tflops"][-1] > 0


@pytest.mark.system
def test_the_digest_follows_the_seed_alone():
    first, again, other = (burn("--set", f"smoke.burn.seed={seed}")["results"]["observed"] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.system
@pytest.mark.parametrize(("function", "after", "work"), [("mm", 8, "fp32"), ("clone", 4, "memory")])
def test_a_repeat_that_differs_fails(function, after, work):
    result = burn(env=faulty({f"torch:{function}": {"fault": "wrong", "after": after}}))["results"]
    assert result["status"] == "fail" and f": {work} work" in result["message"]


@pytest.mark.parametrize("counts", ["ras/umc_err_count", "ras/aca_umc"])
def test_amdgpus_files(counts, tmp_path):
    card = "sys/bus/pci/devices/0000:0c:00.0"
    files = {
        "hwmon/hwmon3/power1_input": "741000000\n",
        "hwmon/hwmon3/temp2_input": "78000\n",
        counts: "ue: 0\nce: 2\n",
        "gpu_busy_percent": "0\n",
    }
    write_tree(tmp_path, {f"{card}/{name}": text for name, text in files.items()})
    named = sensors(None, Device("GPU 0", *[known(0, "")] * 3, {}, bus_id="0000:0c:00.0"))._asdict()
    counters = {name: [f"{tmp_path}{each}" for each in paths] for name, paths in named.pop("counters").items()}
    gauges = {name: ([f"{tmp_path}{each}" for each in paths], scale) for name, (paths, scale) in named.items()}
    reader = SensorFiles({**gauges, "counters": counters})
    assert reader.reading() == Reading(741, 78) and reader.rival() is None

    before = reader.counters()
    (steady,) = judge_counters(before, reader.counters(), reader.counter_names)
    assert steady.status is Status.PASS and "cannot be read here: PCIe replays" in steady.message
    write_tree(tmp_path, {f"{card}/{counts}": "ue: 1\nce: 2\n", f"{card}/gpu_busy_percent": "97\n"})
    (grown,) = judge_counters(before, reader.counters(), reader.counter_names)
    assert grown.status is Status.FAIL and reader.rival().cause == "busy"
