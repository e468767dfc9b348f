"""A running box takes its clinic's name, DHIS2 identifiers and control slides from its card, or from a file."""

import logging
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smearbox.appliance.provisioning.boot_file import FILE_NAME, decode_settings, format_settings, read_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings, shortened_name
from smearbox.appliance.provisioning.clinic_sheet import ClinicSheet, SheetError, read_clinic_sheet
from smearbox.errors import SmearboxError, TranslatableError
from smearbox.records.audit import Event, add_event
from smearbox.records.controls import set_control_slide
from smearbox.records.database import Database
from smearbox.records.dhis2 import save_dhis2
from smearbox.records.dhis2_metadata import stored_data_set
from smearbox.records.durable import write_durably
from smearbox.records.identity import set_clinic_name
from smearbox.tables import TableError
from smearbox.translations import N_

log = logging.getLogger(__name__)


def settings_in_file(content: bytes, file_name: str, *, wanted: str, own_names: Sequence[str]) -> BoxSettings:
    """What a smearbox.txt says, or a sheet of clinics in the `wanted` row, the box's own row or its only row."""
    parsed = decode_settings(content, BoxSettings())
    if parsed.settings == BoxSettings() and parsed.mistakes:
        try:
            return _row_of(read_clinic_sheet(content, controls=None), wanted, own_names)
        except TableError:
            if not file_name.lower().endswith(".txt"):
                raise
    if parsed.mistakes:
        raise SheetError(parsed.mistakes[:5])
    if parsed.settings == BoxSettings():
        raise TranslatableError(N_("This file holds no settings."))
    return parsed.settings


def _row_of(sheet: ClinicSheet, wanted: str, own_names: Sequence[str]) -> BoxSettings:
    own_rows = (sheet.boxes_called(name) for name in own_names if name)
    rows = sheet.boxes_called(wanted) if wanted else next(filter(None, own_rows), sheet.boxes)
    if len(rows) != 1:
        raise TranslatableError(N_("Which row of the sheet is this box? Type its name, or its clinic's."))
    box = rows[0]
    # A name that was only made up from the clinic's would shut the phones out, and no label would have it.
    return replace(box, name="") if box.name == shortened_name(box.clinic) and not box.password else box


def save_clinic_settings(connection: sqlite3.Connection, settings: BoxSettings) -> None:
    """Store those that are given. Control slides are added to the ones that the box has."""
    if settings.clinic:
        set_clinic_name(connection, settings.clinic)
    if settings.dhis2:
        values, data_set = dict(settings.dhis2), stored_data_set(connection)
        save_dhis2(connection, data_set.fitted(values) if data_set else values)
    for slide in settings.control_slides:
        set_control_slide(connection, slide)


def adopt_card_settings(card: BoxSettings, database: Database, data_dir: Path) -> None:
    """Store what is new on the card since the last start, so that no start undoes a change on a page, or a restore."""
    adopted_file = data_dir / "card-settings.txt"
    adopted = read_settings(adopted_file).settings
    new = BoxSettings(
        clinic="" if card.clinic == adopted.clinic else card.clinic,
        dhis2=() if card.dhis2 == adopted.dhis2 else card.dhis2,
        control_slides=tuple(slide for slide in card.control_slides if slide not in adopted.control_slides),
    )
    if new == BoxSettings():
        return
    try:
        with database.write() as connection:
            save_clinic_settings(connection, new)
            add_event(connection, Event(None, FILE_NAME, N_("Settings taken from a file")))
        write_durably(adopted_file, format_settings(card.without_secrets()))
    except (SmearboxError, OSError) as error:
        log.error("The clinic's settings on the card will be tried again at the next start: %s", error)
