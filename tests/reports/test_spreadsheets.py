import csv
import io
from dataclasses import replace
from datetime import timedelta

import pytest

from registers import MARCH, amend, enter, negative, positive
from smearbox.exam.findings import Finding
from smearbox.exam.terms import Film
from smearbox.records.examinations import Sex
from smearbox.records.register import Entry, Search, signed_entries
from smearbox.reports.spreadsheets import register_csv


def register_text(database):
    return "".join(register_csv(signed_entries(database, Search())))


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def test_a_row_holds_the_result_in_force(database):
    amend(database, enter(database, 'Koné, "A"', negative(), age_years=0.5, sex=Sex.MALE), positive(amendment="Missed"))
    enter(database, "unsigned")
    (row,) = rows(register_text(database))
    assert {
        "serial": "1",
        "examined_at": "2026-03-14 09:30:00",
        "patient_code": 'Koné, "A"',
        "age_years": "0.5",
        "sex": "male",
        "result": "positive",
        "species": "falciparum",
        "parasites_counted": "120",
        "cells_counted": "200",
        "cells_per_ul": "8000",
        "density_per_ul": "4800",
        "density_is": "counted",
        "method": "eye",
        "reader": "Ama",
        "amendment": "Missed",
    }.items() <= row.items()


def test_a_row_holds_what_the_box_made_of_the_slide_unless_it_is_hidden(database):
    by_box = positive(box_finding=Finding.POSITIVE, box_per_ul=4321.4, models={Film.THICK: "ab" * 32})
    begun = MARCH - timedelta(minutes=7, seconds=30)
    enter(database, "a", by_box, at=begun)
    amend(database, enter(database, "b", by_box, at=begun), replace(by_box, amendment="Species"))
    enter(database, "c", negative(), at=begun)
    entries = list(signed_entries(database, Search()))
    entries.append(Entry(entries[0].examination, None, hidden=True))
    columns = ("box_finding", "box_density_per_ul", "thick_model", "thin_model", "minutes")
    assert [[row[column] for column in columns] for row in rows("".join(register_csv(entries)))] == [
        ["positive", "4321", "ab" * 32, "", "7.5"],
        ["positive", "4321", "ab" * 32, "", ""],
        [""] * 5,
        [""] * 5,
    ]


def test_a_pending_count_and_a_lower_bound_say_so(database):
    counted = positive()
    enter(database, "a", replace(counted, result=replace(counted.result, count_pending=True), density=None))
    enter(database, "b", replace(counted, density=replace(counted.density, at_least=True)))
    assert [(row["density_per_ul"], row["density_is"]) for row in rows(register_text(database))] == [
        ("", "pending"),
        ("4800", "at-least"),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "a;=1+1", 'a;"=1+1'])
@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_line(database, text, separator):
    enter(database, text, negative(reader=text, amendment=text))
    cells = [cell for line in csv.reader(io.StringIO(register_text(database)), delimiter=separator) for cell in line]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert rows(register_text(database))[0]["patient_code"].replace("'", "") == text
