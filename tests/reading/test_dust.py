"""Dust on the camera, laid on real thick fields."""

import math
from itertools import islice

import cv2
import numpy as np
import pytest

import not_films
from real_fields import real_fields
from smearbox.exam.terms import Film, Label
from smearbox.hardware.fakes import FakeCamera
from smearbox.reading.ledger import Ledger
from stations import running
from sweeps import UM_PER_PX, fixed_camera_reader, shipped_detector

PLACE, SIDE_PX = (320, 240), 32
DETECTOR = shipped_detector(Film.THICK)


def suspects_near(picture, place, reach_um=2.5):
    found = (each for each in DETECTOR.detect(picture, UM_PER_PX) if each.label is Label.PARASITE)
    return [each for each in found if math.dist(each.centre, place) < reach_um / UM_PER_PX]


def around(picture, place):
    x, y = (round(at) - SIDE_PX // 2 for at in place)
    return picture[y : y + SIDE_PX, x : x + SIDE_PX]


def shaded(picture, shadow, place=PLACE):
    picture = picture.copy()
    around(picture, place)[:] = around(picture, place) * shadow
    return picture


@pytest.fixture(scope="module")
def films(shared_data):
    pictures = (field.at_scale(UM_PER_PX).picture for field in real_fields("thick/four-species"))
    return [picture[200:680, 120:760].copy() for picture in pictures]


@pytest.fixture(scope="module")
def bare(films):
    """The fields with plain film where the dust falls."""
    plain = [film for film in films if np.ptp(around(film, PLACE)[..., 1]) < 22]
    return [film for film in plain if fixed_camera_reader(Film.THICK).press(film).used][:8]


@pytest.fixture(scope="module")
def shadows(films, bare):
    """The shadows of real parasites that are suspects on other film too. The hardest dust is one of these."""
    found = [(each, film) for film in films for each in suspects_near(film, PLACE, 32)]
    patches = [around(film, each.centre) for each, film in sorted(found, key=lambda pair: -pair[0].score)]
    fading = cv2.GaussianBlur(cv2.circle(np.zeros((SIDE_PX,) * 2), (16, 16), 12, 1, -1), (7, 7), 0)[..., None]
    cast = (1 - fading * (1 - (patch / np.percentile(patch, 70, axis=(0, 1))).clip(0, 1)) for patch in patches)
    return list(islice((each for each in cast if all(suspects_near(shaded(f, each), PLACE) for f in bare[:3])), 3))


def read(pictures):
    """How many suspects the fields brought, and how many of those the tally holds."""
    reader, ledger, brought = fixed_camera_reader(Film.THICK), Ledger(Film.THICK, DETECTOR.bundle.card.performance), []
    for picture in pictures:
        reading = reader.press(picture)
        reader.commit(reading)
        brought += ledger.add_reading(reading) if reading.used else []
    return brought, {suspect.id for suspect in ledger.tally().suspects}


def at_the_speck(sightings):
    return {seen.key for seen in sightings if math.dist(seen.detection.centre, PLACE) < SIDE_PX}


def test_a_speck_that_looks_like_a_parasite_is_one_suspect(bare, shadows):
    brought, tallied = read([shaded(film, shadows[0]) for film in bare])
    assert len(at_the_speck(brought)) > 1
    assert len(at_the_speck(brought) & tallied) == 1
    assert {seen.key for seen in brought} - at_the_speck(brought) <= tallied


def test_parasites_that_fall_on_one_place_of_a_clean_camera_stay_apart(bare, shadows):
    brought, tallied = read([shaded(film, shadows[0]) for film in bare[:2]] + bare[2:])
    assert len(at_the_speck(brought) & tallied) == 2


@pytest.mark.parametrize("beside_px", [0, 6, 12])
def test_parasites_on_or_beside_a_speck_stay_apart(bare, shadows, beside_px):
    dusty = [shaded(film, shadows[0]) for film in bare]
    place = PLACE[0] + beside_px, PLACE[1]
    brought, tallied = read([shaded(dusty[0], shadows[1], place), shaded(dusty[1], shadows[2], place), *dusty[2:]])
    assert len(at_the_speck(brought) & tallied) >= 2


def test_large_specks_leave_few_suspects_round_their_paint(films):
    clean, dusty = (read(not_films.dusty(film, UM_PER_PX, n, radius_um=2.8) for film in films)[1] for n in (0, 12))
    assert len(dusty) <= len(clean) + 6


def test_the_review_shows_a_speck_once_also_after_a_restart(tmp_path, bare, shadows):
    pictures = [shaded(film, shadows[0]) for film in bare]
    brought, tallied = read(pictures)
    with running(tmp_path, FakeCamera(pictures)) as box:
        slide = box.start()
        assert box.press(slide, len(pictures))["slide"]["counts"]["parasite"] == len(tallied) < len(brought)
    with running(tmp_path, FakeCamera(pictures)) as box:
        assert box.slide["counts"]["parasite"] == len(tallied)
