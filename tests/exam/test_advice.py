"""When the reader is sent to the review, over many drawn slides and for models whose scores lie differently."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

from rules import examine_many, share_interrupted, share_looked_at_early
from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess
from smearbox.exam.density import cells_to_count, is_crowded
from smearbox.exam.performance import OperatingPoint, Performance
from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import DEFAULTS
from tallies import FALLIBLE, decide, suspects, tally

CONFIRMED, REJECTED, UNSURE = Verdict.CONFIRMED, Verdict.REJECTED, Verdict.UNSURE


def model(lowest_score, highest_score, false_per_mm2):
    sensitivities = (0.95, 0.87, 0.75, 0.6, 0.45, 0.3, 0.15, 0.05)
    false_shares = (1, 0.45, 0.2, 0.08, 0.025, 0.007, 0.002, 0)
    points = zip(np.linspace(lowest_score, highest_score, 8).tolist(), sensitivities, false_shares, strict=True)
    curve = tuple(OperatingPoint(score, found, share * false_per_mm2) for score, found, share in points)
    return dict.fromkeys(Film, Performance(lowest_score, curve, 250, 0.92, 0.93))


MODELS = {"noisy": model(0.35, 0.95, 600), "low scores": model(0.05, 0.4, 300), "precise": model(0.8, 0.999, 20)}


@pytest.fixture(params=MODELS)
def performances(request):
    return MODELS[request.param]


def test_a_look_is_asked_for_within_10_standard_fields_at_2000(performances):
    assert share_looked_at_early(examine_many(performances, 40, 2_000, np.random.default_rng(1))) >= 0.95


def test_a_healthy_slide_is_seldom_interrupted(performances):
    assert share_interrupted(examine_many(performances, 20, 0, np.random.default_rng(2))) <= 0.05


def test_a_false_alarm_on_a_dirty_slide_is_not_repeated_again_and_again():
    dirty = examine_many(MODELS["precise"], 10, 0, np.random.default_rng(3), dirt=10)
    assert share_interrupted(dirty) == 1
    assert max(len(slide.visits) for slide in dirty) <= 3


def test_a_positive_takes_two_visits_to_the_review_and_three_at_most(performances):
    # At 4,000/uL a count has 100 parasites at 200 white cells, and at 27,000/uL a film is on the edge of crowded.
    rng = np.random.default_rng(4)
    slides = [slide for per_ul in (4_000, 5_000, 27_000) for slide in examine_many(performances, 15, per_ul, rng)]
    # A count that moves to the thin film takes one more there.
    visits = [len(slide.visits) - (slide.conclusion.density.film is Film.THIN) for slide in slides]
    assert (np.median(visits), max(visits) <= 3) == (2, True)
    assert not any(slide.conclusion.density.provisional for slide in slides)


def test_a_glance_at_the_first_weak_suspects_does_not_put_off_the_look_at_strong_ones():
    glanced = FieldCount(STANDARD_FIELD_MM2, 12, suspects(3, REJECTED, score=0.55))
    later = FieldCount(3 * STANDARD_FIELD_MM2, 36, suspects(9, score=0.92, first_id=3))
    advice = assess(Tally(Film.THICK, FALLIBLE, [glanced, later])).advice
    assert (advice.step, advice.early) == (Step.REVIEW, True)


@pytest.mark.parametrize("seed", range(8))
def test_the_advice_does_not_swing_while_a_reader_presses_on(seed):
    """Small presses at about 100 parasites to 200 white cells, by a reader who goes on after "count complete"."""
    rng, film, real, steps = np.random.default_rng(seed), Tally(Film.THICK, FALLIBLE), set(), []
    while film.cells < 600:
        true, false = (
            [Suspect(int(rng.integers(2**62)), s) for s in rng.uniform(*scores, rng.poisson(mean))]
            for scores, mean in (((0.6, 1), 1.5), ((0.5, 0.75), 2))
        )
        real.update(suspect.id for suspect in true)
        film = replace(film, fields=[*film.fields, FieldCount(STANDARD_FIELD_MM2 / 4, 3, (*true, *false))])
        while (now := assess(film)).advice.step in (Step.REVIEW, Step.REVIEW_SAMPLE):
            steps.append("review")
            film = decide(film, now.wanted, lambda suspect: CONFIRMED if suspect.id in real else REJECTED)
        steps.append("count" if not now.enough else "sign")
    runs = [step for step, _ in groupby(steps)]
    assert runs.count("review") <= 3
    assert ("sign", "count") not in pairwise(runs)


def test_a_sample_is_drawn_again_once_the_suspects_have_doubled():
    film = tally(suspects(300), cells=500)
    film = decide(film, film.best(1), lambda _: CONFIRMED)
    film = decide(film, assess(film).sample, lambda _: CONFIRMED)

    def after(more):
        return assess(replace(film, fields=[*film.fields, FieldCount(0.5, 500, suspects(more, first_id=300))]))

    assert (after(300).advice.step, after(300).density.parasites) == (Step.SIGN_POSITIVE, 600)
    assert (after(301).advice.step, after(301).density.provisional) == (Step.REVIEW_SAMPLE, True)


def test_a_doubt_in_the_sample_keeps_the_density_provisional():
    film = tally(suspects(300), cells=500)
    film = decide(film, film.best(1), lambda _: CONFIRMED)
    *rest, first = assess(film).sample
    film = decide(decide(film, rest, lambda _: CONFIRMED), [first], lambda _: UNSURE)
    assert (assess(film).advice.step, assess(film).final_density) == (Step.SETTLE_UNSURE, None)
    settled = assess(decide(film, [first], lambda _: CONFIRMED))
    assert (settled.advice.step, settled.final_density.per_ul) == (Step.SIGN_POSITIVE, 4800)


@pytest.mark.parametrize(("one_real_in", "step"), [(1, Step.COUNT_ON_THIN), (4, Step.COUNT_CELLS)])
def test_crowding_is_judged_after_the_reviews_correction(one_real_in, step):
    film = tally(suspects(500), cells=60, standard_fields=5, performance=FALLIBLE)
    film = decide(film, film.best(1), lambda _: CONFIRMED)
    assert (assess(film).advice.step, is_crowded(film, DEFAULTS)) == (Step.REVIEW_SAMPLE, False)
    film = decide(film, film.sample(24), lambda suspect: REJECTED if suspect.id % one_real_in else CONFIRMED)
    assert (assess(film).advice.step, assess(film).density.at_least) == (step, step is Step.COUNT_ON_THIN)
    assert cells_to_count(film, DEFAULTS) == 200


def test_a_doubt_outside_the_sample_holds_a_positive_back_too():
    film = tally(suspects(150, CONFIRMED), cells=200)
    doubted = next(suspect for suspect in film.best(24) if suspect not in film.sample(24))
    assert assess(film).advice.step is Step.SIGN_POSITIVE
    held = assess(decide(film, [doubted], lambda _: UNSURE))
    assert (held.advice.step, held.final_density) == (Step.SETTLE_UNSURE, None)
