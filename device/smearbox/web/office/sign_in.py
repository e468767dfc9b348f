"""Sign in, switch reader, sign out, and change one's own PIN."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from flask_wtf import FlaskForm
from werkzeug.exceptions import BadRequest
from wtforms import Field, RadioField

from smearbox.records.accounts import Reader
from smearbox.station.office.sessions import IDLE_S, TooSoonError
from smearbox.web.inputs import pin_again_field, pin_field
from smearbox.web.language import speak_to
from smearbox.web.resuming import LARGEST_FORM_BYTES, keep_unsaved_form, next_page, page_after_sign_in
from smearbox.web.security import current_reader, issues_tokens, public, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("sign_in", __name__)


class SignInForm(FlaskForm):  # type: ignore[misc]
    name = RadioField(lazy_gettext("Who is reading?"), validate_choice=False)
    pin = pin_field(lazy_gettext("PIN"))


class NewPinForm(FlaskForm):  # type: ignore[misc]
    present = pin_field(lazy_gettext("Present PIN"))
    pin = pin_field(lazy_gettext("New PIN"), new=True)
    again = pin_again_field()


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def form() -> ResponseReturnValue:
    if services().demo:
        return redirect(next_page())
    names = [reader.name for reader in services().station.staff.readers() if reader.active]
    if not names:
        return redirect(url_for("first_use.claim"))
    returning = session.get("last_reader") if session.get("unsaved") else None
    entry = SignInForm(name=names[0] if len(names) == 1 else returning)
    entry.name.choices = [(name, name) for name in names]
    if entry.validate_on_submit():
        if not entry.name.data:
            entry.name.errors = [gettext("Choose your name.")]
        elif reader := _identify(entry.name.data, entry.pin):
            return sign_in_browser(reader)
    return render_template("staff/sign_in.html", form=entry), 422 if entry.errors else 200


@blueprint.post("/sign-out")
@public
def sign_out() -> ResponseReturnValue:
    services().station.staff.sign_out(session.pop("token", ""))
    # Messages that were waiting for this reader may name a patient.
    session.pop("_flashes", None)
    speak_to(None)
    return redirect(url_for(".form"))


@blueprint.get("/session")
def present() -> ResponseReturnValue:
    """An open page asks this now and then, and clears itself once its reader is no longer signed in."""
    return {"reader": current_reader().name, "idle_s": IDLE_S}


@blueprint.post("/session/unsent")
@public
@upload_limit(LARGEST_FORM_BYTES)
def keep_unsent() -> ResponseReturnValue:
    """Keep the half-filled form of a page that is clearing itself."""
    if g.reader is None:
        keep_unsaved_form(answers=request.form)
    return {}


@blueprint.route("/pin", methods=["GET", "POST"])
def change_pin() -> ResponseReturnValue:
    entry = NewPinForm()
    if entry.validate_on_submit() and (reader := _identify(current_reader().name, entry.present)):
        session["token"] = services().station.staff.change_own_pin(reader, entry.pin.data)
        flash(gettext("The PIN is changed."), "good")
        return redirect(url_for("bench.home"))
    return render_template("staff/pin.html", form=entry), 422 if entry.errors else 200


@blueprint.post("/api/sign-in")
@issues_tokens
def issue_token() -> ResponseReturnValue:
    try:
        reader = services().station.staff.identify(*posted_credentials())
    except TooSoonError as error:
        return {"error": _too_soon(error), "code": "too-many-requests"}, 429, {"Retry-After": str(error.wait_s)}
    if reader is None:
        abort(401, gettext("Wrong name or PIN."))
    return {"token": services().station.staff.sign_in(reader)}


@blueprint.post("/api/sign-out")
def revoke_token() -> ResponseReturnValue:
    services().station.staff.sign_out(
        request.authorization.token or "" if request.authorization else session.pop("token", "")
    )
    return {}


def sign_in_browser(reader: Reader) -> ResponseReturnValue:
    staff = services().station.staff
    staff.sessions.end(session.get("token", ""))
    session["token"] = staff.sign_in(reader)
    speak_to(reader)
    return redirect(page_after_sign_in(reader.name))


def posted_credentials() -> tuple[str, str]:
    """A script's name and PIN."""
    match request.get_json(silent=True):
        case {"name": str(name), "pin": str(pin)}:
            return name, pin
    raise BadRequest('Send JSON such as {"name": "Ama", "pin": "2580"}.')


def _identify(name: str, pin: Field) -> Reader | None:
    """A refusal goes beside the PIN's field."""
    try:
        reader = services().station.staff.identify(name, pin.data or "")
    except TooSoonError as error:
        pin.errors = [_too_soon(error)]
        return None
    if reader is None:
        pin.errors = [gettext("Wrong PIN.")]
    return reader


def _too_soon(error: TooSoonError) -> str:
    return str(gettext("Too many wrong PINs. Try again in %(seconds)d seconds.", seconds=error.wait_s))
