"""The signs by which a thick film's cues show a fault.

The bounds are this project's own. They lie just outside what ordinary fields of the labelled sets show.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from smearbox.exam.cues import Cue, Cues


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


class Sign(NamedTuple):
    """A weighted sum of cues: its `ordinary` value, and the `bound` from which it shows a fault."""

    weights: Mapping[Cue, float]
    ordinary: float
    bound: float
    hindrance: Hindrance
    fault: FilmFault | None = None

    def reach(self, cues: Cues) -> float:
        """How far the sum has gone towards its bound, which is at 1."""
        if any(cue not in cues for cue in self.weights):
            return 0.0
        value = sum(weight * cues[cue] for cue, weight in self.weights.items())
        return (value - self.ordinary) / (self.bound - self.ordinary)


ORDINARY_STAIN = 0.4
SIGNS = (
    Sign({Cue.STAIN: 1}, ORDINARY_STAIN, -0.35, Hindrance.STAIN, FilmFault.PALE),
    # Nuclei differ much between laboratories. Pale stain also opens up their pattern, while the background's fades.
    Sign(
        {Cue.DETAIL: 0.83, Cue.FOCUS: -0.97, Cue.MOTTLE: -0.24, Cue.STAIN: -0.3},
        -3.5,
        -3.0,
        Hindrance.STAIN,
        FilmFault.PALE,
    ),
    Sign({Cue.HAZE: 1}, 0.1, 0.25, Hindrance.STAIN, FilmFault.DARK),
    Sign({Cue.RED: 1}, 0.7, 0.38, Hindrance.STAIN, FilmFault.PINK),
    Sign({Cue.RED: 1}, 0.7, 1.25, Hindrance.STAIN, FilmFault.BLUE),
    Sign({Cue.DOTS: 1}, 4.2, 5.3, Hindrance.STAIN, FilmFault.DEPOSIT),
    Sign({Cue.DETAIL: 1}, -3.15, -3.5, Hindrance.FOCUS, FilmFault.FOCUS),
    Sign({Cue.LEAST_BLUR: 1}, -1.22, -0.88, Hindrance.FOCUS, FilmFault.FOCUS),
    Sign({Cue.MOST_BLUR: 1, Cue.LEAST_BLUR: -1}, 0.17, 0.42, Hindrance.MOVEMENT, FilmFault.FOCUS),
    Sign({Cue.DIMMEST: 1}, 5.1, 4.3, Hindrance.LIGHT),
    Sign({Cue.BRIGHTEST: 1}, 0.8, 0.98, Hindrance.LIGHT),
    Sign({Cue.GRAIN: 1}, 0.0, 1.2, Hindrance.PICTURE),
)


def signs_shown(cues: Cues) -> tuple[int, ...]:
    """The numbers of the SIGNS that have reached their bounds."""
    return tuple(number for number, sign in enumerate(SIGNS) if sign.reach(cues) >= 1)
