import json
from functools import cache

import cv2
import numpy as np
import pytest

from real_fields import real_fields
from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess
from smearbox.exam.findings import Finding
from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.exam.terms import Film
from smearbox.reading.outcome import Hint
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.frame_gates import Reason
from smearbox.vision.normalise import normalise
from smearbox.vision.objective import NucleusRuler, is_red_cell_size, nuclei_in, red_cell_size
from smearbox.vision.texture import texture_of
from sweeps import UM_PER_PX, new_reader, read_all, shipped_detector


@cache
def field(film, number, magnified=1.0, parasites_per_ul=500):
    slide = SimulatedSlide(film, number, parasites_per_ul=parasites_per_ul)
    width, height = (round(side * max(magnified, 0.7)) for side in (640, 480))
    return SimulatedCamera(slide, width_px=width, height_px=height, um_per_px=UM_PER_PX / magnified).picture()


def fields(film, numbers, magnified=1.0):
    return [field(film, number, magnified) for number in numbers]


def ruler_after(pictures, um_per_px=UM_PER_PX):
    ruler = NucleusRuler()
    for picture in pictures:
        view = normalise(picture, um_per_px, 0.2)
        ruler = ruler.plus(nuclei_in(view, texture_of(view)))
        yield ruler


@pytest.mark.parametrize("magnified", [0.4, 0.6, 1.5, 2.0])
@pytest.mark.parametrize("film", Film)
def test_another_objective_or_zoom_gives_a_verdict_within_four_fields_which_a_restart_keeps(film, magnified):
    reader, restarted = new_reader(film), new_reader(film)
    readings = read_all(reader, fields(film, range(4), magnified))
    assert reader.wrong_scale == pytest.approx(magnified, rel=0.15)
    assert readings[-1].hint is Hint.CHECK_OBJECTIVE
    restarted.restore(reading.state for reading in readings if reading.used)
    assert restarted.wrong_scale == reader.wrong_scale
    while reader.fields:
        reader.undo()
    assert reader.wrong_scale is None


def test_a_thin_film_counts_nothing_at_40x_and_goes_on_at_100x():
    reader = new_reader(Film.THIN)
    (glance,) = read_all(reader, fields(Film.THIN, [0], 0.4))
    assert (glance.reason, glance.hint, reader.wrong_scale) == (Reason.WRONG_FILM, Hint.CHECK_OBJECTIVE, None)
    readings = read_all(reader, fields(Film.THIN, [1, 2], 0.4))
    assert reader.wrong_scale
    assert (reader.area_mm2, [reading.sightings for reading in readings]) == (0, [(), ()])
    assert read_all(reader, fields(Film.THIN, [5]))[0].used
    assert reader.wrong_scale is None


def test_a_zoom_in_the_middle_of_a_thick_film_stops_it_for_good():
    reader = new_reader(Film.THICK)
    read_all(reader, fields(Film.THICK, range(20, 24)))
    assert reader.wrong_scale is None
    read_all(reader, fields(Film.THICK, range(8), 0.4))
    (back,) = read_all(reader, fields(Film.THICK, [24]))
    assert (back.reason, back.hint) == (Reason.WRONG_FILM, Hint.CHECK_OBJECTIVE)
    assert reader.wrong_scale < 0.5


def test_a_crowd_of_parasites_with_no_white_cell_is_no_wrong_objective():
    crowded = [field(Film.THICK, number, parasites_per_ul=300_000) for number in range(3)]
    without = []
    for picture in crowded:
        nuclei = cv2.morphologyEx(cv2.inRange(picture[..., 1], 0, 90), cv2.MORPH_OPEN, np.ones((11, 11)))
        without.append(cv2.inpaint(picture, cv2.dilate(nuclei, None, iterations=8), 1, cv2.INPAINT_TELEA))
    assert not any(ruler.wrong_scale for ruler in ruler_after(without * 10 + crowded))


@pytest.mark.parametrize(("magnified", "wrong"), [(0.6, True), (1, False), (1.5, True)])
def test_real_thick_fields(shared_data, magnified, wrong):
    folder = shared_data / "thick/four-species"
    images = json.loads((folder / "val.json").read_text())["images"]
    pictures = (cv2.imread(str(folder / image["file_name"])) for image in images)
    verdicts = [bool(ruler.wrong_scale) for ruler in ruler_after(pictures, images[0]["um_per_px"] * magnified)]
    assert verdicts[-1] == any(verdicts) == wrong


@pytest.mark.parametrize("magnified", [0.4, 0.6, 1, 1.5])
def test_phone_photos_with_small_nuclei_and_a_lump_of_deposit(lacuna, magnified):
    reader, restarted, readings = new_reader(Film.THICK), new_reader(Film.THICK), []
    for photo in lacuna:
        readings.append(reader.press(photo.picture, photo.um_per_px * magnified))
        reader.commit(readings[-1])
    assert np.sign((reader.wrong_scale or 1) - 1) == np.sign(magnified - 1)
    restarted.restore(reading.state for reading in readings[:-1] if reading.used)
    assert restarted.press(photo.picture, photo.um_per_px * magnified).wrong_scale == readings[-1].wrong_scale


@pytest.fixture(scope="module")
def lacuna(shared_data):
    return [photo.at_scale(UM_PER_PX) for photo in real_fields("thick/lacuna")]


@pytest.mark.parametrize("working_um_per_px", [0.16, 0.18, 0.2, 0.22])
def test_the_few_large_cells_of_an_anaemia_are_no_wrong_objective(shared_data, working_um_per_px):
    view = normalise(cv2.imread(str(shared_data / "thin/chula/val/61.jpg")), 0.2, working_um_per_px)
    assert is_red_cell_size(red_cell_size(texture_of(view)) or 1)


@pytest.mark.parametrize("confirmed", [0, 1])
def test_a_wrong_scale_gives_no_negative_and_no_density(confirmed):
    def assessed(wrong_scale):
        suspects = (Suspect(1, 0.99, verdict=Verdict.CONFIRMED),) * confirmed
        counts = [FieldCount(3, 3000, suspects), FieldCount(0.01, 5, wrong_scale=wrong_scale)]
        return assess(Tally(Film.THICK, shipped_detector(Film.THICK).bundle.card.performance, counts))

    right, wrong = assessed(None), assessed(0.62)
    assert right.density if confirmed else right.finding is Finding.NONE_SEEN
    assert wrong.finding is (Finding.POSITIVE if confirmed else Finding.INCOMPLETE)
    assert (wrong.density, wrong.detection_limit_per_ul) == (None, None)
    assert (wrong.advice.step, wrong.advice.numbers) == (Step.CHECK_OBJECTIVE, {"percent": 60})


@pytest.mark.parametrize("name", ["PA171874.JPG", "PA172010.JPG"])
def test_the_corners_of_crowded_red_cells_are_no_wrong_objective(shared_data, name):
    assert new_reader(Film.THIN, 0.11).press(cv2.imread(str(shared_data / "thin/iml/val" / name))).used
