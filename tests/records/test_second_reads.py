import random
from datetime import datetime

from registers import amend, enter, invalid, negative, positive
from smearbox.exam.result import Outcome, Species
from smearbox.exam.second_reads import SecondResult
from smearbox.records.examinations import Purpose
from smearbox.records.second_reads import draw_sample, record_second_read, samples_of
from smearbox.records.totals import Month

MARCH = Month(2026, 3)


def drawn(database, seed=0):
    with database.write() as connection:
        draw_sample(connection, MARCH, random.Random(seed))
        return [read.examination.patient.patient_code for read in samples_of(connection, MARCH, MARCH)]


def test_five_weak_positives_and_five_negatives_are_drawn_at_random_and_only_once(database):
    for number in range(12):
        enter(database, f"weak-{number}", positive(number + 1))
        enter(database, f"heavy-{number}", positive(500))
        enter(database, f"negative-{number}", negative())
    sample = drawn(database)
    assert sorted(code.split("-")[0] for code in sample) == ["negative"] * 5 + ["weak"] * 5
    assert drawn(database, seed=1) == sample

    with database.write() as connection:
        connection.execute("DELETE FROM second_reads")
    again = drawn(database, seed=1)
    assert all({code for code in again if kind in code} != {code for code in sample if kind in code} for kind in "wn")


def test_a_month_with_few_weak_positives_takes_the_next_weakest(database):
    for parasites in (900, 5, 300, 100, 800, 200, 400):
        enter(database, str(parasites), positive(parasites))
    assert sorted(map(int, drawn(database))) == [5, 100, 200, 300, 400]


def test_only_the_months_signed_slides_of_real_patients_are_drawn(database):
    enter(database, "control", negative(), purpose=Purpose.CONTROL)
    enter(database, "simulated", negative(), simulated=True)
    enter(database, "invalid", invalid())
    enter(database, "unsigned")
    enter(database, "april", negative(), at=datetime(2026, 4, 1))
    enter(database, "last day", negative(), at=datetime(2026, 3, 31, 23, 59))
    assert drawn(database) == ["last day"]


def test_neither_a_second_read_nor_what_it_is_compared_with_can_change(database):
    serial = enter(database, "a", negative())
    drawn(database)
    second = SecondResult("Kofi", Outcome.POSITIVE, (Species.FALCIPARUM, Species.OVALE), 80)
    with database.write() as connection:
        assert record_second_read(connection, serial, second, None)
        assert not record_second_read(connection, serial, SecondResult("Esi", Outcome.NEGATIVE), None)
    amend(database, serial, positive(2, amendment="Missed"))
    with database.read() as connection:
        (read,) = samples_of(connection, MARCH, MARCH)
    assert (read.first.result.outcome, read.second) == (Outcome.NEGATIVE, second)
