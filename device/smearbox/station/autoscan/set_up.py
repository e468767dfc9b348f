"""Find the motors' gearing from the picture alone."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from smearbox.exam.terms import Film
from smearbox.station.autoscan.autofocus import find_focus
from smearbox.station.autoscan.gearing import BLUR_PER_DEFOCUS, DEPTH_OF_FIELD_UM, Gearing, defocus_um
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.probing import PLAIN_BLUR_UM, film_in_view, shift_from, take_up_slack
from smearbox.station.autoscan.rig import FOCUS, Rig, X, Y
from smearbox.station.autoscan.shot import Shot
from smearbox.station.autoscan.stage import Stage
from smearbox.station.autoscan.survey import shift_between
from smearbox.vision.frame_gates import judge_live

# A motor that has shown nothing after this many steps does not move its knob. A Sangaboard's backlash may be 200.
_MOST_STEPS, _MOST_FOCUS_STEPS = 2000, 500
# A stride into the unknown is this share of the steps before it, so it overshoots the slack by little.
_GROWTH = 1 / 6
_STRIDES, _STRIDE_OF_PICTURE = 5, 0.2
# A stride may lose steps. A knob slips if a quarter of its strides differ by these shares from the usual one.
_UNEVEN, _UNEVEN_FOCUS = 0.15, 0.35
_LEAST_ANGLE = math.radians(60)
# Between these blurs all of a thick film is out of focus, and blur grows evenly with the steps.
_BLURS_UM = np.linspace(1.2, 2.4, 6)
_LEAST_BLUR_UM, _MOST_BLUR_UM = 1.1, 2.5
# Until the blur has changed by this much, the motor may still be in its slack.
_SLACK_BLUR_UM = 0.05
_BLUR_STRIDE_UM = 0.2
_FOCUS_LEGS = 6
# The picture moves a little with the focus of any microscope.
_FOCUS_SWAY_UM = 10.0


def set_up(rig: Rig, film: Film) -> Gearing:
    """It needs film in focus, and leaves nearly the same film in focus. The stage moves by about one picture.

    The focus is turned last, when the picture has shown that it is live and follows the motors.
    """
    with rig.working():
        shot = film_in_view(rig)
        if judge_live(shot.picture, shot.um_per_px).reason:
            raise Halted(Halt.NO_FILM)
        (x_um, x_backlash), (y_um, y_backlash) = (_measure_stage(rig, axis) for axis in (X, Y))
        if abs((y_um / x_um).imag) < math.sin(_LEAST_ANGLE) * abs(y_um / x_um):
            raise Halted(Halt.MISWIRED, Y)
        focus_um, focus_backlash, blur_um = _measure_focus(rig)
        gearing = Gearing(x_um, y_um, focus_um, (x_backlash, y_backlash, focus_backlash))
        stage = Stage(rig, gearing, focus_um=defocus_um(blur_um, film))

        def look(focus_um: float) -> Shot:
            stage.go(stage.place, focus_um)
            return rig.shot(stage.focus_um)

        stack = find_focus(look, 0.0, film)
        stage.go(stage.place, stack.best_um if stack else 0.0)
        if not stack:
            raise Halted(Halt.NO_FOCUS)
        return gearing


def _growing(way: int, most: int, least: int = 1) -> Iterator[int]:
    steps = 0
    while steps < most:
        stride = max(int(steps * _GROWTH), least)
        steps += stride
        yield way * stride


def _usual(strides: Sequence[complex]) -> complex:
    return complex(median(each.real for each in strides), median(each.imag for each in strides))


def _uneven(strides: Sequence[complex], share: float) -> bool:
    usual = _usual(strides) if strides else 0
    return sum(abs(each - usual) >= share * abs(usual) for each in strides) > len(strides) / 4


def _measure_stage(rig: Rig, axis: int) -> tuple[complex, int]:
    """A step's shift, and the backlash. It goes to and fro, and ends turning forwards."""
    _, _, shot = take_up_slack(rig, axis, rig.shot(), _growing(1, _MOST_STEPS))
    try:
        steps, shift, shot = take_up_slack(rig, axis, shot, _growing(1, _MOST_STEPS))
        length_um = _STRIDE_OF_PICTURE * min(shot.film_um.real, shot.film_um.imag)
        stride = max(round(length_um * steps / abs(shift)), 1)
        shifts: list[complex] = []
        reversals = []
        for way, strides in (1, _STRIDES // 2), (-1, _STRIDES), (1, _STRIDES), (-1, _STRIDES // 2), (1, 0):
            if shifts:
                steps, shift, shot = take_up_slack(rig, axis, shot, _growing(way, _MOST_STEPS, stride // 4 or 1))
                reversals.append((abs(steps), abs(shift)))
            for _ in range(strides):
                rig.turn(axis, way * stride)
                before, shot = shot, rig.shot()
                shifts.append(shift_from(before, shot, axis) * way)
    except Halted as halted:
        # It did move at first.
        raise Halted(Halt.SLIPPING, axis) if halted.halt in (Halt.NOT_MOVING, Halt.MISWIRED) else halted from None
    if _uneven(shifts, _UNEVEN):
        raise Halted(Halt.SLIPPING, axis)
    step_um = _usual(shifts) / stride
    return step_um, max(round(median(steps - moved_um / abs(step_um) for steps, moved_um in reversals)), 0)


def _measure_focus(rig: Rig) -> tuple[float, int, float]:
    """A step's length, the backlash, and the blur at which it ends, turning forwards.

    It goes in and out of blur on one side of the focus. The same blur comes a backlash later one way than the other.
    """
    sharp = rig.shot()

    def blurred(shot: Shot) -> bool:
        if abs(shift_between(sharp, shot) or 0) > _FOCUS_SWAY_UM:
            raise Halted(Halt.MISWIRED, FOCUS)
        return sharp.blur_um_of(shot) >= PLAIN_BLUR_UM

    steps, shot = rig.creep(FOCUS, _growing(1, _MOST_FOCUS_STEPS), blurred)
    # Pairs of the motor's steps and the blur.
    track = [(0, sharp.blur_um_of(shot))]
    # Blur that stops growing says nothing of how far the objective has gone. So each further part of it must come
    # within about the steps that the first took.
    for blur_um in np.arange(_MOST_BLUR_UM, track[0][1], -PLAIN_BLUR_UM)[::-1].tolist():
        _blur_until(rig, sharp, track, max(round(steps * _GROWTH / 4), 1), blur_um, track[-1][0] + 2 * steps)
    highest = track[-1][0] + steps
    stride = max(int(track[-1][0] * _BLUR_STRIDE_UM / (track[-1][1] - track[0][1] + _BLUR_STRIDE_UM)), 1)
    crossings, rises = [], []
    for way in (-1, 1) * (_FOCUS_LEGS // 2):
        track = track[-1:]
        blur_um, last_step = (_MOST_BLUR_UM, highest) if way > 0 else (_LEAST_BLUR_UM, -_MOST_FOCUS_STEPS)
        _blur_until(rig, sharp, track, way * stride, blur_um, last_step)
        places, blurs = np.array([each for each in track[::way] if abs(each[1] - track[0][1]) > _SLACK_BLUR_UM]).T
        crossings.append(np.interp(_BLURS_UM, np.maximum.accumulate(blurs), places, left=np.nan, right=np.nan))
        rises += np.diff(blurs).tolist()
    reversals = np.abs(np.diff(crossings, axis=0))
    if np.isnan(reversals).all():
        raise Halted(Halt.TOO_COARSE, FOCUS)
    if _uneven(rises, _UNEVEN_FOCUS):
        raise Halted(Halt.SLIPPING, FOCUS)
    step_um = median(rises) / stride / BLUR_PER_DEFOCUS
    if step_um > DEPTH_OF_FIELD_UM / 2:
        raise Halted(Halt.TOO_COARSE, FOCUS)
    # Lost steps only ever add to a reversal, so the short ones are the true ones.
    backlash = float(np.nanquantile(reversals, 0.2))
    return step_um, round(backlash), track[-1][1]


def _blur_until(
    rig: Rig, sharp: Shot, track: list[tuple[int, float]], stride: int, blur_um: float, last_step: int
) -> None:
    """Turn by this stride until the blur has passed `blur_um`, which it must before `last_step`."""
    while (blur_um - track[-1][1]) * stride > 0:
        steps = track[-1][0] + stride
        # Blur that grows on the way back means a focus that moves by itself.
        if (steps - last_step) * stride > 0 or (stride < 0 and track[-1][1] > track[0][1] + PLAIN_BLUR_UM):
            raise Halted(Halt.SLIPPING, FOCUS)
        rig.turn(FOCUS, stride)
        track.append((steps, sharp.blur_um_of(rig.shot())))
