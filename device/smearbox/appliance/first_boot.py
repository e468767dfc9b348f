"""Set-up, as root, at every boot. Each step does nothing once it is done, so a power cut in one loses nothing."""

import logging
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from smearbox.appliance import wifi
from smearbox.appliance.layout import DAEMON_USER, BoxLayout
from smearbox.appliance.motor_port import grant_motor_port
from smearbox.appliance.provisioning.boot_file import (
    FILE_NAME,
    ParsedSettings,
    for_notepad,
    format_settings,
    read_settings,
)
from smearbox.appliance.provisioning.box_settings import BoxSettings, checked_changes
from smearbox.appliance.releases import Releases
from smearbox.appliance.storage import grow_partition
from smearbox.appliance.system import Run, run
from smearbox.errors import SmearboxError
from smearbox.records.durable import sync_folder, write_durably

log = logging.getLogger(__name__)

PROBLEMS_FILE = "smearbox-problems.txt"
# Windows hides the first .txt, so people add another.
_MISNAMED_FILE = f"{FILE_NAME}.txt"


def set_up(layout: BoxLayout, run: Run = run) -> None:
    """Whatever fails, go on: the Wi-Fi and the page are how anyone learns of it."""
    if layout.data.is_mount():
        _attempt("grow the data partition", partial(grow_partition, layout.data, run))
        _attempt("make the records' folder", partial(_make_records_folder, layout))
        _attempt("undo an interrupted update", Releases(layout).undo_interrupted_trial)
    apply_settings(layout, run)


def apply_settings(layout: BoxLayout, run: Run) -> None:
    former = read_settings(layout.good_settings).settings
    reading = read_settings(layout.boot / FILE_NAME, former)
    settings = _completed(reading, former).changed(_asked_settings(layout)).with_own_secrets()
    if settings != former:
        _attempt("keep the settings", partial(_keep, layout, settings))
    _attempt("write to the boot partition", partial(_answer_on_boot_partition, layout, reading, settings, run))
    if layout.asked_settings.exists() and read_settings(layout.boot / FILE_NAME) == ParsedSettings(settings):
        _attempt("forget the settings that were asked for", partial(_forget, layout.asked_settings))
    layout.this_boot.mkdir(parents=True, exist_ok=True)
    wifi.configure(layout, settings)
    layout.public_settings.write_bytes(format_settings(settings.without_secrets()))
    if settings.motors:
        _attempt("hand over the motors' port", partial(grant_motor_port, layout, settings.motors, run))


def _completed(reading: ParsedSettings, former: BoxSettings) -> BoxSettings:
    """An emptied password asks for a new one. While the file has mistakes, though, nothing can be written into it."""
    settings = reading.settings
    if reading.mistakes:
        settings = replace(settings, name=settings.name or former.name, password=settings.password or former.password)
    return settings


def _asked_settings(layout: BoxLayout) -> dict[str, str]:
    try:
        return checked_changes(layout.asked_settings.read_bytes())
    except (OSError, ValueError):
        return {}


def _keep(layout: BoxLayout, settings: BoxSettings) -> None:
    layout.good_settings.parent.mkdir(mode=0o700, exist_ok=True)
    write_durably(layout.good_settings, format_settings(settings))


def _forget(path: Path) -> None:
    path.unlink()
    sync_folder(path.parent)


def _answer_on_boot_partition(layout: BoxLayout, reading: ParsedSettings, settings: BoxSettings, run: Run) -> None:
    """Leave the password in force where a laptop can read it. Most boots change nothing, and write nothing."""
    mistakes = list(map(str, reading.mistakes))
    if (layout.boot / _MISNAMED_FILE).exists():
        mistakes.append(f"{_MISNAMED_FILE} is not read. Put its settings into {FILE_NAME}, and delete it.")
    wanted = {PROBLEMS_FILE: _explanation(mistakes, settings) if mistakes else None}
    if not reading.mistakes and read_settings(layout.boot / FILE_NAME).settings != settings:
        wanted[FILE_NAME] = format_settings(settings)
    changes = {
        layout.boot / name: content for name, content in wanted.items() if _content(layout.boot / name) != content
    }
    if not changes:
        return
    run("mount", "-o", "remount,rw", str(layout.boot))
    try:
        for path, content in changes.items():
            if content is None:
                path.unlink()
            else:
                write_durably(path, content)
    finally:
        run("mount", "-o", "remount,ro", str(layout.boot))


def _explanation(mistakes: list[str], settings: BoxSettings) -> bytes:
    return for_notepad(
        f"The box could not use all of {FILE_NAME}:\n\n"
        + "".join(f"  {mistake}\n" for mistake in mistakes)
        + "\nIn their place it kept the settings that it had. Its own Wi-Fi is now:\n\n"
        f"  name: {settings.name}\n  password: {settings.password}\n\n"
        f"Correct {FILE_NAME} and start the box again. It then deletes this file.\n"
    )


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _make_records_folder(layout: BoxLayout) -> None:
    layout.records.mkdir(mode=0o700, exist_ok=True)
    shutil.chown(layout.records, DAEMON_USER, DAEMON_USER)
    os.sync()


def _attempt(what: str, step: Callable[[], object]) -> None:
    try:
        step()
    except (OSError, SmearboxError) as error:
        log.error("Could not %s: %s", what, error)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    set_up(BoxLayout())
