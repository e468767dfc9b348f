"""Make the first administrator, or recover a lost one, with the box in hand."""

import secrets

from flask import Blueprint, abort, flash, redirect, render_template, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from flask_wtf import FlaskForm
from werkzeug.exceptions import Gone

from smearbox.records.accounts import AccountError, checked_name, checked_pin
from smearbox.station.office.button_proofs import CLAIM_S, PRESSES_NEEDED, ClaimError
from smearbox.web.inputs import LineField, account_check, pin_again_field, pin_field
from smearbox.web.office.sign_in import posted_credentials, sign_in_browser
from smearbox.web.security import issues_tokens, public
from smearbox.web.services import services

blueprint = Blueprint("first_use", __name__)


class AdministratorForm(FlaskForm):  # type: ignore[misc]
    name = LineField(lazy_gettext("Your name"), [account_check(checked_name)])
    pin = pin_field(lazy_gettext("New PIN"), new=True)
    again = pin_again_field()


@blueprint.route("/first-use", methods=["GET", "POST"])
@public
def claim() -> ResponseReturnValue:
    form, problem = AdministratorForm(), None
    # Set when the form is shown, since the answer to the first of two quick taps never reaches the browser.
    browser = session.setdefault("browser", secrets.token_urlsafe(16))
    if form.validate_on_submit():
        try:
            session["claim"] = services().station.staff.claims.make(form.name.data or "", form.pin.data, browser)
            return redirect(url_for(".press"))
        except ClaimError as error:
            problem = gettext(str(error))
    recovering = services().station.staff.has_administrator()
    page = render_template("staff/first_use.html", form=form, problem=problem, recovering=recovering)
    return page, 422 if form.errors or problem else 200


@blueprint.get("/first-use/press")
@public
def press() -> ResponseReturnValue:
    """Loads itself again every second, until the button has been pressed."""
    key = session.get("claim", "")
    try:
        reader = services().station.staff.redeem_claim(key)
        if reader is None:
            left = services().station.staff.claims.presses_left(key)
            return render_template("staff/press.html", left=left, needed=PRESSES_NEEDED), {"Refresh": "1"}
    except ClaimError as error:
        flash(gettext(str(error)), "bad")
        return redirect(url_for(".claim"))
    return sign_in_browser(reader)


@blueprint.post("/api/first-use")
@issues_tokens
def claim_by_script() -> ResponseReturnValue:
    name, pin = posted_credentials()
    try:
        key = services().station.staff.claims.make(checked_name(name), checked_pin(pin))
    except (AccountError, ClaimError) as error:
        abort(409 if isinstance(error, ClaimError) else 400, gettext(str(error)))
    return {"claim": key, "presses_left": PRESSES_NEEDED, "seconds": CLAIM_S}, 202


@blueprint.post("/api/first-use/<key>")
@issues_tokens
def redeem_by_script(key: str) -> ResponseReturnValue:
    try:
        if reader := services().station.staff.redeem_claim(key):
            return {"token": services().station.staff.sign_in(reader)}
        return {"claim": key, "presses_left": services().station.staff.claims.presses_left(key)}, 202
    except ClaimError as error:
        raise Gone(gettext(str(error))) from error
