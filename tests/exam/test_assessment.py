import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess, conclude
from smearbox.exam.findings import Finding
from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import Thresholds
from tallies import FALLIBLE, PERFECT, decide, suspects, tally

CONFIRMED, REJECTED, UNSURE = Verdict.CONFIRMED, Verdict.REJECTED, Verdict.UNSURE


def thick(found=(), *, cells=1200, standard_fields=100, **options):
    return tally(found, cells=cells, standard_fields=standard_fields, performance=FALLIBLE, **options)


def thin(found=(), *, cells=5000):
    return tally(found, cells=cells, film=Film.THIN, performance=FALLIBLE)


def reject_best(film, size=24):
    return decide(film, film.best(size), lambda _: REJECTED)


NEGATIVE = reject_best(thick(suspects(200, score=0.7)))
CROWDED = thick(suspects(1000, CONFIRMED), cells=200, standard_fields=15)


@pytest.mark.parametrize(
    ("film", "finding", "step", "numbers"),
    [
        (Tally(Film.THICK, FALLIBLE), "incomplete", Step.KEEP_GOING, {}),
        (thick(suspects(90, score=0.6), standard_fields=38), "needs-review", Step.KEEP_GOING, {}),
        (thick(standard_fields=99.9), "incomplete", Step.KEEP_GOING, {}),
        (thick(suspects(200, score=0.7)), "needs-review", Step.REVIEW, {"suspects": 24}),
        (NEGATIVE, "none-seen", Step.SIGN_NEGATIVE, {"limit": 40}),
        (thick(), "none-seen", Step.SIGN_NEGATIVE, {"limit": 25}),
        (thick(suspects(2, UNSURE)), "needs-review", Step.SETTLE_UNSURE, {"suspects": 2}),
        (thick(cells=0), "incomplete", Step.READ_BY_EYE, {}),
        (thick(cells=200), "incomplete", Step.KEEP_GOING, {}),
        (thick(cells=4, standard_fields=4), "incomplete", Step.MOVE_TO_THICKER, {}),
        (reject_best(thick(suspects(200, score=0.95))), "incomplete", Step.READ_BY_EYE, {}),
        (thick(suspects(300), cells=205, standard_fields=17), "needs-review", Step.REVIEW, {"suspects": 24}),
        (thick(suspects(200), cells=40, standard_fields=3), "needs-review", Step.REVIEW, {"suspects": 24}),
        (thick(suspects(9, CONFIRMED), cells=260), "positive", Step.COUNT_CELLS, {"cells": 260, "target": 500}),
        (thick(suspects(9, CONFIRMED), cells=60, standard_fields=300), "positive", Step.READ_BY_EYE, {}),
        (thick(suspects(1, CONFIRMED) + suspects(9, first_id=1)), "positive", Step.REVIEW_SAMPLE, {"suspects": 9}),
        (thick(suspects(2, CONFIRMED)), "positive", Step.CHECK_BY_EYE, {"confirmed": 2}),
        (thick(suspects(3, CONFIRMED)), "positive", Step.SIGN_POSITIVE, {}),
        (CROWDED, "positive", Step.COUNT_ON_THIN, {}),
        (thin(suspects(5), cells=900), "needs-review", Step.COUNT_CELLS, {"cells": 900, "target": 5000}),
        (thin(suspects(5)), "needs-review", Step.REVIEW, {"suspects": 5}),
        (thin(suspects(5, REJECTED)), "incomplete", Step.READ_THICK, {}),
        (thin(suspects(50, CONFIRMED)), "positive", Step.SIGN_POSITIVE, {}),
    ],
)
def test_finding_and_next_step(film, finding, step, numbers):
    assessment = assess(film)
    assert (assessment.finding, assessment.advice.step, assessment.advice.numbers) == (finding, step, numbers)
    assert assessment.enough is (step not in (Step.KEEP_GOING, Step.MOVE_TO_THICKER, Step.COUNT_CELLS))


def test_500_white_cells_never_permit_a_negative():
    assert assess(thick(cells=900, standard_fields=60)).finding is Finding.INCOMPLETE


