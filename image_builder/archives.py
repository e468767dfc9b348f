"""Where packages come from. Debian's mirrors are those that the building machine uses."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from image_builder.profiles import SUITE, Profile
from image_builder.tools import BuildError, output_of

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


@dataclass(frozen=True)
class Archive:
    url: str
    keyring: Path

    def source(self, suite: str, components: str = "main") -> str:
        return f"deb [signed-by={self.keyring}] {self.url} {suite} {components}"


@dataclass(frozen=True)
class Archives:
    debian: Archive
    security: Archive
    raspberry_pi: Archive | None

    def sources(self, profile: Profile) -> list[str]:
        components = "main non-free-firmware"
        sources = [self.debian.source(SUITE, components), self.security.source(f"{SUITE}-security", components)]
        if profile.backported_kernel:
            sources.append(self.debian.source(f"{SUITE}-backports"))
        if profile.raspberry_pi_archive:
            if not self.raspberry_pi:
                raise BuildError(
                    f"The {profile.name} profile needs Raspberry Pi's package archive, which is not set up here. "
                    "Set RPI_ARCHIVE and RPI_KEYRING as docs/box.md shows, or build PROFILE=debian for USB cameras."
                )
            sources.append(self.raspberry_pi.source(SUITE))
        return sources


def find_archives(*, debian_url: str | None, rpi_url: str | None = None, rpi_keyring: Path | None = None) -> Archives:
    """Whatever is not given is looked up in this machine's own apt configuration."""
    debian_url = debian_url or _configured("Label: Debian")
    if not debian_url or not DEBIAN_KEYRING.exists():
        raise BuildError("This machine does not use Debian. Install debian-archive-keyring, and set DEBIAN_MIRROR.")
    security_url = _configured("Label: Debian-Security") or f"{debian_url.rstrip('/')}-security"
    rpi_url = rpi_url or _configured("Origin: Raspberry Pi Foundation")
    rpi_keyring = rpi_keyring or next(DEBIAN_KEYRING.parent.glob("raspberrypi-archive-keyring.*"), None)
    return Archives(
        Archive(debian_url, DEBIAN_KEYRING),
        Archive(security_url, DEBIAN_KEYRING),
        Archive(rpi_url, rpi_keyring.resolve()) if rpi_url and rpi_keyring else None,
    )


def _configured(field: str) -> str | None:
    if not shutil.which("apt-get"):
        return None
    return next(iter(output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", field).split()), None)
