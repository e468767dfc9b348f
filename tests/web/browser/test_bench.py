"""Counting, in Chromium at phone size."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from phones import figure, just_arrived, press, sees, serving, smearbox, tap
from registers import enter, store_field
from smearbox.exam.terms import REFERENCE_CELL, Film
from smearbox.hardware.fakes import FakeCamera
from smearbox.simulation.camera import Tour
from stations import SHORT, UM_PER_PX, running, touring_camera, wait_for

FIELDS = 3


def simulated_fields(_request, folder):
    camera = touring_camera(Film.THIN)
    for number in range(FIELDS):
        cv2.imwrite(str(folder / f"{number}.png"), camera.still())
    return Film.THIN, UM_PER_PX


def real_fields(request, folder):
    source = request.getfixturevalue("shared_data") / "thick" / "four-species"
    images = json.loads((source / "val.json").read_text())["images"][:FIELDS]
    for image in images:
        shutil.copy(source / image["file_name"], folder)
    return Film.THICK, images[0]["um_per_px"]


@pytest.mark.parametrize("fill", [simulated_fields, real_fields])
def test_the_page_counts_what_scan_counts_and_has_it_after_a_restart(fill, request, tmp_path, phone):
    (folder := tmp_path / "fields").mkdir()
    film, um_per_px = fill(request, folder)
    scan = subprocess.check_output(smearbox("scan", folder, "--film", film, "--um-per-px", um_per_px, "--json"))
    counts = json.loads(scan.splitlines()[-1])["counts"]
    cells, suspects = str(counts[REFERENCE_CELL[film]]), str(counts["parasite"])
    assert cells != "0"

    options = "--demo", "--data-dir", tmp_path, "--camera", folder, "--um-per-px", um_per_px
    with serving(*options) as url:
        phone.goto(url)
        tap(phone, f"Start {film} film")
        for _ in range(FIELDS):
            press(phone)
        expect(figure(phone, "cells")).to_have_text(cells)
        expect(figure(phone, "suspects")).to_have_text(suspects)
    sees(phone, "No answer from the box")

    with serving(*options) as url:
        phone.goto(url)
        tap(phone, "This slide is on the stage")
        # The folder starts again at its first field, which the restarted box must know.
        press(phone)
        sees(phone, "Counted already")
        expect(figure(phone, "cells")).to_have_text(cells)
        expect(figure(phone, "suspects")).to_have_text(suspects)


def test_every_open_phone_follows_the_button_the_keyboard_and_undo(tmp_path, phone):
    with running(tmp_path, serve=True) as box:
        box.start()
        other = phone.context.new_page()
        for page in (other, phone):
            page.goto(box.url)
        box.button.press()
        sees(other, "Counted. Cells")
        first = str(box.slide["counts"]["wbc"])
        phone.keyboard.press("Space")
        wait_for(lambda: box.slide["fields"] == 2)
        expect(figure(phone, "cells")).to_have_text(str(box.slide["counts"]["wbc"]))
        tap(phone, "Undo")
        sees(other, "The last field is undone")
        expect(figure(other, "cells")).to_have_text(first)


def test_finish_leads_to_signing_from_a_page_that_has_lingered_and_stops_the_count(tmp_path, phone):
    with running(tmp_path, serve=True) as box:
        phone.goto(box.url)
        tap(phone, "Start thick film")
        press(phone)
        for disturbed in (False, True):
            # The page's poll is then waiting at the box.
            phone.wait_for_timeout(2500)
            if disturbed:
                phone.route(
                    "**/sign", lambda way: (box.post("/bench/leave"), phone.wait_for_timeout(700), way.continue_())
                )
            tap(phone, "Finish")
            sees(phone, "Sign as Demo")
            wait_for(lambda: not box.slide["identified"])
            assert phone.url.endswith("/sign")
            phone.go_back()
            tap(phone, "This slide is on the stage")
            sees(phone, "Count field")


def test_a_slow_double_tap_on_start_answers_nothing_on_the_next_page(tmp_path, phone):
    with running(tmp_path, serve=True) as box:
        box.post(f"/slides/{box.start()['id']}/park")
        phone.goto(box.url)
        phone.get_by_role("button", name="Start thick film").tap(trial=True)
        box.post("/bench/leave")
        with just_arrived(phone):
            with phone.expect_navigation():
                tap(phone, "Start thick film")
            for name in ("Review or sign it", "No, park it", "This slide is on the stage"):
                phone.get_by_text(name).tap(force=True)
        assert not box.slide["identified"]
        tap(phone, "This slide is on the stage")
        sees(phone, "Count field")


def test_an_open_page_never_turns_into_another_patients(tmp_path, phone):
    with running(tmp_path, serve=True) as box:
        box.start("FATIMA")
        phone.goto(box.url)
        box.start("GRACE")
        sees(phone, "This slide is parked")
        phone.reload()
        expect(phone.get_by_role("heading", name="FATIMA")).to_be_visible()
        tap(phone, "Resume")
        tap(phone, "This slide is on the stage")
        press(phone)
        assert [box.get(f"/slides/{number}")["fields"] for number in (1, 2)] == [1, 0]


def test_the_wrong_objectives_button_clears_the_count(tmp_path, phone):
    with running(tmp_path, serve=True, um_per_px=0.6 * UM_PER_PX) as box:
        box.press_until(box.start(), lambda slide: slide["advice"]["step"] == "check-objective")
        phone.goto(box.url)
        tap(phone, "Count this film again")
        sees(phone, "Keep going")
        assert (box.slide["fields"], box.slide["identified"]) == (0, True)


def test_a_sweep_draws_its_map_and_says_what_to_do(tmp_path, phone):
    with running(tmp_path, touring_camera(parasites_per_ul=0), serve=True, settings={"thresholds": SHORT}) as box:
        box.start()
        box.camera.refocus(12)
        phone.goto(box.url)
        sees(phone, "Keep going")
        expect(phone.locator("#focus")).to_have_attribute("data-state", "blurred")
        tap(phone, "Sweep")
        expect(figure(phone, "news")).to_be_visible()
        assert box.slide["fields"] == 0

        box.camera.refocus(0)
        box.camera.tour = Tour.SWEEP
        expect(figure(phone, "go_on")).to_be_visible()
        expect(figure(phone, "sweep")).to_have_text("Sweep")
        box.camera.tour = None
        expect(phone.get_by_alt_text("Map of the film covered")).to_be_visible()
        expect(phone.locator("#focus")).to_have_attribute("data-state", "sharp")
        assert float(figure(phone, "standard_fields").inner_text()) >= 1


def test_the_guided_set_up_measures_the_scale_and_is_kept(tmp_path, phone):
    thin = touring_camera(Film.THIN, parasites_per_ul=0)
    camera = FakeCamera([thin.still()])
    glass = np.random.default_rng(0).normal(225, 1.5, (480, 640, 3)).astype(np.uint8)
    with running(tmp_path, camera, serve=True, um_per_px=None) as box:
        phone.goto(box.url)
        tap(phone, "Set up the microscope")
        expect(phone.locator("#focus")).to_have_attribute("data-state", "sharp")
        tap(phone, "Measure the red cells")
        tap(phone, "Take the blank picture")
        sees(phone, "There is film in view")
        camera.show(glass)
        tap(phone, "Take the blank picture")
        tap(phone, "Check this field")
        sees(phone, "check again")
        assert box.station.optics.calibration is None
        camera.show(thin.still())
        tap(phone, "Check this field")
        tap(phone, "Save the set-up")
        sees(phone, "The microscope is set up")
        assert "The microscope is set up" in box.client.post("/set-up/save", follow_redirects=True).text
    with running(tmp_path, camera, um_per_px=None) as box:
        assert box.station.optics.calibration.um_per_px == pytest.approx(UM_PER_PX, rel=0.1)
        assert box.press(box.start(film="thin"))["last"]["used"]


def test_a_missed_parasite_is_marked_on_the_whole_field_and_its_stage_corrected(tmp_path, phone):
    with running(tmp_path, touring_camera(parasites_per_ul=0), serve=True) as box:
        box.press(slide := box.start())
        phone.goto(f"{box.url}/slides/{slide['id']}/review")
        tap(phone, "Mark a parasite that the box missed")
        phone.locator("#whole").tap(position={"x": 12, "y": 12})
        tap(phone, "Mark a gametocyte")
        sees(phone, "✓ Gametocyte")
        assert (box.slide["confirmed"], box.slide["density"]) == (1, None)
        tap(phone, "Ring")
        sees(phone, "✓ Ring")
        assert box.slide["density"]["per_ul"] > 0


def test_undo_takes_one_field_for_a_double_tap_and_asks_about_a_confirmed_parasite(tmp_path, phone):
    with running(tmp_path, touring_camera(parasites_per_ul=0), serve=True) as box:
        box.press(box.start(), 3)
        box.post("/fields/2/marks", x=0.1, y=0.1)
        with phone.expect_response("**/api/bench"):
            phone.goto(box.url)
        phone.locator("#undo").dblclick()
        sees(phone, "The last field is undone")
        expect(phone.locator("#problem")).to_be_hidden()
        questions = []
        for answer, fields in (("dismiss", 2), ("accept", 1)):
            phone.reload()
            phone.once("dialog", lambda asked, say=answer: (questions.append(asked.message), getattr(asked, say)()))
            with phone.expect_event("dialog"):
                tap(phone, "Undo")
            expect(figure(phone, "confirmed")).to_have_text(str(fields - 1))
            assert box.slide["fields"] == fields
        assert questions == ["This deletes 1 confirmed parasite, with its picture. Delete it?"] * 2


def test_a_small_bench_stays_awake_shows_the_alert_and_follows_a_corrected_code(tmp_path, phone):
    phone.set_viewport_size({"width": 360, "height": 640})
    with running(tmp_path, serve=True) as box:
        store_field(box.database, box.pictures, enter(box.database, "WRONG"), *["confirmed"] * 4, film=Film.THIN)
        with box.database.write() as connection:
            connection.execute("UPDATE fields SET cells = 20")
        slide = box.post("/examinations/1/slides", film="thin")
        box.post(f"/slides/{slide['id']}/identify")
        phone.goto(box.url)
        expect(figure(phone, "alert")).to_be_visible()
        alert = figure(phone, "alert").bounding_box()
        assert alert["y"] + alert["height"] < phone.locator(".dock").bounding_box()["y"]

        # What Chrome asks of a video before it keeps the screen on for it.
        video = phone.locator("#awake")
        expect(video).to_be_in_viewport(ratio=1)
        wait_for(lambda: video.evaluate("video => !video.paused && video.videoWidth > 0 && !!video.srcObject"))

        box.client.post("/examinations/1/patient", data={"patient_code": "RIGHT"})
        expect(phone.get_by_role("heading", name="RIGHT")).to_be_visible()
        tap(phone, "Park")
        sees(phone, "New slide")
        expect(video).to_have_count(0)
