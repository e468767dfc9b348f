"""What has been counted on one film, and what the reader made of it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from operator import attrgetter

from smearbox.exam.performance import Performance
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, Stage


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Suspect:
    """A possible parasite. `marked` is one that the detector missed and the reader pointed out."""

    id: int
    score: float
    stage: Stage | None = None
    verdict: Verdict | None = None
    marked: bool = False
    lot: bytes = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # A lottery ticket that owes nothing to score or verdict, and is the same after a restart.
        object.__setattr__(self, "lot", blake2b(b"%d" % self.id, digest_size=8).digest())

    @property
    def in_density(self) -> bool:
        return self.verdict is Verdict.CONFIRMED and self.stage is not Stage.GAMETOCYTE


@dataclass(frozen=True, slots=True)
class FieldCount:
    """What one field added: new film, white cells (thick) or red cells (thin), and suspects."""

    area_mm2: float
    cells: int
    suspects: tuple[Suspect, ...] = ()


@dataclass(frozen=True)
class Tally:
    """The used fields of one film, in the order in which they were read."""

    film: Film
    performance: Performance
    fields: Sequence[FieldCount] = ()
    patient_cells_per_ul: float | None = None

    @cached_property
    def area_mm2(self) -> float:
        return sum(map(attrgetter("area_mm2"), self.fields), 0.0)

    @property
    def standard_fields(self) -> float:
        return self.area_mm2 / STANDARD_FIELD_MM2

    @cached_property
    def cells(self) -> int:
        return sum(map(attrgetter("cells"), self.fields))

    @property
    def corrected_cells(self) -> float:
        """The cells that are really there, given how many the detector invents and misses."""
        return self.cells * self.performance.cell_precision / self.performance.cell_sensitivity

    @cached_property
    def suspects(self) -> tuple[Suspect, ...]:
        """The detector's suspects, best first. Of two equal scores, the one found first leads."""
        found = [suspect for suspect in self._all if not suspect.marked]
        return tuple(sorted(found, key=attrgetter("score"), reverse=True))

    @cached_property
    def decided(self) -> tuple[Suspect, ...]:
        return tuple(suspect for suspect in self._all if suspect.verdict)

    @cached_property
    def confirmed(self) -> tuple[Suspect, ...]:
        return tuple(suspect for suspect in self.decided if suspect.verdict is Verdict.CONFIRMED)

    @property
    def expected_false(self) -> float:
        """The suspects that this much clean film would give."""
        return self.area_mm2 * self.performance.false_per_mm2_at(self.performance.threshold)

    def best(self, size: int) -> tuple[Suspect, ...]:
        return self.suspects[:size]

    def sample(self, size: int) -> tuple[Suspect, ...]:
        """A random sample of the suspects. No decision changes it, and more film replaces only its share."""
        return tuple(heapq.nsmallest(size, self.suspects, key=attrgetter("lot")))

    @cached_property
    def _all(self) -> list[Suspect]:
        return [suspect for counted in self.fields for suspect in counted.suspects]


def unreviewed(suspects: Sequence[Suspect]) -> int:
    return sum(suspect.verdict is None for suspect in suspects)


def unsure(suspects: Sequence[Suspect]) -> int:
    return sum(suspect.verdict is Verdict.UNSURE for suspect in suspects)
