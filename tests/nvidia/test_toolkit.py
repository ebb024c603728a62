import pytest

from conformance.api.testing import UsageError, judge
from conformance_checks.nvidia.code.arch import Code, parse_arch
from conformance_checks.nvidia.driver.compatibility import compatible_drivers, drivers_for_ptx, native_drivers
from support.cli import check
from support.files import SITE, Link, Program, editable, python_entries, write_tree
from support.rigs import program

CUDA = "/usr/local/cuda"
SYSTEM = {f"{CUDA}/version.json": '{"cuda": {"version": "12.4.1"}}'}
NVCC = SYSTEM | {f"{CUDA}/bin/nvcc": Program(""), f"{CUDA}/include/crt/host_config.h": "#if __GNUC__ > 13\n"}
CUDNN_HEADER = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0"
TORCH = python_entries(torch="2.11.0", cuda="13.0")


def image(folder, entries, *overrides, profile="a100", env=None):
    root = write_tree(folder, {"/etc": None, **entries})
    return judge(
        profile, root=root, scope="image", overrides=overrides, env=env, only=["toolkit", "libs.version", "python"]
    )


@pytest.mark.parametrize(
    ("entries", "env", "version"),
    [
        (SYSTEM, {}, "12.4.1"),
        ({f"{CUDA}/version.json": '{"cuda": {"version": "12.2.20230823"}}'}, {}, "12.2"),
        ({f"{CUDA}/version.txt": "CUDA Version 11.0.228"}, {}, "11.0"),
        ({f"{CUDA}/targets/x86_64-linux/lib/libcudart.so.12.6.77": ""}, {"CUDA_VERSION": "12.6.2"}, "12.6.2"),
        ({"/usr/lib/x86_64-linux-gnu/libcudart.so.11.8.89": ""}, {"CUDA_VERSION": "12.6.2"}, "11.8"),
        (
            SYSTEM | {"/opt/mine/include/cuda_runtime_api.h": "#define CUDART_VERSION  12080"},
            {"CUDA_HOME": "/opt/mine"},
            "12.8",
        ),
        (SYSTEM | {"/opt/conda/lib/libcudart.so.12.1.105": ""}, {"CONDA_PREFIX": "/opt/conda"}, "12.1"),
        (SYSTEM | TORCH, {"CUDA_HOME": CUDA}, "13.0"),
        (python_entries({"nvidia-cuda-runtime-cu12": "12.9.79"}), {}, "12.9"),
    ],
)
def test_which_toolkit_is_judged(entries, env, version, tmp_path):
    finding = image(tmp_path, entries, env=env).one("toolkit.version")
    assert (finding.status, finding.observed) == ("pass", version)


@pytest.mark.parametrize("text", ["[]", '"1.0"', '{"cuda": null}', '{"cuda": "12.1"}', '{"cuda": {"version": ""}}', ""])
def test_a_version_json_of_another_shape_is_passed_over(text, tmp_path):
    entries = {f"{CUDA}/version.json": text, f"{CUDA}/lib64/libcudart.so.12.6.77": ""}
    assert image(tmp_path, entries).one("toolkit.version").observed == "12.6"


def test_with_no_python_stack_the_toolkit_is_the_systems(tmp_path):
    assert image(tmp_path, SYSTEM | TORCH, profile="a100+native").one("toolkit.version").observed == "12.4.1"


def test_no_toolkit_fails_except_on_a_node(tmp_path):
    assert image(tmp_path, {}).having("fail") == {"toolkit.version"}
    assert not image(tmp_path, {}, profile="a100+node").having("fail")


def test_a_cpu_torch_and_no_toolkit_is_one_failure(tmp_path):
    assert image(tmp_path, python_entries(torch="2.9.1+cpu")).having("fail") == {"python.torch"}


@pytest.mark.parametrize(("source", "status"), [("/src/my torch", "pass"), ("/elsewhere", "error")])
def test_an_editable_torch_is_read_from_its_source(source, status, tmp_path):
    entries = python_entries({"torch": "2.14.0a0"}) | {
        f"{SITE}/torch-2.14.0a0.dist-info/direct_url.json": editable("/src/my%20torch"),
        f"{source}/torch/version.py": "__version__ = '2.14.0a0'\ncuda = '13.0'\n",
    }
    assert image(tmp_path, entries).one("python.torch").status == status


def test_a_cuda_home_that_holds_nothing_is_the_cause(tmp_path):
    assert (
        "CUDA_HOME is /nowhere" in image(tmp_path, SYSTEM, env={"CUDA_HOME": "/nowhere"}).one("toolkit.version").message
    )


