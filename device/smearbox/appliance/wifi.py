"""The radio: the box's own hotspot, or the clinic's Wi-Fi for as long as that is there."""

import hashlib
import os
import subprocess
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from smearbox.appliance.layout import WIFI_INTERFACE, BoxLayout
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.system import run

_CHANNELS = (1, 6, 11)  # Allowed in every country, and clear of one another.
_CLINIC_PATIENCE_S = 45.0
# After a power cut the box is up before the clinic's router is, so it has to look again.
_HOTSPOT_PATIENCE_S = 180.0
_POLL_S = 3.0


def configure(layout: BoxLayout, settings: BoxSettings) -> None:
    _write_private(layout.hotspot_configuration, hostapd_configuration(settings))
    layout.clinic_wifi_configuration.unlink(missing_ok=True)
    if settings.clinic_wifi_name:
        _write_private(layout.clinic_wifi_configuration, supplicant_configuration(settings))
    if settings.clinic_wifi_address:
        layout.clinic_network.parent.mkdir(parents=True, exist_ok=True)
        layout.clinic_network.write_text(f"[Network]\nDHCP=no\nAddress={settings.clinic_wifi_address}\n")


def hostapd_configuration(settings: BoxSettings) -> str:
    """Names and passwords go in as hexadecimal, so that nothing in them can be read as a directive."""
    country = f"country_code={settings.country}\nieee80211d=1\n" if settings.country else ""
    return (
        f"interface={WIFI_INTERFACE}\n{country}"
        f"hw_mode=g\nieee80211n=1\nwmm_enabled=1\nchannel={_CHANNELS[zlib.crc32(settings.name.encode()) % 3]}\n"
        f"ssid2={settings.name.encode().hex()}\nutf8_ssid=1\n"
        "auth_algs=1\nwpa=2\nwpa_key_mgmt=WPA-PSK\nrsn_pairwise=CCMP\nap_isolate=1\n"
        f"wpa_psk={_shared_key(settings.name, settings.password)}\n"
    )


def supplicant_configuration(settings: BoxSettings) -> str:
    country = f"country={settings.country}\n" if settings.country else ""
    return (
        f"{country}p2p_disabled=1\nnetwork={{\nssid={settings.clinic_wifi_name.encode().hex()}\nscan_ssid=1\n"
        f"key_mgmt=WPA-PSK\npsk={_shared_key(settings.clinic_wifi_name, settings.clinic_wifi_password)}\n}}\n"
    )


def _shared_key(name: str, password: str) -> str:
    """IEEE 802.11's mapping from a pass phrase to a key."""
    return hashlib.pbkdf2_hmac("sha1", password.encode(), name.encode(), 4096, 32).hex()


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def run_while_wanted(
    command: list[str], wanted: Callable[[], bool], *, patience_s: float, poll_s: float = _POLL_S
) -> None:
    """Run a program until it ends, or has not been wanted for `patience_s`."""
    with subprocess.Popen(command) as program:
        wanted_at_s = time.monotonic()
        while program.poll() is None and time.monotonic() - wanted_at_s < patience_s:
            time.sleep(poll_s)
            if wanted():
                wanted_at_s = time.monotonic()
        program.terminate()


def _joined() -> bool:
    # The link stays dormant until the password has been accepted.
    return Path(f"/sys/class/net/{WIFI_INTERFACE}/operstate").read_text().strip() == "up"


def _has_phones() -> bool:
    return bool(run("iw", "dev", WIFI_INTERFACE, "station", "dump").strip())


def main(layout: BoxLayout) -> None:
    hotspot = ["hostapd", str(layout.hotspot_configuration)]
    if not layout.clinic_wifi_configuration.exists():
        os.execvp(hotspot[0], hotspot)
    clinic = ["wpa_supplicant", "-i", WIFI_INTERFACE, "-c", str(layout.clinic_wifi_configuration)]
    while True:
        run_while_wanted(clinic, _joined, patience_s=_CLINIC_PATIENCE_S)
        run_while_wanted(hotspot, _has_phones, patience_s=_HOTSPOT_PATIENCE_S)


if __name__ == "__main__":
    main(BoxLayout())
