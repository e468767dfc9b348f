import random
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from statistics import median

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from registers import amend, enter, invalid, negative, positive
from smearbox.exam.ages import USUAL_AGE_BANDS
from smearbox.exam.film_quality import FilmQuality
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Outcome, Species
from smearbox.records.codes import canonical_code
from smearbox.records.examinations import Patient, Purpose, Sex, change_patient, set_examined_at
from smearbox.records.register import Search, find_entries, signed_entries
from smearbox.records.totals import Month, month_summary, month_totals

MARCH = Month(2026, 3)


def codes(database, *args, limit=50, offset=0, **search):
    found = find_entries(database, Search(*args, **search), limit=limit, offset=offset)
    return [entry.examination.patient.patient_code for entry in found]


def test_the_very_code_comes_before_newer_codes_that_contain_it(database):
    for code in ("412", "OPD-0412", "opd-4120", "999"):
        enter(database, code, negative())
    assert codes(database, "412") == ["412", "OPD-0412", "opd-4120"]
    assert codes(database, "Opd") == ["opd-4120", "OPD-0412"]
    assert codes(database, "412", limit=1, offset=2) == ["opd-4120"]
    assert codes(database, "op") == ["opd-4120", "OPD-0412"]


@pytest.mark.parametrize("code", ["=1+1", "<b>", "100%", "a_b", 'say "x"', "O'Neil", "A OR B", "x*", "Ɗan-Koné"])
def test_a_code_is_searched_for_as_plain_text(database, code):
    for each in (code, "1005", "aXb", "xyz", "A"):
        enter(database, each)
    assert codes(database, code) == [code]


@pytest.mark.parametrize(
    ("code", "typed"),
    [
        *(("OPD-12", typed) for typed in ("12", "OPD 12", "opd12", "OPD/12", "opd\u201312", "OPD-012", "2", "d1")),
        *(("ÉLO-15", typed) for typed in ("ELO", "élo 15", "E\u0301LO", "el")),
        *(("OPD0012/26", "opd 12"), ("ELO15", "Élo-15"), ("Ɗan-Koné", "dan kone"), ("João", "JOAO")),
    ],
)
def test_a_code_is_found_as_people_type_it(database, code, typed):
    for each in (code, "ANC-7"):
        enter(database, each)
    assert codes(database, typed) == [code]


def test_the_very_number_comes_before_newer_ones_that_contain_it_and_no_page_repeats_one(database):
    for code in ("OPD-12", "OPD-120", "ANC 012", "OPD-312", "OPD-21"):
        enter(database, code)
    assert codes(database, "12") == ["ANC 012", "OPD-12", "OPD-312", "OPD-120"]
    assert [codes(database, "12", limit=1, offset=page) for page in range(5)] == [
        *([each] for each in codes(database, "12")),
        [],
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        *(("R1-07", other, True) for other in ("R1 07", "r1/7", "R-1-07", " R1\u201307")),
        *(("ÉLO 15", "elo015", True), ("A B-07", "AB7", True)),
        *(("12/26", "1/226", False), ("R1-07", "R1-70", False), ("A+", "A", False), ("-", ".", False)),
    ],
)
def test_the_same_code_is_found_first(database, one, other, same):
    for code in (one, f"{other} 2"):
        enter(database, code)
    assert (canonical_code(one) == canonical_code(other)) == same
    assert not same or codes(database, other)[0] == one


def test_an_accented_code_is_found_in_either_case(database):
    enter(database, "KONÉ-7")
    assert codes(database, "koné-7") == ["KONÉ-7"]


@given(st.text(st.characters(exclude_categories=("Cs", "Cc")), max_size=12))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_code_finds_itself_first(database, code):
    serial = enter(database, code)
    assert find_entries(database, Search(code), limit=1)[0].examination.serial == serial


def test_both_days_of_a_period_are_included(database):
    for code, at in [("P-1", "02-28T23:59:59"), ("P-3", "03-31T23:59:59"), ("P-2", "03-01T00:00"), ("P-4", "04-01")]:
        enter(database, code, negative(), at=datetime.fromisoformat(f"2026-{at}"))
    march = {"since": date(2026, 3, 1), "until": date(2026, 3, 31)}
    assert codes(database, **march) == ["P-3", "P-2"]
    assert codes(database, "P-", **march) == ["P-2", "P-3"]
    assert codes(database, "p-3", **march) == ["P-3"]
    assert codes(database, since=date(2026, 4, 1)) == ["P-4"]
    assert [entry.examination.serial for entry in signed_entries(database, Search(**march))] == [3, 2]


