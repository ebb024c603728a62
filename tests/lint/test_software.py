import pytest

from support.lint import linted

ON_535 = ["driver.version=535"]
CU130 = "RUN pip install torch==2.9.1 --index-url https://download.pytorch.org/whl/cu130"
INDEX = "https://download.pytorch.org/whl/@"


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        (f"FROM python:3.12-slim\n{CU130}", ["2 fail"]),
        (f"FROM nvidia/cuda:12.8.1-base-ubuntu24.04\n{CU130}", ["2 fail"]),
        (f"FROM nvidia/cuda:13.0.0-base-ubuntu24.04\n{CU130}", []),
        (f"FROM ubuntu\nRUN apt-get install -y cuda-compat-13-0\n{CU130}", []),
        ("FROM nvidia/cuda:13.0.0-runtime-ubuntu24.04", []),
        ("FROM nvidia/cuda:12.8.1-runtime-ubuntu24.04", []),
        ("FROM pytorch/pytorch:2.9.1-cuda13.0-cudnn9-runtime", ["1 fail"]),
        ("FROM pytorch/pytorch:2.9.1-cuda13.0-cudnn9-devel", []),
        ("FROM nvcr.io/nvidia/pytorch:25.10-py3", []),
        ("FROM nvcr.io/nvidia/pytorch:25.01-py3\nRUN pip install torch", []),
        ("FROM example.com/team/trainer:1.0-cu130", ["1 warn"]),
        ("FROM python:3.12\nRUN pip install torch==2.11.0", ["2 fail"]),
        ("FROM python:3.12\nRUN pip install 'torch>=2.4'", ["2 warn"]),
        ("FROM python:3.12\nRUN pip install 'torch<2.11'", []),
        ("FROM python:3.12\nRUN uv pip install torch --torch-backend=cu130", ["2 fail"]),
        (f"FROM python:3.12\nENV PIP_INDEX_URL={INDEX.replace('@', 'cu126')}\nRUN pip install torch==2.11.0", []),
        (f"FROM python:3.12\nRUN pip install torch --extra-index-url {INDEX.replace('@', 'cu126')}", ["2 warn"]),
    ],
)
def test_a_fleet_on_driver_535(tmp_path, text, problems):
    result = linted(tmp_path, {"Dockerfile": text}, settings=ON_535)
    assert result.problems == [f"Dockerfile:{each} driver.supports" for each in problems]


def test_the_messages_name_the_cause_and_the_fix(tmp_path):
    base = linted(tmp_path, {"Dockerfile": "FROM nvidia/cuda:13.0.0-base"}, settings=ON_535).one("driver.supports")
    assert base.status == "pass"
    assert "by forward compatibility" in base.message
    pin = linted(tmp_path, {"Dockerfile": f"FROM ubuntu\n{CU130}"}, settings=ON_535).one("driver.supports")
    assert "needs driver 580" in pin.message
    assert "torch==2.9.1 --index-url https://download.pytorch.org/whl/cu128" in pin.fix


@pytest.mark.parametrize(("drivers", "status"), [("'>=580'", "pass"), ("'>=535'", "warn"), ('["535", "580"]', "fail")])
def test_a_range_of_drivers_warns_and_a_list_must_hold(tmp_path, drivers, status):
    result = linted(tmp_path, {"requirements.txt": "torch==2.9.1+cu130"}, settings=[f"driver.version={drivers}"])
    assert result.lines("driver.supports") == [(1, status)]


def test_a_geforce_has_no_forward_compatibility(tmp_path):
    result = linted(tmp_path, {"Dockerfile": "FROM nvidia/cuda:13.0.0-base"}, "nvidia", [*ON_535, "gpu.model=RTX 4090"])
    assert result.problems == ["Dockerfile:1 fail driver.supports"]


@pytest.mark.parametrize(
    ("image", "status"),
    [
        ("nvidia/cuda:11.4.3-cudnn8-devel-ubuntu20.04", "fail"),
        ("docker.io/nvidia/cuda:12.1.0-cudnn8-devel-ubuntu20.04", "pass"),
        ("mirror.example.com:5000/hub/nvidia/cuda:11.4.3-base@sha256:" + "0" * 64, "fail"),
        ("nvcr.io/nvidia/cuda@sha256:" + "0" * 64, "skip"),
        ("nvidia/cuda:12.${MINOR}.0-base", "skip"),
        ("nvcr.io/nvidia/pytorch:21.12-py3", "fail"),
        ("nvcr.io/nvidia/pytorch:21.06-py3", "warn"),
        ("nvcr.io/nvidia/pytorch:99.01-py3", "pass"),
    ],
)
def test_the_toolkit_of_a_base_image(tmp_path, image, status):
    result = linted(tmp_path, {"Dockerfile": f"FROM {image}"}, "h100")
    assert result.lines("toolkit.version") == [(1, status)]
    assert (1, "fail") not in result.lines("toolkit.arch")


