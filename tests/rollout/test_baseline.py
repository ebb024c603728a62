"""`--baseline`: what is new, known and mended."""

import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.api import errored, failed, passed, skipped, warned
from conformance.report.baseline import compared
from conformance.report.baseline_file import EarlierReport, parse_report
from conformance.report.baseline_wording import changes, comparison_notes
from conformance.report.formats import render
from conformance.report.model import Report, Result, Run
from conformance.report.terminal import Terminal
from conformance.runner.judging import held_back
from support import rocm
from support.files import write_tree
from support.in_process import check, conformance
from support.lint import sarif_schema
from support.reports import ODD_TEXT, fleet, host, rendered_markdown, saying

BASE = "FROM nvidia/cuda:11.8.0-devel-ubuntu22.04\n"
FAULT = "RUN TORCH_CUDA_ARCH_LIST=7.0 pip install ./a\n"
OTHER_FAULT = "RUN TORCH_CUDA_ARCH_LIST=7.5 pip install ./b\n"
SICK = failed("2 uncorrectable errors", subject="GPU 0", fix="Drain it.")
COUNTED = SICK.but(expected="0", observed="2")


def against(before, now):
    return compared(now, EarlierReport("old.json", parse_report(render(before, "json"), before.command)))


def counts(report):
    """The exit code, and the numbers of new, known and mended problems."""
    return report.exit_code, *changes(report.runs).values()


def one(*findings, target="local", profile="a100", check="gpu.health", **more):
    return Run(target, profile, [Result(check, finding) for finding in findings], **more)


def seen(outcome):
    return outcome.code, *(outcome.json["baseline"][kind] for kind in ("new", "known", "mended"))


@pytest.fixture
def lint(tmp_path):
    def run(files, *options):
        return conformance("lint", "-pa100", "-fjson", *options, cwd=write_tree(tmp_path, files))

    assert run({"app/Dockerfile": BASE + FAULT, "other/Dockerfile": BASE}, "-oold.json").code == 1
    return lambda files, *options: run(files, "--baseline=old.json", *options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# moved\n\n{BASE}RUN true\n{FAULT}", (0, 0, 1, 0)),
        (BASE + OTHER_FAULT + FAULT, (1, 1, 1, 0)),
        (BASE + FAULT + FAULT, (1, 1, 1, 0)),
        (BASE + OTHER_FAULT, (1, 1, 0, 0)),
        (BASE + FAULT.replace("7.0", "8.0"), (0, 0, 0, 1)),
        (BASE, (0, 0, 0, 1)),
        ("FROM debian\n", (0, 0, 0, 1)),
        (f"{BASE}# conformance: ignore[arch.flags] For the old cards.\n{FAULT}", (0, 0, 1, 0)),
        (BASE + FAULT.replace("7.0", "$(cat archs)"), (0, 0, 0, 0)),
    ],
    ids=["moved", "second", "copied", "replaced", "corrected", "removed", "no GPU", "waived", "undecided"],
)
def test_an_edited_file(text, expected, lint):
    assert seen(lint({"app/Dockerfile": text})) == expected


def test_the_new_one_of_two_is_the_one_that_is_shown(lint):
    text = lint({"app/Dockerfile": BASE + OTHER_FAULT + FAULT}, "-ftext").stdout
    assert text.startswith("app/Dockerfile:2: fail arch.flags") and "Dockerfile:3" not in text
    assert text.splitlines()[-1].startswith("FAIL: 2 files against a100: 1 new, 1 known;")
    assert "Dockerfile:3: fail arch.flags" in lint({}, "-ftext", "--verbose").stdout


def test_the_same_fault_in_another_file_is_new(lint):
    assert seen(lint({"other/Dockerfile": BASE + FAULT})) == (1, 1, 1, 0)


def test_a_file_is_mended_if_it_was_deleted_and_not_if_it_was_left_out(lint, tmp_path):
    assert seen(lint({}, "other")) == (0, 0, 0, 0)
    (tmp_path / "app/Dockerfile").unlink()
    assert seen(lint({}, "other")) == (0, 0, 0, 0)
    assert "app/Dockerfile:2: mended arch.flags" in lint({}, "-ftext").stdout


def test_a_report_can_replace_its_own_baseline(lint):
    assert seen(lint({"other/Dockerfile": BASE + FAULT}, "-oold.json")) == (1, 1, 1, 0)
    assert seen(lint({"app/Dockerfile": BASE}, "-oold.json")) == (0, 0, 1, 1)
    assert seen(lint({"app/Dockerfile": BASE + FAULT})) == (1, 1, 1, 0)