def test_simulated_slides_are_listed_only_when_asked_for(database):
    enter(database, "SIM-1", negative(), simulated=True)
    assert codes(database) == codes(database, "SIM") == codes(database, "SIM-1") == []
    assert list(signed_entries(database, Search())) == []
    assert codes(database, simulated=True) == ["SIM-1"]


def test_a_corrected_code_is_found_by_its_new_spelling_only(database):
    serial = enter(database, "OPD-111")
    with database.write() as connection:
        change_patient(connection, serial, Patient("OPD-222"))
    assert (codes(database, "111"), codes(database, "222")) == ([], ["OPD-222"])


def march_totals(database):
    with database.read() as connection:
        return month_totals(connection, MARCH, USUAL_AGE_BANDS)


def march_summary(database):
    with database.read() as connection:
        return month_summary(connection, MARCH)


def test_totals_count_diagnoses_by_age_and_sex_and_leave_the_others_out(database):
    enter(database, "a", positive(), age_years=4.99, sex=Sex.FEMALE)
    enter(database, "b", negative(), age_years=5, sex=Sex.FEMALE)
    enter(database, "c", positive(species=(Species.FALCIPARUM, Species.VIVAX)), age_years=15, sex=Sex.MALE)
    gametocytes = replace(negative(), result=replace(negative().result, outcome=Outcome.GAMETOCYTES_ONLY))
    enter(database, "d", gametocytes, sex=Sex.MALE)
    enter(database, "e", positive(), purpose=Purpose.FOLLOW_UP)
    enter(database, "f", positive(), purpose=Purpose.CONTROL)
    enter(database, "g", positive(), simulated=True)
    enter(database, "h", invalid())
    enter(database, "unsigned")
    enter(database, "april", positive(), at=datetime(2026, 4, 1))

    totals = march_totals(database)
    assert totals.positive == {("0-4", Sex.FEMALE): 1, ("15+", Sex.MALE): 1, (None, Sex.MALE): 1}
    assert totals.tested == {**totals.positive, ("5-14", Sex.FEMALE): 1}
    assert march_summary(database).positivity == 0.75
    assert totals.species == {Species.FALCIPARUM: 2, Species.VIVAX: 1}
    assert totals.left_out == {"follow-up": 1, "control": 1, "simulated": 1, "invalid": 1}


def test_totals_follow_an_amendment_and_a_corrected_patient(database):
    serial = enter(database, "a", positive(), age_years=3, sex=Sex.MALE)
    amend(database, serial, negative(amendment="Deposit"))
    with database.write() as connection:
        change_patient(connection, serial, Patient("a", 30, Sex.MALE))
    totals = march_totals(database)
    assert (totals.tested, totals.positive, totals.species) == ({("15+", Sex.MALE): 1}, {}, {})


def test_the_charts_running_counts_are_those_of_the_examinations_whatever_is_changed(database):
    chance = random.Random(0)

    def result():
        film = FilmQuality(chance.randint(40, 160) / 100, tuple(chance.sample(list(FilmFault), chance.randint(0, 2))))
        return replace(chance.choice([negative, positive, invalid])(), film_quality=chance.choice([film, film, None]))

    serials = [enter(database, "a", result(), simulated=chance.random() < 0.1) for _ in range(80)]
    for serial in chance.choices(serials, k=30):
        amend(database, serial, result())
        with database.write() as connection:
            change_patient(connection, chance.choice(serials), Patient("a", purpose=chance.choice(list(Purpose))))
            set_examined_at(connection, chance.choice(serials), datetime(2026, chance.randint(2, 4), 28))

    march = signed_entries(database, Search(since=MARCH.first_day, until=MARCH.last_day))
    measured = [each.signed.film_quality for each in march if each.examination.patient.purpose is not Purpose.CONTROL]
    films, summary, totals = list(filter(None, measured)), march_summary(database), march_totals(database)
    assert (summary.tested, summary.positive) == (totals.tested.total(), totals.positive.total())
    assert (summary.slides, summary.faults) == (len(films), Counter(fault for film in films for fault in film.faults))
    assert summary.stain_strength == round(median(film.stain_strength for film in films), 2)


def test_months_run_over_the_years_end():
    assert Month(2026, 1).plus(-1) == Month(2025, 12)
    assert Month(2028, 2).last_day == date(2028, 2, 29)
    assert Month(2026, 12).last_day == date(2026, 12, 31)
