import hashlib
import io
import json
import zipfile
from dataclasses import asdict

import pytest

from registers import enter, positive, store_field
from smearbox.exam.terms import Film
from smearbox.records.slides import slides_of
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detector import Detector
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import load_picture
from stations import UM_PER_PX, running, touring_camera

MODELS = "/administration/models"
SHIPPED = load_bundle(shipped_path(Film.THICK))


@pytest.fixture
def box(tmp_path):
    with running(tmp_path) as started:
        yield started


def bundle(network=SHIPPED.network, **card):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, part in {**SHIPPED.parts, "model.tflite": network}.items():
            archive.writestr(name, part)
        archive.writestr("model.json", json.dumps(SHIPPED.card.model_dump(mode="json") | card))
    return file.getvalue()


def post(box, path, **form):
    # Closing the answer closes the temporary file that a large upload is sent from.
    with box.client.post(MODELS + path, data=form, follow_redirects=True) as answer:
        return answer


def offer(box, content):
    """Upload a bundle, and then ask for it to be installed whatever its trial said."""
    trial = post(box, "/try", bundle=(io.BytesIO(content), "adapted.zip"))
    return trial, post(box, "/install", sha256=hashlib.sha256(content).hexdigest())


def reads_the_next_slide(box):
    serial = box.start("next")["serial"]
    with box.database.read() as connection:
        return slides_of(connection, serial)[0].bundle_sha256


def confirm_what_the_shipped_model_finds(box):
    picture = touring_camera(parasites_per_ul=60_000).picture()
    found = [each.box for each in Detector(SHIPPED).detect(picture, UM_PER_PX) if each.label == "parasite"]
    suspects = [dict(zip(("x", "y", "width", "height"), each, strict=True), verdict="confirmed") for each in found]
    store_field(box.database, box.pictures, enter(box.database, "P-1", positive()), *suspects, picture=picture)


def test_a_bundle_is_tried_installed_and_taken_back(box):
    confirm_what_the_shipped_model_finds(box)
    adapted = bundle(recipe={"adapted": True})
    trial, installed = offer(box, adapted)
    assert "Fields tried: 1" in trial.text
    assert "The new model is in use" in installed.text
    assert reads_the_next_slide(box) == hashlib.sha256(adapted).hexdigest()

    post(box, "/thick/restore", in_use="thick-0001.zip")
    assert reads_the_next_slide(box) == SHIPPED.sha256


def test_a_model_that_misses_the_clinics_parasites_cannot_be_installed(box):
    confirm_what_the_shipped_model_finds(box)
    trial, _ = offer(box, bundle(performance=asdict(SHIPPED.card.performance) | {"threshold": 0.99999}))
    assert "misses too many of the parasites" in trial.text
    assert reads_the_next_slide(box) == SHIPPED.sha256


def test_a_file_that_is_no_working_model_cannot_be_installed(box):
    for content in (b"not a zip", bundle()[:-40], bundle(b"no network"), bundle(format=4), bundle(stages=["ring"])):
        trial, _ = offer(box, content)
        assert (trial.status_code, "cannot be used as a model" in trial.text) == (422, True)
    assert reads_the_next_slide(box) == SHIPPED.sha256


def test_a_half_read_slide_is_finished_by_the_model_that_began_it(box):
    box.press(first := box.start("P-1"))
    offer(box, content := bundle())
    box.press(second := box.start("P-2"))
    post(box, "/thick/restore", in_use="thick-0001.zip")
    assert reads_the_next_slide(box) == SHIPPED.sha256
    for slide, sha256 in ((first, SHIPPED.sha256), (second, hashlib.sha256(content).hexdigest())):
        box.post(f"/examinations/{slide['serial']}/slides", film="thick")
        box.post(f"/slides/{slide['id']}/identify")
        finished = box.press(slide)["slide"]
        assert (finished["fields"], finished["bundle_sha256"]) == (2, sha256)


def test_the_export_is_a_set_that_training_reads(box, tmp_path):
    assert "No signed slide" in box.client.get("/reports/training-thick.zip", follow_redirects=True).text
    store_field(box.database, box.pictures, enter(box.database, "P-1", positive()), "confirmed", "rejected", "unsure")
    path = tmp_path / "export.zip"
    path.write_bytes(box.client.get("/reports/training-thick.zip").data)
    dataset = read_dataset(path)
    (field,) = dataset.fields
    assert (dataset.film, field.um_per_px, field.complete, dataset.bad_boxes) == (Film.THICK, 0.16, set(), ())
    assert [(mark.box, mark.rejected, mark.unsure) for mark in field.marks] == [
        ((5, 30, 20, 20), False, False),
        ((30, 30, 20, 20), True, False),
        ((55, 30, 20, 20), False, True),
    ]
    assert load_picture(field.path).shape == (96, 128, 3)
