"""What the microscopist should do next, as a code with numbers that a page can put into any language."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from smearbox.exam.density import cells_to_count, is_crowded, may_be_crowded
from smearbox.exam.film_quality import Hindrance, latest_hindrance, main_hindrance
from smearbox.exam.findings import has_negative_area
from smearbox.exam.intervals import chance_of_at_least, poisson
from smearbox.exam.limit import detection_limit_per_ul, is_low_enough, standard_fields_for_limit, stated_limit
from smearbox.exam.sample import sample_in_force
from smearbox.exam.tally import Tally, Verdict, unreviewed, unsure
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds

# A look is asked for early when a healthy film would give such suspects this seldom, even one that is this many times
# as dirty as the film that the model was measured on.
HEALTHY_CHANCE = 0.01
DIRT_ALLOWANCE = 2
# One or two high-scoring suspects turn up on too many healthy films, whatever the model.
FEWEST_STANDING_OUT = 3


class Step(StrEnum):
    """A step that the box can advise, with the numbers that it carries."""

    KEEP_GOING = "keep-going"  # percent
    LOWER_LIMIT = "lower-limit"  # limit, percent
    POOR_FILM = "poor-film"
    COUNT_CELLS = "count-cells"  # cells, target
    REVIEW = "review"  # suspects
    SETTLE_UNSURE = "settle-unsure"  # suspects
    REVIEW_SAMPLE = "review-sample"  # suspects
    COUNT_ON_THIN = "count-on-thin"
    READ_BY_EYE = "read-by-eye"
    CHECK_OBJECTIVE = "check-objective"  # percent, of the cells' true size
    READ_THICK = "read-thick"
    CHECK_BY_EYE = "check-by-eye"  # confirmed
    SIGN_POSITIVE = "sign-positive"
    SIGN_NEGATIVE = "sign-negative"  # limit
    SIGN_GAMETOCYTES = "sign-gametocytes"  # limit


@dataclass(frozen=True)
class Advice:
    """The next step. `progress` is the share of the needed film that has been read.

    `early`: a review that comes before the search is over, because the suspects stand out.
    `hindrance` is why this film gives no negative.
    """

    step: Step
    numbers: Mapping[str, int] = field(default_factory=dict)
    progress: float = 1.0
    early: bool = False
    hindrance: Hindrance | None = None


def advise(tally: Tally, thresholds: Thresholds) -> Advice:
    if tally.wrong_scale:
        return Advice(Step.CHECK_OBJECTIVE, {"percent": 10 * round(10 * tally.wrong_scale)})
    if tally.asexual:
        return _measure(tally, thresholds)
    if tally.film is Film.THIN:
        return _count_cells(tally, thresholds) or _review(tally, thresholds) or Advice(Step.READ_THICK)
    return _search(tally, thresholds)


def _measure(tally: Tally, thresholds: Thresholds) -> Advice:
    """A positive film needs its density."""
    if is_crowded(tally, thresholds):
        return Advice(Step.COUNT_ON_THIN)
    # The sample comes last, so that it is drawn from all the film. But it alone can say that a film is crowded.
    if not may_be_crowded(tally, thresholds) and (counting := _count_cells(tally, thresholds)):
        return counting
    sample = sample_in_force(tally, thresholds)
    if waiting := unreviewed(sample):
        return Advice(Step.REVIEW_SAMPLE, {"suspects": waiting})
    if doubtful := unsure(tally.decided):
        return Advice(Step.SETTLE_UNSURE, {"suspects": doubtful})
    if len(tally.confirmed) <= thresholds.few_confirmed:
        return Advice(Step.CHECK_BY_EYE, {"confirmed": len(tally.confirmed)})
    return Advice(Step.SIGN_POSITIVE)


def _search(tally: Tally, thresholds: Thresholds) -> Advice:
    """A thick film with no asexual parasite confirmed. A healthy film's one review waits for its last field."""
    if not has_negative_area(tally, thresholds):
        if _looks_positive(tally, thresholds) and (review := _review(tally, thresholds)):
            return replace(review, early=True)
        progress = tally.standard_fields / thresholds.negative_standard_fields
        if hindrance := latest_hindrance(tally):
            return Advice(Step.POOR_FILM, progress=progress, hindrance=hindrance)
        return Advice(Step.KEEP_GOING, {"percent": _percent(progress)}, progress)

    limit = detection_limit_per_ul(tally, thresholds)
    if limit is None:
        return _review(tally, thresholds) or Advice(Step.READ_BY_EYE, hindrance=main_hindrance(tally))
    limit_per_ul = stated_limit(limit)
    if is_low_enough(limit, thresholds):
        step = Step.SIGN_GAMETOCYTES if tally.confirmed else Step.SIGN_NEGATIVE
        return _review(tally, thresholds) or Advice(step, {"limit": limit_per_ul})
    if needed := standard_fields_for_limit(tally, thresholds):
        if _looks_positive(tally, thresholds) and (review := _review(tally, thresholds)):
            return replace(review, early=True)
        progress = tally.standard_fields / needed
        if hindrance := latest_hindrance(tally):
            return Advice(Step.POOR_FILM, progress=progress, hindrance=hindrance)
        return Advice(Step.LOWER_LIMIT, {"limit": limit_per_ul, "percent": _percent(progress)}, progress)
    return _review(tally, thresholds) or Advice(Step.READ_BY_EYE)


