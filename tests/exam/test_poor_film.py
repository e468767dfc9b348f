from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess
from smearbox.exam.cues import Cue
from smearbox.exam.film_signs import FilmFault, Hindrance
from smearbox.exam.findings import Finding
from smearbox.exam.limit import review_sensitivity
from smearbox.exam.losses import Forecast, Guess, Loss, LossModel, OrdinaryFilm, Ramp
from smearbox.exam.tally import FieldCount, Tally, Verdict
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import DEFAULTS
from tallies import FALLIBLE, suspects

BACKGROUND = {Cue.FOCUS: 0.6, Cue.HAZE: 0.1, Cue.DOTS: 4.2, Cue.DIMMEST: 5.1, Cue.BRIGHTEST: 0.8} | dict.fromkeys(
    (Cue.GRAIN, Cue.MOTTLE, Cue.COLOUR_GRAIN, Cue.COLOUR_MOTTLE), 0.0
)
ORDINARY = BACKGROUND | {Cue.STAIN: 0.4, Cue.RED: 0.7, Cue.BLUE: 0.2, Cue.EDGE: 3.0, Cue.EVENNESS: -0.17}
ORDINARY |= {Cue.DETAIL: -3.2, Cue.SIZE: 1.8, Cue.CERTAINTY: 2.0, Cue.MOST_BLUR: -1.05, Cue.LEAST_BLUR: -1.2}
PALE, FAR_TOO_PALE = (ORDINARY | {Cue.STAIN: stain} for stain in (-0.4, -1.5))
# Nothing is lost down to a stain of 0.1. From there the loss rises by 2 for each 1, and a sixth as fast for cells.
PALENESS = Ramp(0.06, 10 / 3, {Cue.STAIN: -100 / 3})
LOSSES = LossModel(
    weak=Forecast((PALENESS,), 0.2, 0.3),
    strong=Forecast((PALENESS,), 0.2, 0.3),
    cells=Forecast((replace(PALENESS, height=0.01),), 0.05, 0.3),
    checked={Cue.GRAIN: (-1, 2), Cue.DETAIL: (-4, -2), Cue.EDGE: (2, 4), Cue.DIMMEST: (4, 6)},
    ordinary=OrdinaryFilm({Cue.STAIN: 0.4, Cue.COLOUR_GRAIN: 0}, ({Cue.STAIN: 3.5}, {Cue.COLOUR_GRAIN: 5})),
)
PERFORMANCE = replace(FALLIBLE, losses=LOSSES)


def film(cues, found=(), *, cells=20, film=Film.THICK, **options):
    """One standard field for each of `cues`."""
    fields = [FieldCount(STANDARD_FIELD_MM2, cells, cues=each) for each in cues]
    return Tally(film, PERFORMANCE, [replace(fields[0], suspects=tuple(found)), *fields[1:]], **options)


def rejected(score=0.7):
    return suspects(24, Verdict.REJECTED, score=score) + suspects(9, score=0.5, first_id=24)


def test_ordinary_film_ends_in_a_negative_at_100_fields_with_the_sensitivity_that_was_measured():
    healthy = film([ORDINARY] * 100, rejected(), cells=30)
    found = assess(healthy)
    assert found.finding is Finding.NONE_SEEN
    assert found.film_quality.faults == ()
    assert found.film_quality.stain_strength == 1
    assert healthy.assured_sensitivity_at(0.7) == pytest.approx(FALLIBLE.sensitivity_at(0.7))
    blood_ul = 3000 / 8000
    assert found.detection_limit_per_ul == pytest.approx(3 / blood_ul / review_sensitivity(healthy, DEFAULTS))


def test_pale_film_lowers_the_sensitivity_and_half_of_it_lowers_it_half_as_far():
    ordinary, pale, half = (
        film(cues).sensitivity_at(0.7) for cues in ([ORDINARY] * 16, [PALE] * 16, [ORDINARY] * 8 + [PALE] * 8)
    )
    assert (ordinary, pale) == pytest.approx((0.5, 0.269), abs=0.001)
    assert half == pytest.approx((ordinary + pale) / 2)


