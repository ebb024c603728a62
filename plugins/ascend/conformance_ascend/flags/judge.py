"""SOC_VERSION, which tells a build what chip it is for."""

from conformance.api import CMAKE_VARIABLES, ArchFlags, Context, Finding, Flag, failed, has_placeholder, skipped

from ..code.arch import judge_build, targets
from ..hardware.chips import example_soc, parse_arch

_NAME = "SOC_VERSION"


def arch_flags() -> ArchFlags:
    # Other projects use this name for other chips, so lint takes it only from Ascend's files.
    return ArchFlags([_NAME], _judge, _environment, claims=lambda name, text, in_own_file: in_own_file and bool(text))


def _environment(context: Context) -> dict[str, str]:
    soc = context.facts["cann.soc"].get()
    if soc:
        targets(context)  # with none to hold it to, `arch.flags = true` gets an error
    values = {name: context.facts[f"cann.variable.{name}"].recorded_or() for name in CMAKE_VARIABLES}
    return {name: value for name, value in {_NAME: soc, **values}.items() if value}


def _judge(flag: Flag, target: str) -> Finding | None:
    """By family: a build for ascend910b1 serves every 910B."""
    soc = flag.text
    if not soc:
        return None
    if has_placeholder(soc):
        return skipped(f"{flag.name} depends on a value that is not known here")
    fix = f"Set {flag.name}={example_soc(target)}."
    try:
        parse_arch(soc)
    except ValueError:
        return failed(f"{flag.name} is {soc}, which names no chip", expected=target, observed=soc, fix=fix)
    return judge_build(f"{flag.name}={soc}", [soc], [target], fix)
