"""The cheapest way to a negative's detection limit, in the reader's time: more film, a deeper review, or both."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

from smearbox.exam.intervals import poisson
from smearbox.exam.limit import (
    PARASITES_TO_SEE_ONE,
    best_ruled_out,
    blood_ul,
    detection_limit_per_ul,
    is_low_enough,
    sensitivity_of_best,
)
from smearbox.exam.tally import Tally, unreviewed
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import Thresholds

# What the reader's work is taken to cost. Nobody has timed these at a microscope.
SWEEP_S_PER_STANDARD_FIELD, PRESS_S, SCREEN_S, PICTURE_S = 1.0, 2.0, 3.0, 0.5
# A plan is made at this much film, and holds until the film has grown by this factor. Made at every field, it would
# swing between ways that cost nearly the same. For that reason too, its review only changes to save a screen's time.
_FIRST_PLAN_STANDARD_FIELDS, _GROWTH_BETWEEN_PLANS = 10, 1.4
# The film under the objective is judged by this many of the latest standard fields, once there are the fewest.
_LATEST_STANDARD_FIELDS, _FEWEST_STANDARD_FIELDS = 10, 3
# WHO's thick film has at least this many white cells in a standard field.
_THICK_ENOUGH_CELLS = 10


@dataclass(frozen=True)
class Plan:
    """Count `cells` white cells, at about `cells_per_field` in a standard field, then review the best `suspects`.

    `doubtful`: even this, the most that the box asks for, is forecast to fall short. `hopeless`: and not by chance.
    """

    cells: float
    cells_per_field: float
    suspects: int
    doubtful: bool = False
    hopeless: bool = False

    def standard_fields_left(self, tally: Tally, thresholds: Thresholds) -> float:
        for_cells = (self.cells - tally.cells) / self.cells_per_field if self.cells_per_field else math.inf
        in_all = min(tally.standard_fields + for_cells, thresholds.most_standard_fields)
        return max(max(in_all, thresholds.negative_standard_fields) - tally.standard_fields, 0)


def plan_for(tally: Tally, thresholds: Thresholds) -> Plan | None:
    """The plan in force, or None on too little film. No verdict changes it, so it holds still during a review."""
    plans_made = _plans_made(tally, thresholds) if tally.film is Film.THICK else []
    return tally.of_first(plans_made[-1], _latest_plan, thresholds) if plans_made else None


def review_that_ends_the_search(tally: Tally, thresholds: Thresholds) -> int | None:
    """The fewest of the best suspects whose rejection makes a negative. None while more film is the cheaper way."""
    return (
        tally.of_first(len(tally.fields), _shallowest_review, thresholds)
        if has_negative_area(tally, thresholds)
        else None
    )


def suspects_to_review(tally: Tally, thresholds: Thresholds) -> int:
    """How many of the best suspects the box wants decided: those that end the search, or else one screen."""
    return (None if tally.asexual else review_that_ends_the_search(tally, thresholds)) or thresholds.review_size


def has_negative_area(tally: Tally, thresholds: Thresholds) -> bool:
    return round(tally.standard_fields, 6) >= thresholds.negative_standard_fields


def has_most_area(tally: Tally, thresholds: Thresholds) -> bool:
    return round(tally.standard_fields, 6) >= thresholds.most_standard_fields


def is_sparse(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether the latest film holds too few white cells for any plan, so that a thicker part is the way on."""
    cells, standard_fields = _latest(tally)
    if standard_fields < _FEWEST_STANDARD_FIELDS or cells >= _THICK_ENOUGH_CELLS * standard_fields:
        return False
    most_mm2 = thresholds.most_standard_fields * STANDARD_FIELD_MM2
    at_best = tally.performance.sensitivity_among(thresholds.deepest_review / most_mm2)
    most_cells = cells / standard_fields * thresholds.most_standard_fields
    plan = plan_for(tally, thresholds)
    return most_cells < (plan.cells if plan and plan.doubtful else _cells_needed(tally, thresholds, at_best))


def review_s(suspects: int, thresholds: Thresholds) -> float:
    return SCREEN_S * screens(suspects, thresholds) + PICTURE_S * suspects


def screens(suspects: int, thresholds: Thresholds) -> int:
    return math.ceil(suspects / thresholds.review_size)


def _shallowest_review(tally: Tally, thresholds: Thresholds) -> int | None:
    def reaches_limit(depth: int) -> bool:
        return is_low_enough(detection_limit_per_ul(tally, thresholds, depth), thresholds)

    if not (plan := plan_for(tally, thresholds)):
        return None
    deepest = thresholds.deepest_review
    if not has_most_area(tally, thresholds):
        deepest = min(plan.suspects, _deepest_after_false_alarms(tally, thresholds))
    if not reaches_limit(deepest):
        return None
    shallower = range(thresholds.review_size, deepest, thresholds.review_size)
    return max(next(filter(reaches_limit, shallower), deepest), best_ruled_out(tally))


