"""Find the sharpest plane near where it is expected. Nothing here moves: it asks for shots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smearbox.exam.terms import Film
from smearbox.station.autoscan.shot import Shot

# Three planes at this spacing show all the depth of a thick film.
SPACING_UM = {Film.THICK: 1.2, Film.THIN: 0.7}
# Film does not leap between neighbouring fields. Whatever is sharp further away is not film.
REACH_UM = 4.5
# A peak must stand this far above a plane on each side of it, which the camera's noise never does.
_PROMINENCE = 1.02
# Dust in the oil makes a peak too, but the film behind it is then plainly clearer to one side.
_FILM_AT_PEAK = 0.985
# The share by which the camera's noise moves a sharpness.
_NOISE = 0.003


@dataclass(frozen=True)
class Stack:
    """Shots of one field, lowest first, and the sharpest height between them."""

    shots: tuple[Shot, ...]
    best_um: float

    def nearest(self, focus_um: float) -> Shot:
        return min(self.shots, key=lambda shot: abs(shot.focus_um - focus_um))

    def bears_out(self, shot: Shot, within_um: float) -> bool:
        """Whether another shot of this field is as sharp as it should be, so near to the height that it claims."""
        around = sorted(self.shots, key=lambda each: abs(each.focus_um - self.best_um))[:3]
        bell = np.polyfit([each.focus_um for each in around], np.log([each.sharpness for each in around]), 2)
        expected = np.exp(np.polyval(bell, shot.focus_um + np.linspace(-within_um, within_um, 5)))
        return bool(expected.min() * (1 - _NOISE) <= shot.sharpness <= expected.max() * (1 + _NOISE))


def find_focus(look: Callable[[float], Shot], expected_um: float, film: Film) -> Stack | None:
    """Three planes upwards, and more towards the sharper side until there is a peak. Bare glass has none."""
    spacing_um = SPACING_UM[film]
    shots = [look(expected_um - spacing_um)]
    if not shots[0].shows_film:
        return None
    shots += [look(expected_um), look(expected_um + spacing_um)]
    lowest, highest = -1, 1
    while True:
        best = max(shots, key=lambda shot: shot.sharpness)
        softer = [shot for shot in shots if shot.sharpness * _PROMINENCE < best.sharpness]
        below = [shot for shot in softer if shot.focus_um < best.focus_um]
        above = [shot for shot in softer if shot.focus_um > best.focus_um]
        if below and above:
            on_film = best.cell_contrast >= _FILM_AT_PEAK * max(below[-1].cell_contrast, above[0].cell_contrast)
            return Stack(tuple(shots), _summit(below[-1], best, above[0])) if on_film else None
        if not above and (highest + 1) * spacing_um <= REACH_UM:
            highest += 1
            shots.append(look(expected_um + highest * spacing_um))
        elif not below and (1 - lowest) * spacing_um <= REACH_UM:
            lowest -= 1
            shots.insert(0, look(expected_um + lowest * spacing_um))
        else:
            return None


def all_alike(shots: Sequence[Shot]) -> bool:
    """Whether several planes are equally sharp, as when the focus does not move."""
    sharpness = [shot.sharpness for shot in shots]
    return len(shots) > 1 and max(sharpness) <= _PROMINENCE * min(sharpness)


def _summit(below: Shot, best: Shot, above: Shot) -> float:
    """Where the bell through three shots peaks."""
    down, up = best.focus_um - below.focus_um, above.focus_um - best.focus_um
    rise, fall = (math.log(best.sharpness / max(shot.sharpness, 1e-6)) for shot in (below, above))
    return best.focus_um + (rise * up**2 - fall * down**2) / (2 * (rise * up + fall * down))
