import json

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hand_held import shot
from smearbox.exam.terms import Film, Label
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.frame_gates import Reason
from sweeps import UM_PER_PX, counts, new_reader, read_all

FILMS = {
    film: SimulatedCamera(SimulatedSlide(film, parasites_per_ul=60_000), width_px=1700, height_px=900).picture()
    for film in Film
}
EYEPIECE = {"size": (620, 600), "circle": True}


def photo(film, across=0, degrees=0, magnified=1, **frame):
    return shot(FILMS[film], (450 + across, 450), degrees, magnified, **frame)


@settings(max_examples=8)
@example(Film.THIN, 1.5, 1.0)
@example(Film.THICK, 0, 1.1)
@given(st.sampled_from(Film), st.floats(-180, 180), st.floats(1, 1.1))
def test_the_same_field_through_an_eyepiece_counts_once_however_the_phone_is_held(film, degrees, magnified):
    reader = new_reader(film)
    first, again = read_all(reader, [photo(film, **EYEPIECE), photo(film, 0, degrees, magnified, **EYEPIECE)])
    assert reader.area_mm2 == pytest.approx(first.new_area_mm2, rel=0.015)
    strong = {sighting.key for sighting in again.sightings if sighting.detection.score > 0.9}
    assert len(strong - {sighting.key for sighting in first.sightings}) <= 0.1 * len(strong) + 1


@pytest.mark.parametrize("film", Film)
def test_a_quarter_turn_adds_only_the_ends_of_the_frame(film):
    first, turned = read_all(new_reader(film), [photo(film), photo(film, degrees=90)])
    assert turned.new_area_mm2 == pytest.approx(first.new_area_mm2 / 4, rel=0.05)


def test_cells_count_once_on_turned_film():
    pictures = [photo(Film.THIN, 0, degrees, **EYEPIECE) for degrees in (0, 40, 130, 250)]
    readings = read_all(new_reader(Film.THIN), pictures)
    assert counts(readings)[Label.RBC] == pytest.approx(counts(readings[:1])[Label.RBC], rel=0.03)


@pytest.mark.parametrize("film", Film)
def test_a_small_overlap_with_an_early_field_is_found_after_a_restart_and_an_undo(film):
    before, reader = new_reader(film), new_reader(film)
    elsewhere = SimulatedCamera(SimulatedSlide(film, seed=5)).picture()
    stored = read_all(before, [photo(film), elsewhere])
    reader.restore(reading.state for reading in stored)
    # Upright beside the first, it shares 96 of its 640 columns.
    beside = photo(film, 320 + 240 - 96, 90)
    for _ in range(2):
        (reading,) = read_all(reader, [beside])
        assert reading.new_area_mm2 == pytest.approx(0.85 * stored[0].new_area_mm2, rel=0.02)
        assert reader.press(photo(film, 470, 200, size=(380, 380), circle=True)).new_area_mm2 == 0
        reader.undo()


def test_a_turned_field_joins_two_patches_and_the_stored_fields_lie_as_they_did():
    reader, restarted = new_reader(Film.THIN), new_reader(Film.THIN)
    pictures = [photo(Film.THIN, *place, **EYEPIECE) for place in ((0, 0), (700, 77), (350, 200))]
    readings = read_all(reader, pictures)
    restarted.restore(reading.state for reading in readings)
    for each in (reader, restarted):
        assert each.press(photo(Film.THIN, 520, 310, size=(440, 440), circle=True)).new_area_mm2 == 0
        assert cv2.imdecode(np.frombuffer(each.coverage_map().png(), np.uint8), cv2.IMREAD_COLOR).shape == (320, 320, 3)


def test_a_picture_with_its_own_scale_is_laid_on_the_others():
    reader = new_reader(Film.THIN)
    read_all(reader, [photo(Film.THIN)])
    finer = photo(Film.THIN, 0, 30, 1.6, size=(700, 700), circle=True)
    assert reader.press(finer, UM_PER_PX / 1.6).new_area_mm2 == 0


def test_a_hand_held_video_finds_its_place_again_after_a_twist():
    pictures = [photo(Film.THIN, *place, **EYEPIECE) for place in ((0, 0), (0, 50), (5, 50))]
    reader = new_reader(Film.THIN)
    first, *_ = read_all(reader, pictures, sweeping=True)
    assert reader.area_mm2 == pytest.approx(first.new_area_mm2, rel=0.03)


def test_a_pointer_in_the_eyepiece_does_not_make_two_fields_one():
    pictures = [photo(Film.THICK, across, **EYEPIECE) for across in (0, 750)]
    for picture in pictures:
        cv2.line(picture, (310, 300), (520, 120), (30, 30, 30), 9)
    first, second = read_all(new_reader(Film.THICK), [pictures[0], shot(pictures[1], (310, 300), 25, **EYEPIECE)])
    assert second.new_area_mm2 == pytest.approx(first.new_area_mm2, rel=0.03)


def test_fields_stored_by_the_first_release_are_restored():
    readings = read_all(new_reader(Film.THIN), [photo(Film.THIN), photo(Film.THIN, 320)])
    reader, kept = new_reader(Film.THIN), "number area_mm2 shape links windows packed_outline packed_objects relief"
    for reading in readings:
        state = json.loads(reading.state)
        reader.restore([json.dumps({"version": 1} | {key: state[key] for key in kept.split()}).encode()])
    assert reader.area_mm2 == sum(reading.new_area_mm2 for reading in readings)
    assert reader.press(photo(Film.THIN, 160)).reason is Reason.REPEAT
    assert reader.press(photo(Film.THIN, 300, 45, size=(440, 440), circle=True)).new_area_mm2 == 0
