"""The screens of suspects, the whole field behind each, and the way back to it on the slide."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from smearbox.exam.advice import Step
from smearbox.exam.tally import Verdict
from smearbox.station.refusals import found
from smearbox.web.api.review import MOST_SUSPECTS, count_asked
from smearbox.web.display import Next, next_for
from smearbox.web.services import services

blueprint = Blueprint("review", __name__)


@blueprint.get("/slides/<int:slide_id>/review")
def grid(slide_id: int) -> ResponseReturnValue:
    case, assessed = services().slide(slide_id)
    tally, assessment = assessed.tally, assessed.assessment
    count = count_asked(assessment)
    usual = "sample" if assessment.advice.step is Step.REVIEW_SAMPLE else "best"
    sampling = bool(assessment.sample) and request.args.get("show", usual) == "sample"
    shown = assessment.sample if sampling else tally.offered(count)
    unsettled = [each for each in shown if case.examination.open and each.verdict in (None, Verdict.UNSURE)]
    # Once it is signed nothing waits, and what was never decided stands with the rest.
    others = [each for each in dict.fromkeys((*tally.decided, *shown)) if each not in unsettled]
    size = services().station.thresholds.review_size
    has_more = not sampling and count < min(assessment.suspects, MOST_SUSPECTS)
    return render_template(
        "review/grid.html",
        case=case,
        assessed=assessed,
        sights=services().station.review.sights(slide_id),
        sampling=sampling,
        screens=[unsettled[first : first + size] for first in range(0, len(unsettled), size)],
        kept=[each for each in others if each.verdict is not Verdict.REJECTED],
        rejected=[each for each in others if each.verdict is Verdict.REJECTED],
        more=has_more and count + size,
    )


@blueprint.get("/slides/<int:slide_id>/next")
def go_on(slide_id: int) -> ResponseReturnValue:
    """Lead to wherever the slide's advice does. That page offers to undo the `bulk` decision that was just made."""
    slide = (assessed := services().slide(slide_id)[1]).slide
    step = next_for(assessed)
    if (number := request.args.get("bulk", type=int)) and step is not Next.REVIEW:
        for bulk in services().station.review.sights(slide_id).bulk_decisions:
            if bulk.number == number:
                flash(Markup(render_template("review/bulk.html", bulk=bulk, slide=slide)))
    match step:
        case Next.REVIEW:
            return redirect(url_for(".grid", slide_id=slide_id))
        case Next.SIGN:
            return redirect(url_for("examinations.sign", serial=slide.serial))
        case Next.COUNT | Next.COUNT_AGAIN:
            return redirect(url_for("bench.slide", slide_id=slide_id))
    return redirect(url_for("examinations.show", serial=slide.serial))


@blueprint.get("/suspects/<int:suspect_id>")
def suspect(suspect_id: int) -> ResponseReturnValue:
    return _field_page(services().station.review.sight(suspect_id).field_id, suspect_id)


@blueprint.get("/suspects/<int:suspect_id>/find")
def find(suspect_id: int) -> ResponseReturnValue:
    review = services().station.review
    sight = review.sight(suspect_id)
    slide_id = review.field(sight.field_id).field.slide_id
    case, assessed = services().slide(slide_id)
    sights = review.sights(slide_id)
    return render_template("review/find.html", case=case, assessed=assessed, suspect=sight.suspect, sights=sights)


@blueprint.get("/slides/<int:slide_id>/fields")
def fields(slide_id: int) -> ResponseReturnValue:
    """The last field that has a picture, from which the earlier ones can be reached."""
    stored = services().station.review.fields(slide_id)
    last = found(max(stored, key=lambda each: (each.picture is not None, each.id), default=None))
    return redirect(url_for(".field", field_id=last.id))


@blueprint.get("/fields/<int:field_id>")
def field(field_id: int) -> ResponseReturnValue:
    return _field_page(field_id, None)


def _field_page(field_id: int, suspect_id: int | None) -> str:
    review = services().station.review
    contents = review.field(field_id)
    shown, sights = contents.field, contents.sights
    pictured = [each.id for each in review.fields(shown.slide_id) if each.picture]
    case, assessed = services().slide(shown.slide_id)
    return render_template(
        "review/field.html",
        case=case,
        assessed=assessed,
        field=shown,
        sights=sights,
        slide_sights=review.sights(shown.slide_id),
        chosen=next((sight for sight in sights if sight.suspect.id == suspect_id), None),
        earlier=max((each for each in pictured if each < field_id), default=None),
        later=min((each for each in pictured if each > field_id), default=None),
    )
