"""Pictures, and the objects found in them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Label, LifeStage

# Rows, columns, and blue, green, red.
Picture = NDArray[np.uint8]
# x, y, width, height, in pixels.
Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Look:
    """What lies behind a parasite's final score: the first network's score, and the second one's features.

    `other_species` is the share that a thick film's model gives to the species other than P. falciparum.
    """

    first_score: float
    features: NDArray[np.float32]
    other_species: float | None = None


@dataclass(frozen=True, slots=True)
class Detection:
    label: Label
    score: float
    box: Box
    stage: LifeStage | None = None
    look: Look | None = field(default=None, compare=False, repr=False)

    @property
    def other_species(self) -> float | None:
        return self.look.other_species if self.look else None

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2
