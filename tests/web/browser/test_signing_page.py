"""What will be signed stands beside the button, on a small phone, and the report prints."""

import io

from playwright.sync_api import expect
from pypdf import PdfReader

from phones import sees, tap
from stations import running


def test_the_page_shows_what_it_will_sign_queries_a_slip_and_prints(tmp_path, phone):
    phone.set_viewport_size({"width": 360, "height": 640})
    with running(tmp_path, serve=True) as box:
        box.post("/examinations", patient_code="OPD-7")
        phone.goto(f"{box.url}/examinations/1/sign")
        draft = phone.locator("#draft")
        phone.get_by_label("Positive", exact=True).check()
        phone.get_by_label("P. falciparum").check()
        phone.get_by_label("Count pending").check()
        phone.get_by_label("Parasites", exact=True).fill("120")
        expect(phone.get_by_label("Count pending")).not_to_be_checked()
        phone.get_by_label("Cells", exact=True).fill("1000")
        expect(draft).to_have_text("Say whether you counted white cells or red cells.")
        phone.get_by_label("White cells", exact=True).check()
        expect(draft).to_contain_text("P. falciparum · 960/µL · Gametocytes: Not assessed · Thick film · By eye")
        tap(phone, "Sign as Demo")
        expect(phone.get_by_label("Check that they were not red cells")).to_be_in_viewport()

        phone.get_by_label("Red cells", exact=True).check()
        expect(draft).to_contain_text("12.0% of red cells (600,000/µL) · Gametocytes: Not assessed · Thin film")
        expect(draft.get_by_text("Tell the clinician now")).to_be_in_viewport(ratio=1)
        tap(phone, "Sign as Demo")
        tap(phone, "Print")
        sees(phone, "Malaria microscopy report")
        (page,) = PdfReader(io.BytesIO(phone.pdf(format="A4"))).pages

    printed = " ".join(page.extract_text().split())
    assert "12.0% of red cells" in printed
    assert "Menu" not in printed
    assert "Print" not in printed


def test_back_shows_what_is_stored_now_and_none_of_the_former_answers(tmp_path, phone):
    with running(tmp_path, serve=True) as box:
        phone.goto(f"{box.url}/start")
        phone.get_by_label("Patient code").fill("OPD-7")
        phone.get_by_text("Purpose and blood counts").tap()
        phone.get_by_label("Female").check()
        phone.get_by_label("Follow-up").check()
        tap(phone, "Enter a result read by eye")
        phone.locator("[name=outcome][value=negative]").check()
        tap(phone, "Sign as Demo")
        phone.wait_for_url("**/examinations/1")
        box.post("/examinations/1/results", outcome="positive", species=["vivax"], replaces=1, amendment="Rings")

        phone.go_back()
        expect(phone.get_by_role("button", name="Sign as Demo")).to_be_enabled()
        assert phone.locator("[name=outcome]:checked").input_value() == "positive"
        phone.go_back()
        sees(phone, "Enter a result read by eye")
        chosen = phone.locator("main [type=radio]:checked").evaluate_all("all => all.map(each => each.value)")
        assert [value for value in chosen if value] == ["diagnosis"]
