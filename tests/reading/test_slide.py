import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import not_films
from smearbox.exam.terms import Film, Label
from smearbox.reading.alone import read_alone
from smearbox.reading.registration.field_state import FieldStateError
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.dust import DustWatch
from smearbox.vision.frame_gates import Reason
from sweeps import UM_PER_PX, counts, fixed_camera_reader, new_reader, read_all, shipped_detector, windows

WIDTH_UM, HEIGHT_UM = 640 * UM_PER_PX, 480 * UM_PER_PX
FIELD_MM2 = WIDTH_UM * HEIGHT_UM / 1e6
SLIDES = {film: SimulatedSlide(film, parasites_per_ul=60_000) for film in Film}
CLEAN = SimulatedSlide(Film.THICK, parasites_per_ul=0, deposit_per_mm2=0)


def fields(slide, *places, um_per_px=UM_PER_PX):
    """Pictures at places given in frames, with a focus as an optional third number."""
    camera = SimulatedCamera(slide, um_per_px=um_per_px)
    pictures = []
    for column, row, *focus_um in places:
        camera.move_to(column * WIDTH_UM, row * HEIGHT_UM)
        camera.refocus(sum(focus_um))
        pictures.append(camera.picture())
    return pictures


def new_shares(readings):
    return pytest.approx([reading.new_area_mm2 / FIELD_MM2 for reading in readings], abs=0.02)


@pytest.mark.parametrize("film", Film)
def test_the_same_field_ten_times_counts_once(film):
    reader = new_reader(film)
    readings = read_all(reader, fields(SLIDES[film], *[(0, 0)] * 10))
    assert reader.area_mm2 == pytest.approx(FIELD_MM2, rel=0.01)
    assert counts(readings) == counts(readings[:1])
    assert [reading.reason for reading in readings[1:]] == [Reason.REPEAT] * 9


@pytest.mark.parametrize("film", Film)
def test_an_overlap_with_any_earlier_field_counts_once(film):
    places = (0, 0), (0, 3), (3, 0), (0.7, 0), (0, 2.3), (2.55, -0.45)
    assert new_shares(read_all(new_reader(film), fields(SLIDES[film], *places))) == [1, 1, 1, 0.7, 0.7, 0.7]


@pytest.mark.parametrize("film", Film)
def test_a_fixed_camera_finds_an_overlap_of_15_percent_with_any_earlier_field(film):
    places = (0, 0), (0, 3), (3, 0), (0.85, 0), (0, 2.15), (2.4, -0.62)
    assert new_shares(read_all(fixed_camera_reader(film), fields(SLIDES[film], *places))) == [1, 1, 1, 0.85, 0.85, 0.85]


def test_small_fields_are_laid_on_the_row_above():
    (picture,) = fields(SLIDES[Film.THICK], (0, 0))
    reader = new_reader(Film.THICK)
    read_all(reader, windows(picture[:420, :560]))
    assert reader.area_mm2 == pytest.approx(FIELD_MM2 * (420 / 480) ** 2, rel=0.02)


def test_a_second_look_finds_no_more_cells():
    (picture,) = fields(SLIDES[Film.THIN], (0, 0))
    hidden = cv2.rectangle(picture.copy(), (200, 150), (400, 300), (226, 228, 230), cv2.FILLED)
    first, second = read_all(new_reader(Film.THIN), [hidden, picture])
    assert len(second.sightings) > len(first.sightings)
    assert counts([second])[Label.RBC] == 0


def test_what_was_counted_is_shown_where_it_now_lies():
    reader = new_reader(Film.THIN)
    first, moved, blurred = fields(SLIDES[Film.THIN], (0, 0), (-0.25, 0), (0, 0, 9))
    (reading,) = read_all(reader, [first])
    reader.press(moved)
    centres = np.array([sighting.detection.centre for sighting in reading.sightings if sighting.counted])
    expected = np.add(centres[centres[:, 0] < 470], (160, 0))
    shown = np.array([detection.centre for detection in reader.counted_in_view()])
    assert max(np.hypot(*(shown - centre).T).min() for centre in expected) < 3
    assert shown[:, 0].max() < 645
    reader.press(blurred)
    assert reader.counted_in_view() == []


