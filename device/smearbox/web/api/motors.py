"""The motors: a hands-free scan, going to a suspect, and the arrows."""

from typing import Annotated

from flask import Blueprint
from flask.typing import ResponseReturnValue
from pydantic import Field

from smearbox.hardware.motors.interface import MotorError
from smearbox.station.autoscan.halts import Halted
from smearbox.station.autoscan.stage import LONGEST_FOCUS_MOVE_UM
from smearbox.station.motors.motorised import Motorised
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.web import motor_messages
from smearbox.web.api import documents
from smearbox.web.api.bodies import Body, read
from smearbox.web.security import current_hand
from smearbox.web.services import services

blueprint = Blueprint("motors_api", __name__, url_prefix="/api")

_Pictures = Annotated[float, Field(ge=-1, le=1)]


class _Scan(Body):
    on: bool


class _Move(Body):
    right: _Pictures = 0
    down: _Pictures = 0
    focus_um: Annotated[float, Field(ge=-LONGEST_FOCUS_MOVE_UM, le=LONGEST_FOCUS_MOVE_UM)] = 0


@blueprint.post("/slides/<int:slide_id>/autoscan")
def autoscan(slide_id: int) -> ResponseReturnValue:
    if not read(_Scan).on:
        return stop()
    _motors().scan(slide_id, current_hand())
    return _bench()


@blueprint.post("/motors/stop")
def stop() -> ResponseReturnValue:
    _motors().stop_and_tell()
    return _bench()


@blueprint.post("/suspects/<int:suspect_id>/go")
def go(suspect_id: int) -> ResponseReturnValue:
    _motors().go_to(suspect_id)
    return _bench()


@blueprint.post("/slides/<int:slide_id>/move")
def move(slide_id: int) -> ResponseReturnValue:
    asked = read(_Move)
    _motors().move(slide_id, complex(asked.right, asked.down), asked.focus_um)
    return _bench()


@blueprint.post("/slides/<int:slide_id>/set-up-motors")
def set_up(slide_id: int) -> ResponseReturnValue:
    _motors().set_up(slide_id)
    return _bench()


@blueprint.errorhandler(Halted)
def _halted(error: Halted) -> ResponseReturnValue:
    return {"error": motor_messages.trouble(error), "code": error.halt}, 409


@blueprint.errorhandler(MotorError)
def _board_failed(error: MotorError) -> ResponseReturnValue:
    return {"error": motor_messages.trouble(error), "code": "motors"}, 503


def _motors() -> Motorised:
    if not (motors := services().station.motors):
        raise RefusedError(Refusal.NO_MOTORS)
    return motors


def _bench() -> documents.Document:
    return documents.bench(*services().station.feed.read())
