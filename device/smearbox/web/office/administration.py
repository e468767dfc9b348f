"""The administrator's front page, and the audit trail."""

from dataclasses import replace

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.exam.terms import Film
from smearbox.records.audit import Event, latest_events
from smearbox.reports import words
from smearbox.web.office.query import PAGE_SIZE, requested_page
from smearbox.web.security import administrator, current_reader
from smearbox.web.services import services

blueprint = Blueprint("administration", __name__, url_prefix="/administration")

# Any other detail is a number, a name or a code, which no language changes.
_ABOUT_A_FILM = {"Former model restored", "Switched learning on", "Switched learning off"}


@blueprint.get("")
@administrator
def overview() -> ResponseReturnValue:
    return render_template("administration/overview.html")


@blueprint.get("/audit")
@administrator
def trail() -> ResponseReturnValue:
    page = requested_page()
    events = latest_events(
        services().database, limit=PAGE_SIZE + 1, offset=page * PAGE_SIZE, reader=current_reader().name
    )
    return render_template(
        "administration/audit.html",
        events=[_translated(event) for event in events[:PAGE_SIZE]],
        page=page,
        more=len(events) > PAGE_SIZE,
    )


def _translated(event: Event) -> Event:
    detail = gettext(words.FILMS[Film(event.detail)]) if event.action in _ABOUT_A_FILM else event.detail
    return replace(event, action=gettext(event.action), detail=detail)
