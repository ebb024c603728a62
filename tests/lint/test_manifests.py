import pytest

from support.lint import linted, units

COMPOSE = """
    x-gpu: &gpu
      deploy:
        resources:
          reservations:
            devices:
              - {driver: nvidia, count: COUNT, capabilities: [gpu]}
    services:
      db: {image: "postgres:16"}
      train:
        <<: *gpu
        image: nvidia/cuda:12.4.1-base-ubuntu22.04
        MORE
"""
POD = """
    apiVersion: v1
    kind: ConfigMap
    ---
    apiVersion: batch/v1
    kind: CronJob
    spec:
      jobTemplate:
        spec:
          template:
            spec:
              nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
              initContainers:
                - {name: fetch, image: busybox}
              containers:
                - name: train
                  image: nvidia/cuda:12.4.1-base-ubuntu22.04
                  env: [{name: CUDA_FORCE_PTX_JIT, value: "0"}]
                  resources:
                    limits: {nvidia.com/gpu: 8, rdma/ib: 1}
                  volumeMounts: [{name: shm, mountPath: /dev/shm}]
              volumes:
                - {name: shm, emptyDir: {medium: Memory}}
"""
ON_535 = ["driver.version=535"]


@pytest.mark.parametrize(
    ("count", "more", "profile", "lines"),
    [
        ("2", "", "a100", [(6, "fail")]),
        ("1", "", "a100", []),
        ("all", "", "a100", [(6, "warn")]),
        ("all", "", "a100+multi-gpu", [(9, "fail")]),
        ("all", "shm_size: 8gb", "a100+multi-gpu", [(12, "pass")]),
        ("all", "shm_size: 256m", "a100+multi-gpu", [(12, "fail")]),
        ("2", "ipc: host", "a100", [(12, "pass")]),
        ("2", "volumes: ['/dev/shm:/dev/shm']", "a100", [(12, "pass")]),
        ("2", "shm_size: ${SHM}", "a100", [(9, "skip")]),
        ("2", "extends: {service: base}", "a100", [(9, "skip")]),
    ],
)
def test_compose_shared_memory(tmp_path, count, more, profile, lines):
    files = {"compose.yaml": COMPOSE.replace("COUNT", count).replace("MORE", more)}
    assert linted(tmp_path, files, profile).lines("limits.shm") == lines


@pytest.mark.parametrize(
    ("value", "status"), [("${A:-7.0}", "fail"), ("${A:-8.0}", "pass"), ("${A}", "skip"), ("native", "fail")]
)
@pytest.mark.parametrize("form", ["TORCH_CUDA_ARCH_LIST: @", "- TORCH_CUDA_ARCH_LIST=@"])
def test_compose_build_arguments(tmp_path, form, value, status):
    text = f"services:\n  app:\n    build:\n      args:\n        {form.replace('@', value)}"
    assert linted(tmp_path, {"docker-compose.yml": text}).lines("arch.flags") == [(5, status)]


def test_yaml_numbers_keep_their_text():
    (unit,) = units("values.yaml", "image: {repository: a/b, tag: 12.10}")
    assert unit.images[0].reference == "a/b:12.10"


@pytest.mark.parametrize(
    ("old", "new", "problems"),
    [
        ("", "", []),
        ("kind: CronJob", "kind: SomeOperatorsJob", []),
        ("mountPath: /dev/shm", "mountPath: /data", ["19 fail limits.shm"]),
        ("A100-SXM4-80GB", "A10G", ["11 fail gpu.model"]),
        ("nvidia.com/gpu: 8", "amd.com/gpu: 8", ["19 fail gpu.present"]),
        ('value: "0"', 'value: "1"', ["17 fail env.vars"]),
        ("cuda:12.4.1", "cuda:10.2", ["16 fail toolkit.version"]),
    ],
)
def test_kubernetes(tmp_path, old, new, problems):
    result = linted(tmp_path, {"job.yaml": POD.replace(old, new)}, settings=ON_535)
    assert result.problems == [f"job.yaml:{each}" for each in problems]


@pytest.mark.parametrize(("limit", "status"), [("512Mi", "fail"), ("2Gi", "pass")])
def test_the_size_of_a_memory_volume(tmp_path, limit, status):
    files = {"job.yaml": POD.replace("medium: Memory", f"medium: Memory, sizeLimit: {limit}")}
    assert linted(tmp_path, files, "a100+multi-gpu").lines("limits.shm") == [(22, status)]


@pytest.mark.parametrize(
    ("values", "status"), [("nvidia-l4, nvidia-tesla-a100", "pass"), ("nvidia-l4", "fail"), ("fast", "skip")]
)
def test_node_affinity(tmp_path, values, status):
    terms = f"[{{matchExpressions: [{{key: cloud.google.com/gke-accelerator, operator: In, values: [{values}]}}]}}]"
    required = f"{{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}"
    files = {"pod.yaml": f"spec:\n  containers: [{{name: a}}]\n  affinity: {{nodeAffinity: {required}}}"}
    assert linted(tmp_path, files).lines("gpu.model") == [(3, status)]