def test_a_field_between_two_patches_joins_them():
    places = (0, 0), (1.2, 0), (0.6, 0), (0.6, 0.5)
    assert new_shares(read_all(new_reader(Film.THIN), fields(SLIDES[Film.THIN], *places))) == [1, 1, 0.2, 0.5]


def test_a_reading_that_is_not_committed_covers_nothing():
    reader, (picture,) = new_reader(Film.THIN), fields(SLIDES[Film.THIN], (0, 0))
    unstored = reader.press(picture)
    assert (reader.area_mm2, reader.fields) == (0, 0)
    assert reader.press(picture).sightings == unstored.sightings


def test_a_reading_cannot_be_committed_twice():
    reader = new_reader(Film.THIN)
    (reading,) = read_all(reader, fields(SLIDES[Film.THIN], (0, 0)))
    with pytest.raises(FieldStateError):
        reader.commit(reading)


def test_undo_takes_back_the_film_and_its_objects():
    reader, pictures = new_reader(Film.THIN), fields(SLIDES[Film.THIN], (0, 0), (1.2, 0), (0.6, 0))
    first = read_all(reader, pictures)
    reader.undo()
    reader.undo()
    assert reader.area_mm2 == first[0].new_area_mm2
    again = read_all(reader, pictures[1:])
    assert [r.new_area_mm2 for r in again] == [r.new_area_mm2 for r in first[1:]]
    assert [counts([r]) for r in again] == [counts([r]) for r in first[1:]]
    for _ in range(4):
        reader.undo()
    assert (reader.area_mm2, reader.fields) == (0, 0)


@pytest.mark.parametrize("film", Film)
def test_a_restart_keeps_the_coverage(film):
    before, after = new_reader(film), new_reader(film)
    *pictures, overlapping = fields(SLIDES[film], (0, 0), (0.5, 0), (0, 3), (0, 0.6))
    after.restore(reading.state for reading in read_all(before, pictures))
    assert after.area_mm2 == before.area_mm2
    assert after.press(pictures[0]).reason is Reason.REPEAT
    assert after.press(overlapping).sightings == before.press(overlapping).sightings


STATE = st.deferred(lambda: st.just(new_reader(Film.THIN).press(fields(SLIDES[Film.THIN], (0, 0))[0]).state))


@given(STATE, st.data())
def test_a_damaged_state_is_refused_by_name(state, data):
    stored = json.loads(state)
    wrong = data.draw(st.sampled_from([None, -1, "AAAA", [[7, [0, 0]]]]))
    stored[data.draw(st.sampled_from(sorted(key for key, value in stored.items() if value != wrong)))] = wrong
    damaged = data.draw(st.sampled_from([json.dumps(stored).encode(), state[:-9], b""]))
    with pytest.raises(FieldStateError):
        new_reader(Film.THIN).restore([damaged])


def test_refocusing_adds_suspects_and_no_area():
    reader = new_reader(Film.THICK)
    low, high, low_again = read_all(reader, fields(SLIDES[Film.THICK], (0, 0, -1.5), (0, 0, 1.5), (0, 0, -1.5)))
    assert reader.area_mm2 == pytest.approx(FIELD_MM2, rel=0.01)
    assert counts([high])[Label.PARASITE] > 0
    assert counts([low_again]).total() == 0
    keys = [sighting.key for reading in (low, high) for sighting in reading.sightings if sighting.counted]
    assert len(keys) == len(set(keys))


def test_a_parasite_on_the_edge_counts_once_whichever_side_its_centre_lies():
    camera = SimulatedCamera(SLIDES[Film.THICK])
    found = shipped_detector(Film.THICK).detect(camera.picture(), UM_PER_PX)
    x, y = next(d.centre for d in found if d.label is Label.PARASITE and 200 < d.centre[0] < 440)
    for past_the_edge_px in (-3, 0, 3):
        first_column = (x - past_the_edge_px) / 640 - 1
        cut, whole = read_all(new_reader(Film.THICK), fields(SLIDES[Film.THICK], (first_column, 0), (0, 0)))
        there = [
            sighting.counted
            for reading, at in ((cut, (640 + past_the_edge_px, y)), (whole, (x, y)))
            for sighting in reading.sightings
            if np.hypot(*np.subtract(sighting.detection.centre, at)) < 10
        ]
        assert sum(there) == 1


