"""Add readers, give one a new PIN, and close an account."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from flask_wtf import FlaskForm
from wtforms import BooleanField, Field

from smearbox.records.accounts import AccountError, checked_name, checked_pin
from smearbox.web.edits import edit_of, editing
from smearbox.web.inputs import LineField, account_check, pin_field
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import administrator, current_reader
from smearbox.web.services import services

blueprint = Blueprint("readers", __name__, url_prefix="/administration")


class NewReaderForm(ResumableForm, FlaskForm):  # type: ignore[misc]
    name = LineField(lazy_gettext("Name"), [account_check(checked_name)])
    pin = pin_field(lazy_gettext("PIN"), new=True)
    administrator = BooleanField(lazy_gettext("Administrator"))


class ReaderForm(ResumableForm, FlaskForm):  # type: ignore[misc]
    active = BooleanField(lazy_gettext("May sign in"))
    administrator = BooleanField(lazy_gettext("Administrator"))
    pin = pin_field(lazy_gettext("New PIN"))

    def validate_pin(self, pin: Field) -> None:
        if pin.data:
            account_check(checked_pin)(self, pin)


@blueprint.route("/readers", methods=["GET", "POST"])
@administrator
def overview() -> ResponseReturnValue:
    staff, form = services().station.staff, NewReaderForm()
    if form.validate_on_submit():
        try:
            name, by = form.name.data or "", current_reader().name
            staff.add(name, form.pin.data, administrator=form.administrator.data, by=by)
        except AccountError as error:
            form.name.errors = [gettext(str(error))]
        else:
            return redirect(url_for(".overview"))
    page = render_template("administration/readers.html", readers=staff.readers(), form=form)
    return page, 422 if form.errors else 200


@blueprint.route("/reader", methods=["GET", "POST"])
@administrator
@editing()
def edit() -> ResponseReturnValue:
    account = services().station.staff.find(request.args.get("name", "")) or abort(404)
    edited = edit_of(lambda: ReaderForm(formdata=None, obj=account), ReaderForm)
    form = edited.form
    if edited.may_be_saved():
        try:
            services().station.staff.change(
                account,
                administrator=form.administrator.data,
                active=form.active.data,
                pin=form.pin.data,
                by=current_reader().name,
            )
        except AccountError as error:
            form.administrator.errors = [gettext(str(error))]
        else:
            flash(gettext("Saved."), "good")
            return redirect(url_for(".overview"))
    return render_template("administration/reader.html", account=account, form=form, edit=edited), edited.status
