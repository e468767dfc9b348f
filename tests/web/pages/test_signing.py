"""The signing page and the correction of a patient's details, filled in as a phone would send them."""

import io
import re
from datetime import timedelta
from html import unescape
from html.parser import HTMLParser

import pytest
from pypdf import PdfReader

from registers import enter, store_field
from smearbox.exam.terms import Film
from smearbox.records.audit import latest_events
from smearbox.records.results import readers_of
from staff import signed_in
from stations import running

CONFIRMED = {"verdict": "confirmed", "reader": "Yaw"}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with running(tmp_path_factory.mktemp("data"), demo=False) as box:
        yield box


@pytest.fixture
def ama(box):
    return signed_in(box, "Ama")


@pytest.fixture
def kofi(box):
    return signed_in(box, "Kofi")


class Page(HTMLParser):
    """A page with the answers that its form would send as it stands."""

    def __init__(self, visitor, path, response=None):
        super().__init__()
        response = response or visitor.get(path)
        self.visitor, self.path, self.status = visitor, path, response.status_code
        self.text, self.answers = " ".join(unescape(response.text).split()), {}
        self.feed(response.text[response.text.index("<main") :])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given.get("type") not in ("radio", "checkbox") or "checked" in given):
            self.answers.setdefault(given["name"], []).append(given.get("value", ""))

    @property
    def draft(self):
        return self.text[self.text.index('id="draft"') :]

    def submit(self, **answers):
        return Page(self.visitor, self.path, self.visitor.post(self.path, **self.answers | answers))


def count(box, serial, parasites, cells, *, film=Film.THICK, standard_fields=15, suspect=CONFIRMED):
    """Add film with decided suspects. The model's sensitivity is 0.8."""
    store_field(box.database, box.pictures, serial, *[suspect] * parasites, film=film)
    with box.database.write() as connection:
        connection.execute(
            "UPDATE fields SET cells = ?, area_mm2 = ? WHERE id = (SELECT max(id) FROM fields)",
            (cells, standard_fields * 0.0254),
        )
    return serial


def admitted(box, **patient):
    return enter(box.database, "OPD-1", at=box.clock.now(), **patient)


def form(visitor, serial, which="sign"):
    return Page(visitor, f"/examinations/{serial}/{which}")


def case(visitor, serial):
    return visitor.get(f"/api/examinations/{serial}").json


def in_force(visitor, serial):
    return case(visitor, serial)["results"][-1]


def by_api(visitor, serial, **answers):
    path = f"/api/examinations/{serial}/results"
    return visitor.client.post(path, json=answers, headers={"X-CSRFToken": visitor.token})


def reports(visitor, serial):
    """The text of the PDF, and of the page that prints."""
    (page,) = PdfReader(io.BytesIO(visitor.get(f"/reports/{serial}.pdf").data)).pages
    return " ".join(page.extract_text().split()), Page(visitor, f"/reports/{serial}").text


def test_a_hand_count_added_to_a_thin_film_is_of_red_cells(box, ama):
    on_the_page, by_script = admitted(box), admitted(box)
    for serial in (on_the_page, by_script):
        form(ama, serial).submit(outcome="positive", species="falciparum", film="thin", count_pending="y")
    added = {"hand_parasites": 120, "hand_cells": 1000}
    unnamed = form(ama, on_the_page).submit(**added)
    assert (unnamed.status, "white cells or red cells" in unnamed.draft) == (422, True)
    unnamed.submit(counted_cells="thin")
    by_api(ama, by_script, outcome="positive", species=["falciparum"], replaces=1, **added)
    for signed in (in_force(ama, on_the_page), in_force(ama, by_script)):
        assert (signed["film"], signed["density"]["per_ul"]) == ("thin", 600_000)


def test_the_boxs_count_is_added_to_a_result_that_was_released_by_eye(box, ama):
    form(ama, serial := admitted(box)).submit(outcome="positive", species="vivax", count_pending="y")
    count(box, serial, 104, 260)
    page = form(ama, serial)
    assert "Positive · P. vivax · 4,000/µL · Gametocytes: Not assessed · Thick film · Box and eye" in page.draft
    page.submit()
    assert (in_force(ama, serial)["method"], in_force(ama, serial)["density"]["per_ul"]) == ("both", 4000)


