"""The forms that sign a result and correct a patient's details. The pages and the API share them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from typing import Self

from flask_babel import gettext, lazy_gettext
from wtforms import BooleanField, DateTimeLocalField, Field, HiddenField
from wtforms.validators import Length, Optional, ValidationError
from wtforms.widgets import HiddenInput

from smearbox.exam.objections import Objection, ObjectionError, Query, QueryError
from smearbox.exam.result import Gametocytes
from smearbox.exam.signing import Answers
from smearbox.exam.terms import Film
from smearbox.reports import words
from smearbox.station.case import Case
from smearbox.station.examinations import Signature
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.translations import N_
from smearbox.web import messages
from smearbox.web.forms import PatientForm
from smearbox.web.inputs import LineField, NumberField, any_of, one_of
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import current_reader
from smearbox.web.services import services

# Each objection with the field that has to change.
OBJECTIONS = {
    Objection.NEGATIVE_NEEDS_EYE: (
        "method",
        N_("The box has not found this slide negative. If you have, choose “By eye”."),
    ),
    Objection.POSITIVE_NEEDS_EYE: (
        "method",
        N_("No such parasite is confirmed on the box. If you saw one, choose “By eye”."),
    ),
    Objection.GAMETOCYTES_NEED_EYE: (
        "method",
        N_("The box has not ruled out asexual parasites, which takes a full search. If you have, choose “By eye”."),
    ),
    Objection.LIMIT_UNCHECKED: (
        "method",
        N_("The box is not yet checked on this microscope. Read the slide by eye too, then choose “Box and eye”."),
    ),
    Objection.THIN_NEGATIVE: ("film", N_("Only a thick film can be signed negative.")),
    Objection.THIN_GAMETOCYTES_ONLY: ("film", N_("Only a thick film can show that there are no asexual parasites.")),
    Objection.OTHER_FILM_COUNTED: (
        "film",
        N_("The box counted the other film. Choose that one, or enter your own count of this one."),
    ),
    Objection.SPECIES_MISSING: ("species", N_("Choose a species, or “Undetermined”.")),
    Objection.SPECIES_CONFLICT: ("species", N_("Choose either species or “Undetermined”, not both.")),
    Objection.SPECIES_NOT_POSITIVE: ("species", N_("Only a positive result has species and stages.")),
    Objection.GAMETOCYTES_CONFLICT: ("gametocytes", N_("This contradicts the result or its stages.")),
    Objection.REASON_MISSING: ("reason", N_("Say why the slide is invalid.")),
    Objection.COUNT_CONFLICT: ("hand_cells", N_("This count contradicts the result.")),
    Objection.CELLS_MISSING: ("hand_cells", N_("Enter both the parasites and the cells that you counted.")),
    Objection.LIMIT_TOO_HIGH: (
        "white_cells_per_ul",
        N_("With this white count the box searched too little blood. Read the slide again and amend the result first."),
    ),
}
QUERIES = {
    Query.PARASITES_CONFIRMED: N_("A reader confirmed parasites on this slide that this result denies."),
    Query.EXPERT_DIFFERS: N_("An expert's second opinion differs from this result. Read it first."),
    Query.SUSPECTS_UNDECIDED: N_("Undecided suspects could change this result. Review them first."),
    Query.FILES_UNREAD: N_("Photos of this slide are not read yet, and signing deletes them."),
    Query.COUNT_DIFFERS: N_("Your count is far from the box's. Check the numbers, and which cells you counted."),
    Query.FEW_CELLS: N_("That is very few cells for this film. Check the numbers and the film."),
    Query.MANY_WHITE_CELLS: N_("That is very many white cells. Check that they were not red cells."),
    Query.VERY_DENSE: N_("This count gives a density that is hardly ever seen."),
    Query.NO_DENSITY: N_("The result will have no density, though one was counted or promised."),
    Query.NO_ASEXUAL_STAGE: N_("Only gametocytes are named. A positive and its count are of asexual parasites."),
}

_CELLS = {Film.THICK: N_("White cells"), Film.THIN: N_("Red cells")}
_TOO_LONG = lazy_gettext("That is too long.")
_EARLIEST = datetime(2020, 1, 1)
_FIELD_AT_FAULT = {Refusal.AMENDMENT_NEEDS_REASON: "amendment", Refusal.FUTURE: "examined_at"}


class CheckedForm(ResumableForm):
    """A form whose result is held against the evidence, and may be queried."""

    despite = any_of(lazy_gettext("Are you sure?"), QUERIES)

    queries: tuple[Query, ...] = ()
    """What the last attempt to save was asked."""

    @contextmanager
    def showing_the_check(self, renamed: Mapping[str, str] = {}) -> Iterator[None]:
        """Put objections beside their fields, which this form may have `renamed`, and queries above them."""
        try:
            yield
        except ObjectionError as error:
            for name, message in (OBJECTIONS[objection] for objection in error.objections):
                self[renamed.get(name, name)].errors = [gettext(message)]
        except QueryError as error:
            self.queries = error.queries
            self.despite.errors = [" ".join(gettext(QUERIES[query]) for query in error.queries)]


class _SignatureForm(CheckedForm):
    """What a page showed, and why it changes a result. `shown_reader` is the name that stood on its button."""

    fingerprint = HiddenField()
    shown_reader = HiddenField()
    amendment = LineField(lazy_gettext("Why is it changed?"), [Length(max=200, message=_TOO_LONG)])

    def validate_shown_reader(self, field: Field) -> None:
        if field.data and field.data != (reader := current_reader().name):
            raise ValidationError(
                gettext("Nothing was saved: %(reader)s is signed in now. Check again.", reader=reader)
            )

    def _signature(self) -> Signature:
        return Signature(
            reader=current_reader().name,
            fingerprint=self.fingerprint.data or "",
            amendment=self.amendment.data or "",
        )

    @contextmanager
    def _showing_refusals(self) -> Iterator[None]:
        """Put a refusal beside the field that has to change. One that concerns no field is raised again."""
        try:
            with self.showing_the_check():
                yield
        except RefusedError as error:
            if error.refusal is Refusal.CHANGED:
                self.fingerprint.errors = [gettext("Nothing was saved: this examination has changed. Check again.")]
            elif error.refusal in _FIELD_AT_FAULT:
                self[_FIELD_AT_FAULT[error.refusal]].errors = [gettext(messages.REFUSALS[error.refusal])]
            else:
                raise


class CorrectionForm(PatientForm, _SignatureForm):
    def correct(self, serial: int) -> bool:
        with self._showing_refusals(), self._showing_wrong_purpose():
            services().station.examinations.correct(serial, self.patient(), self._signature())
        return not self.errors


class ResultForm(_SignatureForm):
    replaces = NumberField(whole=True, widget=HiddenInput())
    outcome = one_of(lazy_gettext("Result"), words.OUTCOMES, required=True)
    species = any_of(lazy_gettext("Species"), words.SPECIES)
    stages = any_of(lazy_gettext("Stages"), words.STAGES)
    gametocytes = one_of(lazy_gettext("Gametocytes"), words.GAMETOCYTES, default=Gametocytes.NOT_ASSESSED)
    count_pending = BooleanField(lazy_gettext("Count pending: release now, finish counting later"))
    hand_parasites = NumberField(lazy_gettext("Parasites"), high=100_000, whole=True)
    hand_cells = NumberField(lazy_gettext("Cells"), high=1_000_000, whole=True)
    reason = LineField(lazy_gettext("Why is it invalid?"), [Length(max=200, message=_TOO_LONG)])
    method = one_of(lazy_gettext("Method"), words.METHODS)
    film = one_of(lazy_gettext("Read on"), words.FILMS)
    examined_at = DateTimeLocalField(lazy_gettext("Examined, if not just now"), [Optional()], format="%Y-%m-%dT%H:%M")

    def validate_count_pending(self, field: Field) -> None:
        if field.data and (self.hand_parasites.data or self.hand_cells.data):
            raise ValidationError(gettext("Choose either “Count pending” or a count by hand, not both."))

    def validate_examined_at(self, field: Field) -> None:
        if field.data is None or field.data < _EARLIEST:
            field.errors = []
            raise ValidationError(gettext("Check the date and the time."))

    def answers(self) -> Answers:
        """The answers as far as they could be read."""
        given = {name: self[name].data for name in Answers.__dataclass_fields__}
        return Answers(**{name: answer for name, answer in given.items() if answer is not None})

    def sign(self, serial: int) -> bool:
        signature = replace(self._signature(), replaces=int(self.replaces.data or 0), despite=self.despite.data or ())
        with self._showing_refusals():
            services().station.examinations.sign(serial, self.answers(), signature, examined_at=self.examined_at.data)
        return not self.errors


class ResultPageForm(ResultForm):
    """The page asks by name which cells a hand count was of. They decide the result's film."""

    OF_THE_RESULT = (*Answers.__dataclass_fields__, "counted_cells")

    counted_cells = one_of(lazy_gettext("Which cells?"), _CELLS)

    @classmethod
    def suggested(cls, case: Case) -> Self:
        answers = services().station.examinations.suggest(case)
        return cls(data=asdict(answers), counted_cells=answers.film if answers.hand_cells else None)

    @property
    def cells_unnamed(self) -> bool:
        return bool(self.hand_parasites.data and self.hand_cells.data) and self.counted_cells.data is None

    def validate_counted_cells(self, _field: Field) -> None:
        if self.cells_unnamed:
            raise ValidationError(gettext("Say whether you counted white cells or red cells."))

    def answers(self) -> Answers:
        answers = super().answers()
        return replace(answers, film=self.counted_cells.data or answers.film) if answers.hand_cells else answers
