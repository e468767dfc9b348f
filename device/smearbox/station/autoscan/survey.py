"""The film that a scan has seen, by which it knows where it is."""

from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.reading.registration.motion import Match, find_motion, match_near
from smearbox.station.autoscan.shot import Shot
from smearbox.vision.texture import FineDetail, Outline

_LEAST_OVERLAP = 0.12
_MOST_TRIED = 3


@dataclass(frozen=True)
class Sight:
    """A picture of the film, by which it is known again."""

    place: complex
    jpeg: bytes
    outline: Outline

    @property
    def relief(self) -> FineDetail:
        return FineDetail.from_jpeg(self.jpeg, self.outline)


class Survey:
    """A place is that of a picture's middle."""

    def __init__(self, sights: Iterable[Sight] = ()) -> None:
        self._sights = list(sights)
        self._last_seen = self._sights[-1].place if self._sights else 0j
        self._film_um = 0j

    def __bool__(self) -> bool:
        return bool(self._sights)

    def add(self, place: complex, shot: Shot) -> None:
        self._sights.append(Sight(place, shot.relief.to_jpeg(), shot.texture.outline))
        self._film_um, self._last_seen = shot.film_um, place

    def nearest(self, place: complex) -> complex:
        return min((sight.place for sight in self._sights), key=lambda known: abs(known - place))

    def overlaps(self, place: complex) -> bool:
        return bool(self._overlapping(place))

    def locate(self, shot: Shot, expected: complex) -> complex | None:
        """Where a shot lies, if it shows film that was seen around where it is expected."""
        for sight in self._overlapping(expected)[:_MOST_TRIED]:
            guess, (across, down), relief = expected - sight.place, _um_per_px(shot), sight.relief
            match = match_near(relief, shot.relief, (guess.real / across, guess.imag / down))
            if match := match or find_motion(relief, shot.relief):
                self._last_seen = sight.place + _shift_um(match, shot)
                return self._last_seen
        return None

    def recognise(self, shot: Shot, most_tried: int | None = None) -> complex | None:
        """Where a shot lies, if it shows any film that was seen. The search spreads from where the stage last was."""
        for sight in sorted(self._sights, key=lambda sight: abs(sight.place - self._last_seen))[:most_tried]:
            if match := find_motion(sight.relief, shot.relief):
                return sight.place + _shift_um(match, shot)
        return None

    def _overlapping(self, place: complex) -> list[Sight]:
        def share(sight: Sight) -> float:
            apart, size = sight.place - place, self._film_um
            return max(1 - abs(apart.real) / size.real, 0) * max(1 - abs(apart.imag) / size.imag, 0)

        return sorted((sight for sight in self._sights if share(sight) >= _LEAST_OVERLAP), key=share, reverse=True)


def shift_between(earlier: Shot, later: Shot) -> complex | None:
    """How far the view has moved, if the two show the same film."""
    match = find_motion(earlier.relief, later.relief)
    return _shift_um(match, later) if match else None


def _shift_um(match: Match, shot: Shot) -> complex:
    across, down = _um_per_px(shot)
    return complex(match.shift[0] * across, match.shift[1] * down)


def _um_per_px(shot: Shot) -> tuple[float, float]:
    rows, columns = shot.relief.detail.shape
    return shot.size_um.real / columns, shot.size_um.imag / rows
