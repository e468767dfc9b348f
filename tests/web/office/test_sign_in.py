import re
import time
from datetime import timedelta

import pytest

from smearbox.hardware.button import Press
from smearbox.records.audit import latest_events
from smearbox.records.faults import StorageError, StorageFault
from staff import PIN, Visitor, add_account, signed_in
from stations import running


def press(box, times):
    for _ in range(times):
        box.button.press(Press.COUNT)


def claim(visitor, name="Ama", pin=PIN):
    return visitor.post("/first-use", name=name, pin=pin, again=pin)


def trail(box):
    return [(event.reader, event.action) for event in reversed(latest_events(box.database, limit=50))]


def test_the_first_administrator_needs_five_presses_made_after_asking(box):
    visitor = Visitor(box)
    assert visitor.get("/", follow_redirects=True).request.path == "/first-use"
    press(box, 5)
    assert "0 / 5" in claim(visitor).text
    press(box, 4)
    assert "4 / 5" in visitor.get("/first-use/press").text
    assert box.station.staff.readers() == []
    press(box, 1)
    assert visitor.get("/first-use/press").location == "/"
    assert visitor.get("/administration").status_code == 200


def test_presses_let_in_only_the_phone_that_asked(box):
    owner, other = Visitor(box), Visitor(box)
    claim(owner)
    assert "Another phone is asking" in claim(other, "Eve").text
    press(box, 5)
    other.get("/first-use/press"), owner.get("/first-use/press")
    assert (owner.signed_in, other.signed_in) == (True, False)


def test_a_double_tap_on_first_use_is_one_phone_asking(box):
    visitor = Visitor(box)
    cookie = visitor.client.get_cookie("smearbox").value
    claim(visitor)
    # The second tap cancels the first answer, cookie and all.
    visitor.client.set_cookie("smearbox", cookie)
    assert "0 / 5" in claim(visitor).text
    press(box, 5)
    visitor.get("/first-use/press")
    assert visitor.signed_in


def test_tapping_the_name_to_hand_over_the_phone_signs_the_reader_out(box, ama):
    form = re.search(r'<form [^>]*class="who" method="post" action="(.+?)">', ama.get("/register").text)
    assert ama.post(form[1]).request.path == "/sign-in"
    assert not ama.signed_in


def test_presses_that_count_a_slide_let_nobody_in(box, ama):
    ama.client.post(
        "/api/examinations", json={"patient_code": "P", "film": "thick"}, headers={"X-CSRFToken": ama.token}
    )
    other = Visitor(box)
    claim(other, "Eve")
    press(box, 5)
    assert "is counting a slide" in other.get("/first-use/press", follow_redirects=True).text
    assert not box.station.staff.find("Eve")


def test_a_lost_pin_is_recovered_with_the_button(box, ama):
    visitor = Visitor(box)
    claim(visitor, "ama", "3691")
    press(box, 5)
    visitor.get("/first-use/press")
    assert (visitor.signed_in, ama.signed_in) == (True, False)
    assert ("Ama", "Made administrator with the box's button") in trail(box)


def test_a_weak_pin_is_refused_beside_its_field_with_the_name_kept(box):
    page = claim(Visitor(box), pin="1111").text
    assert 'id="pin-error"' in page
    assert 'value="Ama"' in page
    assert "1111" not in page


def test_a_script_makes_the_first_administrator_signs_in_and_signs_out(box):
    key = box.post("/first-use", 202, name="Ama", pin=PIN)["claim"]
    assert box.post(f"/first-use/{key}", 202)["presses_left"] == 5
    press(box, 5)
    assert box.post(f"/first-use/{key}")["token"]
    box.post(f"/first-use/{key}", 410)

    box.post("/sign-in", 401, name="Ama", pin="3691")
    box.post("/sign-in", 400, name="Ama", pin=2580)
    box.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + box.post("/sign-in", name="Ama", pin=PIN)["token"]
    assert box.start("P-1")
    box.post("/sign-out")
    box.post("/examinations", 401, patient_code="P-2")


