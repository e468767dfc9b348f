"""The motors' controls, in Chromium on a small phone."""

from playwright.sync_api import expect

from hands_free import Microscope, amid_a_scan, at_rest, motorised
from phones import sees, tap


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
