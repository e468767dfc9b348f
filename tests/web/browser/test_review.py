"""The review, in Chromium on a small phone."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from phones import look_at_all, sees, tap
from registers import enter, store_field
from smearbox.exam.terms import Film
from stations import running, wait_for

SUSPECTS = 24


@pytest.fixture
def box(tmp_path, phone):
    phone.set_viewport_size({"width": 360, "height": 640})
    with running(tmp_path, serve=True) as box:
        serial = enter(box.database, "P-1")
        for _ in range(SUSPECTS // 4):
            store_field(box.database, box.pictures, serial, *[None] * 4)
        yield box


def decided(box):
    return [(each["verdict"], each["manner"]) for each in box.get("/slides/1/suspects")["decided"]]


def test_no_tap_decides_what_was_not_on_the_screen_and_a_bulk_decision_is_undone(box, phone):
    phone.goto(f"{box.url}/slides/1/review")
    tap(phone, "Yes")
    wait_for(lambda: decided(box) == [("confirmed", "one-by-one")])
    phone.goto(f"{box.url}/slides/1/review?show=sample")
    for _ in range(3):
        # Where Continue was on the page before.
        phone.touchscreen.tap(280, 605)
    tap(phone, "The rest: yes")
    sees(phone, "Look at every picture first")
    assert len(decided(box)) == 1

    look_at_all(phone)
    tap(phone, "The rest: yes")
    sees(phone, "23 suspects decided in one go: Parasite")
    assert decided(box).count(("confirmed", "bulk")) == SUSPECTS - 1
    with phone.expect_navigation():
        tap(phone, "Undo")
    assert decided(box) == [("confirmed", "one-by-one")]
    expect(phone.locator("#shown [data-verdict='']")).to_have_count(SUSPECTS - 1)


def test_further_down_leads_to_the_shortcuts_and_is_then_greyed_out(box, phone):
    phone.goto(f"{box.url}/slides/1/review")
    further = phone.get_by_role("button", name="Further down")
    expect(further).to_be_enabled()
    for _ in range(SUSPECTS // 2):
        further.tap(force=True)
    expect(further).to_be_disabled()
    expect(phone.get_by_role("button", name="None of these")).to_be_in_viewport(ratio=1)
    phone.evaluate("scrollTo(0, 0)")
    expect(further).to_be_enabled()


def assert_above_the_dock(phone, selector):
    place = phone.locator(selector).bounding_box()
    assert place["y"] + place["height"] <= phone.locator(".dock").bounding_box()["y"]


def test_a_gametocyte_is_marked_without_scrolling_and_the_review_goes_on(box, phone):
    phone.goto(f"{box.url}/fields/1")
    picture = phone.locator("#whole").bounding_box()
    phone.touchscreen.tap(180, picture["y"] + 0.9 * picture["height"])
    assert_above_the_dock(phone, "#closer")
    # The second tap of a double tap lands on the next page, while its clock has hardly run.
    phone.clock.install()
    phone.clock.pause_at(datetime.now() + timedelta(minutes=1))
    with phone.expect_navigation():
        tap(phone, "Mark a gametocyte")
    phone.get_by_role("button", name="Trophozoite").tap(force=True)
    phone.clock.resume()
    expect(phone.get_by_role("button", name="✓ Gametocyte")).to_be_enabled()
    assert_above_the_dock(phone, "#chosen")

    tap(phone, "Suspects")
    look_at_all(phone)
    tap(phone, "None of these")
    sees(phone, "24 suspects decided in one go")
    confirmed = [each for each in box.get("/slides/1/suspects")["decided"] if each["verdict"] == "confirmed"]
    assert [each["stage"] for each in confirmed] == ["gametocyte"]


@pytest.mark.parametrize("cells", [20, 1000])
def test_a_thin_films_percentage_is_in_view_on_the_bench_with_an_alert_and_without(box, phone, cells):
    slide = box.start("P-2", "thin")
    store_field(box.database, box.pictures, slide["serial"], *["confirmed"] * 4, film=Film.THIN)
    with box.database.write() as connection:
        connection.execute("UPDATE fields SET cells = ?", (cells,))
    box.post(f"/slides/{slide['id']}/identify")
    phone.goto(box.url)
    sees(phone, "of red cells")
    assert_above_the_dock(phone, "[data-text=density]")
    assert_above_the_dock(phone, "[data-text=advice]")
