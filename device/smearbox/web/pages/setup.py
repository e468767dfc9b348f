"""The guided set-up: the scale, the flat field, and a check on a fresh field before it is saved."""

from collections.abc import Callable

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext

from smearbox.translations import N_
from smearbox.vision.calibration import CalibrationError, Problem
from smearbox.vision.frame_gates import Reason
from smearbox.vision.scale import ScaleError
from smearbox.web import messages
from smearbox.web.inputs import NumberField
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("setup", __name__, url_prefix="/set-up")

_USUAL_DIVISION_UM = 10
_PROBLEMS = {
    Problem.FRAME_SIZE: N_("The camera changed during the set-up. Start again."),
    Problem.TOO_COARSE: N_("The picture is too coarse to show a parasite. Use the 100x objective, and start again."),
    Problem.SCALE_DISAGREES: N_("This field's red cells do not agree with the scale. Try another, or start again."),
    Problem.NO_RED_CELLS: N_("No single red cells in this field. Move to the thin film's tail, and check again."),
    Problem.FIELD_UNUSABLE: N_("This field is blurred, or badly lit. Adjust it, and check again."),
    Problem.UNEVEN_LIGHT: N_("The light is uneven. The box will correct it, but centring the condenser is better."),
    Problem.DUSTY: N_("There is dust on the camera. The box will leave it out, but cleaning it is better."),
}


class _MicrometerForm(ResumableForm):
    division_um = NumberField(lazy_gettext("One division, in µm"), low=1, high=100, default=_USUAL_DIVISION_UM)


@blueprint.get("")
def overview() -> ResponseReturnValue:
    return _page(_MicrometerForm())


@blueprint.post("/red-cells")
def red_cells() -> ResponseReturnValue:
    failure = gettext("Too few single red cells in focus. Move to where they lie apart, refocus, and try again.")
    return _take(services().station.set_up.measure_red_cells, failure)


@blueprint.post("/micrometer")
def micrometer() -> ResponseReturnValue:
    form = _MicrometerForm(request.form)
    if not form.validate():
        return _page(form), 422
    division_um = form.division_um.data or _USUAL_DIVISION_UM
    failure = gettext("No evenly spaced lines in view. Centre the micrometer's scale, refocus, and try again.")
    return _take(lambda: services().station.set_up.measure_micrometer(division_um), failure)


@blueprint.post("/blank")
def blank() -> ResponseReturnValue:
    failure = gettext("There is film in view. Move to clean glass, and try again.")
    return _take(services().station.set_up.take_blank, failure)


@blueprint.post("/check")
def check() -> ResponseReturnValue:
    return _take(services().station.set_up.check)


@blueprint.post("/start-again")
def start_again() -> ResponseReturnValue:
    return _take(services().station.set_up.start_again)


@blueprint.post("/save")
def save() -> ResponseReturnValue:
    services().station.set_up.save(reader=current_reader().name)
    flash(gettext("The microscope is set up."), "good")
    return redirect(url_for("bench.home"))


def _take(step: Callable[[], None], failure: str = "") -> ResponseReturnValue:
    try:
        step()
    except CalibrationError as error:
        badly_lit = error.reason in (Reason.DARK, Reason.BURNT_OUT)
        flash(gettext(messages.REASONS[error.reason]) if badly_lit else failure, "bad")
    except ScaleError:
        flash(failure, "bad")
    return redirect(url_for(".overview"))


def _page(form: _MicrometerForm) -> str:
    station = services().station
    return render_template(
        "setup.html", optics=station.optics, draft=station.set_up.draft, problems=_PROBLEMS, form=form
    )
