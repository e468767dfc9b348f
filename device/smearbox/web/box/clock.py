"""Taking the time from a signed-in phone."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from pydantic import AwareDatetime, BaseModel, ValidationError

from smearbox.appliance.helper_client import HelperError
from smearbox.translations import N_
from smearbox.web.box.parts import parts, require_box
from smearbox.web.security import audit

blueprint = Blueprint("box_clock", __name__)


class PhoneTime(BaseModel):
    time: AwareDatetime
    confirmed: bool = False


@blueprint.app_context_processor
def _clock_state() -> dict[str, bool]:
    return {"clock_unset": not parts().host.clock.trusted}


@blueprint.post("/api/clock")
def set_clock() -> ResponseReturnValue:
    """A phone offers its time by itself. Only a person can overrule a set clock, or vouch for a surprising date."""
    clock = require_box().clock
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
