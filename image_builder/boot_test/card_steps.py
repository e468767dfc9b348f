"""What a flashed card makes of itself."""

import hashlib
import re

from image_builder.boot import LICENCES_FILE
from image_builder.boot_test import radio
from image_builder.boot_test.guest import CARD_BYTES, Guest, wait_for
from image_builder.boot_test.phone import ScriptedPhone
from image_builder.boot_test.rig import HEALTHY, BootRig
from image_builder.claims import show
from image_builder.disk import MIB, partitions
from smearbox.appliance.first_boot import PROBLEMS_FILE
from smearbox.appliance.layout import HOTSPOT_ADDRESS
from smearbox.appliance.provisioning.boot_file import FILE_NAME, parse_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings

# The page, the hotspot's DNS and DHCP, and the DHCP client of the emulator's network cable.
_PORTS = {"tcp/80", "tcp/53", "udp/53", "udp/67", "udp/68"}
_CLINIC = BoxSettings(
    clinic_wifi_name="Santé", clinic_wifi_password="clinic #1 key", clinic_wifi_address="192.168.7.50"
)
_EDITED_IN_NOTEPAD = (
    f"country = Ugand\r\nclinic wifi name = {_CLINIC.clinic_wifi_name}\r\n"
    f"clinic wifi password = {_CLINIC.clinic_wifi_password}\r\nclinic wifi address = {_CLINIC.clinic_wifi_address}\r\n"
    "Motors = Sangaboard: ttyACM0\r\n"
).encode("utf-16")


def first_boot(rig: BootRig) -> None:
    shell = rig.guest.shell
    flashed, grown = partitions(rig.image)[-1], partitions(rig.guest.card)[-1]
    usable = int(shell("df --block-size=1 --output=size /data | tail -1"))
    show(
        grown.start + grown.size == CARD_BYTES and usable > 0.95 * grown.size,
        f"the data partition grew from {flashed.size // MIB} MiB to the end of the card: {usable // MIB} MiB usable",
    )
    own = _settings(rig.guest)
    show(own.name and own.password, f"the box wrote its own name, {own.name}, and password into {FILE_NAME}")
    modes = shell("for at in / /boot/firmware; do findmnt -no OPTIONS $at | cut -d, -f1; done").split()
    show(modes == ["ro", "ro"], "root and boot are read-only")
    show(shell("findmnt -no FSTYPE /var/log; ls /run/log/journal/*").startswith("tmpfs"), "logs are in RAM")
    state = shell("systemctl is-system-running --wait || systemctl --failed --no-legend")
    show(state == "running", f"no unit failed: systemd says '{state}'")
    logins = shell("cut -d: -f2 /etc/shadow | grep -v '^[!*]' || true; command -v sshd dropbear login || true")
    show(not logins, "no account has a password, and there is no SSH server and no login program")
    sockets = {f"{line.split()[0]}/{line.split()[4].rpartition(':')[2]}" for line in shell("ss -Hltun").splitlines()}
    show(sockets == _PORTS, f"exactly {' '.join(sorted(_PORTS))} listen: {' '.join(sorted(sockets))}")
    show(not shell("systemd-analyze verify --man=no /etc/systemd/system/smearbox*"), "systemd-analyze verify is clean")
    exposure = re.findall(r": (\d+\.\d) ", shell("systemd-analyze security smearbox | tail -1"))[0]
    show(float(exposure) <= 3.0, f"systemd-analyze security gives the daemon {exposure}")
    process = f"/proc/{rig.daemon_process()}"
    show(
        "/openblas-pthread/" in shell(f"grep blas {process}/maps")
        and "OPENBLAS_NUM_THREADS=1" in shell(f"xargs -0 < {process}/environ").split(),
        "the daemon's NumPy has OpenBLAS, on one thread",
    )
    licences = rig.guest.boot_file(LICENCES_FILE).decode("utf-8-sig")
    texts = shell("ls /usr/share/common-licenses").split()
    show("deb busybox " in licences and "LGPL-3" in texts, f"{LICENCES_FILE} lists the packages, whose terms are there")


