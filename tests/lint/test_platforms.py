"""Helm, Kustomize, Terraform, Ansible and the other places where a platform's GPU, image and driver are chosen."""

# ruff: noqa: E501  (a case is easier to read on one line)

import pytest

from support.lint import linted

OLD, NEW = "nvidia/cuda:11.3.1-base-ubuntu20.04", "nvidia/cuda:12.4.1-base-ubuntu22.04"
T4, H100 = ("nvidia-tesla-t4", "nvidia-h100-80gb"), ("p4d.24xlarge", "p5.48xlarge")
DRIVERS, ARCHS, TORCHES = ("535", "580"), ("7.5", "9.0"), ("2.0.1", "2.6.0")
POD = "kind: Pod\nspec:\n  containers:\n  - image: {}\n    resources: {{limits: {{nvidia.com/gpu: {}}}}}\n"


def on_h100(folder, files, driver="580"):
    return linted(folder, files, "h100", [f"driver.version={driver}"])


# A file with @ for a value, the wrong and the right value, and where the wrong one fails.
CHOICES = [
    ("a.tf", 'resource "x" "y" {\n node_config {\n  guest_accelerator {\n   type = "@"\n  }\n }\n}', T4, "4 gpu.model"),
    ("a.tf", 'module "eks" {\n groups = {\n  gpu = { instance_types = ["m5.large", "@"] }\n }\n}', H100, "3 gpu.model"),
    ("a.tf", 'resource "x" "y" {\n vm_size = "Standard_@"\n}', ("NC4as_T4_v3", "ND96isr_H100_v5"), "2 gpu.model"),
    ("a.tf", 'locals {\n n = "@"\n}\nresource "x" "y" {\n machine_type = "${local.n}-highgpu-8g"\n}', ("a2", "a3"), "5 gpu.model"),
    ("a.tf", 'resource "helm_release" "o" {\n set {\n  name = "driver.version"\n  value = "@.1.2"\n }\n}', DRIVERS, "4 driver.version"),
    ("a.tf", 'resource "x" "y" {\n user_data = <<-E\n  set -e\n  apt install nvidia-driver-@\n E\n}', DRIVERS, "4 driver.version"),
    ("a.tf", 'resource "x" "y" {\n instance_type = var.big ? "@" : "g5.xlarge"\n}', H100, "2 gpu.model"),
    ("a.tf", 'resource "x" "y" {\n instance_type = lookup({ a = "@" }, "a", "")\n}', H100, "2 gpu.model"),
    ("a.tf", 'resource "x" "y" {\n shape = "@"\n}', ("VM.GPU3.4", "BM.GPU.H100.8"), "2 gpu.model"),
    ("a.tf.json", '{"resource": {"x": {"y": {"instance_type": "@"}}}}', H100, "1 gpu.model"),
    ("init.yaml", "packages:\n- [nvidia-open, @.1.2-0ubuntu1]", DRIVERS, "2 driver.version"),
    ("init.yaml", "write_files:\n- content: |\n    #!/bin/sh\n    apt install nvidia-driver-@", DRIVERS, "4 driver.version"),
    ("a.sh", "apt install nvidia-driver-pinning-@", DRIVERS, "1 driver.version"),
    ("a.sh", "zypper in -y nvidia-open-@", DRIVERS, "1 driver.version"),
    ("prod.tfvars", 'gpu_type = "@"', T4, "1 gpu.model"),
    ("pool.yaml", "kind: NodePool\nrequirements:\n- {key: karpenter.k8s.aws/instance-family, values: [@]}", ("g5", "p5"), "3 gpu.model"),
    ("eks.yaml", "managedNodeGroups:\n- instanceType: @", H100, "2 gpu.model"),
    ("up.sh", "gcloud container node-pools create p \\\n --accelerator type=@,count=1", T4, "2 gpu.model"),
    ("policy.yaml", 'kind: ClusterPolicy\nspec:\n  driver:\n    version: "@.65.06"', DRIVERS, "4 driver.version"),
    ("values.yaml", "driver: {repository: nvcr.io/nvidia, image: driver, version: @.65.06}", DRIVERS, "1 driver.version"),
    ("up.sh", "helm install o nvidia/gpu-operator --set driver.version=@.65.06,a=b", DRIVERS, "1 driver.version"),
    ("up.sh", "apt-get install -y nvidia-driver-@-server nvidia-fabricmanager-@", DRIVERS, "1 driver.version"),
    ("up.sh", "dnf module install -y nvidia-driver:@-dkms", DRIVERS, "1 driver.version"),
    ("up.sh", "apt install cuda-drivers=@.65.06-1", DRIVERS, "1 driver.version"),
    ("up.sh", "sh NVIDIA-Linux-x86_64-@.65.06.run -s", DRIVERS, "1 driver.version"),
    ("user-data", "#cloud-config\npackages: [nvidia-open-@]", DRIVERS, "2 driver.version"),
    ("init.yaml", "runcmd:\n- [ubuntu-drivers, install, 'nvidia:@']", DRIVERS, "2 driver.version"),
    ("play.yml", "- vars: {b: @}\n  tasks:\n  - apt:\n      name: 'nvidia-driver-{{ b }}'", DRIVERS, "4 driver.version"),
    ("play.yml", "- dnf: {name: '{{ item }}'}\n  loop: [git, cuda-drivers-@]", DRIVERS, "1 driver.version"),
    ("defaults/main.yml", "nvidia_driver_ubuntu_branch: '@'", DRIVERS, "1 driver.version"),
    ("play.yml", "- pip: {name: torch, version: @}", TORCHES, "1 toolkit.version"),
    ("c/templates/a.yaml", "{{- $a := 1 }}\nspec:\n  {{- include \"x\" . }}\n  containers:\n  - name: {{ $a }}\n    image: @", (OLD, NEW), "6 toolkit.version"),
    ("kustomization.yaml", "images:\n- {name: nvidia/cuda, newTag: @-base}", ("11.3.1", "12.4.1"), "2 toolkit.version"),
    ("kustomization.yaml", "patches:\n- patch: |\n    - op: replace\n      path: /spec/containers/0/image\n      value: @", (OLD, NEW), "5 toolkit.version"),
    ("docker-bake.hcl", 'variable "A" {\n default = "@"\n}\ntarget "t" {\n args = { TORCH_CUDA_ARCH_LIST = A }\n}', ARCHS, "2 arch.flags"),
    ("docker-bake.json", '{"target": {"t": {"args": {"BASE_IMAGE": "@"}}}}', (OLD, NEW), "1 toolkit.version"),
    ("job.def", "Bootstrap: docker\nFrom: {{ B }}\n%arguments\n B=@", (OLD, NEW), "2 toolkit.version"),
    ("job.def", "Bootstrap: docker\nFrom: ubuntu\n%environment\n export TORCH_CUDA_ARCH_LIST=@", ARCHS, "4 arch.flags"),
    (".gitlab-ci.yml", "variables: {TORCH_CUDA_ARCH_LIST: '7.0'}\n.a:\n  variables: {TORCH_CUDA_ARCH_LIST: '@'}\nb: {extends: .a, script: make}", ARCHS, "3 arch.flags"),
    ("sky.yaml", "resources:\n  accelerators: {L4: 1, @: 8}", ("A100", "H100"), "2 gpu.model"),
    ("sky.yaml", "resources: {cpus: 2}\nsetup: |\n  pip install torch==@", TORCHES, "3 toolkit.version"),
    ("pixi.toml", '[dependencies]\ncuda-version = "@.*"', ("11.3", "12.4"), "2 toolkit.version"),
    ("pyproject.toml", '[tool.pixi.pypi-dependencies]\ntorch = "==@"', TORCHES, "2 toolkit.version"),
    (".env", "TORCH_CUDA_ARCH_LIST: @", ARCHS, "1 arch.flags"),
    ("a.tftpl", "apiVersion: v1\n%{ if a }\nb: c\n%{ endif }\nimage: @", (OLD, NEW), "5 toolkit.version"),
    ("a.sh", "kubectl run a --image=@", (OLD, NEW), "1 toolkit.version"),
    ("a.sh", "cat <<E | kubectl apply -f -\napiVersion: v1\nname: $A\nimage: @\nE", (OLD, NEW), "4 toolkit.version"),
    ("a.sh", "helm install a . --set job.image=@", (OLD, NEW), "1 toolkit.version"),
    (".env", "INSTANCE_TYPE_WORKER=@", H100, "1 gpu.model"),
    ("a.yaml", "kind: NVIDIADriver\nspec: {version: @.65.06}", DRIVERS, "2 driver.version"),
    ("a.sh", "dnf install nvidia-driver-latest-dkms-@.65.06", DRIVERS, "1 driver.version"),
    ("Dockerfile", "ENV TORCH_CUDA_ARCH_LIST=@\nRUN TORCH_CUDA_ARCH_LIST=9.0 make\nRUN make", ARCHS, "1 arch.flags"),
    (".env", "TRAIN_IMAGE=@", (OLD, NEW), "1 toolkit.version"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "values", "place"), CHOICES, ids=range(len(CHOICES)))