def test_a_negative_errs_lower_the_stranger_the_film_though_no_loss_is_forecast():
    films = [film([ORDINARY | {Cue.COLOUR_GRAIN: grain}] * 8) for grain in (0.5, 0.666, -0.9, 3)]
    assert [each.sensitivity_at(0.7) for each in films] == pytest.approx([0.5] * 4)
    assert [each.assured_sensitivity_at(0.7) for each in films] == pytest.approx([0.5, 0.475, 0.426, 0.426], abs=0.001)


def test_a_forecast_that_does_not_describe_ordinary_film_errs_low_on_all_film():
    released = replace(film([ORDINARY] * 8), performance=replace(FALLIBLE, losses=replace(LOSSES, ordinary=None)))
    assert released.assured_sensitivity_at(0.7) == pytest.approx(0.465, abs=0.001)


def test_a_negative_claims_no_gain_on_good_film():
    better = replace(LOSSES.strong, offset=-0.5)
    good = replace(film([ORDINARY] * 8), performance=replace(FALLIBLE, losses=replace(LOSSES, strong=better)))
    assert good.sensitivity_at(0.7) > good.assured_sensitivity_at(0.7) == FALLIBLE.sensitivity_at(0.7)


def test_poor_film_gains_nothing_from_a_review_that_reaches_down_to_lower_scores():
    ordinary, pale = (film([cues] * 100, rejected(0.5001)) for cues in (ORDINARY, PALE))
    assert review_sensitivity(pale, DEFAULTS) < 0.8 * review_sensitivity(ordinary, DEFAULTS)


def test_a_forecast_from_before_a_cue_was_measured_still_judges_fields_without_it():
    stored = {cue: value for cue, value in ORDINARY.items() if cue not in (Cue.MOST_BLUR, Cue.LEAST_BLUR)}
    assert review_sensitivity(film([stored] * 8), DEFAULTS) == review_sensitivity(film([ORDINARY] * 8), DEFAULTS) > 0
    assert not replace(LOSSES, checked={Cue.MOST_BLUR: (-2, 0)}).loss_on(stored).checked


def test_poor_fields_among_good_ones_are_not_hidden_in_their_mean():
    darker, pale = (ORDINARY | {Cue.STAIN: stain} for stain in (0.8, -0.4))
    mixed, in_turn = (film(cues).sensitivity_at(0.7) for cues in ([darker, pale] * 8, [darker] * 8 + [pale] * 8))
    assert mixed == pytest.approx(in_turn)


def test_lower_scores_with_no_cue_to_their_cause_do_not_improve_the_limit():
    usual, faded = (assess(film([ORDINARY] * 90, rejected(score))) for score in (0.7, 0.5001))
    assert faded.detection_limit_per_ul >= 3 / (1800 / 8000) / FALLIBLE.sensitivity_at(0.7)
    assert faded.detection_limit_per_ul == pytest.approx(usual.detection_limit_per_ul, rel=0.1)


def test_the_clinics_own_parasites_can_only_lower_the_films_estimate():
    estimate = film([PALE] * 8).assured_sensitivity_at(0.7)
    assert film([PALE] * 8, own_scores=[0.9] * 40).assured_sensitivity_at(0.7) == estimate
    assert film([PALE] * 8, own_scores=[0.5] * 38 + [0.9] * 2).assured_sensitivity_at(0.7) < estimate / 2


