"""What has been counted on one film, and what the reader made of it."""

from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from operator import attrgetter
from typing import Any, Self, TypeVar, cast

from smearbox.exam.cues import Cues
from smearbox.exam.own_check import checked_sensitivity
from smearbox.exam.performance import Performance
from smearbox.exam.stretches import MeasuredField, Stretches
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, LifeStage
from smearbox.exam.thresholds import Thresholds

_T = TypeVar("_T")


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Suspect:
    """A possible parasite. `marked` is one that the detector missed and the reader pointed out.

    A `near_miss` scored under the threshold. It is offered for review, and is to every rule what a mark is.
    `other_species` is how likely the model finds it to be no P. falciparum, if it is a parasite.
    """

    id: int
    score: float
    stage: LifeStage | None = None
    verdict: Verdict | None = None
    marked: bool = False
    near_miss: bool = False
    other_species: float | None = None
    lot: float = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # A lottery ticket from 0 to 1 that owes nothing to score or verdict, and is the same after a restart.
        object.__setattr__(self, "lot", int.from_bytes(blake2b(b"%d" % self.id, digest_size=8).digest()) / 2**64)

    @property
    def detected(self) -> bool:
        """Whether the detector counted it."""
        return not (self.marked or self.near_miss)

    @property
    def in_density(self) -> bool:
        return self.verdict is Verdict.CONFIRMED and self.stage is not LifeStage.GAMETOCYTE


@dataclass(frozen=True, slots=True)
class FieldCount:
    """What one field added: new film, white cells (thick) or red cells (thin), and suspects.

    `cues` are what its picture shows of the film's quality.
    """

    area_mm2: float
    cells: int
    suspects: tuple[Suspect, ...] = ()
    wrong_scale: float | None = None
    cues: Cues = field(default_factory=dict)


@dataclass(frozen=True)
class _Sums:
    """What some fields add up to. The detector's suspects are kept both best first and in the order of their lots."""

    fields: tuple[FieldCount, ...] = ()
    so_far_mm2: tuple[float, ...] = (0.0,)
    cells: int = 0
    by_score: tuple[Suspect, ...] = ()
    by_lot: tuple[Suspect, ...] = ()
    decided: tuple[Suspect, ...] = ()
    stretches: Stretches = field(default_factory=Stretches)

    def plus(self, fields: tuple[FieldCount, ...]) -> "_Sums":
        added = [suspect for counted in fields for suspect in counted.suspects]
        found = [suspect for suspect in added if suspect.detected]
        return _Sums(
            self.fields + fields,
            (*self.so_far_mm2[:-1], *accumulate((each.area_mm2 for each in fields), initial=self.so_far_mm2[-1])),
            sum((counted.cells for counted in fields), self.cells),
            _merged(self.by_score, found, lambda suspect: -suspect.score),
            _merged(self.by_lot, found, attrgetter("lot")),
            self.decided + tuple(suspect for suspect in added if suspect.verdict),
            self.stretches.plus(MeasuredField(counted.area_mm2, counted.cells, counted.cues) for counted in fields),
        )


