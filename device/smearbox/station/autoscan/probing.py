"""Turn a motor whose slack is unknown, a little at a time, until the picture answers."""

from collections.abc import Iterable

from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.rig import Rig
from smearbox.station.autoscan.shot import Shot
from smearbox.station.autoscan.survey import shift_between

# Well clear of what dust on the camera and a stage's tremor show.
_PLAIN_SHIFT_UM = 3.0
PLAIN_BLUR_UM = 0.5
# More sharpness is lost than by a white cell that leaves the picture.
_BLURRED = 0.6


def film_in_view(rig: Rig) -> Shot:
    shot = rig.shot()
    if not shot.shows_film:
        raise Halted(Halt.NO_FILM)
    return shot


def shift_from(before: Shot, shot: Shot, axis: int) -> complex:
    """How far a motor of the stage has moved the view. One that blurs the picture may be on the focus."""
    shift = shift_between(before, shot)
    if shift is None or (abs(shift) < _PLAIN_SHIFT_UM and shot.sharpness < _BLURRED * before.sharpness):
        raise Halted(Halt.MISWIRED, axis)
    return shift


def take_up_slack(rig: Rig, axis: int, before: Shot, strides: Iterable[int]) -> tuple[int, complex, Shot]:
    """For a motor of the stage: the steps until the view plainly moved, how far that was, and the view now."""
    steps, shot = rig.creep(axis, strides, lambda shot: abs(shift_from(before, shot, axis)) >= _PLAIN_SHIFT_UM)
    return steps, shift_from(before, shot, axis), shot
