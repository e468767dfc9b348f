import cv2
import numpy as np
import pytest

import not_films
from smearbox.exam.terms import Film, Label
from smearbox.reading.slide import SlideReader
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.calibration import (
    Calibration,
    CalibrationError,
    Problem,
    calibrate,
    check_calibration,
    find_circle,
    take_flat_field,
)
from smearbox.vision.frame_gates import Reason
from smearbox.vision.scale import Scale
from sweeps import UM_PER_PX, counts, shipped_detector

THIN = SimulatedCamera(SimulatedSlide(Film.THIN)).picture()
THICK = SimulatedCamera(SimulatedSlide(Film.THICK, parasites_per_ul=0)).picture()
GLASS = [not_films.plain(210, seed=seed) for seed in range(3)]


def in_eyepiece(picture, x=330, y=230, radius=280, surround=5):
    inside = cv2.circle(np.zeros(picture.shape[:2], np.uint8), (x, y), radius, 255, cv2.FILLED)
    return cv2.copyTo(picture, inside, np.full_like(picture, surround))


def calibration(um_per_px=UM_PER_PX, blank=GLASS):
    return calibrate(Scale(um_per_px, 100, 0.05), blank)


@pytest.mark.parametrize(("x", "y", "radius"), [(320, 240, 200), (330, 230, 280), (400, 300, 380)])
def test_the_circle_is_found_even_when_the_frame_cuts_it(x, y, radius):
    circle = find_circle(in_eyepiece(GLASS[0], x, y, radius))
    assert (circle.x, circle.y, circle.radius) == pytest.approx((x, y, radius), abs=3)


def test_a_frame_without_a_round_edge_has_no_circle():
    letterboxed = cv2.copyMakeBorder(GLASS[0], 80, 80, 0, 0, cv2.BORDER_CONSTANT)
    assert [find_circle(picture) for picture in (GLASS[0], letterboxed, not_films.plain(0))] == [None] * 3


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (not_films.plain(8), Reason.DARK),
        (not_films.plain(255), Reason.BURNT_OUT),
        (THIN, Reason.WRONG_FILM),
        (THICK, Reason.WRONG_FILM),
    ],
)
def test_a_flat_field_needs_clear_lit_glass(picture, reason):
    with pytest.raises(CalibrationError) as refusal:
        take_flat_field([picture])
    assert refusal.value.reason is reason


def test_a_good_set_up_passes_its_check_and_survives_storage():
    made = calibration(blank=[in_eyepiece(picture) for picture in GLASS])
    assert check_calibration(made, in_eyepiece(THIN)) == ()
    assert Calibration.from_json(made.to_json()) == made


@pytest.mark.parametrize(
    ("um_per_px", "picture", "problem"),
    [
        (0.08, THIN, Problem.SCALE_DISAGREES),
        (0.4, THIN, Problem.TOO_COARSE),
        (UM_PER_PX, THICK, Problem.NO_RED_CELLS),
        (UM_PER_PX, not_films.defocused(THIN, UM_PER_PX), Problem.FIELD_UNUSABLE),
        (UM_PER_PX, THIN[:400], Problem.FRAME_SIZE),
    ],
)
def test_a_bad_set_up_is_not_to_be_saved(um_per_px, picture, problem):
    assert check_calibration(calibration(um_per_px), picture) == (problem,)
    assert problem.blocks


def test_a_dusty_camera_and_an_uneven_lamp_only_warn():
    blank = (not_films.dusty(GLASS[0], UM_PER_PX, 24) * np.linspace(0.38, 1, 640)[:, None]).astype(np.uint8)
    problems = check_calibration(calibration(blank=[blank]), THIN)
    assert problems == (Problem.UNEVEN_LIGHT, Problem.DUSTY)
    assert not any(problem.blocks for problem in problems)


@pytest.mark.parametrize("text", ["", "{}", '{"um_per_px": -1}', '{"um_per_px": 0.1, "version": 2}'])
def test_a_damaged_calibration_is_refused(text):
    with pytest.raises(CalibrationError, match="Set the microscope up again"):
        Calibration.from_json(text)


def test_the_flat_field_takes_out_dust_from_the_first_field_on():
    def suspects(calibration, picture):
        return counts([SlideReader(shipped_detector(Film.THICK), calibration).press(picture)])[Label.PARASITE]

    dusty = calibration(blank=[not_films.dusty(picture, UM_PER_PX) for picture in GLASS])
    assert suspects(dusty, not_films.dusty(THICK, UM_PER_PX)) <= suspects(calibration(), THICK) + 1


def test_glare_outside_the_circle_is_not_film():
    made = calibration(blank=[in_eyepiece(GLASS[0], 320, 240, 200)])
    reading = SlideReader(shipped_detector(Film.THIN), made).press(in_eyepiece(THIN, 320, 240, 200, surround=120))
    assert reading.new_area_mm2 == pytest.approx(np.pi * (195 * UM_PER_PX) ** 2 / 1e6, rel=0.06)


def test_nothing_is_counted_at_another_frame_size():
    with pytest.raises(CalibrationError, match="size"):
        SlideReader(shipped_detector(Film.THIN), calibration()).press(THIN[:400])
