import html
import io
import re
from datetime import timedelta

import pytest

from staff import Visitor, add_account, signed_in
from stations import running


def spoken(client, phone="de"):
    return client.get("/first-use", headers={"Accept-Language": phone}).text.split('lang="')[1][:2]


def test_a_box_speaks_the_phones_language_until_the_clinic_chooses(tmp_path):
    with running(tmp_path) as box:
        assert [spoken(box.client, phone) for phone in ("de", "pt-MZ,en;q=0.5", "fr-SN,fr;q=0.9")] == ["en", "pt", "fr"]
    with running(tmp_path, settings={"language": "fr"}) as box:
        assert spoken(box.client, "pt") == "fr"


def test_a_readers_language_follows_them_to_another_phone(tmp_path):
    with running(tmp_path, demo=False) as box:
        signed_in(box).post("/language", language="pt")
        other = Visitor(box)
        assert "Nova lâmina" in other.sign_in("Ama").text


@pytest.mark.parametrize("leaving", ["signs out", "lapses", "stays signed in"])
def test_a_readers_language_does_not_pass_to_the_next_on_the_phone(tmp_path, leaving):
    with running(tmp_path, demo=False) as box:
        add_account(box.database, "Kofi")
        phone = signed_in(box)
        phone.post("/language", language="fr")
        if leaving == "signs out":
            assert '<html lang="en">' in phone.post("/sign-out").text
        elif leaving == "lapses":
            box.clock.advance(timedelta(minutes=16))
        assert '<html lang="en">' in phone.sign_in("Kofi").text
        assert '<html lang="fr">' in phone.sign_in("Ama").text


def test_the_language_chosen_to_sign_in_goes_on_for_that_reader_alone(tmp_path):
    with running(tmp_path, demo=False) as box:
        for name in ("Ama", "Kofi"):
            add_account(box.database, name)
        phone = Visitor(box)
        phone.post("/language", language="pt")
        assert '<html lang="pt">' in phone.sign_in("Ama").text
        assert '<html lang="en">' in phone.sign_in("Kofi").text


def test_switching_the_language_keeps_the_page(tmp_path):
    def after_switching(page):
        wanted = html.unescape(re.search(r'name="next" value="(.*?)"', page.text)[1])
        return box.client.post("/language", data={"language": "fr", "next": wanted}).location

    with running(tmp_path) as box:
        for path in ("/", "/register?code=%C3%89LO+15&since=2026-03-01", "/register/month?month=2025-11"):
            assert after_switching(box.client.get(path)) == path
        assert after_switching(box.client.post("/administration/readers")) == "/administration/readers"
        refused = box.client.post(
            "/set-up/micrometer", data={"division_um": "x"}, headers={"Referer": "http://localhost/set-up"}
        )
        assert after_switching(refused) == "/set-up"


def test_the_french_office_has_no_english_in_its_refusals_or_its_audit_trail(tmp_path):
    with running(tmp_path) as box:
        phone = Visitor(box)
        phone.post("/language", language="fr")
        for refused, status in ((phone.get("/sign-out"), 405), (phone.post("/administration/controls/remove"), 400)):
            assert (refused.status_code, "Revenez en arrière" in refused.text) == (status, True)
        refused = phone.post("/administration/models/try", bundle=(io.BytesIO(b"notes"), "thick.zip"))
        assert ("Il est abîmé" in refused.text, "usable" in refused.text) == (True, False)
        phone.post("/administration/models/thick/learning/off")
        assert re.search("</strong> (.*)", phone.get("/administration/audit").text)[1] == "Goutte épaisse"
