"""No field may go to another patient."""

from contextlib import ExitStack
from datetime import timedelta

import cv2
import numpy as np
import pytest

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.cameras import open_camera
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Signal
from smearbox.hardware.files import FolderCamera
from staff import Visitor, add_account, restore, signed_in
from stations import running, touring_camera, wait_for

GLASS = np.random.default_rng(0).normal(225, 1.5, (480, 640, 3)).astype(np.uint8)


def assert_it_asks_first(box, slide):
    fields = box.slide["fields"]
    box.button.press()
    wait_for(lambda: (box.get("/bench")["last"] or {}).get("refusal") == "which-slide")
    assert box.signals[-1] is Signal.REFUSED
    assert box.post(f"/slides/{slide['id']}/sweep", 409, on=True)["code"] == "which-slide"
    assert "Which slide is on the stage?" in box.client.get("/").text
    assert box.post(f"/slides/{slide['id']}/identify")["slide"]["fields"] == fields


def test_an_urgent_slide_parks_the_first_which_is_identified_on_its_return(tmp_path):
    with running(tmp_path) as box:
        first = box.start("FIRST")
        box.press(first)
        urgent = box.post("/examinations", patient_code="URGENT", film="thick")["slides"][0]
        assert_it_asks_first(box, urgent)
        assert box.post(f"/slides/{first['id']}/press", 409)["code"] == "not-on-stage"
        box.press(urgent, 2)
        box.post(f"/examinations/{first['serial']}/slides", film="thick")
        assert_it_asks_first(box, first)
        assert box.press(first, 2)["slide"]["fields"] == 3
        assert box.get(f"/slides/{urgent['id']}")["fields"] == 2


def test_a_restart_resumes_the_open_slide_and_asks(tmp_path):
    with running(tmp_path) as box:
        before = box.press(slide := box.start(), 2)["slide"]
    with running(tmp_path) as box:
        assert box.slide == before | {"identified": False}
        assert_it_asks_first(box, slide)


def test_a_long_pause_asks(tmp_path):
    with running(tmp_path) as box:
        slide = box.start()
        box.clock.advance(timedelta(minutes=4))
        box.press(slide)
        box.clock.advance(timedelta(minutes=5, seconds=1))
        assert_it_asks_first(box, slide)


def test_a_press_that_waits_its_turn_never_goes_to_the_next_patient(tmp_path):
    with running(tmp_path) as box:
        box.start("FIRST")
        with box.station.paused():
            box.button.press()
        assert box.start("NEXT")["fields"] == 0


def test_presses_with_no_slide_prove_the_box_in_hand_and_are_not_counting(tmp_path):
    with running(tmp_path) as box:
        box.button.press()
        wait_for(lambda: box.signals == [Signal.REFUSED])
        assert (box.station.physical_presses, box.station.idle_s) == (1, float("inf"))


def sweeping(box):
    slide = box.start("FIRST")
    box.press(slide)
    box.camera.tour = None
    assert box.post(f"/slides/{slide['id']}/sweep", on=True)["slide"]["sweeping"]
    return slide


@pytest.mark.parametrize("page", ["/examinations/1/sign", "/set-up"])
def test_a_page_at_which_slides_are_changed_has_the_phone_stop_the_count(tmp_path, page):
    with running(tmp_path, touring_camera(parasites_per_ul=0)) as box:
        box.client.get("/")
        slide = sweeping(box)
        box.station.optics.fixed = False
        assert '"/api/bench/leave"' in box.client.get(page).text
        assert box.slide["sweeping"]
        assert not box.post("/bench/leave")["slide"]["sweeping"]
        assert_it_asks_first(box, slide)


def test_a_colleagues_look_at_the_signing_page_does_not_interrupt(tmp_path):
    with running(tmp_path) as box:
        box.start()
        assert "/api/bench/leave" not in box.app.test_client().get("/examinations/1/sign").text


def test_signing_with_the_count_pending_stops_the_sweep_and_asks(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=0)) as box:
        slide = sweeping(box)
        box.sign(slide, outcome="positive", method="eye", species=["vivax"], count_pending=True)
        assert not box.slide["sweeping"]
        assert_it_asks_first(box, slide)


def test_signing_an_earlier_patient_on_another_phone_does_not_interrupt(tmp_path):
    with running(tmp_path) as box:
        earlier = box.post("/examinations", patient_code="EARLIER")
        box.start()
        box.client.get(f"/examinations/{earlier['serial']}/sign")
        box.sign(earlier, outcome="negative", method="eye", despite=["suspects-undecided"])
        assert box.slide["identified"]


