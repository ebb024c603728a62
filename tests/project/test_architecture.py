"""Which code may import which."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from conformance.plugins.registry import load_registry
from conformance.probe.importer import BOOTSTRAP
from conformance.targets.bundle import PROBE, gather, pack
from support.cli import REPO
from support.rigs import oldest_python

ROOTS = {
    "conformance": "conformance",
    "checks": "conformance_checks",
    "plugins/ascend/conformance_ascend": "conformance_ascend",
}
# Each part of the engine may import only those before it.
LAYERS = (
    "__version__ probe errors versions cmake files facts profile plugins profile_loading "
    "report targets explain runner monitor triage snapshot lint api cli"
)
VENDOR_MODULES = {"torch", "torch_npu", "pynvml", "pyrsmi", "mindspore", "numpy", "transformers"}
VENDORS = ("nvidia", "rocm")
VENDOR_WORDS = r"nvidia|(lib)?cuda(rt)?|nvcc|nvml|nvlink|cudnn|amd|amdgpu|rocm|hip|hipcc|gfx\w*|ascend|cann|npu|huawei"
FRAMEWORK_WORDS = r"(py)?torch|jax|tensorflow|mindspore|cupy|onnxruntime"
# By file, the words that are there for another reason.
NOT_A_VENDORS_LOGIC = {
    # The maker of a processor.
    "conformance/profile/values.py": ["amd"],
    "conformance/profile/requirement.py": ["amd"],
    # torch's own words, which its builds for other vendors use too.
    "checks/python/collect_python.py": ["cuda", "hip", "rocm"],
    "checks/smoke/plugin.py": ["cuda"],
    "checks/smoke/inference.py": ["cuda"],
    "checks/smoke/harness.py": ["cuda"],
    "checks/smoke/conv.py": ["cuda", "cudnn"],
    "checks/smoke/stacks/attention.py": ["cudnn"],
    "checks/smoke/stacks/triton_kernel.py": ["cuda"],
}
RELEASED_SPELLINGS = {
    # Profile keys, check ids and names of the API.
    "conformance/profile/model.py": ["torch"],
    "conformance/targets/snapshot/model.py": ["torch"],
    "conformance/api/__init__.py": ["torch"],
    "conformance/plugins/vendor.py": ["torch", "mindspore"],
    # An option of uv's.
    "conformance/lint/packages.py": ["torch"],
    "conformance/lint/shell/commands.py": ["torch"],
}


def imports_under(folder):
    for path in sorted((REPO / folder).rglob("*.py")):
        package = ".".join([ROOTS[folder], *path.relative_to(REPO / folder).parts[:-1]])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(REPO), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path.relative_to(REPO), f"{origin}.{alias.name}") for alias in node.names)


def travelling_modules():
    registry = load_registry()
    parts = [*registry.collectors.values(), *registry.workloads.values()]
    return gather([PROBE, f"{PROBE}.agent", f"{PROBE}.worker", *(part.module for part in parts)], with_bytecode=False)


def test_the_engine_imports_downwards_and_knows_no_plugin():
    rank = LAYERS.split().index
    wrong = [
        (str(path), name)
        for path, name in imports_under("conformance")
        if name.startswith("conformance_")
        or name.partition(".")[0] in VENDOR_MODULES
        or (
            name.startswith("conformance.")
            and path.stem != "__main__"
            and rank(name.split(".")[1]) > rank(path.parts[1].removesuffix(".py"))
        )
    ]
    assert wrong == []


@pytest.mark.parametrize("folder", ["checks", "plugins/ascend/conformance_ascend"])
def test_plugins_use_only_the_public_api(folder):
    allowed = ("conformance.api", "conformance.probe", ROOTS[folder], "conformance_profiles")
    names = [(str(path), name) for path, name in imports_under(folder) if name.startswith("conformance")]
    assert names and [each for each in names if not each[1].startswith(allowed)] == []


def test_no_plugin_imports_another():
    """Not by naming its module in a string either, as a collector or a workload is named."""
    crossings = [
        (str(path), name)
        for path, name in imports_under("checks")
        if name.startswith("conformance_checks.") and name.split(".")[1] != path.parts[1]
    ]
    for path in (REPO / "checks").rglob("*.py"):
        named = re.findall(r"conformance_checks\.(\w+)", path.read_text())
        crossings += [(str(path), name) for name in named if name != path.relative_to(REPO).parts[1]]
    assert crossings == []


def words_of(path):
    """Its names and strings. Comments and docstrings may give a vendor as an example."""
    tree = ast.parse(path.read_text())
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if id(node) not in docstrings:
            texts = (value for _, value in ast.iter_fields(node) if isinstance(value, str))
            for text in texts:
                split = re.sub(r"([a-z])([A-Z][a-z])", r"\1 \2", text)
                yield from ((getattr(node, "lineno", 0), word) for word in re.findall(r"[a-z0-9]+", split.lower()))


def naming(pattern, paths, excused):
    found = {}
    for path in paths:
        relative = str(path.relative_to(REPO))
        for line, word in words_of(path):
            if re.fullmatch(pattern, word):
                found.setdefault((relative, word), line)
    wrong = [f"{path}:{line}: {word}" for (path, word), line in found.items() if word not in excused.get(path, ())]
    stale = [f"{path}: {word}" for path, words in excused.items() for word in words if (path, word) not in found]
    return wrong + [f"{each} needs no excuse" for each in stale]


def test_general_code_names_no_vendor():
    general = [path for path in (REPO / "checks").rglob("*.py") if path.relative_to(REPO).parts[1] not in VENDORS]
    assert naming(VENDOR_WORDS, [*(REPO / "conformance").rglob("*.py"), *general], NOT_A_VENDORS_LOGIC) == []


def test_the_engine_names_no_framework():
    assert naming(FRAMEWORK_WORDS, (REPO / "conformance").rglob("*.py"), RELEASED_SPELLINGS) == []


def test_the_guard_sees_a_vendor_in_a_name_and_in_a_string(tmp_path):
    (tmp_path / "code.py").write_text(
        '"""On NVIDIA."""\nclass CudaGpu: ...\nvendor == "amd"  # or ROCm\nmembership = 1'
    )
    assert [word for _, word in words_of(tmp_path / "code.py") if re.fullmatch(VENDOR_WORDS, word)] == ["cuda", "amd"]


@pytest.mark.parametrize("folder", ["checks/nvidia", "checks/rocm", "plugins/ascend/conformance_ascend"])
def test_vendors_have_one_shape(folder):
    present = {path.stem for path in (REPO / folder).iterdir()}
    assert {"plugin", "vendor", "hardware", "driver", "toolkit", "code", "flags", "data"} <= present


def test_what_travels_loads_on_python_38_with_nothing_installed():
    program = """
import sys, importlib
from unittest.mock import MagicMock
sys.modules.update({name: MagicMock() for name in ("torch", "torch.nn")})
def serve(importer):
    for name in importer.modules: importlib.import_module(name)
"""
    bundle = pack({**travelling_modules(), "load_all": (False, program, b"", b"")}, "load_all", compress=False)
    done = subprocess.run([oldest_python(), "-I", "-S", "-c", BOOTSTRAP], input=bundle, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_the_controlling_process_loads_no_vendor_library():
    program = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from conformance.cli.main import main
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program, "check", "-p", "nvidia", "-p", "cpu"], capture_output=True, text=True
    )
    assert "conformance.runner.run" in done.stderr and not VENDOR_MODULES & set(done.stderr.split())
