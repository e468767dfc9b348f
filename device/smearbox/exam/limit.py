"""What a thick film examination could have found."""

import math
from itertools import takewhile

from smearbox.exam.density import cells_per_ul
from smearbox.exam.tally import Suspect, Tally, Verdict
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds

# The Poisson mean that gives no count one time in twenty.
PARASITES_TO_SEE_ONE = 3


def detection_limit_per_ul(tally: Tally, thresholds: Thresholds, reviewed: int = 0) -> float | None:
    """The asexual density that is ruled out once the best screen, or `reviewed`, are rejected.

    It is None where nothing is. Every other decision counts too: film that an early review went deeper into
    has that review's sensitivity.
    """
    reviewed = max(reviewed, thresholds.review_size, best_ruled_out(tally))
    if (sensitivity := sensitivity_of_best(tally, reviewed)) is None:
        return None
    found_in_cells = tally.cells * sensitivity
    for fields, depth in _deeper_reviews(tally, reviewed):
        deeper = max(sensitivity_of_best(tally, depth) or 0, sensitivity)
        found_in_cells += sum(field.cells for field in tally.fields[:fields]) * (deeper - sensitivity)
        sensitivity = deeper
    return PARASITES_TO_SEE_ONE / blood_ul(tally, thresholds, cells=found_in_cells) if found_in_cells else None


def best_ruled_out(tally: Tally) -> int:
    """How many of the best suspects, down to the first that is in doubt, a reader has found to be no parasite."""
    return sum(1 for _ in takewhile(_is_ruled_out, tally.suspects))


def blood_ul(tally: Tally, thresholds: Thresholds, *, cells: float) -> float:
    """The blood that goes with this many counted cells. Cells that poor film may have hidden are no proof of blood."""
    true_cells = cells * tally.performance.cell_precision / tally.performance.cell_sensitivity
    return true_cells * min(tally.stretches.cell_factor.value, 1) / cells_per_ul(tally, thresholds)


def review_sensitivity(tally: Tally, thresholds: Thresholds) -> float | None:
    """The share of the film's parasites that are among its best suspects. None where no such film gives a negative."""
    return sensitivity_of_best(tally, thresholds.review_size)


def is_low_enough(limit_per_ul: float | None, thresholds: Thresholds) -> bool:
    return limit_per_ul is not None and round(limit_per_ul, 6) <= thresholds.detection_limit_per_ul


def stated_limit(limit_per_ul: float) -> int:
    """A limit as it is written anywhere: rounded up, so that it never claims too much."""
    return math.ceil(round(limit_per_ul, 6))


def _is_ruled_out(suspect: Suspect) -> bool:
    """Whether a reader has said that a suspect is no asexual parasite."""
    return suspect.verdict in (Verdict.REJECTED, Verdict.CONFIRMED) and not suspect.in_density


def _deeper_reviews(tally: Tally, reviewed: int) -> list[tuple[int, int]]:
    """Pairs of ever fewer first fields, and how far down the whole film's suspects those fields have been reviewed.

    Each ends at a suspect that was looked at. That a field merely has no strong suspect shows nothing.
    """
    steps: list[tuple[int, int]] = []
    left = sum(suspect.detected and _is_ruled_out(suspect) for suspect in tally.decided)
    left -= sum(map(_is_ruled_out, tally.best(reviewed)))
    first_open = len(tally.fields)
    for depth, suspect in enumerate(tally.suspects[reviewed:], start=reviewed + 1):
        if not left or not first_open:
            break
        field = tally.field_numbers[suspect.id]
        if not _is_ruled_out(suspect):
            first_open = min(first_open, field)
            continue
        left -= 1
        if field < first_open:
            steps = [*(step for step in steps if step[0] > field + 1), (field + 1, depth)]
    return steps


def sensitivity_of_best(tally: Tally, reviewed: int) -> float | None:
    """The share of the film's parasites that are among its best `reviewed` suspects, erring low."""
    if (
        tally.film is not Film.THICK
        or tally.wrong_scale
        or not (tally.cells and tally.area_mm2)
        or tally.stretches.mostly_unchecked
    ):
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
