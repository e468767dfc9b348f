"""Ask an expert about some suspects, save their file, and paste their answer."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from werkzeug.datastructures import MultiDict
from wtforms import SelectMultipleField, TextAreaField
from wtforms.validators import Length

from smearbox.errors import FieldError
from smearbox.exam.opinions import Call
from smearbox.exam.tally import Suspect, Verdict
from smearbox.records.opinions import OpinionRequest
from smearbox.reports.opinion.answers import LONGEST_NAME, AnswerError
from smearbox.reports.opinion.page import CALLS
from smearbox.station.case import AssessedSlide
from smearbox.station.opinions import MOST_SUSPECTS
from smearbox.web.inputs import LineField, translated
from smearbox.web.language import current_language
from smearbox.web.office.reports import download
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("opinions", __name__, url_prefix="/slides/<int:slide_id>/opinions")

_MOST_OFFERED = 60
_TOO_LONG = lazy_gettext("That is too long.")


class AskForm(ResumableForm):
    suspects = SelectMultipleField(coerce=int, validate_choice=False)
    question = LineField(lazy_gettext("Your question"), [Length(max=300, message=_TOO_LONG)])


class AnswerForm(ResumableForm):
    answer = TextAreaField(lazy_gettext("Paste the expert's message"))
    expert = LineField(lazy_gettext("The expert's name"), [Length(max=LONGEST_NAME, message=_TOO_LONG)])


@blueprint.app_template_global()
def call_text(call: Call) -> str:
    return str(gettext(CALLS[call]))


@blueprint.app_template_global()
def opinion_requests(slide_id: int) -> list[OpinionRequest]:
    """Read once for a page, however many suspects it shows."""
    known: dict[int, list[OpinionRequest]] = g.setdefault("opinion_requests", {})
    if slide_id not in known:
        known[slide_id] = services().station.opinions.requests(slide_id)
    return known[slide_id]


@blueprint.route("", methods=["GET", "POST"])
def overview(slide_id: int) -> ResponseReturnValue:
    case, assessed = services().slide(slide_id)
    form = AnswerForm(_posted())
    if request.method == "POST" and form.validate():
        try:
            new = services().station.opinions.take(
                slide_id, form.answer.data or "", expert=form.expert.data or "", reader=current_reader().name
            )
        except AnswerError as error:
            form.answer.errors = [translated(error)]
        except FieldError as error:
            form[error.field].errors = [translated(error)]
        else:
            saved = gettext("The answer is saved. You still decide, and sign.")
            flash(saved if new else gettext("This answer is here already."), "good")
            return redirect(url_for(".overview", slide_id=slide_id))
    sights = services().station.review.sights(slide_id)
    page = render_template("opinions/overview.html", case=case, slide=assessed.slide, sights=sights, form=form)
    return page, 422 if form.errors else 200


@blueprint.route("/ask", methods=["GET", "POST"])
def ask(slide_id: int) -> ResponseReturnValue:
    case, assessed = services().slide(slide_id)
    sights = services().station.review.sights(slide_id)
    pictured = {each: sight.suspect for each, sight in sights.by_id.items() if sight.field_id in sights.pictured_fields}
    in_doubt = [each.id for each in assessed.tally.decided if each.verdict is Verdict.UNSURE]
    suggested = request.args.getlist("suspect", type=int) + in_doubt
    form = AskForm(_posted(), suspects=suggested[:MOST_SUSPECTS])
    if request.method == "POST" and form.validate():
        try:
            services().station.opinions.ask(
                slide_id, form.suspects.data or (), form.question.data or "", reader=current_reader().name
            )
        except FieldError as error:
            form[error.field].errors = [translated(error)]
        else:
            return redirect(url_for(".overview", slide_id=slide_id))
    ids = dict.fromkeys([*(form.suspects.data or ()), *suggested, *(each.id for each in _worth_asking(assessed))])
    offered = [pictured[each] for each in ids if each in pictured][:_MOST_OFFERED]
    page = render_template(
        "opinions/ask.html", case=case, slide=assessed.slide, offered=offered, form=form, most=MOST_SUSPECTS
    )
    return page, 422 if form.errors else 200


@blueprint.get("/<key>.html")
def file(slide_id: int, key: str) -> ResponseReturnValue:
    sheet = services().station.opinions.sheet(slide_id, key)
    return download(sheet.html(current_language()).encode(), sheet.file_name, "text/html")


def _posted() -> MultiDict[str, str] | None:
    return request.form if request.method == "POST" else None


def _worth_asking(assessed: AssessedSlide) -> list[Suspect]:
    tally = assessed.tally
    return [*tally.confirmed, *tally.offered(services().station.thresholds.review_size)]
