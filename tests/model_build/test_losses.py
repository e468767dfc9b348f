from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from smearbox.exam.cues import Cue
from smearbox.exam.terms import Film
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.bundle import load_bundle, pack, shipped_path, unpack
from smearbox.vision.detector import Detector
from smearbox_train.datasets import read_dataset
from smearbox_train.poor_film import trials
from smearbox_train.poor_film.faults import FAULTS, spoil
from smearbox_train.poor_film.fitting import fit_losses, ordinary_film, with_fitted_losses
from smearbox_train.poor_film.trials import FaultBench, SpoiltFilm

BUNDLE = load_bundle(shipped_path(Film.THICK))


def drawn_films(unseen_loss):
    """Pale film loses by its stain, which a cue shows. Fogged film loses `unseen_loss`, and no cue shows it."""
    rng, films = np.random.default_rng(0), []
    for kind in ["pale", "faded", "fogged", "harmless"] * 200:
        paleness = rng.uniform(0, 1) if kind in ("pale", "faded") else 0
        cues = dict(zip(Cue, rng.normal(0, 0.05, len(Cue)), strict=True)) | {Cue.STAIN: -paleness}
        loss = 2 * paleness + (unseen_loss if kind == "fogged" else 0)
        films.append(SpoiltFilm({kind: 0.5}, cues, loss / 2, loss, paleness))
    return films


def fitted(films):
    return fit_losses(films, [film for film in films if "harmless" in film.severities])


def test_ordinary_film_loses_nothing_more_than_the_rates_measured_on_it_hold():
    films = [replace(film, strong=film.strong + 0.5) for film in drawn_films(0)]
    assert fitted(films).loss_on(dict.fromkeys(Cue, 0.0)).strong.value == pytest.approx(0, abs=0.06)


def test_a_loss_that_a_cue_shows_is_forecast_and_other_film_is_unchecked():
    losses, plain = fitted(drawn_films(0)), dict.fromkeys(Cue, 0.0)
    pale = losses.loss_on(plain | {Cue.STAIN: -0.7})
    assert pale.checked
    assert (pale.weak.value, pale.strong.value, pale.cells.value) == pytest.approx((0.7, 1.4, 0.7), abs=0.15)
    assert losses.loss_on(plain).strong.value < pale.strong.value / 5
    assert not losses.loss_on(plain | {Cue.GRAIN: 1}).checked


def test_film_is_strange_when_its_cues_do_not_go_together_as_in_ordinary_fields():
    rng = np.random.default_rng(0)
    fields = [dict(zip(Cue, rng.normal(0, 0.1, len(Cue)), strict=True)) for _ in range(200)]
    ordinary = ordinary_film([cues | {Cue.HAZE: cues[Cue.STAIN] + cues[Cue.HAZE] / 10} for cues in fields])
    darker = dict.fromkeys(Cue, 0.0) | {Cue.STAIN: 0.1}
    assert ordinary.distance(darker | {Cue.HAZE: 0.1}) == pytest.approx(1, abs=0.3)
    assert ordinary.distance(darker | {Cue.HAZE: -0.1}) > 8


def test_a_kind_of_fault_that_no_cue_shows_widens_the_spread():
    seen, unseen = (fitted(drawn_films(loss)).strong.spread for loss in (0, 1))
    assert unseen > 2 * seen


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_changes_a_picture_and_in_the_same_way_each_time(kind):
    picture = SimulatedCamera(SimulatedSlide(Film.THIN), width_px=160, height_px=120).picture()
    once, again = (spoil(picture, 0.16, {kind: 0.8}, seed=1) for _ in range(2))
    assert np.array_equal(once, again)
    assert not np.array_equal(once, picture)


def test_a_trial_measures_no_loss_without_a_fault_and_a_loss_on_pale_soft_film(data, monkeypatch):
    bench = FaultBench(Detector(BUNDLE), [read_dataset(data / "thick" / "val.json").fields])
    monkeypatch.setattr(trials, "draw_faults", lambda rng: {})
    clean = bench.spoilt_film(0)
    monkeypatch.setattr(trials, "draw_faults", lambda rng: {"pale": 0.7, "defocus": 0.2})
    poor = bench.spoilt_film(0)
    assert (clean.weak, clean.strong, clean.cells) == (0, 0, 0)
    assert poor.strong > 0.5
    assert poor.cues[Cue.STAIN] < clean.cues[Cue.STAIN] - 0.3


def test_too_few_fields_leave_a_bundles_losses_as_they_were(data):
    said = []
    fields = read_dataset(data / "thick" / "val.json").fields
    assert with_fitted_losses(BUNDLE.card, BUNDLE.parts, [fields], said.append) == BUNDLE.card
    assert "keeps" in said[0]


def test_a_bundle_keeps_its_losses_and_one_of_format_1_borrows_the_shipped_models():
    assert unpack(pack(BUNDLE.card, BUNDLE.parts)).card.performance.losses == BUNDLE.card.performance.losses
    released = load_bundle(Path(__file__).parents[1] / "released" / "0.1.0" / "thick.zip").card.performance.losses
    assert released == BUNDLE.card.performance.losses is not None
