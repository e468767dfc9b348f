"""The height of the film at any place, from the fields around it."""

import numpy as np
from numpy.typing import NDArray

# What makes one height differ from another, each as a standard deviation: the slide's tilt, the curve of the glass
# and the stage over some distance, the steps that the focus loses from one field to the next, and a stack's own error.
_TILT = 0.005
_CURVE_UM, _CURVE_LENGTH_UM = 1.5, 500.0
_LOST_UM = 0.05
_ERROR_UM = 0.1
_NEIGHBOURS = 40


class FocusMap:
    def __init__(self) -> None:
        self._places: list[complex] = []
        self._heights_um: list[float] = []

    def add(self, place: complex, height_um: float) -> None:
        self._places.append(place)
        self._heights_um.append(height_um)

    def height_um(self, place: complex) -> float:
        """The likeliest height now, by kriging over the nearest fields."""
        if not self._places:
            return 0.0
        apart = np.array(self._places, complex) - place
        nearest = np.argsort(np.abs(apart))[:_NEIGHBOURS]
        # The last field is always among them, since it alone knows of the latest lost steps.
        chosen = np.union1d(nearest, [len(apart) - 1])
        at, age, heights = apart[chosen], len(apart) - 1 - chosen, np.array(self._heights_um)[chosen]
        covariance = (
            _TILT**2 * (at[:, None] * at.conj()).real
            + _curve(at[:, None] - at)
            + _LOST_UM**2 * np.minimum(age[:, None], age)
            + _ERROR_UM**2 * np.eye(len(at))
        )
        usual = heights.mean()
        return float(usual + _curve(at) @ np.linalg.solve(covariance, heights - usual))


def _curve(apart: NDArray[np.complex128]) -> NDArray[np.float64]:
    return np.asarray(_CURVE_UM**2 * np.exp(-(np.abs(apart) ** 2) / (2 * _CURVE_LENGTH_UM**2)))
