"""Control slides and proficiency rounds: what is known of each slide, and how it was read."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from flask_wtf import FlaskForm
from wtforms.validators import Length

from smearbox.exam.competence import HIGHEST_PER_UL, ControlError, ControlSlide
from smearbox.exam.result import Outcome, Species
from smearbox.reports import words
from smearbox.tables import LARGEST_BYTES, TableError
from smearbox.web.inputs import LineField, NumberField, any_of, one_of, translated
from smearbox.web.office.query import PAGE_SIZE, present_month, requested_page
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import administrator, current_reader, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("controls", __name__)

_KNOWN_OUTCOMES = {outcome: words.OUTCOMES[outcome] for outcome in (Outcome.POSITIVE, Outcome.NEGATIVE)}
_KNOWN_SPECIES = {species: word for species, word in words.SPECIES.items() if species is not Species.UNDETERMINED}


class ControlForm(ResumableForm, FlaskForm):  # type: ignore[misc]
    code = LineField(lazy_gettext("Code on the slide"))
    outcome = one_of(lazy_gettext("Known result"), _KNOWN_OUTCOMES, required=True)
    species = any_of(lazy_gettext("Species"), _KNOWN_SPECIES)
    per_ul = NumberField(lazy_gettext("Known density per µL, if any"), high=HIGHEST_PER_UL, whole=True)

    def slide(self) -> ControlSlide:
        species = tuple(each for each in Species if each in (self.species.data or ()))
        return ControlSlide(self.code.data or "", self.outcome.data.has_parasites, species, self.per_ul.data or None)


class RoundForm(ResumableForm, FlaskForm):  # type: ignore[misc]
    name = LineField(
        lazy_gettext("Name of the round"), [Length(1, 40, lazy_gettext("Give a name of at most 40 letters."))]
    )


@blueprint.get("/quality/controls")
def readings() -> ResponseReturnValue:
    quality, page = services().station.quality, requested_page()
    rest = quality.control_readings(present_month(), reader=current_reader().name)[page * PAGE_SIZE :]
    return render_template(
        "quality/controls.html",
        readings=rest[:PAGE_SIZE],
        rounds=quality.rounds(),
        page=page,
        more=len(rest) > PAGE_SIZE,
    )


@blueprint.route("/administration/controls", methods=["GET", "POST"])
@administrator
def known() -> ResponseReturnValue:
    """The answers, which readers must not see."""
    quality, form = services().station.quality, ControlForm()
    if form.validate_on_submit():
        try:
            quality.add_control_slide(form.slide(), reader=current_reader().name)
            return redirect(url_for(".known"))
        except ControlError as error:
            form[error.field].errors = [translated(error)]
    page = render_template("administration/controls.html", slides=quality.control_slides(), form=form)
    return page, 422 if form.errors else 200


@blueprint.post("/administration/controls/remove")
@administrator
def remove() -> ResponseReturnValue:
    services().station.quality.remove_control_slide(request.form["code"], reader=current_reader().name)
    return redirect(url_for(".known"))


@blueprint.route("/administration/rounds", methods=["GET", "POST"])
@administrator
@upload_limit(2 * LARGEST_BYTES)
def rounds() -> ResponseReturnValue:
    quality, form, problem = services().station.quality, RoundForm(), ""
    if form.validate_on_submit():
        try:
            quality.open_round(form.name.data or "", request.files["sheet"].read(), reader=current_reader().name)
            flash(gettext("The round is open. Its answers stay hidden until you close it."), "good")
            return redirect(url_for(".rounds"))
        except (TableError, ControlError) as error:
            problem = translated(error)
    page = render_template("administration/rounds.html", rounds=quality.rounds(), form=form, problem=problem)
    return page, 422 if form.errors or problem else 200


@blueprint.post("/administration/rounds/<int:round_id>/close")
@administrator
def close_round(round_id: int) -> ResponseReturnValue:
    services().station.quality.close_round(round_id, reader=current_reader().name)
    return redirect(url_for("quality.grades"))


@blueprint.post("/administration/rounds/<int:round_id>/withdraw")
@administrator
def withdraw_round(round_id: int) -> ResponseReturnValue:
    services().station.quality.withdraw_round(round_id, reader=current_reader().name)
    return redirect(url_for(".rounds"))