def test_a_driver_roll_and_a_rebuild(tmp_path):
    def judged(name, *options):
        root = write_tree(tmp_path / name, {"usr/local/cuda/version.json": '{"cuda": {"version": "13.0.1"}}'})
        return check("-pa100", f"-tdir:{root}", "--only=driver.supports,arch.flags", *options, cwd=tmp_path)

    judged("1", "--driver=535", "--env=CUDAARCHS=75-real", "-o535.json")
    assert seen(judged("2", "--driver=550", "--env=CUDAARCHS=75-real", "--baseline=535.json")) == (0, 0, 2, 0)
    assert seen(judged("2", "--driver=580", "--skip=arch", "--baseline=535.json")) == (0, 0, 0, 1)
    assert seen(judged("2", "--driver=580", "--baseline=535.json", "-o580.json")) == (0, 0, 0, 2)
    assert seen(judged("2", "--driver=535", "--driver=580", "--baseline=580.json")) == (1, 1, 0, 0)


def test_a_machine(tmp_path):
    def judged(cards, *options, **host):
        root = rocm.machine(tmp_path / str(len(list(tmp_path.iterdir()))), cards, **host)
        return check("-pmi210", "--set=kernel.cmdline=['iommu=pt']", f"-tdir:{root}", *options, cwd=tmp_path)

    assert judged([rocm.MI210], "-oold.json", cmdline="ro").code == 1
    same = judged([rocm.MI210], "--baseline=old.json", cmdline="ro")
    assert seen(same) == (0, 0, 1, 0) and (same.json["verdict"], same.json["baseline"]["verdict"]) == ("fail", "pass")
    assert seen(judged([rocm.MI210], "--baseline=old.json", "--only=gpu", cmdline="ro")) == (0, 0, 0, 0)
    worse = judged([rocm.MI300X], "--baseline=old.json")
    assert worse.code == 1 and worse.one("gpu.model")["baseline"] == "new"
    assert [each["check"] for each in worse.json["runs"][0]["baseline"]["mended"]] == ["kernel.cmdline"]


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (SICK, SICK.but(message="31 uncorrectable errors"), (0, 0, 1, 0)),
        (SICK, SICK.but(message="it has fallen off the bus"), (1, 1, 0, 0)),
        (SICK, SICK.but(subject="GPU 1"), (1, 1, 0, 1)),
        (COUNTED, COUNTED.but(observed="3"), (0, 0, 1, 0)),
        (COUNTED, COUNTED.but(observed="200"), (1, 1, 0, 0)),
        (COUNTED, COUNTED.but(message="its fan has failed"), (1, 1, 0, 0)),
        (SICK.but(status="warn"), SICK, (1, 1, 0, 0)),
        (SICK.but(status="error"), SICK, (1, 1, 0, 0)),
        (SICK, SICK.but(status="warn"), (0, 0, 1, 0)),
        (SICK, passed("healthy", subject="GPU 0"), (0, 0, 0, 1)),
        (SICK, skipped("gpu.present failed"), (0, 0, 0, 0)),
        (SICK, errored("cannot tell"), (3, 1, 0, 0)),
        (errored("cannot tell"), errored("cannot tell"), (0, 0, 1, 0)),
        (passed("healthy"), warned("it is warm", fix="Cool it."), (0, 1, 0, 0)),
        (SICK.but(message="no code for sm_80"), SICK.but(message="no code for sm_90"), (1, 1, 0, 0)),
        (SICK.but(expected="8", observed="7"), SICK.but(message="reworded", expected="8", observed="7"), (0, 0, 1, 0)),
        (SICK.but(expected="8", observed="7"), SICK.but(expected="8", observed="4"), (1, 1, 0, 0)),
        (SICK.but(expected="8", observed="4"), SICK.but(expected="8", observed="7"), (0, 0, 1, 0)),
    ],
)
def test_one_finding_after_another(before, now, expected):
    before, now = (each.but(status=type(SICK.status)(each.status)) for each in (before, now))
    assert counts(against(Report([one(before)]), Report([one(now)]))) == expected


def test_under_strict_only_a_new_warning_fails():
    old, new = (warned(text, fix="Heed it.") for text in ("old advice", "new advice"))
    codes = [against(Report([one(old)]), Report([one(*now, strict=True)])).exit_code for now in ([old], [old, new])]
    assert codes == [0, 1]


def test_a_host_that_is_not_reached_mends_nothing():
    gone = one(errored("refused"), target="ssh://a", check="target.connect", was_judged=False)
    sick, well = one(SICK, target="ssh://a"), one(passed("healthy", subject="GPU 0"), target="ssh://a")
    pairs = [(sick, gone), (gone, gone), (gone, well), (gone, sick)]
    assert [counts(against(Report([before]), Report([now]))) for before, now in pairs] == [
        (3, 1, 0, 0),
        (0, 0, 1, 0),
        (0, 0, 0, 1),
        (1, 1, 0, 1),
    ]


