"""Quality assurance: the monthly blind second read, each reader's grade, and the agreement tables."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext, lazy_gettext
from flask_wtf import FlaskForm

from smearbox.exam.agreement import compare
from smearbox.exam.competence import FEWEST_SLIDES
from smearbox.exam.second_reads import OF_EACH
from smearbox.exam.signing import Answers
from smearbox.reports import words
from smearbox.reports.grades import SKILLS, box_call, signed_call
from smearbox.station.office.assurance import ReReadError
from smearbox.web.inputs import NumberField, any_of, one_of
from smearbox.web.office.query import present_month, requested_month
from smearbox.web.result_forms import CheckedForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

blueprint = Blueprint("quality", __name__, url_prefix="/quality")
for function in (compare, signed_call, box_call):
    blueprint.add_app_template_global(function)


class SecondReadForm(CheckedForm, FlaskForm):  # type: ignore[misc]
    outcome = one_of(lazy_gettext("Result"), words.OUTCOMES, required=True)
    species = any_of(lazy_gettext("Species"), words.SPECIES)
    parasites = NumberField(lazy_gettext("Parasites counted"), high=100_000, whole=True)
    cells = NumberField(lazy_gettext("White cells counted"), high=100_000, whole=True)

    def answers(self) -> Answers:
        parasites, cells = (int(field.data) if field.data else None for field in (self.parasites, self.cells))
        species = self.species.data or ()
        return Answers(outcome=self.outcome.data, species=species, hand_parasites=parasites, hand_cells=cells)


@blueprint.get("")
def overview() -> ResponseReturnValue:
    month = requested_month(default_offset=-1)
    sample = services().station.quality.sample(month, reader=current_reader().name)
    return render_template("quality/sample.html", month=month, sample=sample, of_each=OF_EACH)


@blueprint.post("/draw")
def draw() -> ResponseReturnValue:
    month = requested_month()
    if not services().station.quality.draw(month, reader=current_reader().name):
        flash(gettext("This month has no more signed slides to draw."), "warn")
    return redirect(url_for(".overview", month=month))


@blueprint.route("/second-reads/<int:drawn>", methods=["GET", "POST"])
def second_read(drawn: int) -> ResponseReturnValue:
    """`drawn` is a serial number. Under that name, the page would be hidden from the very reader that it is for."""
    quality, reader, form = services().station.quality, current_reader().name, SecondReadForm()
    if form.validate_on_submit():
        with form.showing_the_check({"hand_cells": "cells"}):
            month = quality.re_read(drawn, form.answers(), despite=form.despite.data or (), reader=reader)
            return redirect(url_for(".overview", month=month))
    examination = quality.slide_to_re_read(drawn, reader=reader)
    return render_template("quality/second_read.html", examination=examination, form=form), 422 if form.errors else 200


@blueprint.post("/give-up")
def give_up() -> ResponseReturnValue:
    serials = [serial for serial in request.form.getlist("serial", int) if 0 < serial < 2**63]
    services().station.quality.give_up(serials, reader=current_reader().name)
    return redirect(
        url_for("examinations.show", serial=serials[0]) if len(serials) == 1 else url_for("register.search")
    )


@blueprint.get("/grades")
def grades() -> ResponseReturnValue:
    report = services().station.quality.report(present_month(), reader=current_reader().name)
    return render_template("quality/grades.html", report=report, skills=SKILLS, fewest=FEWEST_SLIDES)


@blueprint.get("/agreement")
def tables() -> ResponseReturnValue:
    report = services().station.quality.report(present_month(), reader=current_reader().name)
    return render_template("quality/agreement.html", report=report)


@blueprint.errorhandler(ReReadError)
def _not_for_this_reader(error: ReReadError) -> ResponseReturnValue:
    flash(gettext(str(error)), "warn")
    return redirect(url_for(".overview", month=error.month))
