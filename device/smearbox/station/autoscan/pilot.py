"""Bring a place of the film under the objective, in focus, and check by the picture that it came."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

from smearbox.exam.terms import Film
from smearbox.station.autoscan.autofocus import SPACING_UM, Stack, all_alike, find_focus
from smearbox.station.autoscan.focus_map import FocusMap
from smearbox.station.autoscan.gearing import DEPTH_OF_FIELD_UM, Gearing, defocus_um
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.probing import PLAIN_BLUR_UM, film_in_view, take_up_slack
from smearbox.station.autoscan.rig import FOCUS, Rig, X, Y
from smearbox.station.autoscan.shot import Shot
from smearbox.station.autoscan.stage import Stage
from smearbox.station.autoscan.survey import Survey, shift_between

# Further from its place, a field would overlap the last by too little, and is gone to again.
_NEAR_ENOUGH_UM = 4.0
# Further than lost steps explain.
_ASTRAY_UM = 35.0
_TRIES, _RECENT_FIELDS = 3, 6
_IN_FOCUS_UM = DEPTH_OF_FIELD_UM / 4
# Taking up the slack: a stride, and how far past the known backlash the picture must have answered.
_STRIDE_UM, _ANSWERED_UM = 4.0, 25.0
_FOCUS_STRIDE_UM, _FOCUS_ANSWERED_UM = 0.7, 10.0


@dataclass(frozen=True)
class Chart:
    """What is known of one mounting of a slide. It outlasts a stop, a released motor and a pulled cable."""

    film: Film
    survey: Survey
    heights: FocusMap


@dataclass(frozen=True)
class Field:
    """Film at a known place. `shots` has the one in the best focus first, and then a thick film's other planes."""

    place: complex
    shots: tuple[Shot, ...]

    def place_of(self, x_px: float, y_px: float) -> complex:
        """Where a point of its pictures lies on the film."""
        return self.place + complex(x_px, y_px) * self.shots[0].um_per_px - self.shots[0].size_um / 2


