"""An ignore comment whose id is no rule's is pointed out, and the exit code stays as it was."""

import pytest

from conformance.lint.ignores import MAX_UNKNOWN_IDS
from support.lint import linted


def env_file(ids, archs):
    return {".env": f"# conformance: ignore[{ids}] For the old cards.\nTORCH_CUDA_ARCH_LIST={archs}\n"}


def test_a_misspelt_id_is_named_beside_the_failure_that_it_does_not_waive(tmp_path):
    result = linted(tmp_path, env_file("arch.flag", "7.0"))
    assert (result.code, result.problems) == (1, [".env:2 fail arch.flags"])
    assert repr(result).splitlines()[0] == (
        ".env:1: skip lint.ignore ignore[arch.flag] waives nothing, since no lint rule has that id."
        " Did you mean arch.flags?"
    )


@pytest.mark.parametrize("ids", ["arch.flags", "arch", " env.vars , arch.flags,"])
def test_ids_and_families_of_rules_draw_no_remark(tmp_path, ids):
    result = linted(tmp_path, env_file(ids, "7.0"))
    assert (result.code, result.problems, result.lines("lint.ignore")) == (0, [".env:2 warn arch.flags"], [])


def test_the_other_ids_of_the_comment_still_hold(tmp_path):
    result = linted(tmp_path, env_file("gpu.ecc, arch.flags", "7.0"))
    assert (result.code, result.one("lint.ignore").subject) == (0, "gpu.ecc")


def test_the_remark_does_not_fail_a_strict_run(tmp_path):
    result = linted(tmp_path, env_file("arch.flag", "8.0"), strict=True)
    assert (result.code, result.lines("lint.ignore")) == (0, [(1, "skip")])


def test_remarks_are_limited(tmp_path):
    result = linted(tmp_path, env_file(",".join(f"rule{number}" for number in range(5000)), "8.0"))
    assert len(result.lines("lint.ignore")) == MAX_UNKNOWN_IDS


@pytest.mark.parametrize(
    ("comment", "status"), [("# conformance:", "warn"), ("// conformance:", "warn"), ("//", "fail")]
)
def test_either_kind_of_comment_waives_a_line_of_hcl(tmp_path, comment, status):
    text = (
        f'resource "aws_instance" "a" {{\n  {comment} ignore[gpu.model] A trial.\n  instance_type = "g5.xlarge"\n}}\n'
    )
    assert linted(tmp_path, {"main.tf": text}).problems == [f"main.tf:3 {status} gpu.model"]
