"""A second opinion goes from the box to a phone with no network, and back."""

import textwrap

import pytest
from playwright.sync_api import expect

from phones import sees, tap
from registers import enter, negative, store_field
from stations import running

SMALL = {"width": 360, "height": 640}
NAME, NOTE = "Dr N'Guessan <b>Kouamé", 'Count >200 cells. <img src=x> "End" Ɛfua 5 µm, шизонт 👍'


@pytest.fixture
def file(tmp_path, phone):
    """Saved by a reader who is unsure of one suspect, and adds another."""
    phone.set_viewport_size(SMALL)
    with running(tmp_path / "box", serve=True) as box:
        store_field(box.database, box.pictures, enter(box.database, "P-1"), "unsure", None, None)
        phone.goto(f"{box.url}/slides/1/review")
        tap(phone, "Ask for a second opinion")
        phone.get_by_role("checkbox").nth(1).tap()
        phone.get_by_label("Your question").fill("Ring or platelet?")
        tap(phone, "Make the file")
        with phone.expect_download() as saving:
            tap(phone, "Save the file")
        saving.value.save_as(path := tmp_path / saving.value.suggested_filename)
        yield path


@pytest.mark.parametrize("script", [True, False])
def test_there_and_back(browser, phone, file, script):
    options = {"is_mobile": True, "has_touch": True, "offline": True, "java_script_enabled": script}
    with browser.new_context(viewport=SMALL, **options) as context:
        expert, fetched = context.new_page(), []
        expert.on("request", lambda request: fetched.append(request.url))
        expert.goto(file.as_uri())
        sees(expert, "Ring or platelet?")
        assert expert.evaluate("[...document.images].map(image => image.naturalWidth)") == [240, 240, 128]
        assert expert.evaluate("document.documentElement.scrollWidth") == SMALL["width"]
        picture, bar = (expert.locator(f"#suspect-1 {part}").bounding_box()["width"] for part in ("img", ".bar"))
        assert bar / picture == pytest.approx(5 / 24, rel=0.01)
        expert.locator("#suspect-1").get_by_text("Ring").tap()
        expert.locator("label", has_text="P. falciparum").tap()
        if script:
            expert.get_by_label("Your name").fill(NAME)
            expert.get_by_label("A note").fill(NOTE)
            expect(expert.locator("#missing a:visible")).to_have_text(["Suspect 2"])
            expect(expert.locator("#ready")).to_be_hidden()
        expert.locator("#suspect-2").get_by_text("Not a parasite").tap()
        if script:
            tap(expert, "Copy the answer")
            sees(expert, "Copied.")
        else:
            expert.locator("#lines").click()
            expert.keyboard.press("Control+C")
        assert [url for url in fetched if not url.startswith("data:")] == [file.as_uri()]

    message = phone.get_by_label("Paste the expert's message")
    message.press("Control+V")
    quoted = textwrap.indent(textwrap.fill(message.input_value(), 30), "> ").replace("'", "\u2019")
    message.fill(f"Good morning,\n{quoted}\nRegards")
    tap(phone, "Add the answer")
    if not script:
        phone.get_by_label("The expert's name").fill(NAME.replace("'", "\u2019"))
        tap(phone, "Add the answer")
    sees(phone, "The answer is saved")
    sees(phone, NOTE if script else "no checksum")
    sees(phone, "P. falciparum")
    name = NAME.replace("'", "\u2019")
    expect(phone.locator(".opinion")).to_have_text([f"{name} Ring", f"{name} Not a parasite"])

    tap(phone, "Review")
    expect(phone.locator("[data-suspect='2'] > .opinion")).to_have_text(f"{name} Not a parasite")
    phone.locator("[data-suspect='1'][data-verdict=unsure] .tile").tap()
    expect(phone.locator("dialog[open] .opinion")).to_have_text(f"{name} Ring")
    tap(phone, "Field and stage")
    expect(phone.locator(".opinion")).to_have_text(f"{name} Ring")


def test_a_colleague_finds_a_contradicted_negative_and_may_keep_it_with_a_reason(tmp_path, phone):
    with running(tmp_path / "box", serve=True) as box:
        store_field(box.database, box.pictures, enter(box.database, "P-1", negative()), "rejected")
        key = box.station.opinions.ask(1, [1], "", reader="Ama")
        box.station.opinions.take(1, f"SMEARBOX {key}\n1: ring\nName: Awa\nEND {key}", expert="", reader="Ama")
        phone.goto(f"{box.url}/start")
        phone.get_by_text("An expert differs").tap()
        phone.get_by_role("link", name="Amend the result").first.tap()
        phone.locator("[name=amendment]").fill("It is a platelet")
        tap(phone, "Sign as Demo")
        phone.locator("[name=despite]").check()
        tap(phone, "Sign as Demo")
        sees(phone, "It is a platelet")
        phone.goto(f"{box.url}/start")
        expect(phone.get_by_text("Look at these again")).to_have_count(0)
