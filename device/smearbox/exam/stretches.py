"""A film as a row of stretches, each of a few fields and judged by its own cues, since one end may be poorer."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import NamedTuple

from smearbox.exam.cues import Cue, Cues, mean_cues
from smearbox.exam.film_signs import signs_shown
from smearbox.exam.intervals import Estimate, Z
from smearbox.exam.losses import Loss, LossModel
from smearbox.exam.terms import STANDARD_FIELD_MM2

FIELDS_IN_A_STRETCH = 8
# A sweep takes many small steps, and this many of them tell as much as all.
_MOST_FIELDS_JUDGED, _FEWEST_IN_A_HALF = 32, 3
_MOST_UNCHECKED_SHARE = 0.5


class MeasuredField(NamedTuple):
    area_mm2: float
    cells: int
    cues: Cues

    def __hash__(self) -> int:
        return hash((self.area_mm2, self.cells, *self.cues.values()))


class _Length(NamedTuple):
    """Enough film: this many fields `with_cells` on at least `least_mm2`, or else `most_mm2`."""

    with_cells: int
    least_mm2: float
    most_mm2: float

    def reached_after(self, fields: Iterable[MeasuredField]) -> int | None:
        with_cells, area_mm2 = 0, 0.0
        for number, field in enumerate(fields, start=1):
            with_cells, area_mm2 = with_cells + (Cue.STAIN in field.cues), area_mm2 + field.area_mm2
            if area_mm2 >= (self.least_mm2 if with_cells >= self.with_cells else self.most_mm2):
                return number
        return None


_STRETCH = _Length(FIELDS_IN_A_STRETCH, 2 * STANDARD_FIELD_MM2, 10 * STANDARD_FIELD_MM2)
_FIRST_WORD = _Length(3, 0, 4 * STANDARD_FIELD_MM2)


@dataclasses.dataclass(frozen=True)
class Stretch:
    area_mm2: float
    cells: float
    cues: Cues
    loss: Loss

    @cached_property
    def signs(self) -> tuple[int, ...]:
        return signs_shown(self.cues)


# The area and the cells that have each loss.
_ByLoss = Mapping[Loss, tuple[float, float]]


@dataclasses.dataclass(frozen=True)
class Stretches:
    """The measured fields of one film. With none, every sensitivity is that of ordinary film."""

    model: LossModel | None = None
    _whole: tuple[Stretch, ...] = ()
    _last_whole: tuple[MeasuredField, ...] = ()
    _rest: tuple[MeasuredField, ...] = ()
    _of_whole: _ByLoss = dataclasses.field(default_factory=dict)

    def plus(self, fields: Iterable[MeasuredField]) -> "Stretches":
        if self.model is None:
            return self
        whole, last_whole = list(self._whole), self._last_whole
        rest = (*self._rest, *(field for field in fields if field.cues))
        while length := _STRETCH.reached_after(rest):
            last_whole, rest = rest[:length], rest[length:]
            whole += _whole_in_halves(last_whole, self.model)
        return Stretches(self.model, tuple(whole), last_whole, rest, _added(self._of_whole, whole[len(self._whole) :]))

    @cached_property
    def each(self) -> tuple[Stretch, ...]:
        """All of them. The unfinished one is judged together with the fields just before it."""
        if not self._rest or self.model is None:
            return self._whole
        backwards = (*self._last_whole, *self._rest)[::-1]
        latest = backwards[: _STRETCH.reached_after(backwards)]
        return (*self._whole, *_in_halves(self._rest, latest, self.model))

    @property
    def telling(self) -> tuple[Stretch, ...]:
        """All of them, once they are enough to speak of the film's quality."""
        return self.each if self._whole or _FIRST_WORD.reached_after(self._rest) else ()

    @cached_property
    def mostly_unchecked(self) -> bool:
        return sum(area for loss, area, _ in self._shares if not loss.checked) > _MOST_UNCHECKED_SHARE

    def expected(self, sensitivity: float, errors: float = 0.0) -> float:
        """What this film leaves of a sensitivity on ordinary film, if the losses are `errors` standard errors worse."""
        if not self._shares:
            return sensitivity
        return sum(area * loss.left_of(sensitivity, errors) for loss, area, _ in self._shares)

    def assured(self, sensitivity: float) -> float:
        """The same, erring low on strange film, and with nothing found on unchecked film. No gain is claimed.

        The blood may lie evenly or where the cells were counted, and the worse is taken.
        """
        if not self._shares:
            return sensitivity
        by_area = by_cells = 0.0
        for loss, area, cells in self._shares:
            if loss.checked:
                left = loss.left_of(sensitivity, loss.caution)
                by_area, by_cells = by_area + area * left, by_cells + cells * left
        return min(sensitivity, by_area, by_cells)

    @cached_property
    def cell_factor(self) -> Estimate:
        """How many times as many cells the detector would have counted on ordinary film."""
        value, low, high = (
            sum(cells * math.exp(loss.cells.doubted(errors)) for loss, _, cells in self._shares) or 1.0
            for errors in (0, -Z, Z)
        )
        return Estimate(value, low, high)

    @cached_property
    def _shares(self) -> list[tuple[Loss, float, float]]:
        """Each loss, with its share of the area and of the cells."""
        amounts = _added(self._of_whole, self.each[len(self._whole) :])
        all_mm2, all_cells = (sum(map(itemgetter(which), amounts.values())) for which in (0, 1))
        return [(loss, area_mm2 / all_mm2, cells / max(all_cells, 1)) for loss, (area_mm2, cells) in amounts.items()]