def test_800_small_presses_make_a_negative_examination():
    presses = [FieldCount(STANDARD_FIELD_MM2 / 8, 2)] * 800
    assert assess(Tally(Film.THICK, PERFECT, presses[:-1])).finding is Finding.INCOMPLETE
    assert assess(Tally(Film.THICK, PERFECT, presses)).finding is Finding.NONE_SEEN


def test_reviewing_more_suspects_lowers_the_limit():
    film = thick(suspects(30, score=0.85) + suspects(100, score=0.65, first_id=30))
    limits = [assess(reject_best(film, size)).detection_limit_per_ul for size in (24, 48, 130)]
    assert limits == pytest.approx([100, 40, 25])


def test_a_tied_score_counts_as_reviewed_only_when_all_of_it_is():
    film = thick([Suspect(n, 0.7) for n in range(40)])
    assert assess(reject_best(film)).detection_limit_per_ul == pytest.approx(100)


def test_a_low_white_count_means_more_blood_for_each_cell():
    assert assess(thick(cells=300, patient_cells_per_ul=2000)).detection_limit_per_ul == pytest.approx(25)


def test_a_doubt_outside_the_best_still_blocks_a_negative():
    film = thick(suspects(24, REJECTED, score=0.7) + suspects(1, UNSURE, score=0.6, first_id=24))
    assert assess(film).finding is Finding.NEEDS_REVIEW


def test_a_dirty_slide_is_not_sent_to_review_again_after_each_field():
    found = suspects(24, REJECTED) + suspects(400, first_id=24, score=0.85)
    assert assess(thick(found, cells=600, standard_fields=50)).advice.step is Step.KEEP_GOING


def test_thresholds_are_settings():
    assert assess(NEGATIVE, Thresholds(negative_standard_fields=200)).progress == pytest.approx(0.5)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    found=st.lists(st.tuples(st.floats(0.5, 1), st.sampled_from([REJECTED] * 30 + [None, *Verdict])), max_size=40),
    cells=st.integers(0, 3000),
    standard_fields=st.floats(0, 400),
    film=st.sampled_from(Film),
)
def test_negative_only_on_enough_and_positive_only_by_a_person(found, cells, standard_fields, film):
    listed = [Suspect(n, score, verdict=verdict) for n, (score, verdict) in enumerate(found)]
    assessment = assess(thick(listed, cells=cells, standard_fields=standard_fields, film=film))
    assert (assessment.finding is Finding.POSITIVE) == any(verdict is CONFIRMED for _, verdict in found)
    assert (assessment.advice.step is Step.SIGN_NEGATIVE) == (assessment.finding is Finding.NONE_SEEN)
    assert 0 <= assessment.progress <= 1
    if assessment.finding is Finding.NONE_SEEN:
        assert film is Film.THICK
        assert standard_fields > 99.999
        assert assessment.detection_limit_per_ul < 100.001
        assert all(suspect.verdict is REJECTED for suspect in assessment.best)


@pytest.mark.parametrize(
    ("films", "finding", "density_from"),
    [
        ([], "incomplete", None),
        ([NEGATIVE, thin()], "none-seen", None),
        ([NEGATIVE, thin(suspects(1))], "needs-review", None),
        ([NEGATIVE, thin(suspects(1, CONFIRMED))], "positive", Film.THIN),
        ([thick(suspects(90, CONFIRMED)), thin(suspects(3, CONFIRMED))], "positive", Film.THICK),
        ([CROWDED, thin(suspects(90, CONFIRMED))], "positive", Film.THIN),
        ([CROWDED, thin(suspects(2, CONFIRMED), cells=100)], "positive", Film.THICK),
    ],
)
def test_both_films_of_a_patient(films, finding, density_from):
    conclusion = conclude(assess(film) for film in films)
    assert (conclusion.finding, conclusion.density and conclusion.density.film) == (finding, density_from)
    assert (conclusion.detection_limit_per_ul is not None) == (finding == "none-seen")
