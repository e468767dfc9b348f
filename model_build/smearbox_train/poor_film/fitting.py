"""Fit a bundle's forecast of its losses to spoilt films, and measure its error on kinds of fault left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from smearbox.exam.cues import Cue, Cues
from smearbox.exam.losses import MOST_LOSS, Forecast, LossModel, OrdinaryFilm, Ramp
from smearbox.vision.bundle import Bundle, Card
from smearbox.vision.detector import Detector
from smearbox.vision.second_look import sigmoid
from smearbox_train.datasets.fields import LabelledField
from smearbox_train.poor_film.trials import FaultBench, SpoiltFilm, parasites_in

# With half as many, two fits of one model differ by a tenth in what they claim for a film.
FILMS = 750
FEWEST_PARASITES, FEWEST_FIELDS = 100, 20
# Parasites are dots too, and a forecast must be the same for a healthy patient.
_CUES = [cue for cue in Cue if cue is not Cue.DOTS]
_RAMPS, _HEIGHT, _RIDGE, _STEPS = 4, 0.5, 3.0, 25
# Past these, a loss rests on one or two parasites, and a gain is never claimed.
_LOSSES = -0.3, MOST_LOSS + 0.7
# A cue counts as checked a little past the films that were tried, by this share of their range.
_BEYOND = 0.1

Sets = Sequence[Sequence[LabelledField]]


def with_fitted_losses(
    card: Card,
    parts: Mapping[str, bytes],
    sets: Sets,
    say: Callable[[str], None],
    trained_on: Sets = (),
) -> Card:
    """A card that was calibrated on `sets`, with its losses on poor film. With too few fields it stays as it is.

    The fields that it was `trained_on` show more kinds of ordinary film. The model knows their parasites, so those
    are only ever compared with themselves, before and after a fault.
    """
    if not _are_enough(sets):
        say(
            f"Fitting the losses on poor film takes {FEWEST_PARASITES} parasites in {FEWEST_FIELDS} fields, "
            "so the bundle keeps those of the model that it came from."
        )
        return card
    say(f"Trying {FILMS} films with simulated faults.")
    detector = Detector(Bundle(card, parts, sha256=""))
    bench = FaultBench(detector, sets)
    tried, fields = _tried(bench, range(FILMS)), bench.clean_fields()
    ordinary = [film for film in tried if not film.severities]
    if not ordinary or len(tried) < FILMS / 2:
        say("Most of them were set aside or showed no cell, so the bundle keeps the losses of the model before it.")
        return card
    if _are_enough(trained_on):
        say(f"Trying {FILMS} more, of the training fields.")
        bench = FaultBench(detector, trained_on)
        tried += _tried(bench, range(FILMS, 2 * FILMS))
        fields += bench.clean_fields()
    losses = replace(fit_losses(tried, ordinary), ordinary=ordinary_film(fields))
    say(
        f"On kinds of fault left out of the fit, a loss of 1 in the log odds is forecast to within "
        f"{losses.strong.spread + losses.strong.spread_share:.2f} (one standard error)."
    )
    return card.model_copy(update={"performance": replace(card.performance, losses=losses)})


def fit_losses(films: Sequence[SpoiltFilm], ordinary: Sequence[SpoiltFilm]) -> LossModel:
    """The bundle's rates were measured on the `ordinary` films, and already hold whatever those lose."""
    cues = np.array([[film.cues[cue] for cue in _CUES] for film in films])
    kinds = sorted({kind for film in films for kind in film.severities})
    having = np.array([[kind in film.severities for film in films] for kind in kinds])
    weak, strong = np.clip([[film.weak for film in films], [film.strong for film in films]], *_LOSSES)
    cells = np.array([film.cells for film in films])
    low, high = cues.min(axis=0), cues.max(axis=0)
    bounds = np.round([low - _BEYOND * (high - low), high + _BEYOND * (high - low)], 3).T.tolist()
    return LossModel(
        weak=_centred(_forecast(cues, weak, having, [_HEIGHT] * _RAMPS), ordinary),
        strong=_centred(_forecast(cues, strong, having, [_HEIGHT] * _RAMPS), ordinary),
        # Pale stain hides cells, and dark stain makes other things pass for them.
        cells=_centred(_forecast(cues, 2 * cells, having, [_HEIGHT, _HEIGHT, -_HEIGHT], unit=0.5), ordinary),
        checked={cue: (least, most) for cue, (least, most) in zip(_CUES, bounds, strict=True)},
    )


