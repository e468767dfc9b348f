import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.agreement import Agreement, Call, Comparison, compare, is_close, tabulate
from smearbox.exam.competence import (
    ControlError,
    ControlSlide,
    Grade,
    GradedRead,
    Score,
    Skill,
    control_slide,
    grade,
    points,
)
from smearbox.exam.result import Species

PF, PV, PM = Species.FALCIPARUM, Species.VIVAX, Species.MALARIAE


def test_kappa_of_a_worked_example():
    # They agree on 70%, and would on 50% by chance.
    assert Agreement(both_positive=20, added=5, missed=10, both_negative=15).kappa == pytest.approx(0.4)


def test_there_is_no_kappa_while_every_slide_was_negative():
    assert Agreement(both_negative=9).kappa is None
    assert Agreement().agreed_share is None


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_swapping_the_readings_swaps_misses_for_additions_and_keeps_kappa(calls):
    one_way = tabulate((Call(first), Call(second)) for first, second in calls)
    other_way = tabulate((Call(second), Call(first)) for first, second in calls)
    assert (one_way.missed, one_way.kappa, one_way.slides) == (other_way.added, other_way.kappa, len(calls))


def test_a_count_is_close_within_a_quarter_of_the_reference():
    verdicts = [is_close(Call(True, (), per_ul), Call(True, (), 1000)) for per_ul in (749, 750, 1250, 1251, None)]
    assert verdicts == [False, True, True, False, None]


def test_readers_who_name_different_species_do_not_agree():
    assert compare(Call(True, (PF,), 400), Call(True, (PV,), 400)) is Comparison.SPECIES_DIFFER
    assert compare(Call(True, (PF,)), Call(True, (PF, PV))) is Comparison.SPECIES_DIFFER
    assert compare(Call(True, (PF,)), Call(True, (Species.UNDETERMINED,))) is Comparison.AGREE


@pytest.mark.parametrize(
    ("named", "true", "score"),
    [
        ((PF,), (PF,), 1),
        ((PV,), (PF,), 0),
        ((PF,), (PF, PV), 0.5),
        ((PF, PM), (PF, PV), 0.5),
        ((PV, PF), (PF, PV), 1),
        ((PF, PV), (PF,), 0.5),
        ((Species.UNDETERMINED,), (PF,), 0),
    ],
)
def test_the_score_for_species(named, true, score):
    assert points(Call(True, named), Call(True, true))[Skill.SPECIES] == score


def test_a_missed_positive_loses_every_point_also_where_the_reading_was_invalid():
    known = Call(True, (PF,), 400)
    assert points(Call(False), known) == dict.fromkeys(Skill, 0)
    assert points(Call(None), known) == points(Call(False), known)
    assert points(Call(None), Call(False)) == {}
    assert points(Call(True, (PF,)), known)[Skill.COUNTING] == 0
    assert points(Call(True), known, box=True) == {Skill.DETECTION: 1}


@pytest.mark.parametrize(
    ("detection", "species", "counting", "level"),
    [(90, 90, 50, 1), (89, 100, 100, 2), (100, 80, 40, 2), (100, 100, 39, 3), (70, 70, 30, 3), (100, 69.5, 100, 4)],
)
def test_the_lowest_score_sets_the_level(detection, species, counting, level):
    scores = [Score(each, 100, 100) for each in (detection, species, counting)]
    assert Grade(dict(zip(Skill, scores, strict=True))).level == level


def test_a_level_takes_ten_different_slides():
    right = Call(True, (PF,), 400)
    assert grade(GradedRead(slide, right, right) for slide in range(10)).level == 1
    assert grade(GradedRead(reading % 9, right, right) for reading in range(30)).level is None
    assert grade(GradedRead(slide, Call(False), Call(False)) for slide in range(10)).level is None


@pytest.mark.parametrize(
    ("result", "species", "expected"),
    [
        ("POS", "P. falciparum", (PF,)),
        ("Pv+Pf", "", (PF, PV)),
        ("", "P.f. / P.v.", (PF, PV)),
        ("Positif", "Plasmodium vivax et P. malariae", (PV, PM)),
        ("+", "", ()),
    ],
)
def test_a_positive_is_read_as_people_type_it(result, species, expected):
    assert control_slide(" A  1", result, species, 80) == ControlSlide("A 1", True, expected, 80)


@pytest.mark.parametrize("result", ["Négatif", "NEG", "-", "No malaria parasites seen", "NMPS"])
def test_a_negative_is_read_as_people_type_it(result):
    assert control_slide("1", result, "N/A", 0) == ControlSlide("1", False)


@pytest.mark.parametrize(
    "cells", [("", ""), ("neg", "Pf"), ("pos", "neg"), ("maybe", ""), ("neg", "", 40), ("pos", "", 0)]
)
def test_an_answer_that_is_missing_or_contradicts_itself_is_refused(cells):
    with pytest.raises(ControlError):
        control_slide("1", *cells)