def test_a_wrong_choice_fails_once_and_the_right_one_passes(tmp_path, name, text, values, place):
    wrong, right = (on_h100(tmp_path / str(n), {name: text.replace("@", each)}) for n, each in enumerate(values))
    assert wrong.problems == [f"{name}:{place.replace(' ', ' fail ')}"]
    assert (right.problems, right.report.files.decided) == ([], [name])


# Files that are fine, and the change to them that makes a real fault.
EXCUSES = {
    "a disabled driver": ({"v.yaml": "driver: {enabled: false, version: 535.54.03}"}, "false", "true"),
    "a driver in an image": ({"Dockerfile": "RUN apt install nvidia-driver-535", "a.sh": "apt install x"}, " x", " cuda-drivers-535"),
    "a lower bound": ({"a.sh": "MIN_DRIVER_VERSION=535"}, "MIN_", ""),
    "a removed driver": ({"a.yml": "- apt: {name: nvidia-driver-535, state: absent}"}, "absent", "present"),
    "an exclusion": ({"a.yaml": "r: [{key: instance-type, operator: NotIn, values: [g5.xlarge]}]"}, "NotIn", "In"),
    "a menu": ({"v.yaml": "t:\n  s: {gpuType: l4}\n  l: {gpuType: h100}"}, "h100", "a100"),
    "a driver for each release": ({"v.yaml": "a: {gpu_driver_version: 535}\nb: {gpu_driver_version: 580}"}, "580", "550"),
    "an image for each vendor": ({"v.yaml": f"images: {{a: {NEW}, b: a/b-rocm:1}}"}, NEW, OLD),
    "a CI matrix": ({"w.yml": "on: push\njobs:\n  a:\n    strategy: {matrix: {v: [11.3.1, 12.4.1]}}\n    container: nvidia/cuda:${{ matrix.v }}"}, "12.4", "11.4"),
    "pools in heredocs": ({"a.tf": "values = [<<E\ngpuType: l4\nE\n, <<E\n${f()}\ngpuType: h100\nE\n]"}, "h100", "a100"),
    "a ceiling": ({"a.tf": 'resource_limits {\n resource_type = "nvidia-l4"\n}'}, "resource_limits", "pool"),
    "shapes side by side": ({"a.tf": 'locals {\n a_shapes = ["BM.GPU.MI300X.8"]\n b_shape = "BM.GPU4.8"\n c_shape = "BM.GPU.H100.8"\n}'}, "H100", "H200"),
    "a reservation": ({"a.yaml": POD.format("x", 4).replace("Pod", "PodTemplate")}, "PodTemplate", "Job"),
    "no pool": ({"a.tf": 'resource "x" "y" {\n count = 0\n instance_type = "g5.xlarge"\n}'}, "= 0", "= 1"),
    "no module": ({"a.tf": 'module "x" {\n create = false\n instance_type = "g5.xlarge"\n}'}, "false", "true"),
    "no accelerator": ({"a.tf": 'dynamic "gpu" {\n for_each = []\n content {\n type = "nvidia-l4"\n}\n}'}, "[]", "[1]"),
    "a default for no pool": ({"a.tf": 'resource "x" "y" {\n count = 0\n gpu_type = var.gpu_type\n}\nvariable "gpu_type" { default = "t4" }'}, "= 0", "= 1"),
    "another service's size": ({"a.tf": 'size = "p2.small"'}, "small", "xlarge"),
    "apt's removal": ({"a.sh": "apt install nvidia-driver-535-"}, "535-", "535"),
    "two builds on a line": ({"a.sh": "CUDAARCHS=80-real make O=s80 && CUDAARCHS=90 make O=s90"}, "make O=s90", "make -C other"),
    "tfvars": ({"a.tf": 'variable "gpu_type" {\n default = "t4"\n}', "terraform.tfvars": 'gpu_type = "h100"'}, "gpu_type =", "b ="),
    "a bake matrix": ({"docker-bake.hcl": 'target "t" {\n matrix = { a = ["8.0", "9.0"] }\n args = { TORCH_CUDA_ARCH_LIST = a }\n}'}, "9.0", "8.6"),
    "a replaced image": ({"a.yaml": POD.format(OLD, 1), "kustomization.yaml": "resources: [a.yaml]\nimages: [{name: nvidia/cuda, newTag: 12.4.1}]"}, "[a.yaml]", "[]"),
    "KServe's shm": ({"a.yaml": POD.format("x", 4).replace("Pod", "ServingRuntime")}, "ServingRuntime", "Job"),
    "a template's condition": ({"templates/a.yaml": f"{{{{- if .Values.a }}}}\nimage: {OLD}\n{{{{- end }}}}", "values.yaml": "a: false"}, "false", "true"),
    "a stage not picked": ({"Dockerfile": f"ARG V=new\nFROM {OLD} AS b-old\nFROM {NEW} AS b-new\nFROM b-$V"}, "V=new", "V=old"),
    "another processor": ({"Dockerfile": f"FROM --platform=linux/arm64 {OLD} AS a\nFROM {NEW}"}, "arm64", "amd64"),
    "a build for each": ({"a.sh": "CUDAARCHS=80-real make O=s80\nCUDAARCHS=90 make O=s90"}, "make O=s90", "make -C other"),
    "an unread ENV": ({"Dockerfile": "ENV CUDAARCHS=80-real\nRUN apt update\nENV CUDAARCHS=90"}, "apt update", "make"),
    "an unread set": ({"CMakeLists.txt": "set(CUDAARCHS 80-real)\n#project(a)\nset(CUDAARCHS 90)"}, "#", ""),
    "a replaced pin": ({"Dockerfile": "RUN pip install torch==2.0.1\nRUN pip install torch==2.6.0"}, "torch==2.6", "numpy==2.6"),
    "a pin for each Python": ({"requirements.txt": 'torch==2.0.1; python_version<"3.11"\ntorch==2.6.0; python_version>="3.11"'}, "torch==2.6", "a==2.6"),
}  # fmt: skip


