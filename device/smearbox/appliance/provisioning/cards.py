"""Preparing flashed cards on a laptop: one by its options, or a fleet from a sheet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from smearbox.appliance.provisioning.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.provisioning.box_settings import RULES, BoxSettings
from smearbox.appliance.provisioning.clinic_sheet import ClinicSheet
from smearbox.errors import SmearboxError
from smearbox.tables import plain_word

_WRITTEN_MARK = "card-written"


class ProvisionError(SmearboxError):
    """The card was left as it was."""


def checked_options(options: Mapping[str, str]) -> dict[str, str]:
    checked = {}
    for key, value in options.items():
        try:
            checked[key] = value and RULES[key](value)
        except ValueError as error:
            raise ProvisionError(f"--{key.replace('_', '-')}: {error}") from None
    return checked


def settings_on(card: Path) -> BoxSettings:
    path = card / FILE_NAME
    if not path.is_file():
        raise ProvisionError(f"{card} has no {FILE_NAME}. Give the drive named SMEARBOX that a flashed card shows.")
    parsed = read_settings(path)
    if parsed.mistakes:
        raise ProvisionError("\n".join([f"Correct {path} first:", *map(str, parsed.mistakes)]))
    return parsed.settings


def planned_settings(card: Path, changes: Mapping[str, str]) -> BoxSettings:
    """What the card already says, with `changes`, and with a name and password of its own if it had none."""
    settings = settings_on(card).changed(checked_options(changes))
    if settings.clinic_wifi_name and not settings.clinic_wifi_password:
        raise ProvisionError("Give --clinic-wifi-password too. The box does not join an open network.")
    return settings.with_own_secrets()


def write_settings(card: Path, settings: BoxSettings) -> None:
    (card / FILE_NAME).write_bytes(format_settings(settings))


class Fleet:
    """The boxes of a sheet, and a folder that keeps each one's settings file and whether its card was written.

    The folder lets the cards go through one reader in as many runs as it takes, with the same passwords and labels.
    """

    def __init__(self, sheet: ClinicSheet, folder: Path) -> None:
        self._sheet, self._folder = sheet, folder
        self._boxes = {box.name: self._with_password(box, self._kept(box).password) for box in sheet.boxes}

    @property
    def boxes(self) -> list[BoxSettings]:
        return list(self._boxes.values())

    def without_card(self) -> list[BoxSettings]:
        return [box for box in self.boxes if not (self._folder_of(box) / _WRITTEN_MARK).exists()]

    def assign(self, cards: Sequence[Path], wanted: str | None = None) -> dict[Path, BoxSettings]:
        """The box for each card: the `wanted` one, or the one that the card names, or the next that has no card."""
        present = {card: settings_on(card) for card in cards}
        rows: dict[Path, BoxSettings] = {}
        for card in sorted(present, key=lambda card: not present[card].name):
            row = self._row_for(card, wanted or present[card].name, taken={row.name for row in rows.values()})
            # A box that is in use keeps the password that its phones know.
            if plain_word(present[card].name) == plain_word(row.name) and present[card].password:
                self._boxes[row.name] = self._with_password(row, present[card].password)
            rows[card] = row
        return {card: self._boxes[rows[card].name] for card in present}

    def save(self) -> None:
        """Write each box's settings file, which only this user can read."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for box in self.boxes:
            self._folder_of(box).mkdir(mode=0o700, exist_ok=True)
            write_settings(self._folder_of(box), box)

    def write_card(self, card: Path, box: BoxSettings) -> None:
        write_settings(card, box)
        (self._folder_of(box) / _WRITTEN_MARK).touch()

    def _row_for(self, card: Path, name: str, *, taken: set[str]) -> BoxSettings:
        if not name:
            free = [box for box in self.without_card() if box.name not in taken]
            if not free:
                raise ProvisionError(f"Every box of the sheet has a card. Say with --box whose {card} is to be.")
            name = free[0].name
        rows = self._sheet.boxes_called(name)
        if len(rows) != 1:
            raise ProvisionError(
                f"The sheet has {len(rows) or 'no'} boxes called '{name}'. Say with --box whose {card} is to be."
            )
        if rows[0].name in taken:
            raise ProvisionError(f"Two of these cards are for '{rows[0].name}'.")
        return rows[0]

    def _folder_of(self, box: BoxSettings) -> Path:
        return self._folder / (re.sub(r"[\W_]+", "-", box.name).strip("-").lower() or "box")

    def _kept(self, box: BoxSettings) -> BoxSettings:
        return read_settings(self._folder_of(box) / FILE_NAME).settings

    @staticmethod
    def _with_password(row: BoxSettings, former: str) -> BoxSettings:
        return replace(row, password=row.password or former).with_own_secrets()