@pytest.mark.parametrize("view", [GLASS, np.zeros_like(GLASS), None], ids=["glass", "dark", "no camera"])
def test_seconds_without_film_in_a_sweep_ask(tmp_path, view):
    with running(tmp_path, FakeCamera([touring_camera(parasites_per_ul=0).picture()])) as box:
        slide = sweeping(box)
        if view is None:
            box.camera.fail(CameraError(CameraFault.MISSING, "unplugged"))
        else:
            box.camera.show(view)
        wait_for(lambda: not box.slide["identified"])
        box.camera.fail(None)
        assert_it_asks_first(box, slide)


def test_a_sweep_that_ends_off_the_film_asks(tmp_path):
    with running(tmp_path, FakeCamera([touring_camera(parasites_per_ul=0).picture()])) as box:
        slide = sweeping(box)
        box.camera.show(GLASS)
        wait_for(lambda: (box.get("/bench")["last"] or {}).get("reason") == "empty" or not box.slide["identified"])
        box.post(f"/slides/{slide['id']}/sweep", on=False)
        assert_it_asks_first(box, slide)


def test_seconds_of_glass_in_the_live_view_ask_once_counting_has_begun(tmp_path):
    def watch_glass():
        box.camera.show(GLASS)
        for _ in range(3):
            shown = box.station.live.latest(30).made_at
            wait_for(lambda shown=shown: box.station.live.latest(30).made_at > shown)
            box.clock.advance(timedelta(seconds=6))

    with running(tmp_path, FakeCamera([GLASS])) as box:
        slide = box.start()
        watch_glass()
        box.camera.show(touring_camera().picture())
        assert box.press(slide)["last"]["used"]
        watch_glass()
        assert_it_asks_first(box, slide)


def test_a_start_form_that_stood_open_takes_the_stage_only_when_told_and_then_the_box_asks(tmp_path):
    with running(tmp_path) as box:
        stale = {"patient_code": "SECOND", "film": "thick", "parks": ""}
        box.press(first := box.start("FIRST"))
        refused = box.client.post("/start", data=stale)
        assert refused.status_code == 409
        assert "FIRST is being counted now" in refused.text
        assert f'name="parks" value="{first["id"]}"' in refused.text
        assert (box.slide["patient_code"], box.slide["identified"]) == ("FIRST", True)
        assert len(box.get("/examinations")["examinations"]) == 1

        for _tap in range(2):
            assert box.client.post("/start", data=stale | {"parks": first["id"]}).status_code == 302
        box.button.press()
        wait_for(lambda: box.signals[-1] is Signal.REFUSED)
        assert (box.slide["patient_code"], box.slide["identified"], box.slide["fields"]) == ("SECOND", False, 0)


def test_a_result_by_eye_parks_the_slide(tmp_path):
    with running(tmp_path) as box:
        box.client.post("/start", data={"patient_code": "BY-EYE", "parks": box.start()["id"]})
        assert box.slide is None


def test_a_parked_patients_code_offers_to_resume(tmp_path):
    with running(tmp_path) as box:
        box.press(slide := box.start("OPD-12"))
        box.post(f"/slides/{slide['id']}/park")
        typed = {"patient_code": "opd 12", "film": "thick"}
        offer = box.client.post("/start", data=typed)
        assert "OPD-12 is open already, as No. 1" in offer.text
        assert 'data-post="/api/examinations/1/slides"' in offer.text
        assert len(box.get("/examinations")["examinations"]) == 1
        box.client.post("/start", data=typed | {"another": "y"})
        assert box.slide["serial"] == 2


def test_a_folder_does_not_give_the_last_patients_pictures_to_the_next(tmp_path):
    cv2.imwrite(str(picture := tmp_path / "1.png"), touring_camera().picture())
    with running(tmp_path / "data", FolderCamera([picture], name="folder")) as box:
        box.press(box.start("FIRST"))
        assert box.post(f"/slides/{box.start('NEXT')['id']}/press", 503)["code"] == "camera"
        assert box.slide["fields"] == 0
        assert "has no more pictures" in box.client.get("/").text


@pytest.mark.parametrize("first_started_by", ["reader", "colleague"])
def test_a_colleague_who_parks_the_slide_and_starts_another_does_not_get_the_readers_next_press(
    tmp_path, first_started_by
):
    with running(tmp_path) as box:
        phones = {"reader": box.client, "colleague": box.app.test_client()}
        phones[first_started_by].post("/start", data={"patient_code": "FIRST", "film": "thick"})
        box.press(first := box.slide)
        phones["colleague"].post(f"/api/slides/{first['id']}/park", json={})
        phones["colleague"].post("/start", data={"patient_code": "SECOND", "film": "thick"})
        box.button.press()
        wait_for(lambda: (box.get("/bench")["last"] or {}).get("refusal") == "which-slide")
        assert (box.slide["patient_code"], box.slide["fields"]) == ("SECOND", 0)
        assert "Which slide is on the stage?" in box.client.get("/").text


