import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registers import amend, enter, negative, positive
from smearbox.exam.findings import Finding
from smearbox.exam.result import Method, Outcome
from smearbox.records.controls import ControlSlide, set_control_slide
from smearbox.records.examinations import Purpose
from smearbox.records.second_reads import Reading, draw_sample, record_second_read
from smearbox.records.totals import Month
from smearbox.reports.agreement import Agreement, Call, compare, is_close
from smearbox.reports.quality import quality_report

MARCH = Month(2026, 3)


def test_kappa_of_a_worked_example():
    # They agree on 70%, and would on 50% by chance.
    assert Agreement(both_positive=20, added=5, missed=10, both_negative=15).kappa == pytest.approx(0.4)


def test_there_is_no_kappa_while_every_slide_was_negative():
    assert Agreement(both_negative=9).kappa is None
    assert Agreement().agreed_share is None


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_swapping_the_readings_swaps_misses_for_additions_and_keeps_kappa(calls):
    one_way = compare((Call(first), Call(second)) for first, second in calls)
    other_way = compare((Call(second), Call(first)) for first, second in calls)
    assert (one_way.missed, one_way.kappa, one_way.slides) == (other_way.added, other_way.kappa, len(calls))


def test_a_count_is_close_within_a_quarter_of_the_reference():
    verdicts = [is_close(Call(True, per_ul), Call(True, 1000)) for per_ul in (749, 750, 1250, 1251, None)]
    assert verdicts == [False, True, True, False, None]


def test_second_reads_judge_the_readers_and_the_box(database):
    by_box = {"method": Method.BOX, "box_finding": Finding.NONE_SEEN}
    slides = [
        (negative(**by_box), Reading("Kofi", Outcome.NEGATIVE)),
        (negative(**by_box), Reading("Kofi", Outcome.POSITIVE, 80)),
        (positive(10, box_finding=Finding.POSITIVE, box_per_ul=900), Reading("Esi", Outcome.POSITIVE, 440)),
        (negative(box_finding=Finding.INCOMPLETE), Reading("Esi", Outcome.NEGATIVE)),
        (negative(), Reading("Esi", Outcome.INVALID)),
    ]
    serials = [enter(database, "code", signed) for signed, _ in slides]
    draw_sample(database, MARCH, random.Random(0))
    for serial, (_, second) in zip(serials, slides, strict=True):
        record_second_read(database, serial, second, None)

    report = quality_report(database, MARCH)
    assert report.between_readers == Agreement(1, missed=1, both_negative=2, counts=1, close_counts=1)
    assert report.box_against_second == Agreement(1, missed=1, both_negative=1, undecided=1, counts=1)
    assert {pair: table.agreed for pair, table in report.by_pair.items()} == {("Ama", "Kofi"): 1, ("Ama", "Esi"): 2}
    assert quality_report(database, MARCH.plus(12)).between_readers == Agreement()


def test_the_box_is_never_compared_with_itself(database):
    both = positive(10, method=Method.BOTH, box_finding=Finding.POSITIVE, box_per_ul=400)
    enter(database, "box alone", negative(method=Method.BOX, box_finding=Finding.NONE_SEEN))
    enter(database, "the box's own count", replace(both, result=replace(both.result, hand_count=None)))
    enter(database, "simulated", both, simulated=True)
    enter(database, "overruled", positive(box_finding=Finding.NONE_SEEN))
    assert quality_report(database, MARCH).box_against_signer == Agreement(both_positive=1, missed=1)


def test_a_control_is_judged_by_its_first_result(database):
    set_control_slide(database, ControlSlide("QC-1", positive=True, per_ul=400))
    amend(database, enter(database, "qc-1", negative(), purpose=Purpose.CONTROL), positive(10, amendment="Peeked"))
    enter(database, "QC-1", positive(10))
    assert quality_report(database, MARCH).readers_on_controls == Agreement(missed=1)