def _looks_positive(tally: Tally, thresholds: Thresholds) -> bool:
    return _has_suspects_that_stand_out(tally, thresholds) or _has_many_suspects(tally, thresholds)


def _has_suspects_that_stand_out(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether more undecided suspects reach some score than a healthy film would give, by the model's curve.

    Each rejected suspect makes it take more, so that a dirty film does not raise the same alarm again and again.
    """
    rejected = sum(suspect.verdict is Verdict.REJECTED for suspect in tally.decided)
    fewest = min(FEWEST_STANDING_OUT + 2 * rejected, thresholds.review_size)
    waiting = [suspect for suspect in tally.best(thresholds.review_size) if suspect.verdict is None]
    for count, suspect in enumerate(waiting[fewest - 1 :], start=fewest):
        healthy = DIRT_ALLOWANCE * tally.area_mm2 * tally.performance.most_false_per_mm2_at(suspect.score)
        if chance_of_at_least(count, healthy) < HEALTHY_CHANCE:
            return True
    return False


def _has_many_suspects(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether a count is finished with far more suspects than clean film gives, and none has proved false yet.

    This finds the infection on a pale film, where every score is low.
    """
    if any(suspect.verdict is Verdict.REJECTED for suspect in tally.decided):
        return False
    healthy = max(DIRT_ALLOWANCE * tally.expected_false, thresholds.few_confirmed)
    if poisson(len(tally.suspects)).low <= healthy:
        return False
    return may_be_crowded(tally, thresholds) or tally.cells >= cells_to_count(tally, thresholds)


def _count_cells(tally: Tally, thresholds: Thresholds) -> Advice | None:
    target = cells_to_count(tally, thresholds)
    if tally.cells >= target:
        return None
    if tally.standard_fields >= thresholds.most_standard_fields:
        return Advice(Step.READ_BY_EYE)
    return Advice(Step.COUNT_CELLS, {"cells": tally.cells, "target": target}, tally.cells / target)


def _review(tally: Tally, thresholds: Thresholds) -> Advice | None:
    if waiting := unreviewed(tally.best(thresholds.review_size)):
        return Advice(Step.REVIEW, {"suspects": waiting})
    if doubtful := unsure(tally.decided):
        return Advice(Step.SETTLE_UNSURE, {"suspects": doubtful})
    return None


def _percent(progress: float) -> int:
    # Rounded down: 100% is only shown when it is true.
    return min(99, math.floor(round(100 * progress, 6)))
