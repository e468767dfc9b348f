import json

import cv2
import numpy as np
import pytest

import not_films
from smearbox.exam.terms import Film
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.frame_gates import FOCUS_NEEDED, Reason, judge_live
from smearbox.vision.normalise import normalise
from sweeps import UM_PER_PX, new_reader

FIELDS = {film: SimulatedCamera(SimulatedSlide(film)).picture() for film in Film}

SPOILT = {
    "black": (lambda field: not_films.plain(0), Reason.DARK),
    "lamp turned down": (lambda field: field // 10, Reason.DARK),
    "white": (lambda field: not_films.plain(255), Reason.BURNT_OUT),
    "glare": (lambda field: cv2.convertScaleAbs(field, alpha=2.5), Reason.BURNT_OUT),
    "clear glass": (lambda field: not_films.plain(210), Reason.EMPTY),
    "noise": (lambda field: not_films.static(), Reason.NOT_A_FILM),
    "no colour": (lambda field: field[..., [1, 1, 1]].copy(), Reason.NOT_A_FILM),
    "out of focus": (lambda field: not_films.defocused(field, UM_PER_PX), Reason.BLURRED),
    "moving": (lambda field: not_films.streaked(field, UM_PER_PX), Reason.BLURRED),
}


@pytest.mark.parametrize("film", Film)
@pytest.mark.parametrize("fault", SPOILT)
def test_a_spoilt_field_is_set_aside_with_its_reason(film, fault):
    spoil, reason = SPOILT[fault]
    reading = new_reader(film).press(spoil(FIELDS[film]))
    assert (reading.reason, reading.new_area_mm2, reading.sightings, reading.state) == (reason, 0, (), b"")


@pytest.mark.parametrize("ink", not_films.INKS)
def test_a_photo_of_a_page_never_counts(ink):
    for seed, um_per_px in enumerate((0.11, 0.16, 0.11, 0.3, 0.07)):
        page = not_films.page(ink, seed)
        assert not any(new_reader(film, um_per_px).press(page).used for film in Film)


@pytest.mark.parametrize("examination", Film)
@pytest.mark.parametrize("film", Film)
def test_only_the_examinations_own_film_counts(examination, film):
    assert new_reader(examination).press(FIELDS[film]).reason == (None if film is examination else Reason.WRONG_FILM)


@pytest.mark.parametrize("dye", [(1, 1, 1), (1.5, 1, 0.5), (1.2, 0.8, 1.2)], ids=["grey", "brown", "green"])
def test_a_sheet_of_red_cells_is_a_thin_film_in_any_stain(dye):
    passing = FIELDS[Film.THIN][..., 1:2] / 230
    field = (passing ** np.array(dye) * (200, 215, 225)).clip(0, 255).astype(np.uint8)
    assert [new_reader(film).press(field).reason for film in (Film.THIN, Film.THICK)] == [None, Reason.WRONG_FILM]


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (20, 20), (90, 70)])
@pytest.mark.parametrize("film", Film)
def test_a_scrap_of_a_picture_is_no_error(film, shape):
    scrap = np.tile(FIELDS[film], (2, 2, 1))[: shape[0], : shape[1]].copy()
    for read in (new_reader(film).press, new_reader(film).sweep):
        assert read(scrap).new_area_mm2 <= 1.05 * scrap[..., 0].size * UM_PER_PX**2 / 1e6


@pytest.mark.parametrize("film", Film)
def test_the_focus_meter_falls_steadily_with_defocus(film):
    blurred = [not_films.defocused(FIELDS[film], UM_PER_PX, sigma_um) for sigma_um in (0.05, 0.25, 0.5, 1.2)]
    meter = [judge_live(picture, UM_PER_PX).focus for picture in blurred]
    assert meter == sorted(meter, reverse=True)
    assert meter[1] > FOCUS_NEEDED > meter[3]


@pytest.mark.parametrize("margin_px", range(2, 26, 3))
def test_an_eyepiece_close_to_the_frames_edge_shows_no_black_as_film(margin_px):
    seen = cv2.circle(np.zeros((477, 640, 1), np.uint8), (320, 238), 238 - margin_px, 1, -1)
    view = normalise(FIELDS[Film.THICK][:477] * seen, 0.2, 0.2)
    assert view.lit.any()
    assert not view.lit[seen[..., 0] == 0].any()


@pytest.mark.parametrize("inside_px", range(14, 44, 3))
def test_a_white_cell_at_the_rim_of_a_sparse_field_does_not_pass_for_blur(inside_px):
    field = np.full((480, 640, 3), 220, np.uint8)
    for x, y in np.random.default_rng(0).integers((190, 110), (450, 370), (4, 2)).tolist():
        cv2.circle(field, (x, y), 4, (150, 90, 130), -1)
    cv2.circle(field, (540 - 16 - inside_px, 240), 22, (110, 20, 60), -1)
    seen = cv2.circle(np.zeros((480, 640, 1), np.uint8), (320, 240), 220, 1, -1)
    assert judge_live(cv2.GaussianBlur(field, (0, 0), 2) * seen, UM_PER_PX).focus > 0.45


def test_a_faint_field_out_of_focus_does_not_pass_on_its_jpeg_noise(shared_data):
    field = cv2.imread(str(shared_data / "thick/four-species/train/po_329.jpg"))
    assert judge_live(field, 0.22).focus > FOCUS_NEEDED
    assert new_reader(Film.THICK, 0.22).press(not_films.defocused(field, 0.22, 2.5)).reason is Reason.BLURRED


@pytest.mark.parametrize("name", ["thick/four-species", "thin/iml", "thin/falciparum-masks"])
def test_real_fields_pass(shared_data, name):
    images = json.loads((shared_data / name / "val.json").read_text())["images"][::4]
    film = Film(name.split("/")[0])
    passed = [
        new_reader(film, image["um_per_px"]).press(cv2.imread(str(shared_data / name / image["file_name"]))).used
        for image in images
    ]
    assert sum(passed) >= len(passed) - 1


def test_the_few_hollow_red_cells_of_an_anaemic_patient_are_a_thin_film():
    rng, field = np.random.default_rng(1), np.full((720, 960, 3), (232, 224, 216), np.uint8)
    for centre in rng.integers(30, (930, 690), (34, 2)).tolist():
        stain = np.array([60, 110, 80]) * rng.uniform(0.5, 1.5)
        cv2.circle(field, centre, 17, ((232, 224, 216) - stain).tolist(), 11, cv2.LINE_AA)
    assert new_reader(Film.THIN).press(not_films.noisy(cv2.GaussianBlur(field, (0, 0), 1), 2)).used
