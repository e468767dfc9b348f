import random
from dataclasses import replace
from datetime import datetime

import pytest

from registers import amend, enter, invalid, negative, positive
from smearbox.exam.agreement import Agreement
from smearbox.exam.competence import ControlSlide, Score, Skill
from smearbox.exam.findings import Finding
from smearbox.exam.result import Method, Outcome, Species
from smearbox.exam.second_reads import SecondResult
from smearbox.records.controls import close_round, open_round, remove_control_slide, set_control_slide, withdraw_round
from smearbox.records.examinations import Patient, Purpose, change_patient, set_examined_at
from smearbox.records.second_reads import draw_sample, record_second_read
from smearbox.records.totals import Month
from smearbox.reports.grades import quality_report

MARCH = Month(2026, 3)


def report_of(database, month=MARCH):
    with database.read() as connection:
        return quality_report(connection, month)


def change(database, function, *arguments):
    with database.write() as connection:
        function(connection, *arguments)


def read_control(database, code, signed):
    return enter(database, code, signed, purpose=Purpose.CONTROL)


def score(database, skill=Skill.DETECTION, reader="Ama"):
    return report_of(database).readers[reader].grade.scores[skill]


def test_second_reads_judge_the_readers_and_the_box(database):
    by_box = {"method": Method.BOX, "box_finding": Finding.NONE_SEEN}
    slides = [
        (negative(**by_box), SecondResult("Kofi", Outcome.NEGATIVE)),
        (negative(**by_box), SecondResult("Kofi", Outcome.POSITIVE, (), 80)),
        (
            positive(10, box_finding=Finding.POSITIVE, box_per_ul=900),
            SecondResult("Esi", Outcome.POSITIVE, (Species.VIVAX,), 440),
        ),
        (negative(box_finding=Finding.INCOMPLETE), SecondResult("Esi", Outcome.NEGATIVE)),
        (negative(), SecondResult("Esi", Outcome.INVALID)),
    ]
    serials = [enter(database, "code", signed) for signed, _ in slides]
    change(database, draw_sample, MARCH, random.Random(0))
    for serial, (_, second) in zip(serials, slides, strict=True):
        change(database, record_second_read, serial, second, None)

    report = report_of(database)
    assert report.between_readers == Agreement(1, missed=1, both_negative=2, counts=1, close_counts=1, species_named=1)
    assert [read.examination.serial for read in report.invalid_second_reads] == serials[-1:]
    assert report.box.second_reads == Agreement(1, missed=1, both_negative=1, undecided=1, counts=1)
    assert [read.examination.serial for read, _ in report.box.disputed] == serials[1:3]
    assert {pair: table.agreed for pair, table in report.by_pair.items()} == {("Ama", "Kofi"): 1, ("Ama", "Esi"): 2}
    assert report_of(database, MARCH.plus(12)).between_readers == Agreement()


def test_the_box_is_never_compared_with_itself(database):
    both = positive(10, method=Method.BOTH, box_finding=Finding.POSITIVE, box_per_ul=400)
    enter(database, "box alone", negative(method=Method.BOX, box_finding=Finding.NONE_SEEN))
    enter(database, "the box's own count", replace(both, result=replace(both.result, hand_count=None)))
    enter(database, "simulated", both, simulated=True)
    enter(database, "overruled", positive(box_finding=Finding.NONE_SEEN))
    assert report_of(database).box_against_signer == Agreement(both_positive=1, missed=1)


def test_a_control_is_judged_by_its_first_result(database):
    change(database, set_control_slide, ControlSlide("QC-1", True, per_ul=400))
    amend(database, read_control(database, "qc-1", negative()), positive(10, amendment="Peeked"))
    enter(database, "QC-1", positive(10))
    assert score(database) == Score(0, 1, 1)


def test_a_controls_pending_count_is_graded_once_it_is_added(database):
    change(database, set_control_slide, ControlSlide("QC-1", True, per_ul=400))
    counted = positive(10)
    serial = read_control(
        database, "QC-1", replace(counted, result=replace(counted.result, count_pending=True), density=None)
    )
    assert report_of(database).readers == {}
    amend(database, serial, counted)
    assert score(database, Skill.COUNTING) == Score(1, 1, 1)


def test_a_new_answer_for_a_code_leaves_its_past_grades_and_so_does_removing_it(database):
    read_control(database, "QC-1", positive())
    change(database, set_control_slide, ControlSlide("QC-1", True))
    change(database, set_control_slide, ControlSlide("qc-1", False))
    assert score(database) == Score(1, 1, 1)
    read_control(database, "QC-1", negative())
    change(database, set_control_slide, ControlSlide("QC-1", False))
    read_control(database, "QC-1", negative())
    change(database, remove_control_slide, "QC-1")
    read_control(database, "QC-1", negative())
    change(database, set_control_slide, ControlSlide("QC-1", True))
    assert score(database) == Score(2, 2, 2)


def test_a_round_grades_each_readers_first_try_as_it_stood_at_the_close(database):
    change(database, open_round, "March", [ControlSlide("1", True), ControlSlide("2", True)])
    amend(database, read_control(database, "1", negative()), positive(amendment="Looked again"))
    missed = read_control(database, "2", negative())
    read_control(database, "2", positive())
    read_control(database, "2", positive(reader="Kofi"))
    assert report_of(database).readers == {}

    change(database, close_round, 1)
    amend(database, missed, positive(amendment="Saw the answer"))
    read_control(database, "1", positive(reader="Kofi"))
    change(database, open_round, "April", [ControlSlide("1", False)])
    change(database, close_round, 2)
    assert (score(database), score(database, reader="Kofi")) == (Score(1, 2, 2), Score(1, 2, 2))
    assert [miss.serial for miss in report_of(database).readers["Ama"].misses] == [missed]


