"""A film as it lies on a stage: with an edge, an uneven thickness, a tilt and a curve. Places are complex, in um."""

import cmath
import math
from functools import lru_cache
from itertools import product

import numpy as np

from smearbox.exam.terms import Film
from smearbox.simulation.contents import SQUARE_UM, FilmObject, Smear
from smearbox.simulation.slide import USUAL_PARASITES_PER_UL, squares_over

_RADIUS_UM = 2500.0, 5000.0
# The reader starts at least this far inside the edge.
_INSIDE_UM = 250.0
# Over this distance the film thins out to bare glass.
_RIM_UM = 150.0
_THICKNESS_WAVE_UM, _UNEVENNESS = (1200.0, 3000.0), 0.2
# A third of a degree.
_STEEPEST_TILT = 0.006
_FOCUS_WAVE_UM, _FOCUS_WAVE_HEIGHT_UM = (1200.0, 3000.0), 1.0
_DEPOSIT_PER_MM2 = 60.0


class MountedFilm:
    """The reader leaves the stage at 0, where the film's height is 0 too."""

    def __init__(
        self, film: Film, seed: int, *, parasites_per_ul: float | None = None, radius_um: float | None = None
    ) -> None:
        self.film, self.seed = film, seed
        rng = np.random.default_rng([seed, 1])

        def any_way(length: float) -> complex:
            return cmath.rect(length, rng.uniform(0, math.tau))

        def waves(lengths_um: tuple[float, float]) -> list[tuple[complex, float]]:
            return [(any_way(math.tau / rng.uniform(*lengths_um)), rng.uniform(0, math.tau)) for _ in range(3)]

        self._radius_um = radius_um or rng.uniform(*_RADIUS_UM)
        self._middle = any_way(max(self._radius_um - _INSIDE_UM, 0) * math.sqrt(rng.random()))
        self._tilt = any_way(rng.uniform(0, _STEEPEST_TILT))
        self._thickness_waves, self._focus_waves = waves(_THICKNESS_WAVE_UM), waves(_FOCUS_WAVE_UM)
        density = USUAL_PARASITES_PER_UL[film] if parasites_per_ul is None else parasites_per_ul
        self._layers = [Smear(film, 2 * seed + layer, density, _DEPOSIT_PER_MM2) for layer in range(2)]
        self._square = lru_cache(maxsize=512)(self._bodies_of_square)

    def thickness(self, place: complex) -> float:
        """1 is a well-made film, and 0 bare glass. Over 1, a thin film's cells lie on one another."""
        rim = min(max((self._radius_um - abs(place - self._middle)) / _RIM_UM, 0), 1)
        return rim * (1 + _UNEVENNESS * _swell(self._thickness_waves, place))

    def height_um(self, place: complex) -> float:
        """The best focus at a place."""
        curve = _swell(self._focus_waves, place) - _swell(self._focus_waves, 0)
        return (place * self._tilt.conjugate()).real + _FOCUS_WAVE_HEIGHT_UM * curve

    def bodies(self, corner: complex, size: complex) -> list[FilmObject]:
        """All whose centres lie in a window."""
        squares = product(squares_over(corner.real, size.real), squares_over(corner.imag, size.imag))
        return [
            body
            for square in squares
            for body in self._square(*square)
            if 0 <= body.x_um - corner.real < size.real and 0 <= body.y_um - corner.imag < size.imag
        ]

    def _bodies_of_square(self, column: int, row: int) -> list[FilmObject]:
        thickness = self.thickness(complex(column + 0.5, row + 0.5) * SQUARE_UM)
        return [
            body
            for depth, layer in enumerate(self._layers[: math.ceil(thickness)])
            for body in layer.bodies(column, row)
            if body.seed / 2**62 < thickness - depth
        ]


def _swell(waves: list[tuple[complex, float]], place: complex) -> float:
    return sum(math.sin((place * wave.conjugate()).real + phase) for wave, phase in waves)
