"""The boot partition's files."""

from pathlib import Path

from image_builder.libraries import PROJECT
from image_builder.profiles import Profile
from image_builder.tools import BuildError
from smearbox.appliance.provisioning.boot_file import FILE_NAME, for_notepad, format_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings

LICENCES_FILE = "licences.txt"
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


def write_licences(boot: Path, packages: str) -> None:
    """On the one partition that every laptop can read."""
    notice, licence = ((PROJECT / name).read_text() for name in ("NOTICE", "LICENSE"))
    (boot / LICENCES_FILE).write_bytes(for_notepad(f"{notice}\nOn this card\n------------\n\n{packages}\n{licence}"))