def test_a_promised_count_is_not_closed_empty_without_a_query(box, ama):
    form(ama, serial := admitted(box)).submit(outcome="positive", species="vivax", count_pending="y")
    assert "will have no density" in form(ama, serial).submit().text
    assert case(ama, serial)["open"]


def test_amending_to_by_eye_asks_before_it_drops_the_density(box, ama):
    form(ama, serial := count(box, admitted(box), 104, 260)).submit(species="vivax")
    asked = form(ama, serial).submit(method="eye", amendment="Checked")
    assert (asked.status, "will have no density" in asked.text, "No density" in asked.draft) == (422, True, True)
    assert in_force(ama, serial)["density"]["per_ul"] == 4000
    asked.submit(despite="no-density")
    assert in_force(ama, serial)["density"] is None


def test_a_thick_count_cannot_be_signed_as_the_thin_film(box, ama):
    refused = form(ama, count(box, admitted(box), 104, 260)).submit(species="vivax", film="thin")
    assert (refused.status, "The box counted the other film" in refused.text) == (422, True)


def test_a_form_whose_figures_changed_is_shown_again_with_its_answers(box, ama):
    page = form(ama, serial := count(box, admitted(box), 104, 260))
    assert "4,000/µL" in page.draft
    fingerprint = case(ama, serial)["fingerprint"]
    count(box, serial, 0, 260)
    again = page.submit(species="ovale")
    assert (again.status, "has changed" in again.text, "P. ovale · 2,000/µL" in again.draft) == (422, True, True)
    stale = by_api(ama, serial, outcome="positive", species=["ovale"], fingerprint=fingerprint)
    assert (list(stale.json["fields"]), case(ama, serial)["results"]) == (["fingerprint"], [])
    again.submit()
    assert (in_force(ama, serial)["species"], in_force(ama, serial)["density"]["per_ul"]) == (["ovale"], 2000)


def test_a_form_never_signs_in_another_name_than_it_showed(box, ama, kofi):
    page = form(ama, serial := admitted(box))
    page.visitor, page.answers["csrf_token"] = kofi, kofi.token
    again = page.submit(outcome="negative")
    assert (again.status, "Sign as Kofi" in again.draft, case(kofi, serial)["results"]) == (422, True, [])
    again.submit()
    assert in_force(kofi, serial)["reader"] == "Kofi"


def test_the_draft_follows_the_answers_and_signs_nothing(box, ama):
    serial = admitted(box, red_cells_per_ul=2_500_000)
    draft = ama.get(
        f"/examinations/{serial}/draft?outcome=positive&counted_cells=thin&hand_parasites=120&hand_cells=1000"
    ).text
    assert "12.0% of red cells (300,000/µL)" in draft
    assert "Tell the clinician now" in draft
    for query in (
        "",
        "outcome=x",
        "outcome=positive&hand_parasites=3",
        "outcome=positive&hand_cells=x&film=y&stages=z",
    ):
        assert ama.get(f"/examinations/{serial}/draft?{query}").status_code == 200
    assert case(ama, serial)["results"] == []


def test_a_dense_thin_film_has_its_alert_while_the_count_is_pending(box, ama):
    page = form(ama, serial := count(box, admitted(box), 159, 1000, film=Film.THIN))
    for text in (page.draft, page.submit(species="falciparum").text, *reports(ama, serial)):
        assert "Positive, count pending" in text
        assert "about 19.9% of red cells" in text
        assert "10% or more of the red cells are infected" in text
    assert in_force(ama, serial)["density"] is None


def test_an_implausible_result_is_signed_only_by_a_caller_that_means_it(box, ama):
    dense = {"outcome": "positive", "species": ["vivax"], "hand_parasites": 200, "hand_cells": 2}
    for serial, answers, queries in [
        (admitted(box), dense, ["few-cells", "very-dense"]),
        (count(box, admitted(box), 3, 20), {"outcome": "negative", "method": "eye"}, ["parasites-confirmed"]),
    ]:
        refused = by_api(ama, serial, despite=queries[1:], **answers)
        assert (refused.status_code, refused.json["queries"]) == (422, queries)
        assert by_api(ama, serial, despite=queries, **answers).status_code == 201


