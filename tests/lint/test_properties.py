"""The readers against arbitrary text, and the shell's words against bash."""

import json
import shlex
import subprocess
from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from conformance.lint.judging import Rulebook
from conformance.lint.model import Unreadable
from conformance.lint.readers.choice import read_units, reader_for
from conformance.profile_loading.profiles import ProfileSpec, load
from support.in_process import registry
from support.rigs import program

SHELL = """
    \\ " ' ` $ $( ${ } { ( ) (( [ ] [[ ]] ; ;; && || | < > << <<- <<< EOF # = += :- %% / * @ 0 7.0 8.0 80 . , - -c
    -e -z é
    A $A ${A} if then else elif fi case in esac for do done function export bash docker run --gpus --device pip install
    torch== +cu130 cu rocm nvidia/cuda: nvidia/pytorch: rocm/dev-a: TORCH_CUDA_ARCH_LIST= CUDAARCHS GPU_TARGETS= gfx90a
    -DSM= nvcc -arch= sm_80 -gencode --offload-arch= LD_LIBRARY_PATH= /cuda/compat module load cuda/ conda cudatoolkit
    srun --gres= gpu: GRUB_CMDLINE_LINUX= iommu=pt ~= >= \ufffc ²
"""
YAML = """
    : - [ ] { } , &a *a <<: | > {{ }} ${{ --- ? containers: services: jobs: on: steps: run: image: tag: repository: env:
    resources: limits: nvidia.com/gpu: nodeSelector: command: dependencies: pip: lineinfile: line: gpus:
    shm_size: build:
"""
WORDS = {
    "a.sh": f"{SHELL} #SBATCH",
    "grub": SHELL,
    "Dockerfile": f"{SHELL} FROM AS ARG ENV RUN COPY CMD --from=0",
    "Makefile": f"{SHELL} all: ifeq ifndef endif define endef ?= := $$",
    "CMakeLists.txt": f"{SHELL} set( list( APPEND CACHE if( else() endif() ENV{{ set_property( PROPERTY #[[",
    ".env": SHELL,
    "requirements.txt": f"{SHELL} -i .whl python_version extra",
    "a.yaml": f"{YAML} {YAML} {SHELL}",
    "pyproject.toml": "[project] [tool.uv] [tool.poetry.dependencies] dependencies= sources.torch= index= "
    'torch= [ ] { } "torch" "^2" 1 , marker= version= url=',
    "job.def": f"{SHELL} Bootstrap: Bootstrap: From: %post %environment %arguments {{{{ }}}}",
    "templates/a.yaml": f"{YAML} {YAML} {{{{- if end else range .Values.a /* */ {{% %}} nvidia/cuda:12.4",
}
# Readers of trees get documents that parse, with any of their keys in any place.
KEYS = {
    "a.yaml": "containers image tag repository newTag driver version enabled name value values key operator "
    "patch runcmd packages gpu_type instance_type nodeSelector resources accelerators any_of image_id run envs",
    "play.yaml": "tasks block vars when loop apt pip name version extra_args shell cmd "
    "get_url url docker_container image",
    ".gitlab-ci.yml": "a default extends variables value parallel matrix image name script tags CUDAARCHS",
    "a.tf": "a count default gpu_type instance_type user_data values name value driver version image",
    "docker-bake.hcl": "a args matrix inherits contexts platforms CUDAARCHS BASE_IMAGE",
    "pyproject.toml": "torch vllm version source extras markers platform optional git url",
    "ci.yml": "runs-on strategy matrix include a container image steps run env with",
    "pixi.toml": "workspace platforms feature target linux-64 dependencies pypi-dependencies torch cuda version build "
    "index extras system-requirements pypi-options index-url activation env",
}
LEAVES = [
    "",
    "a",
    "0",
    "false",
    "80",
    "535.1",
    "==2.0.1",
    "h100",
    "g5.xlarge",
    "nvidia/cuda:10.2",
    "{{ a }}",
    "${a}",
    "a: b\n",
]
LEAVES += ["a: b\n", "${var.a}", "${local.a[0].a}", "apt install nvidia-driver-535", "docker:a", "linux/arm64", "'"]
LEAVES += ["^0.6", "${{ matrix.a }}", "ubuntu-latest"]


