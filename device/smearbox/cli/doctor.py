"""smearbox doctor"""

import os
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TextIO

import click

from smearbox.appliance.checks import OK, Level, nearest_folder, run_checks, support_text
from smearbox.appliance.host import Host, open_host
from smearbox.appliance.system import journal
from smearbox.hardware.camera import CameraError
from smearbox.hardware.cameras import open_camera
from smearbox.records.bundles import InstalledBundles
from smearbox.records.database import Database
from smearbox.records.faults import StorageError, StorageFault
from smearbox.station.models.detectors import Models
from smearbox.web.box import ADVICE

_BUTTONS_OPEN_S = 0.3


@click.command()
@click.option("--camera", default="auto", help="auto, pi, usb:N, or a folder or video.")
@click.option("--data-dir", type=click.Path(file_okay=False, path_type=Path), default="~/.local/share/smearbox")
@click.option("--appliance", is_flag=True, help="Check the box's own button, clock and card.")
@click.option("--support-file", type=click.File("w", encoding="utf-8"), help="Also write a file with no patient data.")
def doctor(camera: str, data_dir: Path, appliance: bool, support_file: TextIO | None) -> None:
    """Check each part, and say what to do about it. Exits with 1 after a fault.

    Stop the daemon first, since it holds the camera and the button. While it runs, its Box page shows the same.
    """
    data_dir, host = data_dir.expanduser(), open_host(appliance=appliance)
    health = {
        "camera": _camera_state(camera),
        "model": _model_state(data_dir),
        "storage": _storage_state(host, data_dir),
    }
    with ExitStack() as listening:
        buttons = [listening.enter_context(closing(button)) for button in host.buttons()]
        for button in buttons:
            button.start(lambda press: None)
        time.sleep(_BUTTONS_OPEN_S)
        checks = run_checks(
            health, advice=ADVICE, buttons=buttons, data_dir=data_dir, clock=host.clock, kernel_log=journal("--dmesg")
        )
    click.echo("\n".join(map(str, checks)))
    if support_file:
        support_file.write(support_text(checks, journal if appliance else lambda *selection: []))
    sys.exit(int(any(check.level is Level.BAD for check in checks)))


def _camera_state(spec: str) -> str:
    with closing(open_camera(spec)) as camera:
        try:
            camera.frame()
        except CameraError as error:
            return error.fault
    return OK


def _model_state(data_dir: Path) -> str:
    models = Models(InstalledBundles(data_dir))
    models.load_missing()
    return "damaged" if models.faults else OK


def _storage_state(host: Host, data_dir: Path) -> str:
    """Creates nothing: a folder that is not there yet is judged by the nearest one that is."""
    if host.storage_fault(data_dir):
        return StorageFault.VOLATILE
    if not os.access(nearest_folder(data_dir), os.W_OK):
        return StorageFault.READ_ONLY
    with closing(Database(data_dir)) as database:
        try:
            if database.path.exists():
                database.check()
        except StorageError as error:
            return error.fault
    return OK
