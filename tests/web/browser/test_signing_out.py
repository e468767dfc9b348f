"""What a phone shows once its reader has left it lying."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from phones import sees, tap
from registers import enter, positive
from staff import PIN, add_account
from stations import running


def sign_in(phone):
    phone.get_by_label("PIN").fill(PIN)
    tap(phone, "Sign in")


@pytest.fixture
def box(tmp_path, phone):
    """Ama's phone shows a positive."""
    with running(tmp_path, demo=False, serve=True) as started:
        add_account(started.database, "Ama")
        enter(started.database, "FATIMA", positive())
        phone.clock.install()
        phone.goto(f"{started.url}/examinations/1")
        with phone.expect_response("**/session") as asked:
            sign_in(phone)
        asked.value.finished()
        sees(phone, "FATIMA")
        yield started


def leave_lying(box, phone):
    box.clock.advance(timedelta(minutes=16))
    phone.clock.fast_forward("16:00")
    sees(phone, "Who is reading?")
    assert "FATIMA" not in phone.content()


def test_a_result_leaves_the_screen_and_a_half_filled_form_waits_for_its_reader(box, phone):
    leave_lying(box, phone)
    sign_in(phone)
    sees(phone, "FATIMA")

    phone.goto(f"{box.url}/examinations/1/patient")
    phone.get_by_label("Patient code").fill("FATIMA-2")
    for _break in range(2):
        leave_lying(box, phone)
        sign_in(phone)
        sees(phone, "This is not saved yet")
        expect(phone.get_by_label("Patient code")).to_have_value("FATIMA-2")
        phone.wait_for_load_state()


def test_a_half_filled_result_waits_too(box, phone):
    phone.goto(f"{box.url}/examinations/{enter(box.database, 'GRACE')}/sign")
    phone.get_by_label("No malaria parasites seen").check()
    leave_lying(box, phone)
    sign_in(phone)
    expect(phone.get_by_label("No malaria parasites seen")).to_be_checked()


def test_out_of_the_boxs_reach_the_page_is_covered_until_the_box_vouches_for_its_reader(box, phone):
    phone.context.set_offline(True)
    phone.clock.fast_forward("16:00")
    expect(phone.locator("main")).to_be_hidden()
    phone.context.set_offline(False)
    phone.clock.fast_forward("00:05")
    sees(phone, "FATIMA")
