"""Where amdgpu shows a card's state under load."""

from conformance.api import Context, Device, Sensors


def sensors(context: Context, device: Device) -> Sensors:
    card = f"/sys/bus/pci/devices/{device.bus_id}"
    monitor = f"{card}/hwmon/hwmon*"
    return Sensors(
        power_w=([f"{monitor}/power1_average", f"{monitor}/power1_input"], 1e-6),
        temperature_c=([f"{monitor}/temp2_input", f"{monitor}/temp1_input"], 1e-3),
        clock_mhz=([f"{monitor}/freq1_input"], 1e-6),
        # It is the whole card's, which the other partitions use too.
        used_per_cent=([] if device.partitioned else [f"{card}/gpu_busy_percent"], 1),
        counters={
            "ECC and xGMI errors": [f"{card}/ras/*_err_count", f"{card}/ras/aca_*"],
            "PCIe replays": [f"{card}/pcie_replay_count"],
        },
    )