def hotspot(rig: BootRig) -> None:
    guest, own = rig.guest, _settings(rig.guest)
    lease = radio.join(guest, own.name, own.password)
    show(lease.startswith("10.42.0."), f"a second radio joined {own.name} with WPA2, and got the lease {lease}")
    show(radio.fetch(guest, HOTSPOT_ADDRESS, "/sign-in") == 200, f"it loaded the page at {HOTSPOT_ADDRESS}")
    for host, path, status in (
        ("connectivitycheck.gstatic.com", "/generate_204", 204),
        ("captive.apple.com", "/hotspot-detect.html", 200),
        ("captive.apple.com", "/sign-in", 400),
    ):
        address = radio.resolve(guest, host)
        show(address == HOTSPOT_ADDRESS, f"the box's DNS gives its own address for {host}: {address}")
        found = radio.fetch(guest, HOTSPOT_ADDRESS, path, host=host)
        show(found == status, f"it answers {path} there with {found}")
    other = radio.resolve(guest, "clinic.example")
    show(other == radio.NO_SUCH_NAME, f"any other name does not exist: {other}")


def second_copy(rig: BootRig) -> None:
    """Boot a second card, which has a mistake in its settings, the clinic's Wi-Fi to join, and then loses its disk."""
    first = _secrets(rig.guest, _settings(rig.guest).password)
    show(rig.phone.send("POST", "/box/shut-down").status == 200, "the page asked the first box to shut down")
    wait_for("the box to switch itself off", lambda: not rig.guest.running)
    show(not rig.guest.running, "it switched itself off")
    guest = Guest(rig.image, rig.folder / "second", fields_disk=rig.fields_disk)
    guest.put_boot_file(FILE_NAME, _EDITED_IN_NOTEPAD)
    phone = ScriptedPhone(guest.port)
    try:
        guest.power_on(rig.source(0))
        wait_for("a healthy daemon", lambda: phone.health() == HEALTHY)
        problems = guest.boot_file(PROBLEMS_FILE).decode("utf-8-sig")
        show("Line 1: country: 'Ugand'" in problems, f"a mistake in a UTF-16 {FILE_NAME} is explained beside it")
        command = guest.shell("xargs -0 < /proc/$(systemctl show -P MainPID smearbox)/cmdline")
        show(command.endswith("--motors sangaboard:/dev/ttyACM0"), "it serves, though the board that it names is away")
        second = _secrets(guest, re.findall(r"password: (\S+)", problems)[0])
        for name in first:
            show(first[name] != second[name], f"the second copy has another {name}: {first[name]}, {second[name]}")
        _joins_the_clinic(guest)
        guest.shell("mount -t tmpfs -o uid=smearbox tmpfs /data/records; systemctl restart smearbox")
        storage = wait_for("the daemon", phone.health)["storage"]
        made = guest.shell("find /data/records -name '*.sqlite'")
        show(storage == "volatile" and not made, f"with its folder in RAM, the daemon records nothing: '{storage}'")
    finally:
        guest.cut_power()


def _joins_the_clinic(guest: Guest) -> None:
    radio.offer_network(guest, _CLINIC.clinic_wifi_name, _CLINIC.clinic_wifi_password, address="192.168.7.1/24")
    status = wait_for(
        "the page on the clinic's Wi-Fi", lambda: radio.fetch(guest, _CLINIC.clinic_wifi_address, "/healthz")
    )
    show(status == 200, f"it joined the clinic's Wi-Fi, and serves the page at {_CLINIC.clinic_wifi_address}")
    answer = radio.resolve(guest, "captive.apple.com", _CLINIC.clinic_wifi_address)
    show(answer == radio.NO_ANSWER, f"its DNS is silent there: {answer}")
    radio.withdraw_network(guest)
    addresses = wait_for("the hotspot", lambda: guest.shell(f"ip -br address show wlan0 to {HOTSPOT_ADDRESS}"))
    show(HOTSPOT_ADDRESS in addresses, "when that went away, it offered its own hotspot")


def _settings(guest: Guest) -> BoxSettings:
    return parse_settings(guest.boot_file(FILE_NAME).decode("utf-8-sig"), BoxSettings()).settings


def _secrets(guest: Guest, password: str) -> dict[str, str]:
    """Digests of the box's secrets, which can be printed."""
    secrets = {
        "Wi-Fi password": password,
        "cookie key": guest.shell("base64 /data/records/cookie-secret"),
        "machine id": guest.shell("cat /etc/machine-id"),
    }
    return {name: hashlib.sha256(secret.encode()).hexdigest()[:8] for name, secret in secrets.items()}
