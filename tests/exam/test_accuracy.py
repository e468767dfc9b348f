from itertools import product

import numpy as np
import pytest
from scipy import stats

from smearbox.exam.accuracy import Band, Reading, counts, findings, roc
from smearbox.exam.agreement import Call


def from_table(*cells):
    kinds = [(True, True), (True, False), (False, True), (False, False)]
    pairs = [(Reading(Call(read)), Call(true)) for (read, true), n in zip(kinds, cells, strict=True) for _ in range(n)]
    return findings(pairs, names_species=False)


def triple(estimate):
    return estimate.value, estimate.low, estimate.high


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_agree_with_scipy(seed):
    a, b, c, d = map(int, np.random.default_rng(seed).integers([1, 0, 0, 1], [120, 6, 30, 200]))
    found = from_table(a, b, c, d)
    names = ("sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value")
    for name, (right, wrong) in zip(names, [(a, c), (d, b), (a, b), (d, c)], strict=True):
        test = stats.binomtest(right, right + wrong)
        assert triple(found.shares[name].share) == pytest.approx((test.statistic, *test.proportion_ci(method="wilson")))

    def kappa(shares):
        chance = np.trace(stats.contingency.expected_freq(shares.reshape(2, 2) / shares.sum()))
        return ((shares[0] + shares[3]) / shares.sum() - chance) / (1 - chance)

    # The delta method, with a numerical gradient in place of the closed form.
    slides = a + b + c + d
    shares = np.array([a, b, c, d]) / slides
    gradient = np.array([kappa(shares + step) - kappa(shares) for step in 1e-7 * np.eye(4)]) / 1e-7
    error = np.sqrt(gradient @ stats.multinomial.cov(slides, shares) @ gradient) / slides
    low, high = stats.norm.interval(0.95, kappa(shares), max(error, 1e-12))
    assert triple(found.kappa) == pytest.approx((kappa(shares), low, min(high, 1)), abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_roc_area_and_the_limits_of_agreement_agree_with_scipy(seed):
    chance = np.random.default_rng(seed)
    sick, healthy = chance.poisson(4, 40), chance.poisson(2, 55)
    curve = roc([(float(score), True) for score in sick] + [(float(score), False) for score in healthy])
    area = stats.mannwhitneyu(sick, healthy).statistic / (40 * 55)
    order = (np.sign(sick[:, None] - healthy) + 1) / 2
    error = np.hypot(stats.sem(order.mean(0)), stats.sem(order.mean(1)))
    assert triple(curve.area) == pytest.approx((area, *stats.norm.interval(0.95, area, error)))
    assert np.trapezoid(*np.array(curve.points).T[::-1]) == pytest.approx(area)

    true = 10 ** chance.uniform(1, 5, 30)
    ratios = chance.lognormal(0.2, 0.5, 30)
    pairs = [(Reading(Call(True, per_ul=t * r)), Call(True, per_ul=t)) for t, r in zip(true, ratios, strict=True)]
    reach = stats.gstd(ratios) ** stats.norm.ppf(0.975)
    mean = stats.gmean(ratios)
    assert triple(counts(pairs).bland_altman.ratio) == pytest.approx((mean, mean / reach, mean * reach))


def test_a_small_study_without_an_error_proves_less_than_a_large_one():
    few, many = (from_table(slides, 0, 0, slides).kappa for slides in (3, 300))
    assert triple(few) == pytest.approx((1, 2 * stats.binomtest(6, 6).proportion_ci(method="wilson").low - 1, 1))
    assert few.low < 0.3 < 0.98 < many.low < 1
    few, many = (roc([(1.0, True), (0.0, False)] * slides).area for slides in (3, 300))
    assert triple(few) == pytest.approx((1, *stats.binomtest(3, 3).proportion_ci(method="wilson")))
    assert few.low < 0.5 < 0.98 < many.low < 1


def test_no_interval_of_a_small_study_is_a_point():
    for cells in product(range(5), repeat=4):
        if kappa := from_table(*cells).kappa:
            assert -1 <= kappa.low <= kappa.value <= kappa.high <= 1, cells
            assert kappa.high - kappa.low > 0.1, cells
    tied = roc([(0.0, True), (0.0, False)] * 5).area
    assert tied.low < tied.value == 0.5 < tied.high


def test_densities_fall_into_their_bands_and_against_the_stated_limit():
    missed, seen = Reading(Call(False), limit_per_ul=199), Reading(Call(True))
    slides = [(missed, 199), (missed, 200), (seen, 2000), (seen, 2001), (missed, None)]
    found = findings([(reading, Call(True, per_ul=per_ul)) for reading, per_ul in slides], names_species=False)
    assert found.by_density == {Band.LOW: (0, 1), Band.MIDDLE: (1, 2), Band.HIGH: (1, 1), Band.UNKNOWN: (0, 1)}
    assert found.missed_above_limit == (1, 2)
