"""No field may go to another patient."""

from smearbox.hardware.feedback import Signal
from stations import running, wait_for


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
        urgent = box.start("URGENT")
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
    with running(tmp_path, settings={"long_pause_minutes": 0.005}) as box:
        slide = box.start()
        wait_for(lambda: not box.slide["identified"])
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
