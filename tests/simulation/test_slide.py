from collections import Counter

import cv2
import numpy as np
import pytest

from smearbox.exam.terms import REFERENCE_CELL, Film, Label, LifeStage
from smearbox.exam.thresholds import DEFAULTS
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detector import Detector

MATCH_RADIUS_UM = {Film.THICK: 2.5, Film.THIN: 4.0}


@pytest.mark.parametrize("film", Film)
def test_a_place_looks_the_same_from_any_window_and_only_under_its_seed(film):
    wide = SimulatedSlide(film, 1).render(-16, 48, 300, 200, 0.16)
    assert np.array_equal(SimulatedSlide(film, 1).render(-8, 56, 100, 100, 0.16), wide[50:150, 50:150])
    assert not np.array_equal(SimulatedSlide(film, 2).render(-16, 48, 300, 200, 0.16), wide)


def test_squares_join_without_a_seam():
    picture = SimulatedSlide(Film.THICK).render(32, 0, 512, 500, 0.125).astype(int)
    steps = np.median(np.abs(np.diff(picture.sum(axis=2), axis=1)), axis=0)
    assert steps[255] <= np.median(steps) + 1


@pytest.mark.parametrize(("film", "per_ul", "side_um"), [(Film.THICK, 8000, 1200), (Film.THIN, 500_000, 700)])
def test_the_truth_holds_the_density_that_was_asked_for(film, per_ul, side_um):
    truth = SimulatedSlide(film, parasites_per_ul=per_ul).truth(0, 0, side_um, side_um)
    counts = Counter(body.label for body in truth)
    density = counts[Label.PARASITE] / counts[REFERENCE_CELL[film]] * DEFAULTS.cells_per_ul(film)
    assert density == pytest.approx(per_ul, rel=0.15)
    assert {body.stage for body in truth} == ({None, *LifeStage} if film is Film.THIN else {None})
    assert Label.PARASITE not in {b.label for b in SimulatedSlide(film, parasites_per_ul=0).truth(0, 0, 300, 300)}


def test_a_deep_parasite_only_shows_on_refocusing():
    slide = SimulatedSlide(Film.THICK)
    deep = [b for b in slide.truth(0, 0, 350, 350) if b.label is Label.PARASITE and abs(b.depth_um) > 1][:5]
    darkest = [
        [slide.render(b.x_um - 2, b.y_um - 2, 25, 25, 0.16, z)[..., 1].min() for z in (0, b.depth_um)] for b in deep
    ]
    blurred, sharp = np.median(darkest, axis=0)
    assert sharp < blurred / 2


def test_the_camera_is_noisy_and_a_press_moves_on_to_film_not_yet_seen():
    camera = SimulatedCamera(SimulatedSlide(Film.THICK), width_px=50, height_px=40, tour=Tour.FIELD_BY_FIELD)
    assert 0 < cv2.absdiff(camera.picture(), camera.picture()).mean() < 3
    places = set()
    for _ in range(20):
        camera.still()
        places.add((round(camera.x_um / 8, 6), round(camera.y_um / 6.4, 6)))
    assert len(places) == 20
    assert all(column % 1 == row % 1 == 0 for column, row in places)


def test_a_sweep_glides_round_its_corners():
    slide = SimulatedSlide(Film.THICK)
    camera = SimulatedCamera(slide, width_px=50, height_px=50, tour=Tour.SWEEP, frame_interval_s=0)
    path = []
    for _ in range(420):
        camera.frame()
        path.append((camera.x_um, camera.y_um))
    assert np.abs(np.diff(path, axis=0)).sum(axis=1) == pytest.approx(0.04 * 8)
    assert path[-1][1] == pytest.approx(16)


@pytest.mark.parametrize(("film", "per_ul", "fields"), [(Film.THICK, 10_000, 20), (Film.THIN, 300_000, 16)])
def test_the_shipped_models_find_what_was_drawn(film, per_ul, fields):
    detector = Detector(load_bundle(shipped_path(film)))
    camera = SimulatedCamera(SimulatedSlide(film, 7, parasites_per_ul=per_ul), tour=Tour.FIELD_BY_FIELD)
    drawn, found, matched = Counter(), Counter(), Counter()
    for _ in range(fields):
        truth = camera.truth()
        drawn.update(body.label for body in truth)
        for detection in detector.detect(camera.still(), camera.um_per_px):
            found[detection.label] += 1
            for body in truth:
                apart_um = np.hypot(*np.subtract(body.centre, detection.centre)) * camera.um_per_px
                if body.label is detection.label and apart_um <= MATCH_RADIUS_UM[film]:
                    matched[body.label] += 1
                    truth.remove(body)
                    break
    worst = []
    for label in (Label.PARASITE, REFERENCE_CELL[film]):
        recall, precision = matched[label] / drawn[label], matched[label] / max(found[label], 1)
        print(f"{film} {label}: recall {recall:.2f}, precision {precision:.2f} of {drawn[label]} drawn")
        worst.append(min(recall, precision))
    assert min(worst) >= 0.7
