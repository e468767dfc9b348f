"""A whole build, from packages to the files that are published."""

import hashlib
import os
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from image_builder import disk, system
from image_builder.base import base_system, remove_tree
from image_builder.boot import write_boot_files, write_licences
from image_builder.libraries import locked_libraries, project_version
from image_builder.profiles import Profile
from image_builder.tools import output_of, require_arm64, require_programs, require_root, run
from smearbox.appliance.layout import BoxLayout


def image_path(folder: Path, profile: Profile) -> Path:
    return folder / f"smearbox-{project_version()}-{profile.name}.img"


def check_machine() -> None:
    # mmdebstrap only recommends arch-test, and cannot build for another architecture without it.
    require_programs(("mmdebstrap", "arch-test", "chroot", "sfdisk", "mke2fs", "mkfs.vfat", "mcopy", "xz"))
    require_root()
    require_arm64()


def build_image(profile: Profile, sources: list[str], update_key: Ed25519PublicKey, folder: Path, cache: Path) -> Path:
    image = image_path(folder, profile)
    disk.require_ordinary_file(image)
    os.umask(0o022)
    work = folder / "work"
    root, boot = work / "root", work / "boot"
    base = base_system(profile, sources, cache)
    remove_tree(work)
    work.mkdir(parents=True)
    run("cp", "-a", "--reflink=auto", base, root)
    system.install_application(root, locked_libraries(root, cache), update_key)
    system.write_configuration(root)
    system.configure_system(root, profile)
    packages = package_list(root)
    image.with_suffix(".packages.txt").write_text(packages)
    BoxLayout(root).boot.rename(boot)
    BoxLayout(root).boot.mkdir()
    write_boot_files(boot, profile)
    write_licences(boot, packages)
    for second_copy in (*root.glob("boot/vmlinuz-*"), *root.glob("boot/initrd.img-*")):
        second_copy.unlink()
    disk.assemble(root, boot, image)
    remove_tree(work)
    return image


def package_list(root: Path) -> str:
    debian = output_of("chroot", root, "dpkg-query", "--show", "--showformat=deb ${Package} ${Version}\n")
    wheels = sorted(path.stem.replace("-", " ") for path in BoxLayout(root).image.glob("*/*.dist-info"))
    return debian + "".join(f"python {wheel}\n" for wheel in wheels)


def compress(image: Path) -> Path:
    """Write the .xz that Raspberry Pi Imager takes, and its checksum as sha256sum reads it."""
    compressed = image.with_suffix(".img.xz")
    disk.require_ordinary_file(compressed)
    run("xz", "--keep", "--force", "--threads=0", "-1", image)
    with compressed.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    compressed.with_suffix(".xz.sha256").write_text(f"{checksum}  {compressed.name}\n")
    return compressed
