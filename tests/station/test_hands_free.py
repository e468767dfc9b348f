"""The motors in the whole daemon, on the simulated microscope, in simulated time."""

import re
from dataclasses import replace
from datetime import timedelta
from itertools import combinations

import pytest

from hands_free import Microscope, amid_a_scan, at_rest, motorised, scan
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import DEFAULTS
from smearbox.hardware.button import Press
from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.feedback import Signal
from smearbox.records.scan_places import scan_places_of
from smearbox.simulation.contents import Kind
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.station.autoscan.stage import FOCUS_BAND_UM
from smearbox.station.bench.optics import Optics
from smearbox.station.motors.gearing_file import GearingFile
from stations import SHORT, UM_PER_PX, running, wait_for


def assert_counted_once(box, slide):
    with box.database.read() as connection:
        places = [place for place in scan_places_of(connection, slide["id"]) if not place.rise_um]
    assert {place.mounting for place in places} == {0}
    assert min(abs(one.middle - other.middle) for one, other in combinations(places, 2)) > 60


def test_the_button_sets_the_motors_up_and_scans_to_enough_film(tmp_path):
    scope, few = Microscope(), replace(SHORT, negative_standard_fields=4)
    with motorised(tmp_path, scope, few, set_up=False) as box:
        slide = box.start()
        assert box.post(f"/slides/{slide['id']}/move", 409, right=0.5)["code"] == "motors-not-set-up"
        assert scope.moves == 0
        box.button.press()
        wait_for(lambda: box.slide["enough"], 120)
        assert (box.slide["scanning"], box.signals, scope.at_rest()) == (False, [Signal.ENOUGH], True)
        assert box.slide["standard_fields"] >= 4 and not scope.microscope.collided
        assert_counted_once(box, slide)
        moves = scope.moves
        assert not scan(box, slide)["slide"]["scanning"] and scope.moves == moves
    assert GearingFile(tmp_path, "test", Optics(tmp_path, UM_PER_PX)).gearing
    assert not GearingFile(tmp_path, "another board", Optics(tmp_path, UM_PER_PX)).gearing


def test_a_positive_is_told_at_once_reviewed_meanwhile_and_shown_again_after_a_restart(tmp_path):
    scope = Microscope(parasites_per_ul=8000)

    def go_to(box, suspect):
        box.post(f"/suspects/{suspect}/go", 200)
        near = scope.microscope.film.bodies(scope.microscope.place - 6 - 6j, 12 + 12j)
        depths = [body.depth_um for body in near if body.kind is Kind.PARASITE]
        assert min(abs(depth - scope.microscope.defocus_um) for depth in depths) < 1.6 and scope.at_rest()

    with motorised(tmp_path, scope) as box:
        slide = box.start()
        with amid_a_scan(box, slide, fields=12):
            assert (box.slide["advice"]["step"], box.slide["enough"]) == ("review", False)
            assert box.signals == [Signal.SUSPECT]
            best = box.get(f"/slides/{slide['id']}/suspects")["best"]
            assert all(each["planes"] for each in best)
            box.decide([best[0]["id"]], "confirmed")
            assert box.slide["scanning"]
        go_to(box, best[1]["id"])
        assert not box.slide["scanning"]
    with motorised(tmp_path, scope) as box:
        go_to(box, best[0]["id"])
        scope.microscope.mount(MountedFilm(Film.THICK, 99))
        assert box.post(f"/suspects/{best[1]['id']}/go", 409)["code"] == "unknown-place" and scope.moves == 0


def test_whatever_ends_a_scan_no_other_move_is_made_and_it_goes_on_when_asked(tmp_path):
    scope = Microscope()
    with motorised(tmp_path, scope) as box:
        slide = box.start()
        path = f"/slides/{slide['id']}"
        for ending in (
            lambda: box.post(f"{path}/autoscan", on=False),
            lambda: (box.button.press(), box.button.press()),
            lambda: box.button.press(Press.UNDO),
            lambda: box.post("/bench/leave"),
            lambda: (box.post(f"{path}/park"), box.post(f"/examinations/{slide['serial']}/slides", film="thick")),
        ):
            with amid_a_scan(box, slide, fields=2) as moves:
                assert box.post(f"{path}/press", 409)["code"] == "motors-busy"
                fields = box.slide["fields"]
                ending()
            assert (at_rest(box)["slide"]["fields"], scope.moves) == (fields, moves)
            if not box.slide["identified"]:
                assert scan(box, slide, 409)["code"] == "which-slide"
                box.post(f"{path}/identify")
            box.clock.advance(timedelta(seconds=3))
        assert_counted_once(box, slide)


