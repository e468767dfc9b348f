from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.exam.assessment import assess
from smearbox.exam.density import alert_percent, cells_to_count, plain_density, suspect_density, true_suspects
from smearbox.exam.intervals import poisson, share
from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS, ThresholdError, Thresholds
from tallies import FALLIBLE, PERFECT, decide, suspects, tally

CONFIRMED, REJECTED = Verdict.CONFIRMED, Verdict.REJECTED


@pytest.mark.parametrize(
    ("count", "low", "high"),
    [(0, 0, 3.6889), (1, 0.025318, 5.5716), (10, 4.7954, 18.390), (100, 81.364, 121.63), (1000, 938.97, 1063.95)],
)
def test_poisson_bounds_are_the_tabled_ones(count, low, high):
    assert (poisson(count).low, poisson(count).high) == pytest.approx((low, high), rel=1e-4)


def test_a_share_is_exact_once_the_sample_is_everything():
    assert (share(5, 10).low, share(5, 10).high) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert share(5, 10, population=10).low == share(5, 10, population=10).high == 0.5


def test_thick_density_divides_by_the_true_total_of_white_cells():
    assert assess(tally(suspects(130, CONFIRMED), cells=260)).density.per_ul == pytest.approx(4000)


def test_the_patients_own_count_replaces_the_assumed_one():
    density = assess(tally(suspects(130, CONFIRMED), cells=260, patient_cells_per_ul=4000)).density
    assert (density.per_ul, density.cells_per_ul) == pytest.approx((2000, 4000))


def test_anaemia_halves_the_thin_density_and_leaves_the_percentage():
    usual = tally(suspects(100, CONFIRMED), cells=5000, film=Film.THIN)
    anaemic = replace(usual, patient_cells_per_ul=2_500_000)
    assert [assess(t).density.per_ul for t in (usual, anaemic)] == pytest.approx([100_000, 50_000])
    assert [assess(t).density.percent for t in (usual, anaemic)] == pytest.approx([2, 2])


@pytest.mark.parametrize(("infected", "alert"), [(199, None), (200, 4), (499, 4), (500, 10)])
def test_thin_alerts(infected, alert):
    assert alert_percent(plain_density(Film.THIN, infected, 5000, 5e6), DEFAULTS) == alert


def test_unreviewed_suspects_give_a_plain_density_with_its_interval():
    density = suspect_density(tally(suspects(31), cells=2210, film=Film.THIN), DEFAULTS)
    assert [round(n) for n in (density.low_per_ul, density.per_ul, density.high_per_ul)] == [47547, 70136, 99804]
    assert suspect_density(tally(suspects(31), cells=0), DEFAULTS) is None


def test_a_plain_densitys_interval_covers_the_error_of_the_cell_count():
    # One white cell stands for a mean of 0.025 to 5.6.
    density = suspect_density(tally(suspects(41), cells=1), DEFAULTS)
    assert density.per_ul == 328_000
    assert density.low_per_ul < 328_000 / 5.57
    assert density.high_per_ul > 328_000 / 0.0254
    assert plain_density(Film.THICK, 0, 1, 8000).high_per_ul == pytest.approx(3.6889 / 0.025318 * 8000, rel=1e-3)


def test_no_density_before_a_parasite_is_confirmed():
    assert assess(tally(suspects(300), cells=260)).density is None


def test_gametocytes_are_reported_and_left_out():
    sexual = suspects(10, CONFIRMED, first_id=100, stage=LifeStage.GAMETOCYTE)
    both = assess(tally(suspects(50, CONFIRMED, stage=LifeStage.RING) + sexual, cells=5000, film=Film.THIN))
    assert (both.density.percent, both.gametocytes) == (pytest.approx(1), 10)
    assert both.stages == (LifeStage.RING, LifeStage.GAMETOCYTE)
    assert assess(tally(sexual, cells=5000, film=Film.THIN)).density is None


def test_misses_and_false_cells_are_corrected():
    performance = replace(FALLIBLE, cell_sensitivity=0.8, cell_precision=0.96)
    density = assess(tally(suspects(120, CONFIRMED), cells=250, performance=performance)).density
    assert (density.parasites, density.cells, density.per_ul) == pytest.approx((150, 300, 4000))


def test_best_first_decisions_do_not_stand_for_the_weaker_suspects():
    # Only the 24 best are parasites. Their share, 100%, would make it 400.
    film = tally(suspects(400), cells=500)
    film = decide(film, film.best(24), lambda _: CONFIRMED)
    assert assess(film).density.provisional
    film = decide(film, assess(film).sample, lambda s: CONFIRMED if s.id < 24 else REJECTED)
    assert 24 <= assess(film).density.parasites <= 26
    assert not assess(film).density.provisional


@pytest.mark.parametrize(("parasites", "least_within"), [(30, 0.4), (120, 0.55), (400, 0.7)])
def test_parasites_among_many_false_suspects_are_counted_from_three_screens(parasites, least_within):
    # A random 24 of these would hold no parasite of the lightest infection three times in five.
    rng, ratios, held = np.random.default_rng(parasites), [], []
    for _ in range(40):
        odds = np.exp([*rng.normal(3.3, 2.2, parasites), *rng.exponential(1, 1400)])
        found = list(map(Suspect, rng.integers(2**62, size=len(odds)).tolist(), (odds / (1 + odds)).tolist()))
        real, film = {suspect.id for suspect in found[:parasites]}, tally(found, cells=500, standard_fields=140)
        for _ in ("best", "sample"):
            film = decide(film, assess(film).wanted, lambda s, real=real: CONFIRMED if s.id in real else REJECTED)
        density = assess(film).final_density
        ratios.append(density.parasites / parasites)
        held.append(density.low_per_ul <= 16 * parasites <= density.high_per_ul)
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
    assert np.mean(np.abs(np.subtract(ratios, 1)) <= 0.25) >= least_within
    assert np.mean(held) >= 0.9


