"""What was asked for is judged, or said not to be."""

import json
import os
import subprocess
import sys

import pytest

from support.cli import environment
from support.lint import linted

POD = "kind: Pod\nspec:\n  containers:\n  - image: nvidia/cuda:10.2-base\n"


def piped(text, *arguments):
    command = [sys.executable, "-m", "conformance", "lint", "-p", "a100", "-f", "json", *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=environment())
    return done.returncode, json.loads(done.stdout)["files"]


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_stream_is_judged_by_its_content(name):
    code, files = piped(f"---\n# Source: a.yaml\n{POD}", name)
    assert (code, files["decided"], files["paths"]["decided"]) == (1, 1, [name])


@pytest.mark.parametrize(
    ("text", "code"), [(POD, 1), ("", 3), ("Error: no chart\n\ta: [", 3), ("hello", 3), ("a: b", 0)]
)
def test_a_pipe(tmp_path, text, code):
    reading, writing = os.pipe()
    with open(reading), open(writing, "w") as pipe:
        pipe.write(text)
        pipe.close()
        assert linted(tmp_path, {}, paths=[f"/dev/fd/{reading}"]).code == code


@pytest.mark.parametrize(
    "text",
    [
        POD,
        '{"apiVersion": "v1", "spec": {"containers": [{"image": "nvidia/cuda:10.2-base"}]}}',
        "# base\nARG V=10.2\nFROM nvidia/cuda:$V-base",
        "#SBATCH --gres=gpu:v100:1\nsrun a",
        "Bootstrap: docker\nFrom: nvidia/cuda:10.2-base",
        'resource "x" "y" {\n instance_type = "g5.xlarge"\n}',
        "numpy\ntorch==2.6.0+cpu",
        "export CUDAARCHS=90",
    ],
)
def test_a_named_file_is_judged_by_its_content(tmp_path, text):
    assert linted(tmp_path, {"a.xyz": text}, paths=["a.xyz"]).code == 1


def test_the_summary_counts_each_kind(tmp_path):
    files = {"a.yaml": POD, "b.sh": "CUDAARCHS=$(cat a)", "c.bin": "\0", "d.sh": "ls"}
    result = linted(tmp_path, files, paths=list(files))
    assert "c.bin:1: skip lint.file not read" in repr(result)
    assert repr(result).endswith("files: 1 decided, 1 undecided, 1 unread, 1 with nothing about GPUs\n")


def test_a_dangling_link_is_an_error(tmp_path):
    (tmp_path / "Dockerfile").symlink_to("gone")
    result = linted(tmp_path, {}, paths=["Dockerfile"])
    assert (result.code, result.report.files.unread) == (3, ["Dockerfile"])


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.sh", 'nvcc -arch=sm_90a a.cu\necho "', 3),
        ("compose.yaml", "services:\n  a:\n\tenvironment: [CUDAARCHS=90]", 3),
        (".gitlab-ci.yml", "a:\n\timage: nvidia/cuda:12.4.1-base", 3),
        ("a.tf", 'resource "x" { gpu = ', 3),
        ("a.sh", 'cc a.c\necho "', 0),
    ],
)
def test_a_broken_file_about_gpus_is_an_error(tmp_path, name, text, code):
    assert linted(tmp_path, {name: text}).code == code


@pytest.mark.parametrize("paths", [["."], ["other.sh"]])
@pytest.mark.parametrize(
    ("glob", "problems"), [("serving/**", ["conformance.toml:3 warn lint.paths"]), ("serve/**", [])]
)
def test_a_glob_that_matches_nothing(tmp_path, paths, glob, problems):
    files = {"conformance.toml": f'extends = "a100"\n[lint.paths]\n"{glob}" = "h100"', "serve/a": "", "other.sh": ""}
    result = linted(tmp_path, files, None, paths=paths, strict=True)
    assert (result.problems, result.code) == (problems, len(problems))


@pytest.mark.parametrize(("name", "code"), [("huawei.com/npu", 1), ("huawei.com/Ascend910", 0)])
def test_another_ascend_models_resource(tmp_path, name, code):
    files = {"a.yaml": f"containers:\n- resources: {{limits: {{{name}: 1}}}}"}
    assert linted(tmp_path, files, "ascend910b").code == code


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.def", "From: nvidia/cuda:@-base\nBootstrap: docker"),
        ("values.yaml", "dependencies: [redis]\nimage: nvidia/cuda:@-base"),
        ("values-prod.yaml", "services: {api: {image: api}}\nimage: nvidia/cuda:@-base"),
        ("bake-ami.pkr.hcl", 'source "docker" "a" {\n image = "nvidia/cuda:@-base"\n}'),
        ("Makefile", "define HELP\nendef # HELP\nall:\n\tdocker run nvidia/cuda:@-base"),
    ],
)
def test_a_file_that_resembles_another_kind_is_read_whole(tmp_path, name, text):
    assert [linted(tmp_path, {name: text.replace("@", cuda)}).code for cuda in ("10.2", "12.4.1")] == [1, 0]


@pytest.mark.parametrize(
    ("start", "archs", "code"), [("", "8.0", 0), ("", "7.0", 1), ("// JSON has no comments\n", "7.0", 3)]
)
def test_a_bake_file_in_json(tmp_path, start, archs, code):
    target = {"description": "\N{ROCKET}", "args": {"TORCH_CUDA_ARCH_LIST": archs}, "contexts": {"image": "."}}
    text = start + json.dumps({"target": {"a": target}}, indent=1)
    assert linted(tmp_path, {"docker-bake.json": text}).code == code
