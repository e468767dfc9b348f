"""What a thick film examination could have found."""

import math
from itertools import takewhile

from smearbox.exam.density import cells_per_ul
from smearbox.exam.tally import Suspect, Tally, Verdict
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds

# The Poisson mean that gives no count one time in twenty.
PARASITES_TO_SEE_ONE = 3
# How finely further film is tried, as a factor on the area.
GROWTH_STEP = 1.05


def detection_limit_per_ul(tally: Tally, thresholds: Thresholds) -> float | None:
    """The asexual density that rejecting the best suspects rules out. None where it rules out nothing."""
    rejected = sum(1 for _ in takewhile(_is_ruled_out, tally.suspects))
    return _limit_per_ul(tally, thresholds, reviewed=max(thresholds.review_size, rejected), growth=1.0)


def review_sensitivity(tally: Tally, thresholds: Thresholds) -> float | None:
    """The share of the film's parasites that are among its best suspects. None where no such film gives a negative."""
    return _review_sensitivity(tally, thresholds.review_size)


def standard_fields_for_limit(tally: Tally, thresholds: Thresholds) -> float | None:
    """The film at which the limit should be low enough, if the rest is like this. None where more will not help.

    Twice the film holds twice the blood, but its best 24 only reach down to the score of today's best 12.
    """
    growth = GROWTH_STEP
    while 0 < growth * tally.standard_fields <= thresholds.most_standard_fields:
        limit = _limit_per_ul(tally, thresholds, reviewed=math.ceil(thresholds.review_size / growth), growth=growth)
        if is_low_enough(limit, thresholds):
            return growth * tally.standard_fields
        growth *= GROWTH_STEP
    return None


def is_low_enough(limit_per_ul: float | None, thresholds: Thresholds) -> bool:
    return limit_per_ul is not None and round(limit_per_ul, 6) <= thresholds.detection_limit_per_ul


def stated_limit(limit_per_ul: float) -> int:
    """A limit as it is written anywhere: rounded up, so that it never claims too much."""
    return math.ceil(round(limit_per_ul, 6))


def _is_ruled_out(suspect: Suspect) -> bool:
    """Whether a reader has said that a suspect is no asexual parasite."""
    return suspect.verdict in (Verdict.REJECTED, Verdict.CONFIRMED) and not suspect.in_density


def _limit_per_ul(tally: Tally, thresholds: Thresholds, *, reviewed: int, growth: float) -> float | None:
    # Cells that poor film may have hidden are no proof of blood.
    cells = tally.corrected_cells / max(tally.stretches.cell_factor.value, 1)
    searched_ul = growth * cells / cells_per_ul(tally, thresholds) * (_review_sensitivity(tally, reviewed) or 0)
    return PARASITES_TO_SEE_ONE / searched_ul if searched_ul else None


def _review_sensitivity(tally: Tally, reviewed: int) -> float | None:
    if tally.film is not Film.THICK or tally.wrong_scale or not tally.cells or tally.stretches.mostly_unchecked:
        return None
    sensitivity = tally.assured_sensitivity_at(_weakest_score(tally, reviewed))
    return min(sensitivity, tally.assured_sensitivity_among(reviewed / tally.area_mm2))


def _weakest_score(tally: Tally, reviewed: int) -> float:
    """The score from which a reader of the best `reviewed` suspects has seen everything."""
    if len(tally.suspects) <= reviewed:
        return tally.performance.threshold
    last_seen, first_unseen = tally.suspects[reviewed - 1].score, tally.suspects[reviewed].score
    # 8-bit scores tie, and a score is only reviewed once all of its suspects are.
    return last_seen if last_seen > first_unseen else math.nextafter(last_seen, math.inf)
