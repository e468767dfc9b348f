"""The one check that every result passes before it is stored, from a form, the API, an amendment or a second read.

A result is held against itself, and against all the evidence, whatever its method. If it contradicts itself, or gives
the box's word for what the box did not find, it meets an objection and must be mended. If it denies, leaves out or
differs from anything that the box holds, it meets a query, which the reader may overrule.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from smearbox.errors import SmearboxError
from smearbox.exam.advice import Step
from smearbox.exam.assessment import Assessment
from smearbox.exam.density import Density, alert_percent
from smearbox.exam.evidence import Evidence
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.signing import provisional_density, reported_density
from smearbox.exam.terms import Film, LifeStage

# A count by hand outside these bounds is more often a slip, or a count of the other film, than a true one.
_FEWEST_CELLS = {Film.THICK: 100, Film.THIN: 500}
_MOST_PARASITES_PER_CELL = {Film.THICK: 50, Film.THIN: 0.5}
# Some laboratories stop a dense thick film's count at this many parasites, however few the white cells.
_PARASITES_THAT_END_A_COUNT = 500
# No thick film's count goes on to this many white cells once it has this many parasites.
_OVERLONG_THICK_COUNT = HandCount(parasites=100, cells=1_000)
# Two counts of one patient are far apart when they differ by this factor, and their intervals do not meet.
_FAR = 2


class Objection(StrEnum):
    NEGATIVE_NEEDS_EYE = "negative-needs-eye"
    POSITIVE_NEEDS_EYE = "positive-needs-eye"
    GAMETOCYTES_NEED_EYE = "gametocytes-need-eye"
    LIMIT_UNCHECKED = "limit-unchecked"
    THIN_NEGATIVE = "thin-negative"
    THIN_GAMETOCYTES_ONLY = "thin-gametocytes-only"
    OTHER_FILM_COUNTED = "other-film-counted"
    SPECIES_MISSING = "species-missing"
    SPECIES_CONFLICT = "species-conflict"
    SPECIES_NOT_POSITIVE = "species-not-positive"
    GAMETOCYTES_CONFLICT = "gametocytes-conflict"
    REASON_MISSING = "reason-missing"
    COUNT_CONFLICT = "count-conflict"
    CELLS_MISSING = "cells-missing"
    LIMIT_TOO_HIGH = "limit-too-high"


class Query(StrEnum):
    """Something in a result that may be true, but is more often a mistake."""

    PARASITES_CONFIRMED = "parasites-confirmed"
    EXPERT_DIFFERS = "expert-differs"
    SUSPECTS_UNDECIDED = "suspects-undecided"
    FILES_UNREAD = "files-unread"
    COUNT_DIFFERS = "count-differs"
    FEW_CELLS = "few-cells"
    MANY_WHITE_CELLS = "many-white-cells"
    VERY_DENSE = "very-dense"
    NO_DENSITY = "no-density"
    NO_ASEXUAL_STAGE = "no-asexual-stage"


class ObjectionError(SmearboxError):
    """The rules do not let a result be signed as it stands."""

    def __init__(self, objections: tuple[Objection, ...]) -> None:
        super().__init__(f"The result cannot be signed: {', '.join(objections)}.")
        self.objections = objections


class QueryError(SmearboxError):
    """A result is queried, and the reader has not said that they mean it. `queries` has all that it raises."""

    def __init__(self, queries: tuple[Query, ...]) -> None:
        super().__init__(f"The result is queried: {', '.join(queries)}.")
        self.queries = queries


@dataclass(frozen=True)
class Check:
    objections: tuple[Objection, ...]
    queries: tuple[Query, ...]

    def enforce(self, despite: Collection[Query]) -> None:
        """Raise unless the result may be stored. `despite` has the queries that the reader has answered."""
        if self.objections:
            raise ObjectionError(self.objections)
        if not set(self.queries) <= set(despite):
            raise QueryError(self.queries)


def hold_against(result: Result, evidence: Evidence) -> Check:
    objections = _contradictions(result) | _not_the_boxs_word(result, evidence)
    queries = _disagreements(result, evidence) | _unusual_count(result)
    return Check(
        tuple(objection for objection in Objection if objections.get(objection)),
        tuple(query for query in Query if queries.get(query)),
    )


def _contradictions(result: Result) -> dict[Objection, bool]:
    outcome, count, thin = result.outcome, result.hand_count, result.film is Film.THIN
    return {
        Objection.THIN_NEGATIVE: thin and outcome is Outcome.NEGATIVE,
        Objection.THIN_GAMETOCYTES_ONLY: thin and outcome is Outcome.GAMETOCYTES_ONLY,
        Objection.SPECIES_MISSING: outcome is Outcome.POSITIVE and not result.species,
        Objection.SPECIES_CONFLICT: Species.UNDETERMINED in result.species and len(result.species) > 1,
        Objection.SPECIES_NOT_POSITIVE: not outcome.has_parasites and bool(result.species or result.stages),
        Objection.GAMETOCYTES_CONFLICT: _gametocytes_conflict(result),
        Objection.REASON_MISSING: outcome is Outcome.INVALID and not result.reason.strip(),
        Objection.COUNT_CONFLICT: count is not None and _count_conflict(result, count),
        Objection.CELLS_MISSING: count is not None and count.parasites > 0 and count.cells <= 0,
    }


def _not_the_boxs_word(result: Result, evidence: Evidence) -> dict[Objection, bool]:
    if result.method is Method.EYE:
        return {}
    cleared = evidence.rules_out_asexual
    unchecked = {Objection.LIMIT_UNCHECKED: cleared and result.method is Method.BOX and not evidence.may_clear_alone}
    match result.outcome:
        case Outcome.NEGATIVE:
            return {Objection.NEGATIVE_NEEDS_EYE: not cleared or evidence.gametocytes > 0} | unchecked
        case Outcome.GAMETOCYTES_ONLY if evidence.asexual or evidence.gametocytes:
            return {Objection.GAMETOCYTES_NEED_EYE: not cleared} | unchecked
        case Outcome.POSITIVE if evidence.asexual:
            return {Objection.OTHER_FILM_COUNTED: _names_other_film(result, evidence.films)}
    return {Objection.POSITIVE_NEEDS_EYE: result.outcome.has_parasites}


def _disagreements(result: Result, evidence: Evidence) -> dict[Query, bool]:
    """One line for each kind of evidence: what a person said, what nobody has judged, what is unread, and counts."""
    density = reported_density(result, evidence.films, evidence.cells_per_ul(result.film))
    final = not result.count_pending and result.outcome is not Outcome.INVALID
    expects_density = evidence.density_promised or any(film.final_density for film in evidence.films)
    return {
        Query.PARASITES_CONFIRMED: _leaves_out_confirmed(result, evidence),
        Query.EXPERT_DIFFERS: any(each.differs_from(result, evidence.confirmed_ids) for each in evidence.opinions),
        Query.SUSPECTS_UNDECIDED: _may_be_overturned(result, density, evidence),
        Query.FILES_UNREAD: final and evidence.unread_files > 0,
        Query.COUNT_DIFFERS: bool(result.hand_count and density and _is_far(density, evidence.films)),
        Query.NO_DENSITY: final and result.outcome is Outcome.POSITIVE and expects_density and not density,
        Query.NO_ASEXUAL_STAGE: result.has_unstaged_asexual and not evidence.asexual,
    }


def _leaves_out_confirmed(result: Result, evidence: Evidence) -> bool:
    reported = {*result.stages, *([LifeStage.GAMETOCYTE] if result.gametocytes is Gametocytes.SEEN else [])}
    return not evidence.stages <= reported or (evidence.asexual > 0 and result.outcome is not Outcome.POSITIVE)


def _may_be_overturned(result: Result, density: Density | None, evidence: Evidence) -> bool:
    """Whether deciding on more suspects could change the outcome, a final count, or the want of an alert."""
    if result.outcome is not Outcome.POSITIVE:
        return result.outcome is not Outcome.INVALID and evidence.needs_review
    if evidence.unsure and not result.count_pending:
        return True
    thresholds = evidence.thresholds
    figure = provisional_density(result, evidence.films, density, thresholds) or density
    if figure and (alert_percent(figure, thresholds) or (figure.film is Film.THIN and not figure.at_least)):
        return False
    return any(
        (film.density.at_least if film.density else film.needs_review)
        and 100 * film.suspects >= thresholds.high_percent * film.cells
        for film in evidence.films
        if film.film is Film.THIN
    )


def _is_far(by_hand: Density, films: Sequence[Assessment]) -> bool:
    """Whether a count is far from the box's of the same film, or failing that, of the other."""
    for film in sorted(films, key=lambda film: film.film is not by_hand.film):
        if box := film.density:
            most = math.inf if film.advice.step is Step.COUNT_ON_THIN else box.high_per_ul
            lower = by_hand.high_per_ul < box.low_per_ul and _FAR * by_hand.per_ul < box.per_ul
            return lower or (by_hand.low_per_ul > most and by_hand.per_ul > _FAR * box.per_ul)
        if film.rules_out_asexual and film.detection_limit_per_ul:
            return by_hand.low_per_ul > _FAR * film.detection_limit_per_ul
    return False


def _names_other_film(result: Result, films: Sequence[Assessment]) -> bool:
    """Whether the box's finished count, or all that it read, is of another film than the result's."""
    if result.hand_count:
        return False
    counted = [film.film for film in films if film.final_density and not result.count_pending]
    read = [film.film for film in films] if result.method is Method.BOX else []
    return bool(counted or read) and result.film not in (counted or read)


def _unusual_count(result: Result) -> dict[Query, bool]:
    count, film = result.hand_count, result.film
    if count is None or count.cells <= 0 or result.outcome is not Outcome.POSITIVE:
        return {}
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
