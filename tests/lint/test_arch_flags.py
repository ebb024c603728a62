import pytest

from support.lint import linted

NGC = "FROM nvcr.io/nvidia/pytorch:22.12-py3\n"


@pytest.mark.parametrize(
    ("flag", "profile", "code"),
    [
        ("-DSM=86", "a10", 0),
        ("-DSM=86", "a100", 1),
        ("-DCMAKE_CUDA_ARCHITECTURES=80", "a10", 0),
        ("-DCMAKE_CUDA_ARCHITECTURES=80", "a100", 0),
    ],
)
def test_an_a10_build_does_not_serve_an_a100(tmp_path, flag, profile, code):
    result = linted(tmp_path, {"Dockerfile": f"{NGC}RUN cmake {flag} .. && make"}, profile)
    assert (result.code, result.problems) == (code, ["Dockerfile:2 fail arch.flags"] * code)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("ENV TORCH_CUDA_ARCH_LIST=Turing", "warn"),
        ("ENV TORCH_CUDA_ARCH_LIST=Ampere", "pass"),
        ("ENV TORCH_CUDA_ARCH_LIST=Kepler+Tesla", "fail"),
        ("ENV TORCH_CUDA_ARCH_LIST=7.5,8.0", "fail"),
        ("ENV TORCH_CUDA_ARCH_LIST=80", "fail"),
        ("ENV TORCH_CUDA_ARCH_LIST='8.0;10.0'", "warn"),
        ("ENV CUDAARCHS=75-real", "fail"),
        ("ENV CUDAARCHS=75-virtual", "warn"),
        ("ENV CUDAARCHS=80-real", "pass"),
        ("RUN cmake -DCMAKE_CUDA_ARCHITECTURES=8.0 .", "fail"),
        ("RUN cmake -DCMAKE_CUDA_ARCHITECTURES=native .", "fail"),
        ("RUN cmake -D CMAKE_CUDA_ARCHITECTURES:STRING=70\\;80 .", "pass"),
        ("RUN cmake -DCMAKE_CUDA_ARCHITECTURES='80;100' .", "fail"),
        ('RUN CMAKE_ARGS="-DA=on -DCMAKE_CUDA_ARCHITECTURES=86" pip install x', "fail"),
        ("RUN make CMAKE_ARGS=\"-DCMAKE_CUDA_ARCHITECTURES='75;80'\"", "pass"),
        ("RUN nvcc -arch=native a.cu", "fail"),
        ("RUN nvcc -gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80 a.cu", "pass"),
        ("RUN nvcc -gencode arch=compute_86,code=sm_86 a.cu", "fail"),
        ('RUN make NVCC_GENCODE="-gencode=arch=compute_90,code=sm_90"', "fail"),
    ],
)
def test_spellings_in_an_image_build(tmp_path, line, status):
    assert linted(tmp_path, {"Dockerfile": NGC + line}).lines("arch.flags") == [(2, status)]


def test_the_fix_is_the_corrected_text(tmp_path):
    finding = linted(tmp_path, {"Dockerfile": NGC + "ENV TORCH_CUDA_ARCH_LIST=7.0;7.5"}).one("arch.flags")
    assert "TORCH_CUDA_ARCH_LIST='7.0;7.5;8.0'" in finding.fix


@pytest.mark.parametrize(
    "line", ["python train.py --arch resnet50 -arch=x86_64", "SM=86", "nvcc -DSM=86 a.cu", "echo nvcc -arch=sm_70"]
)
def test_what_only_looks_like_an_arch_flag(tmp_path, line):
    assert linted(tmp_path, {"run.sh": line}).results == []


def test_native_outside_an_image_build_is_undecided(tmp_path):
    assert linted(tmp_path, {"b.sh": "cmake -DCMAKE_CUDA_ARCHITECTURES=native"}).lines("arch.flags") == [(1, "skip")]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("ARG PYTORCH_ROCM_ARCH=gfx90a;gfx942", "pass"),
        ("ARG PYTORCH_ROCM_ARCH=gfx908;gfx942", "fail"),
        ("ENV PYTORCH_ROCM_ARCH=gfx9010", "fail"),
        ("RUN cmake -DAMDGPU_TARGETS=native .", "fail"),
        ("RUN hipcc --offload-arch=gfx908 --offload-arch=gfx90a a.cpp", "pass"),
        ("RUN hipcc --offload-arch=gfx908 a.cpp", "fail"),
        ("ENV HIPFLAGS=\"--offload-arch='gfx90a' -O3\"", "pass"),
        ("ENV FLAGS=\"['--offload-arch=gfx90a','-O3']\"", "pass"),
    ],
)
def test_rocm_spellings(tmp_path, line, status):
    files = {"Dockerfile": f"FROM rocm/dev-ubuntu-22.04:6.3.1-complete\n{line}"}
    assert linted(tmp_path, files, "mi210").lines("arch.flags") == [(2, status)]


APPENDS = """
    set(CMAKE_CUDA_ARCHITECTURES 70-real)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
      list(APPEND CMAKE_CUDA_ARCHITECTURES @-real)
    endif()
"""
GENCODE = r"""
    set(CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS} \
        -gencode=arch=compute_70,code=\\\"sm_70\\\" \
        -gencode=arch=compute_@,code=\\\"sm_@,compute_@\\\" \
        ")
"""
POOLED = "A = -gencode arch=compute_70,code=sm_70\nB = -gencode arch=compute_@,code=sm_@\nFLAGS = $(A) $(B)"