def start_on(phone, code, **form):
    return phone.post("/start", data={"patient_code": code, "film": "thick"} | form)


def sign_by_eye(phone, serial):
    phone.post(f"/api/examinations/{serial}/results", json={"outcome": "negative", "method": "eye"})


@pytest.mark.parametrize("ending", ["park", "finish", "sign"])
@pytest.mark.parametrize("same_phone", [True, False])
def test_only_the_reader_who_ended_the_last_slide_counts_the_next_at_once(tmp_path, ending, same_phone):
    with running(tmp_path) as box:
        start_on(box.client, "FIRST")
        if ending == "sign":
            sign_by_eye(box.client, 1)
        else:
            box.post("/slides/1/park" if ending == "park" else "/bench/leave")
        for _tap in range(2):
            start_on(box.client if same_phone else box.app.test_client(), "NEXT")
            assert (box.slide["patient_code"], box.slide["identified"]) == ("NEXT", same_phone)


def test_the_next_reader_on_a_shared_phone_is_asked(tmp_path):
    with running(tmp_path, demo=False) as box:
        add_account(box.database, "Kofi")
        phone = signed_in(box)
        assert "Count field" in phone.post("/start", patient_code="FIRST", film="thick").text
        phone.client.post("/api/slides/1/park", headers={"X-CSRFToken": phone.token})
        phone.sign_in("Kofi")
        assert "Which slide is on the stage?" in phone.post("/start", patient_code="NEXT", film="thick").text


@pytest.mark.parametrize("meanwhile", ["pause", "set-up", "by eye", "signing", "agreeing", "restore", "power cut"])
def test_whatever_came_between_a_colleagues_start_does_not_get_the_readers_next_press(tmp_path, meanwhile):
    with ExitStack() as daemon:
        box = daemon.enter_context(running(tmp_path))
        colleague, backup = box.app.test_client(), b"".join(box.station.backups.back_up(full=True, by="Demo").content)
        start_on(box.client, "FATIMA")
        box.press(box.slide)
        if meanwhile == "pause":
            box.clock.advance(timedelta(minutes=6))
            assert start_on(colleague, "GRACE", parks="").status_code == 409
        elif meanwhile == "set-up":
            colleague.post("/set-up/start-again")
        elif meanwhile == "by eye":
            start_on(colleague, "BY-EYE", film="", parks=1)
            sign_by_eye(colleague, 2)
        elif meanwhile == "agreeing":
            colleague.get("/")
            colleague.post("/api/slides/1/identify")
            colleague.post("/api/slides/1/park")
        elif meanwhile == "restore":
            restore(Visitor(box), backup)
        else:
            sign_by_eye(colleague, 1)
        if meanwhile == "power cut":
            daemon.close()
            colleague = (box := daemon.enter_context(running(tmp_path))).client
        start_on(colleague, "GRACE", parks=1)
        assert (box.slide["patient_code"], box.slide["fields"]) == ("GRACE", 0)
        assert_it_asks_first(box, box.slide)


def test_a_slides_page_stays_its_own_when_another_takes_the_stage(tmp_path):
    with running(tmp_path) as box:
        page = start_on(box.client, "FATIMA").location
        assert f'data-address="{page}"' in box.client.get("/").text
        start_on(box.app.test_client(), "GRACE", parks=1)
        shown = box.client.get(page).text
        assert ">FATIMA</a></h1>" in shown
        assert "This slide is parked" in shown
        assert "/api/slides/2" not in shown


def test_photos_take_the_stage_from_nobody(tmp_path):
    with running(tmp_path) as box:
        start_on(box.client, "FATIMA")
        assert start_on(box.app.test_client(), "GRACE", photos="y").location == "/slides/2/photos"
        assert box.post("/examinations/2/slides", film="thin", on_stage=False)["page"] == "/slides/3/photos"
        assert (box.slide["patient_code"], box.slide["identified"]) == ("FATIMA", True)


def test_with_no_camera_no_phone_is_led_to_another_phones_slide(tmp_path):
    with running(tmp_path, open_camera("none"), um_per_px=None) as box:
        wait_for(lambda: box.station.feed.state.photos_only)
        phones = box.client, box.app.test_client()
        for number, phone in enumerate(phones, start=1):
            assert start_on(phone, f"P-{number}").location == f"/slides/{number}/photos"
        assert box.slide is None
        box.post("/examinations", patient_code="SCRIPT", film="thick")
        assert "<h1>New slide</h1>" in box.client.get("/").text
