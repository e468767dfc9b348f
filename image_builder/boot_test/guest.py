"""One copy of the image, running under QEMU with no way out but one loopback port.

The card is as it would be flashed. What a test needs besides comes in through the kernel's command line: a root
shell on the serial port, two virtual radios, and a disk of real fields in place of the camera.
"""

import base64
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import TypeVar

from image_builder.claims import CheckError
from image_builder.disk import MIB, boot_drive
from image_builder.tools import run

CARD_BYTES = 4096 * MIB
PATIENCE_S = 1800.0

_Found = TypeVar("_Found")
_TEST_OPTIONS = (
    *("console=hvc0", "quiet", "systemd.debug_shell=ttyAMA0", "systemd.mount-extra=LABEL=fields:/mnt:ext4:ro"),
    "modules_load=mac80211_hwsim",
    # These only make emulation faster.
    *("mitigations=off", "cryptomgr.notests", "nokaslr", "norandmaps"),
)


def wait_for(what: str, look: Callable[[], _Found | None], timeout_s: float = PATIENCE_S) -> _Found:
    deadline_s = time.monotonic() + timeout_s
    while (began_s := time.monotonic()) < deadline_s:
        if found := look():
            return found
        # Looking takes the guest's one processor from the work that is waited for.
        time.sleep(min(1 + 3 * (time.monotonic() - began_s), 8))
    raise CheckError(f"Waited {timeout_s:.0f} s in vain for {what}.")


def source_drop_in(arguments: str) -> str:
    return f'[Service]\nEnvironment="SOURCE={arguments}"\n'


class Guest:
    def __init__(self, image: Path, folder: Path, *, fields_disk: Path) -> None:
        folder.mkdir(parents=True)
        self.card = folder / "card.img"
        self.port = _free_port()
        self._folder = folder
        self._qemu: subprocess.Popen[bytes] | None = None
        self._shell: socket.socket | None = None
        run("cp", "--sparse=always", image, self.card)
        run("truncate", f"--size={CARD_BYTES}", self.card)
        (folder / "fields.img").symlink_to(fields_disk)
        run("mcopy", "-i", boot_drive(self.card), "::vmlinuz-*", folder / "kernel")
        run("mcopy", "-i", boot_drive(self.card), "::initrd.img-*", folder / "initrd")

    def boot_file(self, name: str) -> bytes:
        """A file of the boot partition, as a laptop would read it."""
        run("mcopy", "-n", "-i", boot_drive(self.card), f"::{name}", self._folder / name)
        return (self._folder / name).read_bytes()

    def put_boot_file(self, name: str, content: bytes) -> None:
        (self._folder / name).write_bytes(content)
        run("mcopy", "-o", "-i", boot_drive(self.card), self._folder / name, "::")

    @property
    def running(self) -> bool:
        return self._qemu is not None and self._qemu.poll() is None

    def power_on(self, source: str) -> None:
        """`source` takes the place of the daemon's `--camera auto`."""
        drop_in = base64.b64encode(source_drop_in(source).encode()).decode()
        credential = f"systemd.set_credential_binary=systemd.unit-dropin.smearbox.service:{drop_in}"
        options = {
            "-machine": ["virt"],
            "-cpu": ["cortex-a72"],
            "-m": ["1024"],
            # The guest's clock follows its instructions, 2 ns each, so its time-outs hold on a busy machine too.
            "-icount": ["shift=1"],
            "-kernel": ["kernel"],
            "-initrd": ["initrd"],
            "-append": [" ".join([self.boot_file("cmdline.txt").decode().strip(), *_TEST_OPTIONS, credential])],
            "-drive": ["file=card.img,format=raw,if=virtio", "file=fields.img,format=raw,if=virtio,readonly=on"],
            "-netdev": [f"user,id=cable,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self.port}-:80"],
            "-chardev": ["file,id=console,path=console.log,append=on"],
            "-device": [
                *("virtio-net-pci,netdev=cable,romfile=", "virtio-rng-pci", "qemu-xhci"),
                *("virtio-serial-pci", "virtconsole,chardev=console"),
            ],
            "-serial": ["unix:shell,server=on,wait=off"],
            "-monitor": ["unix:monitor,server=on,wait=off"],
            "-rtc": ["base=2001-01-01"],  # A Pi has no clock battery.
            "-display": ["none"],
        }
        arguments = [word for option, values in options.items() for value in values for word in (option, value)]
        self._qemu = subprocess.Popen(["qemu-system-aarch64", "-nodefaults", *arguments], cwd=self._folder)

    def cut_power(self) -> None:
        """Whatever the guest had not written to its card is gone."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
        if self._shell:
            self._shell.close()
        self._qemu = self._shell = None

    def monitor(self, command: str) -> None:
        with self._connect("monitor") as monitor:
            _read_until(monitor, rb"\(qemu\) ")
            monitor.sendall(f"{command}\n".encode())
            _read_until(monitor, rb"\(qemu\) ")

    def shell(self, script: str) -> str:
        """Run a script as root, and return its output. Its first failing command is an error."""
        self._shell = self._shell or self._open_shell()
        mark, encoded = secrets.token_hex(4), base64.encodebytes(script.encode()).decode()
        self._shell.sendall(
            f'echo "{mark}"-; sh -ec "$(base64 -d <<END\n{encoded}END\n)" </dev/null 2>&1 | cat;'
            f' echo "{mark}"=${{PIPESTATUS[0]}}=\n'.encode()
        )
        done = _read_until(self._shell, rf"(?s){mark}-\r\n(.*){mark}=(\d+)=".encode())
        output = done[1].decode(errors="replace").replace("\r", "").strip()
        if int(done[2]):
            raise CheckError(f"This failed in the guest:\n{script}\n{output}")
        return output

    def _open_shell(self) -> socket.socket:
        """The guest must have booted."""
        line = self._connect("shell")
        line.sendall(b"\nstty -echo; PS1= PS2= exec bash --noediting --norc\n")
        return line

    def _connect(self, name: str) -> socket.socket:
        if not self.running:
            raise CheckError(f"QEMU has stopped. See {self._folder / 'console.log'}.")
        line = socket.socket(socket.AF_UNIX)
        line.settimeout(PATIENCE_S)
        with chdir(self._folder):  # A socket's whole path may be too long for the kernel.
            line.connect(name)
        return line


def _read_until(line: socket.socket, pattern: bytes) -> re.Match[bytes]:
    received = b""
    while not (match := re.search(pattern, received)):
        try:
            more = line.recv(65536)
        except OSError as error:
            raise CheckError(f"QEMU did not answer: {error}") from error
        if not more:
            raise CheckError("QEMU closed its connection.")
        received += more
    return match


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
