"""The patient's details and the result. The pages and the API check them with these same forms."""

from dataclasses import asdict
from datetime import datetime
from typing import Any, Self

from flask_babel import gettext, lazy_gettext
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, DateTimeLocalField, Field, Form
from wtforms.validators import DataRequired, Length, Optional, ValidationError
from wtforms.widgets import HiddenInput

from smearbox.exam.findings import Finding
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, Stage
from smearbox.records.examinations import Patient, Purpose
from smearbox.reports import words
from smearbox.station import paperwork
from smearbox.station.case import Case
from smearbox.station.paperwork import Signature
from smearbox.station.refusals import ObjectionError, Refusal, RefusedError
from smearbox.translations import N_
from smearbox.web import wording
from smearbox.web.inputs import LineField, NumberField, any_of, one_of
from smearbox.web.security import audit, current_reader
from smearbox.web.services import services

_TOO_LONG = lazy_gettext("That is too long.")
_EARLIEST = datetime(2020, 1, 1)
_FIELD_AT_FAULT = {Refusal.AMENDMENT_NEEDS_REASON: "amendment", Refusal.FUTURE: "examined_at"}
_SUGGESTED = {Finding.POSITIVE: Outcome.POSITIVE, Finding.NONE_SEEN: Outcome.NEGATIVE}


class PatientForm(Form):
    patient_code = LineField(
        lazy_gettext("Patient code"),
        [DataRequired(lazy_gettext("Enter the code on the slide's label.")), Length(max=40, message=_TOO_LONG)],
    )
    age_years = NumberField(lazy_gettext("Age in years"), high=120)
    sex = one_of(lazy_gettext("Sex"), words.SEXES)
    purpose = one_of(lazy_gettext("Purpose"), words.PURPOSES, default=Purpose.DIAGNOSIS)
    # The limits also catch a count typed in thousands or in millions, as analysers print them.
    white_cells_per_ul = NumberField(lazy_gettext("Patient's white cells/µL"), low=200, high=500_000, whole=True)
    red_cells_per_ul = NumberField(lazy_gettext("Patient's red cells/µL"), low=300_000, high=10_000_000, whole=True)

    def patient(self) -> Patient:
        return Patient(**{name: self[name].data for name in Patient.__dataclass_fields__})


class StartForm(PatientForm):
    film = one_of(lazy_gettext("Film"), words.FILMS)

    def start(self) -> int:
        return services().station.start(self.patient(), self.film.data, reader=current_reader().name)


class _Amending(Form):
    replaces = NumberField(whole=True, widget=HiddenInput())
    amendment = LineField(lazy_gettext("Why is it changed?"), [Length(max=200, message=_TOO_LONG)])

    def signature(self, examined_at: datetime | None = None) -> Signature:
        return Signature(current_reader().name, int(self.replaces.data or 0), self.amendment.data or "", examined_at)

    def refuse(self, error: RefusedError | ObjectionError) -> bool:
        """Put a refusal beside the field that has to change. One that concerns no field is raised again."""
        if isinstance(error, ObjectionError):
            for objection in error.objections:
                name = "hand_cells" if objection.field == "hand_count" else objection.field
                self[name if name in self else "amendment"].errors = [gettext(wording.OBJECTIONS[objection])]
        elif error.refusal in _FIELD_AT_FAULT:
            self[_FIELD_AT_FAULT[error.refusal]].errors = [gettext(wording.REFUSALS[error.refusal])]
        else:
            raise error
        return False


class CorrectionForm(PatientForm, _Amending):
    def correct(self, serial: int) -> bool:
        station, clock, patient, signature = services().station, services().clock, self.patient(), self.signature()
        try:
            station.record(
                lambda connection: paperwork.correct_patient(
                    connection, serial, patient, signature, clock, station.thresholds
                )
            )
        except (RefusedError, ObjectionError) as error:
            return self.refuse(error)
        audit(N_("Corrected a patient's details"), str(serial))
        return True


