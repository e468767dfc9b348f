"""A phone on the eyepiece, and a box with no camera."""

import itertools
import json
import subprocess

import cv2
import pytest
from playwright.sync_api import expect

from phones import judge, sees, serving, smearbox, tap
from smearbox.exam.terms import REFERENCE_CELL, Film
from smearbox.hardware.cameras import open_camera
from smearbox.simulation.slide import SimulatedSlide
from stations import running


def pick(phone, button, paths):
    with phone.expect_file_chooser() as chooser:
        tap(phone, button)
    chooser.value.set_files(paths)
    return chooser.value.element


def real_photos(shared_data, name, chosen):
    images = json.loads((shared_data / name / "val.json").read_text())["images"]
    return sorted(shared_data / name / image["file_name"] for image in images if chosen(image))[:3]


@pytest.mark.parametrize("film", Film)
def test_real_photos_become_a_signed_result_with_scans_counts(film, shared_data, tmp_path, phone):
    if film is Film.THIN:
        paths, scale = real_photos(shared_data, "thin/nih-phone", lambda image: image["group"] == "C48P9thinF"), ()
    else:
        paths = real_photos(shared_data, "thick/lacuna", lambda image: image["width"] == 4032)
        scale = "--um-per-px", 0.045
    scan = subprocess.check_output(smearbox("scan", *paths, "--film", film, *scale, "--json"))
    counts = json.loads(scan.splitlines()[-1])["counts"]
    assert counts["parasite"] and counts[REFERENCE_CELL[film]]

    with serving("--demo", "--camera", "none", "--data-dir", tmp_path) as url:
        phone.goto(url)
        tap(phone, f"Start {film} film")
        pick(phone, "Choose photos", paths)
        if film is Film.THICK:
            sees(phone, "These photos need a scale")
            phone.get_by_text("This phone's scale", exact=True).tap()
            phone.get_by_label("µm per pixel, in pictures of 4032").fill("0,045")
            tap(phone, "Use this scale")
        expect(phone.locator("#photos .counted")).to_have_count(len(paths))
        expect(phone.locator("#busy")).to_be_hidden()
        expect(phone.locator("[data-text=suspects]")).to_have_text(str(counts["parasite"]))
        sees(phone, paths[0].name)

        tap(phone, "Review")
        judge(phone, "Yes")
        phone.goto(f"{url}slides/1")
        tap(phone, "Finish")
        phone.get_by_label("P. falciparum").check()
        phone.get_by_label("Count pending").check()
        tap(phone, "Sign as Demo")
        if film is Film.THIN:
            # This film's undecided suspects would raise an alert.
            phone.locator("#despite").get_by_role("checkbox").check()
            tap(phone, "Sign as Demo")
        sees(phone, "Print")
        examination = phone.request.get(f"{url}api/examinations/1").json()
    assert (examination["slides"][0]["counts"], examination["results"][0]["outcome"]) == (counts, "positive")


def test_sending_goes_on_after_lost_answers_and_a_thin_film_gives_the_scale(tmp_path, phone):
    thick = SimulatedSlide(Film.THICK, 3, parasites_per_ul=20_000)
    for number in range(2):
        cv2.imwrite(str(tmp_path / f"<b>{number}.bmp"), thick.render(200 * number, 0, 1000, 750, 0.16))
    cv2.imwrite(str(tmp_path / "thin.png"), SimulatedSlide(Film.THIN).render(0, 0, 1000, 750, 0.16))
    pieces = itertools.count()

    def lose_every_other_answer(route):
        response = route.fetch()
        route.fulfill(response=response) if next(pieces) % 2 else route.abort()

    with running(tmp_path / "data", open_camera("none"), um_per_px=None, serve=True) as box:
        box.start()
        phone.goto(f"{box.url}/slides/1")
        phone.route("**/photos/*.bmp?*", lose_every_other_answer)
        pick(phone, "Choose photos", sorted(tmp_path.glob("*.bmp")))
        sees(phone, "These photos need a scale")
        phone.reload()
        assert pick(phone, "Photo of a thin film", tmp_path / "thin.png").get_attribute("capture") == "environment"
        expect(phone.locator("#photos .counted")).to_have_count(2)
        sees(phone, "<b>0.bmp")
        assert (box.slide["fields"], next(pieces)) == (2, 8)
        sees(phone, "The detection limit is not yet checked")
        phone.get_by_role("button", name="Take back").dblclick()
        expect(phone.locator("#photos .undone")).to_have_count(1)
        expect(phone.get_by_role("button", name="Take back")).to_be_enabled()
        assert box.slide["fields"] == 1
