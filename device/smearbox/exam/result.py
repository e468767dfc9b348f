"""What a microscopist signs. They outrank the box, but may not claim its word for what it did not find."""

from dataclasses import dataclass
from enum import StrEnum

from smearbox.exam.assessment import Conclusion
from smearbox.exam.density import Density, plain_density
from smearbox.exam.findings import Finding
from smearbox.exam.terms import Film, Stage


class Outcome(StrEnum):
    POSITIVE = "positive"
    GAMETOCYTES_ONLY = "gametocytes-only"
    NEGATIVE = "negative"
    INVALID = "invalid"

    @property
    def has_parasites(self) -> bool:
        return self in (Outcome.POSITIVE, Outcome.GAMETOCYTES_ONLY)


class Method(StrEnum):
    BOX = "box"
    EYE = "eye"
    BOTH = "both"


class Species(StrEnum):
    FALCIPARUM = "falciparum"
    VIVAX = "vivax"
    OVALE = "ovale"
    MALARIAE = "malariae"
    KNOWLESI = "knowlesi"
    UNDETERMINED = "undetermined"


class Gametocytes(StrEnum):
    NOT_ASSESSED = "not-assessed"
    SEEN = "seen"
    NOT_SEEN = "not-seen"


@dataclass(frozen=True)
class HandCount:
    """Asexual parasites, against white cells on a thick film and red cells on a thin one."""

    parasites: int
    cells: int


@dataclass(frozen=True)
class Result:
    """`film` is the one that the result was read on, and `reason` why a slide is invalid."""

    outcome: Outcome
    method: Method
    film: Film
    species: tuple[Species, ...] = ()
    stages: tuple[Stage, ...] = ()
    gametocytes: Gametocytes = Gametocytes.NOT_ASSESSED
    hand_count: HandCount | None = None
    count_pending: bool = False
    reason: str = ""


class Objection(StrEnum):
    NEGATIVE_NEEDS_EYE = "negative-needs-eye"
    POSITIVE_NEEDS_EYE = "positive-needs-eye"
    THIN_NEGATIVE = "thin-negative"
    SPECIES_MISSING = "species-missing"
    SPECIES_NOT_POSITIVE = "species-not-positive"
    GAMETOCYTES_CONFLICT = "gametocytes-conflict"
    REASON_MISSING = "reason-missing"
    COUNT_CONFLICT = "count-conflict"
    CELLS_MISSING = "cells-missing"

    @property
    def field(self) -> str:
        """The attribute of `Result` that has to change."""
        return _FIELD_AT_FAULT[self]


_FIELD_AT_FAULT = {
    Objection.NEGATIVE_NEEDS_EYE: "method",
    Objection.POSITIVE_NEEDS_EYE: "method",
    Objection.THIN_NEGATIVE: "film",
    Objection.SPECIES_MISSING: "species",
    Objection.SPECIES_NOT_POSITIVE: "species",
    Objection.GAMETOCYTES_CONFLICT: "gametocytes",
    Objection.REASON_MISSING: "reason",
    Objection.COUNT_CONFLICT: "hand_count",
    Objection.CELLS_MISSING: "hand_count",
}


def allowed_methods(outcome: Outcome, finding: Finding) -> tuple[Method, ...]:
    """The box shares in a result only where its finding says the same."""
    needed = Finding.POSITIVE if outcome.has_parasites else Finding.NONE_SEEN
    return tuple(Method) if outcome is Outcome.INVALID or finding is needed else (Method.EYE,)


def objections(result: Result, finding: Finding) -> tuple[Objection, ...]:
    """Why the result cannot be signed as it stands. Empty when it can."""
    outcome, count = result.outcome, result.hand_count
    unsupported = result.method not in allowed_methods(outcome, finding)
    holds = {
        Objection.NEGATIVE_NEEDS_EYE: unsupported and outcome is Outcome.NEGATIVE,
        Objection.POSITIVE_NEEDS_EYE: unsupported and outcome.has_parasites,
        Objection.THIN_NEGATIVE: outcome is Outcome.NEGATIVE and result.film is Film.THIN,
        Objection.SPECIES_MISSING: outcome is Outcome.POSITIVE and not result.species,
        Objection.SPECIES_NOT_POSITIVE: not outcome.has_parasites and bool(result.species or result.stages),
        Objection.GAMETOCYTES_CONFLICT: _gametocytes_conflict(result),
        Objection.REASON_MISSING: outcome is Outcome.INVALID and not result.reason.strip(),
        Objection.COUNT_CONFLICT: count is not None and _count_conflict(result, count),
        Objection.CELLS_MISSING: count is not None and count.parasites > 0 and count.cells <= 0,
    }
    return tuple(objection for objection, stands in holds.items() if stands)


def reported_density(result: Result, conclusion: Conclusion, cells_per_ul: float) -> Density | None:
    """The hand count if there is one (`cells_per_ul` is for its film), else the box's finished count."""
    if result.outcome is not Outcome.POSITIVE or result.count_pending:
        return None
    if count := result.hand_count:
        return plain_density(result.film, count.parasites, count.cells, cells_per_ul)
    density = conclusion.density
    return density if density and not density.provisional and result.method is not Method.EYE else None


def reported_limit(result: Result, conclusion: Conclusion) -> float | None:
    """The detection limit of a negative. The box knows none for a reader's eye."""
    by_box = result.outcome is Outcome.NEGATIVE and result.method is not Method.EYE
    return conclusion.detection_limit_per_ul if by_box else None


def _gametocytes_conflict(result: Result) -> bool:
    if result.outcome is Outcome.GAMETOCYTES_ONLY:
        asexual = any(stage is not Stage.GAMETOCYTE for stage in result.stages)
        return asexual or result.gametocytes is Gametocytes.NOT_SEEN
    if result.outcome is Outcome.POSITIVE:
        return Stage.GAMETOCYTE in result.stages and result.gametocytes is Gametocytes.NOT_SEEN
    return result.gametocytes is Gametocytes.SEEN


def _count_conflict(result: Result, count: HandCount) -> bool:
    if min(count.parasites, count.cells) < 0:
        return True
    if result.outcome is not Outcome.POSITIVE:
        return count.parasites > 0
    # A positive with no parasites counted would be reported as 0 per microlitre.
    return count.parasites == 0 or (result.film is Film.THIN and 0 < count.cells < count.parasites)
