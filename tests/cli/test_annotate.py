from itertools import combinations
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.cli.scan.annotate import annotate, place_labels
from smearbox.cli.scan.best_sheet import BestSheet
from smearbox.exam.terms import Label
from smearbox.reading.files.frames import Frame
from smearbox.reading.outcome import Sighting
from smearbox.reading.scanner import ScannedField
from smearbox.vision.detection import Detection

CORNERS = st.lists(st.tuples(st.integers(0, 180), st.integers(0, 130)), min_size=1, max_size=30)


def suspect(x, y, score=0.9, key=0):
    return Sighting(Detection(Label.PARASITE, score, (x, y, 20, 20)), True, True, key)


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(CORNERS)
def test_labels_hide_neither_each_other_nor_a_square(corners):
    squares = [(x, y, x + 20, y + 20) for x, y in corners]
    labels = [label for label in place_labels(squares, (30, 14), (150, 200)) if label]
    assert labels
    assert not any(overlap(a, b) for a, b in combinations(labels, 2))
    assert not any(overlap(label, square) for label in labels for square in squares)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(CORNERS)
def test_nothing_is_drawn_over_a_suspect(corners):
    picture = np.full((150, 200, 3), 180, np.uint8)
    cell = Sighting(Detection(Label.RBC, 0.9, (50, 40, 70, 70)), True, True, 0)
    drawn = annotate(picture, [cell, *(suspect(x, y) for x, y in corners)], "set aside: repeat")
    assert (drawn != picture).any()
    assert all((drawn[y : y + 20, x : x + 20] == 180).all() for x, y in corners)


def test_the_sheet_shows_the_clearest_sight_of_the_best_suspects_in_order():
    sheet = BestSheet(2)
    for shade, score, key in ((10, 0.5, 1), (20, 0.7, 2), (30, 0.6, 3), (40, 0.9, 3)):
        frame = Frame(Path("a very long name, " * 9), picture=np.full((200, 200, 3), (shade, 99, 199), np.uint8))
        sheet.add(ScannedField(frame, 0.16, None, suspects=(suspect(90, 90, score, key),)))
    row = sheet.picture("slide")[120]
    assert list(dict.fromkeys(row[row[:, 1] == 99, 0].tolist())) == [40, 20]
