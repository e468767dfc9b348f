"""What a detector loses on film that is not like the film it was measured on, as forecast from the film's cues."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from smearbox.exam.cues import Cue, Cues

# A loss is the logarithm of the factor by which the odds of finding a parasite fall. Blur costs the strong parasites
# most and noise the weak ones, so it is forecast at the two scores that reach these shares on ordinary film.
WEAK_SHARE, STRONG_SHARE = 0.9, 0.4
# Film that leaves a tenth of the odds is rare among the simulated faults, so a forecast beyond that is unchecked.
MOST_LOSS = 2.3
# How much less is known of film that is unlike any that was checked.
_UNCHECKED_SPREAD = 2.0
# A fault that the forecast never met shows as cues that ordinary film does not have together. Over these distances from
# it, a negative's caution rises from nothing to the most, in standard errors.
_STRANGE_FROM, _STRANGEST, _MOST_CAUTION = 3.0, 4.0, 1.5
# The bundles and slides of 0.2.0 do not describe ordinary film, and take this caution on all film.
_EVEN_CAUTION = 0.7
_WORST_FORECAST = 4.0
_HAIR = 1e-6


@dataclass(frozen=True)
class Ramp:
    """`height` times a weighted sum of cues where that is well above 0, and nothing where it is well below."""

    height: float
    offset: float
    weights: Mapping[Cue, float]

    def at(self, cues: Cues) -> float:
        rise = self.offset + sum(weight * cues[cue] for cue, weight in self.weights.items())
        return self.height * (max(rise, 0) + math.log1p(math.exp(-abs(rise))))


class Guess(NamedTuple):
    """A forecast value, and its standard error."""

    value: float
    spread: float

    def doubted(self, errors: float) -> float:
        return self.value + errors * self.spread


@dataclass(frozen=True)
class Forecast:
    """A sum of ramps and an `offset`, which makes it 0 on the film that the bundle's rates were measured on.

    On kinds of fault that it had not seen, it was off by `spread`, and `spread_share` of itself.
    """

    ramps: tuple[Ramp, ...]
    spread: float
    spread_share: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        if min(self.spread, self.spread_share) < 0:
            raise ValueError("a spread cannot be negative")

    def guess(self, cues: Cues, widening: float = 1.0) -> Guess:
        value = min(max(self.offset + sum(ramp.at(cues) for ramp in self.ramps), -_WORST_FORECAST), _WORST_FORECAST)
        # Rounded, so that a long slide's stretches fall into a few kinds.
        value = round(value * 20) / 20
        return Guess(value, min(widening * (self.spread + self.spread_share * abs(value)), _WORST_FORECAST))


class Loss(NamedTuple):
    """The loss of `weak` and of `strong` parasites, and the logarithm of the factor by which `cells` go uncounted.

    A negative takes the loss to be `caution` standard errors worse.
    """

    weak: Guess
    strong: Guess
    cells: Guess
    checked: bool
    caution: float = 0.0

    def left_of(self, sensitivity: float, errors: float = 0.0) -> float:
        """What is left of a sensitivity on ordinary film, if the loss is this many standard errors worse."""
        if sensitivity < _HAIR:
            return 0.0
        odds, weakness = _odds_and_weakness(sensitivity)
        weak = self.weak.doubted(errors)
        # No loss may make a higher score easier to reach than a lower one.
        strong = max(self.strong.doubted(errors), weak - _ODDS_SPAN)
        return 1 / (1 + math.exp(strong + weakness * (weak - strong) - odds))


# Film on which no cell was recognised has nothing to be judged by.
_BLIND = Loss(Guess(MOST_LOSS, 1.5), Guess(MOST_LOSS, 1.5), Guess(0, 0), checked=False)


@dataclass(frozen=True)
class OrdinaryFilm:
    """The `middle` of ordinary fields' cues, and `axes` along which they vary independently, and by 1."""

    middle: Mapping[Cue, float]
    axes: tuple[Mapping[Cue, float], ...]

    def distance(self, cues: Cues) -> float:
        """Mahalanobis's."""
        off = {cue: cues[cue] - middle for cue, middle in self.middle.items()}
        return math.hypot(*(sum(weight * off[cue] for cue, weight in axis.items()) for axis in self.axes))


@dataclass(frozen=True)
class LossModel:
    """A bundle's forecasts. `checked` has the lowest and the highest value of each cue that they were checked on."""

    weak: Forecast
    strong: Forecast
    cells: Forecast
    checked: Mapping[Cue, tuple[float, float]]
    ordinary: OrdinaryFilm | None = None

    def __hash__(self) -> int:
        return hash((self.weak.offset, self.strong.offset, self.cells.offset))

    def loss_on(self, cues: Cues) -> Loss:
        if Cue.STAIN not in cues or any(cue not in cues for cue in self.checked):
            return _BLIND
        checked = all(low <= cues[cue] <= high for cue, (low, high) in self.checked.items())
        worst = max(self.weak.guess(cues).value, self.strong.guess(cues).value)
        return self.forecast(cues, checked=checked and worst <= MOST_LOSS)._replace(caution=self._caution(cues))

    def forecast(self, cues: Cues, *, checked: bool) -> Loss:
        widening = 1.0 if checked else _UNCHECKED_SPREAD
        weak, strong, cells = (forecast.guess(cues, widening) for forecast in (self.weak, self.strong, self.cells))
        return Loss(weak, strong, cells, checked)

    def _caution(self, cues: Cues) -> float:
        if not self.ordinary:
            return _EVEN_CAUTION
        strangeness = (self.ordinary.distance(cues) - _STRANGE_FROM) / (_STRANGEST - _STRANGE_FROM)
        return round(_MOST_CAUTION * min(max(strangeness, 0), 1), 1)


def _log_odds(share: float) -> float:
    return math.log(share / (1 - share))


_ODDS_SPAN = _log_odds(WEAK_SHARE) - _log_odds(STRONG_SHARE)


@lru_cache(maxsize=8)
def _odds_and_weakness(sensitivity: float) -> tuple[float, float]:
    """A sensitivity's log odds, and its place from the strong share to the weak. Every stretch of a film asks this."""
    odds = _log_odds(min(sensitivity, 1 - _HAIR))
    return odds, min(max((odds - _log_odds(STRONG_SHARE)) / _ODDS_SPAN, 0), 1)