def _plans_made(tally: Tally, thresholds: Thresholds) -> list[int]:
    """How many fields had been read when each plan was made."""
    fields, standard_fields = set(), float(_first_plan_at(thresholds))
    while (read := bisect_left(tally.so_far_mm2, standard_fields * STANDARD_FIELD_MM2 - 1e-9)) <= len(tally.fields):
        fields.add(read)
        standard_fields *= _GROWTH_BETWEEN_PLANS
    return sorted(fields)


def _latest_plan(tally: Tally, thresholds: Thresholds) -> Plan | None:
    plan = then = None
    for fields in _plans_made(tally, thresholds):
        then = tally.first(fields).following(then)
        plan = _cheapest(then, thresholds, plan)
    return plan


def _cheapest(tally: Tally, thresholds: Thresholds, former: Plan | None) -> Plan:
    read, most = tally.standard_fields, thresholds.most_standard_fields
    latest_cells, latest_fields = _latest(tally)
    # The rest is taken to be like all the film so far, unless the reader has clearly found a thicker part.
    cells_per_field = max(tally.cells / read, poisson(latest_cells).low / latest_fields)
    measured = cache(lambda suspects: sensitivity_of_best(tally, suspects) or 0.0)

    def cells_needed(suspects: int, standard_fields: float) -> float:
        # Twice the film's best 48 reach as far down as today's best 24. Fewer than a screen tell too little, and
        # above those the film is taken to lose what ordinary film does.
        alike = suspects * read / standard_fields
        among = max(alike, thresholds.review_size)
        then, now = (tally.performance.sensitivity_among(count / tally.area_mm2) for count in (alike, among))
        return _cells_needed(tally, thresholds, measured(round(among)) * (then / now if now else 1))

    ways, standard_field_s = [], _standard_field_s(tally)
    for suspects in range(thresholds.review_size, thresholds.deepest_review + 1, thresholds.review_size):
        standard_fields = max(read, thresholds.negative_standard_fields)
        while cells_per_field and standard_fields <= most:
            cells = cells_needed(suspects, standard_fields)
            if (needed := read + (cells - tally.cells) / cells_per_field) <= standard_fields:
                time_s = standard_field_s * standard_fields + review_s(suspects, thresholds)
                if former and suspects != former.suspects:
                    time_s += review_s(thresholds.review_size, thresholds)
                ways.append((time_s, suspects, cells))
                break
            standard_fields = needed + 0.5
    if ways:
        _, suspects, cells = min(ways)
        return Plan(cells, cells_per_field, suspects)
    cells = cells_needed(thresholds.deepest_review, max(most, read))
    at_best = tally.cells + max(most - read, 0) * max(poisson(tally.cells).high / read, cells_per_field)
    # The reader has until the second plan to find better film. A narrow miss takes more film to tell from chance.
    warned = read > _first_plan_at(thresholds) * _GROWTH_BETWEEN_PLANS - 1e-6 or has_negative_area(tally, thresholds)
    borne_out = bool(former and former.doubtful) and read >= thresholds.negative_standard_fields / 2
    hopeless = (warned and at_best < cells) or borne_out
    return Plan(cells, cells_per_field, thresholds.deepest_review, doubtful=True, hopeless=hopeless)


def _cells_needed(tally: Tally, thresholds: Thresholds, sensitivity: float) -> float:
    searched_ul = blood_ul(tally, thresholds, cells=1) * sensitivity
    return PARASITES_TO_SEE_ONE / thresholds.detection_limit_per_ul / searched_ul if searched_ul else math.inf


def _standard_field_s(tally: Tally) -> float:
    """The time that a standard field takes. A sweep counts a third of the picture at a time, and a press most of it."""
    pressed = tally.area_mm2 > len(tally.fields) * max(field.area_mm2 for field in tally.fields) / 2
    pressing_s = PRESS_S * len(tally.fields) / tally.standard_fields
    return max(pressing_s if pressed else 0, SWEEP_S_PER_STANDARD_FIELD)


def _deepest_after_false_alarms(tally: Tally, thresholds: Thresholds) -> int:
    """The deepest review, less up to a screen of decisions that were spent on weaker suspects."""
    most, screen = thresholds.deepest_review, thresholds.review_size
    depths = range(most, max(most - screen, screen) - 1, -1)
    return next((depth for depth in depths if len(tally.decided) + unreviewed(tally.best(depth)) <= most), depths[-1])


def _first_plan_at(thresholds: Thresholds) -> int:
    return min(_FIRST_PLAN_STANDARD_FIELDS, thresholds.negative_standard_fields)


def _latest(tally: Tally) -> tuple[int, float]:
    """The white cells and the standard fields of the latest film."""
    cells, standard_fields = 0, 0.0
    for field in reversed(tally.fields):
        cells, standard_fields = cells + field.cells, standard_fields + field.area_mm2 / STANDARD_FIELD_MM2
        if standard_fields >= _LATEST_STANDARD_FIELDS:
            break
    return cells, standard_fields
