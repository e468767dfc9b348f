"""Start an examination, put its films on the stage, and sign it."""

from flask import Blueprint, url_for
from flask.typing import ResponseReturnValue

from smearbox.exam.terms import Film
from smearbox.web.api import documents
from smearbox.web.api.bodies import Body, answers, read, refuse_form
from smearbox.web.forms import StartForm
from smearbox.web.result_forms import ResultForm
from smearbox.web.security import current_hand, current_reader
from smearbox.web.services import services

blueprint = Blueprint("examinations_api", __name__, url_prefix="/api/examinations")


class _TakeUp(Body):
    film: Film
    on_stage: bool = True


@blueprint.get("")
def still_open() -> ResponseReturnValue:
    waiting = services().station.slides.waiting(current_reader().name)
    return {"examinations": [documents.examination(each) for each in waiting]}


@blueprint.post("")
def start() -> ResponseReturnValue:
    form = StartForm(answers(StartForm))
    if not (form.validate() and (serial := form.start())):
        refuse_form(form)
    return documents.case(services().case(serial)), 201


@blueprint.get("/<int:serial>")
def show(serial: int) -> ResponseReturnValue:
    return documents.case(services().case(serial))


@blueprint.post("/<int:serial>/slides")
def take_up(serial: int) -> ResponseReturnValue:
    slides, asked = services().station.slides, read(_TakeUp)
    if asked.on_stage:
        slide_id, page = slides.take_up(serial, asked.film, current_hand()), "bench.slide"
    else:
        slide_id, page = slides.provide(serial, asked.film), "photos.add"
    return documents.slide(services().slide(slide_id)[1]) | {"page": url_for(page, slide_id=slide_id)}


@blueprint.post("/<int:serial>/results")
def sign(serial: int) -> ResponseReturnValue:
    form = ResultForm(answers(ResultForm))
    if not (form.validate() and form.sign(serial)):
        refuse_form(form, **({"queries": form.queries} if form.queries else {}))
    return documents.case(services().case(serial)), 201


@blueprint.post("/<int:serial>/discard")
def discard(serial: int) -> ResponseReturnValue:
    services().station.examinations.discard(serial, reader=current_reader().name)
    return {}
