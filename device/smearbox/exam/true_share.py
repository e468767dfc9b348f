"""How many unreviewed suspects are parasites, from a reader's verdicts on suspects of all ranks.

The odds that a suspect is a parasite are taken to fall as a power of its rank. Every such curve is weighed by how well
it explains the verdicts. That holds however they were chosen by rank or by lot, and needs no figure of the model's.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.intervals import TAIL, Estimate

# Ranks are grouped into bands this wide on a log scale, up to about a million.
_BAND, _BANDS = 0.125, 112
# The power is 0 for a detector that ranks by chance, about 1 for one that finds a fixed share more for each doubling of
# its false suspects, and large for one that parts the two kinds sharply. Its logarithm is taken to be normal.
_USUAL_POWER, _POWER_SPREAD = 1.5, 0.9
_POWER_STEPS = np.linspace(-3, 3, 19)
# The logarithm of the rank at which half the suspects are parasites.
_MIDDLES = np.linspace(-8, 16, 601)


class _Curves(NamedTuple):
    """For each curve: the chance of a parasite in each band, the logarithms of that and of its opposite, its power."""

    chance: NDArray[np.float32]
    log_yes: NDArray[np.float32]
    log_no: NDArray[np.float32]
    log_weight: NDArray[np.float64]


def parasites_among_the_rest(verdicts: Mapping[int, bool], suspects: int) -> Estimate:
    """The parasites among those of `suspects` that have no verdict. `verdicts` are by rank, with 0 for the best."""
    yes, no = (_in_bands([rank for rank, true in verdicts.items() if true is side]) for side in (True, False))
    rest = _in_bands(range(suspects)) - yes - no
    bands = np.flatnonzero(yes + no + rest)[-1] + 1
    curves = _curves()
    chance, log_yes, log_no = (each[:, :bands] for each in curves[:3])
    log_weight = curves.log_weight + log_yes @ yes[:bands] + log_no @ no[:bands]
    # Jeffreys' prior for the curve's height, without which verdicts that all agree would set no bound.
    weight = np.exp(log_weight - log_weight.max()) * np.sqrt((chance * (1 - chance)) @ (yes + no)[:bands])
    parasites = chance @ rest[:bands]
    order = np.argsort(parasites)
    reached = np.searchsorted(np.cumsum(weight[order]) / weight.sum(), (0.5, TAIL, 1 - TAIL))
    value, low, high = parasites[order][reached].tolist()
    if not yes.any():
        return Estimate(0, 0, high)
    return Estimate(value, low, high) if no.any() else Estimate(float(rest.sum()), low, float(rest.sum()))


def _in_bands(ranks: Collection[int]) -> NDArray[np.float32]:
    bands = np.minimum(np.log1p(np.asarray(ranks)) / _BAND, _BANDS - 1).astype(int)
    return np.bincount(bands, minlength=_BANDS).astype(np.float32)


@cache
def _curves() -> _Curves:
    steps, middles = (grid.ravel() for grid in np.meshgrid(_POWER_STEPS, _MIDDLES))
    powers = _USUAL_POWER * np.exp(_POWER_SPREAD * steps)
    log_odds = (powers[:, None] * (middles[:, None] - _BAND * (np.arange(_BANDS) + 0.5))).astype(np.float32)
    log_yes, log_no = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
    return _Curves(np.exp(log_yes.clip(-30)), log_yes, log_no, np.log(powers) - steps**2 / 2)
