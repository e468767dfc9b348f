import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import not_films
from smearbox.exam.terms import Film
from smearbox.reading.registration.landmarks import LandmarkIndex, landmarks_of
from smearbox.reading.registration.motion import find_motion
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.normalise import normalise
from smearbox.vision.texture import COARSE_UM_PER_PX, fine_detail_of, texture_of
from sweeps import UM_PER_PX

CAMERAS = {film: SimulatedCamera(SimulatedSlide(film, parasites_per_ul=0)) for film in Film}


def relief_at(film, x_um, y_um, focus_um=0.0, specks=0):
    camera = CAMERAS[film]
    camera.move_to(x_um, y_um)
    camera.refocus(focus_um)
    picture = not_films.dusty(camera.picture(), UM_PER_PX, specks) if specks else camera.picture()
    return fine_detail_of(texture_of(normalise(picture, UM_PER_PX, 0.18)))


@settings(max_examples=20)
@example(Film.THICK, 0, COARSE_UM_PER_PX / 2)
@given(st.sampled_from(Film), st.floats(-46, 46), st.floats(-34, 34))
def test_any_shift_that_leaves_three_tenths_is_measured(film, x_um, y_um):
    match = find_motion(relief_at(film, 0, 0), relief_at(film, x_um, y_um))
    assert [px * COARSE_UM_PER_PX for px in match.shift] == pytest.approx([x_um, y_um], abs=0.35)


def test_another_focal_plane_is_the_same_film():
    assert find_motion(relief_at(Film.THICK, 0, 0, -1.5), relief_at(Film.THICK, 0, 0, 1.5)).at_rest


@pytest.mark.parametrize("film", Film)
def test_dust_does_not_pass_for_a_stage_at_rest(film):
    here = relief_at(film, 0, 0, specks=60)
    assert find_motion(here, relief_at(film, 300, 0, specks=60)) is None
    assert find_motion(here, relief_at(film, 65, 0, specks=60)).shift[0] == pytest.approx(65 / COARSE_UM_PER_PX, abs=1)
    assert find_motion(here, relief_at(film, 0, 0, specks=60)).at_rest


def test_the_index_finds_an_earlier_frame_until_it_is_removed():
    index = LandmarkIndex()
    for frame in range(3):
        index.add(frame, landmarks_of(relief_at(Film.THIN, 0, 200 * frame)))
    asked = landmarks_of(relief_at(Film.THIN, 72, 400))
    frame, shift = index.guesses(asked)[0]
    assert (frame, *shift) == pytest.approx((2, 100, 0), abs=2.5)
    index.remove_last(2)
    assert 2 not in dict(index.guesses(asked))
    assert index.guesses(landmarks_of(relief_at(Film.THIN, 0, 200)))[0][0] == 1
