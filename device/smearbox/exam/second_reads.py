"""The monthly blind second read: which slides are drawn, and what a second reader may say of one."""

import math
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from smearbox.exam.agreement import Call
from smearbox.exam.evidence import Evidence
from smearbox.exam.objections import Objection, Query, hold_against
from smearbox.exam.result import Outcome, Species
from smearbox.exam.signing import Answers, reported_density, result_of

OF_EACH = 5
WEAK_PER_UL = 1000
_NOT_ASKED = (Objection.SPECIES_MISSING, Objection.REASON_MISSING)


@dataclass(frozen=True)
class SecondResult:
    """What a second reader made of a slide."""

    reader: str
    outcome: Outcome
    species: tuple[Species, ...] = ()
    per_ul: float | None = None

    @property
    def call(self) -> Call:
        return outcome_call(self.outcome, self.species, self.per_ul)


def outcome_call(outcome: Outcome, species: tuple[Species, ...], per_ul: float | None) -> Call:
    return Call(None if outcome is Outcome.INVALID else outcome.has_parasites, species, per_ul)


def second_opinion(
    reader: str, answers: Answers, despite: Collection[Query], white_cells_per_ul: float
) -> SecondResult:
    """Give the white count that the first reader had, so that only the counting is compared. No count is needed.

    It is checked as any result is, but against no evidence: a query would give the first result away.
    """
    result = result_of(answers, (), None)
    check = hold_against(result, Evidence())
    replace(check, objections=tuple(each for each in check.objections if each not in _NOT_ASKED)).enforce(despite)
    density = reported_density(result, (), white_cells_per_ul)
    return SecondResult(reader, result.outcome, result.species, density.per_ul if density else None)


def choose_sample(
    slides: Mapping[int, tuple[Outcome, float | None]], drawn: Sequence[Outcome], chance: random.Random
) -> list[int]:
    """The serial numbers that fill a sample up to five negatives and five weak positives, given those `drawn`.

    `slides` has each candidate's result and density. The next weakest fill a month that has too few weak ones.
    """

    def strength(serial: int) -> float:
        # All the weak ones tie, and so keep their shuffled order.
        outcome, per_ul = slides[serial]
        return WEAK_PER_UL if outcome is Outcome.GAMETOCYTES_ONLY else max(per_ul or math.inf, WEAK_PER_UL)

    serials = chance.sample(list(slides), len(slides))
    negatives = [serial for serial in serials if slides[serial][0] is Outcome.NEGATIVE]
    positives = sorted((serial for serial in serials if slides[serial][0].has_parasites), key=strength)
    negatives_drawn = drawn.count(Outcome.NEGATIVE)
    return negatives[: OF_EACH - negatives_drawn] + positives[: OF_EACH - len(drawn) + negatives_drawn]
