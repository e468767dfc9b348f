"""The box's own pages: its status, its clock, shutting down, and updates."""

from importlib.metadata import version

from flask import Blueprint, Flask, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from pydantic import AwareDatetime, BaseModel, ValidationError

from smearbox.appliance.checks import LEVEL_WORDS, Check, run_checks, support_text
from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.host import Box
from smearbox.appliance.probes import answering_probes
from smearbox.appliance.system import journal
from smearbox.appliance.update_file import LARGEST_BYTES
from smearbox.records.faults import StorageError
from smearbox.records.identity import box_identity
from smearbox.translations import N_
from smearbox.web.messages import CAMERA_FAULTS, STORAGE_FAULTS
from smearbox.web.security import administrator, audit, upload_limit
from smearbox.web.services import Services, services

blueprint = Blueprint("box", __name__)

ADVICE = {str(fault): text for fault, text in (*CAMERA_FAULTS.items(), *STORAGE_FAULTS.items())}


class PhoneTime(BaseModel):
    time: AwareDatetime
    confirmed: bool = False


def install(app: Flask, given: Services) -> None:
    app.register_blueprint(blueprint)
    if given.box:
        app.wsgi_app = answering_probes(app.wsgi_app)  # type: ignore[assignment]


@blueprint.get("/box")
def status() -> ResponseReturnValue:
    box = services().box
    return render_template(
        "box/status.html",
        checks=_checks(),
        level_words=LEVEL_WORDS,
        version=version("smearbox"),
        identity=_identity(),
        box=box,
        outcome=box and box.releases.outcome,
    )


@blueprint.get("/box/support.txt")
def support() -> ResponseReturnValue:
    headers = {"Content-Disposition": "attachment; filename=smearbox-support.txt"}
    return Response(support_text(_checks(), _journal, box=_identity()), headers=headers, mimetype="text/plain")


@blueprint.post("/box/shut-down")
def shut_down() -> ResponseReturnValue:
    try:
        _require_box().ask_helper(Action.SHUT_DOWN, b"")
    except HelperError as error:
        flash(gettext(str(error)), "bad")
        return redirect(url_for("box.status"))
    audit(N_("Shut down"))
    return render_template("box/shutting_down.html")


@blueprint.app_context_processor
def _clock_state() -> dict[str, bool]:
    return {"clock_unset": not services().clock.trusted}


@blueprint.post("/api/clock")
def set_clock() -> ResponseReturnValue:
    """A phone offers its time by itself. Only a person can overrule a set clock, or vouch for a surprising date."""
    clock = _require_box().clock
    try:
        phone = PhoneTime.model_validate_json(request.get_data())
    except ValidationError:
        return {"error": gettext("Give the time with its offset, such as 2026-03-09T08:30:00+03:00.")}, 400
    if phone.confirmed or (not clock.trusted and clock.expects(phone.time)):
        try:
            clock.set(phone.time)
        except HelperError as error:
            return {"error": gettext(str(error))}, 409
        audit(N_("Clock set"), phone.time.isoformat(timespec="seconds"))
    return {"trusted": clock.trusted}


@blueprint.post("/box/update")
@administrator
@upload_limit(LARGEST_BYTES)
def update() -> ResponseReturnValue:
    upload = request.files.get("update")
    try:
        _require_box().ask_helper(Action.UPDATE, upload.stream if upload else b"")
    except HelperError as error:
        flash(gettext(str(error)), "bad")
        return redirect(url_for("box.status"))
    audit(N_("Update uploaded"))
    return render_template("box/updating.html"), 202


@blueprint.before_app_request
def _record_nothing_on_trial() -> ResponseReturnValue | None:
    """Going back restores the database as it was before the update, so until then nothing may be acknowledged.

    The button counts nothing either: after a start, a phone must first say which slide is on the stage.
    """
    box = services().box
    if not box or request.path == "/healthz" or request.endpoint == "static" or not box.releases.on_trial:
        return None
    if request.path.startswith("/api/"):
        return {"error": gettext("The box is trying an update. Wait two minutes.")}, 503
    return render_template("box/updating.html"), 503


def _require_box() -> Box:
    """The box. A laptop is never shut down, updated or given the time from the page."""
    return services().box or abort(404)


def _identity() -> str:
    """The box's identity, which is empty while the register cannot be read."""
    try:
        return box_identity(services().database)
    except StorageError:
        return ""


def _checks() -> list[Check]:
    here = services()
    return run_checks(
        here.station.health(),
        advice=ADVICE,
        buttons=here.buttons,
        data_dir=here.data_dir,
        clock=here.clock,
        kernel_log=_journal("--dmesg"),
    )


def _journal(*selection: str) -> list[str]:
    """The box's log. A laptop's is its owner's business."""
    return journal(*selection) if services().box else []