def test_a_positive_never_prints_gametocytes_as_its_only_stage(box, ama):
    serial = count(box, admitted(box), 104, 260)
    count(box, serial, 1, 0, suspect=CONFIRMED | {"stage": "gametocyte"})
    form(ama, serial).submit(species="falciparum")
    assert all("Asexual forms (stage not recorded), Gametocyte" in text for text in reports(ama, serial))


def test_the_printed_counts_give_the_printed_density(box, ama):
    form(ama, serial := count(box, admitted(box), 1, 564)).submit(species="falciparum")
    assert all("14/µL" in text and "1 parasite to 564 white cells" in text for text in reports(ama, serial))


def test_an_amendment_keeps_the_former_time_and_species(box, ama, kofi):
    serial = admitted(box)
    form(ama, serial).submit(outcome="positive", species="vivax", examined_at="2026-03-01T17:45")
    box.clock.advance(timedelta(minutes=2))
    form(kofi, serial).submit(species="ovale", amendment="Second look")
    assert case(ama, serial)["examined_at"] == "2026-03-01T17:45:00"
    form(kofi, serial).submit(examined_at="2026-03-02T17:45", amendment="Wrong day")
    assert case(ama, serial)["examined_at"] == "2026-03-02T17:45:00"
    for text in (*reports(ama, serial), Page(ama, f"/examinations/{serial}").text):
        assert "Kofi: Second look (before: Positive · P. vivax" in text
        assert "Examined: was 1 Mar 2026, 17:45, now 2 Mar 2026, 17:45" in text
    assert latest_events(box.database, limit=3)[-1].action == "Amended a result"


def test_a_correction_leaves_the_result_its_readers_and_names_what_changed(box, ama, kofi):
    form(ama, serial := count(box, admitted(box), 104, 260)).submit(species="vivax")
    first = in_force(ama, serial)
    box.clock.advance(timedelta(minutes=2))
    form(kofi, serial, "patient").submit(patient_code="OPD-2", sex="female", amendment="Misread label")
    corrected = in_force(ama, serial)
    assert {key for key in first if first[key] != corrected[key]} == {"amendment", "changed_details", "correction"}
    assert corrected["correction"]["by"] == "Kofi"
    with box.database.read() as connection:
        assert readers_of(connection, serial) == {"Ama", "Yaw"}
    for text in reports(ama, serial):
        assert "Kofi corrected the patient's details: Misread label · Patient code: was OPD-1, now OPD-2" in text
        assert "[U+" not in text
    kofi.post("/language", language="fr")
    for text in reports(kofi, serial):
        assert "Sexe : avant non renseigné, maintenant Féminin" in text
    kofi.post("/language", language="en")
    form(kofi, serial).submit(species="ovale", amendment="Second look")
    with box.database.read() as connection:
        assert readers_of(connection, serial) == {"Ama", "Kofi", "Yaw"}


def test_a_correction_is_not_judged_again_by_what_the_box_has_found_since(box, ama):
    serial = count(box, admitted(box), 1, 20)
    form(ama, serial).submit(species="vivax")
    with box.database.write() as connection:
        connection.execute("UPDATE suspects SET verdict = 'rejected' WHERE id = (SELECT max(id) FROM suspects)")
    assert form(ama, serial, "patient").submit(age_years="4", amendment="Asked the mother").status == 200
    assert (case(ama, serial)["age_years"], in_force(ama, serial)["method"]) == (4, "box")


def test_a_new_box_gives_no_negative_on_its_word_alone(box, ama):
    page = form(ama, serial := count(box, admitted(box), 0, 600, standard_fields=100))
    assert "The box is not yet checked here: read by eye too" in page.text
    refused = page.submit()
    assert (refused.status, "choose “Box and eye”" in refused.text, case(ama, serial)["results"]) == (422, True, [])
    refused.submit(method="both")
    assert (in_force(ama, serial)["method"], in_force(ama, serial)["limit_checked"]) == ("both", False)


def test_a_corrected_white_count_rescales_the_limit_as_long_as_the_negative_holds(box, ama):
    form(ama, serial := count(box, admitted(box), 0, 600, standard_fields=100)).submit(method="both")
    assert in_force(ama, serial)["detection_limit_per_ul"] == pytest.approx(50)
    refused = form(ama, serial, "patient").submit(white_cells_per_ul="20000", amendment="Blood count")
    assert (refused.status, "amend the result first" in refused.text, "“By eye”" in refused.text) == (422, True, False)
    assert case(ama, serial)["white_cells_per_ul"] is None
    refused.submit(white_cells_per_ul="12000")
    assert in_force(ama, serial)["detection_limit_per_ul"] == pytest.approx(75)


