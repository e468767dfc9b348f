"""A slide's suspects and fields, their pictures, and the reader's decisions."""

from typing import Annotated

from flask import Blueprint, Response, request, send_file, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from smearbox.exam.advice import Step
from smearbox.exam.assessment import Assessment
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import LifeStage
from smearbox.records.suspects import Manner, StoredSuspect
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.review import SlideSights
from smearbox.web.api import documents
from smearbox.web.api.bodies import Body, read
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("review_api", __name__, url_prefix="/api")

MOST_SUSPECTS = 1000
_Share = Annotated[float, Field(ge=0, le=1)]


class _Decision(Body):
    suspects: Annotated[list[Annotated[int, Field(gt=0, lt=2**63)]], Field(max_length=MOST_SUSPECTS)]
    verdict: Verdict
    was: Verdict | None = None
    manner: Manner = Manner.ONE_BY_ONE


class _Staging(Body):
    stage: LifeStage | None


class _Mark(Body):
    x: _Share
    y: _Share
    stage: LifeStage | None = None


def count_asked(assessment: Assessment) -> int:
    """How many of the best suspects to show: as many as the search takes, or more on request."""
    usual = max(services().station.thresholds.review_size, len(assessment.best))
    return max(usual, min(request.args.get("count", usual, type=int), MOST_SUSPECTS))


@blueprint.get("/slides/<int:slide_id>")
def slide(slide_id: int) -> ResponseReturnValue:
    return documents.slide(services().slide(slide_id)[1])


@blueprint.get("/slides/<int:slide_id>/suspects")
def suspects(slide_id: int) -> ResponseReturnValue:
    assessed = services().slide(slide_id)[1]
    found = assessed.assessment
    best = found.wanted if found.advice.step is Step.REVIEW_SAMPLE and "count" not in request.args else None
    lists = {
        "best": best or assessed.tally.offered(count_asked(found)),
        "sample": found.sample,
        "decided": assessed.tally.decided,
    }
    sights = services().station.review.sights(slide_id)
    return {
        name: [_with_planes(each.id, sights) for each in members if each.id in sights.by_id]
        for name, members in lists.items()
    }


@blueprint.get("/slides/<int:slide_id>/fields")
def fields(slide_id: int) -> ResponseReturnValue:
    return {"fields": [documents.field(each) for each in services().station.review.fields(slide_id)]}


@blueprint.get("/fields/<int:field_id>")
def field(field_id: int) -> ResponseReturnValue:
    contents = services().station.review.field(field_id)
    sights, others = contents.sights, contents.other_objects
    return documents.field(contents.field) | {
        "suspects": [_sight(sight) | {"box": sight.box} for sight in sights],
        "other_objects": [{"label": each.label, "score": each.score, "box": each.box} for each in others],
    }


@blueprint.post("/decisions")
def decide() -> ResponseReturnValue:
    decision, reader = read(_Decision), current_reader().name
    services().station.quality.require_visible("suspect_id", *decision.suspects, reader=reader)
    bulk = services().station.review.decide(
        decision.suspects, decision.verdict, was=decision.was, reader=reader, manner=decision.manner
    )
    return {"suspects": decision.suspects, "verdict": decision.verdict, "bulk": bulk}


@blueprint.post("/decisions/<int:bulk>/undo")
def undo_bulk(bulk: int) -> ResponseReturnValue:
    services().station.review.undo_bulk(bulk, reader=current_reader().name)
    return {}


@blueprint.post("/suspects/<int:suspect_id>/stage")
def name_stage(suspect_id: int) -> ResponseReturnValue:
    stage = read(_Staging).stage
    services().station.review.name_stage(suspect_id, stage, reader=current_reader().name)
    return {"stage": stage}


@blueprint.post("/fields/<int:field_id>/marks")
def mark(field_id: int) -> ResponseReturnValue:
    point, reader = read(_Mark), current_reader().name
    suspect_id = services().station.review.mark(field_id, (point.x, point.y), point.stage, reader=reader)
    return {"id": suspect_id, "page": url_for("review.suspect", suspect_id=suspect_id)}, 201


@blueprint.get("/suspects/<int:suspect_id>.jpg")
def crop(suspect_id: int) -> ResponseReturnValue:
    return Response(services().station.review.crop(suspect_id), mimetype="image/jpeg")


@blueprint.get("/suspects/<int:suspect_id>/planes/<int:field_id>.jpg")
def plane(suspect_id: int, field_id: int) -> ResponseReturnValue:
    return Response(services().station.review.plane_crop(suspect_id, field_id), mimetype="image/jpeg")


@blueprint.get("/fields/<int:field_id>.jpg")
def picture(field_id: int) -> ResponseReturnValue:
    try:
        return send_file(services().station.review.picture_path(field_id).absolute(), conditional=False)
    except FileNotFoundError as error:
        raise RefusedError(Refusal.NOT_FOUND) from error


def _with_planes(suspect_id: int, sights: SlideSights) -> documents.Document:
    planes = [url_for(".plane", suspect_id=suspect_id, field_id=each.field.id) for each in sights.planes(suspect_id)]
    return _sight(sights.by_id[suspect_id]) | {"planes": planes}


def _sight(sight: StoredSuspect) -> documents.Document:
    decision = {"manner": sight.manner, "in_sample": sight.in_sample, "bulk": sight.bulk}
    return documents.suspect(sight.suspect) | {"stage_hint": sight.stage_hint} | decision
