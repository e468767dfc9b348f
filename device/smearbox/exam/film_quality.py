"""A thick film's quality in a microscopist's words, and why a film gives no negative.

The bounds are this project's own. They lie just outside what ordinary fields of the labelled sets show.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from smearbox.exam.cues import Cue
from smearbox.exam.stretches import Stretch
from smearbox.exam.tally import Tally
from smearbox.exam.terms import Film

# A fault is the film's once this share of it shows it.
_COMMON_SHARE = 1 / 3
# Parasites are dark dots too, so deposit is only named where the dots outnumber the suspects this many times.
_DOTS_TO_A_SUSPECT = 3


class FilmFault(StrEnum):
    PALE = "pale"
    DARK = "dark"
    PINK = "pink"
    BLUE = "blue"
    DEPOSIT = "deposit"
    FOCUS = "focus"


class Hindrance(StrEnum):
    """What most sets a film apart from any that the detector's losses were checked on."""

    STAIN = "stain"
    FOCUS = "focus"
    MOVEMENT = "movement"
    LIGHT = "light"
    PICTURE = "picture"
    NO_CELLS = "no-cells"


@dataclass(frozen=True)
class FilmQuality:
    """`stain_strength` is the density of the white cells' nuclei, where that of ordinary film is 1."""

    stain_strength: float
    faults: tuple[FilmFault, ...]


class _Sign(NamedTuple):
    """A weighted sum of cues: its `ordinary` value, and the `bound` from which it shows a fault."""

    weights: Mapping[Cue, float]
    ordinary: float
    bound: float
    hindrance: Hindrance
    fault: FilmFault | None = None

    def reach(self, stretch: Stretch) -> float:
        """How far the sum has gone towards its bound, which is at 1."""
        if any(cue not in stretch.cues for cue in self.weights):
            return 0.0
        value = sum(weight * stretch.cues[cue] for cue, weight in self.weights.items())
        return (value - self.ordinary) / (self.bound - self.ordinary)


_ORDINARY_STAIN = 0.4
_SIGNS = (
    _Sign({Cue.STAIN: 1}, _ORDINARY_STAIN, -0.35, Hindrance.STAIN, FilmFault.PALE),
    # Nuclei differ much between laboratories. Pale stain also opens up their pattern, while the background's fades.
    _Sign(
        {Cue.DETAIL: 0.83, Cue.FOCUS: -0.97, Cue.MOTTLE: -0.24, Cue.STAIN: -0.3},
        -3.5,
        -3.0,
        Hindrance.STAIN,
        FilmFault.PALE,
    ),
    _Sign({Cue.HAZE: 1}, 0.1, 0.25, Hindrance.STAIN, FilmFault.DARK),
    _Sign({Cue.RED: 1}, 0.7, 0.38, Hindrance.STAIN, FilmFault.PINK),
    _Sign({Cue.RED: 1}, 0.7, 1.25, Hindrance.STAIN, FilmFault.BLUE),
    _Sign({Cue.DOTS: 1}, 4.2, 5.3, Hindrance.STAIN, FilmFault.DEPOSIT),
    _Sign({Cue.DETAIL: 1}, -3.15, -3.5, Hindrance.FOCUS, FilmFault.FOCUS),
    _Sign({Cue.LEAST_BLUR: 1}, -1.22, -0.88, Hindrance.FOCUS, FilmFault.FOCUS),
    _Sign({Cue.MOST_BLUR: 1, Cue.LEAST_BLUR: -1}, 0.17, 0.42, Hindrance.MOVEMENT, FilmFault.FOCUS),
    _Sign({Cue.DIMMEST: 1}, 5.1, 4.3, Hindrance.LIGHT),
    _Sign({Cue.BRIGHTEST: 1}, 0.8, 0.98, Hindrance.LIGHT),
    _Sign({Cue.GRAIN: 1}, 0.0, 1.2, Hindrance.PICTURE),
)


def film_quality(tally: Tally) -> FilmQuality | None:
    """A thick film's quality, or None for a thin film, at a wrong scale, and until a few white cells are measured."""
    stretches = _telling(tally)
    if not (stained := [each for each in stretches if Cue.STAIN in each.cues]):
        return None
    stain = sum(each.area_mm2 * each.cues[Cue.STAIN] for each in stained) / _area_mm2(stained)
    return FilmQuality(round(math.exp(stain - _ORDINARY_STAIN), 2), _faults(tally, stretches))


def latest_faults(tally: Tally) -> tuple[FilmFault, ...]:
    """The faults of the last few fields, which the reader may still put right."""
    return _faults(tally, _telling(tally)[-1:])


def latest_hindrance(tally: Tally) -> Hindrance | None:
    """Why the last few fields add nothing to a negative, if they do not."""
    return _hindrance(_telling(tally)[-1:])


def main_hindrance(tally: Tally) -> Hindrance | None:
    """Why the film gives no negative, if its quality is the cause."""
    return _hindrance(_telling(tally)) if tally.stretches.mostly_unchecked else None


def _telling(tally: Tally) -> Sequence[Stretch]:
    return tally.stretches.telling if tally.film is Film.THICK and not tally.wrong_scale else ()


def _faults(tally: Tally, stretches: Sequence[Stretch]) -> tuple[FilmFault, ...]:
    if not stretches:
        return ()
    least_mm2 = _COMMON_SHARE * _area_mm2(stretches)
    by_signs = defaultdict[tuple[int, ...], float](float)
    for each in stretches:
        by_signs[_signs_shown(each)] += each.area_mm2
    shown = {
        sign.fault
        for number, sign in enumerate(_SIGNS)
        if sum(area_mm2 for signs, area_mm2 in by_signs.items() if number in signs) >= least_mm2
    }
    dots = math.exp(max(each.cues.get(Cue.DOTS, 0) for each in stretches))
    if dots < _DOTS_TO_A_SUSPECT * len(tally.suspects) / tally.standard_fields:
        shown.discard(FilmFault.DEPOSIT)
    if FilmFault.DARK in shown:
        # Dark stain deepens every dot and fills the nuclei in, whatever the deposit and the focus.
        shown -= {FilmFault.DEPOSIT, FilmFault.FOCUS}
    return tuple(fault for fault in FilmFault if fault in shown)


@lru_cache(maxsize=4096)
def _signs_shown(stretch: Stretch) -> tuple[int, ...]:
    """A long slide's stretches are asked about again after every field."""
    return tuple(number for number, sign in enumerate(_SIGNS) if sign.reach(stretch) >= 1)


def _hindrance(stretches: Sequence[Stretch]) -> Hindrance | None:
    if not (unchecked := [each for each in stretches if not each.loss.checked]):
        return None
    reach, hindrance = max(
        (sum(each.area_mm2 * sign.reach(each) for each in unchecked) / _area_mm2(unchecked), sign.hindrance)
        for sign in _SIGNS
    )
    if reach >= 1:
        return hindrance
    if not any(Cue.STAIN in each.cues for each in unchecked):
        return Hindrance.NO_CELLS
    # With the stain, the focus and the light all near the ordinary, the camera is what is left.
    return hindrance if reach >= 0.5 else Hindrance.PICTURE


def _area_mm2(stretches: Sequence[Stretch]) -> float:
    return sum(each.area_mm2 for each in stretches)