@pytest.mark.parametrize("name", EXCUSES)
def test_what_is_not_built_or_deployed_does_not_fail(tmp_path, name):
    files, old, new = EXCUSES[name]
    assert on_h100(tmp_path / "fine", files).problems == []
    assert on_h100(tmp_path / "faulty", {path: text.replace(old, new) for path, text in files.items()}).code == 1


def test_values_fill_a_template_and_other_files_fill_a_module(tmp_path):
    files = {
        "c/templates/a.yaml": 'image: "nvidia/cuda:{{ .Values.cuda }}-base"',
        "c/values.yaml": "cuda: 11.3.1",
        "m/main.tf": 'resource "x" "y" {\n instance_type = var.kind\n}',
        "m/variables.tf": '\n\n\nvariable "kind" { default = "g5.xlarge" }',
    }
    assert on_h100(tmp_path, files).problems == [
        "c/templates/a.yaml:1 fail toolkit.version",
        "m/main.tf:2 fail gpu.model",
    ]


VARIABLE, POOL = 'variable "gpu_type" { default = "t4" }', 'resource "x" "y" {\n gpu_type = var.gpu_type\n}'
SWITCHED = 'resource "x" "y" {\n count = var.on ? 1 : 0\n gpu_type = "t4"\n}\nvariable "on" { default = true }'
DEFAULTS = [
    ({"m/a.tf": POOL, "m/v.tf": VARIABLE}, "m/a.tf:2 fail"),
    ({"m/a.tf": f"{POOL}\n{VARIABLE}"}, "m/a.tf:2 fail"),
    ({"m/v.tf": VARIABLE}, "m/v.tf:1 fail"),
    ({"modules/m/a.tf": POOL, "modules/m/v.tf": VARIABLE}, "modules/m/a.tf:2 warn"),
    ({"m/a.tf": POOL, "m/v.tf": VARIABLE, "main.tf": 'module "m" {\n source = "./m"\n}'}, "m/a.tf:2 warn"),
    ({"m/a.tf": POOL, "m/v.tf": VARIABLE, "m/prod.tfvars": 'gpu_type = "h100"'}, "m/a.tf:2 warn"),
    ({"modules/m/a.tf": SWITCHED}, "modules/m/a.tf:3 warn"),
    ({"modules/m/a.tf": POOL.replace("var.gpu_type", '"t4"')}, "modules/m/a.tf:2 fail"),
]


