import json
import shutil

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from smearbox.cli import main
from smearbox.exam.terms import Film
from stations import running, touring_camera


def smearbox(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def study(tmp_path):
    for seed, name in enumerate(("p1", "p2")):
        (tmp_path / "study" / name).mkdir(parents=True)
        camera = touring_camera(Film.THIN, seed, parasites_per_ul=300_000)
        for number in range(2):
            cv2.imwrite(str(tmp_path / "study" / name / f"{number}.png"), camera.still())
    return tmp_path / "study"


def bring_in(study):
    return smearbox("import", study, "--film", "thin", "--data-dir", study.parent / "data")


def release(box, slide):
    """These films' undecided suspects would raise an alert, so a result without one is queried."""
    box.sign(slide, outcome="positive", species=["falciparum"], count_pending=True, despite=["suspects-undecided"])


def counts_of_scan(folder):
    return json.loads(smearbox("scan", folder, "--film", "thin", "--json").stdout.splitlines()[-1])["counts"]


def test_a_folder_with_a_control_slides_code_becomes_no_patient(study):
    with running(study.parent / "data") as box:
        box.client.post("/administration/controls", data={"code": "P-01", "outcome": "negative"})
        assert "p1 is a control slide's code" in bring_in(study).output
        assert [each["patient_code"] for each in box.get("/examinations")["examinations"]] == ["p2"]


def test_a_study_becomes_examinations_with_scans_counts_while_the_daemon_runs(study):
    with running(study.parent / "data") as box:
        on_stage = box.start("at the bench")
        assert bring_in(study).exit_code == 0
        assert box.slide["id"] == on_stage["id"]
        for serial, name in ((2, "p1"), (3, "p2")):
            examination = box.get(f"/examinations/{serial}")
            (slide,) = examination["slides"]
            assert (examination["patient_code"], slide["counts"]) == (name, counts_of_scan(study / name))
        assert [field["source"] for field in box.get(f"/slides/{slide['id']}/fields")["fields"]] == ["0.png", "1.png"]
        box.decide(box.suspects(slide)[:2], "confirmed")
        release(box, slide)


def test_a_study_goes_from_pictures_to_a_comparison(study):
    reference, scanned, exported = (study.parent / name for name in ("reference.csv", "scan.csv", "register.csv"))
    reference.write_text("Slide,Microscopy,Density\nP-01,Pf,300000\nP-02,Pf,300000\n")
    smearbox("scan", study, "--film", "thin", "--slides", "--threads", "1", "--csv", scanned)
    unreviewed = json.loads(smearbox("compare", scanned, reference, "--json").stdout)
    assert (unreviewed["sensitivity"], unreviewed["in_stated_interval"]["of"]) == (None, 2)
    bring_in(study)
    with running(study.parent / "data") as box:
        (slide,) = box.get("/examinations/1")["slides"]
        box.decide(box.suspects(slide)[:2], "confirmed")
        release(box, slide)
        exported.write_bytes(box.client.get("/reports/register.csv").data)
    found = json.loads(smearbox("compare", exported, reference, "--json").stdout)
    assert [(each["sensitivity"]["count"], each["flow"]["no-result"]) for each in found["comparisons"]] == [(1, 1)] * 2
    assert found["models"]["thin_model"] == {slide["bundle_sha256"]: 1}


def test_a_second_import_adds_only_what_is_new(study):
    later = shutil.move(study / "p1/1.png", study.parent)
    bring_in(study)
    shutil.move(later, study / "p1")
    again = bring_in(study)
    assert (again.exit_code, again.stdout.count("(imported before)")) == (0, 2)
    with running(study.parent / "data") as box:
        assert [box.get(f"/examinations/{serial}")["slides"][0]["fields"] for serial in (1, 2)] == [2, 2]
        assert box.client.get("/api/examinations/3").status_code == 404


def test_bad_slides_are_named_and_stop_no_other(study):
    (study / "a empty").mkdir()
    shutil.copytree(study / "p1", study / ("long " * 9).strip())
    (study / "p1/2.jpg").write_bytes(b"no picture")
    result = bring_in(study)
    assert (result.exit_code, result.stdout.count("(not imported)")) == (1, 2)
    assert all(cause in result.stderr for cause in ("holds no pictures", "40 characters", "2.jpg is damaged"))
    with running(study.parent / "data") as box:
        assert [box.get(f"/examinations/{serial}")["patient_code"] for serial in (1, 2)] == ["p1", "p2"]


def bring_in_as(folder, film, *options):
    return smearbox("import", folder, "--film", film, "--data-dir", folder.parents[2] / "data", *options)


def folder_of(root, name, film, seed):
    (folder := root / "study" / name).mkdir(parents=True)
    cv2.imwrite(str(folder / "1.png"), touring_camera(film, seed, parasites_per_ul=20_000).still())
    return folder


@pytest.mark.parametrize("shared", ["empty", "ruler", "film"])
def test_folders_of_one_name_that_share_a_file_stay_two_patients(tmp_path, shared):
    ruler = np.tile(np.repeat(np.uint8([[230, 225, 220], [40, 40, 50]]), (28, 4), axis=0), (480, 20, 1))
    for seed, day in enumerate(("mon", "tue")):
        (path := (folder := folder_of(tmp_path, f"{day}/1", Film.THIN, seed)) / "shared.png").touch()
        if shared != "empty":
            cv2.imwrite(str(path), ruler if shared == "ruler" else touring_camera(Film.THIN, 9).still())
        result = bring_in_as(folder, "thin")
    assert ("shared.png is set aside: it was counted for 1, No. 1" in result.stderr) == (shared == "film")
    with running(tmp_path / "data") as box:
        assert [box.get(f"/slides/{number}")["fields"] for number in (1, 2)] == [1 + (shared == "film"), 1]


def test_a_patients_two_films_become_one_examination_with_its_purpose_and_date(tmp_path):
    told = "--um-per-px", 0.16, "--purpose", "follow-up", "--date", "2025-11-03"
    for film, name in ((Film.THICK, "R1 07"), (Film.THIN, "r1-7")):
        assert bring_in_as(folder := folder_of(tmp_path, f"{film}/{name}", film, 1), film, *told).exit_code == 0
    assert "another purpose or date" in bring_in_as(folder, "thin").stderr
    assert "has not come yet" in bring_in_as(folder, "thin", "--date", "2999-01-01").stderr
    with running(tmp_path / "data") as box:
        (examination,) = box.get("/examinations")["examinations"]
        assert (examination["purpose"], examination["examined_at"]) == ("follow-up", "2025-11-03T00:00:00")
        assert [slide["fields"] for slide in box.get("/examinations/1")["slides"]] == [1, 1]


def test_a_corrected_scale_is_used_until_the_slide_has_been_reviewed(tmp_path):
    folder = folder_of(tmp_path, "thick/p1", Film.THICK, 1)
    with running(tmp_path / "data") as box:
        for um_per_px in (0.14, 0.16):
            assert bring_in_as(folder, "thick", "--um-per-px", um_per_px).exit_code == 0
            (field,) = box.get("/slides/1/fields")["fields"]
            assert field["um_per_px"] == um_per_px
        box.decide(box.suspects({"id": 1})[:1], "confirmed")
        refused = bring_in_as(folder, "thick", "--um-per-px", 0.15)
        assert (refused.exit_code, "former scale" in refused.stderr, box.get("/slides/1")["confirmed"]) == (1, True, 1)


def test_a_folder_whose_code_was_corrected_opens_nothing_under_the_old_one(tmp_path):
    bring_in_as(folder := folder_of(tmp_path, "st/P-11", Film.THIN, 1), "thin")
    with running(tmp_path / "data") as box:
        box.client.post("/examinations/1/patient", data={"patient_code": "Q-7"})
        cv2.imwrite(str(folder / "2.png"), touring_camera(Film.THIN, 2).still())
        refused = bring_in_as(folder, "thin")
        assert (refused.exit_code, "were counted for Q-7, No. 1" in refused.stderr) == (1, True)
        assert "take out 1.png." in refused.stderr
        assert bring_in_as(folder.rename(folder.with_name("Q-7")), "thin").exit_code == 0
        assert [each["patient_code"] for each in box.get("/examinations")["examinations"]] == ["Q-7"]
        assert box.get("/slides/1")["fields"] == 2
