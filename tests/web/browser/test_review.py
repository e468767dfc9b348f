"""The review, in Chromium on a small phone."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from phones import decide_screens, judge, just_arrived, sees, tap
from registers import enter, store_field
from smearbox.exam.terms import Film
from stations import running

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


def waiting_on_screen(phone):
    cards = phone.locator(".screen:visible [data-verdict='']")
    return cards.evaluate_all("cards => cards.map((card) => Number(card.dataset.suspect))")


def decided_ids(box):
    return set(box.suspects({"id": 1}, "decided"))


def add_suspects(box, count):
    for _ in range(count // 4):
        store_field(box.database, box.pictures, 1, *[None] * 4)


def test_a_sample_is_decided_by_its_exceptions_and_the_bulk_decision_is_undone(box, phone):
    phone.goto(f"{box.url}/slides/1/review")
    judge(phone, "Yes")
    assert decided(box) == [("confirmed", "one-by-one")]
    phone.goto(f"{box.url}/slides/1/review?show=sample")
    decide_screens(phone, "The rest: yes")
    sees(phone, "23 suspects decided in one go: Parasite")
    assert decided(box).count(("confirmed", "bulk")) == SUSPECTS - 1
    with phone.expect_navigation():
        tap(phone, "Undo")
    assert decided(box) == [("confirmed", "one-by-one")]
    assert len(waiting_on_screen(phone)) == SUSPECTS - 1


def test_one_tap_decides_one_whole_screen_despite_more_taps_more_film_and_a_colleague(box, phone):
    add_suspects(box, 2 * SUSPECTS)
    phone.clock.install()
    phone.goto(f"{box.url}/slides/1/review?count=72")
    none = phone.get_by_role("button", name="None of these")
    expect(none).to_be_enabled()
    first = waiting_on_screen(phone)
    assert len(first) == SUSPECTS
    expect(phone.locator("h1")).to_be_in_viewport(ratio=1)
    assert_above_the_dock(phone, ".screen:visible")
    phone.wait_for_function(
        "() => [...document.querySelectorAll('.screen')[1].querySelectorAll('.tile img')].every((i) => i.naturalWidth)"
    )

    add_suspects(box, 4)
    phone.clock.pause_at(datetime.now() + timedelta(minutes=1))
    none.tap()
    sees(phone, "Screen 2 of 3")
    for _ in range(3):
        phone.clock.run_for(250)
        none.tap(force=True)
    expect(none).to_be_disabled()
    assert decided_ids(box) == set(first)

    phone.clock.resume()
    theirs = waiting_on_screen(phone)[5]
    box.decide([theirs], "confirmed")
    none.tap()
    expect(phone.locator("#problem")).to_be_visible()
    assert decided_ids(box) == {*first, theirs}


def test_a_short_screen_is_scrolled_first_and_a_missing_picture_is_left_out(box, phone):
    box.pictures.remove(store_field(box.database, box.pictures, 1, {"score": 0.99}))
    phone.set_viewport_size({"width": 360, "height": 480})
    phone.goto(f"{box.url}/slides/1/review")
    missing, *pictured = waiting_on_screen(phone)
    expect(phone.get_by_role("button", name="Further down")).to_be_enabled()
    expect(phone.get_by_role("button", name="None of these")).to_be_hidden()
    tap(phone, "Further down")
    tap(phone, "None of these")
    sees(phone, "This suspect has no picture")
    assert (missing, decided_ids(box)) == (SUSPECTS + 1, set(pictured))
    with phone.expect_navigation():
        phone.locator("#undo").tap()
    assert decided_ids(box) == set()


def assert_above_the_dock(phone, selector):
    place = phone.locator(selector).bounding_box()
    assert place["y"] + place["height"] <= phone.locator(".dock").bounding_box()["y"]


def test_a_gametocyte_is_marked_without_scrolling_and_the_review_goes_on(box, phone):
    phone.goto(f"{box.url}/fields/1")
    picture = phone.locator("#whole").bounding_box()
    phone.locator("#whole").tap(position={"x": picture["width"] / 2, "y": 0.9 * picture["height"]})
    assert_above_the_dock(phone, "#closer")
    # The second tap of a double tap lands on the next page.
    with just_arrived(phone):
        with phone.expect_navigation():
            tap(phone, "Mark a gametocyte")
        expect(phone.get_by_role("button", name="Trophozoite")).to_be_enabled()
        phone.get_by_role("button", name="Trophozoite").tap(force=True)
    expect(phone.get_by_role("button", name="✓ Gametocyte")).to_be_enabled()
    assert_above_the_dock(phone, "#chosen")

    tap(phone, "Suspects")
    decide_screens(phone, "None of these")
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