@pytest.mark.parametrize(
    ("name", "text", "line", "covered"),
    [
        ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 70-real\n  @-real) # it's (a note", 1, "pass"),
        (
            "CMakeLists.txt",
            "if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\n set(CMAKE_CUDA_ARCHITECTURES @)\nendif()",
            2,
            "pass",
        ),
        ("a.cmake", 'SET(ARCHS "@" CACHE STRING "Which GPUs")\nset(CMAKE_CUDA_ARCHITECTURES ${ARCHS})', 1, "pass"),
        ("a.cmake", "set(CMAKE_CUDA_ARCHITECTURES 70-real)\nlist(APPEND CMAKE_CUDA_ARCHITECTURES @)", 1, "pass"),
        ("a.cmake", "#[[\nset(CMAKE_CUDA_ARCHITECTURES 60)\n]]\nset(ENV{CUDAARCHS} @)", 4, "pass"),
        ("CMakeLists.txt", APPENDS, 1, "skip"),
        ("CMakeLists.txt", GENCODE, 1, "pass"),
        ("CMakeLists.txt", "target_compile_options(a PRIVATE -gencode arch=compute_@,code=sm_@)", 1, "pass"),
        ("Makefile", POOLED, 1, "pass"),
        ("Makefile", "N = @\nall:\n\t@cd src && \\\n\t  nvcc -arch=sm_$(N) $<".replace("\t@", "\t-"), 4, "pass"),
        ("Makefile", "CUDAARCHS ?= @\nCUDAARCHS ?= 60", 1, "pass"),
        (
            "a.mk",
            "F = -gencode arch=compute_70,code=sm_70\nifdef X\nF += -gencode arch=compute_@,code=sm_@\nendif",
            1,
            "skip",
        ),
        (".env", "A=1\nCUDAARCHS=70-real;@-real # the fleet", 2, "pass"),
        ("pyproject.toml", '[tool.scikit-build.cmake.define]\nCMAKE_CUDA_ARCHITECTURES = "@"', 2, "pass"),
    ],
)
def test_build_files(tmp_path, name, text, line, covered):
    for arch, status in (("80", covered), ("86", "fail")):
        assert linted(tmp_path, {name: text.replace("@", arch)}).lines("arch.flags") == [(line, status)]


def test_cmake_sets_the_environment_for_torch(tmp_path):
    text = 'set(ENV{TORCH_CUDA_ARCH_LIST} "7.0")\nset(ENV{TORCH_CUDA_ARCH_LIST} "$ENV{TORCH_CUDA_ARCH_LIST}\\;@")'
    for arch, status in (("8.0", "pass"), ("7.5", "fail")):
        assert linted(tmp_path, {"CMakeLists.txt": text.replace("@", arch)}).lines("arch.flags") == [(1, status)]


def test_find_package_names_a_minimum_and_not_the_toolkit(tmp_path):
    assert linted(tmp_path, {"CMakeLists.txt": "find_package(CUDA 10.1 REQUIRED)"}).results == []


def test_a_target_may_be_built_for_one_kind_of_gpu(tmp_path):
    text = "set_property(TARGET a PROPERTY CUDA_ARCHITECTURES 90a)\n"
    text += "set_target_properties(b PROPERTIES CUDA_ARCHITECTURES 80)"
    assert linted(tmp_path, {"CMakeLists.txt": text}).lines("arch.flags") == [(1, "skip"), (2, "pass")]


@pytest.mark.parametrize(
    ("setting", "status"),
    [("arch.flags=false", "skip"), ("arch.flags.severity=warn", "warn"), ("arch.target.severity=warn", "fail")],
)
def test_the_profile_can_soften_the_rule(tmp_path, setting, status):
    assert linted(tmp_path, {".env": "CUDAARCHS=86"}, settings=[setting]).lines("arch.flags") == [(1, status)]


@pytest.mark.parametrize(("profile", "status"), [("h100", "fail"), ("a100", "pass")])
def test_options_in_a_make_variable_are_reported_once_on_its_line(tmp_path, profile, status):
    text = "FLAGS = -O3 -gencode arch=compute_80,code=sm_80\na:\n\tnvcc $(FLAGS) a.cu\nb:\n\tnvcc $(FLAGS) b.cu"
    assert linted(tmp_path, {"Makefile": text}, profile).lines("arch.flags") == [(1, status)]


@pytest.mark.parametrize(("arches", "status"), [("70-real;75-real", "fail"), ("70-real;80-real", "pass")])
@pytest.mark.parametrize("option", ["--config-settings='cmake.define.@'", "-C cmake.args='-DA=ON;-D@;-DB=ON'"])
def test_definitions_that_pip_hands_to_cmake(tmp_path, option, arches, status):
    command = f"pip install . {option.replace('@', f'CMAKE_CUDA_ARCHITECTURES={arches}')}"
    assert linted(tmp_path, {"a.sh": command}).lines("arch.flags") == [(1, status)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("build: export TORCH_CUDA_ARCH_LIST = 7.0", [(1, "fail")]),
        ("ARCH = 8.0\nbuild: export TORCH_CUDA_ARCH_LIST = $(ARCH)", [(1, "pass")]),
        ("volta: TORCH_CUDA_ARCH_LIST = 7.0\nampere: TORCH_CUDA_ARCH_LIST = 8.0", [(1, "skip"), (2, "pass")]),
        ("ifdef OLD\nbuild: TORCH_CUDA_ARCH_LIST = 7.0\nendif", [(2, "skip")]),
        ("FLAGS = -arch=sm_80\nold: FLAGS += -gencode arch=compute_70,code=sm_70", [(1, "pass")]),
        ("export define HELP\nTORCH_CUDA_ARCH_LIST = 7.0\nendef", []),
    ],
)
def test_a_makefiles_targets_and_definitions(tmp_path, text, lines):
    assert linted(tmp_path, {"Makefile": text}).lines("arch.flags") == lines
