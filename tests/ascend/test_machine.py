"""One fault at a time on a machine that is otherwise healthy."""

import pytest

from conformance.api import unreadable
from conformance.api.testing import judge
from support.ascend import (
    CANN,
    DRIVER,
    ENV,
    HOME,
    Chip,
    board_reply,
    driver_entries,
    ecc_reply,
    hardware_entries,
    judge_machine,
    npu_smi,
    table,
    tree,
)

TWO = table([Chip(0), Chip(1)])
VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"


def problems(judged):
    return {check: judged.statuses(check) - {"pass", "skip"} for check in judged.having("fail", "error", "warn")}


@pytest.mark.parametrize("smi", [npu_smi(TWO), None], ids=["with npu-smi", "from files alone"])
@pytest.mark.parametrize("profile", ["ascend910b", "ascend", "auto"])
def test_a_healthy_machine_passes(profile, smi, tmp_path):
    judged = judge_machine(tree(tmp_path), smi, profile, overrides=["gpu.count=2"])
    assert (judged.verdict, problems(judged)) == ("pass", {}), judged
    assert judged.run.profile == profile.replace("auto", "ascend910b")
    assert {"gpu.present", "gpu.count", "gpu.access", "toolkit.env", "python.torch"} <= judged.having("pass")


@pytest.mark.parametrize(
    ("changes", "check", "words"),
    [
        ({"hardware": hardware_entries(0), "without": "/dev"}, "gpu.present", "no Ascend chip"),
        ({"hardware": hardware_entries(bound=False), "without": "/dev"}, "gpu.present", "no driver is bound"),
        ({"without": "/dev"}, "gpu.present", "no /dev/davinciN"),
        ({"without": "/dev/hisi_hdc"}, "gpu.access", "no /dev/hisi_hdc"),
        ({"hardware": hardware_entries(device="d500")}, "gpu.model", "this is Ascend 310P"),
        ({"without": f"{DRIVER}/lib64"}, "driver.userspace", "libraries are missing"),
        ({"driver": driver_entries(firmware="6.4.0.4.220")}, "driver.firmware", "not one that the driver serves"),
    ],
)
def test_one_cause_gives_one_failure(changes, check, words, tmp_path):
    judged = judge_machine(tree(tmp_path, **changes))
    assert problems(judged) == {check: {"fail"}}, judged
    assert words in judged.findings(check)[0].message


@pytest.mark.parametrize(
    ("said", "without", "check", "status", "words"),
    [
        ("dcmi module initialize failed. ret is -8005", (), "gpu.present", "fail", "does not answer"),
        ("dcmi module initialize failed. ret is -8005", "/dev/davinci_manager", "gpu.access", "fail", "manager"),
        ("dcmi model initialized failed, because the device is used. ret is -8020", (), "gpu.present", "error", "busy"),
        (
            "npu-smi: error while loading shared libraries: libc_sec.so",
            f"{DRIVER}/lib64",
            "driver.userspace",
            "fail",
            "",
        ),
        ("", (), "gpu.present", "error", "nothing was printed"),
        (TWO[:700], (), "gpu.present", "error", "cut short"),
    ],
)
def test_npu_smi_that_gives_no_table(said, without, check, status, words, tmp_path):
    judged = judge_machine(tree(tmp_path, without=without), npu_smi(said))
    assert problems(judged) == {check: {status}}, judged
    assert words in judged.one(check).message


@pytest.mark.parametrize(
    ("said", "cause", "status"),
    [
        ("dcmi module initialize failed. ret is -8005", "npu-driver", "fail"),
        ("dcmi: ret is -8020", "npu-busy", "error"),
    ],
)
def test_a_refusal_is_judged_alike_with_and_without_its_recorded_cause(said, cause, status, tmp_path):
    facts = dict(judge_machine(tree(tmp_path), npu_smi(said)).facts)
    refusal = facts["npu.chips"]
    assert refusal.cause == cause
    for fact in (refusal._replace(cause=""), refusal._replace(reason="other words")):
        assert judge("ascend910b", facts={**facts, "npu.chips": fact}).one("gpu.present").status == status


def test_a_hung_npu_smi_is_an_error(tmp_path):
    hang = unreadable("npu-smi info gave no answer within 15 s", "npu-smi info")
    assert problems(judge_machine(tree(tmp_path), facts={"npu.chips": hang})) == {"gpu.present": {"error"}}


