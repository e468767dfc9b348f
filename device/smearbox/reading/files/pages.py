"""What the reader of every picture format gives, and the conversions that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.files.fill import blacken_fill
from smearbox.reading.files.finding import Source, UnreadableError
from smearbox.reading.files.profiles import to_srgb
from smearbox.vision.detection import Picture

NEEDS_COLOUR = "Parasites are told from dirt by their colour: take the picture in colour, and save it so."

_BAND_BYTES = 16 * 2**20
_SENSOR_BITS = (8, 10, 12, 14, 16)
# Outside this, a stated size is a printer's resolution, or the 1 um of software that was never calibrated.
_BELIEVED_UM_PER_PX = 0.005, 0.99
# No camera or scanner writes a picture with a shorter long side.
_SMALLEST_FRAME_PX = 480
# For each EXIF orientation: whether rows and columns change places, and then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


@dataclass(frozen=True)
class Page:
    """One picture in a file, known from the header alone. It can be read while the file is open.

    `orientation` is EXIF's, where 1 is upright. `um_per_px` is the scale that a microscope wrote. `optics` names
    the camera, lens and zoom where the file does, and is equal for pictures that share them. `decoding_bytes` is
    the most memory that reading it takes.
    """

    stored_size: tuple[int, int]
    decode: Callable[[], Picture] = field(repr=False, compare=False)
    decoding_bytes: int
    orientation: int = 1
    um_per_px: float | None = None
    optics: str = ""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height after rotation."""
        width, height = self.stored_size
        return (height, width) if self.orientation >= 5 else (width, height)

    def read(self) -> Picture:
        picture = blacken_fill(self.decode())
        transposed, flip = _TURNS.get(self.orientation, (False, None))
        if transposed:
            picture = _transposed(picture)
        return picture if flip is None else cast(Picture, cv2.flip(picture, flip, dst=picture))


def _transposed(picture: Picture) -> Picture:
    """The picture is used up. It shrinks as its bands are turned, and they as the result grows, so memory holds one."""
    if picture.nbytes <= 3 * _BAND_BYTES or not picture.flags.owndata:
        return cast(Picture, cv2.transpose(picture))
    height, width = picture.shape[:2]
    bands: list[cv2.typing.MatLike] = []
    for top in reversed(range(0, height, _BAND_BYTES // (3 * width) + 1)):
        bands.insert(0, cv2.transpose(picture[top:]))
        picture.resize((top, width, 3), refcheck=False)
    turned = np.empty((width, height, 3), np.uint8)
    for top in reversed(range(0, width, _BAND_BYTES // (3 * height) + 1)):
        np.concatenate([band[top:] for band in bands], axis=1, out=turned[top : len(bands[0])])
        for band in bands:
            band.resize((top, *band.shape[1:]), refcheck=False)
    return turned


def known_orientation(tag: object) -> int:
    """Cameras write 0 and other values that EXIF does not define, which viewers take for upright."""
    return int(tag) if isinstance(tag, int) and tag in _TURNS else 1


def believed_scale(across_um: float, down_um: float) -> float | None:
    """A pixel's stated size, if it is square and a microscope could have it."""
    least, most = _BELIEVED_UM_PER_PX
    return float(f"{across_um:.6g}") if least <= across_um <= most and abs(down_um / across_um - 1) < 0.02 else None


def scale_of_resolution(size: tuple[int, int], across_um: float, down_um: float) -> float | None:
    """The scale in plain resolution tags, which an editor leaves as they are when it shrinks a picture."""
    return believed_scale(across_um, down_um) if max(size) >= _SMALLEST_FRAME_PX else None


def was_resized(size: tuple[int, int], told: Sequence[Any]) -> bool:
    """Whether a picture has the shape that its tags tell of, but another size. An editor then left its scale stale."""
    if not all(str(side).isdecimal() and int(side) for side in told):
        return False
    short, long = (now / then for now, then in zip(sorted(size), sorted(map(int, told)), strict=True))
    return abs(long - 1) > 0.02 and abs(short / long - 1) < 0.02


def grey_scale(source: Source) -> UnreadableError:
    return UnreadableError(f"{source} is a grey-scale picture. {NEEDS_COLOUR}")


def from_rgb(samples: NDArray[Any], profile: bytes | None = None) -> Picture:
    """Rows, columns, and red, green and blue of any depth, as a picture. The samples are used up."""
    samples = samples if samples.shape[-1] == 3 else samples[..., :3]
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, copy=False)
        samples = np.rint(samples * 255 if samples.max() <= 1 else samples)
    if samples.dtype != np.uint8:
        # A 12-bit camera leaves the top of 16 bits empty, but for a scale bar that is drawn in at full white.
        deep = samples if samples.dtype == np.uint16 else samples.clip(0, 2**16 - 1).astype(np.uint16)
        brightest = max(row.max(initial=0, where=row < 2**16 - 1) for row in deep)
        used = next(bits for bits in _SENSOR_BITS if int(brightest) < 2**bits)
        samples = np.right_shift(deep, used - 8, out=deep).clip(max=255, out=deep).astype(np.uint8)
    samples = np.require(samples, requirements=["C", "W"])
    to_srgb(samples, profile)
    # In bands, since OpenCV copies what it converts in place.
    for band in np.array_split(samples, samples.nbytes // 2**18 + 1):
        if len(band):
            cv2.cvtColor(band, cv2.COLOR_RGB2BGR, dst=band)
    return cast(Picture, samples)
