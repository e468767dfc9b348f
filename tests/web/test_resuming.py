"""A form that is sent after its session ended."""

import re
from datetime import timedelta

import pytest
from wtforms import Form

from registers import enter, negative
from smearbox.web.office.first_use import AdministratorForm
from smearbox.web.office.register import SearchForm
from smearbox.web.office.sign_in import NewPinForm, SignInForm
from smearbox.web.resuming import KEPT_S, ResumableForm
from staff import PIN, Visitor, add_account, hidden_fields, signed_in
from stations import running

SIGN = "/examinations/1/sign"
RESULT = {"outcome": "positive", "species": "vivax", "method": "eye", "film": "thick"}
COUNT = {"hand_parasites": "120", "hand_cells": "200", "counted_cells": "thick"}


@pytest.fixture
def box(tmp_path):
    with running(tmp_path, demo=False, serve=True) as started:
        enter(started.database, "P-1")
        yield started


@pytest.fixture
def ama(box):
    return signed_in(box)


def answers_on(page):
    """What the page's last form would send as it stands."""
    answers = {}
    for tag in re.findall(r"<input[^>]*>", page.text.rpartition("<form")[2]):
        attributes = dict(re.findall(r'(\w+)="(.*?)"', tag))
        if attributes["type"] not in ("radio", "checkbox") or " checked" in tag:
            answers[attributes["name"]] = attributes.get("value", "")
    return answers


def send_late(box, visitor, path, **answers):
    shown = hidden_fields(visitor.get(path))
    box.clock.advance(timedelta(minutes=16))
    return visitor.post(path, **shown | answers)


def results(box):
    return box.app.extensions["smearbox"].case(1).results


def test_a_result_is_shown_again_filled_in_and_is_signed_by_the_next_tap(box, ama):
    asked = send_late(box, ama, SIGN, **RESULT, **COUNT)
    assert (asked.request.path, "not saved yet" in asked.text, "vivax" in asked.text) == ("/sign-in", True, False)
    ama.sign_in("Ama", "9753")
    again = ama.sign_in("Ama")
    assert (again.request.path, "not saved yet" in again.text, len(results(box))) == (SIGN, True, 0)
    assert answers_on(again).items() >= (RESULT | COUNT).items()
    assert "4,800" in again.text
    ama.post(SIGN, **answers_on(again))
    assert [(signed.reader, signed.density.per_ul) for signed in results(box)] == [("Ama", 4800)]
    assert ama.sign_in("Ama").request.path == "/"


def test_a_second_read_is_shown_again_filled_in(box):
    esi = signed_in(box, "Esi")
    serial = enter(box.database, "P-2", negative("Kofi"))
    esi.post("/quality/draw?month=2026-03")
    path, read = f"/quality/second-reads/{serial}", {"outcome": "positive", "parasites": "7", "cells": "500"}
    send_late(box, esi, path, **read, species="vivax")
    again = esi.sign_in("Esi")
    assert (again.request.path, answers_on(again).items() >= read.items()) == (path, True)
    assert "Disagree" in esi.post(path, **answers_on(again)).text


def test_an_administrators_form_is_shown_again_filled_in(box, ama):
    send_late(box, ama, "/administration/clinic", name="St Mary")
    assert 'value="St Mary"' in ama.sign_in("Ama").text


def test_another_reader_is_told_and_the_form_waits_for_its_own_on_any_phone(box, ama):
    add_account(box.database, "Kofi")
    send_late(box, ama, SIGN, **RESULT, **COUNT)
    assert "The form that Ama sent is not saved" in ama.sign_in("Kofi").text
    assert answers_on(ama.get(SIGN))["hand_parasites"] == ""
    assert answers_on(Visitor(box).sign_in("Ama"))["hand_parasites"] == "120"


def test_a_form_that_the_box_no_longer_has_is_said_to_be_lost(box, ama):
    send_late(box, ama, SIGN, **RESULT)
    box.clock.advance(timedelta(seconds=KEPT_S + 1))
    assert "was not saved. Do it again" in ama.sign_in("Ama").text


def test_a_form_that_did_not_come_from_our_page_is_not_kept(box, ama):
    send_late(box, ama, SIGN, **RESULT, csrf_token="wrong")
    assert ama.sign_in("Ama").request.path == "/"


def test_every_form_of_a_signed_in_reader_can_be_resumed(box):
    def descendants(kind):
        return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}

    ours = {kind for kind in descendants(Form) if kind.__module__.startswith("smearbox.")}
    others = {kind for kind in ours if not issubclass(kind, ResumableForm)}
    assert others == {SearchForm, SignInForm, NewPinForm, AdministratorForm}


def test_a_phone_keeps_a_half_typed_patient_through_the_end_of_its_session(box, phone):
    add_account(box.database, "Ama")

    def sign_in():
        phone.get_by_label("PIN").fill(PIN)
        phone.get_by_role("button", name="Sign in").tap()

    phone.goto(box.url)
    sign_in()
    phone.get_by_label("Patient code").fill("OPD-12")
    box.clock.advance(timedelta(minutes=16))
    sign_in()
    phone.get_by_text("This is not saved yet").wait_for()
    assert phone.get_by_label("Patient code").input_value() == "OPD-12"
