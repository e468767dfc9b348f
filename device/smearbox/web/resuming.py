"""Bring a reader back to where they were: to the page, and to a form that they sent after their session had ended.

Such a form is never acted on. It is shown again to the same reader, filled in, beside the figures as they stand then.
"""

import re
import threading
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlsplit

from flask import Flask, current_app, flash, g, request, session, url_for
from flask_babel import gettext
from werkzeug.datastructures import MultiDict
from wtforms import Form

from smearbox.web.services import services

LARGEST_FORM_BYTES = 2**16
KEPT_S = 12 * 3600

_MOST_FORMS_OF_A_READER = 5
_OWN_PAGE = re.compile(r"(/|(/[\w.-]+)+/?)(\?[\w.~%+=&:,*-]*)?", re.ASCII)


class ResumableForm(Form):
    """The base of every form that a signed-in reader fills in. It starts from their unsaved answers, if any wait."""

    def process(self, formdata: Any = None, *args: Any, **kwargs: Any) -> None:
        unsaved: MultiDict[str, str] = g.get("unsaved_answers", MultiDict())
        resumed = not g.get("answers_taken") and any(name in self for name in unsaved)
        super().process(unsaved if resumed else formdata, *args, **kwargs)


def take_unsaved_answers() -> MultiDict[str, str] | None:
    """The answers that the reader sent too late to this page, for a caller that fills in the form itself."""
    g.answers_taken = True
    return cast("MultiDict[str, str] | None", g.get("unsaved_answers"))


@dataclass(frozen=True)
class _UnsavedForm:
    reader: str
    page: str
    answers: MultiDict[str, str]
    sent_at_s: float


class _UnsavedForms:
    """Forms that wait for their sender, in the box's memory: nothing of a patient may stay in a shared phone."""

    def __init__(self) -> None:
        self._forms: list[_UnsavedForm] = []
        self._lock = threading.Lock()

    def add(self, form: _UnsavedForm) -> None:
        with self._lock:
            others = [each for each in self._forms if each.reader != form.reader]
            own = [each for each in self._forms if each.reader == form.reader and each.page != form.page]
            self._forms = others + [*own, form][-_MOST_FORMS_OF_A_READER:]

    def latest(self, reader: str, page: str | None = None, *, take: bool = False) -> _UnsavedForm | None:
        now_s = services().clock.elapsed_s()
        with self._lock:
            self._forms = [each for each in self._forms if now_s - each.sent_at_s <= KEPT_S]
            own = [each for each in self._forms if each.reader == reader and page in (None, each.page)]
            if own and take:
                self._forms.remove(own[-1])
            return own[-1] if own else None


def install(app: Flask) -> None:
    """Call this after the guard is installed, which finds the reader."""
    app.extensions["unsaved_forms"] = _UnsavedForms()
    app.jinja_env.globals["current_page"] = current_page
    app.before_request(_take_up_unsaved_form)


def current_page() -> str:
    """The address that shows this page again. For a form that posts elsewhere, that is the page that it was on."""
    routes = current_app.url_map.bind("")
    for url in (request.url, request.referrer or ""):
        parts = urlsplit(url) if url.startswith(request.host_url) else None
        if parts and routes.test(parts.path, "GET"):
            query = request.query_string.decode("latin-1") if url == request.url else parts.query
            return f"{parts.path}?{query}".removesuffix("?")
    return url_for("bench.home")


def next_page() -> str:
    """The page that a form was asked to lead to, if it is one of this box's."""
    page = request.values.get("next", "")
    return page if _OWN_PAGE.fullmatch(page) else url_for("bench.home")


def keep_unsaved_form(*, answers: MultiDict[str, str] | None) -> None:
    """Note that this request changed nothing, and keep its `answers` for the reader who last used this browser."""
    session["unsaved"] = True
    if answers is not None and (reader := session.get("last_reader")):
        _unsaved_forms().add(_UnsavedForm(reader, current_page(), answers, services().clock.elapsed_s()))


def forget_unsaved_forms() -> None:
    current_app.extensions["unsaved_forms"] = _UnsavedForms()


def page_after_sign_in(reader: str) -> str:
    """The reader's unsaved form, or else the page that was asked for. Nobody is led on as if a form was saved."""
    former, session["last_reader"] = session.get("last_reader"), reader
    own = _unsaved_forms().latest(reader)
    if session.pop("unsaved", False):
        if former and former != reader and _unsaved_forms().latest(former):
            flash(
                gettext("The form that %(name)s sent is not saved. It waits until they sign in.", name=former), "warn"
            )
        elif not own:
            flash(gettext("What you sent before signing in was not saved. Do it again."), "warn")
    return own.page if own else next_page()


def _take_up_unsaved_form() -> None:
    reader = g.get("reader")
    if not reader or request.method != "GET" or request.url_rule is None:
        return
    if form := _unsaved_forms().latest(reader.name, current_page(), take=True):
        g.unsaved_answers = form.answers
        flash(gettext("This is not saved yet, because your session had ended. Check it, and send it again."), "warn")


def _unsaved_forms() -> _UnsavedForms:
    return cast(_UnsavedForms, current_app.extensions["unsaved_forms"])
