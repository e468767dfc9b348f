"""Whatever goes wrong is answered with its cause: as JSON to a script, and as a page to a person."""

from flask import Blueprint, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from werkzeug.exceptions import BadRequestKeyError, HTTPException

from smearbox.records.faults import StorageError, StorageFault
from smearbox.station.office.button_proofs import PRESSES_NEEDED
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.translations import N_
from smearbox.web import messages
from smearbox.web.security import expire_open_pages, expires_pages, public, wants_json
from smearbox.web.services import services

blueprint = Blueprint("faults", __name__)

_STATUS = {Refusal.NOT_FOUND: 404} | dict.fromkeys(
    (Refusal.CAMERA, Refusal.MODEL, Refusal.STORAGE, Refusal.STOPPING), 503
)
_HTTP_ERRORS: dict[int | None, str] = {
    404: N_("There is nothing at this address."),
    413: N_("That is too large."),
    500: N_("Something went wrong in the box. Look whether your last step was saved, and try again."),
}
_OTHER_HTTP_ERROR = N_("The box cannot do this from here. Go back, load the page again, and repeat what you did.")


@blueprint.get("/healthz")
@public
def health() -> ResponseReturnValue:
    return services().station.health()


@blueprint.route("/damaged", methods=["GET", "POST"])
@public
@expires_pages
def damaged() -> ResponseReturnValue:
    """Nobody can sign in to a damaged register, so setting it aside takes the box in hand."""
    station = services().station
    if station.storage.fault is not StorageFault.DAMAGED:
        return redirect(url_for("bench.home"))
    if request.method == "GET":
        session["presses_before"] = station.physical_presses
    elif station.physical_presses - session.get("presses_before", station.physical_presses) >= PRESSES_NEEDED:
        with station.paused():
            kept = station.storage.set_aside_damaged()
        expire_open_pages()
        del session["presses_before"]
        flash(gettext("The damaged register is kept as %(name)s. Restore your latest backup.", name=kept.name), "warn")
        return redirect(url_for("bench.home"))
    return render_template("damaged.html", presses=PRESSES_NEEDED, too_few=request.method == "POST")


@blueprint.app_errorhandler(RefusedError)
def _refused(error: RefusedError) -> ResponseReturnValue:
    return _answer(gettext(messages.REFUSALS[error.refusal]), error.refusal, _STATUS.get(error.refusal, 409))


@blueprint.app_errorhandler(StorageError)
def _storage_failed(error: StorageError) -> ResponseReturnValue:
    services().station.storage.report(error)
    message = gettext(messages.STORAGE_FAULTS[error.fault])
    return _answer(message, Refusal.STORAGE, 503, damaged=error.fault is StorageFault.DAMAGED)


@blueprint.app_errorhandler(HTTPException)
def _http_error(error: HTTPException) -> ResponseReturnValue:
    # Werkzeug's own descriptions are in English. Those that a view gives are translated already.
    werkzeugs = error.description == type(error).description or isinstance(error, BadRequestKeyError)
    message = gettext(_HTTP_ERRORS.get(error.code, _OTHER_HTTP_ERROR)) if werkzeugs else str(error.description)
    return _answer(message, error.name.lower().replace(" ", "-"), error.code or 500)


def _answer(message: str, code: str, status: int, *, damaged: bool = False) -> ResponseReturnValue:
    if wants_json():
        return {"error": message, "code": code}, status
    return render_template("fault.html", message=message, damaged=damaged), status
