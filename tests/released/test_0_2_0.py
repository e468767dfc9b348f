"""What release 0.2.0 stored opens whole. 0.2.0/make.py says how it was written."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from old_records import assert_whole, finish, opened, take_up
from smearbox.exam.terms import Film
from smearbox.vision.bundle import load_bundle, shipped_path
from stations import running, touring_camera

RELEASED = Path(__file__).with_name("0.2.0")
EXAMINATIONS = json.loads((RELEASED / "examinations.json").read_text())
BY_CODE = {each["patient_code"]: each for each in EXAMINATIONS}
WAITING = json.loads((RELEASED / "waiting.json").read_text())


def test_a_data_folder_is_whole_and_its_half_read_slides_go_on_with_their_own_models(tmp_path):
    with opened(RELEASED, "data-folder", tmp_path) as box:
        assert_whole(box, EXAMINATIONS, all_pictures=True)
        (then,) = BY_CODE["HALF-THICK"]["slides"]
        # The waiting proposals are judged from the stored JPEG, where 0.2.0 had their crops.
        assert then["counts"]["parasite"] > WAITING["counts"]["parasite"] + 5
        assert box.slide["counts"]["parasite"] == pytest.approx(then["counts"]["parasite"], abs=2)
        for code in ("HALF-THICK", "HALF-THIN"):
            slide = take_up(box, BY_CODE[code])
            now = box.press(slide)["slide"]
            assert (now["fields"], now["bundle_sha256"]) == (slide["fields"] + 1, slide["bundle_sha256"])
            finish(box, slide)
        assert box.start("NEXT", "thin")["bundle_sha256"] == BY_CODE["PHOTO"]["slides"][0]["bundle_sha256"]


def test_a_backup_is_whole_and_waiting_proposals_whose_model_is_lost_go_to_the_reader(tmp_path):
    with opened(RELEASED, "backup-small", tmp_path) as box:
        assert_whole(box, EXAMINATIONS, all_pictures=False)
        assert box.slide["counts"]["parasite"] == WAITING["counts"]["parasite"] + WAITING["unjudged"]
        finish(box, box.slide)


def test_what_was_learnt_is_fitted_again_for_todays_model_from_the_stored_pictures(tmp_path):
    with opened(RELEASED, "data-folder", tmp_path) as box:
        learning = box.station.learning.state(Film.THICK, 60)
        assert (learning.parasites, learning.look_alikes) == (10, 8)
        (camera,) = learning.sources
        # Whether the new head is used is for its own trial to say.
        assert camera.failing or camera.in_use.base_sha256 == load_bundle(shipped_path(Film.THICK)).sha256


def test_its_photos_and_imports_keep_their_sources(tmp_path):
    with opened(RELEASED, "data-folder", tmp_path) as box:
        take_up(box, BY_CODE["IMPORTED"])
        finish(box, box.slide)
        assert [each.kind for each in box.station.learning.state(Film.THIN).sources] == ["camera", "folders", "phone"]


def test_its_shipped_bundle_serves_as_a_clinics_own(tmp_path):
    with tarfile.open(RELEASED / "data-folder.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    (kept,) = (tmp_path / "old").glob("models/kept/thick-*.zip")
    (tmp_path / "models").mkdir()
    shutil.copy(kept, tmp_path / "models" / "thick-0001.zip")
    with running(tmp_path, touring_camera(parasites_per_ul=20_000)) as box:
        slide = box.press(box.start())["slide"]
    assert (f"thick-{slide['bundle_sha256']}.zip", slide["counts"]["parasite"] > 3) == (kept.name, True)
