"""Pictures, and the objects found in them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Label, LifeStage

# Rows, columns, and blue, green, red.
Picture = NDArray[np.uint8]
# x, y, width, height, in pixels.
Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Detection:
    label: Label
    score: float
    box: Box
    stage: LifeStage | None = None

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2
