"""The patient's details. The pages and the API check them with these same forms."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask_babel import lazy_gettext
from wtforms.validators import DataRequired, Length

from smearbox.exam.competence import ControlError
from smearbox.records.examinations import Patient, Purpose
from smearbox.reports import words
from smearbox.station.bench.slides import StartConsent
from smearbox.web.inputs import LineField, NumberField, one_of, translated
from smearbox.web.resuming import ResumableForm
from smearbox.web.security import current_hand
from smearbox.web.services import services

_TOO_LONG = lazy_gettext("That is too long.")


class PatientForm(ResumableForm):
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

    @contextmanager
    def _showing_wrong_purpose(self) -> Iterator[None]:
        try:
            yield
        except ControlError as error:
            self.purpose.errors = [translated(error)]


class StartForm(PatientForm):
    film = one_of(lazy_gettext("Film"), words.FILMS)

    def start(self, consent: StartConsent | None = None, *, on_stage: bool = True) -> int | None:
        """The new examination's serial number, or None if the form now shows why there is none."""
        slides = services().station.slides
        with self._showing_wrong_purpose():
            start = slides.start if on_stage else slides.start_off_stage
            return start(self.patient(), self.film.data, current_hand(), consent)
        return None
