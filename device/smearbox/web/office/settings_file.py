"""Taking the box's settings from a file: its smearbox.txt, or the district's sheet of clinics."""

import json

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.provisioning.clinic_settings import save_clinic_settings, settings_in_file
from smearbox.appliance.provisioning.clinic_sheet import SheetError
from smearbox.errors import TranslatableError
from smearbox.records.identity import clinic_name
from smearbox.tables import LARGEST_BYTES
from smearbox.translations import N_
from smearbox.web.inputs import translated
from smearbox.web.security import administrator, current_reader, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("settings_file", __name__)


@blueprint.route("/administration/settings", methods=["GET", "POST"])
@administrator
@upload_limit(LARGEST_BYTES)
def upload() -> ResponseReturnValue:
    problem = ""
    if request.method == "POST":
        try:
            _take(_uploaded_settings())
            return redirect(url_for("administration.overview"))
        except TranslatableError as error:
            problem = translated(error)
        except SheetError as error:
            problem = " ".join(map(translated, error.mistakes))
    return render_template("administration/settings.html", problem=problem), 422 if problem else 200


def _uploaded_settings() -> BoxSettings:
    file, box = request.files.get("settings"), services().box
    with services().database.read() as connection:
        own_names = (box.settings.name if box else "", clinic_name(connection))
    return settings_in_file(
        file.read() if file else b"",
        (file and file.filename) or "",
        wanted=request.form.get("box", "").strip(),
        own_names=own_names,
    )


def _take(settings: BoxSettings) -> None:
    with services().station.transactions.transaction() as change:
        save_clinic_settings(change.connection, settings)
        change.audit(current_reader().name, N_("Settings taken from a file"), settings.clinic or settings.name)
    flash(gettext("Saved.") + f" {settings.clinic}", "good")
    if not (machine_settings := settings.machine_settings()):
        return
    if not (box := services().box):
        flash(gettext("This computer is not a box, so its Wi-Fi, time zone and language stay as they are."), "warn")
        return
    try:
        box.ask_helper(Action.SETTINGS, json.dumps(machine_settings).encode())
    except HelperError as error:
        flash(gettext("The Wi-Fi, time zone and language were not changed.") + " " + gettext(str(error)), "bad")
        return
    message = gettext(
        "The Wi-Fi, time zone and language change when the box next starts. Its Wi-Fi is then called “%(name)s”.",
        name=settings.name or box.settings.name,
    )
    flash(message, "warn")
