"""Turn a slide's readings into its tally. `smearbox scan` and the daemon both count with this."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from heapq import nlargest

from smearbox.exam.cues import Cues
from smearbox.exam.performance import Performance
from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.exam.terms import REFERENCE_CELL, Film
from smearbox.exam.thresholds import DEFAULTS
from smearbox.reading.outcome import Reading, Sighting

# A thin film's threshold is high, for counting. Under a stain that the model does not know, hardly a parasite may reach
# it, and without near misses the reader would have nothing to review and the box nothing to learn from.
_LEAST_NEAR_MISS = 0.1

# Stores a field with these suspects, and gives the field's id and theirs.
Store = Callable[[Sequence[Sighting]], tuple[int, Sequence[int]]]


class Ledger:
    """An object that was seen several times is one suspect: the sight that a reader said most of, or else the clearest.

    The model's guess at a parasite's stage is never taken in, so it cannot change a density or reach a report.
    """

    def __init__(
        self,
        film: Film,
        performance: Performance,
        own_scores: Sequence[float] = (),
        review_size: int = DEFAULTS.review_size,
    ) -> None:
        self._review_size = review_size
        self._film, self._performance, self._own_scores = film, performance, own_scores
        self._fields: dict[int, FieldCount] = {}
        self._sights: dict[int, tuple[int, Suspect]] = {}
        self._latest: Tally | None = None

    @property
    def fields(self) -> int:
        return len(self._fields)

    @property
    def last_field(self) -> int | None:
        return next(reversed(self._fields), None)

    def tally(self, patient_cells_per_ul: float | None = None) -> Tally:
        tally = Tally(
            self._film, self._performance, tuple(self._fields.values()), patient_cells_per_ul, self._own_scores
        )
        self._latest = tally.following(self._latest)
        return self._latest

    def score_of(self, object_key: int) -> float | None:
        """An object's final score, if it is a suspect."""
        sight = self._sights.get(object_key)
        return sight[1].score if sight and sight[1].detected else None

    def add_reading(self, reading: Reading, store: Store | None = None) -> list[Sighting]:
        """Add a used reading, unless `store` fails. Returns the suspects and near misses that it brings."""
        kept = self._settle(reading.proposals)
        field_id, ids = store(kept) if store else (self.fields, [seen.key for seen in kept])
        self.add_field(field_id, reading.new_area_mm2, cells_in(reading, self._film), reading.wrong_scale, reading.cues)
        for seen, suspect_id in zip(kept, ids, strict=True):
            found = seen.detection
            suspect = Suspect(suspect_id, found.score, near_miss=self.misses(seen), other_species=found.other_species)
            self.add_sight(field_id, seen.key, suspect)
        for key, shared in reading.same_dust.items():
            if sight := self._sights.pop(key, None):
                self._withdraw(*sight)
                self.add_sight(sight[0], shared, sight[1])
        return kept

    def misses(self, seen: Sighting) -> bool:
        """Whether a sighting scored under the threshold, and so is at most a near miss."""
        return seen.detection.score < self._performance.threshold

    def add_field(
        self, field_id: int, area_mm2: float, cells: int, wrong_scale: float | None = None, cues: Cues | None = None
    ) -> None:
        self._fields[field_id] = FieldCount(area_mm2, cells, wrong_scale=wrong_scale, cues=cues or {})

    def add_sight(self, field_id: int, object_key: int | None, suspect: Suspect) -> None:
        """Add one sight of an object to its field. A parasite that the reader marked has no `object_key`."""
        if object_key is not None:
            if former := self._sights.get(object_key):
                if _standing(former[1]) >= _standing(suspect):
                    return
                self._withdraw(*former)
            self._sights[object_key] = field_id, suspect
        field = self._fields[field_id]
        self._fields[field_id] = replace(field, suspects=(*field.suspects, suspect))

    def _settle(self, proposals: Sequence[Sighting]) -> list[Sighting]:
        """The proposals that become suspects, and on a thin film the near misses for which the review has room."""
        least = self._performance.threshold
        if self._film is Film.THIN and any(_LEAST_NEAR_MISS <= seen.detection.score < least for seen in proposals):
            scores = {key: suspect.score for key, (_, suspect) in self._sights.items()}
            scores |= {seen.key: max(seen.detection.score, scores.get(seen.key, 0)) for seen in proposals}
            least = min(least, max(_LEAST_NEAR_MISS, nlargest(self._review_size, scores.values())[-1]))
        return [seen for seen in proposals if seen.detection.score >= least]

    def _withdraw(self, field_id: int, suspect: Suspect) -> None:
        field = self._fields[field_id]
        self._fields[field_id] = replace(field, suspects=tuple(each for each in field.suspects if each is not suspect))


def cells_in(reading: Reading, film: Film) -> int:
    """The cells that a reading adds, of the kind that the film's parasites are counted against."""
    return sum(seen.counted and seen.detection.label is REFERENCE_CELL[film] for seen in reading.sightings)


def _standing(suspect: Suspect) -> tuple[bool, bool, float]:
    # A rejection does not carry over: it may only have been the blur that made a parasite look like deposit.
    confirmed = suspect.verdict is Verdict.CONFIRMED
    return confirmed, confirmed and suspect.stage is not None, suspect.score