def test_a_correction_never_undoes_another_phones_unseen(box, ama, kofi):
    serial = admitted(box)
    page = form(ama, serial, "patient")
    form(kofi, serial, "patient").submit(patient_code="OPD-2")
    form(kofi, serial, "patient").submit(white_cells_per_ul="16000")
    assert page.submit(age_years="4").status == 200
    stored = case(ama, serial)
    assert (stored["patient_code"], stored["white_cells_per_ul"], stored["age_years"]) == ("OPD-2", 16_000, 4)


def test_a_conflict_shows_what_differs_and_keeps_the_answers(box, ama, kofi):
    page = form(ama, serial := admitted(box), "patient")
    form(kofi, serial, "patient").submit(age_years="40", white_cells_per_ul="16000")
    again = page.submit(age_years="4", sex="female")
    assert (again.status, case(ama, serial)["sex"]) == (422, None)
    assert "Age in years: was not recorded, now 40" in again.text
    again.submit()
    stored = case(ama, serial)
    assert (stored["age_years"], stored["sex"], stored["white_cells_per_ul"]) == (4, "female", 16_000)


def test_a_stale_amendment_shows_the_colleagues_and_keeps_its_own_result_whole(box, ama, kofi):
    counted = {"hand_parasites": 60, "hand_cells": 200, "counted_cells": "thick"}
    form(ama, serial := admitted(box)).submit(outcome="positive", species="vivax", **counted)
    page = form(kofi, serial)
    form(ama, serial).submit(hand_parasites=55, hand_cells=5000, counted_cells="thin", amendment="Thin film")
    again = page.submit(hand_cells=500, amendment="Counted on")
    assert (again.status, "Which cells?: was White cells, now Red cells" in again.text) == (422, True)
    for _tap in range(2):
        assert again.submit().status == 200
    results = case(ama, serial)["results"]
    assert (len(results), results[-1]["film"], results[-1]["density"]["per_ul"]) == (3, "thick", 960)


def test_a_stale_count_is_never_signed_as_the_colleagues_negative(box, ama, kofi):
    form(ama, serial := admitted(box)).submit(outcome="positive", species="vivax")
    page = form(kofi, serial)
    form(ama, serial).submit(outcome="negative", species=[], amendment="Stain")
    page.submit(hand_parasites=150, hand_cells=200, counted_cells="thick", amendment="Counted").submit()
    assert (in_force(ama, serial)["outcome"], in_force(ama, serial)["density"]["per_ul"]) == ("positive", 6000)


def test_a_stale_form_that_only_corrects_the_time_keeps_the_colleagues_result(box, ama, kofi):
    form(ama, serial := admitted(box)).submit(outcome="negative")
    page = form(kofi, serial)
    form(ama, serial).submit(outcome="positive", species="vivax", amendment="Second look")
    # The page sends no answer to the questions that it hides.
    page.submit(gametocytes=[], examined_at="2026-03-01T17:45", amendment="Wrong day").submit()
    assert (in_force(ama, serial)["species"], case(ama, serial)["examined_at"]) == (["vivax"], "2026-03-01T17:45:00")


@pytest.mark.parametrize("amender", ["Ama", "Kofi"])
def test_a_count_that_is_added_after_an_amendment_to_negative_says_that_nothing_was_saved(box, ama, amender):
    form(ama, serial := admitted(box)).submit(outcome="positive", species="vivax", count_pending="y")
    page = form(ama, serial)
    form(signed_in(box, amender), serial).submit(outcome="negative", species=[], amendment="Stain")
    again = page.submit()
    assert (again.status, "Nothing was saved" in again.text, again.answers["outcome"]) == (422, True, ["positive"])
    assert in_force(ama, serial)["outcome"] == "negative"


