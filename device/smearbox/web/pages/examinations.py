"""An examination's own page, its signing, and the correction of its patient's details."""

from dataclasses import asdict

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from smearbox.records.results import SignedResult
from smearbox.reports.report import history
from smearbox.station.case import Case
from smearbox.station.examinations import fingerprint, patient_fingerprint
from smearbox.web.result_forms import CorrectionForm, ResultForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("examinations", __name__, url_prefix="/examinations/<int:serial>")


@blueprint.get("")
def show(serial: int) -> ResponseReturnValue:
    case = services().case(serial)
    return _page("examination/show.html", case=case, history=history(case.results))


@blueprint.route("/sign", methods=["GET", "POST"])
def sign(serial: int) -> ResponseReturnValue:
    if request.method != "POST":
        case = services().case(serial)
        return _sign_page(case, ResultForm.suggested(case))
    form = ResultForm(request.form)
    if form.validate() and form.sign(serial):
        return redirect(url_for(".show", serial=serial))
    return _sign_page(services().case(serial), form), 422


@blueprint.get("/draft")
def draft(serial: int) -> ResponseReturnValue:
    """The part of the signing page that says what its answers, as they stand, would sign."""
    return _page("examination/draft.html", draft=_draft(services().case(serial), ResultForm(request.args)))


@blueprint.route("/patient", methods=["GET", "POST"])
def correct(serial: int) -> ResponseReturnValue:
    case = services().case(serial)
    if request.method != "POST":
        return _correction_page(case, CorrectionForm(data=asdict(case.examination.patient)))
    form = CorrectionForm(request.form)
    if form.validate() and form.correct(serial):
        return redirect(url_for(".show", serial=serial))
    return _correction_page(services().case(serial), form), 422


def _sign_page(case: Case, form: ResultForm) -> str:
    return _page("examination/sign.html", case=case, form=form, draft=_draft(case, form), shown=fingerprint(case))


def _correction_page(case: Case, form: CorrectionForm) -> str:
    return _page("examination/correct.html", case=case, form=form, shown=patient_fingerprint(case))


def _draft(case: Case, form: ResultForm) -> SignedResult | None:
    if form.outcome.data is None:
        return None
    examinations, reader = services().station.examinations, current_reader().name
    return examinations.draft(case, form.answers(), reader=reader, at=services().clock.now())


def _page(template: str, **context: object) -> str:
    return render_template(template, thresholds=services().station.thresholds, **context)
