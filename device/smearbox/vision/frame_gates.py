"""The gates that keep a frame from counting: it must be lit, show something, and be sharp."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.detection import Picture
from smearbox.vision.normalise import View, normalise
from smearbox.vision.texture import FINE_UM_PER_PX, Grey, Texture, texture_of


class Reason(StrEnum):
    """Why a frame is set aside."""

    BLURRED = "blurred"
    DARK = "dark"
    BURNT_OUT = "burnt-out"
    EMPTY = "empty"
    NOT_A_FILM = "not-a-film"
    WRONG_FILM = "wrong-film"
    REPEAT = "repeat"
    TOO_LARGE = "too-large"
    UNREADABLE = "unreadable"


FOCUS_NEEDED = 0.3

_LEAST_LIT_SHARE = 0.05
_DARK_LEVEL = 35
_CLIPPED_LEVEL = 252
_MOST_CLIPPED_SHARE = 0.75
_LEAST_CONTRAST = 3.0
_MOST_NOISE_SHARE = 0.45
_SENSOR_NOISE = 12.0

_DIRECTIONS = ((1, 0), (0, 1), (1, 1), (1, -1))
_LAGS_PX = (1, 2, 8)
# With no detail at all, differences grow with the square of the lag: (2² - 1) / (8² - 2²).
_NO_DETAIL = 0.05
_DETAIL_NEEDED = 0.09
# What the steps between grey levels and JPEG's blotches of noise add to a faint film's detail.
_ROUNDING = 0.5
_STREAKED = 1.4


@dataclass(frozen=True)
class Quality:
    """A frame's quality. `focus` runs from 0 to 1, and a `streaked` frame is sharper one way, as in motion."""

    reason: Reason | None
    focus: float = 0.0
    streaked: bool = False


def judge(view: View, texture: Texture) -> Quality:
    if reason := lighting_fault(view):
        return Quality(reason)
    differences = _differences(texture.fine, texture.clear_of_rim)
    noise, _, spread = ((differences[0] + differences[1]) / 2).tolist()
    if spread - noise < _LEAST_CONTRAST**2 or noise > _MOST_NOISE_SHARE * spread:
        return Quality(Reason.NOT_A_FILM if noise > _SENSOR_NOISE**2 else Reason.EMPTY)
    # Noise adds the same to every lag, so it cancels here. So does the strength of the stain.
    detail = [(two - one - _ROUNDING) / max(eight - two, 1e-6) for one, two, eight in differences.tolist()]
    focus = _on_the_meter(min(detail))
    return Quality(Reason.BLURRED if focus < FOCUS_NEEDED else None, focus, max(detail) > _STREAKED * min(detail))


def judge_live(picture: Picture, um_per_px: float) -> Quality:
    """The quality of a frame that is only shown. With a focus under FOCUS_NEEDED a field would be set aside."""
    view = normalise(picture, um_per_px, FINE_UM_PER_PX / 2)
    return judge(view, texture_of(view))


def is_grey(picture: Picture) -> bool:
    """Whether a picture in a colour format shows something, but in no colour."""
    step = max(1, min(picture.shape[:2]) // 48)
    size = picture.shape[1] // step, picture.shape[0] // step
    blue, green, red = cv2.split(cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST))
    return max(cv2.norm(other, green, cv2.NORM_INF) for other in (blue, red)) <= 3 and bool(np.ptp(green) > 32)


def lighting_fault(view: View) -> Reason | None:
    size = max(view.lit.shape[1] // 16, 1), max(view.lit.shape[0] // 16, 1)
    pixels, lit = (cv2.resize(image, size, interpolation=cv2.INTER_NEAREST) for image in (view.pixels, view.lit))
    lit_px = cv2.countNonZero(lit)
    if lit_px < _LEAST_LIT_SHARE * lit.size or max(cv2.mean(pixels, lit)) < _DARK_LEVEL:
        return Reason.DARK
    clipped_px = np.count_nonzero((pixels[..., 1] >= _CLIPPED_LEVEL) & (lit > 0))
    return Reason.BURNT_OUT if clipped_px > _MOST_CLIPPED_SHARE * lit_px else None


def _differences(fine: Grey, film: Grey) -> NDArray[np.float64]:
    """The mean squared difference between pixels, for each direction and lag.

    Both pixels of a pair are on the film. A white cell that only the longest lag reached would pass for blur.
    """
    height, width = fine.shape
    if min(height, width) <= 2 * max(_LAGS_PX):
        return np.zeros((len(_DIRECTIONS), len(_LAGS_PX)))
    whole = cv2.countNonZero(film) == film.size
    mask = None if whole else cv2.resize(film, (width, height), interpolation=cv2.INTER_NEAREST)

    def mean_square(x: int, y: int) -> float:
        # Every other row is sample enough.
        here = np.s_[max(-y, 0) : height - max(y, 0) : 2, : width - x]
        there = np.s_[max(y, 0) : height - max(-y, 0) : 2, x:]
        both = None if mask is None else cv2.bitwise_and(mask[here], mask[there])
        pairs = fine[here].size if both is None else cv2.countNonZero(both)
        return cv2.norm(fine[here], fine[there], cv2.NORM_L2SQR, both) / max(pairs, 1)

    return np.array([[mean_square(x * lag, y * lag) for lag in _LAGS_PX] for x, y in _DIRECTIONS])


def _on_the_meter(detail: float) -> float:
    """A scale that never tops out, so that the best focus is always the highest reading."""
    excess = max(detail - _NO_DETAIL, 0) / (_DETAIL_NEEDED - _NO_DETAIL)
    return float(1 - (1 - FOCUS_NEEDED) ** excess)
