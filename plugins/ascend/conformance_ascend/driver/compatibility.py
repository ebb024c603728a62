"""Whether the driver and CANN expect each other."""

from collections.abc import Iterator

from conformance.api import Context, Finding, Undetermined, VersionRange, check, passed, skipped, unavailable, warned

from ..info_files import Peers
from ..versions import is_ordered, ordering

# Driver 26.0 started to count its generations afresh.
_COMPARABLE_DRIVERS = VersionRange.parse("<26")
# The torch workloads wait for driver.supports, and so for these, without which torch cannot even be imported.
_WORKING_STACK = ["driver.userspace", "toolkit.version", "toolkit.env", "libs.resolve:libascendcl.so"]


@check("driver.supports", requires=_WORKING_STACK, vendor="ascend")
def supports(context: Context) -> Iterator[Finding]:
    """The driver or CANN lists the other's generation as compatible. It is a hint, so it only warns."""

    def judge(_: bool) -> Finding:
        if context.scope == "image":
            raise Undetermined(unavailable("only a driver's own files say which CANN it serves", "the profile"))
        if context.facts["cann.version"].is_absent or not context.profile.has("toolkit"):
            return skipped("no CANN is in use here")
        driver, cann = context.facts["npu.peers"], context.facts["cann.peers"]
        pair = f"driver {context.facts['npu.driver'].get('')} and CANN {context.facts['cann.version'].value}"
        if not all(side.get({}).get("generation") for side in (driver, cann)):
            raise Undetermined(unavailable("the driver's or CANN's files do not state a generation", driver.source))
        if _lists(driver.value, cann.value) or _lists(cann.value, driver.value):
            return passed(f"{pair} are listed as compatible", source=cann.source)
        if not _is_comparable(context):
            raise Undetermined(unavailable(f"the files of {pair} cannot be compared", driver.source))
        fix = "Look the pair up in Huawei's release notes, and install a driver of CANN's period."
        return warned(f"{pair} do not list each other as compatible", source=cann.source, fix=fix)

    return context.require(context.profile.driver.supports, judge)


def _is_comparable(context: Context) -> bool:
    loaded = context.facts["npu.driver"].get()
    return bool(loaded) and is_ordered(loaded) and _COMPARABLE_DRIVERS.admits(loaded, ordering)


def _lists(one: Peers, other: Peers) -> bool:
    generation = other["generation"]
    return generation is not None and any(low <= generation <= high for low, high in one["generations"])
