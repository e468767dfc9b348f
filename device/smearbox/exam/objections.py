"""What stands in the way of signing a result. An objection must be mended, and a query must be answered."""

from collections.abc import Sequence
from enum import StrEnum

from smearbox.exam.assessment import Assessment
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result
from smearbox.exam.terms import Film, LifeStage

# A count by hand outside these bounds is more often a slip, or a count of the other film, than a true one.
_FEWEST_CELLS = {Film.THICK: 100, Film.THIN: 500}
_MOST_PARASITES_PER_CELL = {Film.THICK: 50, Film.THIN: 0.5}
# Some laboratories stop a dense thick film's count at this many parasites, however few the white cells.
_PARASITES_THAT_END_A_COUNT = 500
# No thick film's count goes on to this many white cells once it has this many parasites.
_OVERLONG_THICK_COUNT = HandCount(parasites=100, cells=1_000)


class Objection(StrEnum):
    NEGATIVE_NEEDS_EYE = "negative-needs-eye"
    POSITIVE_NEEDS_EYE = "positive-needs-eye"
    GAMETOCYTES_NEED_EYE = "gametocytes-need-eye"
    THIN_NEGATIVE = "thin-negative"
    THIN_GAMETOCYTES_ONLY = "thin-gametocytes-only"
    OTHER_FILM_COUNTED = "other-film-counted"
    SPECIES_MISSING = "species-missing"
    SPECIES_NOT_POSITIVE = "species-not-positive"
    GAMETOCYTES_CONFLICT = "gametocytes-conflict"
    REASON_MISSING = "reason-missing"
    COUNT_CONFLICT = "count-conflict"
    CELLS_MISSING = "cells-missing"
    LIMIT_TOO_HIGH = "limit-too-high"


class Query(StrEnum):
    """Something in a result that may be true, but is more often a mistake."""

    PARASITES_CONFIRMED = "parasites-confirmed"
    FEW_CELLS = "few-cells"
    MANY_WHITE_CELLS = "many-white-cells"
    VERY_DENSE = "very-dense"
    NO_DENSITY = "no-density"


def objections(result: Result, films: Sequence[Assessment]) -> tuple[Objection, ...]:
    """Why a result cannot be signed as it stands. The box shares only in a result that its `films` bear out."""
    outcome, count = result.outcome, result.hand_count
    by_box, thin = result.method is not Method.EYE, result.film is Film.THIN
    confirmed, cleared = any(film.confirmed for film in films), rule_out_asexual(films)
    holds = {
        Objection.NEGATIVE_NEEDS_EYE: by_box and outcome is Outcome.NEGATIVE and (confirmed or not cleared),
        Objection.POSITIVE_NEEDS_EYE: by_box and outcome.has_parasites and not confirmed,
        Objection.GAMETOCYTES_NEED_EYE: by_box and outcome is Outcome.GAMETOCYTES_ONLY and confirmed and not cleared,
        Objection.THIN_NEGATIVE: thin and outcome is Outcome.NEGATIVE,
        Objection.THIN_GAMETOCYTES_ONLY: thin and outcome is Outcome.GAMETOCYTES_ONLY,
        Objection.OTHER_FILM_COUNTED: by_box and outcome is Outcome.POSITIVE and _names_other_film(result, films),
        Objection.SPECIES_MISSING: outcome is Outcome.POSITIVE and not result.species,
        Objection.SPECIES_NOT_POSITIVE: not outcome.has_parasites and bool(result.species or result.stages),
        Objection.GAMETOCYTES_CONFLICT: _gametocytes_conflict(result),
        Objection.REASON_MISSING: outcome is Outcome.INVALID and not result.reason.strip(),
        Objection.COUNT_CONFLICT: count is not None and _count_conflict(result, count),
        Objection.CELLS_MISSING: count is not None and count.parasites > 0 and count.cells <= 0,
    }
    return tuple(objection for objection, stands in holds.items() if stands)


def queries(result: Result, films: Sequence[Assessment], *, loses_density: bool = False) -> tuple[Query, ...]:
    """What to ask the reader first. `loses_density`: the former result had or promised a density, and this has none."""
    denied = {
        Outcome.NEGATIVE: sum(film.confirmed for film in films),
        Outcome.GAMETOCYTES_ONLY: sum(film.confirmed - film.gametocytes for film in films),
    }
    positive = result.outcome is Outcome.POSITIVE
    holds = {
        Query.PARASITES_CONFIRMED: bool(denied.get(result.outcome)),
        **(_implausible(result.hand_count, result.film) if positive and result.hand_count else {}),
        Query.NO_DENSITY: positive and loses_density,
    }
    return tuple(query for query, stands in holds.items() if stands)


def rule_out_asexual(films: Sequence[Assessment]) -> bool:
    """Whether a patient's thick film is free of asexual parasites, with none found or in doubt on the thin one."""
    in_doubt = any(film.confirmed > film.gametocytes or film.needs_review for film in films)
    return any(film.rules_out_asexual for film in films) and not in_doubt


def _names_other_film(result: Result, films: Sequence[Assessment]) -> bool:
    """Whether the box's finished count, or all that it read, is of another film than the result's."""
    if result.hand_count:
        return False
    counted = [film.film for film in films if film.final_density and not result.count_pending]
    read = [film.film for film in films] if result.method is Method.BOX else []
    return bool(counted or read) and result.film not in (counted or read)


def _implausible(count: HandCount, film: Film) -> dict[Query, bool]:
    thick, overlong = film is Film.THICK, _OVERLONG_THICK_COUNT
    ended_by_parasites = thick and count.parasites >= _PARASITES_THAT_END_A_COUNT
    return {
        Query.FEW_CELLS: count.cells < _FEWEST_CELLS[film] and not ended_by_parasites,
        Query.MANY_WHITE_CELLS: thick and count.parasites >= overlong.parasites and count.cells >= overlong.cells,
        Query.VERY_DENSE: count.parasites > _MOST_PARASITES_PER_CELL[film] * count.cells,
    }


def _gametocytes_conflict(result: Result) -> bool:
    if result.outcome is Outcome.GAMETOCYTES_ONLY:
        asexual = any(stage is not LifeStage.GAMETOCYTE for stage in result.stages)
        return asexual or result.gametocytes is Gametocytes.NOT_SEEN
    if result.outcome is Outcome.POSITIVE:
        return LifeStage.GAMETOCYTE in result.stages and result.gametocytes is Gametocytes.NOT_SEEN
    return result.gametocytes is Gametocytes.SEEN


def _count_conflict(result: Result, count: HandCount) -> bool:
    if min(count.parasites, count.cells) < 0:
        return True
    if result.outcome is not Outcome.POSITIVE:
        return count.parasites > 0
    # A positive with no parasites counted would be reported as 0 per microlitre.
    return count.parasites == 0 or (result.film is Film.THIN and 0 < count.cells < count.parasites)
