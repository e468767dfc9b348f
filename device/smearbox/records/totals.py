"""A month's totals, as a ministry asks for them."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from statistics import median
from typing import Any, Self

from smearbox.exam.ages import AgeBand, band_of
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Outcome, Species
from smearbox.records.examinations import Purpose, Sex
from smearbox.records.results import listed

# An age band's label and a sex. Either is None where it was not recorded.
Group = tuple[str | None, Sex | None]

_SIGNED_IN_MONTH = """FROM examinations JOIN results ON results.id = result_id
    WHERE examined_at BETWEEN :month AND :month || '-32'"""


@dataclass(frozen=True, order=True)
class Month:
    year: int
    month: int

    @classmethod
    def of(cls, day: date) -> Self:
        return cls(day.year, day.month)

    @classmethod
    def parse(cls, text: str) -> Self:
        """The month in a text such as "2026-03". Raises ValueError for anything else."""
        if not (match := re.fullmatch(r"(19[0-9]{2}|2[0-9]{3})-(0[1-9]|1[0-2])", text)):
            raise ValueError("a month is written as 2026-03")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.year:04}-{self.month:02}"

    def plus(self, months: int) -> Self:
        year, month = divmod(self.year * 12 + self.month - 1 + months, 12)
        return type(self)(year, month + 1)

    @property
    def first_day(self) -> date:
        return date(self.year, self.month, 1)

    @property
    def last_day(self) -> date:
        return date.fromordinal(self.plus(1).first_day.toordinal() - 1)


@dataclass(frozen=True)
class Totals:
    """A month's signed examinations for diagnosis. Gametocytes alone are a positive, and an invalid slide is no test.

    `infections` has the positives by the species that were signed together. `left_out` counts the other examinations:
    "follow-up", "control", "simulated" and "invalid".
    """

    month: Month
    tested: Counter[Group] = field(default_factory=Counter)
    infections: Counter[tuple[Group, frozenset[Species]]] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)

    @cached_property
    def positive(self) -> Counter[Group]:
        return Counter(group for group, _ in self.infections.elements())

    @property
    def species(self) -> Counter[Species]:
        """A mixed infection counts under each of its species."""
        return Counter(each for _, species in self.infections.elements() for each in sorted(species))


@dataclass(frozen=True)
class MonthSummary:
    """A month in a chart: its tests and positives, and its measured thick films with their faults and median stain."""

    month: Month
    tested: int
    positive: int
    slides: int
    faults: Counter[FilmFault]
    stain_strength: float | None

    @property
    def positivity(self) -> float | None:
        return self.positive / self.tested if self.tested else None


def month_summary(connection: sqlite3.Connection, month: Month) -> MonthSummary:
    """Read from running counts, which the view `counted_figures` defines, and not from the examinations."""

    def counts(figure: str) -> Counter[Any]:
        query = "SELECT value, examinations FROM month_counts WHERE month = ? AND figure = ? AND examinations"
        return Counter(dict(connection.execute(query, (str(month), figure))))

    outcomes, stains = counts("outcome"), counts("stain")
    faults: Counter[FilmFault] = Counter()
    for names, slides in counts("faults").items():
        faults.update(dict.fromkeys(listed(FilmFault, names), slides))
    return MonthSummary(
        month,
        tested=outcomes.total() - outcomes[Outcome.INVALID],
        positive=sum(outcomes[outcome] for outcome in Outcome if outcome.has_parasites),
        slides=stains.total(),
        faults=faults,
        stain_strength=round(median(stains.elements()), 2) if stains else None,
    )


def month_totals(
    connection: sqlite3.Connection, month: Month, bands: tuple[AgeBand, ...], *, box: str | None = None
) -> Totals:
    """The totals of the whole register, or of the examinations that one `box` gave their serial numbers."""
    totals = Totals(month)
    rows = connection.execute(
        f"""SELECT iif(simulated, 'simulated', purpose), age_years, sex, outcome, species, count(*)
            {_SIGNED_IN_MONTH} AND box = coalesce(:box, box) GROUP BY 1, 2, 3, 4, 5""",
        {"month": str(month), "box": box},
    )
    for purpose, age_years, sex, outcome, species, examinations in rows:
        if purpose != Purpose.DIAGNOSIS or outcome == Outcome.INVALID:
            totals.left_out[outcome if purpose == Purpose.DIAGNOSIS else purpose] += examinations
            continue
        group = _group(age_years, sex, bands)
        totals.tested[group] += examinations
        if Outcome(outcome).has_parasites:
            totals.infections[group, frozenset(listed(Species, species))] += examinations
    return totals


def tested_in(
    connection: sqlite3.Connection, month: Month, bands: tuple[AgeBand, ...], groups: Collection[Group]
) -> dict[int, str]:
    """The patient code, by serial number, of each test that the month's totals count in one of these groups."""
    if not groups:
        return {}
    rows = connection.execute(
        f"""SELECT examinations.id, patient_code, age_years, sex {_SIGNED_IN_MONTH}
            AND purpose = 'diagnosis' AND NOT simulated AND outcome != 'invalid' ORDER BY examinations.id""",
        {"month": str(month)},
    )
    return {serial: code for serial, code, age_years, sex in rows if _group(age_years, sex, bands) in groups}


def boxes_of_month(connection: sqlite3.Connection, month: Month) -> list[str]:
    return [box for (box,) in connection.execute(f"SELECT DISTINCT box {_SIGNED_IN_MONTH}", {"month": str(month)})]


def latest_month(connection: sqlite3.Connection) -> Month | None:
    (latest,) = connection.execute("SELECT max(examined_at) FROM examinations").fetchone()
    return Month.of(date.fromisoformat(latest[:10])) if latest else None


def _group(age_years: float | None, sex: str | None, bands: tuple[AgeBand, ...]) -> Group:
    return band_of(age_years, bands), Sex(sex) if sex else None
