"""Photos and videos as a slide's fields: send each file, have them read, and follow what comes of them."""

from typing import Annotated

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext, ngettext
from pydantic import Field

from smearbox.reading.files.frames import Framing
from smearbox.reading.scales import Scales
from smearbox.records.examinations import Examination
from smearbox.records.photos import Photo
from smearbox.station.photos.counting import LIVE_CLIP, OTHER_PATIENT, TOO_COARSE
from smearbox.station.photos.inbox import MAX_PHOTO_PIXELS, Sender
from smearbox.station.photos.uploads import PhotoNews
from smearbox.translations import N_
from smearbox.vision.frame_gates import Reason
from smearbox.web import messages
from smearbox.web.api import documents
from smearbox.web.api.bench import Undo
from smearbox.web.api.bodies import Body, read
from smearbox.web.display import slide_texts
from smearbox.web.pieces import receive_piece
from smearbox.web.security import current_reader, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("photos_api", __name__, url_prefix="/api/slides/<int:slide_id>/photos")

MAX_PIECE_BYTES = 32 * 2**20
_LONGEST_KEY = 64

_TOO_COARSE = N_(
    "Too coarse to show a parasite. Use the 100x objective. Record a video in the camera app, and then choose it here."
)
_REASONS: dict[str, str] = {
    **{reason.value: text for reason, text in messages.REASONS.items()},
    Reason.REPEAT: N_("This film was counted already."),
    Reason.WRONG_FILM: N_("This looks like the other film, or the scale is wrong."),
    Reason.UNREADABLE: N_("Damaged, grey, or not a picture or video that the box reads."),
    LIVE_CLIP: N_("The clip of a live photo, which is read in its place."),
    OTHER_PATIENT: N_("This file was counted for another examination."),
    TOO_COARSE: _TOO_COARSE,
}
_STATUSES = {
    "undone": N_("Taken back"),
    "waiting": N_("Waiting"),
    "needs-scale": N_("Waiting for the scale"),
    "unfinished": N_("Not read to its end. Choose it again."),
}
_NEWS = {
    PhotoNews.SCALE_FOUND: N_("This phone's scale is set. Keep its zoom as it is."),
    PhotoNews.NO_RED_CELLS: N_("Too few red cells to measure. Take a sharp photo where they lie side by side."),
    PhotoNews.ZOOM_FOLLOWED: N_("The zoom has changed. The new scale was measured from the red cells."),
    PhotoNews.ZOOM_CHANGED: N_("The zoom has changed since this phone's scale was set."),
    PhotoNews.TOO_COARSE: _TOO_COARSE,
    PhotoNews.SCALE_DIFFERS: N_(
        "Some of these were counted at another scale, and are left as they are. To use this one, take them back "
        "and send them once more."
    ),
    PhotoNews.FAILED: N_("Something went wrong in the box. Choose the photos again: none is counted twice."),
}
_OTHER_FRAMING = N_("That photo has another size or zoom than the waiting ones. Take it as you took them.")

_Scale = Annotated[float, Field(ge=0.005, le=1)]


class _Read(Body):
    um_per_px: _Scale | dict[Annotated[str, Field(pattern=r"^[0-9]{1,6}x[0-9]{1,6}$")], _Scale] | None = None

    def scales(self) -> Scales:
        if not isinstance(self.um_per_px, dict):
            return Scales(self.um_per_px)
        sides = ([int(side) for side in size.split("x")] for size in self.um_per_px)
        return Scales(given_for_size=dict(zip(map(Framing.of, sides), self.um_per_px.values(), strict=True)))


@blueprint.get("")
def report(slide_id: int) -> ResponseReturnValue:
    return _report(slide_id)


@blueprint.put("/<name>")
@upload_limit(MAX_PIECE_BYTES)
def send(slide_id: int, name: str) -> ResponseReturnValue:
    sender, key, set_up = _sender(slide_id), _name("key"), request.args.get("set_up") == "true"
    return receive_piece(lambda piece: services().station.photos.receive(sender, name, piece, key=key, set_up=set_up))


