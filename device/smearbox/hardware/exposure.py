"""Exposure for a microscope: keep the clear background just under white, and otherwise change nothing.

A camera's own metering aims the average at grey. It burns out the circle of an eyepiece, whose surround is black,
and it changes the colours with every field that holds more stain than the last.
"""

from dataclasses import dataclass, replace

import numpy as np

from smearbox.vision.detection import Picture

_HELD_LEVELS = (160, 248)
_AIMED_LEVEL = 210
# Pictures are gamma-encoded, at about 2.2. A lower power takes a step more, and does not overshoot.
_POWER = 1.5
_LIGHT_LIMITS_US = (50.0, 240_000.0)
_GAIN_LIMITS = (0.5, 8.0)
# A thick film tints its own background. Only a cast stronger than that is put down to the lamp.
_HELD_CAST = 0.6


@dataclass(frozen=True)
class Exposure:
    light_us: float = 10_000.0
    """Exposure time multiplied by gain."""
    red_gain: float = 2.0
    blue_gain: float = 2.0


@dataclass(frozen=True)
class White:
    """The colour of a picture's clear background."""

    blue: float
    green: float
    red: float


def white_of(picture: Picture) -> White:
    step = max(1, picture.shape[1] // 100)
    blue, green, red = np.percentile(picture[::step, ::step].reshape(-1, 3), 98, axis=0)
    return White(max(float(blue), 1.0), max(float(green), 1.0), max(float(red), 1.0))


def corrected(exposure: Exposure, white: White) -> Exposure:
    """One step towards a good exposure, or the same exposure while it is good enough."""
    level = max(white.blue, white.green, white.red)
    low, high = _HELD_LEVELS
    if not low <= level <= high:
        # A clipped picture does not say by how much it is too bright.
        factor = 0.5 if level > high else min(4.0, (_AIMED_LEVEL / level) ** _POWER)
        return replace(exposure, light_us=_within(exposure.light_us * factor, _LIGHT_LIMITS_US))
    if min(white.blue, white.green, white.red) < _HELD_CAST * level:
        return replace(
            exposure,
            red_gain=_within(exposure.red_gain * (white.green / white.red) ** _POWER, _GAIN_LIMITS),
            blue_gain=_within(exposure.blue_gain * (white.green / white.blue) ** _POWER, _GAIN_LIMITS),
        )
    return exposure


def _within(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])