def written(name, tree):
    if name == "ci.yml":
        return json.dumps({"on": "push", "jobs": {"a": tree}}, indent=1)
    if name.endswith((".yaml", ".yml")):
        return json.dumps([tree] if name == "play.yaml" else tree, indent=1)
    body = "\n".join(f"{key} = {inline(value)}" for key, value in tree.items())
    if name == "pyproject.toml":
        return f'project.dependencies = ["torch"]\n[tool.poetry.dependencies]\n{body}\n[tool.poetry.group]\n{body}'
    blocks = {"a.tf": ['variable "a"', "locals", 'resource "a" "b"'], "docker-bake.hcl": ['variable "a"', 'target "a"']}
    return "\n".join(f"{block} {{\n{body}\n}}" for block in blocks[name]) if name in blocks else body


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {inline(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)


@cache
def judges():
    overrides = ["driver.version='>=5'", "python.packages.torch='>=2'", "kernel.cmdline.iommu={want='pt'}"]
    return Rulebook(registry()), [load(ProfileSpec(name, overrides), registry()).profile for name in ("a100", "mi210")]


@pytest.mark.parametrize("name", WORDS)
@given(data=st.data())
def test_no_text_crashes_a_reader_or_a_rule(name, data):
    parts = st.tuples(st.sampled_from(WORDS[name].split()), st.sampled_from(["", "", " ", " ", "\n", "\n  ", "\n\t"]))
    text = "".join(map("".join, data.draw(st.lists(parts, max_size=30))))
    read_and_judge(name, text)


@pytest.mark.parametrize("name", KEYS)
@given(data=st.data())
@pytest.mark.system
def test_no_tree_crashes_a_reader_or_a_rule(name, data):
    keys = st.sampled_from(KEYS[name].split())
    values = st.recursive(
        st.sampled_from(LEAVES),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=10,
    )
    read_and_judge(name, written(name, data.draw(st.dictionaries(keys, values, max_size=4))))


def read_and_judge(name, text):
    try:
        units = read_units(reader_for(name) or "apptainer", name, text)
    except Unreadable:
        return
    rulebook, profiles = judges()
    for profile in profiles:
        for result in rulebook.judge([(unit, rulebook.clues(unit)) for unit in units], profile, mapped=True):
            assert result.status != "error", result
            assert 1 <= result.finding.line <= text.count("\n") + 1
    assert registry().problems == []


def value_of(name, text):
    return [each.value for each in read_units(reader_for(name), name, text)[0].variables if each.name == "X"][-1]


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"])))
def test_quoted_text_comes_back_as_it_was(text):
    assert value_of("a.sh", f"export X={shlex.quote(text)}") == text


PIECES = [
    "a",
    ".",
    "$A",
    "${A}",
    "${A%.*}",
    "${A%%.*}",
    "${A#*.}",
    "${A##1*2}",
    "${A/./-}",
    "${E:-x y}",
    "${E-x}",
    "${A:+y}",
]
PLAIN = st.lists(st.sampled_from([*PIECES, "\\$", "\\\\", '\\"', "\\\n", "\\;"]), max_size=4).map("".join)
WORD = st.lists(PLAIN | PLAIN.map('"{}"'.format) | PLAIN.map("'{}'".format), max_size=4).map("".join)


@settings(max_examples=min(settings().max_examples, 2000))
@given(WORD)
@example("$A\\\na")
def test_words_expand_as_in_bash(word):
    script = f"A=12.4.1; E=; Aa=; Aaa=; Aaaa=\nX={word}\n"
    done = subprocess.run([program("bash"), "-uc", f'{script}printf %s "$X"'], capture_output=True, text=True)
    if done.returncode == 0:
        assert value_of("a.sh", script) == done.stdout
