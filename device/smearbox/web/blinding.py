"""Keep a blind reader from every page, picture, file and API answer that is about a hidden examination.

A route is covered by naming its argument `serial`, `slide_id`, `field_id` or `suspect_id`, and does nothing itself.
"""

from dataclasses import replace

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.records.blinding import RECORD_KINDS, Blind
from smearbox.station.bench.state import BenchState
from smearbox.station.office.assurance import HiddenError
from smearbox.station.refusals import Refusal
from smearbox.translations import N_
from smearbox.web.services import services

blueprint = Blueprint("blinding", __name__)

_REASONS = {
    Blind.SECOND_READ: N_("This slide awaits its blind second read, so its result is hidden from you."),
    Blind.SAMPLE: N_("This slide's result is hidden until you have no slide of its sample left to re-read."),
    Blind.CONTROL: N_("This is another reader's control slide. It is hidden until you have read that slide yourself."),
    Blind.ROUND: N_("This is another reader's slide of a proficiency round. It is hidden until the round is closed."),
}


def as_seen(bench: BenchState) -> BenchState:
    """The bench for the reader who is asking. It has no slide while the one on the stage is hidden from them."""
    return replace(bench, on_stage=None, last=None, obstacle=Refusal.NO_SLIDE) if is_hidden(bench) else bench


def is_hidden(bench: BenchState) -> bool:
    """Whether the slide on the stage is hidden from the reader who is asking."""
    try:
        if bench.on_stage:
            services().station.quality.require_visible(
                "serial", bench.on_stage.examination.serial, reader=g.reader.name
            )
    except HiddenError:
        return True
    return False


@blueprint.before_app_request
def _refuse_what_is_hidden() -> None:
    for kind, record_id in (request.view_args or {}).items():
        if kind in RECORD_KINDS:
            services().station.quality.require_visible(kind, record_id, reader=g.reader.name)


@blueprint.app_errorhandler(HiddenError)
def _hidden(error: HiddenError) -> ResponseReturnValue:
    message = gettext(_REASONS[error.blind])
    if request.path.startswith("/api/"):
        return {"error": message, "code": "blind"}, 403
    return render_template("quality/hidden.html", message=message, serial=error.serial, blind=error.blind), 403