@dataclass(frozen=True)
class Tally:
    """The used fields of one film, in the order in which they were read.

    `own_scores` are what the model gave the clinic's own parasites on earlier slides, lowest first.
    """

    film: Film
    performance: Performance
    fields: Sequence[FieldCount] = ()
    patient_cells_per_ul: float | None = None
    own_scores: Sequence[float] = ()
    _begun: _Sums = field(default_factory=_Sums, repr=False, compare=False)
    _remembered: dict[object, tuple["Tally", object]] = field(default_factory=dict, repr=False, compare=False)

    def following(self, earlier: "Tally | None") -> Self:
        """The same tally. If `earlier` holds its first fields they are not added up again, so a long slide is quick."""
        return replace(self, _begun=earlier._sums, _remembered=earlier._remembered) if earlier else self

    @property
    def area_mm2(self) -> float:
        return self.so_far_mm2[-1]

    @property
    def so_far_mm2(self) -> tuple[float, ...]:
        """The area of no field, of the first, of the first two, and so on."""
        return self._sums.so_far_mm2

    @property
    def wrong_scale(self) -> float | None:
        """How many times their true size the cells look, if the fields show a wrong objective or zoom.

        Neither the area nor the model's rates hold for such film, so it gives no negative and no density.
        """
        return self.fields[-1].wrong_scale if self.fields else None

    @property
    def standard_fields(self) -> float:
        return self.area_mm2 / STANDARD_FIELD_MM2

    @property
    def cells(self) -> int:
        return self._sums.cells

    @property
    def stretches(self) -> Stretches:
        return self._sums.stretches

    @property
    def corrected_cells(self) -> float:
        """The cells that are really there, given how many the detector invents and misses on such film."""
        ordinary = self.cells * self.performance.cell_precision / self.performance.cell_sensitivity
        return ordinary * self.stretches.cell_factor.value

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """The detector's suspects, best first. Of two equal scores, the one found first leads."""
        return self._sums.by_score

    @property
    def decided(self) -> tuple[Suspect, ...]:
        return self._sums.decided

    @cached_property
    def confirmed(self) -> tuple[Suspect, ...]:
        return tuple(suspect for suspect in self.decided if suspect.verdict is Verdict.CONFIRMED)

    @cached_property
    def asexual(self) -> tuple[Suspect, ...]:
        """The confirmed parasites that no reader has called a gametocyte."""
        return tuple(suspect for suspect in self.confirmed if suspect.in_density)

    @cached_property
    def field_numbers(self) -> dict[int, int]:
        """The place of the field in which the detector found each suspect, by the suspect's id."""
        numbered = enumerate(self.fields)
        return {suspect.id: number for number, counted in numbered for suspect in counted.suspects if suspect.detected}

    def first(self, fields: int) -> Self:
        """The tally of the first fields alone."""
        return replace(self, fields=tuple(self.fields[:fields]), _remembered={})

    def of_first(self, fields: int, rule: Callable[["Tally", Thresholds], _T], thresholds: Thresholds) -> _T:
        """What a rule makes of the first fields alone. A tally that is `following` this one need not ask it again."""
        first = self.first(fields) if fields < len(self.fields) else self
        known = self._remembered.get((rule, thresholds))
        if not known or known[0] != first:
            known = self._remembered[rule, thresholds] = first, rule(first, thresholds)
        return cast(_T, known[1])

    def sensitivity_at(self, score: float, errors: float = 0.0) -> float:
        """The share of this film's parasites that reach `score`, if its loss is `errors` standard errors worse."""
        return self._checked(lambda ordinary: self.stretches.expected(ordinary, errors), score)

    def assured_sensitivity_at(self, score: float) -> float:
        """The same share, erring low, as a negative must."""
        return self._checked(self.stretches.assured, score)

    def assured_sensitivity_among(self, suspects_per_mm2: float) -> float:
        """The most that a negative may claim for a review this deep, whatever the scores that it reaches down to.

        A fault that no cue shows still lowers the false suspects' scores, and must not pass for a cleaner film.
        """
        if not self.stretches.each:
            return 1.0
        return self.stretches.assured(self.performance.sensitivity_among(suspects_per_mm2))

    @property
    def expected_false(self) -> float:
        """The suspects that this much clean film would give."""
        return self.area_mm2 * self.performance.false_per_mm2_at(self.performance.threshold)

    def best(self, size: int) -> tuple[Suspect, ...]:
        return self.suspects[:size]

    def offered(self, size: int) -> tuple[Suspect, ...]:
        """The best suspects, and after them the best near misses, as far as there is room."""
        near_misses = (suspect for counted in self.fields for suspect in counted.suspects if suspect.near_miss)
        return (*self.best(size), *sorted(near_misses, key=lambda suspect: -suspect.score))[:size]

    def sample(self, size: int) -> tuple[Suspect, ...]:
        """A random sample of the suspects. No decision changes it, and more film replaces only its share."""
        return self._sums.by_lot[:size]

    def _checked(self, on_this_film: Callable[[float], float], score: float) -> float:
        """Every sensitivity that a rule reads is made here."""
        curve, threshold = self.performance.sensitivity_at, self.performance.threshold
        return checked_sensitivity(lambda least: on_this_film(curve(least)), self.own_scores, score, threshold)

    @cached_property
    def _sums(self) -> _Sums:
        fields = tuple(self.fields)
        begun = self._begun
        if not begun.fields or fields[: len(begun.fields)] != begun.fields:
            begun = _Sums(stretches=Stretches(self.performance.losses))
        return begun.plus(fields[len(begun.fields) :])


def unreviewed(suspects: Sequence[Suspect]) -> int:
    return sum(suspect.verdict is None for suspect in suspects)


def unsure(suspects: Sequence[Suspect]) -> int:
    return sum(suspect.verdict is Verdict.UNSURE for suspect in suspects)


def _merged(ordered: tuple[Suspect, ...], more: list[Suspect], key: Callable[[Suspect], Any]) -> tuple[Suspect, ...]:
    if len(more) >= len(ordered):
        return tuple(sorted((*ordered, *more), key=key))
    merged = list(ordered)
    for suspect in more:
        insort(merged, suspect, key=key)
    return tuple(merged)
