"""The boot partition's files."""

from pathlib import Path

from image_builder.profiles import Profile
from image_builder.tools import BuildError
from smearbox.appliance.provisioning.boot_file import FILE_NAME, format_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings

ROOT_LABEL = "smearbox-root"
# A label finds the root on an SD card and on an emulator's disk alike. net.ifnames=0 keeps the name wlan0.
COMMAND_LINE = f"root=LABEL={ROOT_LABEL} rootfstype=ext4 ro rootwait fsck.repair=yes net.ifnames=0 panic=10"


def write_boot_files(boot: Path, profile: Profile) -> None:
    """Add to what the firmware and kernel packages put there."""
    missing = [pattern for pattern in profile.boot_files if not any(boot.glob(pattern))]
    if missing:
        raise BuildError(f"The packages left the boot partition without {', '.join(missing)}. A Pi would not start.")
    with (boot / "config.txt").open("a") as config:
        config.write("".join(f"{line}\n" for line in ("", "[all]", *profile.config_txt)))
    (boot / "cmdline.txt").write_text(f"console=tty1 {COMMAND_LINE}\n")
    (boot / FILE_NAME).write_bytes(format_settings(BoxSettings()))
