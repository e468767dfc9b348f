"""The motors' controls, in Chromium on a small phone."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from hands_free import ENDLESS, Microscope, amid_a_scan, at_rest, motorised
from phones import just_arrived, sees, tap


def test_a_scan_is_started_stopped_from_any_page_and_a_suspect_is_fetched(tmp_path, phone):
    phone.set_viewport_size({"width": 360, "height": 640})
    scope = Microscope(parasites_per_ul=8000)
    with motorised(tmp_path, scope, serve=True) as box:
        slide = box.start()
        phone.goto(box.url)
        phone.get_by_text("Move and focus by hand").tap()
        with phone.expect_response("**/move"):
            tap(phone, "Right")
        assert scope.microscope.place.real > 10
        phone.get_by_text("Move and focus by hand").tap()

        with amid_a_scan(box, slide, fields=20, start=lambda: tap(phone, "Scan")) as moves:
            sees(phone, "This may be positive")
            expect(phone.locator("#map")).to_be_visible()
            expect(phone.get_by_role("button", name="Stop", exact=True)).to_be_in_viewport()
            tap(phone, "Review now")
            sees(phone, "Is this a parasite?")
            with phone.expect_response("**/stop"):
                tap(phone, "Stop the motors")
        assert not at_rest(box)["slide"]["scanning"] and scope.moves == moves

        phone.locator(".tile").first.tap()
        tap(phone, "Bring it under the objective")
        sees(phone, "Here it is, in the ring")
        assert scope.moves > moves


def test_a_tap_meant_for_stop_does_nothing_once_a_colleague_has_stopped_the_scan(tmp_path, phone):
    with motorised(tmp_path, Microscope(), serve=True) as box:
        slide, posted = box.start(), []
        phone.goto(box.url)
        with amid_a_scan(box, slide, fields=3):
            expect(phone.locator("#stop")).to_be_visible()
            phone.on("request", lambda request: request.method == "POST" and posted.append(request.url))
            # The taps come as Stop goes, however slow this computer is.
            phone.evaluate("""() => new MutationObserver((_, watcher) => {
                if (!document.getElementById("stop").hidden) return;
                watcher.disconnect();
                for (const id of ["undo", "scan", "press"]) document.getElementById(id).click();
            }).observe(document.getElementById("stop"), { attributes: true })""")
            box.post(f"/slides/{slide['id']}/autoscan", on=False)
        expect(phone.locator("#scan")).to_be_visible()
        phone.wait_for_timeout(2100)
        with phone.expect_response("**/undo"):
            tap(phone, "Undo")
        assert [url.rpartition("/")[2] for url in posted] == ["undo"]


def test_stop_takes_a_tap_while_a_suspect_is_enlarged(tmp_path, phone):
    with motorised(tmp_path, Microscope(parasites_per_ul=8000), serve=True) as box:
        with amid_a_scan(box, box.start(), fields=6):
            phone.goto(f"{box.url}/slides/1/review")
            phone.locator(".tile").first.tap()
            expect(phone.get_by_role("dialog")).to_be_visible()
            stop = phone.locator("#stop-bar").bounding_box()
            with phone.expect_response("**/stop", timeout=20_000):
                phone.touchscreen.tap(stop["x"] + 20, stop["y"] + 20)
        assert not at_rest(box)["slide"]["scanning"]


def test_a_review_amid_a_scan_is_clear_of_stop_and_magnifies_every_plane_alike(tmp_path, phone):
    phone.set_viewport_size({"width": 360, "height": 640})
    with motorised(tmp_path, Microscope(parasites_per_ul=8000), replace(ENDLESS, review_size=24), serve=True) as box:
        slide = box.start()
        with amid_a_scan(box, slide, fields=20), just_arrived(phone):
            phone.goto(f"{box.url}/slides/1/review")
            expect(phone.get_by_role("button", name="Further down")).to_be_visible()
            stop, title = phone.locator("#stop-bar").bounding_box(), phone.locator("h1").bounding_box()
            assert stop["y"] + stop["height"] <= title["y"]
            # The scan goes on finding suspects, so the page states no total.
            sees(phone, "The best suspects so far.")

            tile = phone.locator(".tile").first
            heights = [picture.bounding_box()["height"] for picture in tile.locator("img").all()]
            assert heights == pytest.approx([tile.bounding_box()["height"] / 0.74] * 3, rel=0.01)

            # Stop works where nothing else takes a tap yet.
            phone.goto(box.url)
            with phone.expect_response("**/stop"):
                tap(phone, "Stop")
