"""The page on which a phone's own photos count a slide."""

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from smearbox.station.photos import inbox
from smearbox.web.display import slide_texts
from smearbox.web.services import services

blueprint = Blueprint("photos", __name__)


@blueprint.get("/slides/<int:slide_id>/photos")
def add(slide_id: int) -> ResponseReturnValue:
    case, assessed = services().slide(slide_id)
    if not case.examination.open:
        return redirect(url_for("examinations.show", serial=case.examination.serial))
    limits = {
        "megapixels": inbox.MAX_PHOTO_PIXELS // 10**6,
        "photo": inbox.MAX_PHOTO_BYTES >> 20,
        "video": inbox.MAX_VIDEO_BYTES >> 20,
    }
    return render_template(
        "bench/photos.html",
        examination=case.examination,
        assessed=assessed,
        display={"texts": slide_texts(assessed)},
        has_camera=not services().station.feed.state.photos_only,
        limits=limits,
    )