def test_a_broken_driver_does_not_make_auto_pick_the_cpu(tmp_path):
    root = tree(tmp_path, hardware=hardware_entries(bound=False), driver={}, without="/dev")
    judged = judge_machine(root, profile="auto")
    assert (judged.run.profile, judged.verdict) == ("ascend910b", "fail")


def test_huaweis_other_devices_are_no_npus(tmp_path):
    management = {f"/sys/bus/pci/devices/0000:05:00.0/{name}": value for name, value in PCI_DISPLAY.items()}
    assert judge_machine(tree(tmp_path, management, hardware={}), profile="auto").run.profile == "cpu"


PCI_DISPLAY = {"vendor": "0x19e5", "device": "0x1711", "class": "0x030000"}


def test_the_first_generation_910b_is_not_the_910b(tmp_path):
    judged = judge_machine(tree(tmp_path), npu_smi(table([Chip(0, "910B"), Chip(1, "910B")])))
    assert judged.one("gpu.arch", "NPU 0").message == "this GPU is ascend910, not ascend910b"


@pytest.mark.parametrize(("model", "with_smi", "without"), [("910B3", "pass", "error"), ("910B4", "fail", "error")])
def test_only_npu_smi_tells_the_chips_of_a_family_apart(model, with_smi, without, tmp_path):
    root, overrides = tree(tmp_path), [f"gpu.model={model}"]
    assert judge_machine(root, overrides=overrides).statuses("gpu.model") == {without}
    assert judge_machine(root, npu_smi(TWO), overrides=overrides).statuses("gpu.model") == {with_smi}


def test_memory_is_that_of_each_chip(tmp_path):
    smi = npu_smi(table([Chip(0, "910B4"), Chip(1, "910B4", memory=32768)]))
    judged = judge_machine(tree(tmp_path), smi, overrides=["gpu.memory='64 GiB'"])
    assert [finding.status for finding in judged.findings("gpu.memory")] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("health", "status"),
    [("OK", "pass"), ("Warning", "warn"), ("Alarm", "fail"), ("Critical", "fail"), ("UNKNOWN", "error")],
)
def test_health(health, status, tmp_path):
    smi = npu_smi(table([Chip(0), Chip(1, health=health)]), health=f"Health Status : {health}\nError Code : 80E01801\n")
    judged = judge_machine(tree(tmp_path), smi)
    assert [finding.status for finding in judged.findings("gpu.health")] == ["pass", status]
    assert ("80E01801" in judged.one("gpu.health", "NPU 1").message) == (health != "OK")


@pytest.mark.parametrize(("visible", "status"), [("", "error"), ("0", "pass")])
def test_declared_health_is_not_met_by_having_no_chip(visible, status, tmp_path):
    waived = 'extends = "ascend"\ngpu.health = true\nwaiver = [{ check = "gpu.visible", reason = "A test." }]'
    judged = judge_machine(tree(tmp_path), npu_smi(TWO), waived, env={**ENV, VISIBLE: visible})
    assert judged.statuses("gpu.health") == {status}


def test_a_neighbours_sick_chip_fails_only_the_node(tmp_path):
    root, smi, env = tree(tmp_path), npu_smi(table([Chip(1), Chip(4, health="Alarm")])), {**ENV, VISIBLE: "0"}
    assert judge_machine(root, smi, env=env).verdict == "pass"
    whole = judge_machine(root, smi, env=env, overrides=["gpu.whole_node=true"])
    assert whole.one("gpu.health", "NPU 4").status == "fail"


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ({"ecc": ecc_reply(double_bit=2)}, {"gpu.health": {"warn"}}),
        ({"board": board_reply(compatibility="ERROR")}, {"driver.firmware": {"warn"}}),
        ({"board": board_reply("7.8.0.2.212")}, {"driver.firmware": {"fail"}}),
        ({"ecc": "This device does not support querying ecc.", "board": "Invalid card id."}, {}),
    ],
)
def test_what_the_cards_say_of_themselves(replies, expected, tmp_path):
    judged = judge_machine(tree(tmp_path), npu_smi(TWO, **replies))
    assert problems(judged) == expected
    assert "102345678901" not in str(dict(judged.facts))


