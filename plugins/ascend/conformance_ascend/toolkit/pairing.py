"""Which torch, torch_npu, CANN and vllm-ascend go together. The checks and the lint rules both ask here."""

import re
from functools import cache
from typing import Any

from conformance.api import Finding, Undetermined, failed, load_table, numeric, passed, unavailable, warned

from .. import data
from ..versions import is_ordered, ordering

_BUILD = re.compile(
    r"(\d{1,9}(?:\.\d{1,9}){1,2})(?:\.?(rc)(\d{1,9}))?(?:\.post(\d{1,9}))?(?:\.(dev)(\d{1,9}))?(?:\+.*)?"
)
# In the order in which they were published, which is not PEP 440's: 2.5.1rc1 came before 2.5.1.dev20250308.
_STAGES = ("rc", "dev", None)


def judge_torch(torch: str, torch_npu: str) -> Finding:
    base = _base(torch_npu)
    details = {"expected": base, "observed": torch}
    if _base(torch) == base:
        return passed(f"torch_npu {torch_npu} is for torch {torch}", **details)
    fix = f"Install torch=={base}, or a torch-npu whose first three numbers are {_base(torch)}."
    return failed(f"torch_npu {torch_npu} is for torch {base}, not {torch}", fix=fix, **details)


def judge_cann(torch_npu: str, cann: str) -> Finding:
    """Releases of one CANN series, such as 8.3.RC1 and 8.3.RC2, take the same torch_npu."""
    unlisted = unavailable(f"torch_npu {torch_npu} with CANN {cann} is not in the table", "pairings.toml")
    if not is_ordered(cann):
        raise Undetermined(unlisted)
    series, build = ordering(cann)[:2], _build(torch_npu)
    made_for = [release for release, each in _pairs() if _build(each) == build]
    details = {"expected": " or ".join(dict.fromkeys(made_for)), "observed": cann}
    if any(ordering(release)[:2] == series for release in made_for):
        return passed(f"torch_npu {torch_npu} was made for CANN {'.'.join(map(str, series))}", **details)
    if not made_for or series > max(ordering(release)[:2] for release, _ in _pairs()):
        raise Undetermined(unlisted)
    fitting = [
        each for release, each in _pairs() if ordering(release)[:2] == series and _base(each) == _base(torch_npu)
    ]
    fix = (f"Pin torch-npu=={fitting[0]}, or install" if fitting else "Install") + f" CANN {made_for[0]}."
    return failed(f"torch_npu {torch_npu} was made for CANN {made_for[0]}, not {cann}", fix=fix, **details)


def judge_vllm(vllm_ascend: str, torch_npu: str) -> Finding:
    release = vllm_ascend.partition("+")[0]
    paired, pinned = _table()["vllm-ascend"].get(release), _table()["vllm-ascend-pins"].get(release)
    if paired is None:
        raise Undetermined(unavailable(f"vllm-ascend {vllm_ascend} is not in the table", "pairings.toml"))
    wanted = pinned if pinned and _build(pinned) == _build(torch_npu) else paired[0]
    details = {"expected": wanted, "observed": torch_npu}
    message = f"vllm-ascend {vllm_ascend} was made for torch_npu {wanted}"
    if _build(torch_npu) == _build(wanted):
        return passed(message, **details)
    # A later build for the same torch keeps the operators of the earlier one.
    report = warned if _base(torch_npu) == _base(wanted) and _build(torch_npu) > _build(wanted) else failed
    return report(f"{message}, not {torch_npu}", fix=f"Pin torch-npu=={wanted}.", **details)


@cache
def _table() -> dict[str, Any]:
    return load_table(data.__file__, "pairings.toml")


@cache
def _pairs() -> list[tuple[str, str]]:
    """CANN and torch_npu, with Huawei's own pairs first."""
    own = [(cann, each) for cann, builds in _table()["cann"].items() for each in builds]
    return own + [(cann, torch_npu) for torch_npu, cann in _table()["vllm-ascend"].values()]


def _base(version: str) -> str:
    return ".".join(map(str, (*numeric(version), 0, 0)[:3]))


def _build(version: str) -> tuple[str, int, int, int]:
    match = _BUILD.fullmatch(version.lower())
    if match is None:
        raise Undetermined(unavailable(f"{version} is no release of torch_npu", "pairings.toml"))
    return _base(match[1]), int(match[4] or 0), _STAGES.index(match[5] or match[2]), int(match[6] or match[3] or 0)