def test_no_baseline_excuses_having_judged_nothing():
    empty = Report([one(errored("nothing was judged"), check="run.empty")])
    damaged = [
        Report([one(errored("truncated"), target=f"image:a:{tag}", check="target.connect", was_judged=False)])
        for tag in "12"
    ]
    assert against(empty, empty).exit_code == against(*damaged).exit_code == 3


@pytest.mark.parametrize(
    ("before", "now", "known"),
    [
        (["ssh://node1"], ["ssh://node2"], []),
        (["snapshot:monday.json"], ["snapshot:friday.json"], ["snapshot:friday.json"]),
        (["snapshot:n1.json", "ssh://ok"], ["snapshot:n2.json", "ssh://ok"], []),
        (
            ["image:r:5000/a:1", "image:r:5000/ok:1"],
            ["image:r:5000/ok:2", "image:r:5000/a@sha256:ab"],
            ["image:r:5000/a@sha256:ab"],
        ),
        (["image:a:1-cu12", "image:a:1-ok"], ["image:a:2-ok", "image:a:2-cu12"], ["image:a:2-cu12"]),
        (["image:a:1", "image:ok:1"], ["image:a:1", "image:a:2", "image:b:1"], ["image:a:1"]),
        (["oci:a-3f9c2e1", "oci:ok-3f9c2e1"], ["oci:ok-b07d4aa", "oci:a-b07d4aa"], ["oci:a-b07d4aa"]),
    ],
)
def test_an_image_outlives_its_tag_and_a_host_is_known_by_name(before, now, known):
    earlier = Report([one(passed("healthy") if "ok" in name else SICK, target=name) for name in before])
    report = against(earlier, Report([one(SICK, target=name) for name in now]))
    assert [run.target for run in report.runs if run.new_verdict == "pass"] == known


def test_an_added_profile_shows_only_what_is_its_own():
    own = failed("no code for sm_100", fix="Rebuild.")
    report = against(
        Report([one(SICK)]), Report([one(SICK), one(SICK, own, profile="b200"), one(passed("x"), profile="t4")])
    )
    assert [[each.known for each in run.results] for run in report.runs] == [[True], [True, False], [False]]
    assert counts(report) == (1, 1, 1, 0)


def test_a_new_driver_is_compared_with_the_one_before_it():
    before = Report([one(SICK, driver="470"), one(passed("healthy"), driver="535")])
    report = against(before, Report([one(SICK, driver=each) for each in ("450", "470", "580")]))
    assert [run.new_verdict for run in report.runs] == ["pass", "pass", "fail"]


def test_a_secret_does_not_make_a_problem_new():
    report = Report([one(SICK.but(message="it printed API_KEY=abcdef123456", subject="tool --token abcdef123456"))])
    assert counts(against(report, report)) == (0, 0, 1, 0)


FINDINGS = st.builds(
    lambda make, message, subject, line: make(message, fix="Mend it.").but(
        subject=subject, file=line and "f", line=line
    ),
    st.sampled_from([failed, warned, errored]),
    st.sampled_from(["it has 1", "it has 2", "see line 3", "other"]) | st.text(max_size=5),
    st.sampled_from(["", "A"]),
    st.none() | st.integers(1, 3),
)


@given(st.lists(FINDINGS, max_size=6), FINDINGS, st.randoms(use_true_random=False))
def test_order_and_lines_change_nothing_and_one_more_problem_is_always_new(findings, extra, random):
    before = Report([one(*findings)])
    moved = [each.but(line=each.line and each.line + 1) for each in random.sample(findings, len(findings))]
    (same,) = against(before, Report([one(*moved)])).runs
    assert all(each.known for each in same.results) and not same.mended
    (more,) = against(before, Report([one(extra, *moved)])).runs
    assert sum(not each.known for each in more.results) == 1


def test_the_formats_tell_new_from_known():
    report = against(Report([host(broken=[1], warn=True)]), Report([host(broken=[1, 2])]))
    assert [line for line in render(report, "text").splitlines() if line[:1].isalpha()] == [
        "FAIL  gpu.health  GPU 2: uncorrectable errors",
        "known  gpu.health  GPU 1: uncorrectable errors",
        "mended gpu.ecc  ECC is off",
        "The baseline is old.json.",
        "FAIL: local against mi210: 1 new, 1 known, 1 mended (gpu.health)",
    ]
    assert "GPU 1: uncorrectable errors (known)" in render(report, "text", Terminal(verbose=True))
    assert [line.split()[0] for line in render(report, "github").splitlines()] == [
        "::error",
        "::notice",
        "mended",
        "FAIL:",
    ]
    assert render(report, "line") == "fail gpu.health: GPU 2: uncorrectable errors\n"
    assert ElementTree.fromstring(render(report, "junit")).get("failures") == "1"
    sarif = json.loads(render(report, "sarif"))
    assert [each["baselineState"] for each in sarif["runs"][0]["results"]] == ["unchanged", "new"]
    markdown = render(report, "markdown")
    assert markdown.index("### New") < markdown.index("GPU 2") < markdown.index("ECC is off") < markdown.index("GPU 1")
    jsonschema.validate(sarif, json.loads(sarif_schema().read_text(encoding="utf-8")))


