"""Preparing a flashed card on a laptop."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from smearbox.appliance.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.box_settings import RULES, BoxSettings
from smearbox.errors import SmearboxError


class ProvisionError(SmearboxError):
    """The card was left as it was."""


def planned_settings(card: Path, changes: Mapping[str, str]) -> BoxSettings:
    """What the card already says, with `changes`, and with a name and password of its own if it had none."""
    path = card / FILE_NAME
    if not path.is_file():
        raise ProvisionError(f"{card} has no {FILE_NAME}. Give the drive named SMEARBOX that a flashed card shows.")
    reading = read_settings(path)
    if reading.mistakes:
        raise ProvisionError("\n".join([f"Correct {path} first:", *reading.mistakes]))
    settings = replace(reading.settings, **{key: _checked(key, value) for key, value in changes.items()})
    if settings.clinic_wifi_name and not settings.clinic_wifi_password:
        raise ProvisionError("Give --clinic-wifi-password too. The box does not join an open network.")
    return settings.with_own_secrets()


def write_settings(card: Path, settings: BoxSettings) -> None:
    (card / FILE_NAME).write_bytes(format_settings(settings))


def _checked(key: str, value: str) -> str:
    try:
        return value and RULES[key](value)
    except ValueError as error:
        raise ProvisionError(f"--{key.replace('_', '-')}: {error}.") from None
