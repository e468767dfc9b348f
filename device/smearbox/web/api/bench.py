"""The slide on the stage: its state, its live view, and the presses that count it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext, ngettext
from pydantic import Field

from smearbox.station.bench.slides import ConfirmedParasitesError, NotLastFieldError
from smearbox.web.api import documents
from smearbox.web.api.bodies import Body, read
from smearbox.web.blinding import is_hidden
from smearbox.web.security import current_hand, current_reader
from smearbox.web.services import services

blueprint = Blueprint("bench_api", __name__, url_prefix="/api")


class _Waiting:
    """A request that waits holds one of the server's threads, so only a few may. The rest are answered at once."""

    def __init__(self, places: int, patience_s: float) -> None:
        self.places = places
        self._free = threading.BoundedSemaphore(places)
        self._patience_s = patience_s

    @contextmanager
    def patience_s(self) -> Iterator[float]:
        has_place = self._free.acquire(blocking=False)
        try:
            yield self._patience_s if has_place else 0.0
        finally:
            if has_place:
                self._free.release()


_FOR_STATE, _FOR_PICTURE = _Waiting(6, 4.0), _Waiting(3, 1.0)
MOST_WAITING = _FOR_STATE.places + _FOR_PICTURE.places


class _Press(Body):
    key: Annotated[str, Field(min_length=1, max_length=64)] | None = None


class _Deletion(Body):
    deleting: list[int] = Field(default_factory=list)


class Undo(_Deletion):
    field: int | None = None


class _Sweep(Body):
    on: bool


class _Find(Body):
    on: bool = True


@blueprint.get("/bench")
def state() -> ResponseReturnValue:
    after = request.args.get("after", type=int)
    if after is None:
        return _bench()
    with _FOR_STATE.patience_s() as patience_s:
        return documents.bench(*services().station.feed.read(after, patience_s))


@blueprint.post("/bench/leave")
def leave() -> ResponseReturnValue:
    services().station.slides.leave(current_hand())
    return _bench()


@blueprint.get("/live.jpg")
def live() -> ResponseReturnValue:
    with _FOR_PICTURE.patience_s() as patience_s:
        picture = services().station.live.latest(patience_s)
    if picture is None or is_hidden(services().station.feed.state):
        return "", 204
    focus = {} if picture.focus is None else {"X-Focus": f"{picture.focus:.2f}"}
    return Response(picture.jpeg, headers=focus, mimetype="image/jpeg")


@blueprint.get("/slides/<int:slide_id>/map.png")
def coverage(slide_id: int) -> ResponseReturnValue:
    return Response(services().station.slides.map_png(slide_id), mimetype="image/png")


@blueprint.post("/slides/<int:slide_id>/identify")
def identify(slide_id: int) -> ResponseReturnValue:
    services().station.slides.identify(slide_id, current_hand())
    return _bench()


@blueprint.post("/slides/<int:slide_id>/press")
def press(slide_id: int) -> ResponseReturnValue:
    result = services().station.press(slide_id, current_hand(), read(_Press).key)
    return _bench() | {"last": documents.press_result(result)}


@blueprint.post("/slides/<int:slide_id>/undo")
def undo(slide_id: int) -> ResponseReturnValue:
    asked = read(Undo)
    services().station.slides.undo(slide_id, asked.field, deleting=asked.deleting, reader=current_reader().name)
    return _bench()


@blueprint.post("/slides/<int:slide_id>/sweep")
def sweep(slide_id: int) -> ResponseReturnValue:
    services().station.slides.sweep(slide_id, current_hand(), on=read(_Sweep).on)
    return _bench()


@blueprint.post("/suspects/<int:suspect_id>/find")
def find(suspect_id: int) -> ResponseReturnValue:
    services().station.slides.find(suspect_id, on=read(_Find).on)
    return _bench()


@blueprint.post("/slides/<int:slide_id>/park")
def park(slide_id: int) -> ResponseReturnValue:
    services().station.slides.park(slide_id, current_hand())
    return _bench()


@blueprint.post("/slides/<int:slide_id>/clear")
def clear(slide_id: int) -> ResponseReturnValue:
    services().station.slides.clear(slide_id, deleting=read(_Deletion).deleting, reader=current_reader().name)
    return _bench()


@blueprint.app_errorhandler(NotLastFieldError)
def _not_the_last(error: NotLastFieldError) -> ResponseReturnValue:
    message = gettext("That field is not the last one any more, so nothing more was undone.")
    return {"error": message, "code": error.refusal}, 409


@blueprint.app_errorhandler(ConfirmedParasitesError)
def _ask_first(error: ConfirmedParasitesError) -> ResponseReturnValue:
    question = ngettext(
        "This deletes %(num)d confirmed parasite, with its picture. Delete it?",
        "This deletes %(num)d confirmed parasites, with their pictures. Delete them?",
        len(error.suspect_ids),
    )
    return {"error": question, "code": error.refusal, "confirmed": error.suspect_ids}, 409


def _bench() -> documents.Document:
    return documents.bench(*services().station.feed.read())
