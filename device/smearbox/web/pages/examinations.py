"""An examination's own page, its signing, and the correction of its patient's details."""

from dataclasses import asdict
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.reports import words
from smearbox.reports.report import detail_text, history
from smearbox.station.case import Case
from smearbox.station.examinations import fingerprint
from smearbox.web import messages
from smearbox.web.edits import Edit, edit_of, editing
from smearbox.web.result_forms import QUERIES, CorrectionForm, ResultPageForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("examinations", __name__, url_prefix="/examinations/<int:serial>")


@blueprint.get("")
def show(serial: int) -> ResponseReturnValue:
    case = services().case(serial)
    return _page("examination/show.html", case=case, history=history(case.results))


@blueprint.route("/sign", methods=["GET", "POST"])
@editing()
def sign(serial: int) -> ResponseReturnValue:
    case = services().case(serial)
    edit = edit_of(
        lambda: ResultPageForm.suggested(case),
        ResultPageForm,
        _grounds(case),
        together=ResultPageForm.OF_THE_RESULT,
        suggested=case.examination.open,
    )
    if request.method == "POST" and _is_second_tap(case, ResultPageForm(request.form)):
        return redirect(url_for(".show", serial=serial))
    # Nobody signs what they have not read, so here any difference stops the form, conflict or not.
    if edit.may_be_saved() and not edit.differences and edit.form.sign(serial):
        return redirect(url_for(".show", serial=serial))
    return _form_page("examination/sign.html", case, edit, **_drafted(case, edit.form))


@blueprint.get("/draft")
def draft(serial: int) -> ResponseReturnValue:
    """The part of the signing page that says what its answers would sign, and what speaks against it."""
    form = ResultPageForm(request.args)
    return _page("examination/draft.html", form=form, **_drafted(services().case(serial), form))


@blueprint.route("/patient", methods=["GET", "POST"])
@editing()
def correct(serial: int) -> ResponseReturnValue:
    case = services().case(serial)
    edit = edit_of(lambda: CorrectionForm(data=asdict(case.examination.patient)), CorrectionForm)
    if edit.may_be_saved() and edit.form.correct(serial):
        return redirect(url_for(".show", serial=serial))
    return _form_page("examination/correct.html", case, edit)


def _grounds(case: Case) -> dict[str, str]:
    """What a signature rests on, besides the form's own answers."""
    patient = asdict(case.examination.patient)
    return {
        **{gettext(words.DETAILS[name]): detail_text(name, value) for name, value in patient.items()},
        gettext("Signed"): words.summary(case.result, in_full=True) if case.result else "",
        gettext("Confirmed"): words.whole(sum(each.assessment.confirmed for each in case.slides)),
        gettext("The box's count"): messages.density(case.conclusion.density),
    }


def _is_second_tap(case: Case, form: ResultPageForm) -> bool:
    """Whether this very form has just been signed."""
    signed, draft = case.result, _drafted(case, form).get("draft")
    if not (signed and draft) or form.replaces.data != len(case.results) - 1 or signed.correction:
        return False
    return (signed.result, signed.reader) == (draft.result, draft.reader)


def _drafted(case: Case, form: ResultPageForm) -> dict[str, Any]:
    if form.outcome.data is None or form.cells_unnamed:
        return {}
    examinations, reader = services().station.examinations, current_reader().name
    signed = examinations.draft(case, form.answers(), reader=reader, at=services().clock.now())
    return {"draft": signed, "doubts": [QUERIES[query] for query in examinations.check(case, signed.result).queries]}


def _form_page(template: str, case: Case, edit: Edit[Any], **context: object) -> ResponseReturnValue:
    return _page(template, case=case, edit=edit, form=edit.form, fingerprint=fingerprint(case), **context), edit.status


def _page(template: str, **context: object) -> str:
    return render_template(template, thresholds=services().station.thresholds, **context)