def ordinary_film(fields: Sequence[Cues]) -> OrdinaryFilm:
    cues = np.array([[field[cue] for cue in _CUES] for field in fields])
    # Among few fields, cues go together by chance.
    doubt = (len(_CUES) / len(fields)) ** 2 / 2 * cues.var(axis=0) + 1e-4
    axes = np.linalg.inv(np.linalg.cholesky(np.cov(cues.T, ddof=0) + np.diag(doubt))).round(3).tolist()
    return OrdinaryFilm(
        dict(zip(_CUES, cues.mean(axis=0).round(3).tolist(), strict=True)),
        tuple({cue: weight for cue, weight in zip(_CUES, axis, strict=True) if weight} for axis in axes),
    )


def _are_enough(sets: Sets) -> bool:
    infected = [parasites for fields in sets for field in fields if (parasites := parasites_in(field))]
    return len(infected) >= FEWEST_FIELDS and sum(map(len, infected)) >= FEWEST_PARASITES


def _tried(bench: FaultBench, seeds: range) -> list[SpoiltFilm]:
    return [*bench.clean_films(), *filter(None, map(bench.spoilt_film, seeds))]


def _centred(forecast: Forecast, ordinary: Sequence[SpoiltFilm]) -> Forecast:
    return replace(forecast, offset=-round(fmean(forecast.guess(film.cues).value for film in ordinary), 3))


def _forecast(cues: Any, losses: Any, having: Any, heights: Sequence[float], unit: float = 1) -> Forecast:
    """`having` says for each kind of fault which films have it. The `losses` are in multiples of `unit`."""
    tall, guesses, errors = np.array(heights), [], []
    for left_out in having:
        guessed = _predict(cues[left_out], _fit(cues[~left_out], losses[~left_out], tall), tall).clip(max=_LOSSES[1])
        guesses += abs(guessed).tolist()
        errors += abs(guessed - losses[left_out]).tolist()
    # The mean absolute error is 0.8 of a standard error, and a few wild ones sway it less.
    share, spread = np.polyfit(guesses, np.divide(errors, 0.8), 1).clip(0).tolist()
    ramps = (
        Ramp(unit * height, round(offset, 3), dict(zip(_CUES, np.round(weights, 4).tolist(), strict=True)))
        for height, (*weights, offset) in zip(heights, _fit(cues, losses, tall).tolist(), strict=True)
    )
    return Forecast(tuple(ramps), round(unit * spread, 3), round(share, 3))


def _fit(cues: Any, losses: Any, heights: Any) -> Any:
    """Each ramp's weights and offset, by damped Gauss-Newton steps on standardised cues."""
    middle, scale = cues.mean(axis=0), cues.std(axis=0) / 2 + 1e-6
    inputs = np.column_stack([(cues - middle) / scale, np.full(len(cues), 2)])
    weights = np.random.default_rng(0).normal(0, 0.2, (len(heights), inputs.shape[1]))
    ridge = np.tile([*[_RIDGE] * len(middle), 0.01], len(heights))
    for _ in range(_STEPS):
        rises = inputs @ weights.T
        slopes = ((sigmoid(rises) * heights)[..., None] * inputs[:, None]).reshape(len(cues), -1)
        pull = slopes.T @ (losses - np.logaddexp(0, rises) @ heights) - ridge * weights.ravel()
        weights += 0.7 * np.linalg.solve(slopes.T @ slopes + np.diag(ridge + 1), pull).reshape(weights.shape)
    raw = weights[:, :-1] / scale
    return np.column_stack([raw, 2 * weights[:, -1] - raw @ middle])


def _predict(cues: Any, ramps: Any, heights: Any) -> Any:
    return np.logaddexp(0, cues @ ramps[:, :-1].T + ramps[:, -1]) @ heights