@pytest.mark.parametrize(
    ("setting", "status", "count"),
    [
        ("1,3", "pass", "2"),
        ("0, 1", "warn", "1"),
        ("0-3", "warn", "1"),
        ("2,3,4", "warn", "2"),
        ("", "fail", None),
        ("4", "fail", None),
        ("1,0", "fail", None),
        ("all", "fail", None),
    ],
)
def test_visibility(setting, status, count, tmp_path):
    root = tree(tmp_path, hardware=hardware_entries(4))
    judged = judge_machine(root, env={**ENV, VISIBLE: setting}, overrides=["gpu.count='>=1'"])
    assert (judged.one("gpu.visible").status, judged.one("gpu.count").observed) == (status, count)


@pytest.mark.parametrize(("visible", "status"), [("0", "pass"), ("1", "fail")])
def test_a_node_that_the_user_may_not_use(visible, status, tmp_path):
    nodes = {"davinci_manager": True, "devmm_svm": True, "hisi_hdc": True, "davinci2": True, "davinci10": False}
    judged = judge_machine(tree(tmp_path), env={**ENV, VISIBLE: visible}, facts={"npu.nodes": nodes})
    assert judged.one("gpu.access").status == status
    assert ("/dev/davinci10" in judged.one("gpu.access").message) == (status == "fail")


def test_a_chip_that_fell_off_the_driver_fails_a_whole_node(tmp_path):
    judged = judge_machine(tree(tmp_path), npu_smi(table([Chip(0)])), overrides=["gpu.whole_node=true"])
    assert problems(judged) == {"gpu.count": {"fail"}}


@pytest.mark.parametrize(
    ("path", "status"),
    [(f"{CANN}/devlib:{DRIVER}/lib64/driver", "fail"), (f"{DRIVER}/lib64/driver:{CANN}/devlib", "pass"), ("", "fail")],
)
def test_the_drivers_library_is_found_before_the_stub(path, status, tmp_path):
    root = tree(tmp_path, {f"{CANN}/devlib/libascend_hal.so": ""})
    assert judge_machine(root, env={**ENV, "LD_LIBRARY_PATH": path}).one("driver.userspace").status == status


def test_a_driver_installed_elsewhere(tmp_path):
    moved = {path.replace(HOME, "/opt/hw"): text for path, text in driver_entries("25.2.0").items()}
    root = tree(tmp_path, {"/etc/ascend_install.info": "Driver_Install_Path_Param=/opt/hw\n"}, driver=moved)
    assert judge_machine(root).one("driver.version").observed == "25.2.0"


@pytest.mark.parametrize(
    ("version", "generation", "status"),
    [("24.1.0", "C20", "pass"), ("23.0.7", "C15", "warn"), ("26.0.rc1", "C10", "skip")],
)
def test_the_driver_and_cann_list_each_other(version, generation, status, tmp_path):
    assert judge_machine(tree(tmp_path, driver=driver_entries(version, generation))).statuses("driver.supports") == {
        status
    }


@pytest.mark.parametrize(
    ("wanted", "without", "statuses"),
    [(">=7.5", (), {"pass"}), (">=7.7", (), {"pass", "fail"}), (">=7.5", f"{HOME}/firmware", {"error"})],
)
def test_a_required_firmware(wanted, without, statuses, tmp_path):
    judged = judge_machine(tree(tmp_path, without=without), overrides=[f"ascend.firmware='{wanted}'"])
    assert judged.statuses("driver.firmware") == statuses


@pytest.mark.parametrize(
    ("driver", "errors"),
    [
        ({}, set()),
        ({"version": "25.5.0-dev", "generation": "C30"}, {"driver.version"}),
        ({"firmware": "NA"}, {"driver.firmware"}),
    ],
)
def test_a_version_that_cannot_be_ordered_is_one_error_that_says_so(driver, errors, tmp_path):
    judged = judge_machine(tree(tmp_path, driver=driver_entries(**driver)))
    assert judged.having("fail", "error") == errors
    assert all("cannot be compared" in judged.one(each).message for each in errors)


def test_no_unreadable_fact_lets_the_machine_pass_unchanged(tmp_path):
    """Each fact that a healthy run relies on is made unreadable in turn."""
    facts = dict(judge_machine(tree(tmp_path), npu_smi(TWO)).facts)
    spare = ("npu.hal.installed", "npu.firmware", "npu.board.", "cann.nnal.", "cann.folder.ATB", "cann.library.libatb")
    spare += ("cann.libraries",)  # read only for a library that is not found
    for name in (name for name in facts if name.startswith(("npu.", "cann.")) and not name.startswith(spare)):
        assert judge("ascend910b", facts={**facts, name: unreadable("broken", name)}).verdict == "error", name