@pytest.mark.parametrize(("files", "problem"), DEFAULTS)
def test_a_default_is_reported_once_and_only_warns_if_it_may_be_replaced(tmp_path, files, problem):
    assert on_h100(tmp_path, files).problems == [f"{problem} gpu.model"]


@pytest.mark.parametrize(("command", "status"), [("sleep infinity", "warn"), ("sleep 5; torchrun a.py", "fail")])
def test_little_shared_memory_only_warns_in_a_pod_that_sleeps(tmp_path, command, status):
    pod = POD.format("x", 4) + f"    command: [sh, -c, {command}]"
    assert on_h100(tmp_path, {"a.yaml": pod}).problems == [f"a.yaml:5 {status} limits.shm"]


def test_a_driver_that_the_cloud_picks_is_undecided(tmp_path):
    result = on_h100(tmp_path, {"a.tf": 'gpu_driver_installation_config {\n gpu_driver_version = "LATEST"\n}'})
    assert (result.lines("driver.version"), result.report.files.undecided) == ([(2, "skip")], ["a.tf"])


@pytest.mark.parametrize(("release", "status"), [("6.2.2", "fail"), ("6.4.1", "pass")])
def test_amds_operator_names_a_release(tmp_path, release, status):
    files = {"a.yaml": f"kind: DeviceConfig\nspec: {{driver: {{version: {release}}}}}"}
    assert linted(tmp_path, files, "mi300x", ["driver.version='>=6.10'"]).lines("driver.version") == [(2, status)]


