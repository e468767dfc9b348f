"""The data partition: growing it, and making sure that records really land on it."""

import os
from pathlib import Path

from smearbox.appliance.system import Run

_DEVICES = Path("/sys/dev/block")
_RAM_DISKS = ("ram", "zram", "loop")
_UNUSED_SECTORS_LEFT = 32 * 2048


def block_device(path: Path, devices: Path = _DEVICES) -> Path | None:
    """The sysfs folder of the disk or partition that holds `path`. RAM and overlay file systems have none."""
    number = path.stat().st_dev
    device = devices / f"{os.major(number)}:{os.minor(number)}"
    return device.resolve() if device.exists() else None


def volatile_reason(data_dir: Path, data_partition: Path, devices: Path = _DEVICES) -> str | None:
    """Why records in `data_dir` would not be there after a power cut, or None when they would."""
    if not data_dir.is_dir():
        return f"{data_dir} is missing, so the card's data partition is not mounted"
    device = block_device(data_dir, devices)
    if device is None or device.name.startswith(_RAM_DISKS):
        return f"{data_dir} is in memory, and would vanish at power-off"
    if device != block_device(data_partition, devices):
        return f"{data_dir} is not on the card's data partition"
    return None


def grow_partition(mount_point: Path, run: Run, devices: Path = _DEVICES) -> None:
    """Make the mounted last partition, and its file system, fill the card."""
    partition = block_device(mount_point, devices)
    if partition is None:
        return
    disk = partition.parent
    if _number(disk / "size") - _number(partition / "start") - _number(partition / "size") > _UNUSED_SECTORS_LEFT:
        number = str(_number(partition / "partition"))
        run("sfdisk", "--no-reread", "--no-tell-kernel", "-N", number, f"/dev/{disk.name}", stdin=", +\n")
        run("partx", "--update", "--nr", number, f"/dev/{disk.name}")
    # Every time, since the power may have failed between the two steps.
    run("resize2fs", f"/dev/{partition.name}")


def _number(path: Path) -> int:
    return int(path.read_text())
