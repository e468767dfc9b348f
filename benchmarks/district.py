"""The time and the peak memory of `smearbox district`, on made-up monthly files."""

import random
import tempfile
from datetime import datetime, time
from pathlib import Path

import click

from commands import run_smearbox
from promises import Promise, report
from smearbox.exam.agreement import Agreement
from smearbox.exam.competence import Grade, Score, Skill
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Species
from smearbox.records.totals import Month
from smearbox.reports.month_file import (
    BoxCondition,
    BoxTotals,
    FilmSummary,
    MonthFile,
    Trust,
    write_month_file,
)

MOST_S, MOST_MB = 60, 500
LAST_MONTH = Month(2026, 12)
# Tests, positives and three species, each by three age bands and two sexes, with one more for the unrecorded.
ELEMENTS, COMBINATIONS, READERS = 5, 7, 4


def made_up_file(number: int, month: Month) -> MonthFile:
    chance = random.Random(f"{number} {month}")
    box, tested = f"SB-{number:010X}", chance.randrange(150, 600)
    positive = int(tested * chance.uniform(0.1, 0.5))
    saved_at = datetime.combine(month.plus(1).first_day, time(9))

    def trust(*skills: Skill) -> Trust:
        scores = {skill: Score(chance.randint(13, 20), 20, 20) for skill in skills}
        return Trust(Grade(scores), Agreement(both_positive=24, both_negative=27, missed=chance.randrange(6)))

    figures = [
        (f"Element{element:04}", f"Combine{group:04}", chance.randrange(90))
        for element in range(ELEMENTS)
        for group in range(COMBINATIONS)
    ]
    return MonthFile(
        box=box,
        former_boxes=(),
        clinic=f"Health Centre {number}",
        month=str(month),
        saved_at=saved_at,
        sequence=month.year * 12 + month.month,
        org_unit=f"Unit{number:07}",
        attribute="",
        totals=(BoxTotals(box, tested + 9, tested, positive, 2, {Species.FALCIPARUM: positive}, tuple(figures), 0),),
        readers={f"Reader {number}.{reader}": trust(*Skill) for reader in range(READERS)},
        box_trust=trust(Skill.DETECTION, Skill.COUNTING),
        film=FilmSummary(tested, {fault: chance.randrange(20) for fault in FilmFault}, chance.uniform(0.8, 1.1)),
        condition=BoxCondition("0.2.0", {"thick": "a" * 12, "thin": "b" * 12}, {"camera": "ok"}, saved_at),
    )


@click.command()
@click.option("--boxes", default=500)
@click.option("--months", default=24)
def main(boxes: int, months: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        files, out = Path(name, "files"), Path(name, "out")
        files.mkdir()
        for number in range(boxes):
            for month in map(LAST_MONTH.plus, range(1 - months, 1)):
                (files / f"{number}_{month}.json").write_bytes(write_month_file(made_up_file(number, month)))
        seconds, peak_mb = run_smearbox("district", files, "--out", out)
    figure, target = f"{seconds:.1f} s, {peak_mb:.0f} MB", f"{MOST_S} s and {MOST_MB} MB"
    met = seconds < MOST_S and peak_mb < MOST_MB
    report([Promise(f"`district`: {boxes} boxes over {months} months", figure, target, met)])


if __name__ == "__main__":
    main()