@pytest.mark.parametrize(
    ("image", "toolkit"),
    [
        ("vllm/vllm-openai:v0.11.0", "12.8"),
        ("vllm/vllm-openai:v0.21.0-cu129", "12.9"),
        ("lmsysorg/sglang:v0.5.11", "13.0"),
        ("nvcr.io/nvidia/tritonserver:25.08-py3", "13.0"),
        ("nvcr.io/nvidia/tensorrt-llm/release:1.2.0rc4", "13.1"),
        ("nvcr.io/nvidia/nemo:25.07", "12.9"),
        ("rayproject/ray:2.46.0-py311-gpu", "12.1"),
        ("rayproject/ray:2.46.0-cu128", "12.8"),
        ("ghcr.io/huggingface/text-generation-inference:3.3.4", "12.4"),
        ("ollama/ollama", "12.8"),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda-b5000", "12"),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda13", "13"),
        ("tensorflow/tensorflow:2.16.1-gpu", "12.3"),
        ("example.com/a:v1-cuda_12_6", "12.6"),
        ("example.com/a-cu121:v1", "12.1"),
    ],
)
def test_the_cuda_of_an_image(tmp_path, image, toolkit):
    assert on_h100(tmp_path, {"a.yaml": POD.format(image, 1)}).one("toolkit.version", "pass").observed == toolkit


@pytest.mark.parametrize(
    "image", ["ollama/ollama:rocm", "lmsysorg/sglang:v0.4.5-rocm630", "vllm/vllm-openai-rocm:v0.14.0"]
)
def test_a_projects_image_for_another_vendor(tmp_path, image):
    assert on_h100(tmp_path, {"Dockerfile": f"FROM {image}"}).one("lint.file", "skip").subject == "amd"