@blueprint.post("/read")
def read_sent(slide_id: int) -> ResponseReturnValue:
    services().station.photos.read(_sender(slide_id), read(_Read).scales())
    return _report(slide_id), 202


@blueprint.post("/discard")
def discard(slide_id: int) -> ResponseReturnValue:
    services().station.photos.discard(_sender(slide_id))
    return _report(slide_id)


@blueprint.post("/undo")
def undo(slide_id: int) -> ResponseReturnValue:
    asked = read(Undo)
    services().station.slides.undo_photo(slide_id, asked.field, deleting=asked.deleting, reader=current_reader().name)
    return _report(slide_id)


def _sender(slide_id: int) -> Sender:
    return Sender(slide_id, _name("phone"))


def _name(parameter: str) -> str | None:
    if len(value := request.args.get(parameter, "")) > _LONGEST_KEY:
        abort(422, gettext("%(name)s has more than %(most)d characters.", name=parameter, most=_LONGEST_KEY))
    return value or None


def _report(slide_id: int) -> documents.Document:
    found = services().station.photos.report(_sender(slide_id))
    _, assessed = services().slide(slide_id)
    unscaled = [upload for upload in found.waiting if upload.unscaled]
    waiting_names, reading = {upload.name for upload in unscaled}, found.progress is not None
    texts = _NEWS | ({PhotoNews.SCALE_FOUND: _OTHER_FRAMING} if unscaled and not reading else {})
    news = [gettext(text) for each, text in texts.items() if each in found.news]
    return {
        "reading": reading,
        "progress": found.progress,
        "photos": [
            _photo(photo, found.owners.get(photo.id), reading=reading, unscaled=photo.name in waiting_names)
            | {"last": photo.id == found.last_photo}
            for photo in found.photos
        ],
        "waiting": [{"name": each.name, "size": each.size, "received": each.received} for each in found.waiting],
        "needs_scale": list(dict.fromkeys(str(upload.unscaled) for upload in unscaled)),
        "scales": [{"size": str(Framing(*scale.framing)), "um_per_px": scale.um_per_px} for scale in found.scales],
        "news": sorted(found.news),
        "refusal": found.refusal,
        "slide": documents.slide(assessed),
        "display": {
            "news": news + ([gettext(messages.REFUSALS[found.refusal])] if found.refusal else []),
            "texts": slide_texts(assessed),
        },
    }


def _photo(photo: Photo, owner: Examination | None, *, reading: bool, unscaled: bool) -> documents.Document:
    if photo.fields_given is None:
        status = "needs-scale" if unscaled else "waiting" if reading else "unfinished"
    else:
        status = "counted" if photo.fields else "set-aside" if photo.reason else "undone"
    listed = {"name": photo.name, "status": status, "fields": photo.fields, "reason": photo.reason}
    return listed | {
        "um_per_px": photo.um_per_px,
        "counted_for": owner and owner.serial,
        "text": _text(photo, owner, status),
    }


def _text(photo: Photo, owner: Examination | None, status: str) -> str:
    if owner:
        text = gettext(
            "This file was counted for %(code)s, No. %(serial)d. If it belongs here, take it back there first.",
            code=owner.patient.patient_code,
            serial=owner.serial,
        )
        return str(text)
    if status == "counted":
        return str(ngettext("%(num)d field counted", "%(num)d fields counted", photo.fields))
    if status == "set-aside" and photo.reason == Reason.TOO_LARGE and not photo.um_per_px:
        text = gettext(
            "Too large. Send a plain JPEG of up to %(most)d megapixels, or a video of up to 4K.",
            most=MAX_PHOTO_PIXELS // 10**6,
        )
        return str(text)
    return str(gettext(_STATUSES.get(status) or _REASONS[photo.reason or ""]))
