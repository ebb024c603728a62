"""docs/lint.md says what the product does."""

import shlex

from support.cli import REPO, conformance
from support.examples import examples
from support.files import write_tree
from support.lint import linted


def test_its_command_prints_what_it_shows(tmp_path):
    command, _, output = examples("lint.md", "console")[0].partition("\n")
    text = 'FROM nvidia/cuda:11.8.0-devel-ubuntu22.04\n\nENV TORCH_CUDA_ARCH_LIST="7.0;7.5"\n'
    write_tree(tmp_path, {"Dockerfile": text})
    outcome = conformance(*shlex.split(command.removeprefix("$ conformance")), cwd=tmp_path)
    assert (outcome.code, outcome.stdout) == (1, output)


def test_its_mapping(tmp_path):
    files = {
        "conformance.toml": examples("lint.md", "toml")[0],
        "fleet/mi210.toml": 'extends = "mi210"',
        ".env": "TORCH_CUDA_ARCH_LIST=8.0",
        "serve/.env": "TORCH_CUDA_ARCH_LIST=8.0",
        "serve/amd/.env": "PYTORCH_ROCM_ARCH=gfx90a",
    }
    result = linted(tmp_path, files, None)
    assert result.problems == ["serve/.env:1 fail arch.flags"]
    assert result.having("pass") == [f"{name}:1 pass arch.flags" for name in (".env", "serve/.env", "serve/amd/.env")]


def test_its_waiver(tmp_path):
    waived = examples("lint.md", "dockerfile")[0]
    bare = waived.partition("\n")[2]
    assert [linted(tmp_path, {"Dockerfile": text}).code for text in (waived, bare)] == [0, 1]


def test_its_hook_exists():
    hook = (REPO / ".pre-commit-hooks.yaml").read_text().partition("\n")[0]
    assert hook in examples("guides/guard-a-repo.md", "yaml")[0]
