from itertools import pairwise

import numpy as np
import pytest

from smearbox.exam.terms import Film
from smearbox.station.autoscan.focus_map import FocusMap
from smearbox.station.autoscan.planner import Planner, worth_of
from smearbox.station.autoscan.stage import within_travel

FRAME_UM = 126 + 94j


def route(fields, film=lambda place: True, worth=lambda place: 6, frame_um=FRAME_UM):
    planner, places = Planner(frame_um), []
    while len(places) < fields and (cell := planner.next_cell()) is not None:
        places.append(place := planner.place_of(cell))
        planner.visit(cell, film=film(place))
        if film(place):
            planner.rate(cell, worth(place))
    return places


def test_it_spirals_out_by_short_moves_and_never_comes_back():
    rng = np.random.default_rng(0)
    places = route(260, worth=lambda place: rng.poisson(6))
    assert places[0] == 0 and len(set(places)) == 260
    assert max(map(abs, places)) < 1500 and abs(np.mean(places)) < 200
    assert np.mean([abs(after - before) for before, after in pairwise(places)]) < 110


def test_it_reads_all_of_a_small_film_and_goes_one_field_past_its_edge():
    def film(place):
        return abs(place - 300) < 450

    places = route(1000, film)
    grid = [complex(134 * column, 75.2 * row) for column in range(-9, 9) for row in range(-9, 9)]
    assert sum(map(film, places)) == sum(map(film, grid))
    assert max(abs(place - 300) for place in places) < 450 + 134


def test_it_keeps_within_the_travel():
    places = route(1000, frame_um=600 + 600j)
    assert len(places) < 1000 and all(map(within_travel, places))


def test_it_leans_to_richer_film():
    rng = np.random.default_rng(1)
    places = route(200, worth=lambda place: rng.poisson(7 if place.real > 0 else 1.5))
    assert np.mean([place.real > 0 for place in places]) > 0.8


def test_a_thin_film_is_worth_less_where_its_cells_are_piled():
    assert worth_of(Film.THIN, 160, 0.2) < worth_of(Film.THIN, 40, 0.0) < worth_of(Film.THIN, 90, 0.01)


def test_the_focus_is_foreseen_over_a_tilt_and_a_curve_and_after_lost_steps():
    rng, heights, errors = np.random.default_rng(2), FocusMap(), []
    for number, place in enumerate(route(150)):
        true_um = 0.005 * place.real + np.sin(place.imag / 300) + 0.5 * (number >= 80)
        errors.append(heights.height_um(place) - true_um)
        heights.add(place, true_um + rng.normal(0, 0.08))
    assert np.std(errors[10:80]) < 0.15
    assert errors[80] == pytest.approx(-0.5, abs=0.25) and np.abs(errors[85:]).max() < 0.4
