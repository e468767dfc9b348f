"""Take the box's settings from a file: its smearbox.txt, or the district's sheet of clinics."""

import json
from dataclasses import dataclass

from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.host import Box
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.provisioning.clinic_settings import save_clinic_settings, settings_in_file
from smearbox.records.identity import clinic_name
from smearbox.station.transactions import Transactions
from smearbox.translations import N_


@dataclass(frozen=True)
class TakenSettings:
    """The clinic's settings are saved. `failure` is why the box's own, such as its Wi-Fi, will not change."""

    settings: BoxSettings
    failure: HelperError | None = None


def take_settings_file(
    transactions: Transactions, box: Box | None, content: bytes, file_name: str, *, wanted: str, by: str
) -> TakenSettings:
    """`wanted` names a row of a sheet. A file with mistakes raises, and changes nothing."""
    with transactions.read() as connection:
        own_names = (box.settings.name if box else "", clinic_name(connection))
    settings = settings_in_file(content, file_name, wanted=wanted, own_names=own_names)
    with transactions.transaction() as transaction:
        save_clinic_settings(transaction.connection, settings)
        transaction.audit(by, N_("Settings taken from a file"), settings.clinic or settings.name)
    try:
        if box and (machine_settings := settings.machine_settings()):
            box.ask_helper(Action.SETTINGS, json.dumps(machine_settings).encode())
    except HelperError as error:
        return TakenSettings(settings, error)
    return TakenSettings(settings)
