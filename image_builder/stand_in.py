"""A local stand-in for Raspberry Pi's package archive, to run the rpi profile's code where that is out of reach.

Its packages have the real ones' names, and fill the boot partition by the same kind of hooks. They hold no kernel, no
firmware and no camera library, so an image made from them starts nothing.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import formatdate
from pathlib import Path
from tempfile import TemporaryDirectory

from image_builder.archives import Archive
from image_builder.base import cached
from image_builder.profiles import SUITE
from image_builder.tools import output_of

VERSION = "9:0stand-in"  # Like the real firmware package, it outranks Debian's of the same name.

_INDEX = "main/binary-arm64/Packages"
_FIRMWARE = ("bootcode.bin", "start.elf", "fixup.dat", "start4.elf", "fixup4.dat")
_NAME_BY_FLAVOUR = '#!/bin/sh -e\ncase "$1" in *-v8) suffix=8 ;; *-2712) suffix=_2712 ;; esac\n'
_KERNEL_HOOK = 'cp "$2" "/boot/firmware/kernel$suffix.img"\ncp -r "/usr/lib/linux-image-$1/." /boot/firmware\n'
_INITRAMFS_HOOK = 'cp "$2" "/boot/firmware/initramfs$suffix"\n'


@dataclass(frozen=True)
class _Package:
    name: str
    depends: str
    files: Mapping[str, str] = field(default_factory=dict)
    after_install: str = ""


def _kernel(flavour: str, *boards: str) -> _Package:
    release = f"6.0.0+rpt-rpi-{flavour}"
    overlays = ("imx477", "cma", "disable-bt")
    trees = (*(f"{board}.dtb" for board in boards), *(f"overlays/{name}.dtbo" for name in overlays))
    files = {f"usr/lib/linux-image-{release}/{tree}": "stand-in" for tree in trees}
    files |= {f"usr/lib/modules/{release}/modules.{name}": "" for name in ("order", "builtin", "builtin.modinfo")}
    files |= {f"boot/vmlinuz-{release}": "stand-in", f"boot/config-{release}": "CONFIG_RD_ZSTD=y\n"}
    hooks = f"depmod {release}\nrun-parts -a {release} -a /boot/vmlinuz-{release} /etc/kernel/postinst.d"
    return _Package(f"linux-image-rpi-{flavour}", "raspi-firmware, initramfs-tools, kmod", files, hooks)


_PACKAGES = (
    _Package(
        "raspi-firmware",
        "dosfstools",
        {f"usr/lib/raspi-firmware/{name}": "stand-in" for name in _FIRMWARE}
        | {
            "etc/kernel/postinst.d/z50-raspi-firmware": _NAME_BY_FLAVOUR + _KERNEL_HOOK,
            "etc/initramfs/post-update.d/z50-raspi-firmware": _NAME_BY_FLAVOUR + _INITRAMFS_HOOK,
        },
        "cp /usr/lib/raspi-firmware/* /boot/firmware",
    ),
    _kernel("v8", "bcm2710-rpi-3-b", "bcm2711-rpi-4-b"),
    _kernel("2712", "bcm2712-rpi-5-b"),
    _Package("python3-picamera2", "python3-numpy"),
)


def stand_in_archive(cache: Path) -> Archive:
    folder = cached(cache, "stand-in", repr(_PACKAGES), _build_archive)
    return Archive(f"copy://{folder}", folder / "keyring.gpg")


def _build_archive(folder: Path) -> None:
    suite = folder / "dists" / SUITE
    (suite / _INDEX).parent.mkdir(parents=True)
    index = "\n".join(_build_package(package, folder) for package in _PACKAGES).encode()
    (suite / _INDEX).write_bytes(index)
    (suite / "Release").write_text(
        f"Codename: {SUITE}\nDate: {formatdate(usegmt=True)}\nArchitectures: arm64\nComponents: main\n"
        f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} {_INDEX}\n"
    )
    with TemporaryDirectory() as home:
        gpg = ("gpg", "--batch", "--quiet", "--homedir", home, "--passphrase=")
        output_of(*gpg, "--quick-generate-key", "stand-in", "ed25519", "sign", "never")
        output_of(*gpg, "--output", suite / "InRelease", "--clearsign", suite / "Release")
        output_of(*gpg, "--output", folder / "keyring.gpg", "--export")


def _build_package(package: _Package, folder: Path) -> str:
    """Returns its entry in the index."""
    control = (
        f"Package: {package.name}\nVersion: {VERSION}\nArchitecture: arm64\nDepends: {package.depends}\n"
        "Maintainer: smearbox\nDescription: an empty stand-in\n"
    )
    files = {**package.files, "DEBIAN/control": control, "DEBIAN/postinst": f"#!/bin/sh -e\n{package.after_install}\n"}
    deb = folder / f"{package.name}.deb"
    with TemporaryDirectory() as scratch:
        tree = Path(scratch) / package.name
        for name, text in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text)
            (tree / name).chmod(0o755 if text.startswith("#!") else 0o644)
        output_of("dpkg-deb", "--root-owner-group", "--build", tree, deb)
    content = deb.read_bytes()
    return f"{control}Filename: {deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
