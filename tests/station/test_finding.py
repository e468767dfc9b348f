"""Back to a suspect: its other focal planes, and the way to it on the simulated slide."""

from contextlib import contextmanager
from datetime import timedelta

import cv2
import numpy as np
import pytest

from smearbox.exam.terms import Film
from smearbox.hardware.feedback import Signal
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from stations import UM_PER_PX, running, wait_for

MIDDLE_UM = complex(640, 480) * UM_PER_PX / 2


@contextmanager
def infected(data_dir):
    camera = SimulatedCamera(SimulatedSlide(Film.THICK, 1, parasites_per_ul=40_000), frame_interval_s=0.01)
    with running(data_dir, camera) as box:
        yield box, box.start()


def press_at(box, slide, *places_um):
    for place in places_um:
        box.camera.move_to(place.real, place.imag)
        assert box.press(slide)["last"]["used"]


def first_suspect(box):
    """One of the first field, which was taken at the stage's origin, and its true place."""
    suspect = box.get("/fields/1")["suspects"][0]
    x, y, width, height = suspect["box"]
    return suspect["id"], complex(x + width / 2, y + height / 2) * UM_PER_PX


def way_from(box, corner_um, target_um):
    """Move the stage, and wait until the box tells the true way."""
    box.camera.move_to(corner_um.real, corner_um.imag)

    def true_way():
        way = box.get("/bench")["way"]
        told = way["right_um"] is not None and complex(way["right_um"], way["down_um"])
        return told is not False and abs(told - (target_um - corner_um - MIDDLE_UM)) < 3 and way

    return wait_for(true_way)


def yellow_mark_um(box):
    """The middle of the arrow or the ring, from the middle of the live view."""
    live = cv2.imdecode(np.frombuffer(box.client.get("/api/live.jpg").data, np.uint8), cv2.IMREAD_COLOR)
    ys, xs = np.nonzero(cv2.inRange(live, (0, 200, 220), (60, 255, 255)))
    return complex(xs.mean(), ys.mean()) * UM_PER_PX - MIDDLE_UM


def test_the_hand_is_led_back_over_uncounted_film_and_arrival_beeps_once(tmp_path):
    with infected(tmp_path) as (box, slide):
        press_at(box, slide, 0, 50, 100, 150, 200, 200 + 40j, 200 + 80j, 200 + 120j)
        suspect, target = first_suspect(box)
        counted, signals = box.slide["area_mm2"], len(box.signals)
        box.post(f"/suspects/{suspect}/find")
        for corner in [*np.linspace(200 + 120j, 20 + 120j, 7).tolist(), 20 + 100j, 20 + 80j]:
            assert not way_from(box, corner, target)["arrived"]
        assert abs(np.angle(yellow_mark_um(box) / (target - corner - MIDDLE_UM))) < 0.2
        for corner in [*np.linspace(20 + 80j, target - MIDDLE_UM, 7).tolist(), target - MIDDLE_UM + 22]:
            way = way_from(box, corner, target)
        assert way["arrived"]
        assert abs(yellow_mark_um(box) + 22) < 2
        assert box.signals[signals:] == [Signal.SUSPECT]
        assert box.slide["area_mm2"] == counted
        box.press(slide)
        assert box.get("/bench")["way"] is None


def test_a_lost_track_is_told_and_the_suspect_is_still_known_when_it_comes_into_view(tmp_path):
    with infected(tmp_path) as (box, slide):
        press_at(box, slide, 0, 500)
        suspect, target = first_suspect(box)
        box.post(f"/suspects/{suspect}/find")
        for place, lost in (500, "broken-track"), (2000, "unknown-film"):
            box.camera.move_to(place, 0)
            wait_for(lambda lost=lost: box.get("/bench")["way"]["lost"] == lost)
            assert "lost" in box.get("/bench")["display"]["texts"]["way"]
        way_from(box, 10 + 5j, target)


@pytest.mark.parametrize("step", ["undo", "park", "sweep"])
def test_the_lead_ends_with_the_map_that_it_was_for(tmp_path, step):
    with infected(tmp_path) as (box, slide):
        press_at(box, slide, 0)
        suspect, _ = first_suspect(box)
        assert box.post(f"/suspects/{suspect}/find")["way"]["suspect"] == suspect
        box.post(f"/slides/{slide['id']}/{step}", **({"on": True} if step == "sweep" else {}))
        assert box.get("/bench")["way"] is None
        if step == "park":
            assert box.post(f"/suspects/{suspect}/find", 409)["code"] == "not-on-stage"


def test_a_lead_that_a_silent_phone_left_behind_ends(tmp_path):
    with infected(tmp_path) as (box, slide):
        press_at(box, slide, 0)
        box.post(f"/suspects/{first_suspect(box)[0]}/find")
        box.clock.advance(timedelta(minutes=6))
        wait_for(lambda: box.get("/bench")["way"] is None)


def test_a_suspect_has_the_planes_that_were_taken_at_its_place_and_no_others(tmp_path):
    def picture(url):
        return cv2.imdecode(np.frombuffer(box.client.get(url).data, np.uint8), cv2.IMREAD_GRAYSCALE).astype("f4")

    with infected(tmp_path) as (box, slide):
        press_at(box, slide, 0, 60)
        box.camera.refocus(1.5)
        press_at(box, slide, 61)
        best = box.get(f"/slides/{slide['id']}/suspects?count=1000")["best"]
        field_of = {each["id"]: field for field in (1, 2, 3) for each in box.get(f"/fields/{field}")["suspects"]}
        planes = {(field_of[each["id"]], tuple(url[-5:] for url in each["planes"])) for each in best}
        assert planes == {(1, ()), (2, ("3.jpg",)), (3, ("2.jpg",))}
        window = cv2.createHanningWindow((288, 288), cv2.CV_32F)
        shifts = [
            np.hypot(*cv2.phaseCorrelate(*(cv2.GaussianBlur(picture(url), (0, 0), 4) for url in urls), window)[0])
            for urls in ([each["crop"], *each["planes"]] for each in best if each["planes"])
        ]
        # The stage strayed by 1 um, which is 26 of a crop's pixels.
        assert np.median(shifts) < 12
