import struct

import pytest

from conformance.api.testing import judge
from support.files import Link, write_tree
from support.nvidia import proc_entries


@pytest.mark.parametrize(
    ("rule", "cmdline", "status"),
    [
        ('iommu = "pt"', "ro iommu=pt quiet", "pass"),
        ('iommu = "pt"', "ro amd_iommu=pt", "fail"),
        ('iommu = "pt"', "iommu=pt iommu=off", "fail"),
        ('iommu = "pt"', "ro -- iommu=pt", "fail"),
        ('iommu = "pt"', 'title="a iommu=pt"', "fail"),
        ('intel_iommu = "on"', "intel-iommu=sm_on,on", "pass"),
        ('"modprobe.blacklist" = "nouveau"', "modprobe.blacklist=nouveau modprobe.blacklist=b43", "pass"),
        ('module_blacklist = "nouveau"', "module_blacklist=b43,nouveau", "pass"),
        ('module_blacklist = "nouveau"', "module_blacklist=nouveau module_blacklist=b43", "fail"),
        ('intel_iommu = "on"', "intel_iommu=on intel_iommu=igfx_off", "pass"),
        ('intel_iommu = "on"', "intel_iommu=on intel_iommu=off intel_iommu=igfx_off", "fail"),
        ('intel_iommu = "sm_on"', "intel_iommu=sm_on intel_iommu=sm_off", "fail"),
        ('intel_iommu = "on"', "intel_iommu=on,sm_on intel_iommu=sm_off", "pass"),
        ("nomodeset = false", "ro", "pass"),
        ("nomodeset = false", "nomodeset", "fail"),
        ("nomodeset = true", "nomodeset", "pass"),
        ('iommu = "pt"', None, "error"),
    ],
)
def test_cmdline(rule, cmdline, status, tmp_path):
    root = write_tree(tmp_path, {"/proc/cmdline": cmdline} if cmdline else {})
    assert judge(f"[kernel.cmdline]\n{rule}", root=root).one("kernel.cmdline").status == status


def test_only_what_is_named_leaves_the_target(tmp_path):
    root = write_tree(tmp_path, {"/proc/cmdline": "iommu=pt rd.luks.key=hunter2"})
    judged = judge('kernel.cmdline = ["iommu=pt"]\nenv.A = true', root=root, env={"A": "1", "B": "hunter2"})
    assert judged.verdict == "pass" and "hunter2" not in repr(dict(judged.facts))


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        ({"/proc/modules": "nvidia_uvm 1 0 - Live\n"}, "pass"),
        ({"/proc/modules": "", "/sys/module/nvidia_uvm": None}, "pass"),
        ({"/proc/modules": "nvidia_uvm_x 1 0\nnvidia 1 1 nvidia_uvm, Live\n"}, "fail"),
        ({}, "error"),
    ],
)
def test_modules(entries, status, tmp_path):
    root = write_tree(tmp_path, entries)
    assert judge("kernel.modules.nvidia-uvm = true", root=root).one("kernel.modules").status == status
    inverse = {"pass": "fail", "fail": "pass", "error": "error"}[status]
    assert judge("kernel.modules.nvidia_uvm = false", root=root).one("kernel.modules").status == inverse


@pytest.mark.parametrize(("value", "status"), [("0\n", "pass"), ("1\n", "fail"), (None, "fail")])
def test_sysctl(value, status, tmp_path):
    root = write_tree(tmp_path, {"/proc/sys/kernel/numa_balancing": value} if value else {"/proc/sys/kernel": None})
    assert judge('kernel.sysctl = {"kernel.numa_balancing" = 0}', root=root).one("kernel.sysctl").status == status


