import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from smearbox.exam.terms import Film, Label
from smearbox.vision.bundle import CARD_FILE, HEAD_FILE, BundleError, load_bundle, pack, shipped_path, unpack
from smearbox.vision.detection import Detection
from smearbox.vision.detector import Detector
from smearbox.vision.normalise import WHITE
from smearbox.vision.trial import Shortcoming, Trial, shortcoming
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import load_picture

THIN = Detector(load_bundle(shipped_path(Film.THIN)))


def at(x, y):
    return Detection(Label.PARASITE, 0.5, (x - 5, y - 5, 10, 10))


@pytest.mark.parametrize("um_per_px", [0.045, 0.11, 0.22])
def test_a_crop_is_centred_on_its_suspect_with_the_lamp_taken_out(um_per_px):
    picture = np.full((round(60 / um_per_px), round(80 / um_per_px), 3), (120, 160, 200), np.uint8)
    x, y = round(50 / um_per_px), round(20 / um_per_px)
    cv2.circle(picture, (x, y), round(2 / um_per_px), (60, 80, 100), cv2.FILLED)

    crop = THIN.second_look.crop(THIN.look(picture, um_per_px), at(x, y))

    side, dark = THIN.second_look.card.side_px, crop[..., 1] < 170
    assert np.argwhere(dark).mean(axis=0) == pytest.approx([side / 2] * 2, abs=1.5)
    assert dark.mean() == pytest.approx(np.pi * 2**2 / THIN.second_look.card.side_um**2, rel=0.15)
    assert crop[2, 2] == pytest.approx([WHITE] * 3, abs=3)
    assert crop[side // 2, side // 2] == pytest.approx([WHITE / 2] * 3, abs=3)


def test_what_lies_past_the_pictures_edge_is_clear_glass():
    picture = np.full((300, 400, 3), 200, np.uint8)
    assert THIN.second_look.crop(THIN.look(picture, 0.2), at(0, 299)).min() >= WHITE - 2


@pytest.mark.parametrize("head", [b"", b"\0" * 40, np.full(THIN.second_look.head.size, np.nan, "<f4").tobytes()])
def test_a_damaged_head_is_refused(head):
    with pytest.raises(BundleError, match="second look"):
        Detector(unpack(pack(THIN.bundle.card, {**THIN.bundle.parts, HEAD_FILE: head})))


def test_a_format_1_bundle_keeps_its_thresholds_and_is_written_with_each_once():
    path = Path(__file__).parents[1] / "released" / "0.1.0" / "thin.zip"
    bundle = load_bundle(path)
    assert bundle.card.thresholds == json.loads(zipfile.Path(path, CARD_FILE).read_text())["thresholds"]
    again = unpack(pack(bundle.card, bundle.parts)).card
    assert (again.format, again.thresholds, list(again.cell_thresholds)) == (3, bundle.card.thresholds, [Label.RBC])


def test_white_cells_of_healthy_film_are_named_and_are_no_suspects(shared_data):
    fields = read_dataset(shared_data / "thin" / "white-cells" / "val.json").fields[::5]
    found = [each.label for field in fields for each in THIN.detect(load_picture(field.path), field.scale)]
    assert found.count(Label.WBC) >= 0.85 * len(fields)
    assert found.count(Label.PARASITE) <= 2


def trial(right, wrong=0, *, complete=True, wrong_first=False, cells=10):
    judged = [(0.8, True)] * right + [(0.9 if wrong_first else 0.5, False)] * wrong
    return Trial(confirmed=20, found_on_complete=right * complete, cells=cells, judged=judged, area_mm2=0.01)


@pytest.mark.parametrize(
    ("new", "in_use", "expected"),
    [
        (trial(18, 5), trial(18, 5), None),
        (trial(17), trial(18, 5), Shortcoming.MISSES_PARASITES),
        (trial(20, 9, wrong_first=True), trial(18, 5), Shortcoming.MISSES_PARASITES),
        (trial(16, complete=False), trial(20, complete=False), None),
        (trial(15, complete=False), trial(20, complete=False), Shortcoming.MISSES_PARASITES),
        (trial(18, cells=4), trial(18), Shortcoming.MISSES_CELLS),
        (trial(10), None, None),
        (trial(9), None, Shortcoming.MISSES_PARASITES),
    ],
)
def test_a_new_model_must_find_as_much_at_the_same_false_rate(new, in_use, expected):
    assert shortcoming(new, in_use) is expected
