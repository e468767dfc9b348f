from dataclasses import replace

import cv2
import numpy as np
import pytest

from labelled_sets import UM_PER_PX, simulated_field, write_coco
from smearbox.exam.terms import Film, Label
from smearbox.vision.bundle import HEAD_FILE, NETWORK_FILE, TRUNK_FILE, load_bundle, shipped_path
from smearbox.vision.detection import Detection
from smearbox.vision.detector import Detector
from smearbox_train.adapting.trial import AdaptationError, recalibrated, require_no_shortcoming, set_aside
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import DatasetError, load_picture
from smearbox_train.datasets.pairs import carry_labels
from smearbox_train.scoring.outcomes import judge

CARD = load_bundle(shipped_path(Film.THICK)).card


def misread(folder):
    """A camera that the shipped model fails on: it gives the colours in the wrong order, and faintly."""
    for path in folder.glob("*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path))[..., [2, 0, 1]] // 10 + 170)


@pytest.mark.usefixtures("one_thread")
def test_adapt_learns_a_clinics_camera(run, tmp_path):
    labels = write_coco(tmp_path / "reviewed.json", Film.THICK, range(8))
    write_coco(tmp_path / "negative.json", Film.THICK, [20], parasites_per_ul=0)
    write_coco(tmp_path / "unread.json", Film.THICK, [21])
    for name in ("reviewed", "negative", "unread"):
        misread(tmp_path / name)
    inputs = labels, "--negative", tmp_path / "negative", "--unlabelled", tmp_path / "unread", "--um-per-px", UM_PER_PX

    said = run("adapt", "thick", *inputs, "--steps", 90, "--out", tmp_path / "clinic.zip")

    before, after = next(map(float, line.split()[-2:]) for line in said.splitlines() if line.startswith("parasite AP"))
    assert after > before
    adapted, shipped = load_bundle(tmp_path / "clinic.zip"), load_bundle(shipped_path(Film.THICK))
    assert all(adapted.parts[name] != shipped.parts[name] for name in (NETWORK_FILE, TRUNK_FILE, HEAD_FILE))
    card = adapted.card
    guarded = set(Detector(adapted).second_look.reference["species"])
    assert guarded >= {b"unnamed", b"falciparum", b"vivax", b"ovale", b"malariae"}
    assert card.performance.parasites < CARD.performance.parasites
    assert card.training_sets[-1].name == "a clinic's own fields"


def test_adapt_refuses_without_local_parasites(run, data, tmp_path):
    inputs = "--negative", data / "thick" / "val", "--um-per-px", UM_PER_PX
    assert "0 labelled parasites" in run("adapt", *inputs, "--film", "thick", "--out", tmp_path / "new.zip", status=1)
    assert not list(tmp_path.iterdir())


def test_no_slide_is_both_learnt_from_and_checked_on(data):
    fields = [replace(f, group=str(i // 2)) for i, f in enumerate(read_dataset(data / "thick" / "train.json").fields)]
    learn, check = set_aside(fields)
    assert len(learn) + len(check) == len(fields)
    assert {field.group for field in learn}.isdisjoint(field.group for field in check)


def test_a_model_that_lost_recall_is_refused(data):
    fields, shipped = read_dataset(data / "thick" / "val.json").fields, load_bundle(shipped_path(Film.THICK))
    half = np.median(
        [
            d.score
            for f in fields
            for d in Detector(shipped).detect(load_picture(f.path), f.scale)
            if d.label is Label.PARASITE
        ]
    )
    strict = CARD.model_copy(update={"performance": replace(CARD.performance, threshold=half)})
    worse = Detector(replace(shipped, card=strict))

    require_no_shortcoming(Detector(shipped), worse, fields)
    with pytest.raises(AdaptationError, match="Keep the former one"):
        require_no_shortcoming(worse, Detector(shipped), fields)


def test_an_adapted_threshold_keeps_the_recipes_least_recall(data):
    fields = read_dataset(data / "thick" / "val.json").fields

    def outcome(field, rng):
        found = [Detection(mark.label, rng.uniform(0.1, 0.9), mark.box) for mark in field.marks]
        invented = [Detection(Label.PARASITE, 0.4, (-100, -100, 9, 9))] * 10 * len(found)
        return judge(field, Film.THICK, 0.005, found + invented)

    def recall(min_recall):
        card = CARD.model_copy(update={"recipe": CARD.recipe | {"min_recall": min_recall}})
        after = [outcome(field, np.random.default_rng(0)) for field in fields]
        performance = recalibrated(card, [judge(field, Film.THICK, 0.005, []) for field in fields], after).performance
        return performance.sensitivity_at(performance.threshold)

    assert recall(0) < 0.8 < 0.95 <= recall(0.95)


def test_labels_are_carried_to_a_turned_and_closer_view(tmp_path):
    good = read_dataset(write_coco(tmp_path / "good.json", Film.THIN, [1]))
    moved = cv2.getRotationMatrix2D((200, 160), 8, 1.4)
    (tmp_path / "cheap").mkdir()
    seen = cv2.warpAffine(simulated_field(Film.THIN, 1)[0], moved, (400, 320))
    cv2.imwrite(str(tmp_path / "cheap" / "1.JPG"), cv2.GaussianBlur(seen, (0, 0), 1.5) // 2 + 80)

    (field,) = carry_labels(good, tmp_path / "cheap").fields

    assert field.scale == pytest.approx(UM_PER_PX / 1.4, rel=0.02)
    assert field.knows_all(Label.PARASITE)
    places = np.array([moved @ (*mark.centre, 1) for mark in good.fields[0].marks])
    assert len(field.marks) > 10
    assert all(np.hypot(*(places - mark.centre).T).min() < 2 for mark in field.marks)


def test_pictures_of_other_film_are_not_taken_for_pairs(tmp_path):
    good = read_dataset(write_coco(tmp_path / "good.json", Film.THIN, [1]))
    (tmp_path / "cheap").mkdir()
    cv2.imwrite(str(tmp_path / "cheap" / "1.png"), simulated_field(Film.THIN, 2)[0])
    with pytest.raises(DatasetError, match="lines up"):
        carry_labels(good, tmp_path / "cheap")