def test_dust_is_no_parasite_in_every_field_nor_on_the_next_slide():
    clean = fields(CLEAN, *[(column, 0) for column in np.arange(7) * 1.1])
    dusty, dust = [not_films.dusty(picture, UM_PER_PX) for picture in clean], DustWatch()
    expected = read_all(new_reader(Film.THICK), clean)
    readings = read_all(new_reader(Film.THICK, dust=dust), dusty)
    assert new_shares(readings) == [1] * 7
    assert counts(readings[2:])[Label.PARASITE] <= counts(expected[2:])[Label.PARASITE] + 2
    next_slide = new_reader(Film.THICK, dust=dust).press(dusty[0])
    assert counts([next_slide])[Label.PARASITE] <= counts(expected[:1])[Label.PARASITE] + 1


def test_dust_passes_neither_for_focus_nor_for_film():
    reader = new_reader(Film.THICK)
    *sharp, blurred = fields(CLEAN, *[(column, 0) for column in np.arange(5) * 1.1], (0, 0, 9))
    read_all(reader, [not_films.dusty(picture, UM_PER_PX) for picture in sharp])
    reasons = [reader.press(not_films.dusty(picture, UM_PER_PX)).reason for picture in (blurred, not_films.plain(210))]
    assert reasons == [Reason.BLURRED, Reason.EMPTY]


def test_a_crowd_of_parasites_is_not_taken_for_dust():
    crowded = fields(SimulatedSlide(Film.THICK, parasites_per_ul=200_000), *[(0, 1.1 * row) for row in range(6)])
    alone = [read_alone(shipped_detector(Film.THICK), picture, UM_PER_PX) for picture in crowded]
    assert counts(read_all(new_reader(Film.THICK), crowded)) == counts(alone)


def test_min_score_lists_more_and_counts_the_same():
    pictures = fields(SLIDES[Film.THICK], (0, 0), (0.5, 0))
    many, few = (read_all(new_reader(Film.THICK, min_score=score), pictures) for score in (0.01, 0.99))
    assert counts(many) == counts(few)
    assert all(len(a.sightings) > len(b.sightings) for a, b in zip(many, few, strict=True))


def test_a_wildly_wrong_scale_is_too_large():
    (picture,) = fields(CLEAN, (0, 0))
    assert new_reader(Film.THICK, um_per_px=160).press(picture).reason is Reason.TOO_LARGE
    assert read_alone(shipped_detector(Film.THICK), picture, 160).reason is Reason.TOO_LARGE


def test_windows_of_a_real_field_give_its_area_and_its_cells(shared_data):
    picture = cv2.imread(str(sorted((shared_data / "thin/iml/val").iterdir())[0]))
    whole, reader = read_alone(shipped_detector(Film.THIN), picture, 0.11), new_reader(Film.THIN, 0.11)
    found = counts(read_all(reader, windows(picture)))
    assert reader.area_mm2 == pytest.approx(whole.new_area_mm2, rel=0.05)
    assert found[Label.RBC] == pytest.approx(counts([whole])[Label.RBC], rel=0.05)


@pytest.mark.parametrize("name", ["thick/four-species", "thin/iml"])
def test_real_fields_of_different_groups_are_never_merged(shared_data, name):
    images = json.loads((shared_data / name / "val.json").read_text())["images"]
    film, um_per_px = Film(name.split("/")[0]), images[0]["um_per_px"]
    reader = new_reader(film, um_per_px)
    for image in list({image["group"]: image for image in images}.values())[:12]:
        picture = cv2.imread(str(shared_data / name / image["file_name"]))
        (reading,) = read_all(reader, [picture])
        assert reading.new_area_mm2 == new_reader(film, um_per_px).press(picture).new_area_mm2
