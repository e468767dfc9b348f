"""Where things are on the box. The unit files in systemd/ name the same places."""

from dataclasses import dataclass
from pathlib import Path

HOTSPOT_ADDRESS = "10.42.0.1"
WIFI_INTERFACE = "wlan0"
DAEMON_USER = "smearbox"
DAEMON_UNIT = "smearbox.service"


@dataclass(frozen=True)
class BoxLayout:
    root: Path = Path("/")

    @property
    def boot(self) -> Path:
        """The partition that a laptop sees. Only root can read it, since it holds the Wi-Fi password."""
        return self.root / "boot/firmware"

    @property
    def image(self) -> Path:
        """The read-only folder with the flashed application, its libraries, and the key that signs updates."""
        return self.root / "opt/smearbox"

    @property
    def update_key(self) -> Path:
        return self.image / "update-key.pub"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def records(self) -> Path:
        """The only place on the card that the daemon can write to."""
        return self.data / "records"

    @property
    def updates(self) -> Path:
        return self.data / "updates"

    @property
    def good_settings(self) -> Path:
        """The settings in force, which stand in for any line of the boot file that has a mistake."""
        return self.data / "private/settings.txt"

    @property
    def asked_settings(self) -> Path:
        """The settings that were given on the page, until a start has written them into the boot file."""
        return self.data / "private/asked.json"

    @property
    def this_boot(self) -> Path:
        """The folder in RAM with what set-up wrote for the other units."""
        return self.root / "run/smearbox-box"

    @property
    def public_settings(self) -> Path:
        return self.this_boot / "settings.txt"

    @property
    def hotspot_configuration(self) -> Path:
        return self.this_boot / "hostapd.conf"

    @property
    def clinic_wifi_configuration(self) -> Path:
        return self.this_boot / "wpa_supplicant.conf"

    @property
    def clinic_network(self) -> Path:
        return self.root / "run/systemd/network/10-clinic-wifi.network.d/address.conf"

    @property
    def motors_option(self) -> Path:
        return self.this_boot / "motors.env"

    @property
    def motors_rule(self) -> Path:
        return self.root / "run/udev/rules.d/71-smearbox-motors.rules"

    @property
    def clock_mark(self) -> Path:
        """The mark that the clock was set, in RAM: it outlasts a restart of the daemon and not a power cut."""
        return self.root / "run/smearbox/clock.json"

    @property
    def helper_socket(self) -> Path:
        return self.root / "run/smearbox-helper.socket"
