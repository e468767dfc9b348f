"""What the microscopist should do next, as a code with numbers that a page can put into any language."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from smearbox.exam.density import cells_to_count, is_crowded, may_be_crowded, suspects_for_density
from smearbox.exam.film_quality import latest_hindrance, main_hindrance
from smearbox.exam.film_signs import Hindrance
from smearbox.exam.intervals import chance_of_at_least, poisson
from smearbox.exam.limit import detection_limit_per_ul, stated_limit
from smearbox.exam.plan import (
    SWEEP_S_PER_STANDARD_FIELD,
    Plan,
    has_most_area,
    has_negative_area,
    is_sparse,
    plan_for,
    review_that_ends_the_search,
    screens,
)
from smearbox.exam.tally import Tally, Verdict, unreviewed, unsure
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import Thresholds

# A look is asked for early when a healthy film would give such suspects this seldom, even one that is this many times
# as dirty as the film that the model was measured on. The allowance is wide, since the test is made again at every
# field and every score, and deposit comes in patches.
HEALTHY_CHANCE = 0.05
DIRT_ALLOWANCE = 4
# One or two high-scoring suspects turn up on too many healthy films, whatever the model.
FEWEST_STANDING_OUT = 3
# The film is enough when the limit says so, and not when the plan does.
_NEARLY = 0.99


class Step(StrEnum):
    """A step that the box can advise, with the numbers that it carries."""

    KEEP_GOING = "keep-going"
    MOVE_TO_THICKER = "move-to-thicker"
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
class WorkLeft:
    """What the plan still asks for: this much film, swept or as whole fields, and then a review."""

    standard_fields: float
    sweep_s: float
    fields: int
    suspects: int
    screens: int


@dataclass(frozen=True)
class Advice:
    """The next step. `progress` is the share of the needed film that has been read.

    `early`: a review that comes before the search is over, because the suspects stand out.
    `hindrance` is why this film gives no negative. `left` is what the plan for a negative still asks for.
    """

    step: Step
    numbers: Mapping[str, int] = field(default_factory=dict)
    progress: float = 1.0
    early: bool = False
    hindrance: Hindrance | None = None
    left: WorkLeft | None = None


def advise(tally: Tally, thresholds: Thresholds) -> Advice:
    if tally.wrong_scale:
        return Advice(Step.CHECK_OBJECTIVE, {"percent": 10 * round(10 * tally.wrong_scale)})
    if tally.asexual:
        return _measure(tally, thresholds)
    if tally.film is Film.THIN:
        if counting := _count_cells(tally, thresholds):
            return (_may_be_dangerous(tally, thresholds) and _early_review(tally, thresholds)) or counting
        return _review(tally, thresholds.review_size) or Advice(Step.READ_THICK)
    return _search(tally, thresholds)


def _measure(tally: Tally, thresholds: Thresholds) -> Advice:
    """A positive film needs its density."""
    if is_crowded(tally, thresholds):
        return Advice(Step.COUNT_ON_THIN)
    # The sample comes last, so that it is drawn from all the film. But it alone can say that a film is crowded.
    if not may_be_crowded(tally, thresholds) and (counting := _count_cells(tally, thresholds)):
        return counting
    if waiting := unreviewed(suspects_for_density(tally, thresholds)):
        return Advice(Step.REVIEW_SAMPLE, {"suspects": waiting})
    if doubtful := unsure(tally.decided):
        return Advice(Step.SETTLE_UNSURE, {"suspects": doubtful})
    if len(tally.confirmed) <= thresholds.few_confirmed:
        return Advice(Step.CHECK_BY_EYE, {"confirmed": len(tally.confirmed)})
    return Advice(Step.SIGN_POSITIVE)


def _search(tally: Tally, thresholds: Thresholds) -> Advice:
    """A thick film with no asexual parasite confirmed. A healthy film's one review waits for its last field."""
    if reviewed := review_that_ends_the_search(tally, thresholds):
        limit = stated_limit(detection_limit_per_ul(tally, thresholds, reviewed) or 0)
        step = Step.SIGN_GAMETOCYTES if tally.confirmed else Step.SIGN_NEGATIVE
        return _review(tally, reviewed) or Advice(step, {"limit": limit})

    plan, hindrance = plan_for(tally, thresholds), latest_hindrance(tally)
    # A fault that the reader has just put right may yet be outweighed by good film.
    mended = main_hindrance(tally) and not hindrance and not has_negative_area(tally, thresholds)
    if has_most_area(tally, thresholds) or (plan and plan.hopeless and not mended):
        # One screen is still the quickest way to find an infection.
        return _review(tally, thresholds.review_size) or Advice(Step.READ_BY_EYE, hindrance=main_hindrance(tally))
    if review := _early_review(tally, thresholds):
        return review
    left = _work_left(plan, tally, thresholds) if plan and not plan.hopeless else None
    in_all = tally.standard_fields + left.standard_fields if left else thresholds.most_standard_fields
    progress = min(tally.standard_fields / in_all, _NEARLY)
    if hindrance:
        return Advice(Step.POOR_FILM, progress=progress, hindrance=hindrance)
    return Advice(
        Step.MOVE_TO_THICKER if is_sparse(tally, thresholds) else Step.KEEP_GOING, progress=progress, left=left
    )


def _work_left(plan: Plan, tally: Tally, thresholds: Thresholds) -> WorkLeft:
    standard_fields = plan.standard_fields_left(tally, thresholds)
    whole_field = max(counted.area_mm2 for counted in tally.fields) / STANDARD_FIELD_MM2
    return WorkLeft(
        standard_fields,
        sweep_s=standard_fields * SWEEP_S_PER_STANDARD_FIELD,
        fields=max(math.ceil(standard_fields / whole_field), 1),
        suspects=plan.suspects,
        screens=screens(plan.suspects, thresholds),
    )


def _early_review(tally: Tally, thresholds: Thresholds) -> Advice | None:
    looks_positive = _has_suspects_that_stand_out(tally, thresholds) or _has_many_suspects(tally, thresholds)
    review = _review(tally, thresholds.review_size) if looks_positive else None
    return review and replace(review, early=True)


def _may_be_dangerous(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether a thin film may reach an alert. Nothing less is worth a stop, as it is counted to its end anyway."""
    infected = poisson(len(tally.suspects)).low - tally.expected_false
    # Half may be missed, under a stain that the model does not know.
    return 100 * 2 * infected >= thresholds.high_percent * tally.cells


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
    if has_most_area(tally, thresholds):
        return Advice(Step.READ_BY_EYE)
    return Advice(Step.COUNT_CELLS, {"cells": tally.cells, "target": target}, tally.cells / target)


def _review(tally: Tally, suspects: int) -> Advice | None:
    if waiting := unreviewed(tally.best(suspects)):
        return Advice(Step.REVIEW, {"suspects": waiting})
    if doubtful := unsure(tally.decided):
        return Advice(Step.SETTLE_UNSURE, {"suspects": doubtful})
    return None
