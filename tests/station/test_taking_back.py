"""Undo and "Count this film again" never take a confirmed parasite unasked, nor one that a result rests on."""

import pytest

from smearbox.hardware.button import Press
from smearbox.hardware.feedback import Signal
from smearbox.records.audit import latest_events
from smearbox.simulation.camera import Tour
from stations import running, touring_camera, wait_for


@pytest.fixture
def box(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=0)) as box:
        yield box


def mark(box, x=0.1):
    return box.post(f"/fields/{box.slide['last_field']}/marks", x=x, y=0.1)["id"]


def release(box, slide):
    box.sign(slide, outcome="positive", species=["falciparum"], count_pending=True)
    box.post(f"/slides/{slide['id']}/identify")


@pytest.mark.parametrize("action", ["undo", "clear"])
def test_a_confirmed_parasite_goes_only_when_the_call_names_it(box, action):
    box.press(slide := box.start())
    path, first = f"/slides/{slide['id']}/{action}", mark(box)
    refusal = box.post(path, 409)
    assert (refusal["code"], refusal["confirmed"]) == ("confirmed-parasites", [first])
    on_another_phone = mark(box, x=0.9)
    assert box.post(path, 409, deleting=[first])["confirmed"] == [first, on_another_phone]
    assert box.slide["confirmed"] == 2
    assert box.post(path, deleting=[first, on_another_phone])["slide"]["fields"] == 0
    assert "Deleted confirmed parasites" in [event.action for event in latest_events(box.database, limit=2)]


def test_the_button_cannot_ask_so_it_refuses(box):
    box.press(box.start())
    mark(box)
    box.button.press(Press.UNDO)
    wait_for(lambda: box.get("/bench")["last"]["refusal"] == "confirmed-parasites")
    assert (box.signals[-1], box.slide["confirmed"]) == (Signal.REFUSED, 1)


@pytest.mark.parametrize("action", ["undo", "clear"])
def test_the_parasites_of_a_signed_result_are_never_deleted(box, action):
    box.press(slide := box.start())
    path, parasite = f"/slides/{slide['id']}/{action}", mark(box)
    release(box, slide)
    assert box.post(path, 409, deleting=[parasite])["code"] == "evidence"
    other = box.post("/fields/1/marks", x=0.8, y=0.8)["id"]
    box.decide([parasite], "rejected", was="confirmed")
    assert box.post(path, 409, deleting=[other])["code"] == "evidence"
    assert box.client.get(f"/api/suspects/{parasite}.jpg").status_code == 200


def test_film_that_was_counted_after_signing_can_be_undone(box):
    box.press(slide := box.start())
    mark(box)
    release(box, slide)
    box.press(slide)
    assert box.post(f"/slides/{slide['id']}/undo", deleting=[mark(box)])["slide"]["fields"] == 1


def test_undo_in_a_sweep_stops_it_and_takes_its_last_field_whichever_the_phone_knew(box):
    slide = box.start()
    known = box.press(slide)["slide"]["last_field"]
    box.camera.tour = Tour.SWEEP
    box.post(f"/slides/{slide['id']}/sweep", on=True)
    wait_for(lambda: box.slide["fields"] > 2)
    after = box.post(f"/slides/{slide['id']}/undo", field=known)
    assert (after["last"]["undone"], after["slide"]["sweeping"]) == (True, False)
    assert after["slide"]["fields"] >= 2


def test_an_undo_that_is_sent_twice_blames_no_other_phone(box):
    slide = box.start()
    last = box.press(slide, 2)["slide"]["last_field"]
    box.post(f"/slides/{slide['id']}/undo", field=last)
    again = box.post(f"/slides/{slide['id']}/undo", 409, field=last)
    assert again["error"] == "That field is not the last one any more, so nothing more was undone."