@pytest.mark.parametrize(
    ("image", "problems"),
    [
        ("rocm/dev-ubuntu-22.04:6.2-complete", []),
        ("rocm/dev-ubuntu-22.04:5.7-complete", ["toolkit.version"]),
        ("rocm/pytorch:rocm7.2_ubuntu24.04_py3.12_pytorch_release_2.9.1", ["driver.supports"]),
    ],
)
def test_rocm_images(tmp_path, image, problems):
    result = linted(tmp_path, {"Dockerfile": f"FROM {image}"}, "mi300x", ["driver.version=6.8.5"])
    assert result.having("fail") == [f"Dockerfile:1 fail {check}" for check in problems]


UV = f"""
    [project]
    keywords = ["torch"]
    dependencies = ["numpy",
        "torch",
    ]
    [tool.uv.sources]
    torch = [{{ index = "gpu", marker = "sys_platform == 'linux'" }},
        {{ index = "cpu", marker = "sys_platform != 'linux'" }}]
    [[tool.uv.index]]
    name = "gpu"
    url = "{INDEX}"
    explicit = true
"""
POETRY = f"""
    [tool.poetry.dependencies]
    torch = {{ version = "^2.9.1", source = "gpu" }}
    [[tool.poetry.source]]
    name = "gpu"
    url = "{INDEX}"
"""
POETRY_AS_AN_ADDITION = f"""
    [project]
    dependencies = ["torch==2.9.1"]
    [tool.poetry.dependencies]
    torch = [{{ source = "gpu", markers = "sys_platform == 'linux'" }}, {{ source = "pypi", platform = "darwin" }}]
    [[tool.poetry.source]]
    name = "gpu"
    url = "{INDEX}"
"""
LOCK = f"""
    [[package]]
    name = "torch"
    version = "2.11.0"
    source = {{ registry = "https://pypi.org/simple" }}
    resolution-markers = [
        "sys_platform == 'darwin'",
    ]

    [[package]]
    name = "torch"
    version = "2.11.0+@"
    source = {{ registry = "{INDEX}" }}
"""


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("requirements.txt", f"--index-url {INDEX}\ntorch==2.9.1", 2),
        ("requirements/gpu.txt", f"torch == 2.9.1\n--extra-index-url={INDEX}/", 1),
        ("dev-requirements.in", f"-f {INDEX}/torch_stable.html\nTorch[opt]==2.9.1", 2),
        ("requirements.txt", "numpy\ntorch==2.9.1+@ \\\n  --hash=sha256:00", 2),
        ("requirements.txt", "torch==2.9.1+@; sys_platform == 'linux'\ntorch==2.11.0; sys_platform == 'darwin'", 1),
        ("requirements.txt", "torch==2.9.1+@  # or -i https://download.pytorch.org/whl/cpu", 1),
        ("requirements.txt", f"torch @ {INDEX}/torch-2.9.1%2B@-cp312-cp312-linux_x86_64.whl".replace(" @ ", "\0"), 1),
        ("environment.yml", f"dependencies:\n  - pip\n  - pip:\n    - -i {INDEX}\n    - torch==2.9.1", 5),
        ("requirements.txt", f"--pre --index-url {INDEX}\ntorch==2.9.1", 2),
        ("play.yml", f"- pip:\n    name: torch==2.9.1\n    extra_args: --no-cache-dir -i '{INDEX}'", 2),
        ("pyproject.toml", UV, 4),
        ("pyproject.toml", POETRY, 2),
        ("pyproject.toml", POETRY_AS_AN_ADDITION, 2),
        ("uv.lock", LOCK, 11),
        ("uv.lock", LOCK.replace('"torch"\n', '"torch"\n      \n').replace("[\n        ", "["), 12),
        ("setup.sh", f"python3 -m pip install -U \\\n  'torch==2.9.1' -i {INDEX}", 2),
    ],
)
def test_where_a_torch_build_is_named(tmp_path, name, text, line):
    for build, status in (("cu130", "fail"), ("cu126", "pass")):
        result = linted(tmp_path, {name: text.replace("@", build).replace("\0", " @ ")}, settings=ON_535)
        assert result.lines("driver.supports") == [(line, status)]


def test_a_lock_file_needs_no_final_newline(tmp_path):
    files = {
        "uv.lock": '[[package]]\nname = "torch"\nversion = "2.11.0"\nsource = { registry = "https://pypi.org/simple" }'
    }
    assert linted(tmp_path, files, settings=ON_535).lines("driver.supports") == [(3, "fail")]


