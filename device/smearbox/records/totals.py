"""A month's totals, as a ministry asks for them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Self

from smearbox.exam.result import Outcome, Species
from smearbox.records.database import Database
from smearbox.records.examinations import Purpose, Sex

AGE_BANDS = ("0-4", "5-14", "15+")

# An age band and a sex, or None where either was not recorded.
Group = tuple[str, Sex] | None
GROUPS: tuple[Group, ...] = (*((band, sex) for band in AGE_BANDS for sex in Sex), None)


@dataclass(frozen=True, order=True)
class Month:
    year: int
    month: int

    @classmethod
    def of(cls, day: date) -> Self:
        return cls(day.year, day.month)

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
    """Of signed examinations for diagnosis. Gametocytes alone are a positive, and an invalid slide is not a test.

    `left_out` counts the others: "follow-up", "control", "simulated" and "invalid".
    """

    month: Month
    tested: Counter[Group] = field(default_factory=Counter)
    positive: Counter[Group] = field(default_factory=Counter)
    species: Counter[Species] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def positivity(self) -> float | None:
        return self.positive.total() / self.tested.total() if self.tested else None


def month_totals(database: Database, month: Month) -> Totals:
    totals = Totals(month)
    with database.read() as connection:
        rows = connection.execute(
            """SELECT purpose, age_band, sex, outcome, species, examinations FROM monthly_totals
               WHERE month = ? AND examinations""",
            (str(month),),
        ).fetchall()
    for purpose, age_band, sex, outcome, species, examinations in rows:
        if purpose != Purpose.DIAGNOSIS or outcome == Outcome.INVALID:
            totals.left_out[outcome if purpose == Purpose.DIAGNOSIS else purpose] += examinations
            continue
        group = (age_band, Sex(sex)) if age_band and sex else None
        totals.tested[group] += examinations
        if Outcome(outcome).has_parasites:
            totals.positive[group] += examinations
            totals.species.update({Species(name): examinations for name in species.split(",") if name})
    return totals


def latest_month(database: Database) -> Month | None:
    with database.read() as connection:
        (latest,) = connection.execute("SELECT max(examined_at) FROM examinations").fetchone()
    return Month.of(date.fromisoformat(latest[:10])) if latest else None
