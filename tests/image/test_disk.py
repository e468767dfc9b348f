import hashlib
import lzma
import os
import shutil

import pytest
from image_builder import disk
from image_builder.boot import write_boot_files
from image_builder.image import compress
from image_builder.libraries import PROJECT
from image_builder.profiles import PROFILES
from image_builder.tools import BuildError, output_of

from needs import need
from smearbox.appliance.provisioning.boot_file import ParsedSettings, read_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings


def packaged_boot_files(folder, profile):
    for pattern in profile.boot_files:
        (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
        (folder / pattern.replace("*", "1")).touch()
    return folder


def test_the_image_has_the_three_file_systems_that_the_kernel_and_fstab_look_for(tmp_path):
    need(all(map(shutil.which, ("sfdisk", "mke2fs", "mkfs.vfat", "mcopy"))), "needs fdisk, dosfstools and mtools")
    root, boot, image = tmp_path / "root", packaged_boot_files(tmp_path / "boot", PROFILES["rpi"]), tmp_path / "a.img"
    root.mkdir()
    (root / "greeting").write_text("hello")
    write_boot_files(boot, PROFILES["rpi"])
    disk.assemble(root, boot, image)

    parts = disk.partitions(image)
    assert parts[-1].start + parts[-1].size == image.stat().st_size
    assert all(part.start % (4 * disk.MIB) == 0 for part in parts)
    labels = [output_of("blkid", "-p", f"-O{part.start}", "-sLABEL", "-ovalue", image).strip() for part in parts]
    assert f"root=LABEL={labels[1]} " in output_of("mtype", "-i", disk.boot_drive(image), "::cmdline.txt")
    fstab = {
        line.split()[1]: line.split()[0] for line in (PROJECT / "image_builder/root/etc/fstab").read_text().splitlines()
    }
    assert (fstab["/boot/firmware"], fstab["/data"]) == (f"LABEL={labels[0]}", f"LABEL={labels[2]}")
    assert output_of("debugfs", "-R", "cat greeting", f"{image}?offset={parts[1].start}") == "hello"


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("elsewhere")], ids=["special", "link"])
def test_the_builder_writes_only_to_an_ordinary_file(tmp_path, make):
    make(tmp_path / "card")
    with pytest.raises(BuildError, match="never writes to a device"):
        disk.assemble(tmp_path, tmp_path, tmp_path / "card")
    assert [path.name for path in tmp_path.iterdir()] == ["card"]


def test_the_compressed_image_comes_with_its_checksum(tmp_path):
    need(shutil.which("xz"), "needs xz-utils")
    (tmp_path / "smearbox-0.1.0-rpi.img").write_bytes(b"sectors")
    packed = compress(tmp_path / "smearbox-0.1.0-rpi.img").read_bytes()
    assert lzma.decompress(packed) == b"sectors"
    checksum = (tmp_path / "smearbox-0.1.0-rpi.img.xz.sha256").read_text()
    assert checksum == f"{hashlib.sha256(packed).hexdigest()}  smearbox-0.1.0-rpi.img.xz\n"


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_a_flashed_card_starts_read_only_and_with_no_password(tmp_path, profile):
    write_boot_files(packaged_boot_files(tmp_path, profile), profile)
    assert "ro" in (tmp_path / "cmdline.txt").read_text().split()
    assert read_settings(tmp_path / "smearbox.txt", BoxSettings("former", "former")) == ParsedSettings(BoxSettings())


def test_a_boot_partition_that_one_model_of_pi_could_not_start_from_stops_the_build(tmp_path):
    (packaged_boot_files(tmp_path, PROFILES["rpi"]) / "initramfs_2712").unlink()
    with pytest.raises(BuildError, match="without initramfs_2712"):
        write_boot_files(tmp_path, PROFILES["rpi"])