@pytest.mark.parametrize(
    ("cues", "hindrance"),
    [
        (FAR_TOO_PALE, Hindrance.STAIN),
        (ORDINARY | {Cue.DETAIL: -4.2}, Hindrance.FOCUS),
        (ORDINARY | {Cue.EDGE: 1.5, Cue.MOST_BLUR: -0.3}, Hindrance.MOVEMENT),
        (ORDINARY | {Cue.DIMMEST: 3.5}, Hindrance.LIGHT),
        (ORDINARY | {Cue.GRAIN: 2.5}, Hindrance.PICTURE),
        (BACKGROUND, Hindrance.NO_CELLS),
    ],
)
def test_unchecked_film_is_told_within_five_fields_and_gives_no_negative(cues, hindrance):
    early = assess(film([cues] * 5)).advice
    assert (early.step, early.hindrance) == (Step.POOR_FILM, hindrance)
    whole = film([cues] * 300, rejected(), cells=100)
    found = assess(whole)
    assert (found.finding, found.detection_limit_per_ul) == (Finding.INCOMPLETE, None)
    assert (found.advice.step, found.advice.hindrance) == (Step.READ_BY_EYE, hindrance)
    assert review_sensitivity(whole, DEFAULTS) is None


def test_a_reader_who_puts_the_fault_right_goes_on_and_the_bad_fields_add_nothing():
    mended = film([FAR_TOO_PALE] * 8 + [ORDINARY] * 24)
    assert assess(mended).advice.step is Step.KEEP_GOING
    assert assess(mended).latest_faults == ()
    assert mended.assured_sensitivity_at(0.7) == pytest.approx(0.75 * film([ORDINARY] * 8).assured_sensitivity_at(0.7))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({Cue.STAIN: -0.4}, FilmFault.PALE),
        ({Cue.DETAIL: -2.7, Cue.MOTTLE: -0.3}, FilmFault.PALE),
        ({Cue.HAZE: 0.4}, FilmFault.DARK),
        ({Cue.RED: 0.25}, FilmFault.PINK),
        ({Cue.RED: 1.6}, FilmFault.BLUE),
        ({Cue.DOTS: 6}, FilmFault.DEPOSIT),
        ({Cue.DETAIL: -3.7}, FilmFault.FOCUS),
        ({Cue.MOST_BLUR: -0.6, Cue.LEAST_BLUR: -0.75}, FilmFault.FOCUS),
        ({Cue.MOST_BLUR: -0.6}, FilmFault.FOCUS),
    ],
)
def test_a_fault_is_named_after_three_fields(change, fault):
    assert assess(film([ORDINARY | change] * 2)).film_quality is None
    found = assess(film([ORDINARY | change] * 3))
    assert found.film_quality.faults == found.latest_faults == (fault,)


def test_a_crowd_of_parasites_is_not_called_deposit():
    assert assess(film([ORDINARY | {Cue.DOTS: 6}] * 3, suspects(900))).film_quality.faults == ()


@pytest.mark.parametrize("kind", Film)
def test_a_density_on_pale_film_is_corrected_and_less_certain(kind):
    found = suspects(200, Verdict.CONFIRMED)
    ordinary, pale = (assess(film([cues] * 24, found, film=kind)).density for cues in (ORDINARY, PALE))
    assert (ordinary.parasites, ordinary.cells) == (250, 480)
    assert (pale.parasites, pale.cells) == (336, 558)
    assert pale.high_per_ul / pale.low_per_ul > 1.2 * ordinary.high_per_ul / ordinary.low_per_ul


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from([ORDINARY, PALE, FAR_TOO_PALE, BACKGROUND]), min_size=2, max_size=30), st.data())
def test_a_tally_that_follows_an_earlier_one_judges_its_film_alike(cues, data):
    whole = film(cues)
    earlier = whole.first(data.draw(st.integers(1, len(cues))))
    assert film(cues).following(earlier).stretches.each == whole.stretches.each


@settings(derandomize=True, deadline=None)
@given(st.floats(-1, 6), st.floats(-1, 6), st.floats(0, 1), st.floats(0, 1), st.floats(-2, 2))
def test_no_loss_makes_a_higher_score_easier_to_reach(weak, strong, one, other, errors):
    loss = Loss(Guess(weak, 1), Guess(strong, 0.2), Guess(0, 0), checked=True)
    assert 0 <= loss.left_of(min(one, other), errors) <= loss.left_of(max(one, other), errors) + 1e-6
