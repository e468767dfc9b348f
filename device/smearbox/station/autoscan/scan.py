"""A scan of one slide: field after field, until its plan is met."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from enum import StrEnum
from typing import Protocol

from smearbox.exam.terms import Film
from smearbox.station.autoscan.focus_map import FocusMap
from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.pilot import Chart, Field, Pilot
from smearbox.station.autoscan.planner import Cell, Planner, worth_of
from smearbox.station.autoscan.probing import film_in_view
from smearbox.station.autoscan.rig import Rig
from smearbox.station.autoscan.shot import Shot
from smearbox.station.autoscan.stage import Stage
from smearbox.station.autoscan.survey import Sight, Survey

# After this many fields in a row that gave nothing, it goes back to known film to see that all is well.
_FIELDS_IN_DOUBT = 3
# A power cut may find the stage a field or two past the last one that was stored. These shares of a picture reach it.
_LOOKS_AROUND = (0, -0.8), (-0.8, 0), (0, 0.8), (0.8, 0)
_FIELDS_AROUND = 24


class Counter(Protocol):
    def count(self, field: Field) -> Future[int]:
        """Count a field's shots in their order, while the stage moves on. It gives the cells that they added."""

    def enough(self) -> bool:
        """Whether the slide's plan is met."""


class Ending(StrEnum):
    ENOUGH = "enough"
    NO_MORE_FILM = "no-more-film"


class Scan:
    """One mounting of one slide, for one thread at a time.

    Nothing moves between calls. After any error the same or a new rig may go on, while the view shows scanned film.
    It goes on from the `counted` fields of an earlier one, each with the height of its best focus.
    """

    def __init__(self, film: Film, gearing: Gearing, counted: Sequence[tuple[Sight, float]] = ()) -> None:
        self._gearing, self._chart = gearing, Chart(film, Survey(sight for sight, _ in counted), FocusMap())
        self._planner: Planner | None = None
        self._counted_before = [sight.place for sight, _ in counted]
        for sight, height_um in counted:
            self._chart.heights.add(sight.place, height_um)

    @property
    def knows_film(self) -> bool:
        return bool(self._chart.survey)

    def finds_its_film(self, rig: Rig) -> bool:
        """Look for scanned film in view, and then just around it. If there is none, the view is left as it was."""
        with rig.working():
            survey, shot = self._chart.survey, film_in_view(rig)
            if not survey or survey.recognise(shot) is not None:
                return True
            stage, size = Stage(rig, self._gearing, forwards=rig.forwards), shot.film_um
            for across, down in _LOOKS_AROUND:
                stage.go(complex(across * size.real, down * size.imag), 0)
                if survey.recognise(rig.shot(), _FIELDS_AROUND) is not None:
                    return True
            stage.go(0, 0)
            return False

    def run(self, rig: Rig, counter: Counter, first_seen: Shot | None = None) -> Ending:
        """It ends on film, in focus. Raises Halted, MotorError, or whatever the camera and the counter raise.

        Give `first_seen` if other work, such as a set-up, has come between the reader's word and this.
        """
        with self._holding(rig, first_seen) as pilot:
            planner = self._planner = self._planner or self._plan(pilot.film_um)
            # The last field, or a decision in the review, may call for more film after all.
            while True:
                self._read_on(pilot, planner, counter)
                if counter.enough():
                    return Ending.ENOUGH
                if planner.next_cell() is None:
                    return Ending.NO_MORE_FILM

    def go_to(self, rig: Rig, place: complex, rise_um: float = 0.0) -> None:
        """Bring a place of the scanned film to the middle of the view, at this height above its best focus."""
        with self._holding(rig) as pilot:
            pilot.show(place, rise_um)

    def _read_on(self, pilot: Pilot, planner: Planner, counter: Counter) -> None:
        counting: tuple[Cell, float, Future[int]] | None = None
        in_doubt = 0
        while not counter.enough() and (cell := planner.next_cell()) is not None:
            field = self._field_within_bounds(pilot, planner.place_of(cell))
            if counting:
                planner.rate(counting[0], worth_of(self._chart.film, counting[2].result(), counting[1]))
            counting = (cell, field.shots[0].piled_share, counter.count(field)) if field else None
            planner.visit(cell, film=field is not None)
            in_doubt = 0 if field else in_doubt + 1
            if in_doubt == _FIELDS_IN_DOUBT:
                pilot.return_to_film()
                in_doubt = 0
        if counting:
            counting[2].result()
        pilot.return_to_film()

    def _plan(self, film_um: complex) -> Planner:
        planner = Planner(film_um)
        for place in self._counted_before:
            planner.visit(planner.cell_at(place), film=True)
        return planner

    @contextmanager
    def _holding(self, rig: Rig, first_seen: Shot | None = None) -> Iterator[Pilot]:
        with rig.working():
            yield Pilot(rig, self._gearing, self._chart, first_seen)

    @staticmethod
    def _field_within_bounds(pilot: Pilot, place: complex) -> Field | None:
        """Film beyond the bounds is as good as none."""
        try:
            return pilot.field_at(place)
        except Halted as halted:
            if halted.halt is not Halt.OUT_OF_BOUNDS:
                raise
            return None