def test_a_pin_for_some_pythons_is_undecided(tmp_path):
    files = {"requirements.txt": "torch==2.11.0; python_version >= '3.13'\ntorch==2.6.0; python_version < '3.13'"}
    assert linted(tmp_path, files, settings=ON_535).lines("driver.supports") == [(1, "skip"), (2, "pass")]


@pytest.mark.parametrize(("profile", "status"), [("a100", "pass"), ("h100", "fail")])
def test_conda(tmp_path, profile, status):
    files = {"env.yaml": "dependencies:\n- pytorch=1.12.1\n- conda-forge::cudatoolkit=11.6\n- pip:\n  - einops==0.4"}
    result = linted(tmp_path, files, profile, ["python.packages.einops='>=0.5'"])
    assert result.lines("toolkit.version") == [(3, status)]
    assert result.lines("python.packages") == [(5, "fail")]


@pytest.mark.parametrize(("build", "status"), [("cpu", "fail"), ("cu128", "pass")])
def test_an_argument_that_defaults_to_the_cpu_index(tmp_path, build, status):
    text = f"FROM python:3.12\nARG INDEX={INDEX}\nRUN pip install torch --index-url $INDEX".replace("@", build)
    assert linted(tmp_path, {"pii.Dockerfile": text}).lines("python.torch") == [(3, status)]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("FROM rocm/dev-ubuntu-22.04:6.2\nRUN pip install torch==2.5.1", "fail"),
        ("FROM rocm/dev-ubuntu-22.04:6.2\nRUN pip install torch==2.5.1+cu124", "fail"),
        ("FROM rocm/dev-ubuntu-22.04:6.2\nRUN pip install torch==2.5.1+rocm6.2", "pass"),
        ("FROM example.com/base\nRUN pip install torch==2.5.1", "warn"),
    ],
)
def test_torch_must_be_built_for_the_vendor(tmp_path, text, status):
    result = linted(tmp_path, {"Dockerfile": text}, "mi210")
    assert result.lines("python.torch") == [(2, status)]
    assert len(result.problems) == (status != "pass")


@pytest.mark.parametrize(("pin", "status"), [("2.10.0+cu128", "pass"), ("2.11.0+cu128", "fail")])
def test_a_wheel_can_lack_an_architecture_that_its_toolkit_has(tmp_path, pin, status):
    result = linted(tmp_path, {"requirements.txt": f"torch=={pin}"}, "nvidia", ["arch.target=sm_70"])
    assert result.lines("toolkit.arch") == [(1, status)]


def test_the_toolkit_in_use_is_the_one_that_torch_brings(tmp_path):
    files = {"Dockerfile": "FROM nvidia/cuda:11.8.0-base\nRUN pip install torch==2.5.1"}
    assert linted(tmp_path, files, settings=["toolkit.version=12"]).lines("toolkit.version") == [
        (1, "warn"),
        (2, "pass"),
    ]


@pytest.mark.parametrize(
    ("pin", "status"), [("==2.4", "pass"), ("==2.3.1", "fail"), ("~=2.2.0", "fail"), (">=2", "skip")]
)
def test_pins_against_the_profiles_packages(tmp_path, pin, status):
    result = linted(tmp_path, {"requirements.txt": f"torch{pin}"}, settings=["python.packages.torch='>=2.4'"])
    assert result.lines("python.packages") == [(1, status)]


@pytest.mark.parametrize(
    ("pin", "status"),
    [(">2.4", "skip"), (">=2.5", "pass"), (">2.4,<2.5", "fail"), ("<=2.5,!=2.5", "fail"), ("~=2.5", "pass")],
)
def test_a_specifier_means_what_it_does_to_pip(tmp_path, pin, status):
    result = linted(tmp_path, {"requirements.txt": f"Flash_Attn{pin}"}, settings=["python.packages.flash-attn='>=2.5'"])
    assert result.lines("python.packages") == [(1, status)]


@pytest.mark.parametrize(("cudnn", "status"), [("8", "fail"), ("9", "pass")])
def test_cudnn_in_a_tag(tmp_path, cudnn, status):
    files = {"Dockerfile": f"FROM nvidia/cuda:12.3.2-cudnn{cudnn}-devel-ubuntu22.04"}
    assert linted(tmp_path, files, settings=["libs.cudnn='>=9'"]).lines("libs.version") == [(1, status)]


