"""Base images, torch builds and toolkits against the profile's vendor, toolkit, architecture and packages."""

from collections.abc import Iterator
from functools import partial

from conformance.api import (
    Finding,
    Installed,
    Status,
    Versions,
    canonical_name,
    failed,
    judge_version,
    known,
    passed,
    skipped,
    warned,
)
from conformance.api.lint import (
    LintContext,
    Package,
    Stack,
    Unit,
    at,
    is_decided,
    judge_each,
    judge_stacks,
    rule,
    stacks_in_use,
)

from .pins import pinned_range
from .vendor_patterns import CPU, rows_of, title


@rule("toolkit.version")
def toolkit_version(unit: Unit, context: LintContext) -> Iterator[Finding]:
    # A vendor whose pattern for tags captures no version has rules of its own for that.
    if context.vendor is None or "(?P<" not in rows_of(context.shared, context.vendor.name).get("tags", ""):
        return
    own = [stack for stack in stacks_in_use(unit) if stack.vendor == context.vendor.name]
    name = context.vendor.toolkit_name
    has_framework = any(stack.kind == "framework" and stack.toolkit and not stack.doubt for stack in own)

    def judge(stack: Stack, toolkit: str, want: Versions) -> Finding:
        fix = f"Use {'a torch built with' if stack.kind == 'framework' else 'one with'} {name} {want}."
        finding = judge_version(f"the {name} of {stack.what}", known(toolkit, ""), want, fix=fix, partial=True)
        if finding.status is Status.ERROR:
            return skipped(finding.message)
        # As on a machine, the toolkit in use is the one that torch brings.
        if finding.is_problem and has_framework and stack.kind != "framework":
            return finding.but(status=Status.WARN)
        return finding

    requirement = context.profile.toolkit.version
    yield from judge_stacks(unit, context, lambda *stack: context.require(requirement, partial(judge, *stack)))
    for stack in own:
        if stack.toolkit is None:
            yield skipped(f"it is not known which {name} {stack.what} has", subject=stack.what, line=stack.line)


@rule("toolkit.version")
def undecided_base(unit: Unit, context: LintContext) -> Iterator[Finding]:
    if unit.kind == "dockerfile" and context.clues:
        recognised = {stack.line for stack in unit.stacks}
        for image in unit.images:
            if image.line not in recognised and not is_decided(image.repository):
                yield skipped("the file does not decide its base image", line=image.line)


@rule("toolkit.arch", requires=["toolkit.version"])
def toolkit_arch(unit: Unit, context: LintContext) -> Iterator[Finding]:
    """A build whose own code is known is left to its vendor's rule."""
    judge_toolkit = context.vendor.judge_toolkit if context.vendor else None
    if judge_toolkit is None or not unit.stacks or not context.target_archs:
        return

    def judge(stack: Stack, toolkit: str) -> Iterator[Finding]:
        for target in context.target_archs:
            finding = judge_toolkit(toolkit, target)
            if "." not in toolkit and finding.is_problem and not judge_toolkit(f"{toolkit}.9", target).is_problem:
                finding = skipped(f"only some releases of version {toolkit} build for {target}")
            yield finding.but(message=f"{stack.what}: {finding.message}")

    def require(stack: Stack, toolkit: str) -> Iterator[Finding]:
        if not stack.archs:
            yield from context.qualify(context.profile.toolkit.arch, partial(judge, stack, toolkit))

    yield from judge_stacks(unit, context, require)


@rule("python.torch")
def torch_build(unit: Unit, context: LintContext) -> Iterator[Finding]:
    vendor = context.vendor
    if vendor is None or vendor.torch.build is None or not unit.packages:
        return

    def judge(stack: Stack) -> Finding:
        if stack.vendor is None or (stack.implied and stack.doubt):
            return skipped(f"the file does not decide which build of {stack.what.partition(' ')[0]} is installed")
        built_for = "the CPU alone" if stack.vendor == CPU else title(context.shared, stack.vendor)
        details = {"expected": f"a {vendor.toolkit_name} build", "observed": stack.what}
        if stack.vendor == vendor.name:
            return passed(f"{stack.what} is built for {built_for}", **details)
        # Elsewhere the pin may be met by the image's own torch, or by an index that the file does not name.
        report = warned if stack.implied and not (has_bare_image or (context.mapped and unit.images)) else failed
        fix = f"Take it from a {vendor.toolkit_name} index: {vendor.torch.install}"
        return report(f"{stack.what} is built for {built_for}, not for {vendor.title}", fix=fix, **details)

    in_use = stacks_in_use(unit)
    has_bare_image = any(stack.kind == "image" and not stack.has_framework for stack in in_use)
    found = [stack for stack in in_use if stack.kind == "framework"]
    stated = [stack for stack in found if not stack.doubt and stack.vendor]
    requirement = context.profile.python.torch
    yield from judge_each(stated or found, lambda stack: context.qualify(requirement, partial(judge, stack), "torch"))


@rule("python.packages")
def packages(unit: Unit, context: LintContext) -> Iterator[Finding]:
    def judge(written: str, pin: Package) -> Iterator[Finding]:
        return context.require(context.profile.python.packages[written], partial(_judge_pin, pin), written)

    installed = [each for each in unit.packages if unit.meets_gpus and each.manager in ("pip", "conda")]
    for written in context.profile.python.packages:
        name = canonical_name(written)
        pins = [each for each in installed if each.name == name]
        if name == "torch" and not pins:
            with_torch = [stack for stack in stacks_in_use(unit) if stack.framework_version]
            pins = [
                Package(name, f"=={stack.framework_version}", stack.line, "pip", stack.conditional)
                for stack in with_torch
            ]
        yield from judge_each(pins, partial(judge, written))


@rule("libs.version")
def libraries(unit: Unit, context: LintContext) -> Iterator[Finding]:
    if any(stack.kind == "framework" for stack in unit.stacks):  # torch's wheels bring their own
        return
    for stack in unit.stacks:
        for name, version in stack.libraries.items():
            judge = partial(_judge_pin, Package(name, f"=={version}.*", stack.line))
            yield from at(stack.line, context.require(context.profile.libs.get(name), judge, name))


def _judge_pin(pin: Package, want: Installed) -> Finding:
    stated, details = pin.name + pin.specifier, {"observed": pin.specifier or None}
    if isinstance(want, bool):
        forbidden = failed(f"{stated} is a package that the profile forbids", fix="Remove it.", **details)
        return passed(f"{stated} is installed", **details) if want else forbidden
    versions = pinned_range(pin)
    if versions and not versions.overlaps(want):
        return failed(f"{stated} is not {want}", expected=str(want), fix=f"Use {pin.name} {want}.", **details)
    if versions and versions.within(want):
        return passed(f"{stated} is {want}", expected=str(want), **details)
    return skipped(f"{stated} does not decide whether {pin.name} is {want}")