@pytest.mark.parametrize("name", ["net.ipv4.conf.eth0/100.rp_filter", "net/ipv4/conf/eth0.100/rp_filter"])
@pytest.mark.parametrize(("value", "status"), [("2\n", "pass"), ("1\n", "fail")])
def test_a_sysctl_of_an_interface_with_a_dot_in_its_name(name, value, status, tmp_path):
    root = write_tree(tmp_path, {"/proc/sys/net/ipv4/conf/eth0.100/rp_filter": value})
    finding = judge(f'kernel.sysctl = {{"{name}" = 2}}', root=root).one("kernel.sysctl")
    assert (finding.status, finding.observed) == (status, value.strip())


@pytest.mark.parametrize(("release", "status"), [("5.15.0-101-generic", "pass"), ("5.4.0", "fail"), ("odd", "error")])
def test_version(release, status, tmp_path):
    root = write_tree(tmp_path, {"/proc/sys/kernel/osrelease": release})
    assert judge('kernel.version = ">=5.15"', root=root).one("kernel.version").status == status


def config_space(acs_control):
    error_reporting = struct.pack("<I", 0x148 << 20 | 1).ljust(0x48, b"\0")
    return (bytes(0x100) + error_reporting + struct.pack("<IHH", 0x0D, 0x5F, acs_control)).ljust(4096, b"\0")


@pytest.mark.parametrize(
    ("switch", "flags", "status"),
    [
        (config_space(0), "", "pass"),
        (config_space(0x1D), "", "warn"),
        (config_space(0x1D), "hypervisor", "skip"),
        (bytes(64), "", "skip"),
    ],
    ids=["off", "on", "virtual", "not root"],
)
def test_acs(switch, flags, status, tmp_path):
    devices = "/sys/bus/pci/devices"
    port = "/sys/devices/pci0000:00/0000:00:01.0/0000:10:00.0"
    entries = {name.replace(devices, port): content for name, content in proc_entries(2).items()}
    entries |= {f"{devices}/0000:{bus}:00.0": Link(f"{port}/0000:{bus}:00.0") for bus in ("19", "1a")}
    entries |= {f"{devices}/0000:10:00.0/config": switch, f"{devices}/0000:00:01.0/config": config_space(0x1D)}
    entries["/proc/cpuinfo"] = f"vendor_id : GenuineIntel\nflags : fpu {flags}\n"
    assert judge("nvidia+node", root=write_tree(tmp_path, entries)).one("kernel.acs").status == status


@pytest.mark.parametrize(
    ("acs", "domain", "links", "status"),
    [(0x1D, "DMA-FQ", 0, "warn"), (0x1D, "identity", 0, "pass"), (0x1D, "DMA", 12, "pass"), (0, "DMA", 0, "pass")],
)
def test_acs_on_root_ports(acs, domain, links, status, tmp_path):
    devices, port = "/sys/bus/pci/devices", "/sys/devices/pci0000:00/0000:00:01.0"
    entries = {name.replace(devices, port): content for name, content in proc_entries(2).items()}
    for card in ("0000:19:00.0", "0000:1a:00.0"):
        entries |= {f"{devices}/{card}": Link(f"{port}/{card}"), f"{port}/{card}/iommu_group/type": domain}
    entries |= {f"{devices}/0000:00:01.0/config": config_space(acs), "/proc/cpuinfo": "flags : fpu\n"}
    facts = {f"nvidia.gpu.{index}.links": links for index in (0, 1)}
    assert judge("nvidia+node", root=write_tree(tmp_path, entries), facts=facts).one("kernel.acs").status == status


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("vendor_id : AuthenticAMD", ["amd", "x86_64"]),
        ("vendor_id : GenuineIntel", ["intel", "x86_64"]),
        ("vendor_id : HygonGenuine", ["hygon", "x86_64"]),
        ("CPU implementer : 0x48", ["hisilicon", "aarch64"]),
    ],
)
def test_the_processors_names(line, names, tmp_path):
    assert judge("cpu", root=write_tree(tmp_path, {"/proc/cpuinfo": line})).facts["machine.cpu"].value == names
