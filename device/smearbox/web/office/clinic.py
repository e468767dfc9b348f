"""The clinic's name, and its DHIS2 settings: typed, or picked from the data set's metadata file."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, HiddenField, SelectChoice, SelectField
from wtforms.form import BaseForm
from wtforms.validators import Length

from smearbox.exam.ages import USUAL_AGE_BANDS
from smearbox.records import dhis2
from smearbox.records.dhis2 import Dhis2Error, Dhis2Settings, checked_dhis2, group_key
from smearbox.records.dhis2_metadata import LARGEST_METADATA_BYTES, DataSet, MetadataError
from smearbox.records.examinations import Sex
from smearbox.reports import words
from smearbox.station.office.reporting import ClinicSettings
from smearbox.web.edits import Edit, edit_of, editing, unedited
from smearbox.web.inputs import LineField, translated
from smearbox.web.security import administrator, current_reader, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("clinic", __name__, url_prefix="/administration/clinic")
blueprint.add_app_template_global(translated)


@blueprint.route("", methods=["GET", "POST"])
@administrator
@editing()
def details() -> ResponseReturnValue:
    reporting = services().station.reporting
    clinic = reporting.clinic()
    edit = edit_of(partial(_stored_form, clinic), partial(_filled_form, clinic))
    form = edit.form
    if edit.may_be_saved():
        typed = {key: "yes" if value is True else value or "" for key, value in form.data.items()}
        try:
            reporting.set_clinic(typed.pop("name"), typed, reader=current_reader().name)
        except Dhis2Error as error:
            form[error.key].errors = [translated(error)]
        else:
            if reporting.clinic().dhis2.age_bands != clinic.dhis2.age_bands:
                flash(gettext("The age bands are saved. Now give each its combinations."), "warn")
                return redirect(url_for(".details"))
            flash(gettext("Saved."), "good")
            return redirect(url_for("administration.overview"))
    return _page(clinic, edit), edit.status


@blueprint.post("/metadata")
@administrator
@upload_limit(LARGEST_METADATA_BYTES)
def metadata() -> ResponseReturnValue:
    reporting = services().station.reporting
    try:
        content = None if "forget" in request.form else request.files["metadata"].read()
        reporting.use_metadata(content, reader=current_reader().name)
    except MetadataError as error:
        clinic = reporting.clinic()
        return _page(clinic, unedited(_stored_form(clinic)), translated(error)), 422
    return redirect(url_for(".details"))


@blueprint.post("/data-set")
@administrator
def data_set() -> ResponseReturnValue:
    services().station.reporting.choose_data_set(request.form["name"], reader=current_reader().name)
    return redirect(url_for(".details"))


@blueprint.app_template_global()
def dhis2_labels(settings: Dhis2Settings) -> dict[str, str]:
    """What each identifier stands for, by its key."""
    return {
        dhis2.ORG_UNIT: gettext("Organisation unit"),
        dhis2.TESTED: gettext("Data element: tested by microscopy"),
        dhis2.POSITIVE: gettext("Data element: positive by microscopy"),
        dhis2.ATTRIBUTE: gettext("Attribute option combination"),
        **{
            group_key(band.label, sex): f"{gettext(words.SEXES[sex])}, {band.label}"
            for band in settings.age_bands
            for sex in Sex
        },
        dhis2.UNRECORDED: gettext("Age or sex not recorded"),
        **{key: words.SPECIES[species] for species, key in dhis2.SPECIES_KEYS.items()},
        dhis2.MIXED: gettext("Mixed infection"),
    }


def _page(clinic: ClinicSettings, edit: Edit[BaseForm], problem: str = "") -> str:
    form = edit.form
    groups = [field for field in form if field.name.endswith((*(f"_{sex}" for sex in Sex), dhis2.UNRECORDED))]
    species = [form[key] for key in dhis2.SPECIES_ELEMENTS]
    return render_template(
        "administration/clinic.html",
        form=form,
        edit=edit,
        groups=groups,
        species=species,
        data_set=clinic.data_set,
        offered=clinic.offered_data_sets,
        problem=problem,
    )


def _stored_form(clinic: ClinicSettings) -> BaseForm:
    """The form as it was saved. A code that the data set knows is shown as its UID, and any other fault is marked."""
    codes = clinic.data_set.codes if clinic.data_set else {}
    known = {key: codes.get(identifier, identifier) for key, identifier in clinic.dhis2.identifiers.items()}
    settings = Dhis2Settings({**clinic.dhis2.values, **known})
    form = _form(settings, clinic.data_set, settings.values)
    form.process(data={"name": clinic.name, **settings.values})
    for fault in settings.faults():
        form[fault.key].errors = [translated(fault)]
    return form


def _filled_form(clinic: ClinicSettings, answers: MultiDict[str, str]) -> BaseForm:
    """The form for the age bands among these answers."""
    banded = clinic.dhis2
    with suppress(Dhis2Error):
        banded = Dhis2Settings(checked_dhis2({dhis2.AGE_BANDS: answers.get(dhis2.AGE_BANDS, "")}))
    form = _form(banded, clinic.data_set, answers)
    form.process(answers)
    return form


def _form(settings: Dhis2Settings, data_set: DataSet | None, present: Mapping[str, str]) -> BaseForm:
    usual_bands = ", ".join(band.label for band in USUAL_AGE_BANDS)
    fields: dict[str, Any] = {
        "name": LineField(gettext("Name on the reports"), [Length(max=100, message=gettext("That is too long."))]),
        dhis2.AGE_BANDS: LineField(gettext("Age bands"), render_kw={"placeholder": usual_bands}),
        dhis2.SPECIES_TOTALS: BooleanField(gettext("One total for each species, not split by age and sex")),
        dhis2.NO_ZERO: HiddenField(),
    }
    for key, label in dhis2_labels(settings).items():
        if names := _choices(key, data_set):
            # What is set stays on offer, so that opening the page loses nothing.
            choices = {"": "", present.get(key, ""): present.get(key, "")} | names
            fields[key] = SelectField(
                label, choices=[SelectChoice(*each) for each in choices.items()], validate_choice=False
            )
        else:
            fields[key] = LineField(label, render_kw={"autocapitalize": "off", "spellcheck": "false"})
    return BaseForm(list(fields.items()))


def _choices(key: str, data_set: DataSet | None) -> dict[str, str]:
    if data_set is None:
        return {}
    if key in dhis2.ELEMENTS:
        return {uid: element.name for uid, element in data_set.elements.items()}
    if key == dhis2.ORG_UNIT:
        # The usual export has the units' identifiers without their names.
        return data_set.org_units if all(data_set.org_units.values()) else {}
    return data_set.attributes if key == dhis2.ATTRIBUTE else data_set.combinations
