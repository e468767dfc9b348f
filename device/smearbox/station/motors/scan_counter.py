"""A scan's fields go the way of every other picture of the camera, while the stage moves on."""

from collections.abc import Callable
from concurrent.futures import Future

from smearbox.exam.density import cells_to_count, may_be_crowded
from smearbox.exam.thresholds import Thresholds
from smearbox.reading.ledger import cells_in
from smearbox.reading.outcome import Reading
from smearbox.records.scan_places import ScanPlace
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.pilot import Field
from smearbox.station.bench.bench import Bench
from smearbox.station.case import AssessedSlide
from smearbox.station.motors.drive import Errand
from smearbox.vision.detection import Picture
from smearbox.vision.frame_gates import Reason

# More than a poor patch of film has in a row. The wrong film, or a wrong light, would go on for ever.
_MOST_SET_ASIDE = 20

InTurn = Callable[[Callable[[], int]], Future[int]]


def needs_film(assessed: AssessedSlide, thresholds: Thresholds) -> bool:
    """A slide that looks positive is scanned on until its density can be had, since its reader may be away."""
    found, tally = assessed.assessment, assessed.tally
    if found.advice.early:
        return not may_be_crowded(tally, thresholds) and tally.cells < cells_to_count(tally, thresholds)
    return not found.enough


class ScanCounter:
    """`in_turn` queues work for the station's worker, and `on_field` is told there of each field's best plane.

    `wants_more` is whether the scan is to go on.
    """

    def __init__(
        self,
        errand: Errand,
        mounting: int,
        bench: Bench,
        *,
        in_turn: InTurn,
        on_field: Callable[[Picture, Reading], None],
        wants_more: Callable[[], bool],
    ) -> None:
        self._errand, self._mounting, self._bench = errand, mounting, bench
        self._in_turn, self._on_field, self._wants_more = in_turn, on_field, wants_more
        self._set_aside = 0

    def enough(self) -> bool:
        return not self._wants_more()

    def count(self, field: Field) -> Future[int]:
        return self._in_turn(lambda: self._count(field))

    def _count(self, field: Field) -> int:
        # Whatever put the slide in doubt since these pictures were taken has stopped the errand.
        if self._errand.stop.is_set():
            raise Halted(Halt.STOPPED)
        best, slide_id, readings = field.shots[0], self._errand.slide_id, []
        has_suspect = False
        for shot in field.shots:
            place = ScanPlace(self._mounting, field.place, best.focus_um, shot.focus_um - best.focus_um)
            # The review shows a suspect in every plane.
            reading, suspects = self._bench.count_scanned(slide_id, shot.picture, place, keep=has_suspect)
            readings.append(reading)
            has_suspect |= suspects > 0
        self._on_field(best.picture, readings[0])
        reasons = [reading.reason for reading in readings]
        self._set_aside = 0 if {None, Reason.REPEAT} & set(reasons) else self._set_aside + 1
        if self._set_aside >= _MOST_SET_ASIDE:
            self._bench.note_set_aside(reasons[0])
            raise Halted(Halt.NOT_COUNTING)
        film = self._bench.holding(slide_id).assessed.slide.film
        return sum(cells_in(reading, film) for reading in readings)
