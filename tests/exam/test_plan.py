"""The way to a negative on film with few white cells, and what the reader is told on the way."""

from itertools import count, groupby, pairwise

import numpy as np
import pytest

from advised_reader import read_as_advised
from rules import Patient, drawn_fields
from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess
from smearbox.exam.findings import Finding
from smearbox.exam.tally import FieldCount, Tally, Verdict
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.vision.bundle import load_bundle, shipped_path
from tallies import FALLIBLE, decide, suspects, tally

REJECTED = Verdict.REJECTED


@pytest.fixture(scope="module")
def performance():
    return load_bundle(shipped_path(Film.THICK)).card.performance


def fields(performance, white_cells, seed=0, per_ul=0):
    return drawn_fields(Film.THICK, performance, Patient(seed, per_ul, white_cells), np.random.default_rng(seed))


def read(performance, white_cells, seed=0):
    return read_as_advised(Film.THICK, performance, fields(performance, white_cells, seed))


@pytest.mark.parametrize("seed", range(4))
def test_film_with_four_white_cells_to_a_field_ends_in_a_negative_by_a_steady_plan(performance, seed):
    film = read(performance, 4, seed)
    assert (film.assessment.finding, len(film.reviews)) == (Finding.NONE_SEEN, 1)
    assert film.assessment.detection_limit_per_ul <= 100
    assert 100 <= film.assessment.standard_fields <= 200
    assert 24 < len(film.tally.decided) <= 120
    planned = [advice for advice in film.advised if advice.left]
    assert len(planned) == len(film.tally.fields) - 10
    assert len(list(groupby(advice.left.screens for advice in planned))) <= 3
    assert max(a.progress - b.progress for a, b in pairwise(planned)) < 0.1
    assert planned[-1].left.suspects >= film.reviews[0].suspects


def test_thick_film_takes_the_least_film_and_one_screen(performance):
    film = read(performance, 14)
    assert (round(film.assessment.standard_fields), len(film.tally.decided)) == (100, 24)


def test_presses_are_slower_than_a_sweep_and_so_buy_a_deeper_review(performance):
    def planned(*shares):
        whole = [field for field, _ in (next(source) for source in [fields(performance, 3)] * 60)]
        parts = [
            FieldCount(one.area_mm2 * share, 0 if part else one.cells, () if part else one.suspects)
            for number, one in enumerate(whole)
            for part, share in enumerate(shares if number else (1,))
        ]
        return assess(Tally(Film.THICK, performance, parts)).advice.left

    pressed, swept = planned(1), planned(0.25, 0.25, 0.25, 0.25)
    assert pressed.suspects > swept.suspects
    assert pressed.standard_fields < swept.standard_fields


def test_sparse_film_is_named_at_once_and_given_up_within_15_fields(performance):
    film = read(performance, 0.5)
    assert film.advised[4].step is Step.MOVE_TO_THICKER
    assert (film.assessment.advice.step, film.assessment.standard_fields < 15) == (Step.READ_BY_EYE, True)


def test_a_reader_who_moves_to_thicker_film_gets_a_negative_after_all(performance):
    sparse, thick = fields(performance, 0.5), fields(performance, 12, seed=1)
    film = read_as_advised(Film.THICK, performance, (next(sparse if n < 8 else thick) for n in count()))
    assert Step.MOVE_TO_THICKER in {advice.step for advice in film.advised}
    assert film.assessment.finding is Finding.NONE_SEEN


def test_a_review_holds_still_while_it_is_made_and_is_no_negative_until_it_ends():
    film = tally(
        suspects(60, score=0.95) + suspects(200, score=0.65, first_id=60),
        cells=500,
        standard_fields=100,
        performance=FALLIBLE,
    )
    wanted = assess(film).wanted
    assert len(wanted) == 72
    for done in range(0, 61, 10):
        now = assess(decide(film, wanted[:done], lambda _: REJECTED))
        assert (now.finding, now.advice.numbers, len(now.wanted)) == (Finding.NEEDS_REVIEW, {"suspects": 72 - done}, 72)
    after = assess(decide(film, wanted, lambda _: REJECTED))
    assert (after.finding, len(after.wanted)) == (Finding.NONE_SEEN, 72)


def limit(first, second):
    halves = [FieldCount(50 * STANDARD_FIELD_MM2, 600, found) for found in (first, second)]
    return assess(Tally(Film.THICK, FALLIBLE, halves)).detection_limit_per_ul


def test_an_early_review_counts_for_the_film_that_it_covered():
    later = suspects(100, score=0.89, first_id=100) + suspects(9, score=0.6, first_id=200)
    # A fifth of the parasites are among the best, and half among those that the early review reached.
    assert limit(suspects(24, score=0.69), later) == pytest.approx(3 / (0.15 * 0.2))
    assert limit(suspects(24, REJECTED, score=0.69), later) == pytest.approx(3 / (0.075 * 0.5 + 0.075 * 0.2))


def test_rejections_under_an_undecided_suspect_count_for_nothing():
    first = suspects(1, score=0.75, first_id=50) + suspects(24, REJECTED, score=0.69)
    assert limit(first, suspects(100, score=0.89, first_id=100)) == pytest.approx(3 / (0.15 * 0.2))


@pytest.mark.parametrize(("percent", "step"), [(15, Step.REVIEW), (6, Step.REVIEW), (1, Step.COUNT_CELLS)])
def test_a_thin_film_that_may_be_dangerous_is_looked_at_in_its_first_field(percent, step):
    film = tally(suspects(3 * percent, score=0.95), cells=300, standard_fields=1, film=Film.THIN, performance=FALLIBLE)
    assert assess(film).advice.step is step
