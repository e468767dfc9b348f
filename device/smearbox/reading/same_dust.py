"""Find the suspects that are one speck of dust on the camera, seen in field after field.

Known dust is painted out, but a speck is known only after a few fields, and a large one shows round the paint.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import cv2
import numpy as np

from smearbox.reading.outcome import UNTRACKED, Sighting
from smearbox.reading.registration.field_state import Zoom
from smearbox.vision.texture import Floats, Grey, Texture

# In fine pixels: about 1 um, and the side of a square that holds a parasite.
_SAME_PLACE_PX, _COMPARED_PX = 3, 11
# In optical density. The film behind a speck differs less than this from field to field, and a parasite adds more.
_MOST_DIFFERENCE = 0.16
# By then any speck is known.
_FIELDS_WAITED = 12


class _Sight(NamedTuple):
    """A suspect at `x` and `y` of the camera's fine pixels, with the optical density around it."""

    field: int
    x: int
    y: int
    density: Floats

    def is_on(self, dust: Grey) -> bool:
        return bool(dust[self.y // 2 :, self.x // 2 :][:1, :1].any())

    def is_like(self, other: "_Sight") -> bool:
        across, down = other.x - self.x, other.y - self.y
        if self.field == other.field or max(abs(across), abs(down)) > _SAME_PLACE_PX:
            return False
        difference = cv2.blur(self._part(across, down) - other._part(0, 0), (2, 2))
        return bool(np.abs(difference - np.median(difference)).max() < _MOST_DIFFERENCE)

    def _part(self, across: int, down: int) -> Floats:
        return self.density[_SAME_PLACE_PX + down :, _SAME_PLACE_PX + across :][:_COMPARED_PX, :_COMPARED_PX]


class SameDust:
    """Two suspects are one speck if they lie at one place of the camera, on its known dust, and match pixel by pixel.

    A parasite on or beside a speck makes its pixels differ, and so stays a suspect of its own.
    """

    def __init__(self) -> None:
        # The recent suspects that are on no known dust, and the first sight of each speck.
        self._sights: dict[int, _Sight] = {}
        self._specks: dict[int, _Sight] = {}

    def note(self, field: int, texture: Texture, zoom: Zoom, suspects: Iterable[Sighting]) -> None:
        """Take in the suspects that a field is the first to show. Any of that field or a later one were taken back."""
        self._sights = {key: sight for key, sight in self._sights.items() if 0 < field - sight.field <= _FIELDS_WAITED}
        self._specks = {key: speck for key, speck in self._specks.items() if speck.field < field}
        side = _COMPARED_PX + 2 * _SAME_PLACE_PX
        for suspect in suspects:
            x, y = (int(2 * at * scale) for at, scale in zip(suspect.detection.centre, zoom, strict=True))
            light = cv2.getRectSubPix(texture.fine, (side, side), (x, y), patchType=cv2.CV_32F)
            self._sights[suspect.key] = _Sight(field, x, y, cast(Floats, -np.log(light + 1)))

    def forget(self, keys: Iterable[int]) -> None:
        """These objects were seen again at their place on the film, so they are on the film."""
        for key in keys:
            self._sights.pop(key, None)
            self._specks.pop(key, None)

    def shared_keys(self, dust: Grey | None) -> dict[int, int]:
        """For each suspect that has turned out to be a repeat, its speck's key, which no object on the film has."""
        shared: dict[int, int] = {}
        for key in [key for key, sight in self._sights.items() if dust is not None and sight.is_on(dust)]:
            sight = self._sights.pop(key)
            if like := [first for first, speck in self._specks.items() if speck.is_like(sight)]:
                shared[key] = shared[like[0]] = UNTRACKED - 1 - like[0]
            else:
                self._specks[key] = sight
        return shared
