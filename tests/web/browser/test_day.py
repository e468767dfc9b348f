"""A laboratory's first day, in Chromium at phone size: from a new box to its reports."""

import csv
import io

from playwright.sync_api import expect
from pypdf import PdfReader

from phones import decide_screens, download, figure, judge, press, sees, tap
from smearbox.exam.terms import Film
from smearbox.simulation.slide import SimulatedSlide
from stations import SHORT, running, touring_camera


def become_administrator(phone, box):
    phone.goto(box.url)
    phone.get_by_label("Your name").fill("Ama")
    phone.get_by_label("New PIN").fill("2580")
    phone.get_by_label("The PIN again").fill("2580")
    tap(phone, "Go on")
    sees(phone, "Press the box's button")
    for _ in range(5):
        box.button.press()


def admit(phone, code, age, sex, how):
    phone.get_by_label("Patient code").fill(code)
    phone.get_by_label("Age in years").fill(age)
    phone.get_by_label(sex, exact=True).check()
    tap(phone, how)


def count_until_enough(phone, box):
    for _ in range(40):
        press(phone)
        if box.station.feed.state.on_stage.assessed.assessment.enough:
            return
    raise AssertionError("it never was enough")


def report(phone):
    address = phone.get_by_role("link", name="PDF report").evaluate("link => link.href")
    (page,) = PdfReader(io.BytesIO(phone.request.get(address).body())).pages
    return " ".join(page.extract_text().split()), len(page.images)


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def read_the_urgent_positive(phone, box):
    tap(phone, "Park")
    admit(phone, "=1+1", "2,5", "Female", "Start thick film")
    press(phone)
    expect(figure(phone, "density")).to_be_hidden()
    tap(phone, "Review")
    judge(phone, "Yes")
    tap(phone, "Back")
    expect(figure(phone, "density")).to_contain_text("/µL")
    count_until_enough(phone, box)
    figure(phone, "go_on").tap()
    sees(phone, "For the density")
    decide_screens(phone, "The rest: yes")
    tap(phone, "Sign as Ama")
    sees(phone, "Choose a species")
    phone.get_by_label("P. falciparum").check()
    tap(phone, "Sign as Ama")
    density = phone.locator("#result p").last.inner_text()
    text, crops = report(phone)
    assert "Patient code =1+1" in text
    assert f"Positive · P. falciparum {density}" in text
    assert crops > 0
    tap(phone, "Next slide")
    return density


def finish_the_negative(phone, box):
    phone.get_by_role("link", name="<b>").tap()
    tap(phone, "Resume")
    sees(phone, "Which slide is on the stage?")
    tap(phone, "This slide is on the stage")
    count_until_enough(phone, box)

    # From "enough" to signed, on a box that is not yet checked here.
    has_suspects = box.station.feed.state.on_stage.assessed.assessment.suspects > 0
    tap(phone, "Review now" if has_suspects else "Go to signing")
    if has_suspects:
        sees(phone, "Is this a parasite?")
        decide_screens(phone, "None of these")
    sees(phone, "no clinical validation")
    tap(phone, "Sign as Ama")
    sees(phone, "Read the slide by eye too")
    phone.get_by_label("Box and eye", exact=True).check()
    tap(phone, "Sign as Ama")
    expect(phone.locator("#result")).to_contain_text("No malaria parasites seen")
    text, crops = report(phone)
    assert "Patient code <b>" in text
    assert "No malaria parasites seen Detection limit" in text
    assert crops == 0
    tap(phone, "Next slide")


def enter_a_result_by_eye(phone):
    admit(phone, "EYE-3", "9", "Male", "Enter a result read by eye")
    phone.get_by_label("Positive", exact=True).check()
    phone.get_by_label("P. vivax").check()
    phone.get_by_label("Parasites", exact=True).fill("130")
    phone.get_by_label("Cells", exact=True).fill("260")
    phone.get_by_label("White cells", exact=True).check()
    tap(phone, "Sign as Ama")
    text, _ = report(phone)
    assert "Positive · P. vivax 4,000/µL" in text
    assert "Method By eye" in text


def test_a_positive_a_negative_and_a_result_by_eye_reach_every_report(tmp_path, phone):
    camera = touring_camera(parasites_per_ul=0, deposit_per_mm2=400)
    healthy, infected = camera.slide, SimulatedSlide(Film.THICK, 3, parasites_per_ul=20_000)
    with running(tmp_path, camera, demo=False, serve=True, settings={"thresholds": SHORT}) as box:
        become_administrator(phone, box)
        admit(phone, "<b>", "31", "Female", "Start thick film")
        press(phone)
        camera.slide = infected
        density = read_the_urgent_positive(phone, box)
        camera.slide = healthy
        finish_the_negative(phone, box)
        enter_a_result_by_eye(phone)

        phone.get_by_text("Menu").tap()
        tap(phone, "Register")
        tap(phone, "Monthly totals")
        expect(phone.locator("#tested")).to_have_text("3")
        expect(phone.locator("#positive")).to_have_text("2")
        register = rows(download(phone, "Save the register (CSV)"))
        totals = rows(download(phone, "Save the totals for DHIS2 (CSV)"))

    columns = "patient_code", "age_years", "result", "species", "density_per_ul", "method", "reader"
    assert [tuple(row[column] for column in columns) for row in register] == [
        ("<b>", "31", "negative", "", "", "both", "Ama"),
        ("'=1+1", "2.5", "positive", "falciparum", density.removesuffix("/µL").replace(",", ""), "box", "Ama"),
        ("EYE-3", "9", "positive", "vivax", "4000", "eye", "Ama"),
    ]
    assert {
        (row["dataelement"], row["categoryoptioncombo"], row["value"]) for row in totals if row["value"] != "0"
    } == {
        ("MAL_CASES_TEST_MICR", "0-4_FEMALE", "1"),
        ("MAL_CASES_TEST_MICR", "5-14_MALE", "1"),
        ("MAL_CASES_TEST_MICR", "15+_FEMALE", "1"),
        ("MAL_CASES_POS_MICR", "0-4_FEMALE", "1"),
        ("MAL_CASES_POS_MICR", "5-14_MALE", "1"),
    }
