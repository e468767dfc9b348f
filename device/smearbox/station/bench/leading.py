"""Lead the reader's hand back to a suspect, while its slide is still on the stage."""

import sqlite3
from dataclasses import dataclass

from smearbox.reading.wayfinder import NoWay, Place, Wayfinder
from smearbox.records.fields import find_field, trace_of
from smearbox.records.suspects import find_suspect
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.vision.detection import Picture

# Shares of the picture's shorter side, from its middle. A hand that trembles on the line must not beep again.
_ARRIVED, _LEFT = 0.25, 0.4


@dataclass(frozen=True)
class Way:
    """The way to a suspect: how far it lies to the right of the view's middle and below it, or why that is `lost`.

    All three are None until the camera has given a frame.
    """

    suspect: int
    right_um: int | None = None
    down_um: int | None = None
    lost: NoWay | None = None
    arrived: bool = False

    @property
    def offset_um(self) -> complex | None:
        return None if self.right_um is None or self.down_um is None else complex(self.right_um, self.down_um)


def place_of(connection: sqlite3.Connection, suspect_id: int) -> tuple[int, Place]:
    """A suspect's slide, and its place on that slide's map."""
    sight = found(find_suspect(connection, suspect_id))
    field = found(find_field(connection, sight.field_id))
    if (trace := trace_of(connection, field.id)) is None:
        raise RefusedError(Refusal.COVERAGE_LOST)
    x, y, width, height = sight.box
    return field.slide_id, Place.in_field(trace, (x + width / 2) / field.width, (y + height / 2) / field.height)


class Lead:
    """One search for one suspect. `way` is what the latest frame showed."""

    def __init__(self, suspect_id: int, place: Place, wayfinder: Wayfinder, um_per_px: float) -> None:
        self.way = Way(suspect_id)
        self._place, self._wayfinder, self._um_per_px = place, wayfinder, um_per_px
        self._has_arrived = False

    def follow(self, frame: Picture) -> bool:
        """Take in the camera's next frame, and say whether the suspect has just come to its middle."""
        offset = self._wayfinder.way_to(self._place, frame)
        if isinstance(offset, NoWay):
            self.way = Way(self.way.suspect, lost=offset)
            return False
        had_arrived, side_um = self._has_arrived, min(frame.shape[:2]) * self._um_per_px
        self._has_arrived = abs(offset) <= (_LEFT if had_arrived else _ARRIVED) * side_um
        self.way = Way(self.way.suspect, round(offset.real), round(offset.imag), arrived=self._has_arrived)
        return self._has_arrived and not had_arrived