class Pilot:
    """It takes hold of a slide that a person may have touched, and serves until the motors are next released.

    The slide is the one that the chart knows, or else the one that was `first_seen`, when the reader asked for a scan.
    """

    def __init__(self, rig: Rig, gearing: Gearing, chart: Chart, first_seen: Shot | None = None) -> None:
        self._rig, self._chart = rig, chart
        sharp = film_in_view(rig)
        own_film = sharp if chart.survey or not first_seen else first_seen
        place = chart.survey.recognise(sharp) if chart.survey else 0j
        if place is None:
            raise Halted(Halt.UNKNOWN_PLACE)
        shot = sharp
        for axis, step_um in (X, abs(gearing.x_um)), (Y, abs(gearing.y_um)):
            strides = _strides(gearing.backlash_steps[axis], step_um, _STRIDE_UM, _ANSWERED_UM)
            _, shift, shot = take_up_slack(rig, axis, shot, strides)
            place += shift
        sharp = shot
        strides = _strides(gearing.backlash_steps[FOCUS], gearing.focus_um, _FOCUS_STRIDE_UM, _FOCUS_ANSWERED_UM)
        _, shot = rig.creep(FOCUS, strides, lambda shot: sharp.blur_um_of(shot) >= PLAIN_BLUR_UM)

        height_um = chart.heights.height_um(place)
        self._stage = Stage(rig, gearing, place, height_um + defocus_um(sharp.blur_um_of(shot), chart.film))
        # What lost steps and an inexact gearing have added up to: the film's place less the stage's, and so its height.
        self._drift, self._focus_drift_um = 0j, 0.0
        self._refocus(place)
        # The second stack has the peak in its middle, where it is measured best.
        stack = self._refocus(place)
        self._last = place, stack.nearest(stack.best_um)
        self._recent = deque([(self._last[1].film_contrast, place)], _RECENT_FIELDS)
        if shift_between(own_film, self._last[1]) is None:
            raise Halted(Halt.NOT_FOLLOWING)
        chart.survey.add(*self._last)

    @property
    def film_um(self) -> complex:
        return self._last[1].film_um

    def field_at(self, target: complex) -> Field | None:
        """None if there is no film, no focus, or nothing by which to be sure of the place."""
        arrival = self._arrive(target)
        return self._field(*arrival) if arrival else None

    def show(self, target: complex, rise_um: float = 0.0) -> None:
        """Leave a place of the scanned film in the middle of the picture, at this height above its best focus."""
        for _ in range(_TRIES):
            if not (arrival := self._arrive(target)):
                raise Halted(Halt.NOT_FOLLOWING)
            height_um = arrival[1].best_um + rise_um
            # From below, as every height was measured. These last moves may lose steps like any other.
            self._go(target, height_um - SPACING_UM[self._chart.film])
            if arrival[1].bears_out(self._look(target, height_um), _IN_FOCUS_UM):
                return

    def return_to_film(self) -> None:
        """Show the plainest of the last few fields, which proves that the picture still follows the motors."""
        self.show(max(self._recent, key=lambda field: field[0])[1])

    def _arrive(self, target: complex) -> tuple[complex, Stack] | None:
        self._bridge(target)
        for _ in range(_TRIES):
            stack = self._stack_at(target)
            place = self._locate(stack.nearest(stack.best_um)) if stack else None
            if not stack or place is None:
                return None
            if abs(place - target) <= _NEAR_ENOUGH_UM:
                return place, stack
        raise Halted(Halt.NOT_FOLLOWING)

    def _refocus(self, place: complex) -> Stack:
        """Find the focus, and take it for the chart's height there."""
        height_um = self._chart.heights.height_um(place)
        if not (stack := self._stack_at(place)):
            self._go(place, height_um)
            raise Halted(Halt.NO_FOCUS)
        self._focus_drift_um += height_um - stack.best_um
        return stack

    def _stack_at(self, place: complex) -> Stack | None:
        shots = []

        def look(focus_um: float) -> Shot:
            shots.append(self._look(place, focus_um))
            return shots[-1]

        stack = find_focus(look, self._chart.heights.height_um(place), self._chart.film)
        if all_alike(shots):
            raise Halted(Halt.NOT_FOLLOWING)
        return stack

    def _field(self, place: complex, stack: Stack) -> Field | None:
        """One stack's peak is uncertain in a thick film, so the neighbours have their say."""
        chart = self._chart
        chart.heights.add(place, stack.best_um)
        height_um = chart.heights.height_um(place)
        best = stack.nearest(height_um)
        if abs(best.focus_um - height_um) > _IN_FOCUS_UM:
            best = self._look(self._stage.place + self._drift, height_um)
        if not self._shows_the_film_last_seen(best):
            return None
        chart.survey.add(place, best)
        self._recent.append((best.film_contrast, place))
        if chart.film is Film.THIN:
            return Field(place, (best,))
        spacing_um = SPACING_UM[Film.THICK]
        others = [shot for shot in stack.shots if spacing_um / 2 < abs(shot.focus_um - height_um) < 1.5 * spacing_um]
        return Field(place, (best, *filter(self._shows_the_film_last_seen, others)))

    def _shows_the_film_last_seen(self, shot: Shot) -> bool:
        """No picture is counted or remembered on trust, since it might be of another patient's slide."""
        return shot is self._last[1] or shift_between(self._last[1], shot) is not None

    def _bridge(self, target: complex) -> None:
        """Take a picture half way to a field that overlaps no known film, so that every move is seen to be made."""
        if not self._chart.survey.overlaps(target):
            half_way = (target + self._chart.survey.nearest(target)) / 2
            shot = self._look(half_way, self._chart.heights.height_um(half_way))
            if shot.shows_film and (place := self._locate(shot)) is not None:
                self._chart.survey.add(place, shot)

    def _locate(self, shot: Shot) -> complex | None:
        expected = self._stage.place + self._drift
        place = self._chart.survey.locate(shot, expected)
        if place is None and (shift := shift_between(self._last[1], shot)) is not None:
            place = self._last[0] + shift
        if place is not None:
            if abs(place - expected) > _ASTRAY_UM:
                raise Halted(Halt.NOT_FOLLOWING)
            self._drift, self._last = place - self._stage.place, (place, shot)
        return place

    def _go(self, place: complex, focus_um: float) -> None:
        self._stage.go(place - self._drift, focus_um - self._focus_drift_um)

    def _look(self, place: complex, focus_um: float) -> Shot:
        self._go(place, focus_um)
        return self._rig.shot(self._stage.focus_um + self._focus_drift_um)


def _strides(backlash_steps: int, step_um: float, stride_um: float, answered_um: float) -> Iterator[int]:
    stride = max(round(stride_um / step_um), 1)
    return repeat(stride, math.ceil((backlash_steps + answered_um / step_um) / stride))
