"""Three partitions in one ordinary file. Nothing is mounted, and no device is opened."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from image_builder.boot import ROOT_LABEL
from image_builder.tools import BuildError, output_of, run

MIB = 2**20
_SECTOR = 512
_ALIGNMENT_MIB = 4  # An SD card's erase block.
_DATA_MIB = 128


@dataclass(frozen=True)
class Partition:
    start: int
    size: int


def require_ordinary_file(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()) or path.resolve().is_relative_to("/dev"):
        raise BuildError(f"{path} is not an ordinary file. The builder never writes to a device: flash its image.")


def assemble(root: Path, boot: Path, image: Path) -> None:
    require_ordinary_file(image)
    sizes_mib = (_room_mib(boot, spare_mib=32), _room_mib(root, spare_mib=32), _DATA_MIB)
    image.unlink(missing_ok=True)
    with image.open("xb") as file:
        file.truncate((_ALIGNMENT_MIB + sum(sizes_mib)) * MIB)
    table = f"label: dos\nstart={_ALIGNMENT_MIB}MiB, " + "".join(
        f"size={size}MiB, type={kind}\n" for size, kind in zip(sizes_mib, ("c", "83", "83"), strict=True)
    )
    run("sfdisk", "--quiet", "--no-tell-kernel", image, stdin=table)
    boot_partition, root_partition, data_partition = partitions(image)
    _make_fat(image, boot_partition, boot)
    _make_ext4(image, root_partition, "-L", ROOT_LABEL, "-O", "^has_journal", "-m", "0", "-d", str(root))
    # It will be as large as the card, so it gets the journal and the share of inodes of a large file system.
    _make_ext4(image, data_partition, "-L", "smearbox-data", "-J", "size=32", "-i", "65536", "-m", "1")


def partitions(image: Path) -> list[Partition]:
    table = json.loads(output_of("sfdisk", "--json", image))["partitiontable"]["partitions"]
    return [Partition(entry["start"] * _SECTOR, entry["size"] * _SECTOR) for entry in table]


def boot_drive(image: Path) -> str:
    """The boot partition, as mtools names it."""
    return f"{image}@@{partitions(image)[0].start}"


def _room_mib(folder: Path, *, spare_mib: int) -> int:
    used_mib = int(output_of("du", "--summarize", "--block-size=1M", folder).split()[0])
    return -(-(used_mib * 115 // 100 + spare_mib) // _ALIGNMENT_MIB) * _ALIGNMENT_MIB


def _make_fat(image: Path, partition: Partition, files: Path) -> None:
    with TemporaryDirectory(dir=image.parent) as scratch:
        fat = Path(scratch) / "boot.img"
        output_of("mkfs.vfat", "-F", "32", "-s", "1", "-n", "SMEARBOX", "-C", fat, str(partition.size // 1024))
        run("mcopy", "-s", "-i", fat, *sorted(files.iterdir()), "::")
        with fat.open("rb") as source, image.open("r+b") as target:
            target.seek(partition.start)
            shutil.copyfileobj(source, target)


def _make_ext4(image: Path, partition: Partition, *options: str) -> None:
    extended = f"offset={partition.start},nodiscard,root_owner=0:0"
    size = f"{partition.size // 1024}k"
    run("mke2fs", "-q", "-F", "-t", "ext4", "-T", "default", "-b", "4096", "-E", extended, *options, image, size)
