import json

import cv2
import numpy as np
import pytest

import not_films
from smearbox.exam.terms import Film
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.scale import Scale, ScaleError, scale_from_micrometer, scale_from_red_cells


def field(film, um_per_px, width_px=640):
    slide = SimulatedSlide(film)
    return SimulatedCamera(slide, width_px=width_px, height_px=width_px * 3 // 4, um_per_px=um_per_px).picture()


def micrometer(um_per_px, degrees):
    """Lines 10 um apart, every fifth one longer, in an eyepiece's circle."""
    sheet = np.full((1600, 1600, 3), 215, np.uint8)
    for number in range(-30, 31):
        x, half = round((800 + number * 10 / um_per_px) * 16), 300 if number % 5 else 450
        cv2.line(sheet, (x, (800 - half) * 16), (x, (800 + half) * 16), (40,) * 3, round(1.5 / um_per_px), 16, 4)
    turned = cv2.warpAffine(sheet, cv2.getRotationMatrix2D((800, 800), degrees, 1), (1600, 1600))[350:1250, 200:1400]
    eyepiece = cv2.circle(np.zeros(turned.shape[:2], np.uint8), (600, 450), 520, 255, cv2.FILLED)
    return not_films.noisy(cv2.GaussianBlur(cv2.copyTo(turned, eyepiece), (0, 0), 1.5), 3)


@pytest.mark.parametrize(("um_per_px", "width_px"), [(0.04, 2000), (0.16, 640), (0.5, 400)])
def test_red_cells_give_the_scale(um_per_px, width_px):
    scale = scale_from_red_cells([field(Film.THIN, um_per_px, width_px)])
    assert scale.um_per_px == pytest.approx(um_per_px, rel=0.06)


@pytest.mark.parametrize("zoom", [0.1, 0.5, 0.7, 0.9, 1, 1.2, 1.5, 2, 10])
def test_the_scale_that_was_expected_has_no_say(zoom):
    thin, likely = field(Film.THIN, 0.16), Scale(0.16 * zoom, 100, 0.05)
    assert scale_from_red_cells([thin], likely) == scale_from_red_cells([thin])


def test_fields_without_red_cells_are_passed_over():
    pictures = [not_films.plain(0), field(Film.THIN, 0.16), not_films.static(), np.zeros((1, 1, 3), np.uint8)]
    assert scale_from_red_cells(pictures).um_per_px == pytest.approx(0.16, rel=0.06)


@pytest.mark.parametrize("pictures", [[], [not_films.plain(200)], [not_films.page("blue")], [field(Film.THICK, 0.16)]])
def test_no_scale_is_guessed(pictures):
    with pytest.raises(ScaleError, match="red cells"):
        scale_from_red_cells(pictures)


@pytest.mark.parametrize("name", ["thin/iml", "thin/falciparum-masks"])
def test_real_red_cells_give_the_sets_own_scale(shared_data, name):
    images = json.loads((shared_data / name / "val.json").read_text())["images"][::12]
    scale = scale_from_red_cells(cv2.imread(str(shared_data / name / image["file_name"])) for image in images)
    assert scale.um_per_px == pytest.approx(images[0]["um_per_px"], rel=0.2)


@pytest.mark.parametrize(("um_per_px", "degrees"), [(0.06, 0), (0.11, 3), (0.2, 90), (0.3, -37)])
def test_a_micrometer_gives_the_scale_at_any_angle(um_per_px, degrees):
    assert scale_from_micrometer(micrometer(um_per_px, degrees)).um_per_px == pytest.approx(um_per_px, rel=0.01)


@pytest.mark.parametrize("picture", [not_films.plain(0), not_films.plain(200), field(Film.THIN, 0.16)])
def test_a_picture_without_a_ruling_is_no_micrometer(picture):
    with pytest.raises(ScaleError, match="lines"):
        scale_from_micrometer(picture)
