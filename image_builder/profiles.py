"""What differs between the two images: where the kernel comes from, some packages, and config.txt."""

from dataclasses import dataclass

SUITE = "trixie"

# NumPy comes from the system in both profiles, because the system's picamera2 is compiled against it.
COMMON_PACKAGES = (
    *("systemd", "systemd-sysv", "udev", "kmod", "mount", "initramfs-tools", "busybox", "zstd", "tzdata"),
    *("e2fsprogs", "dosfstools", "fdisk", "raspi-firmware"),
    *("firmware-brcm80211", "wireless-regdb", "hostapd", "wpasupplicant", "dnsmasq-base", "iproute2", "iw", "rfkill"),
    *("python3", "python3-numpy", "libopenblas0-pthread"),
)
# As in Raspberry Pi OS: a Pi 4 whose board allows it runs at 1.8 GHz instead of 1.5.
_BOOST = "arm_boost=1"
# /dev/ttyAMA0 on pins 8 and 10, for a Sangaboard. A Pi 5 needs the first, and the others take it back from Bluetooth.
_HEADER_UART = ("dtparam=uart0=on", "dtoverlay=disable-bt")
_PI_3_AND_4_FIRMWARE = ("bootcode.bin", "start.elf", "fixup.dat", "start4.elf", "fixup4.dat")


@dataclass(frozen=True)
class Profile:
    name: str
    packages: tuple[str, ...]
    config_txt: tuple[str, ...]
    boot_files: tuple[str, ...]
    """What the packages must have put on the boot partition."""
    raspberry_pi_archive: bool = False
    backported_kernel: bool = False


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "rpi",
            packages=("linux-image-rpi-v8", "linux-image-rpi-2712", "python3-picamera2"),
            # The camera's buffers come from the CMA pool, which Raspberry Pi OS enlarges with its display driver.
            config_txt=(
                *(_BOOST, "arm_64bit=1", "auto_initramfs=1", "camera_auto_detect=1"),
                *(*_HEADER_UART, "dtoverlay=cma,cma-128"),
            ),
            boot_files=(
                *_PI_3_AND_4_FIRMWARE,
                *("kernel8.img", "initramfs8", "bcm2710-rpi-3-b.dtb", "bcm2711-rpi-4-b.dtb"),
                *("kernel_2712.img", "initramfs_2712", "bcm2712-rpi-5-b.dtb"),
                *("overlays/imx477.dtbo", "overlays/cma.dtbo", "overlays/disable-bt.dtbo"),
            ),
            raspberry_pi_archive=True,
        ),
        # Debian's raspi-firmware writes the lines that name the kernel. Only the backported kernel has gpio-sim,
        # which lets the boot test press the button of the very image that is flashed.
        Profile(
            "debian",
            packages=("linux-image-arm64",),
            config_txt=(_BOOST,),
            boot_files=(
                *_PI_3_AND_4_FIRMWARE,
                *("config.txt", "vmlinuz-*", "initrd.img-*", "bcm2837-rpi-3-b.dtb", "bcm2711-rpi-4-b.dtb"),
            ),
            backported_kernel=True,
        ),
    )
}
