"""What the microscopist should do next, as a code with numbers that a page can put into any language."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from smearbox.exam.density import cells_to_count, is_crowded
from smearbox.exam.findings import has_negative_area
from smearbox.exam.intervals import poisson
from smearbox.exam.limit import detection_limit_per_ul, is_low_enough, standard_fields_for_limit
from smearbox.exam.tally import Tally, Verdict, unreviewed, unsure
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds


class Step(StrEnum):
    """Each with the numbers that it carries."""

    KEEP_GOING = "keep-going"  # percent
    LOWER_LIMIT = "lower-limit"  # limit, percent
    COUNT_CELLS = "count-cells"  # cells, target
    REVIEW = "review"  # suspects
    SETTLE_UNSURE = "settle-unsure"  # suspects
    REVIEW_SAMPLE = "review-sample"  # suspects
    COUNT_ON_THIN = "count-on-thin"
    READ_BY_EYE = "read-by-eye"
    READ_THICK = "read-thick"
    CHECK_BY_EYE = "check-by-eye"  # confirmed
    SIGN_POSITIVE = "sign-positive"
    SIGN_NEGATIVE = "sign-negative"  # limit


@dataclass(frozen=True)
class Advice:
    """`progress` is the share of the needed film that has been read."""

    step: Step
    numbers: Mapping[str, int] = field(default_factory=dict)
    progress: float = 1.0


def advise(tally: Tally, thresholds: Thresholds) -> Advice:
    if tally.confirmed:
        return _measure(tally, thresholds)
    if tally.film is Film.THIN:
        return _count_cells(tally, thresholds) or _review(tally, thresholds) or Advice(Step.READ_THICK)
    return _search(tally, thresholds)


def _measure(tally: Tally, thresholds: Thresholds) -> Advice:
    """A positive film needs its density."""
    if is_crowded(tally, thresholds):
        return Advice(Step.COUNT_ON_THIN)
    # The sample comes last, since more film would draw new suspects into it.
    if counting := _count_cells(tally, thresholds):
        return counting
    if waiting := unreviewed(tally.sample(thresholds.sample_size)):
        return Advice(Step.REVIEW_SAMPLE, {"suspects": waiting})
    if len(tally.confirmed) <= thresholds.few_confirmed:
        return Advice(Step.CHECK_BY_EYE, {"confirmed": len(tally.confirmed)})
    return Advice(Step.SIGN_POSITIVE)


def _search(tally: Tally, thresholds: Thresholds) -> Advice:
    """A thick film with nothing confirmed. Review waits for the last field, so that a negative needs only one."""
    if _looks_positive(tally, thresholds) and (review := _review(tally, thresholds)):
        return review
    if not has_negative_area(tally, thresholds):
        progress = tally.standard_fields / thresholds.negative_standard_fields
        return Advice(Step.KEEP_GOING, {"percent": _percent(progress)}, progress)

    limit = detection_limit_per_ul(tally, thresholds)
    if limit is None:
        return _review(tally, thresholds) or Advice(Step.READ_BY_EYE)
    limit_per_ul = math.ceil(round(limit, 6))
    if is_low_enough(limit, thresholds):
        return _review(tally, thresholds) or Advice(Step.SIGN_NEGATIVE, {"limit": limit_per_ul})
    if needed := standard_fields_for_limit(tally, thresholds):
        progress = tally.standard_fields / needed
        return Advice(Step.LOWER_LIMIT, {"limit": limit_per_ul, "percent": _percent(progress)}, progress)
    return _review(tally, thresholds) or Advice(Step.READ_BY_EYE)


def _looks_positive(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether a count is finished, with more suspects than clean film gives, and none has proved false yet."""
    if any(suspect.verdict is Verdict.REJECTED for suspect in tally.decided):
        return False
    if is_crowded(tally, thresholds):
        return True
    stands_out = poisson(len(tally.suspects)).low > max(tally.expected_false, thresholds.few_confirmed)
    return stands_out and tally.cells >= cells_to_count(tally, thresholds)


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
