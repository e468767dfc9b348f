from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import pytest

from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.hardware.button import Press
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Signal
from smearbox.simulation.camera import Tour
from smearbox.station.bench.custody import Hand
from stations import SHORT, running, touring_camera, wait_for


@pytest.fixture
def box(tmp_path):
    with running(tmp_path) as box:
        yield box


def tally(slide):
    return slide["fields"], slide["area_mm2"], slide["counts"]


def test_a_field_is_on_the_card_before_the_buzzer_says_so(box):
    stored = []

    def note_what_is_stored(signal):
        with box.database.read() as connection:
            names = [name for (name,) in connection.execute("SELECT picture FROM fields")]
        stored.append((signal, [box.pictures.path(name).exists() for name in names]))

    box.host.buzzer.signal = note_what_is_stored
    box.press(box.start())
    assert stored == [(Signal.COUNTED, [True])]


def test_a_field_keeps_its_detections(box):
    pressed = box.press(box.start())
    field = box.get(f"/fields/{pressed['last']['field']}")
    cells = [each for each in field["other_objects"] if each["label"] == "wbc"]
    assert len(cells) >= field["cells"] == pressed["slide"]["counts"]["wbc"] > 0
    assert len(field["suspects"]) == pressed["slide"]["counts"]["parasite"]


def test_the_same_film_counts_once_also_after_a_restart(tmp_path):
    camera = FakeCamera([touring_camera().picture()])
    with running(tmp_path, camera) as box:
        slide = box.start()
        once = box.press(slide)["slide"]
        assert box.press(slide)["last"]["reason"] == "repeat"
        assert box.signals == [Signal.COUNTED, Signal.REFUSED]
    with running(tmp_path, camera) as box:
        box.post(f"/slides/{slide['id']}/identify")
        again = box.press(slide)
        assert again["last"]["reason"] == "repeat"
        assert tally(again["slide"]) == tally(once)


def test_undo_takes_back_the_counts_the_picture_and_the_coverage(box):
    slide = box.start()
    first = box.press(slide)["slide"]
    box.camera.tour = None
    second = box.press(slide)["slide"]
    box.button.press(Press.UNDO)
    wait_for(lambda: box.slide["fields"] == 1)
    assert tally(box.slide) == tally(first)
    assert len(list(box.pictures.names())) == 1
    assert box.press(slide)["slide"]["area_mm2"] == pytest.approx(second["area_mm2"])


def test_two_phones_that_undo_the_same_field_take_back_one(box):
    slide = box.start()
    last = box.press(slide, 2)["slide"]["last_field"]
    box.post(f"/slides/{slide['id']}/undo", field=last)
    assert box.post(f"/slides/{slide['id']}/undo", 409, field=last)["code"] == "changed"
    assert box.slide["fields"] == 1


def test_a_press_that_is_sent_twice_counts_once(box):
    slide = box.start()
    with ThreadPoolExecutor(3) as phones:
        attempts = list(phones.map(lambda _: box.station.press(slide["id"], Hand("Ama"), "one-key"), range(3)))
    assert len({attempt.field for attempt in attempts}) == box.slide["fields"] == 1


def test_presses_during_a_slow_write_are_photographed_at_once_and_all_counted(box):
    box.start()
    with box.station.transactions.transaction():
        for _ in range(4):
            box.button.press()
        wait_for(lambda: box.camera.x_um == pytest.approx(4 * 640 * 0.16))
        assert box.slide["fields"] == 0
    wait_for(lambda: box.slide["fields"] == 4)
    assert [signal in (Signal.COUNTED, Signal.ENOUGH) for signal in box.signals] == [True] * 4


def test_a_blurred_field_is_set_aside_with_its_reason(tmp_path):
    with running(tmp_path, FakeCamera([cv2.GaussianBlur(touring_camera().picture(), (0, 0), 6)])) as box:
        answer = box.press(box.start())
        assert not answer["last"]["used"]
        assert answer["last"]["reason"] in ("blurred", "empty")
        assert (answer["slide"]["fields"], answer["slide"]["area_mm2"]) == (0, 0)


def test_nothing_is_counted_at_a_guessed_scale(tmp_path):
    with running(tmp_path, um_per_px=None) as box:
        assert box.post(f"/slides/{box.start()['id']}/press", 409)["code"] == "not-set-up"
        assert "Run the set-up" in box.client.get("/").text


def test_a_sweep_counts_as_the_stage_moves_and_ends_at_enough(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=0), settings={"thresholds": SHORT}) as box:
        slide = box.start()
        box.camera.tour = Tour.SWEEP
        assert box.post(f"/slides/{slide['id']}/sweep", on=True)["slide"]["sweeping"]
        wait_for(lambda: not box.slide["sweeping"])
        assert box.slide["enough"]
        assert box.signals.count(Signal.ENOUGH) == 1
        assert len(list(box.pictures.names())) < box.slide["fields"]
        assert box.client.get(f"/api/slides/{slide['id']}/map.png").data.startswith(b"\x89PNG")


def test_a_sweep_also_ends_when_a_decision_makes_the_film_enough(tmp_path):
    with running(tmp_path, settings={"thresholds": Thresholds(short_count_cells=10, long_count_cells=10)}) as box:
        slide = box.start()
        box.press_until(slide, lambda now: now["counts"]["wbc"] >= 20 and now["counts"]["parasite"] >= 4)
        box.camera.tour = None
        box.press(slide)
        box.decide(box.suspects(slide), "rejected")
        assert box.post(f"/slides/{slide['id']}/sweep", on=True)["slide"]["sweeping"]
        assert not box.slide["enough"]
        box.decide(box.suspects(slide)[:3], "confirmed", was="rejected")
        assert (box.slide["enough"], box.slide["sweeping"]) == (True, False)


def test_one_examination_holds_both_films(box):
    thick = box.start()
    box.press(thick)
    box.camera.slide = touring_camera(Film.THIN).slide
    assert box.press(thick)["last"]["reason"] == "wrong-film"
    thin = box.post(f"/examinations/{thick['serial']}/slides", film="thin")
    box.post(f"/slides/{thin['id']}/identify")
    box.press(thin)
    slides = box.get(f"/examinations/{thick['serial']}")["slides"]
    assert [(each["film"], each["fields"], each["counts"]["rbc"] > 0) for each in slides] == [
        ("thick", 1, False),
        ("thin", 1, True),
    ]


def test_a_film_that_is_cleared_can_be_counted_again(box):
    box.camera.tour = None
    slide = box.start()
    box.press(slide)
    assert box.post(f"/slides/{slide['id']}/clear")["slide"]["fields"] == 0
    assert list(box.pictures.names()) == []
    assert box.press(slide)["last"]["used"]


def test_a_sweep_begun_at_an_early_review_stops_when_the_film_is_enough(tmp_path):
    thresholds = replace(SHORT, negative_standard_fields=3)
    with running(tmp_path, touring_camera(parasites_per_ul=20_000), settings={"thresholds": thresholds}) as box:
        slide = box.press_until(box.start(), lambda slide: "may be positive" in slide["advice"]["text"])
        box.camera.tour = Tour.SWEEP
        box.post(f"/slides/{slide['id']}/sweep", on=True)
        wait_for(lambda: not box.slide["sweeping"], 90)
        assert box.slide["advice"]["text"].startswith("Enough: review")
        assert box.signals[-1] is Signal.ENOUGH