def test_a_known_fault_passes_the_gate_and_never_labels_a_node_healthy():
    reached = Report(fleet().runs[:-1])
    report = against(reached, reached)
    assert report.exit_code == 0 and render(report, "line") == "pass: nothing new, 5 known\n"
    assert render(report, "text").splitlines()[-1] == "PASS: 39 targets against mi210: nothing new, 5 known"
    assert render(report, "nfd").endswith("=fail\n")
    assert 'node0003",profile="mi210",verdict="fail"} 1' in render(report, "prometheus")


def test_a_baselines_text_stays_text():
    before = saying(f"{ODD_TEXT}\n::error::x\x1b[2J")
    now = Report([Run("x", before.runs[0].profile, [before.runs[0].results[0]._replace(finding=passed("fine"))])])
    report = compared(now, EarlierReport(ODD_TEXT, parse_report(render(before, "json"), "check")), lambda path: True)
    assert counts(report) == (0, 0, 0, 1)
    assert not any("\x1b" in text or "\n::error" in text for text in (render(report, "text"), render(report, "github")))
    assert not any(tag in rendered_markdown(render(report, "markdown")) for tag in ("<script", "<img", "<a "))


def test_a_host_that_is_still_out_of_reach_is_named():
    assert "Nothing was judged on ssh://node0039, now or in the baseline." in render(against(fleet(), fleet()), "text")
    assert "Nothing was judged" not in render(against(Report([host()]), Report([host()])), "text")


@pytest.mark.parametrize(
    ("format", "summary"),
    [("text", r"^PASS: .*"), ("markdown", r"^## .*"), ("html", r"<title>.*"), ("line", r"^pass.*")],
)
def test_the_summary_is_no_pass_of_a_host_that_is_still_out_of_reach(format, summary):
    def summed_up(before, now):
        report = against(Report(before), Report(now))
        assert report.exit_code == 0
        return re.search(summary, render(report, format), re.M)[0].replace("`", "")

    gone, well, warm = fleet().runs[-1], host("ssh://a"), host("ssh://a", warn=True)
    for before, now in [([gone], [gone]), ([well, gone], [well, gone]), ([well, gone], [warm, gone])]:
        assert "1 known; NOT JUDGED: ssh://node0039" in summed_up(before, now)
    assert "NOT JUDGED" not in summed_up([well, gone], [well, host(gone.target)])


def test_nor_is_its_own_line_in_a_workflows_log():
    starts = [line.partition(" against")[0] for line in render(against(fleet(), fleet()), "github").splitlines()]
    assert starts[-2:] == ["PASS: ssh://node0038", "KNOWN: ssh://node0039"]


@pytest.mark.parametrize("width", [None, 20])
def test_a_known_failure_never_has_the_colour_of_a_pass(width):
    report = Report([one(SICK, driver="535"), one(passed("it is well"), driver="580")])
    terminal = Terminal(colour=True, width=width)
    text = render(against(report, report), "text", terminal)
    assert terminal.paint("known", "warn") in text and terminal.paint("pass", "pass") in text


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_cell_with_a_known_failure_does_not_read_as_a_pass(format):
    report = Report([one(SICK, driver="535"), one(passed("it is well"), driver="580")])
    words = re.sub(r"<[^>]*>", "", render(against(report, report), format))
    assert re.search(r"known gpu\.health", words, re.I) and "1 known)" not in words


def test_new_warnings_are_called_that():
    report = against(Report([host()]), Report([host(warn=True)]))
    assert render(report, "text").endswith("PASS: local against mi210: 1 new warning\n")


def test_what_a_known_failure_keeps_from_being_judged_is_named():
    lost = Result("gpu.present", failed("there is no GPU", fix="Reseat it."))
    broken = Report([Run("ssh://a", "a100", [lost, Result("driver.version", held_back(lost))])])
    note = "On ssh://a, known problems kept these from being judged: driver.version."
    assert note in comparison_notes(against(broken, broken))
    healthy = Report([one(passed("1 GPU"), target="ssh://a", check="gpu.present")])
    assert note not in comparison_notes(against(healthy, broken))