def test_before_the_sample_high_scores_outweigh_the_usual_false_rate():
    # This much film usually gives 254 false suspects, but nine in ten of those score under 0.7.
    def guessed(found):
        film = tally(found, cells=210, standard_fields=100, performance=FALLIBLE)
        film = decide(film, film.best(1), lambda _: CONFIRMED)
        return round(true_suspects(film, DEFAULTS).value), cells_to_count(film, DEFAULTS)

    assert guessed(suspects(100, score=0.8) + suspects(60, score=0.6, first_id=100)) == (160, 200)
    assert guessed(suspects(16, score=0.8) + suspects(144, score=0.6, first_id=100)) == (1, 500)


def test_the_sample_is_spread_over_all_scores_and_unmoved_by_decisions():
    film = tally(suspects(2400), cells=500)
    drawn = [suspect.id for suspect in film.sample(240)]
    assert 1050 < sum(drawn) / len(drawn) < 1350
    assert [suspect.id for suspect in decide(film, film.best(50), lambda _: REJECTED).sample(240)] == drawn


def test_the_interval_widens_with_each_source_of_doubt():
    def width(film):
        density = assess(film).density
        return density.high_per_ul / density.low_per_ul

    def verdict(suspect):
        return CONFIRMED if suspect.id % 2 else REJECTED

    film = tally(suspects(400), cells=500, performance=replace(FALLIBLE, parasites=10**6))
    census, sampled = decide(film, film.suspects, verdict), decide(film, film.sample(24), verdict)
    assert width(census) < width(sampled) < width(replace(sampled, performance=FALLIBLE))


def test_a_parasite_marked_by_hand_makes_a_positive_with_a_density():
    marked = Suspect(1, 0.0, verdict=CONFIRMED, marked=True)
    assessment = assess(tally([marked], cells=500, performance=FALLIBLE))
    assert (assessment.suspects, assessment.confirmed) == (0, 1)
    assert assessment.density.per_ul == pytest.approx(16)


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ([(150, 120)], 200),
        ([(190, 95), (20, 5)], 200),
        ([(190, 95), (20, 4)], 500),
        ([(210, 60), (200, 60)], 500),
    ],
)
def test_stop_at_200_white_cells_only_with_100_parasites_by_then(fields, target):
    counted = [FieldCount(0.3, c, suspects(p, CONFIRMED, first_id=1000 * n)) for n, (c, p) in enumerate(fields)]
    assert cells_to_count(Tally(Film.THICK, PERFECT, counted), DEFAULTS) == target


@pytest.mark.parametrize(("count", "at_least"), [(999, False), (1000, True)])
def test_a_crowded_thick_density_is_at_least(count, at_least):
    assert assess(tally(suspects(count, CONFIRMED), cells=200)).density.at_least is at_least


@settings(derandomize=True, deadline=None)
@given(
    verdicts=st.lists(st.sampled_from([None, *Verdict]), max_size=80),
    cells=st.integers(1, 3000),
    film=st.sampled_from(Film),
)
def test_a_density_lies_in_its_interval_between_what_was_confirmed_and_what_was_not_rejected(verdicts, cells, film):
    found = [Suspect(n, 0.99 - n / 200, verdict=verdict) for n, verdict in enumerate([*verdicts, CONFIRMED])]
    density = assess(tally(found, cells=cells, film=film, performance=FALLIBLE)).density
    assert 0 < density.low_per_ul < density.per_ul < density.high_per_ul
    least, most = verdicts.count(CONFIRMED) + 1, len(found) - verdicts.count(REJECTED)
    assert round(least / 0.8 - 0.01) <= density.parasites <= round(most / 0.8 + 0.01)
    assert density.per_ul == pytest.approx(round(density.parasites) / round(density.cells) * density.cells_per_ul)


@given(
    fields=st.lists(st.lists(st.tuples(st.sampled_from([0.6, 0.7, 0.9]), st.sampled_from([None, *Verdict])))),
    kept=st.integers(0, 8),
    changed=st.booleans(),
)
def test_following_an_earlier_tally_changes_nothing(fields, kept, changed):
    counted = [
        FieldCount(0.25, 70, tuple(Suspect(1000 * n + k, score, verdict=v) for k, (score, v) in enumerate(found)))
        for n, found in enumerate(fields)
    ]
    whole = Tally(Film.THICK, FALLIBLE, counted)
    earlier = replace(whole, fields=[FieldCount(1, 1)] * changed + counted[:kept])
    assert assess(whole.following(earlier)) == assess(whole)
    assert whole.following(earlier).suspects == whole.suspects


@pytest.mark.parametrize("wrong", [{"review_size": 0}, {"white_cells_per_ul": -1}, {"short_count_cells": 600}])
def test_impossible_thresholds_are_refused_by_name(wrong):
    with pytest.raises(ThresholdError, match=next(iter(wrong))):
        Thresholds(**wrong)


@pytest.mark.parametrize(("confirmed", "percent", "at_least"), [(1, 0.02, True), (23, 0.46, True), (24, 6, False)])
def test_a_figure_that_no_decisions_bear_out_counts_the_confirmed_parasites_alone(confirmed, percent, at_least):
    film = tally(suspects(300), cells=5000, film=Film.THIN)
    density = assess(decide(film, film.best(confirmed), lambda _: CONFIRMED)).density
    assert (density.percent, density.at_least) == (pytest.approx(percent), at_least)
    assert alert_percent(density, DEFAULTS) == (None if at_least else 4)
    assert density.high_percent > 6
