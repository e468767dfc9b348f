"""The page that takes the box's settings from a file."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.appliance.provisioning.clinic_sheet import SheetError
from smearbox.errors import TranslatableError
from smearbox.station.office.settings_file import TakenSettings, take_settings_file
from smearbox.tables import LARGEST_BYTES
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
            _tell(_take())
            return redirect(url_for("administration.overview"))
        except TranslatableError as error:
            problem = translated(error)
        except SheetError as error:
            problem = " ".join(map(translated, error.mistakes))
    return render_template("administration/settings.html", problem=problem), 422 if problem else 200


def _take() -> TakenSettings:
    file, wanted = request.files.get("settings"), request.form.get("box", "").strip()
    content, name = (file.read(), file.filename or "") if file else (b"", "")
    transactions, by = services().station.transactions, current_reader().name
    return take_settings_file(transactions, services().box, content, name, wanted=wanted, by=by)


def _tell(taken: TakenSettings) -> None:
    flash(gettext("Saved.") + f" {taken.settings.clinic}", "good")
    if not taken.settings.machine_settings():
        return
    if not (box := services().box):
        flash(
            gettext("This computer is not a box, so its Wi-Fi, time zone, language and motors stay as they are."),
            "warn",
        )
    elif taken.failure:
        flash(
            gettext("The Wi-Fi, time zone, language and motors were not changed.") + " " + gettext(str(taken.failure)),
            "bad",
        )
    else:
        message = gettext(
            "The Wi-Fi, time zone, language and motors change when the box next starts. "
            "Its Wi-Fi is then called “%(name)s”.",
            name=taken.settings.name or box.settings.name,
        )
        flash(message, "warn")