@pytest.mark.parametrize(
    ("want", "status"), [(">=13.0", "pass"), (">=13.0.2", "error"), ("13.0.0", "error"), (">=13.1", "fail")]
)
def test_a_version_known_in_part_decides_only_what_it_can(want, status, tmp_path):
    assert image(tmp_path, TORCH, f"toolkit.version={want}").one("toolkit.version").status == status


@pytest.mark.parametrize(
    ("cuda", "target", "status"),
    [("13.0", 70, "fail"), ("12.6", 70, "pass"), ("11.7", 90, "fail"), ("11.7", 89, "pass")],
)
def test_the_toolkit_must_reach_the_arch(cuda, target, status, tmp_path):
    judged = image(tmp_path, python_entries(torch="2.0.1", cuda=cuda), f"arch.target={target}", profile="nvidia")
    assert judged.one("toolkit.arch").status == status


def test_a_toolkit_range_that_cannot_reach_the_arch_is_refused(tmp_path):
    with pytest.raises(UsageError, match="can build for sm_90"):
        image(tmp_path, {}, "toolkit.version=<11.8", profile="h100")


@pytest.mark.parametrize(("gcc", "status"), [(13, "pass"), (14, "warn")])
def test_the_host_compiler(gcc, status, tmp_path):
    entries = NVCC | {f"/usr/bin/gcc-{gcc}": Program(""), "/usr/bin/gcc": Link(f"gcc-{gcc}")}
    assert image(tmp_path, entries).one("toolkit.compiler").status == status


def test_the_real_compilers_are_read():
    program("nvcc")
    assert (
        check("-p", "nvidia", "--scope", "image", "--only", "toolkit.compiler").one("toolkit.compiler")["status"]
        == "pass"
    )


@pytest.mark.parametrize(("cuda", "status"), [("12.8", "pass"), ("13.0", "warn")])
def test_nvcc_of_another_major_than_torch_only_warns(cuda, status, tmp_path):
    assert image(tmp_path, NVCC | python_entries(torch="2.9.1", cuda=cuda)).one("toolkit.torch").status == status


@pytest.mark.parametrize(
    ("entries", "version", "status"),
    [
        ({"/usr/lib/x86_64-linux-gnu/libcudnn.so.8.9.7": ""}, "8.9.7", "fail"),
        (
            {"/usr/include/cudnn_version.h": CUDNN_HEADER},
            "9.1.0",
            "pass",
        ),
        (
            {"/usr/lib64/libcudnn.so.8.9.7": ""} | python_entries({"nvidia-cudnn-cu13": "9.19.0.56"}),
            "9.19.0.56",
            "pass",
        ),
        (
            python_entries({"nvidia-cudnn-cu13": "9.19.0.56", "nvidia-cudnn-cu12": "8.9.2.26"}, "2.3.1", "12.1")
            | {f"{SITE}/torch-2.3.1.dist-info/METADATA": "Requires-Dist: nvidia-cudnn-cu12 ==8.9.2.26"},
            "8.9.2.26",
            "fail",
        ),
        ({}, None, "fail"),
    ],
)
def test_library_versions(entries, version, status, tmp_path):
    finding = image(tmp_path, entries, "libs.cudnn=>=9").one("libs.version")
    assert (finding.observed, finding.status) == (version, status)


@pytest.mark.parametrize(("build", "status"), [({"cuda": "12.8"}, "pass"), ({}, "fail"), ({"hip": "6.2"}, "fail")])
def test_torch_must_be_built_for_cuda(build, status, tmp_path):
    assert image(tmp_path, SYSTEM | python_entries(torch="2.9.1", **build)).one("python.torch").status == status


@pytest.mark.parametrize("text", ["sm_80", "sm80", "SM_80", "8.0", "80", " compute_80 "])
def test_arch_spellings(text):
    assert parse_arch(text) == "sm_80"


@pytest.mark.parametrize(
    ("code", "runs", "does_not"),
    [
        (Code(80), [80, 86, 89], [75, 87, 90]),
        (Code(86), [86, 89], [80]),
        (Code(90, "a"), [90], [100]),
        (Code(100, "f"), [100, 103], [120]),
        (Code(80, ptx=True), [80, 90, 120], [75]),
        (Code(90, "a", ptx=True), [90], [100]),
        (Code(100, "f", ptx=True), [103], [120]),
    ],
)
def test_where_code_runs(code, runs, does_not):
    assert [gpu for gpu in runs + does_not if code.runs_on(gpu)] == runs


def test_driver_floors():
    assert [str(native_drivers(cuda)) for cuda in ("12.4.1", "13.0", "14.0")] == [">=550", ">=580", ">=621"]
    assert [str(compatible_drivers(cuda)) for cuda in ("12.9", "13.9", "14.0")] == [">=525.60.13", ">=580", ">=621"]
    assert [str(drivers_for_ptx(isa)) for isa in ("8.5", "9.2", "9.9")] == [">=555", ">=595", ">=621"]