class ResultForm(_Amending):
    outcome = one_of(lazy_gettext("Result"), words.OUTCOMES, required=True)
    species = any_of(lazy_gettext("Species"), words.SPECIES)
    stages = any_of(lazy_gettext("Stages"), words.STAGES)
    gametocytes = one_of(lazy_gettext("Gametocytes"), words.GAMETOCYTES, default=Gametocytes.NOT_ASSESSED)
    count_pending = BooleanField(lazy_gettext("Count pending: release now, finish counting later"))
    hand_parasites = NumberField(lazy_gettext("Parasites"), high=100_000, whole=True)
    hand_cells = NumberField(lazy_gettext("Cells"), high=1_000_000, whole=True)
    reason = LineField(lazy_gettext("Why is it invalid?"), [Length(max=200, message=_TOO_LONG)])
    method = one_of(lazy_gettext("Method"), words.METHODS, required=True)
    film = one_of(lazy_gettext("Read on"), words.FILMS, required=True)
    examined_at = DateTimeLocalField(lazy_gettext("Examined, if not just now"), [Optional()], format="%Y-%m-%dT%H:%M")

    @classmethod
    def answered(cls, case: Case, answers: "MultiDict[str, str]") -> Self:
        return cls(answers, method=_usual_method(case), film=_usual_film(case))

    @classmethod
    def suggested(cls, case: Case) -> Self:
        """Filled in from the result in force, or else from what the box found."""
        return cls(data=_from_box(case) | _from_result(case) | {"replaces": len(case.results)})

    def validate_examined_at(self, field: Field) -> None:
        if field.data is None or field.data < _EARLIEST:
            field.errors = []
            raise ValidationError(gettext("Check the date and the time."))

    def sign(self, serial: int) -> bool:
        station, clock, result = services().station, services().clock, self._result()
        signature = self.signature(self.examined_at.data)
        try:
            station.record(
                lambda connection: paperwork.sign(connection, serial, result, signature, clock, station.thresholds)
            )
        except (RefusedError, ObjectionError) as error:
            return self.refuse(error)
        audit(N_("Amended a result") if signature.amendment else N_("Signed a result"), str(serial))
        return True

    def _result(self) -> Result:
        outcome, gametocytes = self.outcome.data, self.gametocytes.data
        parasites, cells = self.hand_parasites.data, self.hand_cells.data
        seen = outcome is Outcome.GAMETOCYTES_ONLY or Stage.GAMETOCYTE in self.stages.data
        counted = None if parasites is cells is None else HandCount(int(parasites or 0), int(cells or 0))
        return Result(
            outcome,
            Method.BOTH if counted and self.method.data is Method.BOX else self.method.data,
            self.film.data,
            species=tuple(species for species in Species if species in self.species.data),
            stages=tuple(stage for stage in Stage if stage in self.stages.data),
            gametocytes=Gametocytes.SEEN if seen and gametocytes is Gametocytes.NOT_ASSESSED else gametocytes,
            hand_count=counted,
            count_pending=self.count_pending.data and outcome is Outcome.POSITIVE and counted is None,
            reason=self.reason.data or "" if outcome is Outcome.INVALID else "",
        )


def _usual_method(case: Case) -> Method:
    # Never "by eye" by default for a slide that the box read: the reader must say that they looked.
    return Method.BOX if case.read_slides else Method.EYE


def _usual_film(case: Case) -> Film:
    if density := case.conclusion.density:
        return density.film
    return case.read_slides[0].slide.film if case.read_slides else Film.THICK


def _from_box(case: Case) -> dict[str, Any]:
    conclusion = case.conclusion
    assessments = [slide.assessment for slide in case.slides]
    confirmed, gametocytes = sum(each.confirmed for each in assessments), sum(each.gametocytes for each in assessments)
    return {
        "outcome": Outcome.GAMETOCYTES_ONLY if 0 < gametocytes == confirmed else _SUGGESTED.get(conclusion.finding),
        "method": _usual_method(case),
        "film": _usual_film(case),
        "stages": [stage for each in assessments for stage in each.stages],
        "gametocytes": Gametocytes.SEEN if gametocytes else Gametocytes.NOT_ASSESSED,
        "count_pending": confirmed > gametocytes and (conclusion.density is None or conclusion.density.provisional),
    }


def _from_result(case: Case) -> dict[str, Any]:
    if case.result is None:
        return {}
    result = case.result.result
    if result.count_pending:
        kept = {"outcome": result.outcome, "species": result.species, "method": result.method}
        kept |= {"stages": [*result.stages, *_from_box(case)["stages"]]}
        return kept if result.gametocytes is Gametocytes.NOT_ASSESSED else kept | {"gametocytes": result.gametocytes}
    hand = result.hand_count
    return asdict(result) | {"hand_parasites": hand and hand.parasites, "hand_cells": hand and hand.cells}