def _added(amounts: _ByLoss, stretches: Iterable[Stretch]) -> _ByLoss:
    added = dict(amounts)
    for each in stretches:
        area_mm2, cells = added.get(each.loss, (0, 0))
        added[each.loss] = area_mm2 + each.area_mm2, cells + each.cells
    return added


@lru_cache(maxsize=256)
def _whole_in_halves(fields: tuple[MeasuredField, ...], model: LossModel) -> tuple[Stretch, ...]:
    """Each page and each decision adds a slide up afresh, and judging its stretches would be most of that work."""
    return tuple(_in_halves(fields, fields, model))


def _in_halves(fields: Sequence[MeasuredField], judged_by: Sequence[MeasuredField], model: LossModel) -> list[Stretch]:
    """A stretch as its better and its poorer fields, since a few sharp ones would hide the others in a mean.

    Too few fields are in a half to name a fault, or to call film unchecked, so both keep the whole stretch's cues.
    """
    step = -(-len(judged_by) // _MOST_FIELDS_JUDGED)
    judged_by = sorted(judged_by, key=lambda field: Cue.STAIN not in field.cues)[::step]
    cues = mean_cues([field.cues for field in judged_by])
    area_mm2, cells = _area_mm2(fields), sum(field.cells for field in fields)
    if not (loss := model.loss_on(cues)).checked or len(judged_by) < 2 * _FEWEST_IN_A_HALF:
        return [Stretch(area_mm2, cells, cues, loss)]
    ranked = sorted(judged_by, key=lambda field: model.strong.guess({**cues, **field.cues}).value)
    return [
        Stretch(
            area_mm2 * _area_mm2(half) / _area_mm2(ranked),
            cells * sum(field.cells for field in half) / max(sum(field.cells for field in ranked), 1),
            cues,
            model.forecast({**cues, **mean_cues([field.cues for field in half])}, checked=True)._replace(
                caution=loss.caution
            ),
        )
        for half in (ranked[: len(ranked) // 2], ranked[len(ranked) // 2 :])
    ]


def _area_mm2(fields: Sequence[MeasuredField]) -> float:
    return sum(field.area_mm2 for field in fields)
