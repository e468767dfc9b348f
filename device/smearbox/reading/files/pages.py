"""What the reader of every picture format gives, and the conversions that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.files.finding import Source, UnreadableError
from smearbox.vision.detection import Picture

NEEDS_COLOUR = "Parasites are told from dirt by their colour: take the picture in colour, and save it so."

_SENSOR_BITS = (8, 10, 12, 14, 16)
# Outside this, a stated size is a printer's resolution, or the 1 um of software that was never calibrated.
_BELIEVED_UM_PER_PX = 0.005, 0.99
# For each EXIF orientation: whether rows and columns change places, and then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


@dataclass(frozen=True)
class Page:
    """One picture in a file, known from the header alone. It can be read while the file is open.

    `orientation` is EXIF's, where 1 is upright. `um_per_px` is the scale that a microscope wrote. `optics` names
    the camera, lens and zoom where the file does, and is equal for pictures that share them.
    """

    stored_size: tuple[int, int]
    decode: Callable[[], Picture] = field(repr=False, compare=False)
    orientation: int = 1
    um_per_px: float | None = None
    optics: str = ""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height after rotation."""
        width, height = self.stored_size
        return (height, width) if self.orientation >= 5 else (width, height)

    def read(self) -> Picture:
        picture = self.decode()
        transposed, flip = _TURNS.get(self.orientation, (False, None))
        if transposed:
            picture = cast(Picture, cv2.transpose(picture))
        return picture if flip is None else cast(Picture, cv2.flip(picture, flip, dst=picture))


def known_orientation(tag: object) -> int:
    """Cameras write 0 and other values that EXIF does not define, which viewers take for upright."""
    return int(tag) if isinstance(tag, int) and tag in _TURNS else 1


def believed_scale(across_um: float, down_um: float) -> float | None:
    """A pixel's stated size, if it is square and a microscope could have it."""
    least, most = _BELIEVED_UM_PER_PX
    return float(f"{across_um:.6g}") if least <= across_um <= most and abs(down_um / across_um - 1) < 0.02 else None


def grey_scale(source: Source) -> UnreadableError:
    return UnreadableError(f"{source} is a grey-scale picture. {NEEDS_COLOUR}")


def from_rgb(samples: NDArray[Any]) -> Picture:
    """Rows, columns, and red, green and blue of any depth, as a picture. The samples are used up."""
    samples = samples[..., :3]
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, copy=False)
        samples = np.rint(samples * 255 if samples.max() <= 1 else samples)
    if samples.dtype != np.uint8:
        # A 12-bit camera leaves the top of 16 bits empty, but for a scale bar that is drawn in at full white.
        deep = samples if samples.dtype == np.uint16 else samples.clip(0, 2**16 - 1).astype(np.uint16)
        brightest = deep.max(initial=0, where=deep < 2**16 - 1)
        used = next(bits for bits in _SENSOR_BITS if int(brightest) < 2**bits)
        samples = np.right_shift(deep, used - 8, out=deep).clip(max=255, out=deep).astype(np.uint8)
    return cast(Picture, cv2.cvtColor(np.ascontiguousarray(samples), cv2.COLOR_RGB2BGR))
