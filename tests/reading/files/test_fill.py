from functools import cache

import cv2
import numpy as np
import pytest

import not_films
from smearbox.exam.terms import Film
from smearbox.reading.files.pictures import read_picture
from smearbox.simulation.slide import SimulatedSlide
from sweeps import new_reader

Y, X = np.mgrid[:480, :640]
SHAPES = {
    "half": X >= 320,
    "corner": (X > 380) & (Y > 240),
    "tile": (abs(X - 320) < 80) & (abs(Y - 240) < 80),
    "band": abs(X - 360) < 60,
    "round": np.hypot(X - 320, Y - 240) > 230,
    "turned": abs(X - 320) + abs(Y - 240) > 300,
}


@cache
def field(film):
    return not_films.noisy(SimulatedSlide(film).render(0, 0, 640, 480, 0.2), 2)


def saved(path, picture):
    cv2.imwrite(str(path), picture)
    return read_picture(path)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("colour", "suffix"), [(255, "png"), (255, "jpg"), (114, "jpg"), ((0, 255, 0), "png")])
def test_a_fill_is_black_and_the_film_is_not(tmp_path, shape, colour, suffix):
    picture, fill = field(Film.THICK).copy(), SHAPES[shape]
    picture[fill] = colour
    black = saved(tmp_path / f"a.{suffix}", picture).max(axis=2) == 0
    assert black[fill].mean() > 0.99 and black[~fill].mean() < 0.03


@pytest.mark.parametrize("film", Film)
@pytest.mark.parametrize("gain", [1, 1.3, 2.5])
def test_burnt_out_glass_is_no_fill(tmp_path, film, gain):
    picture = cv2.convertScaleAbs(field(film), alpha=gain)
    picture[:60] = 0
    assert np.array_equal(saved(tmp_path / "a.png", picture), picture)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("colour", [0, 255])
def test_only_film_counts_towards_the_area(tmp_path, shape, colour):
    picture, fill = field(Film.THICK).copy(), SHAPES[shape]
    picture[fill] = colour
    reading = new_reader(Film.THICK, 0.2).press(saved(tmp_path / "a.png", picture))
    assert 0.82 < reading.new_area_mm2 / (np.count_nonzero(~fill) * 0.2**2 / 1e6) <= 1
