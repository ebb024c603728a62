"""Does the driver run the ROCm in use?"""

from collections.abc import Iterator

from conformance.api import Context, Finding, Runtime, Undetermined, check, numeric, skipped

from ..vendor import NAME, driver_version, toolkit_version
from .verdict import judge_driver


@check("driver.supports", requires=["gpu.present", "driver.version", "toolkit.version"], vendor=NAME)
def supports(context: Context) -> Iterator[Finding]:
    """AMD supports the ROCm in use on this driver, or in an image on the profile's `driver.version`."""

    def judge(_: bool) -> Finding:
        toolkit = toolkit_version(context)
        if toolkit.is_absent:
            return skipped("there is no ROCm to judge")
        source = toolkit.source
        if context.scope == "host":
            module = driver_version(context).map(numeric)
            if not module.is_known:  # the profile does not stand in for a machine's driver
                raise Undetermined(module)
            source = module.source
        if context.drivers is None:
            return skipped("the profile has no driver.version to hold the image against")
        runtime = Runtime(toolkit.value, f"ROCm {toolkit.value}")
        return judge_driver(context, context.drivers, runtime).but(source=source)

    return context.require(context.profile.driver.supports, judge)
