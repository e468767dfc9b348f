"""The district's page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from babel.dates import format_date

from smearbox.errors import TranslatableError
from smearbox.exam.competence import Skill
from smearbox.records.totals import Month
from smearbox.reports.district.clinics import Clinic, Figures, sum_of
from smearbox.reports.district.tables import tests_not_in_dhis2
from smearbox.reports.district.visits import Concern, concerns_of, stain_by_month
from smearbox.reports.grades import SKILLS
from smearbox.reports.standalone import page_environment
from smearbox.reports.words import FILM_FAULTS
from smearbox.translations import N_
from smearbox.translations.catalogue import translations_for

PLOTTED_MONTHS = 24


@dataclass(frozen=True)
class District:
    """`month` is the one reported on, and the last in any file. `unread` has the files that were left out, by name."""

    clinics: Sequence[Clinic]
    month: str
    dhis2_months: Sequence[str]
    unread: Mapping[str, TranslatableError]

    def figures(self, month: str) -> Figures | None:
        sent = [figures for clinic in self.clinics if (figures := clinic.figures(month))]
        return sum_of(sent) if sent else None

    def visits(self) -> list[tuple[Clinic, list[tuple[str, Concern]]]]:
        """Each clinic that needs one, with each concern's box. The clinic with the most comes first."""
        found = []
        for clinic in self.clinics:
            concerns = [(box.latest.box, each) for box in clinic.boxes for each in concerns_of(box, self.month)]
            if not clinic.boxes:
                concerns = [("", Concern("silent", N_("Silent: it has sent no file.")))]
            if concerns:
                found.append((clinic, concerns))
        return sorted(found, key=lambda visit: -len(visit[1]))


def district_page(district: District, language: str) -> Iterator[str]:
    """The page, in pieces."""
    translations = translations_for(language)

    def shown(value: object) -> object:
        if isinstance(value, Month):
            return format_date(value.first_day, "LLLL y", locale=language)
        return format_date(value, "d MMM y", locale=language) if isinstance(value, date) else value

    def sentence(message: Concern | TranslatableError) -> str:
        term = translations.gettext(message.term) if isinstance(message, Concern) and message.term else ""
        values = {name: shown(value) for name, value in message.values.items()}
        return translations.gettext(message.template) % (values | {"term": term})

    environment = page_environment(Path(__file__).with_name("templates"), language)
    last = Month.parse(district.month)
    first = min(month for clinic in district.clinics for box in clinic.boxes for month in box.months)
    months = [month for back in range(1 - PLOTTED_MONTHS, 1) if str(month := last.plus(back)) >= first]
    environment.filters |= {"shown": shown, "sentence": sentence}
    return environment.get_template("district.html").generate(
        district=district,
        language=language,
        last=last,
        # Twelve months to a plot, which is what a phone's width holds.
        years=[[str(month) for month in months[max(end - 12, 0) : end]] for end in range(len(months), 0, -12)][::-1],
        month_names={str(month): format_date(month.first_day, "LLL", locale=language).rstrip(".") for month in months},
        skills={skill: SKILLS[skill] for skill in Skill},
        film_faults=FILM_FAULTS,
        stain_by_month=stain_by_month,
        not_in_dhis2=[
            (clinic, tests)
            for clinic in district.clinics
            if (tests := tests_not_in_dhis2(clinic, district.dhis2_months))
        ],
    )
