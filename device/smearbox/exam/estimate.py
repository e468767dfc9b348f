"""A slide's density when nobody has reviewed its suspects. It sorts a study's slides, and is never a finding."""

import math
from dataclasses import dataclass

from smearbox.exam.density import cells_per_ul, film_error
from smearbox.exam.intervals import Estimate, poisson, product, share
from smearbox.exam.performance import Performance
from smearbox.exam.tally import Tally
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import Thresholds

# A bundle's rates are averages over a few laboratories. With another patient's platelets, or another laboratory's stain
# and optics, false suspects may be this many times as common or as rare, and the odds of finding a parasite too.
FALSE_RATE_SPREAD = 5.0
SENSITIVITY_ODDS_SPREAD = 3.0
# A threshold that suits a review lets through so many false suspects that their doubt would swamp the parasites.
_MOST_FALSE_PER_MM2 = 3 / STANDARD_FIELD_MM2


@dataclass(frozen=True)
class UnreviewedEstimate:
    """`per_ul` is the best suspects less the expected false ones, over the sensitivity and the corrected cells."""

    per_ul: Estimate

    @property
    def could_be_healthy(self) -> bool:
        """Whether the suspects are no more than healthy film can give."""
        return not self.per_ul.low


def unreviewed_estimate(tally: Tally, thresholds: Thresholds) -> UnreviewedEstimate | None:
    """The estimate. None without cells to count against, at a wrong scale, or if the bundle finds no parasite."""
    least = _estimated_from(tally.performance)
    if not tally.cells or tally.wrong_scale or not tally.sensitivity_at(least):
        return None
    suspects = poisson(sum(suspect.score >= least for suspect in tally.suspects))
    false = _false_per_mm2(tally.performance, least).times(tally.area_mm2)
    cells_ul = cells_per_ul(tally, thresholds)
    each = product(_sensitivity(tally, least).inverse(), poisson(tally.cells).inverse(), film_error(tally))
    each = each.times(cells_ul * tally.cells / tally.corrected_cells)
    # A thin film's parasites are counted as infected red cells.
    most = cells_ul if tally.film is Film.THIN else math.inf
    value, low, high = (
        min(max(true, 0) * factor, most)
        for true, factor in (
            (suspects.value - false.value, each.value),
            (suspects.low - false.high, each.low),
            # A slide that is cleaner than any other is no proof that it holds no parasite.
            (max(suspects.high - false.low, poisson(0).high), each.high),
        )
    )
    return UnreviewedEstimate(Estimate(value, low, high))


def _estimated_from(performance: Performance) -> float:
    clean = (point.score for point in performance.curve if point.false_per_mm2 <= _MOST_FALSE_PER_MM2)
    return max(performance.threshold, next(clean, 0))


def _false_per_mm2(performance: Performance, least: float) -> Estimate:
    """The false suspects that a healthy slide may give. The fewer the bundle was measured on, the less is known."""
    rate = performance.false_per_mm2_at(least)
    # The smallest step of the curve is one false suspect on all the film that was measured.
    one = min((point.false_per_mm2 for point in performance.curve if point.false_per_mm2), default=1.0)
    measured = poisson(round(rate / one)).times(one)
    return Estimate(rate, measured.low / FALSE_RATE_SPREAD, measured.high * FALSE_RATE_SPREAD)


def _sensitivity(tally: Tally, least: float) -> Estimate:
    performance = tally.performance
    measured = share(tally.sensitivity_at(least) * performance.parasites, performance.parasites)
    low, high = (
        bound * factor / (bound * factor + 1 - bound)
        for bound, factor in ((measured.low, 1 / SENSITIVITY_ODDS_SPREAD), (measured.high, SENSITIVITY_ODDS_SPREAD))
    )
    return Estimate(measured.value, low, high)
