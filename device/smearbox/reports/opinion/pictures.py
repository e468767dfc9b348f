"""The pictures of the expert's file. Each is drawn anew from the pixels, so nothing else of its source goes along."""

from base64 import b64encode
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from smearbox.records.pictures import encode
from smearbox.vision.detection import Box, Picture
from smearbox.vision.normalise import resample

# Three red cells across, at the finest scale that the box stores.
CLOSE_UP_UM = 24
_CLOSE_UP_PX = 240
_CLOSE_UP_QUALITY = 88
_OUTSIDE = (40, 40, 40)
_LARGEST_FIELD_PX = 1600
_FIELD_QUALITY = 70
_FIELDS_BYTES = 600_000
_FIELD_BYTES = 200_000


@dataclass(frozen=True)
class WholeField:
    """`places` has each suspect's centre by its number, in shares of the picture's width and height."""

    jpeg: bytes
    width_um: float
    places: dict[int, tuple[float, float]]

    @property
    def bar_um(self) -> int:
        """A round length of up to a quarter of the picture's width."""
        return max((um for um in (2, 5, 10, 20, 50, 100, 200, 500) if 4 * um <= self.width_um), default=1)


@dataclass(frozen=True)
class CloseUp:
    """A suspect in each focal plane, in the order of their taking. `own` is the index of the one it was found in."""

    number: int
    planes: list[bytes]
    own: int


def close_up(picture: Picture, box: Box, um_per_px: float) -> bytes:
    """A JPEG of exactly CLOSE_UP_UM a side, with the box in its middle."""
    zoom = _CLOSE_UP_PX * um_per_px / CLOSE_UP_UM
    x, y, width, height = box
    # OpenCV's coordinates are those of pixels' centres, and a box's are those of their corners.
    left, top = ((_CLOSE_UP_PX - 1) / 2 - zoom * (centre - 0.5) for centre in (x + width / 2, y + height / 2))
    matrix, size = np.array([[zoom, 0, left], [0, zoom, top]]), (_CLOSE_UP_PX, _CLOSE_UP_PX)
    square = cv2.warpAffine(picture, matrix, size, flags=cv2.INTER_CUBIC, borderValue=_OUTSIDE)
    return encode(cast(Picture, square), _CLOSE_UP_QUALITY)


def whole_field(picture: Picture, um_per_px: float, boxes: dict[int, Box], *, among: int) -> WholeField:
    """A field, shrunk until `among` such fields make a file that a slow connection can carry."""
    height, width = picture.shape[:2]
    zoom = min(1.0, _LARGEST_FIELD_PX / max(width, height))
    while True:
        size = max(1, round(width * zoom)), max(1, round(height * zoom))
        jpeg = encode(resample(picture, size), _FIELD_QUALITY)
        if len(jpeg) <= min(_FIELD_BYTES, _FIELDS_BYTES / among):
            break
        zoom *= 0.85
    places = {number: ((x + w / 2) / width, (y + h / 2) / height) for number, (x, y, w, h) in boxes.items()}
    return WholeField(jpeg, width * um_per_px, places)


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