def test_a_corrected_sheet_grades_what_was_read_in_the_withdrawn_round_and_nothing_earlier(database):
    change(database, open_round, "March", [ControlSlide("1", False)])
    change(database, close_round, 1)
    read_control(database, "1", negative())
    change(database, open_round, "April", [ControlSlide("1", False)])
    read_control(database, "1", positive())
    change(database, withdraw_round, 2)
    change(database, open_round, "April", [ControlSlide("1", True)])
    change(database, close_round, 3)
    assert score(database) == Score(1, 1, 1)


def test_the_box_is_graded_apart_from_its_reader_on_detection_and_counting(database):
    # It misses two, one of them by coming to no decision, and counts three of the other nine within a quarter.
    findings = [Finding.INCOMPLETE, Finding.NONE_SEEN, *[Finding.POSITIVE] * 9]
    for code, (finding, per_ul) in enumerate(zip(findings, [None, None, 300, 400, 500, *[900] * 6], strict=True)):
        change(database, set_control_slide, ControlSlide(str(code), True, (Species.FALCIPARUM,), 400))
        read_control(database, str(code), positive(10, box_finding=finding, box_per_ul=per_ul))
    report = report_of(database)
    assert report.box.grade.scores == {Skill.DETECTION: Score(9, 11, 11), Skill.COUNTING: Score(3, 11, 11)}
    assert (report.box.grade.level, report.box.grade.undecided, report.readers["Ama"].grade.level) == (4, 0, 1)
    assert [miss.slide.code for miss in report.box.misses] == ["0", "1", "5", "6", "7", "8", "9", "10"]


def test_a_known_positive_that_came_to_no_decision_is_missed_by_the_box_and_by_a_reader(database):
    for code, finding in enumerate([Finding.POSITIVE, Finding.POSITIVE, Finding.INCOMPLETE, Finding.NEEDS_REVIEW]):
        change(database, set_control_slide, ControlSlide(str(code), True))
        read_control(database, str(code), replace(positive() if code else invalid(), box_finding=finding))
    change(database, set_control_slide, ControlSlide("healthy", False))
    read_control(database, "healthy", negative(box_finding=Finding.INCOMPLETE))
    report = report_of(database)
    assert (report.box.grade.scores[Skill.DETECTION], report.box.grade.undecided) == (Score(2, 4, 4), 1)
    assert (report.box_against_signer.missed, score(database)) == (2, Score(4, 5, 5))


def test_only_a_readers_first_reading_of_a_control_counts_however_long_ago_it_was(database):
    change(database, set_control_slide, ControlSlide("QC-1", True))
    read_control(database, "QC-1", negative())
    read_control(database, "QC-1", replace(negative("Kofi"), signed_at=datetime(2025, 1, 1)))
    for reader in ("Ama", "Kofi") * 9:
        read_control(database, "QC-1", positive(reader=reader))
    assert (score(database), list(report_of(database).readers)) == (Score(0, 1, 1), ["Ama"])


@pytest.mark.parametrize("in_round", [False, True])
def test_nothing_that_is_changed_after_the_answer_is_known_changes_a_grade(database, in_round):
    def correct(serial, code, purpose=Purpose.CONTROL):
        change(database, change_patient, serial, Patient(code, purpose=purpose))
        amend(database, serial, negative(amendment="Corrected"))

    slides = [*(ControlSlide(code, True) for code in "ABCD"), ControlSlide("E", False)]
    if in_round:
        change(database, open_round, "March", slides)
    for slide in () if in_round else slides:
        change(database, set_control_slide, slide)
    a, b, c, d = (read_control(database, code, negative()) for code in "ABCD")
    patients = enter(database, "P-1", negative())
    change(database, close_round, 1)

    correct(a, "A", Purpose.DIAGNOSIS)
    correct(b, "E")
    correct(patients, "E")
    change(database, set_examined_at, c, datetime(2020, 1, 1))
    amend(database, d, replace(positive(amendment="Again"), result=replace(positive().result, count_pending=True)))
    assert score(database) == Score(0, 4, 4)
    amend(database, d, positive())
    assert score(database) == Score(0, 4, 4)


def test_a_code_is_graded_however_it_is_typed_and_may_be_put_right_while_the_round_is_open(database):
    change(database, open_round, "March", [ControlSlide(code, True) for code in ("R1-07", "É-8", "R1-09")])
    for code in ("r1 7", "e8", "R1-90"):
        mistyped = read_control(database, code, positive())
    change(database, change_patient, mistyped, Patient("R1/09", purpose=Purpose.CONTROL))
    amend(database, mistyped, positive(amendment="Typo"))
    change(database, close_round, 1)
    assert score(database) == Score(3, 3, 3)


def test_a_known_positive_that_a_rounds_reader_left_unread_is_missed(database):
    slides = [ControlSlide("easy", True), ControlSlide("hard", True, per_ul=80), ControlSlide("clean", False)]
    change(database, open_round, "March", slides)
    read_control(database, "easy", positive(box_finding=Finding.POSITIVE))
    enter(database, "P-1", negative("Kofi"))
    change(database, close_round, 1)
    report = report_of(database)
    assert (score(database), score(database, Skill.COUNTING)) == (Score(1, 2, 2), Score(0, 1, 1))
    assert (list(report.readers), report.readers["Ama"].grade.undecided) == (["Ama"], 1)
    assert [miss.slide.code for miss in report.readers["Ama"].misses] == ["hard", "clean"]
    assert report.box.grade.scores[Skill.DETECTION] == Score(1, 1, 1)