@pytest.mark.parametrize(
    ("pin", "status"),
    [
        *(("vllm==0.19.1", "pass"), ("vllm==0.20.0", "fail"), ("vllm>=0.10", "warn"), ("vllm>=0.11,<0.20", "pass")),
        *(
            ("sglang[all]==0.5.11", "fail"),
            ("sglang==0.4.7", "pass"),
            ("jax[cuda12]", "pass"),
            ("jax-cuda13-plugin", "fail"),
        ),
        *(("cupy-cuda12x", "pass"), ("cupy-cuda13x==14", "fail"), ("tensorflow[and-cuda]==2.18.0", "pass")),
        *(("onnxruntime-gpu==1.26.0", "pass"), ("onnxruntime-gpu==1.27.0", "fail")),
    ],
)
def test_a_pin_against_driver_535(tmp_path, pin, status):
    assert on_h100(tmp_path, {"requirements.txt": pin}, "535").lines("driver.supports") == [(1, status)]


@pytest.mark.parametrize(("version", "code"), [("2.10.0", 1), ("2.11.0", 0)])
def test_pypis_torch_on_arm(tmp_path, version, code):
    text = f"FROM --platform=linux/arm64 {NEW}\nRUN pip install 'torch=={version}; platform_machine==\"aarch64\"'"
    assert on_h100(tmp_path, {"Dockerfile": text}).code == code


@pytest.mark.parametrize(
    ("driver", "more", "statuses"),
    [
        ("545", "", ["fail"]),
        ("550", "", []),
        ("545", "ENV NVIDIA_DISABLE_REQUIRE=1", []),
        ("'>=525.147'", "", ["warn"]),
    ],
)
def test_the_drivers_that_an_image_admits(tmp_path, driver, more, statuses):
    result = on_h100(tmp_path, {"Dockerfile": f"FROM nvidia/cuda:12.8.1-base\n{more}"}, driver)
    assert result.problems == [f"Dockerfile:1 {each} driver.supports" for each in statuses]


@pytest.mark.parametrize("image", ["ghcr.io/ggml-org/llama.cpp:server@", "tensorflow/tensorflow:2.18.0@"])
def test_a_cpu_image_that_is_given_a_gpu(tmp_path, image):
    cpu, gpu = (POD.format(image.replace("@", each), 1) for each in ("", "-cuda" if "llama" in image else "-gpu"))
    assert on_h100(tmp_path, {"a.yaml": cpu, "b.yaml": gpu}).problems == ["a.yaml:4 warn gpu.present"]


def test_old_drivers_are_remarked_on_once_with_the_highest_floor(tmp_path):
    files = {f"{n}/requirements.txt": f"torch=={each}" for n, each in enumerate(["2.6.0", "2.11.0", "2.7.0"])}
    result = linted(tmp_path, files)
    assert result.problems == ["1/requirements.txt:1 warn driver.supports"]
    assert "2 other lines" in result.one("driver.supports").message


def test_an_old_image_in_doubt_draws_one_warning(tmp_path):
    assert on_h100(tmp_path, {"Dockerfile": "FROM nvcr.io/nvidia/pytorch:21.07-py3"}).problems == [
        "Dockerfile:1 warn toolkit.version"
    ]


@pytest.mark.parametrize("depth", [3, 40])
def test_hcl_that_stands_for_much_is_refused(tmp_path, depth):
    lines = "".join(f" a{n + 1} = [local.a{n}, local.a{n}]\n" for n in range(depth))
    assert on_h100(tmp_path, {"a.tf": f'locals {{\n a0 = "gpu"\n{lines}}}'}).code == (0 if depth == 3 else 3)


@pytest.mark.parametrize(
    ("second", "lines"), [("535.183.01", [(1, "pass")]), ("535.54.03", [(1, "pass"), (2, "fail")])]
)
def test_each_release_of_a_driver_branch_is_judged(tmp_path, second, lines):
    script = f"apt install nvidia-driver-535=535.183.01-1\napt install nvidia-driver-535={second}-1"
    assert linted(tmp_path, {"a.sh": script}, settings=["driver.version='>=535.104'"]).lines("driver.version") == lines