def test_switching_reader_changes_who_acts_and_is_audited(box, ama):
    add_account(box.database, "Kofi", "3691")
    assert "Wrong PIN" in ama.sign_in("Kofi").text
    assert "Kofi: switch reader" in ama.sign_in("Kofi", "3691").text
    assert ama.get("/administration").status_code == 403
    ama.post("/sign-out")
    assert not ama.signed_in
    assert trail(box) == [("Ama", "Signed in"), ("Kofi", "Wrong PIN"), ("Kofi", "Signed in"), ("Kofi", "Signed out")]


def test_a_cookie_copied_before_signing_out_is_worthless(box, ama):
    copy = Visitor(box)
    copy.client.set_cookie("smearbox", ama.client.get_cookie("smearbox").value)
    assert copy.signed_in
    ama.post("/sign-out")
    assert not copy.signed_in


def test_after_three_wrong_pins_even_the_right_one_must_wait(box, ama):
    for _ in range(3):
        box.post("/sign-in", 401, name="Ama", pin="9753")
    assert "Try again in" in box.post("/sign-in", 429, name="Ama", pin=PIN)["error"]
    assert "Too many wrong PINs" in Visitor(box).sign_in("Ama").text


@pytest.mark.parametrize(("wanted", "reached"), [("/register", "/register"), ("//other.test", "/"), ("/\\o.test", "/")])
def test_signing_in_leads_back_only_to_a_page_of_the_box(ama, wanted, reached):
    form = {"csrf_token": ama.token, "name": "Ama", "pin": PIN}
    assert ama.client.post("/sign-in", query_string={"next": wanted}, data=form).location == reached


def test_a_page_that_polls_does_not_keep_its_reader_signed_in(box, ama):
    polls = []
    for _ in range(4):
        box.clock.advance(timedelta(minutes=4))
        polls.append(ama.signed_in)
    assert polls == [True, True, True, False]


@pytest.mark.parametrize("years", [-5, 5])
def test_a_jump_of_the_clock_signs_nobody_out(ama, monkeypatch, years):
    then = time.time() + years * 365 * 86400
    monkeypatch.setattr(time, "time", lambda: then)
    assert ama.signed_in
    assert ama.post("/quality/draw").status_code == 200


def test_a_sign_in_form_left_open_through_a_restart_still_works(tmp_path):
    with running(tmp_path, demo=False) as box:
        before = signed_in(box)
    with running(tmp_path, demo=False) as box:
        after = Visitor(box)
        after.client.set_cookie("smearbox", before.client.get_cookie("smearbox").value)
        after.token = before.token
        assert not after.signed_in
        assert after.sign_in("Ama").request.path == "/"


def test_staff_sign_in_and_back_up_when_the_card_takes_no_writes(box, ama, monkeypatch):
    def refuse():
        raise StorageError(StorageFault.FULL, "no room")

    monkeypatch.setattr(box.database, "write", refuse)
    visitor = Visitor(box)
    visitor.sign_in("Ama")
    assert visitor.post("/administration/backup/download").data.startswith(b"\x1f\x8b")
    assert [box.client.post("/api/sign-in", json={"name": "Ama", "pin": "9"}).status_code for _ in range(4)][-1] == 429


def test_an_administrator_adds_a_reader_and_closes_the_account(box, ama):
    ama.post("/administration/readers", name="Kofi", pin="3691")
    assert "Another reader has this name" in ama.post("/administration/readers", name="kofi", pin="3691").text
    kofi = Visitor(box)
    kofi.sign_in("Kofi", "3691")
    assert kofi.signed_in
    ama.post("/administration/reader?name=Kofi")
    assert not kofi.signed_in
    assert kofi.sign_in("Kofi", "3691").status_code == 422
    assert "needs one administrator" in ama.post("/administration/reader?name=Ama", active="y").text
    assert "Account closed" in ama.get("/administration/audit").text


def test_a_reader_changes_their_own_pin(box, ama):
    assert "Wrong PIN" in ama.post("/pin", present="9753", pin="3691", again="3691").text
    assert "The two PINs differ" in ama.post("/pin", present=PIN, pin="3691", again="3692").text
    assert "The PIN is changed" in ama.post("/pin", present=PIN, pin="3691", again="3691").text
    assert box.station.staff.identify("Ama", "3691")