def test_after_a_pulled_cable_and_a_power_cut_nothing_moves_until_asked_and_no_film_counts_twice(tmp_path):
    scope = Microscope()
    with motorised(tmp_path, scope) as box:
        slide = box.start()
        with amid_a_scan(box, slide, fields=4) as moves:
            scope.motors.plugged_in = False
        bench = at_rest(box)
        assert (bench["motors"]["fault"], box.signals[-1]) == ("missing", Signal.FAULT)
        assert "Check its cable" in bench["display"]["faults"][0]
        scope.motors.plugged_in = True
        box.post(f"/slides/{slide['id']}/identify")
        assert scope.moves == moves
        with amid_a_scan(box, slide, fields=4) as moves:
            assert not box.get("/bench")["display"]["faults"]
            fields = box.slide["fields"]
            box.station.motors.stop()
    with motorised(tmp_path, scope) as box:
        box.button.press()
        wait_for(lambda: box.signals)
        assert (box.slide["fields"], scope.moves) == (fields, moves)
        box.post(f"/slides/{slide['id']}/identify")
        with amid_a_scan(box, slide, fields=5):
            assert_counted_once(box, slide)


@pytest.mark.parametrize("stopped_first", [False, True])
def test_a_slide_that_is_changed_under_a_scan_is_asked_for(tmp_path, stopped_first):
    scope = Microscope()
    with motorised(tmp_path, scope) as box:
        slide = box.start()
        with amid_a_scan(box, slide):
            fields = box.slide["fields"]
            if stopped_first:
                box.post("/motors/stop")
            scope.microscope.mount(MountedFilm(Film.THICK, 99))
        if stopped_first:
            scan(box, slide)
        assert (at_rest(box)["slide"]["identified"], box.slide["fields"]) == (False, fields)
        box.post(f"/slides/{slide['id']}/identify")
        with amid_a_scan(box, slide, fields=1):
            assert box.slide["fields"] > fields


def test_undo_takes_back_a_scanned_place_with_all_its_planes(tmp_path):
    def places():
        with box.database.read() as connection:
            return [place.middle for place in scan_places_of(connection, slide["id"])]

    with motorised(tmp_path, Microscope(parasites_per_ul=40_000)) as box:
        with amid_a_scan(box, slide := box.start(), fields=7):
            box.post("/motors/stop")
        at_rest(box)
        while before := places():
            assert before.count(before[-1]) > 1
            box.post(f"/slides/{slide['id']}/undo", field=box.slide["last_field"])
            assert places() == [place for place in before if place != before[-1]]
        assert (box.slide["fields"], box.slide["standard_fields"]) == (0, 0)


def test_the_advice_tells_the_film_that_is_left_and_no_time_of_sweeping(tmp_path):
    with motorised(tmp_path, Microscope(), DEFAULTS) as box:
        with amid_a_scan(box, box.start(), fields=75):
            assert box.get("/bench")["display"]["texts"]["advice"].endswith("% of the film for a negative")
            box.post("/motors/stop")
        advice, slide = at_rest(box)["display"]["texts"]["advice"], box.slide
        told = re.fullmatch(r"Keep going: about (\d+) more standard fields, then \d screens? to review", advice)
        assert 0 <= int(told[1]) - slide["plan"]["standard_fields"] < 10 and slide["advice"]["text"] == advice


def test_a_lost_camera_ends_a_scan(tmp_path):
    def lost():
        raise CameraError(CameraFault.MISSING, "No camera.")

    scope = Microscope()
    with motorised(tmp_path, scope) as box:
        with amid_a_scan(box, box.start(), fields=1) as moves:
            scope.before_picture = lost
        assert (at_rest(box)["last"]["refusal"], scope.moves) == ("camera", moves)


def test_a_scan_of_the_wrong_film_gives_up_and_says_why(tmp_path):
    with motorised(tmp_path, Microscope()) as box:
        scan(box, box.start(film="thin"))
        bench = at_rest(box)
        assert (bench["motors"]["halt"], bench["last"]["reason"]) == ("not-counting", "wrong-film")


def test_the_arrows_move_the_view_and_never_take_the_focus_far_from_sharp_film(tmp_path):
    scope = Microscope()
    with motorised(tmp_path, scope) as box:
        move = f"/slides/{box.start()['id']}/move"
        box.post(move, right=0.5, down=0.5)
        before = scope.microscope.place
        box.post(move, right=-0.5)
        assert abs(scope.microscope.place - before + scope.microscope.optics.size_um.real / 2) < 12
        for way in 5, -5:
            codes = [box.post(move, (200, 409), focus_um=way).get("code") for _ in range(12)]
            assert codes[-1] == "out-of-bounds" and 10 < abs(scope.microscope.defocus_um) < FOCUS_BAND_UM + 6
        box.post(move, 422, focus_um=6)
        assert scope.at_rest()


def test_a_box_without_motors_says_so(tmp_path):
    with running(tmp_path) as box:
        assert scan(box, box.start(), 409)["code"] == "no-motors" and box.get("/bench")["motors"] is None
