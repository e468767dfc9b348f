"""The way from the film in view to a place that was counted earlier. It counts nothing and covers nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from smearbox.reading.registration.coverage import Coverage
from smearbox.reading.registration.field_state import FieldState
from smearbox.reading.registration.tracking import Position, Tracker
from smearbox.vision.detection import Picture
from smearbox.vision.dust import DustWatch
from smearbox.vision.frame_gates import lighting_fault
from smearbox.vision.normalise import View
from smearbox.vision.texture import COARSE_UM_PER_PX, fine_detail_of, texture_of


@dataclass(frozen=True)
class Place:
    """A point of the slide's map: a counted field's number, and x + iy in its coarse pixels."""

    field: int
    point: complex

    @classmethod
    def in_field(cls, trace: bytes, across: float, down: float) -> Self:
        """The point at these shares of a stored field's width and height."""
        state = FieldState.from_bytes(trace)
        return cls(state.number, complex(across * state.shape[1], down * state.shape[0]))


class NoWay(StrEnum):
    """The view shows no film that the box knows, or the track was broken between that film and the place."""

    UNKNOWN_FILM = "unknown-film"
    BROKEN_TRACK = "broken-track"


class Wayfinder:
    """Follows the stage on a track of its own, so that a long way over uncounted film cannot misplace a later field."""

    def __init__(
        self,
        coverage: Coverage,
        look: Callable[[Picture], View],
        dust: DustWatch,
        start: Position | None,
        *,
        hand_held: bool,
    ) -> None:
        self._coverage, self._look, self._dust, self._hand_held = coverage, look, dust, hand_held
        self._tracker = Tracker(coverage)
        self._tracker.last = start

    def way_to(self, place: Place, picture: Picture) -> complex | NoWay:
        """Where a place lies from the middle of the camera's picture, in micrometres: to the right + i downwards."""
        view = self._look(picture)
        if lighting_fault(view):
            return NoWay.UNKNOWN_FILM
        texture, before = texture_of(view), self._tracker.last
        relief = fine_detail_of(texture, self._dust.mask(texture))
        links = self._tracker.locate(relief, texture.outline, thorough=False, hand_held=self._hand_held).links
        if not links:
            # After a frame that haste or the focus has blurred, the next may overlap the last good one.
            if not relief.distinct:
                self._tracker.last = before
            return NoWay.UNKNOWN_FILM
        patches = self._coverage.patches
        patch, pose = patches.fields[place.field].patch, patches.fields[place.field].pose
        joined = [link for link in links if patches.fields[link[0]].patch == patch]
        if not joined:
            return NoWay.BROKEN_TRACK
        # Errors add up along a track, so the field nearest in the reading knows the way best.
        here = patches.place_of(min(joined, key=lambda link: abs(link[0] - place.field)))[1]
        middle = complex(*texture.coarse.shape[::-1]) / 2
        return (here.inverse.at(pose.at(place.point)) - middle) * COARSE_UM_PER_PX
