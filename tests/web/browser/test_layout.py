"""Every page fits a 360 px phone, in every language, with the longest names that the forms take."""

import random

import pytest

from registers import amend, enter, negative, positive
from smearbox.exam.competence import ControlSlide
from smearbox.exam.findings import Finding
from smearbox.exam.result import Method
from smearbox.exam.second_reads import SecondResult
from smearbox.records.controls import open_round, set_control_slide
from smearbox.records.examinations import Purpose, Sex
from smearbox.records.second_reads import draw_sample, record_second_read
from smearbox.records.totals import Month
from smearbox.translations import LANGUAGES
from staff import PIN, add_account, every_route
from stations import running, touring_camera

LONGEST = "W" * 40
# What sticks out of the screen or of its own button, and controls that are too small for a thumb.
MISFITS = """() => {
  document.querySelectorAll("details").forEach((each) => (each.open = true));
  document.querySelectorAll("fieldset[hidden]").forEach((each) => (each.hidden = false));
  const misfit = (each) => {
    const { right, width, height } = each.getBoundingClientRect();
    const control = each.matches("button, .button, .chips label");
    const spills = each.matches("button, .button, label, .figures div") && each.scrollWidth > each.clientWidth + 1;
    return width > 0 && (right > 360.5 || spills || (control && Math.min(width, height) < 44));
  };
  // A tile clips its enlarged pictures, so it is the tile that must fit.
  const shown = "body *:not(svg *, .tile img)";
  const found = [...document.querySelectorAll(shown)].filter(misfit).map((each) => each.outerHTML);
  return document.documentElement.scrollWidth > 360 ? ["the page", ...found] : found;
}"""


def fill(box):
    """Examination 1 is on the stage, with an opinion. 2 is amended, 3 awaits its second read, and 4 is a control."""
    add_account(box.database, LONGEST, PIN, administrator=True)
    box.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + box.post("/sign-in", name=LONGEST, pin=PIN)["token"]
    slide = box.press_until(box.start(LONGEST), lambda slide: slide["counts"]["parasite"] > 1)
    box.decide(box.suspects(slide)[:1], "confirmed")
    key = box.station.opinions.ask(slide["id"], [1], "M" * 300, reader=LONGEST)
    answer = f"SMEARBOX {key} 1: trophozoite falciparum vivax Note: {LONGEST} END {key}"
    box.station.opinions.take(slide["id"], answer, expert=LONGEST, reader=LONGEST)
    amended = enter(box.database, LONGEST, negative(LONGEST), age_years=4, sex=Sex.FEMALE)
    amend(box.database, amended, positive(9000, LONGEST, Method.BOTH, amendment=LONGEST, box_finding=Finding.POSITIVE))
    enter(box.database, LONGEST, negative())
    enter(box.database, LONGEST, positive(), purpose=Purpose.CONTROL)
    with box.database.write() as connection:
        set_control_slide(connection, ControlSlide(LONGEST, True, per_ul=100_000))
        open_round(connection, LONGEST, [ControlSlide("M" * 40, False)])
        draw_sample(connection, Month(2026, 3), random.Random(0))
        record_second_read(connection, amended, SecondResult(LONGEST, negative().result.outcome), None)


def pages(box):
    plain = [path for _, method, path in every_route(box.app) if method == "GET" and not path.startswith("/api/")]
    of_others = "/examinations/2", "/examinations/2/sign", "/quality?month=2026-03", "/quality/second-reads/3"
    answers = {path: box.client.get(path) for path in (*plain, *of_others, f"/administration/reader?name={LONGEST}")}
    # The draft is no page, but a part that the signing page shows.
    del answers["/examinations/1/draft"]
    return [path for path, page in answers.items() if (page.mimetype, page.status_code) == ("text/html", 200)]


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    camera = touring_camera(parasites_per_ul=20_000)
    with running(tmp_path_factory.mktemp("data"), camera, demo=False, serve=True) as box:
        fill(box)
        yield box


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_page_scrolls_sideways_or_spills_out_of_a_button(box, phone, language):
    box.station.staff.choose_language(LONGEST, language)
    phone.goto(f"{box.url}/sign-in")
    phone.get_by_label("PIN").fill(PIN)
    phone.get_by_label("PIN").press("Enter")
    phone.wait_for_url(f"{box.url}/")
    misfits = {}
    for path in pages(box):
        phone.goto(box.url + path)
        assert phone.locator("html").get_attribute("lang") == language
        misfits[path] = phone.evaluate(MISFITS)
    assert len(misfits) > 25
    assert {path: found[:3] for path, found in misfits.items() if found} == {}
