"""What may run at once, and the search among a job's variables."""

from contextlib import ExitStack

import pytest

from conformance.api import Facts, Job, Profile, Workload, WorkloadSettings, known
from conformance.plugins.registry import load_registry
from conformance.probe.room import room_for_processes
from conformance.probe.worker import may_start
from conformance.runner.batches import PlannedJob, _waves
from conformance.runner.smoke import _has_room
from conformance.runner.variables import search, suspects
from conformance_checks.smoke.stacks.caches import empty_folder_in
from support.files import write_tree

MANY = {f"SETTING_{number:03}": "1" for number in range(120)}


def job(lane, shared=False):
    return {"lane": lane, "shared": shared}


@pytest.mark.parametrize(
    ("new", "running", "room", "starts"),
    [
        (job("GPU 0", True), [job("GPU 0", True)], 4, True),
        (job("GPU 0", True), [job("GPU 0", True)], 1, False),
        (job("GPU 0"), [job("GPU 0", True)], 4, False),
        (job("GPU 0", True), [job("GPU 0")], 4, False),
        (job("GPU 1"), [job("GPU 0")], 1, True),
        (job(None), [job("GPU 0", True)], 4, False),
        (job("GPU 0", True), [job(None)], 4, False),
        (job(None), [], 1, True),
    ],
)
def test_who_may_start(new, running, room, starts):
    assert may_start(new, running, room) is starts


def test_a_job_that_needs_its_device_meets_no_other_parents():
    def planned(runtime, shared):
        return PlannedJob(Workload("w", "w", "", runtime=runtime), WorkloadSettings(), Job("GPU 0"), shared)

    assert _waves([planned("torch", True), planned("torch", False), planned("jax", True)]) == [[0, 2], [1]]
    assert _waves([planned("torch", True), planned("torch", False), planned("any", False)]) == [[2], [0, 1]]


@pytest.mark.parametrize(
    ("mode", "used", "shares"), [("default", 1, True), ("default", 75, False), ("exclusive_process", 1, False)]
)
def test_a_gpu_is_shared_by_its_mode_and_free_memory(mode, used, shares):
    card = {"name": "NVIDIA H100", "memory": 80 << 30, "memory_used": used << 30, "compute_mode": mode}
    card |= {"arch": 90, "lost": False, "mig": False, "uuid": "GPU-1"}
    facts = {"nvidia.count": 1, **{f"nvidia.gpu.0.{name}": value for name, value in card.items()}}
    profile = Profile.model_validate({"gpu": {"vendor": "nvidia", "whole_node": True}})
    context = load_registry().context(profile, Facts({name: known(value, "test") for name, value in facts.items()}))
    assert _has_room(context, Job("GPU 0", lane="GPU 0")) is shares


@pytest.mark.parametrize(
    ("files", "room"),
    [
        ({"/sys/fs/cgroup/cpu.max": "max 100000", "/sys/fs/cgroup/memory.max": "max"}, 16),
        ({"/sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ({"/sys/fs/cgroup/memory.max": str(9 << 30), "/sys/fs/cgroup/memory.current": str(1 << 30)}, 4),
        ({"/proc/meminfo": "MemTotal: 99999999 kB\nMemAvailable:   1000 kB\n"}, 1),
    ],
)
def test_a_containers_limits_bound_the_processes(files, room, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(16)))
    assert room_for_processes(str(write_tree(tmp_path, files))) == room


def found(variables, breaks):
    """What the search finds for a job that `breaks` under the variables that are left, and its rounds."""
    rounds = []

    def cures(groups):
        rounds.append(groups)
        return [not breaks(variables.keys() - set(group)) for group in groups]

    return search(variables, [], cures), rounds


def test_any_one_culprit_is_found_in_a_few_rounds():
    for culprit in MANY:
        names, rounds = found(MANY, lambda left: culprit in left)  # noqa: B023
        assert names == [culprit] and len(rounds) <= 5


def test_two_culprits_and_a_pair():
    both = {"SETTING_007", "SETTING_090"}
    assert found(MANY, lambda left: left & both)[0] == sorted(both)
    assert found(MANY, lambda left: left >= both)[0] == ["SETTING_007"]
    assert found(MANY, lambda left: True)[0] == []


def test_a_variable_that_the_job_needs_does_not_hide_the_culprit():
    variables = {**MANY, "LD_LIBRARY_PATH": "/lib", "PYTHONPATH": "/old"}
    for culprit in ("SETTING_050", "PYTHONPATH"):
        assert found(variables, lambda left: culprit in left or "LD_LIBRARY_PATH" not in left)[0] == [culprit]  # noqa: B023


def test_the_choice_of_devices_is_never_undone():
    variables = {"ROCR_VISIBLE_DEVICES": "1", "CUDA_MPS_PIPE_DIRECTORY": "/mps", "GPU_DEVICE_ORDINAL": "1", "A": "1"}
    assert found(variables, lambda left: True)[1] == [[["A"]]]
    assert suspects(variables, "ROCR_VISIBLE_DEVICES is wrong") == []


def test_suspects_are_named_quoted_or_related():
    variables = {"JAX_X": "1", "CC": "/opt/gcc", "XLA_FLAGS": "--a", "HOME": "/root", "LEVEL": "1"}
    error = "1: NCCL: bad XLA_FLAGS: no '/opt/gcc' in /rootfs"
    assert suspects(variables, error, ["jax"]) == ["XLA_FLAGS", "CC", "JAX_X"]


def test_a_cache_is_tried_and_left_as_it_was(tmp_path):
    with empty_folder_in(str(tmp_path)) as scratch:
        assert scratch.startswith(f"{tmp_path}/")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="file/cache"):
        empty_folder_in(str(tmp_path / "file" / "cache"))


def test_jobs_that_overlap_leave_no_cache_where_there_was_none(tmp_path):
    with ExitStack() as second:
        with empty_folder_in(str(tmp_path / "a" / "b")) as first:
            assert second.enter_context(empty_folder_in(str(tmp_path / "a" / "b"))) != first
    assert not list(tmp_path.iterdir())