def test_saving_a_pin_does_not_reopen_a_closed_account(box):
    staff, path = box.station.staff, "/administration/reader?name=Esi"
    signed_in(box, "Esi")
    page = Page(signed_in(box, "Head", administrator=True), path)
    staff.change(staff.find("Esi"), administrator=False, active=False, pin=None, by="Ama")
    assert (page.submit(pin="4826").status, staff.find("Esi").active) == (200, False)
    assert latest_events(box.database, limit=1)[0].action == "PIN changed"


def test_a_stale_clinic_form_keeps_a_colleagues_identifiers(box):
    head = signed_in(box, "Head", administrator=True)
    page = Page(head, "/administration/clinic")
    Page(head, "/administration/clinic").submit(
        dhis2_org_unit="DiszpKrYNg8", dhis2_tested="fbfJHSPpUQD", dhis2_positive="cYeuwXTCPkU"
    )
    page.submit(name="Hill clinic")
    clinic = box.station.reporting.clinic()
    assert (clinic.name, clinic.dhis2.values["dhis2_org_unit"]) == ("Hill clinic", "DiszpKrYNg8")


def test_a_confirmed_gametocyte_reaches_the_result_unless_the_reader_means_to_deny_it(box, ama):
    page = form(ama, serial := count(box, admitted(box), 104, 260))
    count(box, serial, 1, 0, suspect=CONFIRMED | {"stage": "gametocyte"})
    again = page.submit(species="falciparum")
    assert "Gametocyte · Gametocytes: Seen" in again.draft
    denied = again.submit(stages=[], gametocytes="not-seen")
    assert (denied.status, "that this result denies" in denied.draft) == (422, True)
    by_api(ama, serial, outcome="positive", species=["falciparum"])
    assert (in_force(ama, serial)["stages"], in_force(ama, serial)["gametocytes"]) == (["gametocyte"], "seen")


@pytest.mark.parametrize(
    ("infected", "printed", "alert"),
    [(199, "3.98%", None), (200, "4.0%", "4%"), (498, "9.96%", "4%"), (500, "10.0%", "10%")],
)
def test_a_printed_percentage_never_reaches_an_alert_that_it_lacks(box, ama, infected, printed, alert):
    counted = {"hand_parasites": infected, "hand_cells": 5000, "counted_cells": "thin"}
    text = form(ama, admitted(box)).submit(outcome="positive", species="vivax", **counted).text
    assert f"{printed} of red cells" in text
    assert re.findall(r"(\d+%) or more of the red", text) == ([alert] if alert else [])


def test_the_limit_that_the_form_states_is_the_one_that_is_signed(box, ama):
    page = form(ama, count(box, admitted(box), 0, 730, standard_fields=100))
    assert set(re.findall(r"(\d+)/µL", page.text + page.submit().text)) == {"42"}


def test_a_count_of_a_positive_that_names_only_gametocytes_is_queried(box, ama):
    counted = {"outcome": "positive", "species": ["falciparum"], "hand_parasites": 10, "hand_cells": 200}
    refused = by_api(ama, serial := admitted(box), stages=["gametocyte"], **counted)
    assert (refused.status_code, refused.json["queries"]) == (422, ["no-asexual-stage"])
    assert by_api(ama, serial, stages=["ring", "gametocyte"], **counted).status_code == 201


def test_a_count_is_either_pending_or_given(box, ama):
    counted = {"outcome": "positive", "species": ["falciparum"], "hand_parasites": 10, "hand_cells": 200}
    refused = by_api(ama, serial := admitted(box), count_pending=True, **counted)
    assert (list(refused.json["fields"]), case(ama, serial)["results"]) == (["count_pending"], [])


def test_only_the_same_readers_second_start_is_a_second_tap(ama, kofi):
    first, again, colleagues = (
        each.client.post("/api/examinations", json={"patient_code": "TWICE"}, headers={"X-CSRFToken": each.token})
        for each in (ama, ama, kofi)
    )
    assert first.json["serial"] == again.json["serial"] != colleagues.json["serial"]


def test_french_has_its_space_before_a_colon_and_a_percent_sign(box):
    yao = signed_in(box, "Yao")
    form(yao, serial := admitted(box)).submit(outcome="positive", species="vivax")
    yao.post("/language", language="fr")
    assert "Gamétocytes : Non recherchés" in form(yao, serial).draft
    month = Page(yao, f"/register/month?month={box.clock.now():%Y-%m}").text
    assert set(re.findall(r"\d( ?)%(?!\w)", month)) == {" "}
