"""MindSpore's batched matrix product, against NumPy's."""

from __future__ import annotations

import importlib.util
from typing import Iterator

from conformance.probe import Finding, Task, errored, passed

from .verdicts import TOLERANCES, array_error, wrong_numbers

_FIX = "Use a MindSpore build made for this toolkit. If other workloads fail too, suspect the device."


def run(task: Task) -> Iterator[Finding]:
    if importlib.util.find_spec("mindspore") is None:
        yield errored(
            "this Python has no mindspore", fix="Install it, or point --python at one that has.", missing=True
        )
        return
    task.stage("", "import mindspore")
    import mindspore
    import numpy

    target = task.settings["device_target"]
    if hasattr(mindspore, "set_device"):
        mindspore.set_device(target)
    else:  # before 2.5
        mindspore.set_context(device_target=target)
    generator = numpy.random.default_rng(0)
    for variant, dtype in (("fp32", numpy.float32), ("fp16", numpy.float16)):
        task.stage(variant, "BatchMatMul")
        left, right = (generator.standard_normal(shape).astype(dtype) for shape in ((8, 4, 64, 32), (8, 4, 32, 48)))
        result = mindspore.ops.BatchMatMul()(mindspore.Tensor(left), mindspore.Tensor(right)).asnumpy()
        error = array_error(result, left.astype(float) @ right.astype(float))
        if error <= TOLERANCES[variant]:
            yield passed(f"MindSpore {mindspore.__version__} on {target} matches NumPy", variant=variant)
        else:
            yield wrong_numbers("wrong numbers in BatchMatMul", error, TOLERANCES[variant], _FIX).but(variant=variant)