@pytest.mark.parametrize(("build", "status"), [("cpu", "fail"), ("cu118", "pass")])
@pytest.mark.parametrize(
    "text",
    [
        f"RUN pip config set global.index-url {INDEX}\nRUN pip install torch==2.4.0",
        f"RUN python -m pip config --user set global.index-url {INDEX}\nRUN pip install torch==2.4.0",
        "RUN pip install torch==2.4.0+rocm6.1\nRUN pip uninstall -y torch && pip install torch==2.4.0+@",
    ],
)
def test_pip_remembers_earlier_steps(tmp_path, text, build, status):
    result = linted(tmp_path, {"Dockerfile": f"FROM nvidia/cuda:11.8.0-base\n{text.replace('@', build)}"})
    assert result.lines("python.torch") == [(3, status)]


@pytest.mark.parametrize(
    ("packages", "code"), [("pytorch=2.1, cpuonly", 1), ("pytorch-cpu", 1), ("pytorch=2.1, pytorch-cuda=11.8", 0)]
)
def test_condas_cpu_builds(tmp_path, packages, code):
    result = linted(tmp_path, {"environment.yml": f"dependencies: [{packages}]"}, settings=ON_535)
    assert result.problems == ["environment.yml:1 fail python.torch"] * code


@pytest.mark.parametrize(("cuda", "status"), [("10.2", "fail"), ("11.8.0", "pass")])
def test_a_registry_that_is_left_to_the_builder(tmp_path, cuda, status):
    result = linted(tmp_path, {"Dockerfile": f"ARG MIRROR\nFROM ${{MIRROR}}nvidia/cuda:{cuda}-base"})
    assert result.lines("toolkit.version") == [(2, status)]


@pytest.mark.parametrize(("major", "status"), [("13", "fail"), ("12", "pass")])
@pytest.mark.parametrize("command", ["apt-get install -y cuda-@-0", "conda install -c nvidia cuda=@.0"])
def test_the_cuda_metapackage(tmp_path, command, major, status):
    result = linted(tmp_path, {"Dockerfile": f"FROM ubuntu\nRUN {command.replace('@', major)}"}, settings=ON_535)
    assert result.lines("driver.supports") == [(2, status)]


@pytest.mark.parametrize(("cuda", "status"), [("10.2", "fail"), ("11.8.0", "pass")])
def test_a_vendors_wrapper_of_docker(tmp_path, cuda, status):
    result = linted(tmp_path, {"run.sh": f"nvidia-docker run nvidia/cuda:{cuda}-base train"})
    assert result.lines("toolkit.version") == [(1, status)]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (f"FROM python:3.12-slim\n{CU130}", "Use a torch built with CUDA"),
        ("FROM nvidia/cuda:13.0.0-base-ubuntu24.04", "Use one with CUDA"),
    ],
)
def test_the_fix_names_torch_where_torch_brings_the_toolkit(tmp_path, text, fix):
    assert fix in str(linted(tmp_path, {"Dockerfile": text}, settings=["toolkit.version=12"]).one("toolkit.version"))


@pytest.mark.parametrize("written", [">=12.0,<13", ">=12.0, <13"])
def test_a_conda_range_may_have_a_blank_after_its_comma(tmp_path, written):
    files = {"env.yaml": f"dependencies:\n- einops {written}"}
    for wanted, status in (("12", "pass"), (">=13", "fail")):
        result = linted(tmp_path, files, settings=[f"python.packages.einops='{wanted}'"])
        assert result.lines("python.packages") == [(2, status)]


@pytest.mark.parametrize(
    ("entry", "problems"),
    [
        ('vllm = "^0.6.3"', []),
        ('vllm = "^0"', ["warn driver.supports"]),
        ('jax = { version = "0.7.2", extras = ["cuda12"] }', []),
        ('jax = { version = "0.7.2", extras = ["cuda13"] }', ["fail driver.supports"]),
        ('torch = { version = "2.5.1+cpu", platform = "darwin" }', []),
        ('torch = { version = "2.5.1+cpu", platform = "linux" }', ["fail python.torch"]),
        ('torch = { git = "https://example.com/pytorch.git" }', []),
        ('torch = "*"', ["warn driver.supports"]),
    ],
)
def test_poetrys_entries(tmp_path, entry, problems):
    result = linted(tmp_path, {"pyproject.toml": f"[tool.poetry.dependencies]\n{entry}"}, settings=ON_535)
    assert result.problems == [f"pyproject.toml:2 {each}" for each in problems]


@pytest.mark.parametrize(("build", "status"), [("cu126", "pass"), ("cu130", "skip")])
def test_poetrys_groups_are_alternatives(tmp_path, build, status):
    files = {"pyproject.toml": f'[tool.poetry.group.gpu.dependencies]\ntorch = "2.9.1+{build}"'}
    assert linted(tmp_path, files, settings=ON_535).lines("driver.supports") == [(2, status)]
