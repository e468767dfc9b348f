"""Builds the rpi profile against the stand-in archive, looks inside the result, and throws it away."""

from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from image_builder import stand_in
from image_builder.archives import Archives
from image_builder.base import remove_tree
from image_builder.claims import show
from image_builder.disk import MIB, boot_drive
from image_builder.image import build_image, check_machine, compress
from image_builder.profiles import PROFILES
from image_builder.tools import output_of, require_programs


def run_rpi_profile_test(archives: Archives, out: Path) -> None:
    check_machine()
    require_programs(("gpg", "dpkg-deb"))
    profile, folder, cache = PROFILES["rpi"], out / "stand-in", out / "cache"
    sources = replace(archives, raspberry_pi=stand_in.stand_in_archive(cache)).sources(profile)
    image = build_image(profile, sources, Ed25519PrivateKey.generate().public_key(), folder, cache)
    listed = image.with_suffix(".packages.txt").read_text().splitlines()
    for package in ("raspi-firmware", *profile.packages):
        show(f"deb {package} {stand_in.VERSION}" in listed, f"{package} came from the second, signed archive")
    on_boot = output_of("mdir", "-b", "-/", "-i", boot_drive(image), "::").replace("::/", "").split()
    show(set(profile.boot_files) <= set(on_boot), "the boot partition has a kernel and an initramfs for each Pi")
    config = output_of("mtype", "-i", boot_drive(image), "::config.txt").split()
    show(set(profile.config_txt) <= set(config), f"config.txt has {' '.join(profile.config_txt)}")
    compressed = compress(image)
    checked = output_of("env", f"--chdir={folder}", "sha256sum", "--check", f"{compressed.name}.sha256")
    show("OK" in checked, f"{compressed.name}, {compressed.stat().st_size // MIB} MiB, matches its checksum")
    remove_tree(folder)
