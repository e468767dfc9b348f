"""The base system: Debian's packages, installed under emulation. It is slow to make, so it is cached."""

import hashlib
import shlex
from collections.abc import Callable
from pathlib import Path

from image_builder.profiles import COMMON_PACKAGES, SUITE, Profile
from image_builder.tools import run

_MODULES = "*/modules/*/kernel"
_UNUSED_MODULES = (
    *("sound", "drivers/infiniband", "drivers/scsi/*", "drivers/iio", "drivers/net/ethernet", "drivers/net/wireless"),
    *(f"drivers/gpu/drm/{name}" for name in ("amd", "i915", "msm", "nouveau", "radeon", "xe")),
    *(f"drivers/media/{name}" for name in ("dvb-frontends", "pci", "tuners")),
    *(f"fs/{name}" for name in ("btrfs", "ceph", "gfs2", "nfs*", "ocfs2", "smb", "xfs")),
)
_USED_MODULES = (
    *("drivers/net/ethernet/broadcom/genet", "drivers/net/ethernet/cadence", "drivers/net/ethernet/microchip"),
    *("drivers/net/wireless/broadcom", "drivers/net/wireless/virtual"),
)
_DPKG_OPTIONS = (
    *(f"path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    "path-include=/usr/share/doc/*/copyright",
    *(f"path-exclude={_MODULES}/{folder}/*" for folder in _UNUSED_MODULES),
    *(f"path-include={_MODULES}/{folder}/*" for folder in _USED_MODULES),
)
_BACKPORTS_PIN = f"Package: linux-*\nPin: release n={SUITE}-backports\nPin-Priority: 500\n"


def base_system(profile: Profile, sources: list[str], cache: Path) -> Path:
    """The root folder of the profile's base system, built now unless it is in the cache."""
    options = mmdebstrap_options(profile)

    def build(root: Path) -> None:
        # An initramfs takes minutes under emulation, and the packages would make it twice. The last hook makes it once.
        run("env", "INITRD=No", "mmdebstrap", *options, SUITE, root, *sources)

    return cached(cache, f"base-{profile.name}", "\n".join([SUITE, *options, *sources]), build)


def mmdebstrap_options(profile: Profile) -> list[str]:
    files = {"etc/initramfs-tools/conf.d/smearbox": "MODULES=most\nCOMPRESS=zstd\nCOMPRESSLEVEL=3\nRESUME=none\n"}
    if profile.backported_kernel:
        files["etc/apt/preferences.d/kernel"] = _BACKPORTS_PIN
    return [
        "--architectures=arm64",
        "--variant=essential",
        f"--include={','.join(COMMON_PACKAGES + profile.packages)}",
        *(f"--dpkgopt={option}" for option in _DPKG_OPTIONS),
        '--setup-hook=mkdir -p "$1/boot/firmware"',
        *(f"--setup-hook={_write_in_root(path, text)}" for path, text in files.items()),
        '--customize-hook=chroot "$1" update-initramfs -c -k all',
    ]


def _write_in_root(path: str, text: str) -> str:
    return f'mkdir -p "$1/{Path(path).parent}" && printf %s {shlex.quote(text)} > "$1/{path}"'


def cached(cache: Path, name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` makes from `recipe`. One that an interrupted build left is never used."""
    folder = cache / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        remove_tree(partial)
        cache.mkdir(parents=True, exist_ok=True)
        build(partial)
        partial.rename(folder)
    return folder


def remove_tree(folder: Path) -> None:
    # An interrupted bootstrap can leave the machine's own /dev mounted inside.
    run("rm", "-rf", "--one-file-system", folder)