def test_a_script_in_a_container_keeps_its_lines(tmp_path):
    text = "containers:\n- command: [bash, -c]\n  args:\n  - |\n    cd /src\n    export CUDAARCHS=86\n"
    assert linted(tmp_path, {"pod.yaml": text}).lines("arch.flags") == [(6, "fail")]


@pytest.mark.parametrize("name", ["chart/templates/job.yaml", "job.yaml"])
def test_a_template_that_decides_nothing_is_counted_as_undecided(tmp_path, name):
    text = "{{- if .Values.on }}\nresources:\n  limits:\n    nvidia.com/gpu: {{ .Values.gpus }}\n{{- end }}"
    result = linted(tmp_path, {name: text})
    assert (result.code, result.report.files.undecided) == (0, [name])


@pytest.mark.parametrize(("tag", "status"), [("10.2-base", "fail"), ("12.4.1-base", "pass"), ('""', "skip")])
def test_helm_values_split_the_image(tmp_path, tag, status):
    files = {"values.yaml": f"worker:\n  image:\n    repository: nvidia/cuda\n    tag: {tag}"}
    assert linted(tmp_path, files).lines("toolkit.version") == [(4, status)]


WORKFLOW = """
    on: push
    env:
      ARCHES: "7.0"
    jobs:
      test:
        runs-on: RUNNER
        container:
          image: nvidia/cuda:12.4.1-devel-ubuntu22.04
          options: --gpus 2
        steps:
          - run: |
              pip install torch --index-url https://download.pytorch.org/whl/cpu
              TORCH_CUDA_ARCH_LIST="${{ env.ARCHES }}" pip wheel .
          - uses: docker/build-push-action@v6
            with:
              build-args: |
                A=1
                CUDAARCHS=${{ matrix.arch }}
"""


def test_a_workflow(tmp_path):
    def run(runner):
        return linted(tmp_path, {".github/workflows/ci.yml": WORKFLOW.replace("RUNNER", runner)})

    own = run("[self-hosted, gpu]")
    assert own.lines("arch.flags") == [(13, "fail"), (18, "skip")]
    assert (own.lines("python.torch"), own.lines("limits.shm")) == ([(12, "fail")], [(9, "fail")])
    assert run("ubuntu-latest").lines("python.torch") == []


@pytest.mark.parametrize(("limit", "code"), [("1G", 1), ("1Gi", 0)])
def test_kubernetes_counts_g_in_powers_of_ten(tmp_path, limit, code):
    files = {"job.yaml": POD.replace("medium: Memory", f"medium: Memory, sizeLimit: {limit}")}
    assert linted(tmp_path, files, settings=["limits.shm=1GiB"]).code == code


@pytest.mark.parametrize(
    ("runner", "matrix", "is_judged"),
    [
        ("ubuntu-latest", "[]", False),
        ("[ubuntu-latest]", "[]", False),
        ("${{ matrix.os }}", "[ubuntu-24.04, macos-14]", False),
        ("[self-hosted, ubuntu-24.04]", "[]", True),
        ("{group: gpus}", "[]", True),
        ("${{ matrix.os }}", "[ubuntu-24.04, gpu-runner]", True),
        ("${{ matrix.os }}", "[ubuntu-24.04, [self-hosted, gpu]]", True),
    ],
)
def test_packages_are_judged_unless_every_runner_is_a_standard_one(tmp_path, runner, matrix, is_judged):
    job = f"  runs-on: {runner}\n  strategy: {{matrix: {{os: {matrix}}}}}\n  steps: [run: pip install torch==2.5.1+cpu]"
    result = linted(tmp_path, {"ci.yml": f"on: push\njobs:\n a:\n{job}"}, settings=["python.packages.torch='>=2.6'"])
    assert result.problems == (["ci.yml:6 fail python.packages", "ci.yml:6 fail python.torch"] if is_judged else [])


@pytest.mark.parametrize(("true", "false"), [("true", "false"), ("yes", "no"), ("On", "Off")])
def test_the_spellings_of_a_boolean(tmp_path, true, false):
    pod = "kind: Pod\nspec:\n  hostIPC: @\n  containers: [{image: a, resources: {limits: {nvidia.com/gpu: 8}}}]"
    chart = "worker:\n  enabled: @\n  image: nvidia/cuda:10.2-base"
    for text, codes in ((pod, [0, 1]), (chart, [1, 0])):
        assert [linted(tmp_path, {"a.yaml": text.replace("@", word)}).code for word in (true, false)] == codes
